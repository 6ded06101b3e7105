"""Sweeps and workers that are killed, crash or hang, here and on a Ray cluster."""

import contextlib
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil
import pytest

import skygossip
from gl_agent.checkpoint import Checkpoint
from skygossip import InputError, Scenario, Study, StudyResult
from tests.helpers import COMMAND, cli, eventually
from tests.studies.support import FLOW, IDEAL, assert_same_study, times_written, written

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.skipif(os.name != "posix", reason="it sends POSIX signals")

# A run of seed 2 waits in its third round while the file `gate` is there.
GATED = """
import os, time
from pathlib import Path
from skygossip.plugins import Dpsgd

class Gated(Dpsgd):
    def share(self, *arguments):
        signals = Path(self.uav.options["signals"])
        if (self.uav.mission.seed, self.uav.round, self.uav.id) == (2, 3, 0):
            print(__file__)
            (signals / f"pid-{os.getpid()}").touch()
            while (signals / "gate").exists():
                time.sleep(0.05)
        return super().share(*arguments)
"""


def gated(folder):
    (folder / "gated.py").write_text(GATED)
    return {"gossip.protocol": "gated.py:Gated", "gossip.options.signals": str(folder)}


@contextlib.contextmanager
def held_at_the_gate(folder, *options, env=None):
    """Gives the sweep's process and that of the worker which waits."""
    (folder / "gate").touch()
    for earlier in folder.glob("pid-*"):
        earlier.unlink()
    command = [*COMMAND, "sweep", "study.toml", "--out=out", *options]
    with subprocess.Popen(command, cwd=folder, env=env, stderr=subprocess.PIPE, text=True) as sweep:
        try:
            (marker,) = eventually(lambda: sweep.poll() is not None or list(folder.glob("pid-*")))
            yield sweep, psutil.Process(int(marker.name.removeprefix("pid-")))
        finally:
            (folder / "gate").unlink(missing_ok=True)
            sweep.kill()


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_sweep_that_is_killed_or_interrupted_resumes_to_the_same_results(sweep, tmp_path):
    keys = FLOW | gated(tmp_path) | {"run.checkpoint_s": 0}
    study, out = written(tmp_path, seeds=[1, 2, 3], set=keys), tmp_path / "out"
    whole = sweep(study, tmp_path / "whole")
    with held_at_the_gate(tmp_path, "--jobs=1") as (killed, worker):
        with pytest.raises(InputError, match="another study is writing"):
            sweep(study, out)
        (checkpoint,) = eventually(lambda: list(out.glob(".unfinished/*/*/checkpoint.zip")))
        eventually(lambda: Checkpoint(checkpoint).rounds == 2)
        killed.kill()
        eventually(lambda: is_gone(worker), 10)
    finished = times_written(out)
    assert list(StudyResult(out).results.status) == ["complete", "missing", "missing"]
    with held_at_the_gate(tmp_path, "--jobs=1") as (interrupted, worker):
        interrupted.send_signal(signal.SIGINT)
        assert "1 of 3 runs are kept" in interrupted.communicate(timeout=60)[1]
        assert interrupted.returncode == 130 and is_gone(worker)
    assert (out / "results.csv").read_text().count("missing") == 2
    resumed = sweep(study, out)
    assert_same_study(resumed, whole)
    assert finished.items() < times_written(out).items()
    resumes = [one.summary["resumes"] for one in resumed.runs(resumed.arms[0].name)]
    assert [own and own[-1]["after_round"] for own in resumes] == [[], 2, []]
    names = [{path.relative_to(one) for path in one.rglob("*")} for one in (out, whole.folder)]
    assert names[0] == names[1]


FRAIL = """
import os, time
from skygossip.plugins import Dpsgd

class Frail(Dpsgd):
    def share(self, *arguments):
        if self.uav.mission.seed == 1:
            print("last words", flush=True)
            os._exit(7)
        if self.uav.mission.seed == 2:
            time.sleep(1000)
        return super().share(*arguments)
"""


def test_a_crash_or_a_hang_fails_one_run_and_the_command(tmp_path):
    (tmp_path / "frail.py").write_text(FRAIL)
    arms = {"frail": {"gossip.protocol": "frail.py:Frail", "run.hang_timeout_s": 1.5}}
    written(tmp_path, seeds=[1, 2, 3], set=IDEAL, arms=arms)
    ended = cli("sweep", "study.toml", "--out=out", "--jobs=2", cwd=tmp_path)
    assert ended.returncode == 1 and "1 of 3, 2 failed" in ended.stdout
    assert "seed 1: its worker died (exit status 7)\nlast words" in ended.stderr
    assert "seed 2: its worker hung" in ended.stderr
    assert list(StudyResult(tmp_path / "out").results.status) == ["failed", "failed", "complete"]


