import itertools

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ns3_scenarios import proximity
from ns3_scenarios.graphs import fixed_links
from ns3_scenarios.world import World, holds
from skygossip import InputError, Scenario


def world(changes):
    return World(Scenario.load("quickstart", {"network.engine": "ideal"} | changes).world_plan())


def sampled(flights, times_ns):
    """[uav, time, axis], by NumPy's own interpolation."""
    tracks = [flights.track(uav) for uav in range(flights.uavs)]
    return np.array(
        [[np.interp(times_ns, times, axis) for axis in places.T] for times, places in tracks]
    ).transpose(0, 2, 1)


def test_random_waypoint_keeps_its_box_speeds_and_pauses():
    flights = world({"mobility.area_m": [800, 300], "mobility.altitude_m": [20, 120]}).flights
    assert (flights.position_m >= [0, 0, 20]).all()
    assert (flights.position_m <= [800, 300, 120]).all()
    assert np.ptp(flights.position_m[:, 2]) > 90
    for uav in range(14):
        times_ns, places = flights.track(uav)
        seconds = np.diff(times_ns) / 1e9
        speeds = np.linalg.norm(np.diff(places, axis=0), axis=1) / seconds
        assert (times_ns[0], times_ns[-1]) == (0, 1000 * 10**9)
        assert ((speeds[::2] > 4.999) & (speeds[::2] < 7.001)).all()
        assert (speeds[1::2] == 0).all()
        assert (seconds[1:-1:2] == 1).all()


def test_a_longer_run_or_a_larger_swarm_starts_the_same():
    small = {"outage.probability": 0.2, "network.loss": {}, "gossip.rounds": 20}
    short, long = world(small), world(small | {"gossip.rounds": 60, "uavs": 20})
    times_ns = np.arange(0, 400, 7) * 10**9
    assert np.allclose(sampled(short.flights, times_ns), sampled(long.flights, times_ns)[:14])
    for uav, time_ns in itertools.product(range(1, 14), times_ns.tolist()):
        assert holds(short.outages[uav], time_ns) == holds(long.outages[uav], time_ns)
        assert holds(short.bursts(0, uav), time_ns) == holds(long.bursts(uav, 0), time_ns)


@settings(max_examples=25)
@given(
    seed=st.integers(0, 10**6),
    uavs=st.sampled_from([2, 9, 70]),
    radius_m=st.floats(20, 700),
    speed_mps=st.floats(1, 60),
)
def test_crossings_agree_with_dense_sampling(seed, uavs, radius_m, speed_mps):
    changes = {"seed": seed, "uavs": uavs, "gossip.rounds": 8, "mobility.altitude_m": [0, 200]}
    swarm = world(changes | {"mobility.speed_mps": [speed_mps / 2, speed_mps]})
    times_ns = np.arange(0, 160 * 10**9, 450_000_001)
    places = sampled(swarm.flights, times_ns)
    crossings = list(swarm.crossings(radius_m))
    assert [one[0] for one in crossings] == sorted(one[0] for one in crossings)
    within = np.zeros((uavs, uavs, len(times_ns)), bool)
    for time_ns, uav, peer, enters in crossings:
        within[uav, peer, times_ns >= time_ns] = enters
        assert time_ns == 0 or swarm.flights.distance(uav, peer, time_ns) == pytest.approx(radius_m)
    pairs = np.triu_indices(uavs, 1)
    distances = np.linalg.norm(places[pairs[0]] - places[pairs[1]], axis=2)
    assert (within[pairs] == (distances <= radius_m)).all()


@pytest.mark.parametrize(("probability", "rate"), [(0.05, 1), (0.2, 1), (0.1, 0.2)])
def test_time_in_outage_is_that_of_the_renewal_process(probability, rate):
    changes = {"outage.probability": probability, "outage.rate": rate, "gossip.rounds": 5000}
    swarm = world(changes)
    edges = [np.array(spells) for spells in swarm.outages]
    assert all((spells % swarm.plan.round_ns == 0).all() for spells in edges)
    share = np.mean([np.diff(spells)[::2].sum() for spells in edges]) / swarm.plan.duration_ns
    rounds_out, rounds_working = 1 / (1 - np.exp(-rate)), (1 - probability) / probability
    assert share == pytest.approx(rounds_out / (rounds_out + rounds_working), rel=0.05)


def test_bursts_have_their_mean_lengths_and_differ_by_pair():
    swarm = world({"network.loss": {"good_s": 12, "bad_s": 3}})
    spells = [swarm.bursts(*pair) for pair in itertools.combinations(range(14), 2)]
    assert len({tuple(one) for one in spells}) == 91
    bad_s = np.concatenate([np.diff(one)[::2] for one in spells]) / 1e9
    assert bad_s.mean() == pytest.approx(3, rel=0.05)
    assert bad_s.std() == pytest.approx(3, rel=0.08)
    assert bad_s.sum() / 91 / 1000 == pytest.approx(0.2, rel=0.05)


@pytest.mark.parametrize(
    ("graph", "degree", "degrees"),
    [
        ("complete", 2, [6] * 7),
        ("ring", 2, [2] * 7),
        ("ring", 4, [4] * 7),
        ("ring", 40, [6] * 7),
        ("path", 2, [1, 2, 2, 2, 2, 2, 1]),
        ("star", 2, [6, 1, 1, 1, 1, 1, 1]),
        ("tree", 2, [2, 3, 3, 1, 1, 1, 1]),
        ("grid", 2, [2, 3, 2, 3, 3, 2, 1]),
    ],
)
def test_fixed_graphs(graph, degree, degrees):
    changes = {"network.graph": graph, "network.graph_degree": degree}
    assert np.bincount(np.ravel(fixed_links(world(changes | {"uavs": 7}).plan))).tolist() == degrees
    assert fixed_links(world(changes | {"uavs": 1}).plan) == []


@given(seed=st.integers(0, 1000), uavs=st.integers(2, 30), degree=st.integers(2, 40))
def test_a_random_graph_is_connected_at_its_mean_degree(seed, uavs, degree):
    changes = {"seed": seed, "uavs": uavs, "network.graph_degree": degree}
    graph = nx.Graph(fixed_links(world(changes | {"network.graph": "random"}).plan))
    assert len(graph) == uavs
    assert nx.is_connected(graph)
    assert len(graph.edges) == min(degree, uavs - 1) * uavs // 2


@pytest.mark.parametrize(
    "changes",
    [
        {"network.graph": "complete"},
        {"network.graph": "ring", "network.graph_degree": 2000},
        {"mobility.model": "static", "mobility.area_m": 100},
    ],
)
def test_more_links_than_memory_holds_are_refused(changes):
    assert world(changes | {"uavs": 2000, "gossip.rounds": 1}).flights.uavs == 2000
    with pytest.raises(InputError, match="2,001,000 links"):
        _ = world(changes | {"uavs": 2001, "gossip.rounds": 1}).flights


def test_crossings_do_not_depend_on_how_pairs_are_batched(monkeypatch):
    swarm = world({"mobility.model": "gauss-markov", "mobility.area_m": 500, "gossip.rounds": 5})
    whole = list(swarm.crossings(250))
    monkeypatch.setattr(proximity, "TURNS_AT_ONCE", 500)
    assert list(swarm.crossings(250)) == whole
    assert len(whole) > 100
