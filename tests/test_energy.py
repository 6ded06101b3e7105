"""The ledger and the batteries, against values worked out by hand."""

import math
import tempfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import skygossip
from tests.helpers import ENGINES, RADIO_ENGINES, cli, model_files, sets

HOVER_W, IDLE_W, PI_W = 79.86 + 88.63, 0.82, 7.2
PAIR = {"mobility": {"model": "static", "positions_m": [[0, 0, 30], [100, 0, 30]]}}
ALONE = {"mobility": {"model": "static", "positions_m": [[0, 0, 30]]}, "network.engine": "ideal"}
IDLING = {"gossip.protocol": "local", "train.local_epochs": 0}


def flown(tmp_path, rows):
    path = tmp_path / "flight.csv"
    path.write_text("\n".join(["time_s,uav,x_m,y_m,z_m", *rows]))
    return {"mobility": {"model": "trace", "files": [path]}, "network.engine": "ideal"}


def last(result):
    return result.energy.groupby("uav").last()


@pytest.mark.parametrize(
    ("east_mps", "up_mps", "watts"),
    [(0, 0, 168.5), (5, 0, 143.6), (10, 0, 126.0), (20, 0, 178.3), (0, 2, 207.7), (10, -2, 126.0)],
)
def test_flight_power(run, tmp_path, east_mps, up_mps, watts):
    rows = ["0,0,0,0,100", f"20,0,{20 * east_mps},0,{100 + 20 * up_mps}"]
    result = run(flown(tmp_path, rows) | {"gossip.rounds": 1}, network_only=True)
    assert result.summary["energy_j"]["flight"] / 20 == pytest.approx(watts, abs=0.05)


@pytest.mark.parametrize("metres", [200, 2000])
def test_a_traces_impossible_jump_costs_a_hover(run, tmp_path, metres):
    rows = ["0,0,0,0,9", "9,0,0,0,9", f"10,0,{metres},0,9", f"20,0,{metres},0,9"]
    result = run(flown(tmp_path, rows) | {"gossip.rounds": 1}, network_only=True)
    assert result.summary["energy_j"]["flight"] == pytest.approx(20 * HOVER_W)


@pytest.mark.parametrize(
    ("energy", "watts"),
    [
        ({"airframe": "agras-t16"}, 906 * 60 / 18),
        ({"airframe": "agras-t16", "frame": {"mass_kg": 39.5}}, 906 * 60 / 10),
        ({"frame": {"hover_w": 300, "mass_kg": 3}}, 300),
        ({"frame": {"blade_w": 10, "induced_w": 20, "mass_kg": 3}}, 30),
    ],
)
def test_other_airframes_hover(run, energy, watts):
    summary = run(ALONE | {"gossip.rounds": 1, "energy": energy}, network_only=True).summary
    assert summary["energy_j"]["flight"] / 20 == pytest.approx(watts, rel=1e-3)
    standing = "user's" if "frame" in energy else "assumed"
    assert summary["figures"]["airframe.mass_kg"]["standing"] == standing


def test_the_board_is_charged_for_training_merging_and_encoding(run):
    changes = PAIR | {
        "network.engine": "ideal",
        "gossip": {"rounds": 3, "codec": "int8"},
        "train": {"model": "logistic", "partition": "iid", "train_samples": 200},
        "compute": {"peak_gflops": 0.001, "power_w": [5, 9], "idle_w": 2},
    }
    spent = last(run(changes, network_only=True))
    # A sample takes a product forwards and one for the weights' gradient.
    training, merging, encoding = 100 * 2 * (2 * 2 * 640), 2 * (2 * 650), 4 * 650
    busy_s = 3 * (training + merging + encoding) / 0.3e6
    assert spent.compute_s.tolist() == pytest.approx([busy_s] * 2)
    assert spent.compute_j.tolist() == pytest.approx(
        [w * busy_s + 2 * (60 - busy_s) for w in (5, 9)]
    )


@pytest.mark.parametrize("engine", RADIO_ENGINES)
def test_the_radio_is_charged_by_state_and_the_summary_adds_up(run, engine):
    changes = {"network.engine": engine, "gossip": {"rounds": 2, "payload_bytes": 2_000_000}}
    result = run(PAIR | changes, network_only=True)
    spent, summary = last(result), result.summary
    states = spent[["transmit_s", "receive_s", "idle_s", "sleep_s"]]
    assert states.sum(axis=1).tolist() == pytest.approx([40, 40])
    assert spent.radio_j.tolist() == pytest.approx((states @ [1.82, 0.94, 0.82, 0.1]).tolist())
    at_65_mbps_s = 2 * 2e6 * 8 / 65e6
    assert (states[["transmit_s", "receive_s"]] / at_65_mbps_s).stack().between(0.85, 1.15).all()
    joules = {part: spent[f"{part}_j"].sum() for part in ("flight", "compute", "radio")}
    assert summary["energy_j"] == pytest.approx(joules)
    learning_j = joules["compute"] + joules["radio"]
    assert summary["j_per_merged_mb"]["learning"] == pytest.approx(learning_j / 8)
    assert summary["flight_time_lost_s"] == pytest.approx(learning_j / 2 / HOVER_W)
    assert summary["failed_transfers_j"] == 0