@pytest.fixture
def cluster():
    """Its address, and the environment in which to join it."""
    pytest.importorskip("ray")
    with tempfile.TemporaryDirectory(prefix="ray") as home:  # Short, for its sockets' sake.
        env = os.environ | {
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Which keeps it on loopback.
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(16),
            "RAY_TMPDIR": home,
            "TMPDIR": home,
        }
        command = [sys.executable, Path(__file__).with_name("cluster.py")]
        with psutil.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as nodes:
            yield nodes.stdout.readline().decode().strip(), env
            processes = nodes.children(recursive=True)
        eventually(lambda: all(map(is_gone, processes)), 30)


MODEL = """
from pathlib import Path
from torch import nn
import layers

def build(shape, classes):
    hidden = int(Path(__file__).with_name("hidden.txt").read_text())
    return nn.Sequential(nn.Linear(shape[0], hidden), layers.BEND, nn.Linear(hidden, classes))
"""


def test_two_ray_nodes_give_the_local_results_although_a_worker_is_killed(cluster, sweep, tmp_path):
    address, env = cluster
    x = np.random.default_rng(0).normal(size=(200, 5))
    np.savez(tmp_path / "data.npz", x_train=x, y_train=x[:, 0] > 0, x_test=x, y_test=x[:, 0] > 0)
    (tmp_path / "model.py").write_text(MODEL)
    (tmp_path / "layers.py").write_text("import torch\nBEND = torch.nn.Tanh()")
    (tmp_path / "hidden.txt").write_text("7")
    shutil.copy(ROOT / "traces/swarm.csv", tmp_path)
    files = {"train.model": "model.py:build", "train.dataset": "data.npz"}
    keys = FLOW | gated(tmp_path) | files | {"mobility.files": ["swarm.csv"]}
    del keys["mobility.area_m"]
    study = written(tmp_path, seeds=[1, 2], set=keys, grid={"train.lr": [0.1, 0.03]})
    local = sweep(study, tmp_path / "local")
    with held_at_the_gate(tmp_path, f"--ray={address}", env=env) as (driver, worker):
        assert worker.parent().name().startswith("ray::")
        worker.parent().kill()
        eventually(lambda: is_gone(worker), 10)
        (tmp_path / "gate").unlink()
        assert driver.wait(300) == 0, driver.stderr.read()
    remote = StudyResult(tmp_path / "out")
    assert_same_study(remote, local)
    replayed = remote.run("lr=0.03", 2)
    assert replayed.summary["replayed"]
    assert (replayed.folder / "output.txt").read_text().startswith(env["TMPDIR"])  # It ran a copy.
    assert not list(Path(env["TMPDIR"]).glob("skygossip-sweep-*"))
    assert sweep(study, remote.folder).progress.kept == 4


@pytest.mark.parametrize(
    ("keys", "gpus", "needs"),
    [
        ({}, 0, (1, 0)),
        ({}, 2, (1, 1)),
        ({"train.device": "cpu", "train.threads": 4}, 2, (4, 0)),
        ({"train.device": "cuda"}, 0, "1 GPU"),
        ({"train.threads": 4}, 2, "4 CPU"),
        ({"train.device": "cuda:1"}, 2, "Ray chooses"),
    ],
)
def test_a_run_asks_ray_only_for_what_a_node_has(monkeypatch, keys, gpus, needs):
    cluster = pytest.importorskip("skygossip.studies.cluster")
    monkeypatch.setattr(cluster, "_nodes", lambda: {"a": {"CPU": 4}, "b": {"CPU": 1, "GPU": gpus}})
    scenario = Scenario.load("quickstart", keys)
    if isinstance(needs, str):
        with pytest.raises(InputError, match=needs):
            cluster._needs(scenario)
    else:
        assert tuple(cluster._needs(scenario).values()) == needs


def test_a_cluster_that_is_not_there_is_refused_at_once(tmp_path):
    pytest.importorskip("ray")
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # It never listens.
        address = f"127.0.0.1:{ours.getsockname()[1]}"
        for given, message in ((address, "could not join"), ("local", "HOST:PORT")):
            with pytest.raises(InputError, match=message):
                skygossip.sweep(Study(), tmp_path / "out", ray=given)
    assert not (tmp_path / "out").exists()
