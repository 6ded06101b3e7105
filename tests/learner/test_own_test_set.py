"""`train.test_set = "own"`, against the module's own answers."""

import numpy as np
import pytest
import torch

import skygossip
from gl_agent.learner.models import mlp
from gl_agent.tasks import Version
from tests.learner.support import gossip, learner_for, saved


def expected(learner, model, uav):
    """Each test sample weighs as its class's share of the shard, over that class's samples."""
    dataset, module = learner.subject.dataset, mlp((1, 8, 8), 10)
    module.load_state_dict(saved(learner, model))
    labels = dataset.test.labels
    right = module(torch.from_numpy(dataset.standardised()[1])).argmax(1).numpy() == labels
    held = dataset.train.labels[learner.subject.shards.samples[uav]]
    weights = [np.sum(held == label) / np.sum(labels == label) for label in labels]
    return np.average(right, weights=weights) if any(weights) else right.mean()


@pytest.mark.parametrize("batched", [True, False])
@pytest.mark.parametrize("sizes", [{}, {"test_samples": 9, "train_samples": 12, "uavs": 14}])
def test_uavs_that_share_a_state_are_scored_each_on_its_own_classes(batched, sizes):
    learner = learner_for(test_set="own", alpha=0.2, batched=batched, **sizes)
    trained = gossip(learner, 2)
    models = [Version(owner=uav, state=trained[0].state) for uav in range(len(trained))]
    learner.measure(models[:2], [])
    learner.measure(models[2:], [])
    scores = [model.accuracy for model in models]
    assert scores == pytest.approx(
        [expected(learner, models[0], uav) for uav in range(len(models))]
    )
    assert len(set(scores)) > 1


def test_it_flatters_uavs_that_learn_alone(tmp_path):
    def run(test_set):
        changes = {"network.engine": "ideal", "gossip.protocol": "local", "gossip.rounds": 3}
        changes |= {"train.alpha": 0.1, "train.test_set": test_set}
        return skygossip.run(skygossip.Scenario.load("quickstart", changes), tmp_path / test_set)

    shared, own = run("shared"), run("own")
    assert own.rounds.loss.equals(shared.rounds.loss)
    assert own.summary["accuracy_mean"] > shared.summary["accuracy_mean"] + 0.3