@pytest.mark.parametrize("engine", RADIO_ENGINES)
def test_transfers_that_fail_cost_their_airtime_unless_they_are_resumed(run, engine):
    changes = PAIR | {
        "network.engine": engine,
        "gossip": {"rounds": 2, "round_s": 4, "discovery_s": 2, "exchange_s": 2.3},
        "gossip.payload_bytes": 1_500_000,
    }
    cut = run(changes, network_only=True)
    assert (cut.transfers.outcome == "deadline").all()
    assert cut.summary["failed_transfers_j"] == pytest.approx(2 * 0.3 * 1.82, rel=0.15)
    resumed = run(changes | {"gossip.transport": "resume"}, network_only=True)
    sent = resumed.transfers
    finished = sent[sent.outcome == "delivered"]
    wasted = sent[~sent.transfer.isin([*finished.transfer, *finished.resumes])]
    assert len(finished) == 2
    assert resumed.summary["failed_transfers_j"] == pytest.approx(wasted.airtime_s.sum() * 1.82)


RESUMES = """
from skygossip.plugins import *
class Mine(Dpsgd):
    def share(self, peers, deadline_ns):
        self.uav.send(peers, self.uav.model, deadline_ns, {"degree": 1}, "resume")
"""


def test_a_transfer_that_a_plugin_resumes_has_not_failed_either(run, tmp_path):
    (tmp_path / "mine.py").write_text(RESUMES)
    changes = PAIR | {
        "network.engine": "flow",
        "gossip": {"rounds": 2, "round_s": 4, "discovery_s": 2, "exchange_s": 2.3},
        "gossip.payload_bytes": 1_500_000,
    }
    by_setting = run(changes | {"gossip.transport": "resume"}, network_only=True)
    by_plugin = run(changes | {"gossip.protocol": f"{tmp_path}/mine.py:Mine"}, network_only=True)
    assert by_plugin.transfers.equals(by_setting.transfers)
    assert by_plugin.summary["failed_transfers_j"] == by_setting.summary["failed_transfers_j"]


def test_a_battery_runs_out_at_the_time_worked_out_by_hand(run):
    changes = ALONE | IDLING | {"energy.battery_wh": 10}
    by_hand_s = 0.8 * 10 * 3600 / (HOVER_W + IDLE_W)
    result = run(changes, network_only=True)
    assert result.summary["first_departure_s"] == pytest.approx(by_hand_s, abs=1e-5)
    assert last(result).charge_j.item() == pytest.approx(0.2 * 36_000)
    assert skygossip.check(result.scenario).battery_s == math.ceil(by_hand_s)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_uav_that_left_sends_merges_and_spends_nothing(run, engine, tmp_path):
    changes = PAIR | {
        "network.engine": engine,
        "gossip": {"rounds": 5, "payload_bytes": 3_000_000},
        "energy.battery_wh": [2.555, 100],
    }
    result = run(changes)
    ((left_s, uav, to),) = result.switches.to_numpy()
    assert (uav, to) == (0, "battery") and left_s == pytest.approx(43.45, abs=0.05)
    sent = result.transfers
    assert not (sent.query("src == 0").end_s > left_s).any()
    assert result.merges.query("uav == 0").time_s.tolist() == [15, 35] or engine == "ideal"
    assert (result.merges.query("uav == 0").time_s < left_s).all()
    if engine != "ideal":
        assert sent[sent.start_s == 43].outcome.tolist() == ["battery"] * 2
        assert result.contacts.query("uav == 1").down_s.max() > left_s + 1
    own = result.energy.query("uav == 0 and round >= 3").drop(columns=["round", "time_s"])
    assert len(own.drop_duplicates()) == 1
    assert own.charge_j.iloc[0] == pytest.approx(0.2 * 2.555 * 3600)
    rounds = result.rounds.query("uav == 0")
    assert rounds.present.tolist() == [1, 1, 1, 0, 0]
    assert rounds.loss[2:].isna().all() and rounds.accuracy[1:].nunique() == 1

    again = skygossip.replay(result.folder, out=tmp_path / "again")
    assert model_files(again) == model_files(result) and again.energy.equals(result.energy)
    with pytest.raises(skygossip.InputError, match="Use `skygossip run`"):
        skygossip.replay(result.folder, {"energy.reserve": 0.3}, tmp_path / "other")


