"""The experiments on flying swarms, at tiny sizes."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.sparse import csr_array

import skygossip
from skygossip.papers import swarm
from skygossip.papers.bench import Bench
from skygossip.papers.counting import count, scenario_of
from skygossip.papers.independence import extended
from skygossip.papers.table_iii import ROWS

TINY = {"seeds": [1, 2], "gossip.rounds": 2, "train.model": "logistic", "train.test_samples": 100}


@pytest.fixture(autouse=True)
def _without_drawing(monkeypatch):
    """Each figure would take a third of a second."""
    monkeypatch.setattr("skygossip.report.drawing.files_of", lambda *_: {})


def bench_in(folder, changes):
    return Bench(folder, True, changes, "", 1, print)


def test_the_count_is_that_of_a_separate_model():
    assert count(scenario_of(ROWS[9], {}), 10).inaccessible.mean() == pytest.approx(4.42, abs=0.5)


def test_the_first_row_in_full_is_the_paper_preset(tmp_path):
    study = swarm.study_of("runs", swarm.Learning(), bench_in(tmp_path, {}), {"1": ROWS[1].keys})
    loaded = skygossip.Scenario.load(study.scenario, study.set | study.arms["1"])
    assert loaded == skygossip.Scenario.load("paper")


def test_more_images_than_there_are_repeat_evenly(tmp_path):
    np.savez(
        tmp_path / "few.npz",
        x_train=np.arange(10),
        y_train=np.arange(10) % 2,
        x_test=[10, 11],
        y_test=[0, 1],
    )
    bench = bench_in(tmp_path, {"train.dataset": str(tmp_path / "few.npz"), "uavs": 3})
    within, beyond = (
        swarm.study_of("runs", swarm.Learning(images_per_uav=each), bench, {"one": {}}).set
        for each in (3, 8)
    )
    assert (within["train.dataset"], within["train.train_samples"]) == (f"{tmp_path}/few.npz", 9)
    with np.load(beyond["train.dataset"]) as data:
        inputs = data["x_train"].ravel()
        assert sorted(np.bincount(inputs)) == [2] * 6 + [3] * 4
        assert (data["y_train"] == inputs % 2).all()
        assert data["x_test"].ravel().tolist() == [10, 11]


def test_inaccessibility_reports_its_runs(tmp_path):
    changes = TINY | {"rows": [3, 1], "count_seeds": 2, "gossip.exchange_s": 100}
    result = skygossip.reproduce("inaccessibility", tmp_path, changes, jobs=1)
    study, ours = skygossip.load(tmp_path / "runs"), result.comparison.set_index("quantity").ours
    table = pd.read_csv(tmp_path / "inaccessibility.csv").set_index(["row", "engine", "seed"])
    one = study.run("α = 10, p = 0.2, λ = 1, engine=flow", 2)
    assert one.scenario.gossip.payload_bytes == 44_700_000
    assert table.loc[3, "flow", 2][["accuracy", "inaccessible"]].tolist() == pytest.approx(
        [one.summary["accuracy_mean"], one.summary["inaccessible_mean"]]
    )
    change = 100 * (table.accuracy[3] - table.accuracy[1])["ideal"].mean()
    printed = float(ours["Change, p from 0 to 0.2"].split()[1].replace("−", "-"))
    assert printed == pytest.approx(change, abs=0.5)
    assert [len(result.figures[name].series) for name in ("accuracy-p", "loss-p")] == [4, 4]


def test_remedies_are_paired_by_seed(tmp_path):
    result = skygossip.reproduce("remedies", tmp_path, TINY | {"engines": "ideal"}, jobs=1)
    runs = skygossip.load(tmp_path / "runs").results.set_index("arm").accuracy_mean
    table = result.tables["remedies"].query("metric == 'accuracy_mean'")
    assert len(table) == 8
    for row in table[table["sd"] > 0].itertuples():
        pair = (runs[f"{arm}, engine=ideal"] for arm in (row.arm, row.baseline))
        assert (row.low, row.high) == pytest.approx(stats.ttest_rel(*pair).confidence_interval())
    assert table.set_index(["arm", "baseline"])["mean"]["Critical UAVs train twice", "No remedy"]
    (axes,) = result.figures["remedies"].draw().axes
    assert axes.lines[0].get_xdata() == pytest.approx(100 * table["mean"][:6].to_numpy())


def test_network_independence_gives_ratios_with_intervals(tmp_path):
    changes = {"seeds": [1, 2], "engines": "ideal", "flown": 4, "iterations": 200, "trials": 1}
    tables = skygossip.reproduce("network-independence", tmp_path, changes).tables
    last = "iteration == 200 and uavs == 14 and p == 0 and range_m == {}".format
    flights = tables["flights"].query(last(400))
    near, far = (tables["network-independence"].query(last(m)).iloc[0] for m in (150, 400))
    logs = np.log(flights.dsgd_error / flights.sgd_error)
    interval = np.exp(stats.ttest_1samp(logs, 0).confidence_interval())
    assert [far.low, far.high] == pytest.approx(interval)
    assert near.ratio > far.ratio > 1
    assert near.gap < far.gap


def test_an_extended_flight_favours_no_uav():
    toward_the_first = csr_array([[1, 0, 0], [0.5, 0.5, 0], [0, 0, 1]])
    matrices = extended([toward_the_first, csr_array(np.eye(3))], 2001, seed=1)
    assert (matrices[0] == toward_the_first).all()
    assert (matrices[1::2] == np.eye(3)).all()
    assert (matrices.sum(2) == 1).all()
    assert matrices.mean(0).sum(0) == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("inaccessibility", {"outage.probability": 0.3}, "decides that key"),
        ("inaccessibility", {"rows": 10}, "rows: should be less"),
        ("inaccessibility", {"seeds": 10}, "should be a list"),
        ("remedies", {"train.lrr": 1}, "Did you mean 'train.lr'"),
        ("remedies", {"network.engine": "ns3"}, "engines="),
        ("remedies", {"network.radio": "ocusync"}, "wider disc"),
        ("remedies", {"network.propagation": "fading", "engines": "flow"}, "wider disc"),
        ("network-independence", {"gossip.order": "mix-first"}, "decides that key"),
        ("network-independence", {"gossip.codec": "fp16"}, "decides that key"),
        ("network-independence", {"seeds": [1, 1]}, "given once"),
        ("network-independence", {"train.lr": 1}, "decides that key"),
        ("network-independence", {"iterations": 1e7}, "iterations"),
    ],
)
def test_bad_input_is_refused(tmp_path, name, changes, message):
    with pytest.raises(skygossip.InputError, match=message):
        skygossip.reproduce(name, tmp_path / "out", changes)
    assert list(tmp_path.iterdir()) == []
