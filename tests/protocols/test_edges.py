"""Swarms at the edges of what can be asked for, with each kind of protocol."""

import numpy as np
import pytest

from gl_agent.protocols import PROTOCOLS
from tests.helpers import model_files

TINY = {
    "network.engine": "ideal",
    "uavs": 4,
    "mobility.area_m": 100,
    "gossip.rounds": 3,
    "train.model": "logistic",
    "train.train_samples": 40,
    "train.test_samples": 20,
    "train.threads": 1,
}
APART = {"model": "static", "positions_m": [[9000 * uav, 0, 30] for uav in range(4)]}


@pytest.mark.parametrize("protocol", sorted(PROTOCOLS.keys() - {"local", "central"}))
def test_uavs_that_never_meet_learn_as_if_alone(run, protocol):
    changes = TINY | {"mobility": APART, "gossip.order": "train-first"}
    del changes["mobility.area_m"]
    changes |= {"gossip.global_momentum": 0} if protocol == "quasi-global" else {}
    alone, apart = (run(changes | {"gossip.protocol": one}) for one in ("local", protocol))
    assert apart.merges.empty and model_files(apart) == model_files(alone)


def test_quasi_global_outlasts_a_rate_that_falls_to_nothing(run):
    falling = {"train.lr_schedule": "step", "train.lr_step_rounds": 1, "train.lr_step_factor": 1e-9}
    result = run(TINY | falling | {"gossip.protocol": "quasi-global", "gossip.rounds": 9})
    assert result.swarm.drift.iloc[-1] == pytest.approx(result.swarm.drift.iloc[0], rel=1e-3)


def test_huge_finite_weights_have_a_true_spread(run):
    convex = {key: value for key, value in TINY.items() if not key.startswith("train.")}
    result = run(convex | {"train.problem": "ridge", "train.lr": 2e4, "gossip.protocol": "local"})
    weights = np.array([result.weights(uav)["weight"] for uav in range(4)], float)
    assert np.abs(weights).max() > 1e22
    assert result.summary["drift"] == pytest.approx(np.linalg.norm(weights.mean(0)), rel=1e-5)
    spread = np.sqrt(weights.var(0).sum())
    assert result.summary["consensus_distance"] == pytest.approx(spread, rel=1e-5)
