import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.traffic import carry, carry_on_ns3
from ns3_scenarios.flow.airtime import Airtime
from ns3_scenarios.flow.calibration import Blindness, Contention
from ns3_scenarios.launch import open_engine
from ns3_scenarios.world import World
from skygossip import Scenario

FAIR = Contention(0, 0, 0, 0, 0, 1)
BIASED = Contention(0.02, 0.1, 0.05, 4, 2, 0.6)
UAVS = 10
pairs = st.sampled_from(list(itertools.permutations(range(UAVS), 2)))


def shares(neighbours, links, contention):
    airtime = Airtime(neighbours, contention, seed=1, receivers_clash=False, blindness=Blindness())
    for sender, receiver in links.items():
        airtime.start(sender, receiver, 1000)
    airtime.settle()
    return airtime.share


def line(length):
    return [{peer for peer in (uav - 1, uav + 1) if 0 <= peer < length} for uav in range(length)]


def test_a_clique_shares_evenly_and_fully():
    everyone = [set(range(8)) - {uav} for uav in range(8)]
    share = shares(everyone, {0: 1, 1: 0, 2: 3, 4: 3}, FAIR)
    assert sum(share) == 1
    assert [share[uav] for uav in (0, 1, 2, 4)] == pytest.approx([0.25] * 4, abs=0.05)


def test_the_link_in_the_middle_needs_both_others_silent():
    share = shares(line(6), {0: 1, 2: 3, 4: 5}, FAIR)
    assert share[::2] == pytest.approx([2 / 3, 1 / 3, 2 / 3], abs=0.05)


def test_links_whose_receivers_alone_hear_each_other_run_side_by_side():
    assert shares(line(4), {0: 1, 3: 2}, FAIR) == [1, 0, 0, 1]


@given(
    st.lists(st.tuples(st.sampled_from(["start", "stop", "cross", "settle"]), pairs), max_size=60)
)
def test_local_updates_give_what_starting_afresh_does(history):
    neighbours, links = line(UAVS), {}
    airtime = Airtime(neighbours, BIASED, seed=1, receivers_clash=False, blindness=Blindness())
    for action, (uav, peer) in history:
        if action == "start":
            links[uav] = peer
            airtime.start(uav, peer, 1000)
        elif action == "stop":
            links.pop(uav, None)
            airtime.stop(uav)
        elif action == "cross":
            for one, other in ((uav, peer), (peer, uav)):
                neighbours[one] ^= {other}
                airtime.neighbours_changed(one)
        else:
            airtime.settle()
    airtime.settle()
    assert airtime.share == shares(neighbours, links, BIASED)
    for uav in range(UAVS):  # Half duplex
        assert sum(airtime.share[one] for one in links if uav in (one, links[one])) <= 1


@pytest.mark.ns3
@pytest.mark.parametrize(
    "changes",
    [
        {"gossip.payload_bytes": 2_000_000},
        {"gossip.payload_bytes": 600_000, "network.radio": "802.11g", "network.loss.good_s": 20},
    ],
)
def test_flow_carries_what_ns3_does_under_load(changes):
    changes = changes | {
        "seed": 5,
        "gossip.rounds": 5,
        "gossip.round_s": 60,
        "gossip.exchange_s": 5,
    }
    truth = carry_on_ns3(changes)
    scenario = Scenario.load("quickstart", changes | {"network.engine": "flow"})
    ours = carry(scenario, open_engine(World(scenario.world_plan())))
    completed = truth["completed"] / truth["sent"]
    assert 0.2 < completed < 0.9
    assert ours["completed"] / ours["sent"] == pytest.approx(completed, abs=0.05)
    assert ours["arrived"].total() == pytest.approx(truth["arrived"].total(), rel=0.1)
