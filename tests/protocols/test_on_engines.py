"""The four choices through whole runs, checked from the tables alone."""

import numpy as np
import pytest

import skygossip
from gl_agent.settings import BUILT_IN
from tests.helpers import ENGINES, RADIO_ENGINES, model_files

ROUGH = {
    "uavs": 6,
    "mobility.area_m": 400,
    "gossip.rounds": 4,
    "gossip.payload_bytes": 30_000,
    "outage.probability": 0.15,
    "network.loss": {"good_s": 5, "bad_s": 3, "bad_probability": 0.5},
    "train.model": "logistic",
    "train.train_samples": 120,
}
# Every protocol, selection, transport and codec occurs.
COMBINATIONS = [
    ("dpsgd", "all", "broadcast", "fp16"),
    ("pairwise", "strongest", "reliable", "int8"),
    ("push", "longest-contact", "best-effort", "top-k"),
    ("staleness", "longest-unseen", "resume", "random-subset"),
    ("soft-dsgd", "all", "best-effort", "fp32"),
    ("push-sum", "random", "resume", "fp32"),
    ("quasi-global", "all", "reliable", "top-k"),
    ("cached", "all", "broadcast", "int8"),
    ("fedavg", "all", "broadcast", "fp32"),
]


def choices(*combination):
    keys = ("protocol", "peers", "transport", "codec")
    return {f"gossip.{key}": name for key, name in zip(keys, combination, strict=True)}


def static(*places):
    return {"mobility": {"model": "static", "positions_m": [[*xy, 30] for xy in places]}}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("combination", COMBINATIONS, ids=lambda names: "+".join(names))
def test_only_what_arrived_is_merged_and_a_replay_agrees(run, tmp_path, engine, combination):
    result = run(ROUGH | choices(*combination) | {"network.engine": engine})
    merged = result.merges.merge(result.transfers, on="transfer", validate="many_to_one")
    assert len(merged) == len(result.merges) > 5
    assert ((merged.dst == merged.uav) & (merged.end_s <= merged.time_s)).all()
    assert (merged.delivered_bytes > 0).all()
    is_reliable = merged.transport == "reliable"
    assert (merged.outcome[is_reliable] == "delivered").all()

    transfers, swarm = result.transfers, result.swarm
    assert swarm.sent_bytes.sum() == transfers.drop_duplicates("transmission").bytes.sum()
    assert swarm.delivered_bytes.sum() == transfers.delivered_bytes.sum()
    assert 0 < swarm.merged_bytes.sum() <= swarm.delivered_bytes.sum()

    again = skygossip.replay(result.folder, out=tmp_path / "again")
    assert model_files(again) == model_files(result)
    for table in result.folder.glob("*.csv"):
        assert (again.folder / table.name).read_bytes() == table.read_bytes(), table.name


@pytest.mark.parametrize("engine", ["flow", "ideal"])
def test_a_run_whose_radios_sleep_at_a_deadline_can_be_replayed(run, tmp_path, engine):
    changes = {"gossip.radio_sleep": True, "gossip.payload_bytes": 10**8, "network.engine": engine}
    result = run(ROUGH | changes)
    again = skygossip.replay(result.folder, out=tmp_path / "again")
    assert again.summary["events_digest"] == result.summary["events_digest"]
    assert again.contacts.equals(result.contacts) and model_files(again) == model_files(result)


def test_every_protocol_beats_local_by_five_points(run):
    def accuracy(protocol):
        changes = {"network.engine": "flow", "outage.probability": 0.1, "train.eval_every": 50}
        changes |= {"network.range_m": 750} if protocol == "fedavg" else {}
        return run(changes | {"gossip.protocol": protocol}).summary["accuracy_mean"]

    accuracies = {protocol: accuracy(protocol) for protocol in BUILT_IN["protocol"]}
    local = accuracies.pop("local")
    assert min(accuracies.values()) > local + 0.05, accuracies


def test_the_consensus_distance_and_drift_are_those_of_the_saved_models(run):
    def models(changes):
        base = ROUGH | {"network.engine": "ideal", "train.lr": 0, "train.init": "independent"}
        result = run(base | changes)
        weights = [result.weights(uav) for uav in range(6)]
        rows = [np.concatenate([one.numpy().ravel() for one in w.values()]) for w in weights]
        return result, np.array(rows, dtype=float)

    _, start = models({"gossip.protocol": "local"})
    result, end = models({})
    last = result.swarm.iloc[-1]
    spread = np.sqrt(np.square(end - end.mean(0)).sum(1).mean())
    assert last.consensus_distance == pytest.approx(spread, rel=1e-4)
    assert last.drift == pytest.approx(np.linalg.norm(end.mean(0) - start.mean(0)), rel=1e-3)
    assert result.summary["drift"] == last.drift > 0.01
    merged = result.rounds.accessible.tail(6).to_numpy(bool)
    assert 0 < last.accessible_uavs == merged.sum() < 6
    for group, name in ((merged, "accessible_distance"), (~merged, "inaccessible_distance")):
        apart = np.linalg.norm(end[group].mean(0) - end.mean(0))
        assert last[name] == pytest.approx(apart, rel=1e-4)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_uav_beyond_the_stations_range_misses_every_round(run, engine):
    changes = static((0, 0), (100, 0), (330, 0)) | {
        "network.engine": engine,
        "gossip": {"protocol": "fedavg", "rounds": 3, "station_m": [0, 50, 0]},
    }
    result = run(changes, network_only=True)
    assert result.rounds.groupby("uav").accessible.sum().tolist() == [3, 3, 0]
    pairs = set(zip(result.transfers.src, result.transfers.dst, strict=True))
    assert pairs == {(0, 3), (1, 3), (3, 0), (3, 1)}
    assert set(result.trajectories.uav) == {0, 1, 2}


