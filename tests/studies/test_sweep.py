"""Whole sweeps: their results, and what the same command does the second time."""

import dataclasses
import json
import shutil

import numpy as np
import pandas as pd
import pytest

import skygossip
from gl_agent.learner.data import dataset
from gl_agent.learner.settings import TrainSettings
from skygossip import InputError, Study, StudyResult, inputs
from skygossip.exported import remember
from skygossip.studies.plan import plan
from skygossip.studies.store import Store
from tests.deployment.test_resume import interrupted
from tests.studies.support import FLOW, IDEAL, content, times_written, written
from tests.test_docs import examples

ARMS = {
    "diverges": {"train.lr": 1e12},  # It was to record the network, so the next one must.
    "base": {},
    "=slow": {"train.lr": 0.001, "gossip.mixing": "uniform"},
    "thirsty": {"energy.transmit_factor": 4},
    "late": {"compute.peak_gflops": 0.004},  # It misses sends, so no recording will do.
}
STUDY = Study(seeds=[2, 1], set=FLOW | {"energy.target_accuracy": 0.5}, arms=ARMS)


@pytest.fixture(scope="module")
def first(sweep, tmp_path_factory):
    return sweep(STUDY, tmp_path_factory.mktemp("study"))


@pytest.fixture
def again(first, tmp_path):
    return shutil.copytree(first.folder, tmp_path / "again")


def test_runs_that_share_a_network_equal_separate_runs(first, run):
    replayed = {name: first.run(name, 1).summary["replayed"] for name in list(ARMS)[1:]}
    assert replayed == {"base": False, "=slow": True, "thirsty": True, "late": False}
    for name in ("=slow", "thirsty", "late"):
        assert content(first.run(name, 1).folder) == content(run(STUDY.set | ARMS[name]).folder)


@pytest.mark.ns3
def test_so_do_they_on_ns3(sweep, tmp_path, run):
    keys = FLOW | {"network.engine": "ns3", "gossip.rounds": 2}
    result = sweep(Study(set=keys, grid={"train.lr": [0.1, 0.05]}), tmp_path / "out")
    assert result.progress.replayed == 1
    assert content(result.run("lr=0.05", 1).folder) == content(
        run(keys | {"train.lr": 0.05}).folder
    )


def test_failures_and_missed_targets_are_in_plain_view(first):
    counts = first.counts.set_index("arm")[["complete", "failed", "never_reached"]]
    assert counts.loc[["diverges", "base", "=slow"]].to_numpy().tolist() == [
        [0, 2, 0],
        [2, 0, 0],
        [2, 0, 2],
    ]
    assert "diverged" in first.results.error[0] and not first.runs("diverges")
    page = (first.folder / "summary.md").read_text("utf-8")
    assert "| diverges | 0 of 2, 2 failed | \N{EN DASH} |" in page and "| =slow | 0 of 2 |" in page


def test_the_study_and_each_run_have_a_report(first):
    assert "thirsty" in (first.folder / "report.html").read_text("utf-8")
    assert all((first.folder / name / "report.html").exists() for name in first.results.folder)


def test_the_tables_hold_the_runs_own_figures(first):
    stored = pd.read_csv(first.folder / "results.csv").set_index(["arm", "seed"])
    row, summary = stored.loc["base", 1], first.run("base", 1).summary
    transfers = first.run("base", 1).transfers
    assert stored.loc["'=slow", 2]["train.lr"] == 0.001 and row["train.lr"] == 0.1
    assert row.accuracy_mean == pytest.approx(summary["accuracy_mean"])
    assert row.delivered_share == pytest.approx((transfers.outcome == "delivered").mean())
    assert row.total_j == pytest.approx(row.flight_j + row.learning_j)
    assert row.target_learning_j == pytest.approx(summary["target"]["energy_j"]["learning"])
    extra_j = [one.summary["radio_j"]["transmit"] * 3 for one in first.runs("base")]
    difference = first.difference("thirsty", "base")["mean"]
    assert difference.learning_j == pytest.approx(np.mean(extra_j))
    assert difference.accuracy_mean == 0


def test_a_second_sweep_makes_only_what_failed_or_is_missing(sweep, again):
    shutil.rmtree(again / "base-seed-1")
    (again / "late-seed-2/rounds.csv").unlink()
    before = times_written(again)
    assert skygossip.load(again).counts.missing.sum() == 1
    result = sweep(STUDY, again)
    made = {name for name, time in times_written(again).items() if before.get(name) != time}
    assert made == {"base-seed-1", "late-seed-2", "diverges-seed-1", "diverges-seed-2"}
    assert result.counts.complete.sum() == 8


