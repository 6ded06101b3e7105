"""The page's numbers against the run's tables, read with pandas, and against its summary."""

import numpy as np
import pytest
from pytest import approx

import skygossip
from ns3_scenarios.world import World
from skygossip.report import page as pages
from skygossip.report import playback, run_page, write_run_report
from skygossip.wording import CAUSES, amount, share
from tests.report.conftest import EVERY_KIND
from tests.report.support import Page


def bars(result, name):
    return {bar.label: bar.value for bar in result.figures[name].bars}


def numbered(result, column):
    names = result.summary["names"] or range(result.scenario.uavs + 1)
    return column.astype(str).map({str(name): at for at, name in enumerate(names)}).to_numpy()


@pytest.mark.parametrize(
    ("value", "text"),
    [(0, "0 J"), (0.01234, "0.0123 J"), (999.4, "999 J"), (999.6, "1 kJ"), (1_936_000, "1.94 MJ")],
)
def test_amounts_have_three_digits(value, text):
    assert amount(value, "J") == text


def test_a_share_is_not_rounded_to_none_or_all():
    shares = [share(part, 10_000) for part in (0, 1, 5000, 9999, 10_000)]
    assert shares == ["0.0%", "<0.1%", "50.0%", ">99.9%", "100.0%"]


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_the_answers_are_the_summarys(sample, kind):
    summary, words = sample(kind).summary, Page(sample(kind).folder).words
    accuracy, cut_off = summary["accuracy_mean"], summary["inaccessible_mean"]
    assert f"Accuracy {'Not measured' if accuracy is None else f'{accuracy:.1%}'}" in words
    assert f"Cut off {f'{cut_off:.2f}' if cut_off else 'None'}" in words
    assert f"Energy for learning {amount(summary['learning_j'], 'J')}" in words
    failures = {one: count for one, count in summary["transfers"].items() if one != "delivered"}
    total, failed = sum(summary["transfers"].values()), sum(failures.values())
    if failures:
        assert f"transfers {failed / total:.1%} of {total:,} sent" in words
        which = f"{max(failures.values())} of the" if len(failures) > 1 else "all"
        assert f"Main cause: {which} {failed} {CAUSES[max(failures, key=failures.get)]}" in words
    else:
        assert (f"{total:,} transfers arrived whole" if total else "None sent") in words
    if summary["departures"]:
        assert f"reached the reserve {summary['departures']} times" in words


@pytest.mark.parametrize("kind", ["learnt", "slow", "named"])
def test_learning_curves(sample, kind):
    result, page = sample(kind), Page(sample(kind).folder)
    by_round = result.rounds.dropna(subset="accuracy").groupby("round")
    ends_s, rounds = by_round.time_s.max(), list(by_round.groups)
    spent = (
        result.energy.assign(j=lambda one: one.compute_j + one.radio_j).groupby("time_s").j.sum()
    )
    sends = result.transfers
    across = {
        "rounds": rounds,
        "time": ends_s,
        "bytes": [sends.bytes[sends.start_s < 20 * number].sum() for number in rounds],
        "joules": spent.loc[ends_s],
    }
    for name, expected in across.items():
        mean = page.series(f"accuracy-{name}")["Mean"]
        size = {"k": 1e3, "M": 1e6}.get(page.charts[f"accuracy-{name}"]["x"]["unit"][:1], 1)
        assert np.array(mean["x"]) * size == approx(np.array(expected))
        for edge, statistic in (("y", "mean"), ("low", "min"), ("high", "max")):
            assert mean[edge] == approx(100 * by_round.accuracy.agg(statistic).to_numpy())
    loss = result.rounds.groupby("round").loss.mean().dropna()
    assert page.series("loss")["Mean"]["y"] == approx(loss.to_numpy())
    assert page.series("consensus")["Mean"]["y"][-1] == result.summary["consensus_distance"]


def test_the_target_is_where_the_curve_first_meets_it(sample):
    page = Page(sample("learnt").folder)
    curve = page.series("accuracy-rounds")["Mean"]
    first = next(x for x, y in zip(curve["x"], curve["y"], strict=True) if y >= 70)
    assert f"The target of 70% took {first:.0f} rounds, or {20 * first:.0f} s." in page.words


@pytest.mark.parametrize("kind", ["rough", "broadcast", "cached", "fedavg", "battery", "named"])
def test_bytes_and_joules_add_up(sample, kind):
    result, page = sample(kind), Page(sample(kind).folder)
    summary, transfers, fates = result.summary, result.transfers, bars(result, "bytes")
    assert sum(fates.values()) == transfers.bytes.sum()
    merged = transfers[transfers.transfer.isin(result.merges.transfer)]
    assert fates.get("Arrived and merged", 0) == merged.delivered_bytes.sum()
    late = transfers[transfers.outcome == "deadline"]
    assert fates.get("Did not arrive: deadline", 0) == (late.bytes - late.delivered_bytes).sum()
    on_air = transfers.drop_duplicates("transmission").bytes.sum()
    assert f"were handed {amount(on_air, 'B')}." in page.words
    counts = sorted(sum(one["y"]) for one in page.series("transfers").values())
    assert counts == sorted(summary["transfers"].values())
    assert list(bars(result, "energy").values()) == approx(list(summary["energy_j"].values()))
    learning = bars(result, "energy-learning")
    assert sum(learning.values()) == approx(summary["learning_j"])
    assert learning["Radio, idle"] == approx(summary["radio_j"]["idle"])
    assert f"{amount(learning['Radio, idle'], 'J')} · " in page.words


