"""Every pair of features keeps the five rules, or is refused before the run for a real reason."""

import itertools
import random
import shutil

import pytest

import skygossip
from gl_agent.settings import BUILT_IN
from skygossip import InputError, Scenario
from skygossip.resuming import reopened
from tests.deployment.support import Network, assert_identical

BASE = {
    "gossip.rounds": 3,
    "gossip.round_s": 10,
    "gossip.payload_bytes": 20_000,
    "outage.probability": 0.1,
    "train.model": "logistic",
    "train.train_samples": 80,
    "train.test_samples": 20,
    "train.threads": 1,
    "run.checkpoint_s": 0,
}
SQUARE = [[0, 0, 30], [90, 0, 30], [0, 90, 30], [90, 90, 30]]
BATTERY = (0.8, 100, 100, 100)
FACTORS = {
    "network.engine": ["ideal", "flow", "ns3"],
    "network.radio": ["802.11n", "802.11g", "802.11ac", "ocusync"],
    "mobility.model": ["random-waypoint", "static", "gauss-markov", "survey", "trace"],
    "gossip.protocol": list(BUILT_IN["protocol"]),
    "gossip.transport": ["reliable", "best-effort", "broadcast", "resume"],
    "gossip.codec": list(BUILT_IN["codec"]),
    "energy.battery_wh": ["unlimited", BATTERY],
    "deployment": ["one process", "two hosts"],
    "ending": ["whole", "resumed"],
}
REFUSED = {
    ("pairwise", "broadcast"): "an exchange between two UAVs",
    ("push-sum", "broadcast"): "a total of its own",
    ("push-sum", "best-effort"): "can't merge part of one",
    **{("push-sum", codec): "needs all of their digits" for codec in BUILT_IN["codec"][1:]},
    ("central", BATTERY): "one learner outside the swarm",
    ("central", "two hosts"): "one host must have every UAV",
}


def scenario_of(row):
    changes = {key: value for key, value in row.items() if "." in key and value != "unlimited"}
    model = row.get("mobility.model")
    if model == "trace":
        return Scenario.load("trace", BASE | changes | {"network.range_m": 1000})
    where = {"mobility.positions_m": SQUARE} if model == "static" else {"mobility.area_m": 170}
    return Scenario.load("quickstart", BASE | changes | where | {"uavs": 4})


def pairs_in(row):
    return set(itertools.combinations([row[key] for key in FACTORS if key in row], 2))


ALLOWED = {
    pair for two in itertools.combinations(FACTORS.values(), 2) for pair in itertools.product(*two)
} - set(REFUSED)


def covering_rows():
    """Each row is the best of some greedy ones. Ties go to the first levels, which cost least."""
    dice, left, rows = random.Random(3), set(ALLOWED), []
    factor_of = {level: key for key, levels in FACTORS.items() for level in levels}

    def greedy(first):
        row = {factor_of[level]: level for level in first}
        for key in dice.sample(list(FACTORS), len(FACTORS)):
            fitting = [{key: one} | row for one in FACTORS[key]]
            fitting = [one for one in fitting if pairs_in(one) <= ALLOWED]
            if not fitting:
                return {}
            row = max(fitting, key=lambda one: len(pairs_in(one) & left))
        return {key: row[key] for key in FACTORS}

    while left:
        tried = [greedy(first) for first in dice.choices(sorted(left, key=str), k=4)]
        if best := max(tried, key=lambda row: len(pairs_in(row) & left)):
            rows.append(best)
            left -= pairs_in(best)
    return rows


ROWS = covering_rows()


@pytest.mark.parametrize(
    "row",
    [pytest.param(row, marks=[pytest.mark.ns3] * ("ns3" in row.values())) for row in ROWS],
    ids=lambda row: "+".join(map(str, row.values())),
)
def test_the_five_rules_hold(tmp_path, request, port, keys, row):
    scenario, out, cut = scenario_of(row), tmp_path / "out", tmp_path / "cut"

    def copy_midway(progress):
        if progress.rounds_done >= 2 and not cut.exists():
            shutil.copytree(out, cut, ignore=shutil.ignore_patterns(".*"))

    def deploy(folder, **options):
        hosts = request.getfixturevalue("hosts")
        for host, uavs in zip(hosts, ("0", f"1-{scenario.uavs - 1}"), strict=True):
            host.join(scenario, port, keys, uavs)
        result = Network(scenario, folder, port, keys, **options).result()
        assert [host.outcome() for host in hosts] == ["done", "done"]
        return result

    is_split = row["deployment"] == "two hosts"
    if is_split:
        result = deploy(out, progress=copy_midway)
    else:
        result = skygossip.run(scenario, out, progress=copy_midway)

    # An agent merges only what reached it, and the radio carries the sizes.
    merged = result.merges.merge(result.transfers, on="transfer", validate="many_to_one")
    assert len(merged) == len(result.merges)
    assert len(merged) or scenario.gossip.is_control
    assert ((merged.dst == merged.uav) & (merged.end_s <= merged.time_s)).all()
    assert ((merged.delivered_bytes > 0) & (merged.delivered_bytes <= merged.bytes)).all()
    assert (merged.outcome[merged.transport == "reliable"] == "delivered").all()

    # One clock: neither the layout of processes nor a crash changes the event log.
    if is_split:
        alone = skygossip.run(scenario, tmp_path / "alone", network_only=True)
        assert alone.summary["events_digest"] == result.summary["events_digest"]
        assert alone.energy.equals(result.energy)
    if row["ending"] == "resumed":
        if is_split:
            with reopened(cut, {}) as (_, _, earlier):
                deploy(cut, earlier=earlier)
        assert_identical(skygossip.resume(cut), result)

    # Every engine flies the same flights, and none stands in for another.
    assert result.summary["engine"] == row["network.engine"]
    assert ("ns3" in result.summary["versions"]) == (row["network.engine"] == "ns3")
    flown = result.trajectories[["time_s", "uav", "x_m", "y_m", "z_m"]]
    bare = {"mobility.model": row["mobility.model"], "network.engine": "ideal"}
    others = skygossip.run(scenario_of(bare), tmp_path / "bare", network_only=True).trajectories
    assert flown[flown.uav.isin(others.uav)].reset_index(drop=True).equals(others[flown.columns])

    # A dead UAV is an event.
    assert result.summary["status"] == "complete"
    assert (result.summary["departures"] > 0) == (row["energy.battery_wh"] == BATTERY)


@pytest.mark.parametrize(("pair", "reason"), REFUSED.items(), ids=str)
def test_the_other_pairs_are_refused_up_front(tmp_path, request, port, keys, pair, reason):
    row = {key: one for key, levels in FACTORS.items() for one in pair if one in levels}
    scenario, out = scenario_of(row | {"network.engine": "ideal"}), tmp_path / "out"
    if "deployment" in row:
        host = request.getfixturevalue("hosts")[0]
        network = Network(scenario, out, port, keys)
        host.join(scenario, port, keys, "0")
        assert reason in host.outcome() and not out.exists()
        host.join(scenario, port, keys, "0-3")
        assert (host.outcome(), network.result().summary["status"]) == ("done", "complete")
    else:
        with pytest.raises(InputError, match=reason):
            skygossip.run(scenario, out)
        assert not out.exists()
