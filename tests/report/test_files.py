"""Writing the report and its figures: what is kept, what is refused, and runs that stopped."""

import json
import re
import shutil
import subprocess
import sys

import pytest
from PIL import Image

import skygossip
from skygossip import report
from skygossip.report import run_page, write_run_report
from skygossip.report.drawing import files_of
from skygossip.report.exporting import write_report
from tests.helpers import cli_here
from tests.report.conftest import ARM, IDEAL, SMALL
from tests.report.support import NAMES, Page
from tests.test_docs import ROOT, examples


@pytest.fixture
def copy(sample, tmp_path):
    return lambda kind: shutil.copytree(sample(kind).folder, tmp_path / kind)


def stop_after(rounds, folder):
    def progress(now):
        if now.rounds_done >= rounds:
            raise KeyboardInterrupt

    scenario = skygossip.Scenario.load("quickstart", IDEAL | SMALL)
    with pytest.raises(KeyboardInterrupt):
        skygossip.run(scenario, folder, progress=progress, network_only=True)


def test_equal_runs_write_equal_reports_unasked(run):
    first, second = (run(IDEAL | SMALL, network_only=True).folder / "report.html" for _ in "12")
    assert first.read_bytes() == second.read_bytes()


def test_a_runs_report_needs_no_heavy_library(copy):
    script = (
        "import sys; from skygossip.report import write_run_report; write_run_report(sys.argv[1]);"
        "print(sorted({'pandas', 'polars', 'matplotlib', 'scipy', 'torch'} & set(sys.modules)))"
    )
    ended = subprocess.run([sys.executable, "-c", script, copy("learnt")], capture_output=True)
    assert (ended.stdout.strip(), ended.stderr) == (b"[]", b"")


def test_a_fault_in_the_report_is_told_and_spares_the_run(run, monkeypatch, caplog):
    monkeypatch.setattr(run_page, "run_page", lambda _: 1 / 0)
    result = run(IDEAL | SMALL, network_only=True)
    assert result.summary["status"] == "complete" and not (result.folder / "report.html").exists()
    assert "report.html could not be written: ZeroDivisionError" in caplog.text


@pytest.mark.parametrize("rounds", [0, 5])
def test_an_interrupted_run_is_reported_as_far_as_it_got(run, tmp_path, rounds):
    stop_after(rounds, tmp_path / "stopped")
    page = Page(tmp_path / "stopped")
    assert f"interrupted after {rounds} of 12 rounds" in page.words
    if rounds:
        short = Page(run(IDEAL | SMALL | {"gossip.rounds": rounds}, network_only=True).folder)
        assert (page.causes() == short.causes()).all()
        body = re.compile("Accuracy Not measured.*Set-up")
        assert body.search(page.words)[0] == body.search(short.words)[0]


