"""OcuSync and users' own scheduled radios, against link budgets worked out by hand."""

import itertools

import pytest

from benchmarks.air import air, circle, saturate, static
from benchmarks.traffic import carry, carry_on_ns3
from bridge.errors import InputError
from ns3_scenarios.launch import open_engine
from ns3_scenarios.radios import radiated_dbm, radio_figures, reach_m
from ns3_scenarios.world import World
from skygossip import Scenario
from tests.helpers import ENGINES, RADIO_ENGINES

OCUSYNC = {"network.radio": "ocusync"}
OWN = {"width_mhz": 1, "frequency_mhz": 868, "radiated_dbm": 14, "peak_mbps": 2}


def network(changes):
    return Scenario.load("quickstart", changes).network


@pytest.mark.parametrize("engine", ENGINES)
def test_two_uavs_3_km_apart_gossip_over_ocusync_and_not_over_wifi(run, engine):
    apart = static((0, 0), (3000, 0)) | {"network.engine": engine, "gossip.rounds": 3}
    assert run(apart | OCUSYNC, network_only=True).summary["transfers"] == {"delivered": 6}
    assert run(apart, network_only=True).summary["delivered_bytes"] == 0


@pytest.mark.parametrize("engine", RADIO_ENGINES)
def test_rates_follow_the_link_budget_and_uavs_in_reach_share_one_channel(engine):
    ten = [(east, north) for east, north, _ in circle(9, 500)["mobility.positions_m"]]
    lone_m = [1000, 4000, 7000, 8000]
    pairs = [(east, 50_000 * number) for number, m in enumerate(lone_m, 1) for east in (0, m)]
    links = [(uav, uav + 1) for uav in range(10, 18, 2)] + [*itertools.permutations(range(10), 2)]
    with air(engine, static(*ten, *pairs) | OCUSYNC) as swarm:
        goodputs = saturate(swarm, links, 4)
        (transmit_s, receive_s), bystander = swarm.meters(range(10)).sum(axis=0), swarm.meters([9])
    # 26 dBm, 40.2 dB in the first metre and noise at -94 dBm leave 7.8 dB at 4 km and 2.9 at 7 km.
    assert goodputs[:4] == pytest.approx([46, 33.6, 18.7, 0], rel=0.01)
    assert 45.5 < sum(goodputs[4:]) <= 46
    assert (transmit_s, receive_s) == pytest.approx((4, 4), rel=0.01)
    assert bystander[0] == pytest.approx([0.4, 0], abs=0.08)  # It sends a tenth, and is sent none.


@pytest.mark.parametrize(("region", "published_m", "dbm"), [("fcc", 10_000, 26), ("CE", 6000, 20)])
def test_the_reach_is_near_the_published_one(region, published_m, dbm):
    narrow = network(OCUSYNC | {"network.link": {"region": region, "width_mhz": 10}})
    assert reach_m(narrow) == pytest.approx(published_m, rel=0.1)
    assert (radiated_dbm(narrow), radio_figures(narrow)["peak_mbps"].value) == (dbm, 23)


@pytest.mark.parametrize("engine", RADIO_ENGINES)
def test_a_users_own_radio(engine):
    own = {"network.radio": "custom", "network.link": OWN | {"delay_s": 0.5, "slot_s": 0.01}}
    with air(engine, circle(1, 1000) | own) as swarm:
        swarm.run(5)
        swarm.send(1, 0, 250_000, 5)
        swarm.run(10)
    assert swarm.ended[0].time_ns == pytest.approx(6.5e9, abs=1e7)
    assert swarm.ended[0].airtime_ns == pytest.approx(1e9, abs=1e7)


def test_figures_say_whose_they_are():
    def standings(changes):
        return {key: one.standing for key, one in radio_figures(network(changes)).items()}

    ours = standings(OCUSYNC | {"network.link.delay_s": 0.1})
    keys = "peak_mbps", "radiated_dbm", "slot_s", "delay_s"
    assert [ours[key] for key in keys] == ["sourced", "second-hand", "assumed", "user's"]
    assert standings({})["range_m"] == "assumed"
    assert standings({"network.range_m": 300})["range_m"] == "user's"


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"network.link.width_mhz": 10}, 'needs radio = "ocusync"'),
        (OCUSYNC | {"network.link.width_mhz": 40}, "10 or 20"),
        (OCUSYNC | {"network.propagation": "fading"}, "propagation is for Wi-Fi"),
        (OCUSYNC | {"network.link": {"region": "ce", "radiated_dbm": 9}}, "keep one"),
        ({"network.radio": "custom", "network.link.width_mhz": 5}, "needs frequency_mhz"),
        ({"network.radio": "custom", "network.link": OWN | {"peak_mbps": 0.01}}, "hold a beacon"),
    ],
)
def test_a_radio_that_makes_no_sense_is_refused(changes, complaint):
    with pytest.raises(InputError, match=complaint):
        network(changes)