def test_a_training_that_the_battery_cuts_short_is_lost(run):
    slow = ALONE | {"compute.peak_gflops": 0.1, "gossip.protocol": "local"}
    one_round = run(slow | {"gossip.rounds": 1})
    training_s = one_round.summary["energy_j"]["compute"] / PI_W
    assert 1 < training_s < 5
    spent_j = 35.5 * (HOVER_W + IDLE_W) + (training_s + 0.5) * PI_W
    cut = run(slow | {"gossip.rounds": 3, "energy": {"battery_wh": spent_j / 3600, "reserve": 0}})
    assert cut.summary["first_departure_s"] == pytest.approx(35.5, abs=1e-5)
    assert model_files(cut) == model_files(one_round)
    assert cut.rounds.loss.notna().tolist() == [True, False, False]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_swap_brings_it_back_with_its_stale_model(run, engine):
    changes = PAIR | {
        "network.engine": engine,
        "gossip.rounds": 5,
        "energy": {"battery_wh": [2.2, 100], "swap_s": 40},
    }
    result = run(changes, network_only=True)
    (left_s, back_s), states = result.switches.time_s, result.switches.to.tolist()
    assert states == ["battery", "on"] and back_s - left_s == pytest.approx(40)
    assert result.rounds.query("uav == 0").accessible.tolist() == [1, 1, 0, 0, 1]
    assert result.merges.query("uav == 1").staleness_s.iloc[-1] == pytest.approx(60, abs=0.1)
    spent = last(result).loc[0]
    assert spent.battery == 2 and spent.flight_j == pytest.approx(60 * HOVER_W)


READS_CHARGE = """
from skygossip.plugins import *
class Mine(Dpsgd):
    def absorb(self, messages):
        with open(self.uav.options["log"], "a") as log:
            print(self.uav.now_ns / 1e9, self.uav.id, self.uav.charge(), file=log)
        super().absorb(messages)
"""


def test_an_agent_reads_its_own_charge(run, tmp_path):
    (tmp_path / "mine.py").write_text(READS_CHARGE)
    gossip = {"protocol": f"{tmp_path}/mine.py:Mine", "options": {"log": f"{tmp_path}/log"}}
    changes = ALONE | IDLING | {"gossip": gossip | {"rounds": 2}, "energy.battery_wh": 10}
    del changes["gossip.protocol"]
    run(changes, network_only=True)
    times_s, _, charges = np.loadtxt(tmp_path / "log").T
    assert times_s.tolist() == [15, 35]
    assert charges == pytest.approx(1 - times_s * (HOVER_W + IDLE_W) / 36_000)


@pytest.mark.parametrize("protocol", ["dpsgd", "push"])
def test_a_conserving_uav_only_listens_and_merges(run, protocol):
    changes = PAIR | {
        "network.engine": "ideal",
        "gossip": {"protocol": protocol, "rounds": 6, "conserve_below": 0.8},
        "energy.battery_wh": [11, 100],
    }
    result = run(changes)  # UAV 0 is down to 80% after 46.8 s.
    assert 35 < result.transfers.query("src == 0").start_s.max() < 60
    late = result.rounds.query("uav == 0 and round > 3")
    assert late.loss.isna().all() and late.accessible.sum() >= 2


@pytest.mark.parametrize("engine", ENGINES)
def test_a_radio_that_sleeps_outside_the_window_learns_the_same_on_less(run, engine):
    changes = PAIR | {"network.engine": engine, "gossip": {"rounds": 3, "exchange_s": 5}}
    awake, sleepy = run(changes), run(changes | {"gossip.radio_sleep": True})
    assert model_files(sleepy) == model_files(awake)
    assert last(sleepy).sleep_s.tolist() == pytest.approx([45, 45])
    saved_j = awake.summary["energy_j"]["radio"] - sleepy.summary["energy_j"]["radio"]
    assert saved_j == pytest.approx(2 * 45 * (0.82 - 0.1), rel=0.01)


