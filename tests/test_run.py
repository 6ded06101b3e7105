"""Whole runs, judged by their folders."""

import gc
import json
import subprocess
import sys
import threading

import numpy as np
import pytest

import skygossip
from benchmarks.air import static
from tests.helpers import ENGINES, RADIO_ENGINES, model_files

ROUGH = {"gossip.rounds": 6, "outage.probability": 0.15, "network.loss.good_s": 10}


def assert_merges_had_arrived(result):
    merged = result.merges.merge(result.transfers, on="transfer", how="left", validate="1:1")
    assert len(merged) > 0
    assert (merged.outcome == "delivered").all()
    assert (merged.dst == merged.uav).all()
    assert (merged.end_s <= merged.time_s).all()
    round_s = result.scenario.gossip.round_s
    accessible = result.rounds.query("accessible == 1")
    assert set(zip(accessible["round"], accessible.uav, strict=True)) == set(
        zip(merged.time_s // round_s + 1, merged.uav, strict=True)
    )


@pytest.mark.parametrize("protocol", ["local", "central"])
def test_a_training_counts_in_the_round_in_which_it_ends(run, protocol):
    quick = {"network.engine": "ideal", "uavs": 2, "train.partition": "iid"}
    quick |= {"gossip.protocol": protocol, "energy.target_accuracy": 0.5}
    untrained, once = (run(quick | {"gossip.rounds": 1, "train.lr": lr}) for lr in (0, 0.1))
    # From 15 s to about 45 s. The second training begins at 55 s, and the run ends at 80 s.
    gflops = once.scenario.compute.figure("peak_gflops", 0).value * once.energy.compute_s[0] / 30
    slow = run(quick | {"gossip.rounds": 4, "compute.peak_gflops": gflops})
    own = slow.rounds.query("uav == 0")
    assert own.time_s.tolist() == [20, 40, 60, 80]
    assert own.ready_s.tolist() == pytest.approx([45, 45, 85, 85], abs=0.1)
    before, after = untrained.rounds.accuracy[0], once.rounds.accuracy[0]
    assert own.accuracy.tolist() == [before, before, after, after] and before < after
    assert own.loss.fillna(0).tolist() == [0, 0, once.rounds.loss[0], 0]
    assert slow.swarm.drift.tolist() == [0, 0, *[once.summary["drift"]] * 2]
    assert slow.summary["accuracy_mean"] == once.summary["accuracy_mean"]
    assert model_files(slow) == model_files(once)
    assert (slow.summary["target"]["round"], slow.summary["target"]["time_s"]) == (3, 60)


@pytest.mark.ns3
def test_quickstart_learns_what_no_uav_could_alone(run):
    gossip = [run({"seed": seed}) for seed in range(1, 6)]
    alone = [run({"seed": seed, "gossip.protocol": "local"}) for seed in range(1, 6)]
    assert np.mean([result.summary["accuracy_mean"] for result in gossip]) >= 0.925
    assert np.mean([result.summary["accuracy_mean"] for result in alone]) < 0.85
    for result in gossip:
        assert_merges_had_arrived(result)
        final = result.rounds.query("round == 50").accuracy
        assert result.summary["accuracy_mean"] == pytest.approx(final.mean())
        cut_off = (result.rounds.accessible == 0).sum() / 50
        assert result.summary["inaccessible_mean"] == pytest.approx(cut_off)


@pytest.mark.parametrize("engine", ENGINES)
def test_two_uavs_gossip_at_240_m_and_are_alone_at_260_m(run, engine):
    base = {"network.engine": engine, "gossip.rounds": 5, "train.momentum": 0.5}
    near, far = (run(base | static((0, 0), (apart_m, 0))) for apart_m in (240, 260))
    local = run(base | static((0, 0), (240, 0)) | {"gossip.protocol": "local"})
    assert near.rounds.accessible.all()
    assert far.transfers.empty
    assert far.contacts.empty
    assert model_files(far) == model_files(local) != model_files(near)


@pytest.mark.parametrize("engine", RADIO_ENGINES)
def test_a_large_model_fails_by_itself_and_each_failure_has_its_cause(run, engine):
    changes = {"gossip.payload_bytes": 44_700_000, "gossip.rounds": 2, "network.engine": engine}
    result = run(changes)
    transfers, flights = result.transfers, result.trajectories.groupby("uav")
    assert set(transfers.outcome) == {"delivered", "deadline", "out_of_range"}
    assert (transfers.bytes == 44_700_000).all()
    late = transfers.query("outcome == 'deadline'")
    assert (late.end_s % 20 == 15).all()
    assert late.delivered_bytes.between(1, 44_699_999).any()

    def place(uav, time_s):
        track = flights.get_group(uav)
        return np.array([np.interp(time_s, track.time_s, track[axis]) for axis in ("x_m", "y_m")])

    for row in transfers.query("outcome == 'out_of_range'").itertuples():
        assert np.linalg.norm(place(row.src, row.end_s) - place(row.dst, row.end_s)) > 250
    assert_merges_had_arrived(result)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_seed_repeats_on_a_loaded_machine_and_from_the_saved_scenario(run, engine, tmp_path):
    first = run(ROUGH | {"network.engine": engine})
    hogs = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(2)]
    try:
        saved = skygossip.Scenario.load(first.folder / "scenario.toml")
        again = skygossip.run(saved, tmp_path / "again")
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()
    assert again.summary["events_digest"] == first.summary["events_digest"]
    assert model_files(again) == model_files(first)
    for table in first.folder.glob("*.csv"):
        assert (again.folder / table.name).read_bytes() == table.read_bytes()
    other = run(ROUGH | {"network.engine": engine, "seed": 2}, network_only=True)
    assert other.summary["events_digest"] != first.summary["events_digest"]
    assert_merges_had_arrived(first)