@pytest.mark.parametrize("engine", ENGINES)
def test_strongest_is_the_nearest_on_a_disc(run, engine):
    changes = static((0, 0), (40, 0), (140, 0), (200, 0))
    changes |= {"network.engine": engine, "gossip": {"peers": "strongest", "rounds": 3}}
    sent = run(changes, network_only=True).transfers
    assert set(zip(sent.src, sent.dst, strict=True)) == {(0, 1), (1, 0), (2, 3), (3, 2)}


def test_longest_unseen_takes_turns_and_random_takes_its_fanout(run):
    base = static((0, 0), (9, 0), (0, 9), (9, 9)) | {"network.engine": "ideal", "gossip.rounds": 6}
    turns = run(base | {"gossip.peers": "longest-unseen"}, network_only=True).transfers
    for _, sent in turns.groupby("src"):
        peers = sent.dst.tolist()
        assert len(set(peers[:3])) == 3 and peers[3:] == peers[:3]
    drawn = run(base | {"gossip.peers": "random", "gossip.fanout": 2}, network_only=True).transfers
    assert (drawn.groupby(["src", "start_s"]).dst.nunique() == 2).all()
    assert (drawn.groupby("src").dst.nunique() == 3).all()


def test_longest_contact_chooses_whom_flying_straight_on_would_keep_longest(run):
    changes = {"network.engine": "ideal", "gossip": {"peers": "longest-contact", "rounds": 8}}
    result = run(changes, network_only=True)
    chosen = result.transfers.set_index(["start_s", "src"]).dst
    ahead_s, choices_made = np.arange(0, 3000, 0.1)[:, None], 0
    for (time_s, uav), view in result.sightings.groupby(["time_s", "uav"]):
        motion = view.set_index("peer").loc[:, "x_m":"up_mps"]
        relative = (motion - motion.loc[uav]).drop(uav)
        steps_in_range = {
            peer: (np.linalg.norm(row[:3] + ahead_s * row[3:], axis=1) <= 250).sum()
            for peer, row in zip(relative.index, relative.to_numpy(), strict=True)
        }
        assert steps_in_range[chosen[time_s, uav]] == max(steps_in_range.values())
        choices_made += len(steps_in_range) > 1
    assert choices_made > 30


@pytest.mark.parametrize("engine", RADIO_ENGINES)
def test_resuming_delivers_a_model_that_no_window_holds(run, engine):
    changes = static((0, 0), (100, 0)) | {
        "network.engine": engine,
        "gossip": {"rounds": 4, "round_s": 4, "discovery_s": 2, "exchange_s": 2.2},
        "gossip.payload_bytes": 1_500_000,
    }
    assert run(changes, network_only=True).merges.empty
    resumed = run(changes | {"gossip.transport": "resume"}, network_only=True)
    parts = resumed.transfers.set_index("transfer")
    assert len(resumed.merges)
    for transfer in resumed.merges.transfer:
        carried = [parts.loc[transfer]]
        while carried[-1].notna().resumes:
            carried.append(parts.loc[carried[-1].resumes])
        assert len(carried) > 1 and sum(part.delivered_bytes for part in carried) == 1_500_000


def test_a_straggler_trains_less_often_and_holds_nobody_up(run):
    changes = static((0, 0), (9, 0), (0, 9)) | {
        "network.engine": "ideal",
        "gossip": {"protocol": "push", "rounds": 12},
        "train.partition": "iid",
        "compute.peak_gflops": [10, 10, 0.002],
    }
    sends = run(changes, network_only=True).transfers.src.value_counts()
    assert min(sends[0], sends[1]) >= 11 and 1 <= sends[2] <= 5


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        (choices("pairwise", "all", "broadcast", "fp32"), "between two UAVs"),
        (choices("dpsgd", "random", "broadcast", "fp32"), "reaches all neighbours"),
        (choices("push-sum", "all", "best-effort", "fp32"), "part of one"),
        (choices("push-sum", "all", "reliable", "int8"), "all of their digits"),
        ({"gossip.fanout": 3}, "needs a rule"),
        ({"gossip.protocol": "quasi-global", "train.momentum": 0.9}, "replaces train.momentum"),
        ({"gossip.protocol": "fedavg", "network.graph": "ring"}, "no place for a ground station"),
        ({"gossip.peers": "strongest", "network.graph": "ring"}, "needs distances"),
        ({"gossip.codec": "int9"}, "Did you mean 'int8'"),
    ],
)
def test_a_combination_without_meaning_is_refused_with_the_reason(run, changes, reason):
    with pytest.raises(skygossip.InputError, match=reason):
        run(changes | {"network.engine": "ideal"})