def test_a_uav_that_its_trace_has_absent_neither_spends_nor_trains(run, tmp_path):
    rows = ["0,a,0,0,30", "80,a,0,0,30", "30,=b,9,0,30", "50,=b,9,0,30"]
    result = run(flown(tmp_path, rows) | {"gossip.rounds": 4})
    assert last(result).flight_j.to_dict() == pytest.approx({"a": 80 * HOVER_W, "=b": 20 * HOVER_W})
    visitor = result.rounds.query("uav == '=b'")
    assert visitor.present.tolist() == [0, 1, 1, 0]
    assert visitor.loss.notna().tolist() == [False, True, False, False]
    assert ",'=b," in (result.folder / "energy.csv").read_text()
    again = skygossip.replay(result.folder, out=tmp_path / "again")
    assert again.weights("=b")["1.bias"].equal(result.weights("=b")["1.bias"])


@settings(max_examples=15)
@given(
    seed=st.integers(0, 99),
    battery_wh=st.lists(st.floats(0.01, 8), min_size=1, max_size=3),
    reserve=st.floats(0, 0.9),
    swap_s=st.none() | st.floats(5, 50),
    protocol=st.sampled_from(["dpsgd", "pairwise", "push-sum", "fedavg", "cached"]),
    sleeps=st.booleans(),
)
def test_charge_and_ledger_add_up_to_capacity(seed, battery_wh, reserve, swap_s, protocol, sleeps):
    changes = {
        "seed": seed,
        "uavs": 4,
        "mobility.area_m": 300,
        "network.engine": "flow",
        "gossip": {"protocol": protocol, "rounds": 5, "payload_bytes": 20_000_000},
        "gossip.radio_sleep": sleeps and protocol != "pairwise",
        "compute.peak_gflops": 0.02,
        "energy": {"battery_wh": battery_wh, "reserve": reserve},
    } | ({"energy.swap_s": swap_s} if swap_s else {})
    with tempfile.TemporaryDirectory() as folder:
        result = skygossip.run(
            skygossip.Scenario.load("quickstart", changes), folder, network_only=True
        )
        ledger, switches = result.energy, result.switches
    capacity_j = np.resize(battery_wh, 4)[ledger.uav] * 3600
    # Each earlier battery was flown down to its reserve, and to no less.
    drawn_j = (ledger.battery - 1) * (1 - reserve) * capacity_j + capacity_j - ledger.charge_j
    spent_j = ledger.flight_j + ledger.compute_j + ledger.radio_j
    np.testing.assert_allclose(spent_j, drawn_j, atol=0.01)
    assert (ledger.charge_j >= reserve * capacity_j - 1e-6).all()
    assert (ledger.filter(regex="_s$") >= 0).all(axis=None)
    for uav, own in ledger.groupby("uav"):
        changes = switches.query(f"uav == {uav}")
        spells_s = np.diff([*changes.time_s, 100])
        on_board_s = 100 - spells_s[changes.to == "battery"].sum()
        assert own.iloc[-1]["transmit_s":"sleep_s"].sum() == pytest.approx(on_board_s)


def test_the_energy_to_a_target_is_that_of_the_first_round_to_reach_it(run, tmp_path):
    changes = {"network.engine": "flow", "gossip.rounds": 8, "energy.target_accuracy": 0.7}
    result = run(changes)
    target, means = result.summary["target"], result.rounds.groupby("round").accuracy.mean()
    assert 1 < target["round"] == means[means >= 0.7].index[0] < 8
    spent = result.energy.query(f"round == {target['round']}").sum()
    assert target["time_s"] == 20 * target["round"]
    assert target["energy_j"]["learning"] == pytest.approx(spent.compute_j + spent.radio_j)
    assert target["energy_j"]["total"] == pytest.approx(spent["flight_j":"radio_j"].sum())

    other = {"energy.target_accuracy": 0.999, "energy.transmit_factor": 4}
    done = cli("replay", result.folder, *sets(other), "--out", tmp_path / "other")
    assert "not reached" in done.stdout
    replayed = skygossip.load(tmp_path / "other").summary
    assert replayed["target"]["time_s"] is None
    assert replayed["radio_j"]["transmit"] == pytest.approx(
        4 * result.summary["radio_j"]["transmit"]
    )


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"energy.swap_s": 60}, "needs battery_wh"),
        ({"gossip.conserve_below": 0.5}, "needs energy.battery_wh"),
        ({"gossip.protocol": "push", "gossip.radio_sleep": True}, "no exchange window"),
        ({"gossip.protocol": "central", "energy.battery_wh": 5}, "outside the swarm"),
        ({"energy.transmit_w": 2, "energy.transmit_factor": 4}, "set one"),
        ({"energy.frame": {"hover_w": 100, "blade_w": 50}}, "give it or them"),
    ],
)
def test_settings_without_meaning_are_refused(run, changes, reason):
    with pytest.raises(skygossip.InputError, match=reason):
        run(changes | {"network.engine": "ideal"})
