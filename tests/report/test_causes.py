"""Why a UAV was cut off: in worlds built to have one answer, and round by round in others."""

from collections import Counter

import numpy as np
import pytest

from ns3_scenarios.world import World, holds
from tests.report.conftest import EVERY_KIND
from tests.report.support import Page

MERGED, AWAY, ALONE = "Merged a model", "It was away", "No neighbour heard it"
LATE, UNSENT = "It was heard too late to send to", "Nobody sent to it"
OUTAGE, TRAINING = "Its radio was in an outage", "It was still training"
FAILED = {
    "deadline": "Transfers to it missed the deadline",
    "out_of_range": "Transfers to it went out of range",
    "lost": "Transfers to it were lost",
}
PAIR = {"mobility.model": "static", "mobility.positions_m": [[0, 0, 30], [100, 0, 30]]}


@pytest.fixture
def causes(run):
    def of(changes):
        result = run({"network.engine": "flow", "gossip.rounds": 4} | changes, network_only=True)
        return Page(result.folder).causes()

    return of


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({}, MERGED),
        ({"network.range_m": 99}, ALONE),
        ({"outage.probability": 1}, OUTAGE),
        ({"gossip.payload_bytes": 1e9}, FAILED["deadline"]),
        ({"gossip.payload_bytes": 1e9, "gossip.protocol": "cached"}, FAILED["deadline"]),
        ({"gossip.protocol": "local"}, "The protocol exchanges nothing"),
        (
            {"gossip.protocol": "fedavg", "gossip.station_m": [500, 500, 0]},
            "The ground station did not hear it",
        ),
        ({"energy.battery_wh": 100, "gossip.conserve_below": 1, "gossip.rounds": 2}, UNSENT),
        ({"energy.battery_wh": 0.01}, AWAY),
        (
            {"network.engine": "ideal", "network.loss": {"good_s": 0.01, "bad_s": 1e5}},
            FAILED["lost"],
        ),
    ],
)
def test_two_hovering_uavs(causes, changes, cause):
    assert set(causes(PAIR | changes)[1:].ravel()) == {cause}


@pytest.mark.parametrize("order", ["mix-first", "train-first"])
def test_a_straggler_among_quick_neighbours_is_cut_off_only_by_its_training(causes, order):
    changes = {"network.engine": "ideal", "network.graph": "complete", "uavs": 3}
    changes |= {"compute.peak_gflops": [10, 10, 0.005], "gossip.order": order, "gossip.rounds": 8}
    found = causes(changes)
    assert set(found[:, :2].ravel()) == {MERGED}
    assert TRAINING in found[:, 2] and set(found[:, 2]) <= {MERGED, TRAINING}


def test_a_contact_traces_causes_follow_from_its_times(sample):
    """c and d meet at 35 s, which is round 2's deadline, and part at 150 s. b meets c at 100 s."""
    a, b, _, d = Page(sample("contacts").folder).causes().T.tolist()
    assert a == [MERGED] * 5 + [ALONE] * 5
    assert b == [MERGED] * 10
    assert d == [ALONE] * 2 + [MERGED] * 6 + [ALONE] * 2


def test_absences_of_a_trace(sample):
    away = Page(sample("named").folder).causes() == AWAY
    rounds = [(np.flatnonzero(one) + 1).tolist() for one in away.T]
    assert rounds == [[], [1, 2, 3], [6, 7, 8, 9, 10], [4, 5, 6, 7], [], []]


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_exactly_the_inaccessible_have_a_cause(sample, kind):
    result = sample(kind)
    causes = Page(result.folder).causes()
    assert ((causes == MERGED).ravel() == result.rounds.accessible).all()
    if counts := Counter(causes[causes != MERGED].tolist()):
        assert {bar.label: bar.value for bar in result.figures["cut-off-causes"].bars} == counts
        for label, series in Page(result.folder).series("cut-off-rounds").items():
            assert series["y"] == (causes == label).sum(axis=1).tolist()


@pytest.mark.parametrize(
    ("kind", "send_s", "merge_s"), [("rough", 3, 15), ("battery", 3, 15), ("push", 0, 20)]
)
def test_each_cause_is_true_of_its_round(sample, kind, send_s, merge_s):
    result = sample(kind)
    outages, causes = World(result.scenario.world_plan()).outages, Page(result.folder).causes()
    assert len(set(causes.ravel())) >= 4
    for (number, uav), cause in np.ndenumerate(causes):
        start_s = 20 * number
        opens_s, closes_s = start_s + send_s, start_s + merge_s
        heard = result.contacts[result.contacts.peer == uav]
        heard = heard[(heard.up_s <= closes_s) & (heard.down_s > opens_s)]
        sent = result.transfers[result.transfers.dst == uav]
        ends = sent.outcome[sent.end_s.between(start_s, start_s + 20, "right")].tolist()
        own = result.switches[result.switches.uav == uav]
        is_away = any(
            own.to[own.time_s <= t].tolist()[-1:] == ["battery"] for t in (opens_s, closes_s)
        )
        if cause == MERGED:
            assert "delivered" in ends
        elif is_away:
            assert cause == AWAY
        elif holds(outages[uav], start_s * 10**9):
            assert cause == OUTAGE
        elif ends:
            counts = Counter(FAILED.get(end, "Its senders fell silent") for end in ends)
            assert counts[cause] == max(counts.values())
        elif heard.empty:
            assert cause == ALONE
        else:
            assert cause == (UNSENT if kind == "push" or heard.up_s.min() <= opens_s else LATE)
