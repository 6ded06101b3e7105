"""The tight loops against ordinary runs."""

from pathlib import Path

import numpy as np
import pytest

import skygossip
from skygossip.papers import median
from skygossip.papers.descent import delivered, dsgd_against_sgd

EXAMPLES = Path(__file__).parents[2] / "examples"
ROUNDS = 12


def squared_errors(result):
    return (result.swarm.optimum_distance**2 + result.swarm.consensus_distance**2).to_numpy()


@pytest.mark.parametrize("problem", ["ridge", "svm"])
def test_the_first_trial_is_a_run_of_dpsgd_and_one_of_central(tmp_path, problem):
    def run(protocol):
        changes = {"uavs": 7, "seed": 3, "gossip.rounds": ROUNDS, "gossip.protocol": protocol}
        changes |= {"network.graph": "tree", "network.graph_degree": 2, "outage.probability": 0.2}
        return skygossip.run(skygossip.Scenario.load(problem, changes), tmp_path / protocol)

    swarm, central = run("dpsgd"), run("central")
    assert len({matrix.nnz for matrix in swarm.mixing}) > 2
    errors = dsgd_against_sgd(swarm.mixing, range(1, ROUNDS + 1), seed=3, trials=3, problem=problem)
    assert errors.dsgd[:, 0] == pytest.approx(squared_errors(swarm), rel=1e-4)
    assert errors.consensus[:, 0] == pytest.approx(swarm.swarm.consensus_distance**2, rel=1e-4)
    assert errors.sgd[:, 0] == pytest.approx(squared_errors(central), rel=1e-4)
    assert len(set(errors.dsgd[-1])) == 3


def test_the_median_s_loop_is_a_run_of_the_example_protocol(tmp_path):
    protocol = {"protocol": f"{EXAMPLES}/simultaneous.py:Simultaneous", "order": "mix-first"}
    changes = {"uavs": 5, "train.median_of": [3, -1, 40, 1.5, 9], "gossip.rounds": ROUNDS}
    scenario = skygossip.Scenario.load("median", {**changes, "gossip": protocol})
    result = skygossip.run(scenario, tmp_path)
    block = next(median.iterates(scenario, delivered(scenario)[0]))
    ended = [result.weights(uav)["weight"].item() for uav in range(5)]
    assert block[ROUNDS] == pytest.approx(ended, abs=1e-4)


def test_a_ring_delivers_the_lazy_metropolis_weights():
    (matrix,) = delivered(skygossip.Scenario.load("svm", {"uavs": 6, "gossip.rounds": 1}))
    turned = np.roll(np.eye(6), 1, axis=0)
    assert matrix == pytest.approx(np.eye(6) / 2 + (turned + turned.T) / 4)