def test_a_changed_run_is_set_aside_and_returns_if_the_change_is_undone(sweep, first, again):
    arms = {"renamed": ARMS["thirsty"], "base": {"train.lr": 0.3}}
    (figure := again / "figures/loss.png").parent.mkdir()
    figure.write_bytes(b"drawn")
    remember(figure.parent, {figure.name: b"drawn"})
    changed = sweep(dataclasses.replace(STUDY, arms=arms), again)
    assert not figure.exists()
    assert (changed.progress.kept, changed.progress.done, changed.progress.replayed) == (2, 2, 2)
    assert changed.run("base", 1).scenario.train.lr == 0.3
    aside = again / "superseded/1"
    assert content(aside / "base-seed-1") == content(first.folder / "base-seed-1")
    assert (aside / "results.csv").read_bytes() == (first.folder / "results.csv").read_bytes()
    undone = sweep(STUDY, again)
    assert undone.progress.kept == 8
    pd.testing.assert_frame_equal(undone.results, first.results)


def test_a_folder_that_holds_something_else_is_left_alone(sweep, first, again):
    before = sorted(again.rglob("*"))
    with pytest.raises(InputError, match="the study 'study' is there"):
        sweep(Study(set=IDEAL, name="other"), again)
    with pytest.raises(InputError, match="not empty"):
        sweep(STUDY, again / "base-seed-1")
    with pytest.raises(InputError, match="can't be the study's folder"):
        sweep(STUDY, again / "results.csv")
    assert sorted(again.rglob("*")) == before


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format_version": 2}, "newer Skygossip"), ({"arms": []}, "edited"), ({"arms": 1}, "is not")],
)
def test_a_folder_that_cannot_be_read_says_why(again, change, message):
    manifest = json.loads((again / "study.json").read_bytes())
    (again / "study.json").write_text(json.dumps(manifest | change))
    with pytest.raises(InputError, match=message):
        StudyResult(again)


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"train.train_samples": 10**6}, "is more than"), ({"gossip.fanout": 2}, "needs a rule")],
)
def test_the_last_arm_is_checked_before_the_first_run(sweep, tmp_path, keys, message):
    with pytest.raises(InputError, match=f"arm 'bad'.*{message}"):
        sweep(Study(set=IDEAL, arms={"good": {}, "bad": keys}), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_data_set_is_read_once_and_no_run_can_spoil_it(tmp_path, monkeypatch):
    x, y = np.arange(12.0).reshape(6, 2), np.arange(6) % 2
    np.savez(tmp_path / "data.npz", x_train=x, y_train=y, x_test=x, y_test=y)
    settings = TrainSettings(dataset=str(tmp_path / "data.npz"))
    expected = dataset.open_dataset(settings).standardised()
    monkeypatch.setattr(dataset, "_kept", None)
    dataset.keep_in_memory()
    dataset.open_dataset(settings).standardised()[1][:] = 0
    (tmp_path / "data.npz").unlink()
    np.testing.assert_array_equal(dataset.open_dataset(settings).standardised(), expected)


COUNTING = """
import itertools
from skygossip.plugins import Dpsgd

calls = itertools.count()

class Counting(Dpsgd):
    def weights(self, messages):
        return [weight / (1 + next(calls)) for weight in super().weights(messages)]
"""


def test_trying_a_recording_leaves_a_plugin_s_state_as_it_was(first, tmp_path, run):
    (tmp_path / "counting.py").write_text(COUNTING)
    keys = {"gossip.protocol": f"{tmp_path}/counting.py:Counting"}
    replayed = skygossip.replay(first.run("base", 1).folder, keys, tmp_path / "replayed")
    assert content(replayed.folder) == content(run(STUDY.set | keys).folder)


MEDDLER = """
from pathlib import Path
from skygossip.plugins import Dpsgd

class Meddler(Dpsgd):
    def absorb(self, messages):
        if self.uav.id == 0:
            print("it read", Path(__file__).with_name("settings.txt").read_text())
        Dpsgd.absorb = lambda *_: None
"""


def test_a_plugin_depends_on_what_it_reads_and_leaves_no_trace_in_other_runs(sweep, tmp_path):
    (tmp_path / "meddler.py").write_text(MEDDLER)
    (tmp_path / "settings.txt").write_text("one")
    arms = {"mine": {"gossip.protocol": "meddler.py:Meddler"}}
    sweep(written(tmp_path, set=IDEAL, arms=arms), tmp_path / "out")
    (tmp_path / "settings.txt").write_text("two")
    study = written(tmp_path, set=IDEAL, arms=arms | {"plain": {}})
    result = sweep(study, tmp_path / "out")
    assert "it read two" in (result.run("mine", 1).folder / "output.txt").read_text()
    alone = skygossip.run(skygossip.Scenario.load("quickstart", IDEAL), tmp_path / "alone")
    assert content(result.run("plain", 1).folder) == content(alone.folder)
    assert sweep(study, tmp_path / "out").progress.kept == 2


SHARING = """
import json
from pathlib import Path
from skygossip.plugins import Dpsgd

class Sharing(Dpsgd):
    def weights(self, messages):
        share = json.loads(Path(__file__).with_name("share.json").read_text())
        if self.uav.mission.seed == 2 and (edit := self.uav.options.get("edit")):
            with Path(__file__).with_name(edit).open("a") as file:
                file.write(" ")
        return [share * weight for weight in super().weights(messages)]
"""


@pytest.fixture
def code(tmp_path_factory):
    """One folder for all these tests, as a plug-in in another needs a new worker."""
    (folder := tmp_path_factory.getbasetemp() / "sharing").mkdir(exist_ok=True)
    (folder / "sharing.py").write_text(SHARING)
    (folder / "share.json").write_text("0.5")
    return folder


def sharing(code):
    return IDEAL | {"gossip.protocol": f"{code}/sharing.py:Sharing"}


@pytest.mark.parametrize(
    ("edit", "what"), [("sharing.py", "files of gossip.protocol"), ("share.json", "share.json")]
)
def test_an_edit_during_a_sweep_fails_the_runs_that_it_reaches(sweep, tmp_path, code, edit, what):
    study = Study(seeds=[1, 2, 3], set=sharing(code) | {"gossip.options.edit": edit})
    results = sweep(study, tmp_path / "out").results
    assert list(results.status) == ["complete", "failed", "failed"]
    assert results.error[1:].str.contains(f"changed during the sweep: .*{what}").all()


@pytest.mark.parametrize("change", ["nothing", "data", "setting", "checkpoint"])
def test_a_stopped_run_is_taken_up_only_if_it_is_the_same(sweep, tmp_path, code, run, change):
    keys, out = sharing(code), tmp_path / "out"
    store = Store(out, planned := plan(Study(set=keys)))
    with store.claimed():
        draft = interrupted(planned.runs[0].scenario, store.draft_of(planned.runs[0]), 1)
    if change == "data":
        (code / "share.json").write_text("0.1")
    if change == "checkpoint":
        (draft / "checkpoint.zip").write_text("torn")
    keys |= {"train.lr": 0.2} if change == "setting" else {}
    made = skygossip.load(out / sweep(Study(set=keys), out).results.folder[0])
    assert bool(made.summary["resumes"]) == (change == "nothing")
    assert content(made.folder) == content(run(keys).folder)
    assert not (out / ".unfinished").exists()


def test_a_sweep_reads_an_untouched_file_once(code, monkeypatch):
    read, digest_of = [], inputs.digest_of
    monkeypatch.setattr(inputs, "digest_of", lambda path: read.append(path) or digest_of(path))
    planned = plan(Study(seeds=[1, 2], set=sharing(code), grid={"train.lr": [0.1, 0.2]}))
    assert not any(map(planned.change, planned.runs)) and read == [code / "sharing.py"]
    (code / "sharing.py").write_text(SHARING)  # Saved again, and the same.
    assert not planned.change(planned.runs[0])


def test_the_manual_s_examples(sweep, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(skygossip, "sweep", lambda study, out, jobs: sweep(study, out), False)
    exec(*examples("docs/studies.md", "python"), names := {})
    assert names["result"].difference("lr=0.01", "lr=0.1")["mean"].accuracy_mean < 0
    (tmp_path / "mine.toml").write_text(examples("docs/studies.md", "toml")[0])
    runs = plan(Study.load("mine.toml")).runs
    assert len(runs) == 12 and runs[-1].arm.name == "small, lr=0.03"