@pytest.mark.parametrize(
    "change",
    [
        {"gossip.protocol": "local"},
        {"network.radio": "802.11ac", "network.propagation": "fading"},
        {"network.engine": "ideal"},
        pytest.param({"network.engine": "ns3", "network.radio": "802.11g"}, marks=pytest.mark.ns3),
    ],
)
def test_protocol_radio_and_engine_change_no_flight_outage_or_shard(run, change):
    base = ROUGH | {"network.engine": "flow"}
    first, changed = run(base, network_only=True), run(base | change, network_only=True)
    assert first.summary["events_digest"] != changed.summary["events_digest"]
    for table in ("trajectories", "outages", "shards"):
        assert len(getattr(first, table)) > 5
        assert getattr(first, table).equals(getattr(changed, table))


FACTORY = """
import torch

def linear(shape, classes):
    layer = torch.nn.Linear(shape[0], classes, bias=False)
    layer.weight.data = torch.linspace(-1, 1, classes * shape[0]).reshape(classes, -1)
    return layer
"""


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("order", ["mix-first", "train-first"])
def test_weights_follow_the_papers_equations(run, engine, order, tmp_path):
    """Eq. 2-4 in NumPy. A class's samples are all alike, so shards.csv gives each UAV's data."""
    points = np.random.default_rng(0).normal(size=(4, 6))
    points = (points - points.mean(0)) / points.std(0)
    labels = np.repeat(np.arange(4), 100)
    data = {"x_train": points[labels], "y_train": labels, "x_test": points, "y_test": range(4)}
    np.savez(tmp_path / "points.npz", **data)
    (tmp_path / "model.py").write_text(FACTORY)
    places = np.array([(0, 0), (200, 0), (400, 0), (200, 200), (380, 150)])
    result = run(
        static(*places.tolist())
        | {"network.engine": engine, "gossip.rounds": 8, "gossip.order": order}
        | {"train.dataset": tmp_path / "points.npz", "train.model": f"{tmp_path}/model.py:linear"}
        | {"train.batch_size": 400, "train.local_epochs": 1, "train.lr": 0.3}
    )

    linked = (np.linalg.norm(places[:, None] - places, axis=2) <= 250) & ~np.eye(5, dtype=bool)
    degrees = linked.sum(1)
    gossip = linked / (1 + np.maximum(degrees[:, None], degrees))
    gossip += np.diag(1 - gossip.sum(1))
    counts = np.zeros((5, 4))
    counts[result.shards.uav, result.shards.label] = result.shards.samples
    weights = np.tile(np.linspace(-1, 1, 24).reshape(4, 6), (5, 1, 1))
    for _ in range(8):
        if order == "mix-first":
            weights = np.einsum("ij,jcf->icf", gossip, weights)
        for uav in range(5):
            odds = np.exp(points @ weights[uav].T)
            residuals = odds / odds.sum(1, keepdims=True) - np.eye(4)
            weights[uav] -= 0.3 * (residuals.T * counts[uav] / counts[uav].sum()) @ points
        if order == "train-first":
            weights = np.einsum("ij,jcf->icf", gossip, weights)

    assert set(result.transfers.outcome) == {"delivered"}
    for uav in range(5):
        assert np.allclose(result.weights(uav)["weight"], weights[uav], atol=1e-5)


