import importlib.metadata
import json
import re
import sys

import pytest

import skygossip
from benchmarks.air import static
from skygossip.bar import bar
from skygossip.studies.errands import Errand
from skygossip.studies.jobs import Job
from tests.helpers import cli, cli_here, sets

QUICK = sets({"network.engine": "flow", "gossip.rounds": 2})


def test_init_then_run_leaves_a_folder_and_explains_the_failures(tmp_path):
    (tmp_path / "my swarm.toml").write_text(cli("init").stdout, encoding="utf-8")
    done = cli("run", "my swarm.toml", *QUICK, "--set=gossip.payload_bytes=44.7e6", cwd=tmp_path)
    assert done.returncode == 0
    (folder,) = (tmp_path / "runs").iterdir()
    summary = skygossip.load(folder).summary
    assert f"Accuracy: {summary['accuracy_mean']:.1%}" in done.stdout
    assert f"{summary['transfers']['deadline']} were unfinished" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "quikstart"], "Did you mean 'quickstart'"),
        (["run", "gone.toml"], "gone.toml: there is no such file"),
        (["run", "--set", "seed"], "KEY=VALUE"),
        (["run", "--set", "train.lrr=1"], "Did you mean 'train.lr'"),
        (["run", "--set", "train.train_samples=1e7"], "train.train_samples"),
        (["check", "--set", "uavs=0"], "uavs"),
        (["reproduce", "remedies", "--set", "train.lrr=1"], "Did you mean 'train.lr'"),
        (["report", "~no-such-user"], "not a run folder"),
        (["replay", "."], "not a run folder"),
    ],
)
def test_bad_input_exits_2_and_leaves_nothing(tmp_path, arguments, message):
    done = cli_here(*arguments, cwd=tmp_path)
    assert done.returncode == 2
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert list(tmp_path.iterdir()) == []


def test_a_result_is_replaced_only_when_asked_and_only_by_a_valid_run(tmp_path):
    def attempt(*more):
        return cli_here("run", *QUICK, "--network-only", "--out", tmp_path, *more).returncode

    assert attempt() == 0
    (tmp_path / "models").mkdir()
    (tmp_path / "models/net.py").write_text("mine")
    before = (tmp_path / "summary.json").read_bytes()
    assert attempt("--set=seed=2") == 2
    assert attempt("--overwrite", "--set=train.train_samples=1e7") == 2
    assert (tmp_path / "summary.json").read_bytes() == before
    assert attempt("--overwrite", "--set=seed=2") == 0
    assert skygossip.load(tmp_path).scenario.seed == 2
    assert (tmp_path / "models/net.py").read_text() == "mine"


def test_a_folder_that_is_no_result_is_never_written_to(tmp_path):
    (tmp_path / "models").mkdir()
    with pytest.raises(skygossip.InputError, match="not empty"):
        skygossip.run(skygossip.Scenario(), tmp_path, overwrite=True)


def test_a_folder_from_a_newer_release_is_refused(tmp_path):
    (tmp_path / "summary.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(skygossip.InputError, match="newer"):
        skygossip.load(tmp_path)


def test_check_tells_a_model_that_fits_from_one_that_does_not():
    small = skygossip.check(skygossip.Scenario.load("quickstart"))
    large = skygossip.check(skygossip.Scenario.load("quickstart", {"gossip.payload_bytes": 4e8}))
    assert small.fits
    assert small.delivered_share > 0.9
    assert small.contact_s == pytest.approx(45, rel=0.2)  # A separate model's median
    assert not large.fits
    assert "does not fit" in str(large)
    assert large.delivered_share == 0
    assert large.transfer_s == pytest.approx(4e8 * 8 / 60e6, rel=0.05)
    assert large.wall_s > 10 * small.wall_s


def test_check_warns_of_a_board_that_is_too_slow():
    done = cli_here("check", *sets(static((0, 0), (100, 0)) | {"compute.peak_gflops": 0.01}))
    assert done.returncode == 0
    assert "will miss sends" in done.stdout


def test_check_counts_the_pairs_that_never_part(tmp_path):
    """Three hover together for the run's 200 s, and a fourth grazes each of them for 5 s."""
    rows = [f"{time_s},{uav},{uav},0,30" for uav in range(3) for time_s in (0, 200)]
    rows += ["0,3,-500,249.69,30", "200,3,500,249.69,30"]
    (tmp_path / "log.csv").write_text("\n".join(["time_s,uav,x_m,y_m,z_m", *rows]))
    changes = {"mobility.files": tmp_path / "log.csv", "gossip.rounds": 10}
    changes |= {"gossip.payload_bytes": 6e7}
    forecast = skygossip.check(skygossip.Scenario.load("quickstart", changes))
    assert (forecast.contact_s, forecast.fits) == (200, True)
    assert forecast.transfer_s > 5


def test_a_terminal_shows_a_bar_with_any_text(capsys, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with bar("starting") as show:
        show("[/arm] 1/2", 1, 2)
    assert "[/arm] 1/2" in capsys.readouterr().err


def test_without_ns3_a_run_and_a_study_say_what_to_do_before_they_start(tmp_path, monkeypatch):
    def version(name, real=importlib.metadata.version):
        return real("no-such-package" if name == "ns3" else name)

    monkeypatch.setattr(importlib.metadata, "version", version)
    remedy = r'^the ns3 package is not installed\. .* or set network\.engine = "flow"\.$'
    with pytest.raises(skygossip.RunError, match=remedy):
        skygossip.run("quickstart", tmp_path / "run")
    monkeypatch.chdir(tmp_path)
    assert re.match(remedy, Errand(Job({}, str(tmp_path), {})).do().error)
    assert list(tmp_path.iterdir()) == []
