"""A round that is trained while the one before is scored changes nothing but the time."""

import gc

import pytest

from bridge.errors import RunError
from gl_agent.codecs import Fp16
from gl_agent.trainer import Trainer
from ns3_scenarios.launch import open_engine
from ns3_scenarios.world import World
from skygossip import Scenario
from skygossip.runner import open_learner
from skygossip.simulation import mission_of, play

BASE = {"network.engine": "ideal", "gossip.rounds": 4, "train.device": "cpu", "train.threads": 2}


class OwnCodec(Fp16):
    pass


@pytest.fixture(autouse=True)
def however_slow_the_machine(monkeypatch):
    monkeypatch.setattr("gl_agent.trainer._MOST_S_AHEAD", float("inf"))


def trainer_and_rounds(changes):
    scenario, rounds = Scenario.load("quickstart", BASE | changes), []
    learner = open_learner(scenario)
    mission = mission_of(scenario, learner.workload)
    list(play(mission, open_engine(World(scenario.world_plan())), None, rounds.append))
    gc.collect()  # The agents, which would else hold some versions for an arbitrary time.
    return Trainer(learner, mission), rounds


def outcome(trainer):
    (learnt,) = trainer.learn()
    spread = learnt.accessible and (learnt.accessible.mean.tobytes(), learnt.accessible.variance)
    return learnt.scores, spread, list(trainer.kept()), list(trainer.model_files())


def is_trained(batch):
    return all(task.result.state for task in batch.tasks)


@pytest.mark.parametrize(
    "changes",
    [
        {"outage.probability": 0.3, "train.momentum": 0.5},
        {"gossip.protocol": "pairwise", "train.test_set": "own"},
        {"gossip.protocol": "cached", "gossip.codec": "top-k", "train.eval_every": 2},
        {"compute.peak_gflops": 1e-4},
    ],
)
def test_scores_checkpoints_and_models_are_those_of_one_round_at_a_time(changes):
    (eager, waiting), (patient, rounds) = trainer_and_rounds(changes), trainer_and_rounds(changes)
    eager.batches.extend(waiting)
    waiting.clear()
    while rounds:
        patient.batches.append(rounds.pop(0))
        assert outcome(eager) == outcome(patient)
        assert not rounds or is_trained(eager.batches[0])


def test_a_failure_in_the_next_round_waits_for_its_turn():
    trainer, rounds = trainer_and_rounds({})
    trainer.batches.extend(rounds)
    train, factors = trainer.learner.subject.train, iter([float("nan")])  # A retry would pass.

    def diverging(tasks, lr):
        states, losses = train(tasks, lr)
        return states, losses * (next(factors, 1) if tasks[0].round == 2 else 1)

    trainer.learner.subject.train = diverging
    assert all(score.accuracy for score in trainer.learn()[0].scores)
    with pytest.raises(RunError, match="diverged in round 2"):
        trainer.learn()


@pytest.mark.parametrize(
    "changes",
    [
        {"train.batched": False},
        {"gossip.codec": f"{__file__}:OwnCodec"},
        {"uavs": 2000, "network.graph": "ring"},
    ],
)
def test_a_users_own_code_and_a_large_batch_are_never_run_ahead(changes):
    trainer, rounds = trainer_and_rounds(changes | {"gossip.rounds": 2})
    trainer.batches.extend(rounds)
    trainer.learn()
    assert {task.result.state for task in rounds[1].tasks} == {None}