def test_inaccessible_uavs_match_a_separate_model_of_the_paper(run):
    changes = {"network.engine": "ideal", "gossip.round_s": 60, "outage.probability": 0.1}
    results = [run(changes | {"seed": seed}, network_only=True) for seed in range(20)]
    cut_off = np.mean([result.summary["inaccessible_mean"] for result in results])
    assert cut_off == pytest.approx(3.39, abs=0.3)


@pytest.mark.parametrize("engine", ENGINES)
def test_one_uav_trains_alone(run, engine):
    result = run({"uavs": 1, "gossip.rounds": 3, "network.engine": engine})
    assert result.summary["accuracy_mean"] > 0.9
    assert result.summary["inaccessible_mean"] == 1


def test_a_uav_with_an_empty_shard_still_learns_from_others(run):
    changes = {"network.engine": "ideal", "network.graph": "complete", "gossip.rounds": 10}
    result = run(changes | {"train.train_samples": 40, "uavs": 45, "train.lr": 0.3})
    empty = result.rounds[~result.rounds.uav.isin(result.shards.uav)]
    assert empty.loss.isna().all()
    assert empty.query("round == 10").accuracy.min() > 0.4


def test_a_diverging_model_fails_the_run_and_keeps_its_folder_readable(run, tmp_path):
    with pytest.raises(skygossip.RunError, match=r"UAV \d+.*train\.lr"):
        run({"network.engine": "ideal", "train.lr": 1e12})
    result = skygossip.load(tmp_path / "run-0")
    assert result.summary["status"] == "failed"
    assert len(result.rounds) == 14 * result.summary["rounds"] < 14 * 50


def test_accuracy_stands_only_in_evaluated_rounds(run):
    rounds = run({"network.engine": "ideal", "gossip.rounds": 7, "train.eval_every": 3}).rounds
    assert set(rounds.dropna()["round"]) == {3, 6, 7}
    assert rounds.loss.notna().all()


def test_network_only_gives_the_same_events_without_importing_torch(run, tmp_path):
    changes = ROUGH | {"network.engine": "flow"}
    full = run(changes)
    run(changes, network_only=True)  # The model's size and cost are now known.
    program = (
        "import json, sys, skygossip\n"
        f"scenario = skygossip.Scenario.load('quickstart', {changes})\n"
        "result = skygossip.run(scenario, network_only=True)\n"
        "print(json.dumps([result.summary, sorted({'torch', 'cppyy'} & set(sys.modules))]))"
    )
    summary, heavy = json.loads(
        subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path)
    )
    assert heavy == []
    assert summary["events_digest"] == full.summary["events_digest"]
    assert summary["accuracy_mean"] is None


@pytest.mark.parametrize(
    "change",
    [{"gossip.exchange_s": 20}, {"compute.peak_gflops": 0.0045}, {"compute.peak_gflops": 0.003}],
)
def test_free_links_leave_as_much_time_to_train_as_a_radio(run, change):
    ideal, flow = (
        run(change | {"network.engine": engine, "gossip.rounds": 20}, network_only=True).summary
        for engine in ("ideal", "flow")
    )
    assert ideal["skipped_sends"] == flow["skipped_sends"]
    assert (ideal["skipped_sends"] > 0) == (change.get("compute.peak_gflops") == 0.003)
    assert ideal["inaccessible_mean"] == pytest.approx(flow["inaccessible_mean"], abs=0.3)


@pytest.mark.parametrize("engine", RADIO_ENGINES)
def test_an_outage_is_named_even_if_the_deadline_comes_before_the_timeout(run, engine):
    changes = {"gossip.round_s": 2, "gossip.discovery_s": 1, "outage.probability": 0.3}
    result = run(changes | {"network.engine": engine, "gossip.rounds": 10}, network_only=True)
    assert result.summary["transfers"]["outage"] > 20
    assert "deadline" not in result.summary["transfers"]


def test_the_end_of_a_run_ends_no_outage(run):
    changes = {"network.engine": "ideal", "outage.probability": 1, "gossip.rounds": 3}
    assert run(changes, network_only=True).contacts.empty


def test_a_finished_run_holds_no_models_and_no_threads(run):
    def alive():
        states = sum(type(one).__name__ == "State" for one in gc.get_objects())
        return states, threading.active_count()

    gc.collect()
    before, switch_s = alive(), sys.getswitchinterval()
    gc.disable()
    try:
        run({"network.engine": "ideal", "gossip.rounds": 8})
        assert alive() <= before
        assert sys.getswitchinterval() == switch_s
    finally:
        gc.enable()