@pytest.mark.parametrize("engine", RADIO_ENGINES)
def test_queued_messages_each_take_whole_slots(engine):
    with air(engine, circle(1, 100) | OCUSYNC | {"network.link.slot_s": 0.1}) as swarm:
        swarm.run(5)
        for size in (300, 300, 600_000, 300):  # A slot holds 575,000 bytes.
            swarm.send(1, 0, size, 5)
        swarm.run(10)
    ends = [swarm.ended[transfer] for transfer in range(4)]
    assert [one.airtime_ns / 1e9 for one in ends] == pytest.approx([0.1, 0.1, 0.2, 0.1], abs=1e-4)
    assert (ends[3].time_ns - ends[0].time_ns) / 1e9 == pytest.approx(0.4, abs=1e-4)


@pytest.mark.parametrize("size", [1000, 5000])
def test_on_flow_a_message_within_one_slot_arrives_as_often_as_the_slot(size):
    lossy = {"network.loss": {"good_s": 0.01, "bad_s": 1e6, "bad_probability": 0.4}}
    with air("flow", circle(1, 100) | OCUSYNC | lossy | {"network.beacon_s": 0.1}) as swarm:
        swarm.run(5)
        for _ in range(600):
            swarm.send(1, 0, size, 5, reliable=False)
        swarm.run(10)
    arrived = [one.delivered_bytes for one in swarm.ended.values()]
    assert set(arrived) == {0, size}
    assert arrived.count(size) / 600 == pytest.approx(0.6, abs=0.05)


def test_on_flow_senders_in_reach_of_each_other_get_equal_shares():
    with air("flow", circle(39, 500) | OCUSYNC) as swarm:
        goodputs = saturate(swarm, [(uav, (uav + 1) % 40) for uav in range(40)], 20)
    assert goodputs == pytest.approx([46 / 40] * 40, rel=0.04)


def test_on_flow_a_link_between_two_others_gets_a_third_of_the_slots():
    """It needs to come first of the three. Otherwise both of the others have the slot."""
    row = static(*[(200 * uav, 0) for uav in range(6)]) | {"network.range_m": 250}
    with air("flow", row | OCUSYNC) as swarm:
        goodputs = saturate(swarm, [(0, 1), (2, 3), (4, 5)], 20)
    assert goodputs == pytest.approx([46 * 2 / 3, 46 / 3, 46 * 2 / 3], rel=0.01)


@pytest.mark.parametrize("engine", RADIO_ENGINES)
def test_a_transfer_keeps_its_contact_up_only_while_it_is_served(engine):
    lossy = {"network.loss": {"good_s": 0.01, "bad_s": 1e6, "bad_probability": 0.7}}
    with air(engine, circle(11, 500) | OCUSYNC | lossy) as swarm:
        swarm.run(10)
        peers = [one.peer for one in swarm.look(0).sightings]
        transfers = [swarm.send(0, peer, 10**9, 60) for peer in peers]
        swarm.run(70)
    outcomes = sorted(swarm.ended[one].outcome for one in transfers)
    assert len(peers) > 3
    assert outcomes == ["deadline"] + ["lost"] * (len(peers) - 1)


@pytest.mark.ns3
@pytest.mark.parametrize("size", [30_000, 400_000])
def test_flow_carries_what_ns3_does_in_a_crowd_that_is_partly_in_reach(size):
    crowd = OCUSYNC | {"uavs": 70, "mobility.area_m": 15_000, "gossip.rounds": 1}
    crowd |= {"gossip.payload_bytes": size}
    scenario = Scenario.load("quickstart", crowd | {"network.engine": "flow"})
    ours, truth = carry(scenario, open_engine(World(scenario.world_plan()))), carry_on_ns3(crowd)
    assert truth["completed"] < truth["sent"]
    assert ours["arrived"].total() == pytest.approx(truth["arrived"].total(), rel=0.04)
    for state in ("transmit_s", "receive_s"):
        assert ours[state] == pytest.approx(truth[state], rel=0.04)