def test_charge_is_a_share_of_each_uavs_own_battery(sample):
    result = sample("battery")
    lowest = Page(result.folder).series("charge")["Mean"]["low"]
    assert lowest[-1] == approx(100 * result.summary["least_charge"])
    assert min(lowest) == approx(20, abs=0.01)


def test_a_uavs_row(sample):
    result, name = sample("named"), "=1+1"
    own, shard = (table[table.uav == name] for table in (result.rounds, result.shards))
    received = result.transfers[result.transfers.dst == name].delivered_bytes.sum()
    last = result.energy[result.energy.uav == name].iloc[-1]
    cells = [name, f"{own.accuracy.iloc[-1]:.1%}", (own.accessible == 0).sum(), "It was away"]
    cells += [shard.samples.sum(), len(shard), amount(received, "B")]
    cells += [amount(last.compute_j + last.radio_j, "J")]
    assert " ".join(map(str, cells)) in Page(result.folder).words


@pytest.mark.parametrize("kind", ["rough", "broadcast", "fedavg", "named", "named-station"])
def test_the_map_holds_the_tables(sample, kind):
    result, shown = sample(kind), Page(sample(kind).folder).map
    for name, ends, times in (
        ("transfers", ["src", "dst"], ["start_s", "end_s"]),
        ("contacts", ["uav", "peer"], ["up_s", "down_s"]),
    ):
        table, packed = getattr(result, name), shown["tables"][name]
        assert (packed["node"] == numbered(result, table[ends[0]])).all()
        assert (packed["peer"] == numbered(result, table[ends[1]])).all()
        assert np.c_[packed["start"], packed["end"]] * 20 == approx(table[times].to_numpy())
    points, flights = shown["tables"]["waypoints"], World(result.scenario.world_plan()).flights
    assert set(points["node"]) == set(range(flights.uavs))
    places = flights.positions(points["node"].astype(int), np.rint(points["time"] * 20e9))
    assert np.c_[points["x"], points["y"]] == approx(places[:, :2], abs=0.01)
    ends = result.transfers.eval("outcome == 'delivered'").groupby(result.transfers.start_s // 20)
    assert [one for one in shown["totals"]["delivered"] if one] == [n for n in ends.sum() if n]
    in_part = result.chunks.transfer.nunique()
    assert sum(shown["totals"]["partial"]) == in_part and bool(in_part) == (kind == "broadcast")


def test_the_map_keeps_the_latest_accuracy_between_evaluations(sample):
    result = sample("learnt")
    expected = result.rounds.pivot(index="round", columns="uav", values="accuracy").ffill()
    shown = Page(result.folder).map["accuracies"].reshape(expected.shape)
    assert expected.iloc[0].isna().all() and (shown[0] == 0xFFFF).all()
    assert shown[1:] / 1000 == approx(expected.to_numpy()[1:], abs=0.00051)


@pytest.mark.parametrize("budget", [60_000, 1_500])
def test_a_thinned_page_says_so_and_keeps_its_totals(run, monkeypatch, budget):
    changes = {"network.engine": "ideal", "gossip.rounds": 410}
    result = run(changes, network_only=True)
    write_run_report(result.folder)
    whole = Page(result.folder)
    monkeypatch.setattr(playback, "BUDGET_BYTES", budget)
    monkeypatch.setattr(run_page, "MOST_GRID_CELLS", 1000)
    write_run_report(result.folder)
    thin = Page(result.folder)
    rounds, tables = np.array(thin.map["rounds"]), thin.map["tables"]
    assert sum(one.nbytes for table in tables.values() for one in table.values()) <= 1.2 * budget
    assert rounds[-1] == 410 and f"plays one round in {rounds[1] - rounds[0]}" in thin.words
    assert "one round in 6. The totals count all" in thin.words and "small" not in whole.words
    assert (thin.causes() == whole.causes()[::6]).all()
    assert thin.words.partition("Follow")[0] == whole.words.partition("Follow")[0]
    assert thin.charts["cut-off-rounds"] == whole.charts["cut-off-rounds"]
    delivered = np.array(whole.map["totals"]["delivered"])[rounds - 1]
    assert thin.map["totals"]["delivered"] == delivered.tolist()
    is_sampled = "of the transfers" in thin.words
    assert is_sampled == (len(tables["transfers"]["node"]) < delivered.sum()) == (budget < 2000)
    columns = thin.series("transfers")["Delivered"]
    widths = np.subtract(columns["right"], columns["left"])
    assert widths @ columns["y"] == approx(len(result.transfers))


def test_a_thinned_curve_keeps_its_ends_and_the_export_keeps_all(sample, monkeypatch):
    monkeypatch.setattr(pages, "MOST_POINTS_A_LINE", 10)
    result = skygossip.load(sample("slow").folder)
    drawn = pages._lighter(whole := result.figures["accuracy-rounds"])
    assert drawn.series[0].x.tolist() == [1, 3, 5, 7, 9, 11, 12] and len(whole.series[0].x) == 12
    assert drawn.caption == "One point in 2 is drawn."