def test_ctrl_c_does_not_wait_for_a_large_report(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(report, "QUICK_BYTES", 100)
    stop_after(2, tmp_path)
    assert not (tmp_path / "report.html").exists() and "no report was written" in caplog.text
    assert write_report(tmp_path, figures=False) == [tmp_path / "report.html"]


def test_a_killed_run_blames_no_contact_that_is_not_on_record(copy, sample):
    folder = copy("learnt")
    summary = json.loads((folder / "summary.json").read_text())
    (folder / "summary.json").write_text(
        json.dumps(summary | {"status": "interrupted", "rounds": 0})
    )
    (folder / "rounds.csv").write_bytes((folder / "rounds.csv").read_bytes()[:-9])
    write_run_report(folder)
    page = Page(folder)
    assert "after 11 of 12 rounds" in page.words and "It was killed" in page.words
    assert set(page.causes().ravel()) == {"Merged a model", "Nobody sent to it"}
    assert len(skygossip.load(folder).mixing) == 12


def test_tables_that_were_sorted_and_saved_on_windows_give_the_same_page(copy, sample):
    folder = copy("named")
    for name in ("rounds", "swarm", "energy", "trajectories"):
        header, *rows = (folder / f"{name}.csv").read_bytes().splitlines()
        (folder / f"{name}.csv").write_bytes(b"\xef\xbb\xbf" + b"\r\n".join([header, *rows[::-1]]))
    write_report(folder, figures=False)
    assert Page(folder).text == Page(sample("named").folder).text


@pytest.mark.parametrize(
    ("name", "edit", "complaint"),
    [
        ("rounds.csv", lambda rows: rows[:3] + rows[2:], "missing or doubled"),
        ("transfers.csv", lambda rows: rows[:-1], "missing or doubled"),
        ("energy.csv", lambda rows: [row.replace(",", ";") for row in rows], "no column round"),
        ("contacts.csv", lambda rows: [*rows, "99,1,0,1,0\n"], "contacts.csv: this is not"),
        ("summary.json", lambda rows: [row for row in rows if "model_b" not in row], "model_bytes"),
    ],
)
def test_an_edited_folder_is_refused(copy, name, edit, complaint):
    path = copy("learnt") / name
    path.write_text("".join(edit(path.read_text().splitlines(keepends=True))))
    with pytest.raises(skygossip.InputError, match=complaint):
        write_report(path.parent, figures=False)


def test_the_command_exports_at_a_columns_width_and_spares_other_files(copy):
    folder = copy("one")
    ended = cli_here("report", folder)
    assert (ended.returncode, ended.stderr) == (0, "") and "report.html" in ended.stdout
    names = set(skygossip.load(folder).figures)
    made = {path.name for path in (folder / "figures").glob("[!.]*")}
    assert made == {f"{name}.{kind}" for name in names for kind in ("pdf", "png")}
    with Image.open(folder / "figures/map.png") as image:
        assert image.width / image.info["dpi"][0] == pytest.approx(3.5, abs=0.01)
    pdf = (folder / "figures/map.pdf").read_bytes()
    assert float(re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", pdf)[1]) == pytest.approx(3.5 * 72)
    assert b"/Type3" not in pdf
    (folder / "figures/map.pdf").write_text("mine")
    (folder / "figures/energy.png").unlink()
    with pytest.raises(skygossip.InputError, match=r"map\.pdf: another file is there"):
        write_report(folder)
    assert (folder / "figures/map.pdf").read_text() == "mine"
    assert not (folder / "figures/energy.png").exists()
    shutil.copy(folder / "figures/map.png", folder / "figures/kept.png")
    skygossip.run(skygossip.load(folder).scenario, folder, network_only=True, overwrite=True)
    assert {path.name for path in (folder / "figures").iterdir()} == {"map.pdf", "kept.png"}


def test_another_report_is_replaced_only_when_asked(sample, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    options = {"out": tmp_path, "figures": False}
    with pytest.raises(skygossip.InputError, match="--overwrite"):
        write_report(sample("one").folder, **options)
    write_report(sample("one").folder, overwrite=True, **options)
    write_report(sample("one").folder, **options)
    assert "1 UAV" in Page(tmp_path).words


@pytest.mark.parametrize("arguments", [["nowhere"], [".", "--width-mm=nan"]])
def test_bad_input_is_one_message(tmp_path, arguments):
    ended = cli_here("report", *arguments, cwd=tmp_path)
    assert ended.returncode == 2 and ended.stderr.count("\n") == 1 and not any(tmp_path.iterdir())


def test_names_stay_text_in_matplotlib(sample, study):
    figures, arms = sample("named").figures, study.figures
    for chart in (figures["map"], figures["cut-off"], arms["accuracy"], arms["pareto-learning"]):
        assert files_of(chart, 88.9)[f"{chart.name}.pdf"].startswith(b"%PDF")
    labels = figures["cut-off"].draw().axes[0].get_yticklabels()
    assert [label.get_text() for label in labels] == NAMES
    (legend,) = arms["loss"].draw().legends
    assert [text.get_text() for text in legend.get_texts()] == ["dpsgd", ARM, "_sleepy"]


def test_a_notebook_shows_what_the_page_does(sample):
    chart = sample("learnt").figures["accuracy-time"]
    (line, _) = chart.draw().axes[0].lines
    assert (
        line.get_ydata().tolist() == Page(sample("learnt").folder).series(chart.name)["Mean"]["y"]
    )
    assert chart._repr_png_()[:4] == chart.draw()._repr_png_()[:4] == b"\x89PNG"
    shown = sample("one")._repr_html_()
    assert shown.count("data:image/png") == len(sample("one").figures) and "Cut off" in shown
    with pytest.raises(KeyError, match="Did you mean 'map'"):
        sample("one").figures["mapp"]


def test_a_report_that_the_memory_would_not_hold_is_not_begun(run, monkeypatch, caplog):
    def shrink(_):
        monkeypatch.setattr("gl_agent.learner.memory.host_bytes", lambda: 10_000)

    result = run({"network.engine": "ideal"}, network_only=True, progress=shrink)
    assert result.summary["status"] == "complete" and not (result.folder / "report.html").exists()
    assert "its report would take" in caplog.text
    assert cli_here("report", result.folder).returncode == 2


def test_the_manuals_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (commands,), (script,) = (examples("docs/reports.md", kind) for kind in ("sh", "python"))
    for line in commands.splitlines():
        assert cli_here(*line.split()[1:]).returncode == 0
    exec(script, {})
    assert Page(tmp_path / "both").text == Page(tmp_path / "again").text
    listed = " ".join(re.findall("`(.*?)`", (ROOT / "docs/reports.md").read_text("utf-8")))
    for path in tmp_path.glob("dpsgd/figures/*.pdf"):
        assert path.stem.removeprefix("accuracy") in listed
