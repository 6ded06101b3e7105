from collections import defaultdict
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.air import static
from bridge.errors import RunError
from bridge.messages import Advanced, Contact, Send, TransferEnded
from gl_agent.tasks import Merge, Train, Workload
from ns3_scenarios.launch import launch
from ns3_scenarios.world import World
from skygossip import Scenario
from skygossip.plugins import Protocol
from skygossip.simulation import kit_of, mission_of
from skygossip.simulation import play as play_mission
from tests.helpers import ENGINES

SECOND = 10**9


def workload(uavs):
    return Workload(4000, 1000, 1_000_000, 10, ((50,),) * uavs, (1000,))


class Scripted:
    """Contacts that need not be mutual, and links that deliver or don't."""

    def __init__(self, hears, delivers):
        self.news = [Contact(0, uav, peer, True) for uav, peer in hears]
        self.delivers, self.now_ns = delivers, 0

    def start_advance(self, request):
        return lambda: self.advance(request)

    def advance(self, request):
        events, self.news = self.news, []
        for send in request.commands:
            outcome = "delivered" if (send.uav, send.dst) in self.delivers else "lost"
            events.append(TransferEnded(self.now_ns, send.transfer, send.dst, 0, outcome))
        self.now_ns = request.until_ns
        return Advanced(self.now_ns, events)


def play(changes, hears, delivers, uavs=6):
    scenario = Scenario.load("quickstart", {"uavs": uavs, "gossip.rounds": 1} | changes)
    rounds = []
    mission = mission_of(scenario, workload(uavs))
    played = list(play_mission(mission, Scripted(hears, delivers), None, rounds.append))
    sends = [(tick.now_ns, one) for tick in played for one in tick.commands]
    return rounds, sends


def weights(closed, uavs=6):
    return {(merge.uav, merge.transfer % uavs): merge.weight for merge in closed.merges}


links = st.sets(st.tuples(st.integers(0, 5), st.integers(0, 5)).filter(lambda ab: ab[0] != ab[1]))
STAR = {(0, 1), (1, 0), (0, 2), (2, 0), (0, 3), (3, 0)}


@given(links, links, st.sampled_from(["metropolis", "lazy-metropolis", "uniform"]))
def test_only_what_arrived_is_merged_and_self_keeps_a_share(hears, drops, mixing):
    (closed,), _ = play({"gossip.mixing": mixing}, hears, hears - drops)
    assert set(weights(closed)) == {(dst, src) for src, dst in hears - drops}
    totals = defaultdict(float)
    for (uav, _), weight in weights(closed).items():
        assert weight > 0
        totals[uav] += weight
    assert all(total < 1 for total in totals.values())


@pytest.mark.parametrize(
    ("mixing", "hub", "leaf"),
    [("metropolis", 1 / 4, 1 / 4), ("lazy-metropolis", 1 / 6, 1 / 6), ("uniform", 1 / 4, 1 / 2)],
)
def test_weights_on_a_star_do_not_grow_when_a_model_is_lost(mixing, hub, leaf):
    (closed,), _ = play({"gossip.mixing": mixing}, STAR, STAR - {(3, 0)})
    assert weights(closed) == {(0, 1): hub, (0, 2): hub, (1, 0): leaf, (2, 0): leaf, (3, 0): leaf}


@pytest.mark.parametrize(
    ("order", "kinds"), [("mix-first", [Merge, Train]), ("train-first", [Train, Merge])]
)
def test_order_of_mixing_and_training(order, kinds):
    pair = {(0, 1), (1, 0)}
    (closed,), _ = play({"gossip.order": order}, pair, pair, uavs=2)
    *_, first, second = dict.fromkeys(type(task) for task in closed.tasks)
    assert [first, second] == kinds


def slow(training_s):
    """50 samples × 2 epochs × 1 MFLOP."""
    return {"compute.peak_gflops": 0.1 / training_s, "compute.utilisation": 1, "gossip.rounds": 4}


@pytest.mark.parametrize(
    ("training_s", "send_times_s", "trainings"),
    [(7.9, [3, 23, 43, 63], 3), (8.1, [3], 3), (21, [3, 43], 2)],
)
def test_a_uav_that_is_still_training_skips_its_send(training_s, send_times_s, trainings):
    rounds, sends = play(slow(training_s), {(0, 1)}, set(), uavs=2)
    assert [time_ns / SECOND for time_ns, _ in sends] == send_times_s
    assert sum(len(closed.trained[0]) for closed in rounds) == trainings
    assert rounds[0].ready_ns[0] == pytest.approx((15 + training_s) * SECOND)


def test_training_first_sends_once_the_model_is_ready():
    _, sends = play(slow(6) | {"gossip.order": "train-first"}, {(0, 1)}, set(), uavs=2)
    assert [time_ns / SECOND for time_ns, _ in sends] == pytest.approx([6, 26, 46, 66])


def host(engine, protocol):
    changes = static((0, 0), (100, 0)) | {"network.engine": engine, "gossip.rounds": 1}
    scenario = Scenario.load("quickstart", changes)
    kind = type("Kind", (Protocol,), {"run": lambda self: protocol(self.uav)})
    mission = mission_of(scenario, workload(2), replace(kit_of(scenario), protocol=kind))
    with launch(World(scenario.world_plan())) as network:
        return list(play_mission(mission, network()))


@pytest.mark.parametrize("engine", ENGINES)
def test_an_agent_can_answer_at_the_instant_of_arrival(engine):
    def ping_pong(uav):
        yield uav.until(5 * SECOND)
        for _ in range(3):
            if uav.id == 0:
                uav.send(1, uav.model, 19 * SECOND)
            yield uav.news()
            (message,) = uav.receive()
            if uav.id == 1:
                uav.send(message.sender, uav.model, 19 * SECOND)

    played = host(engine, ping_pong)
    sent = [tick.now_ns for tick in played for one in tick.commands if isinstance(one, Send)]
    ended = [one for tick in played for one in tick.events if isinstance(one, TransferEnded)]
    assert [one.dst for one in ended] == [1, 0] * 3
    assert sent[1:] == [one.time_ns for one in ended[:-1]]


def test_agents_that_let_no_time_pass_are_stopped():
    def chatter(uav):
        while True:
            uav.send(1 - uav.id, uav.model, SECOND)
            yield uav.news()
            uav.receive()

    with pytest.raises(RunError, match="let no time pass"):
        host("ideal", chatter)
