"""The delivered matrices must explain the weights that the learner really computed."""

import functools
import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array, diags_array

import skygossip
from skygossip.theory.spectrum import MOST_DENSE, contraction, imbalance
from skygossip.theory.spells import spells_of

UAVS = 6
UNTRAINED = {
    "uavs": UAVS,
    "mobility.area_m": 450,
    "outage.probability": 0.2,
    "gossip.rounds": 4,
    "train.lr": 0,
    "train.init": "independent",
    "train.model": "logistic",
    "train.train_samples": 70,
    "train.test_samples": 10,
    "network.engine": "ideal",
}
RADIO = {"network.engine": "flow", "gossip.payload_bytes": 3e7}


def models(result, uavs):
    rows = [result.weights(uav) for uav in range(uavs)]
    return np.array([np.concatenate([row[key].ravel() for key in sorted(row)]) for row in rows])


@pytest.fixture(scope="module")
def at_take_off(tmp_path_factory):
    """The last is the ground station's."""
    alone = UNTRAINED | {"uavs": UAVS + 1, "gossip.protocol": "local", "gossip.rounds": 1}
    scenario = skygossip.Scenario.load("quickstart", alone)
    return models(skygossip.run(scenario, tmp_path_factory.mktemp("alone")), UAVS + 1)


@pytest.mark.parametrize(
    "changes",
    [
        {"gossip.protocol": "pairwise", "gossip.fanout": 2},
        {"gossip.protocol": "push"},
        {"gossip.protocol": "push-sum"},
        {"gossip.protocol": "fedavg"},
        {"gossip.protocol": "staleness", "gossip.order": "train-first"},
        RADIO,
    ],
)
def test_the_product_of_the_matrices_gives_the_final_models(run, at_take_off, changes):
    result = run(UNTRAINED | changes)
    mixing = result.mixing
    start = at_take_off[: len(mixing.nodes)]
    expected = functools.reduce(lambda models, matrix: matrix @ models, mixing, start)
    assert (len(mixing), mixing.outdated) == (4, 0)
    assert np.abs(expected - start).max() > 0.05
    assert np.abs(expected[:UAVS] - models(result, UAVS)).max() < 1e-6


@pytest.mark.parametrize(
    "changes",
    [
        RADIO | {"gossip.transport": "best-effort", "gossip.payload_bytes": 1e8},
        {"gossip.codec": "random-subset", "gossip.keep": 0.3},
    ],
)
def test_parts_of_models_count_by_their_share(run, at_take_off, changes):
    result = run(UNTRAINED | changes | {"gossip.rounds": 1, "outage.probability": 0})
    fitted = np.linalg.lstsq(at_take_off[:UAVS].T, models(result, UAVS).T)[0].T
    matrix = result.mixing[0].toarray()
    assert UAVS - matrix.trace() < 0.6 * result.merges.weight.sum()
    assert np.abs(fitted - matrix).max() < 0.03
    assert fitted.trace() == pytest.approx(matrix.trace(), abs=0.05)


def test_a_ring_has_its_known_gap(run):
    ring = {"network.engine": "ideal", "network.graph": "ring", "uavs": 9, "gossip.rounds": 4}
    mixing = run(ring, network_only=True).mixing
    gaps = mixing.gaps(3)
    assert gaps["round"].tolist() == [3, 4]
    assert gaps.gap.tolist() == pytest.approx([1 - (1 + 2 * np.cos(2 * np.pi / 9)) / 3] * 2)
    assert not gaps.imbalance.any()
    with pytest.raises(skygossip.InputError, match="from 1 to 4"):
        mixing.gaps(5)


def test_a_trace_keeps_its_names_and_old_models_are_counted(tmp_path):
    changes = RADIO | {"gossip.transport": "resume", "gossip.rounds": 8, "network.range_m": 500}
    result = skygossip.run(skygossip.Scenario.load("trace", changes), tmp_path, network_only=True)
    mixing = result.mixing
    took_in = [matrix.diagonal() < 1 for matrix in mixing]
    accessible = result.rounds.pivot(index="round", columns="uav", values="accessible")
    assert (accessible.rename(columns=str)[mixing.nodes].to_numpy() == took_in).all()
    assert 0 < mixing.outdated <= result.transfers.resumes.count()


def test_what_has_no_matrix_is_refused(run):
    changes = {"network.engine": "ideal", "gossip.protocol": "cached", "gossip.rounds": 1}
    with pytest.raises(skygossip.InputError, match="passed on"):
        run(changes, network_only=True).mixing  # noqa: B018


@settings(max_examples=10)
@given(st.integers(0, 1000), st.sampled_from([2, 7, MOST_DENSE + 1]), st.integers(1, 3))
def test_contraction_is_that_of_the_dense_product(seed, nodes, window):
    random = np.random.default_rng(seed)
    links = np.eye(nodes) + (random.random((window, nodes, nodes)) < 2 / nodes)
    dense = links / links.sum(axis=2, keepdims=True)
    product = functools.reduce(np.matmul, dense[::-1])
    matrices = list(map(csr_array, dense))
    largest = np.linalg.svd(product - product.mean(axis=0), compute_uv=False)[0]
    assert contraction(matrices) == pytest.approx(largest, abs=1e-8)
    assert imbalance(matrices) == pytest.approx(np.abs(product.sum(axis=0) - 1).max(), abs=1e-8)


def test_a_large_swarm_at_either_extreme():
    assert contraction([csr_array(diags_array(np.ones(300)))]) == 1
    assert contraction([csr_array(np.eye(300)[[0] * 300])]) == 0


@settings(max_examples=25)
@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=12))
def test_spells_are_the_runs_of_zeros(flags):
    rows = [(k, uav, int(both[uav])) for k, both in enumerate(flags, 1) for uav in (0, 1)]
    expected = []
    for uav in (0, 1):
        for accessible, run in itertools.groupby(rows[uav::2], lambda row: row[2]):
            if not accessible:
                rounds = [row[0] for row in run]
                expected.append([uav, rounds[0], len(rounds), bool({1, len(flags)} & {*rounds})])
    spells = spells_of(pd.DataFrame(rows, columns=["round", "uav", "accessible"]))
    assert sorted(spells.to_numpy().tolist()) == expected
