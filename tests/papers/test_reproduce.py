"""The scaffold, with an experiment of its own."""

import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from pydantic import Field

import skygossip
from bridge.settings import Settings, Whole
from skygossip.papers import EXPERIMENTS
from skygossip.papers.catalogue import CATALOGUE
from skygossip.papers.experiment import Claim, Experiment, Findings
from skygossip.report.charts import Axis, Plot, Series


class Options(Settings):
    parts: Whole = Field(2, ge=1, description="How many.")


@pytest.fixture
def thirds(monkeypatch):
    log = SimpleNamespace(computed=[], changes={}, stop_at=None, error=KeyboardInterrupt)

    def third(k):
        if k == log.stop_at:
            raise log.error
        log.computed.append(k)
        return pd.DataFrame({"k": [k], "third": [k / 3], "word": ["NA"]})

    def run(options, bench):
        steps = range(1, options.parts + 1)
        scenario = skygossip.Scenario.load("quickstart", log.changes)
        table = pd.concat(bench.part(f"k = {k}", scenario, lambda _, k=k: third(k)) for k in steps)
        line = Series("Thirds", table.k.to_numpy(float), table.third.to_numpy())
        name = f"up-to-{options.parts}"
        plot = Plot(name=name, title="", x=Axis("k"), y=Axis("y", log=True), series=[line])
        return Findings({"thirds": table}, [plot], [Claim("=sum", "1", f"{table.third.sum():g}")])

    experiment = Experiment("Thirds", "Sums", Options, {"parts": 3}, "two parts")
    monkeypatch.setitem(EXPERIMENTS, "thirds", "thirds")
    monkeypatch.setitem(CATALOGUE, "thirds", experiment)
    module = SimpleNamespace(run=run, __spec__=None)
    monkeypatch.setitem(sys.modules, "skygossip.papers.thirds", module)
    return log


def test_an_interrupted_experiment_goes_on_and_is_labelled(thirds, tmp_path):
    thirds.stop_at = 2
    with pytest.raises(KeyboardInterrupt):
        skygossip.reproduce("thirds", tmp_path)
    thirds.stop_at = None
    result = skygossip.reproduce("thirds", tmp_path)
    assert thirds.computed == [1, 2]
    assert result.tables["thirds"].to_numpy().tolist() == [[1, 1 / 3, "NA"], [2, 2 / 3, "NA"]]
    assert np.allclose(pd.read_csv(tmp_path / "thirds.csv").third, [1 / 3, 2 / 3])
    assert "Reduced: two parts." in str(result)
    assert "Reduced: two parts." in (tmp_path / "comparison.md").read_text("utf-8")
    assert "\n'=sum," in (tmp_path / "comparison.csv").read_text()
    (axes,) = result.figures["up-to-2"].draw().axes
    assert (axes.get_title("right"), axes.get_yscale()) == ("reduced", "log")


def test_a_part_is_not_kept_once_a_file_behind_it_has_changed(thirds, tmp_path):
    trace = tmp_path / "flight.csv"
    thirds.changes = {"mobility.files": [str(trace)]}
    for east_m in (100, 100, 900):
        rows = [f"{time_s},{uav},{uav * east_m},0,30" for uav in (0, 1) for time_s in (0, 1000)]
        trace.write_text("\n".join(["time_s,uav,x_m,y_m,z_m", *rows]))
        skygossip.reproduce("thirds", tmp_path / "out", {"parts": 1})
    assert thirds.computed == [1, 1]


def test_another_request_replaces_a_result_only_when_asked(thirds, tmp_path):
    skygossip.reproduce("thirds", tmp_path)
    before = (tmp_path / "thirds.csv").read_bytes()
    with pytest.raises(skygossip.InputError, match="--overwrite"):
        skygossip.reproduce("thirds", tmp_path, full=True)
    assert (tmp_path / "thirds.csv").read_bytes() == before
    result = skygossip.reproduce("thirds", tmp_path, full=True, overwrite=True)
    assert (result.label, result.comparison.ours[0]) == ("Full size.", "2")
    assert [one.name for one in tmp_path.glob("*.png")] == ["up-to-3.png"]
    with pytest.raises(skygossip.InputError, match="not empty"):
        skygossip.reproduce("thirds", tmp_path / "parts", overwrite=True)


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("third", {}, "Did you mean 'thirds'"),
        ("thirds", {"part": 1}, "Did you mean 'parts'"),
        ("thirds", {"gossip.rounds": 1}, "unknown key"),
        ("thirds", {"parts": 0}, "parts: should be greater"),
        ("thirds", {}, "found late"),
    ],
)
def test_bad_input_leaves_nothing(thirds, tmp_path, name, changes, message):
    thirds.stop_at, thirds.error = 1, skygossip.InputError("found late")
    with pytest.raises(skygossip.InputError, match=message):
        skygossip.reproduce(name, tmp_path / "a/b", changes)
    assert list(tmp_path.iterdir()) == []
