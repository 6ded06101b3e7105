"""Crashes, hangs and interruptions of real processes."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest

import skygossip
from benchmarks.air import static
from bridge import remote
from bridge.clock import ticks
from ns3_scenarios.launch import launch
from ns3_scenarios.world import World
from skygossip.cli import ENDINGS
from tests.helpers import COMMAND, RADIO_ENGINES, cli, eventually, model_files, sets


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(params=RADIO_ENGINES)
def under_way(request, tmp_path):
    """A long run that has finished a few rounds: its process, the network's and its folder."""
    changes = {"network.engine": request.param, "gossip.rounds": 20_000, "run.hang_timeout_s": 5}
    folder = tmp_path / "out"
    with tempfile.TemporaryDirectory() as scratch:
        parent = subprocess.Popen(
            [*COMMAND, "run", "--out", folder, *sets(changes)],
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | {"TMPDIR": scratch},
            preexec_fn=lambda: [signal.signal(ending, signal.SIG_DFL) for ending in ENDINGS],
        )
        with parent:
            try:
                rounds = folder / "rounds.csv"
                eventually(lambda: rounds.exists() and rounds.read_text().count("\n") > 50)
                (network,) = psutil.Process(parent.pid).children()
                yield parent, network, folder
            finally:
                parent.kill()
        eventually(lambda: is_gone(network), 20)
        assert list(Path(scratch).glob("skygossip-*")) == []


def ending(parent, folder):
    _, said = parent.communicate(timeout=60)
    assert "Traceback" not in said
    result = skygossip.load(folder)
    assert len(result.rounds) == 14 * result.summary["rounds"] > 0
    assert len(model_files(result)) == 14
    return parent.returncode, result.summary["status"], said


@pytest.mark.parametrize(("harm", "word"), [(signal.SIGKILL, "died"), (signal.SIGSTOP, "hangs")])
def test_a_dead_or_hung_network_is_named(under_way, harm, word):
    parent, network, folder = under_way
    network.send_signal(harm)
    code, status, said = ending(parent, folder)
    assert (code, status) == (1, "failed")
    assert f"network process (pid {network.pid}) {word}" in said


def test_the_last_reply_of_a_dead_network_is_still_handed_on():
    class Killer:
        def step(self, now_ns, events):
            network._child.kill()
            network._child.wait()
            time.sleep(0.1)  # For ZeroMQ to notice.
            return [], 10**9

    plan = skygossip.Scenario.load("quickstart", {"network.engine": "flow"}).world_plan()
    with launch(World(plan), beside_learner=True) as started:
        network = started()
        played = ticks(network, Killer(), plan.duration_ns)
        assert next(played).now_ns == 0
        with pytest.raises(skygossip.RunError, match="died"):
            next(played)


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interruption_keeps_the_finished_rounds(under_way, interruption):
    parent, _, folder = under_way
    for _ in range(3):  # An impatient user
        parent.send_signal(interruption)
        time.sleep(0.004)
    code, status, said = ending(parent, folder)
    assert (code, status) == (130, "interrupted")
    assert f"{len(skygossip.load(folder).swarm)} finished rounds are kept in {folder}" in said


def test_killing_the_parent_leaves_no_orphan_and_no_claim_of_completion(under_way):
    parent, network, folder = under_way
    parent.kill()
    eventually(lambda: is_gone(network), 20)
    assert skygossip.load(folder).summary["status"] == "interrupted"


def test_a_folder_that_is_being_written_cannot_be_overwritten(under_way):
    _, _, folder = under_way
    done = cli(
        "run", "--network-only", "--set=network.engine=ideal", "--out", folder, "--overwrite"
    )
    assert done.returncode == 2
    assert "another run is writing" in done.stderr


HANGING_MODEL = """
import pathlib, time, torch

class Hangs(torch.nn.Linear):
    def forward(self, x):
        while pathlib.Path("out/rounds.csv").exists():
            time.sleep(1)
        return super().forward(x.flatten(1))

def make(shape, classes):
    return Hangs(64, classes)
"""


def test_a_hung_learner_is_named(tmp_path):
    (tmp_path / "model.py").write_text(HANGING_MODEL)
    changes = {"network.engine": "ideal", "train.model": "model.py:make", "train.batched": "false"}
    done = cli("run", "--out=out", *sets(changes | {"run.hang_timeout_s": 1}), cwd=tmp_path)
    assert done.returncode == 1
    assert "the learner hangs" in done.stderr


def test_another_version_of_the_bridge_is_refused(monkeypatch):
    monkeypatch.setattr(remote, "PROTOCOL_VERSION", 999)
    with remote.spawn("network", "ns3_scenarios", 10) as network:
        network.start({})
        with pytest.raises(skygossip.RunError, match="version 999"):
            network.when_started()


@pytest.mark.ns3
def test_two_first_runs_at_once_share_one_build(tmp_path):
    changes = sets(static((0, 0), (100, 0)) | {"gossip.rounds": 2})
    cache = tmp_path / "a caché"
    runs = [
        subprocess.Popen(
            [*COMMAND, "run", "--network-only", *changes],
            cwd=tmp_path,
            env=os.environ | {"SKYGOSSIP_CACHE": str(cache)},
        )
        for _ in range(2)
    ]
    assert [one.wait(timeout=600) for one in runs] == [0, 0]
    summaries = [skygossip.load(folder).summary for folder in (tmp_path / "runs").iterdir()]
    assert [summary["transfers"] for summary in summaries] == [{"delivered": 4}] * 2
    assert len(list(cache.glob("ns3/*/libskygossip.so"))) == 1


@pytest.mark.ns3
def test_without_a_compiler_the_message_says_what_to_do(tmp_path):
    without = {"env": os.environ | {"CXX": "no-such-compiler"}, "cwd": tmp_path}
    failed, doctor = cli("run", "--network-only", **without), cli("doctor", **without)
    assert (failed.returncode, doctor.returncode) == (1, 1)
    assert "apt install g++" in failed.stderr
    assert "apt install g++" in doctor.stdout
    assert list(tmp_path.iterdir()) == []


@pytest.mark.ns3
def test_doctor_is_content_here():
    done = cli("doctor")
    assert done.returncode == 0
    assert "carries beacons" in done.stdout


def test_flow_and_ideal_need_no_ns3(tmp_path):
    program = (
        "import sys; sys.modules.update({'cppyy': None, 'ns3_scenarios.ns3_engine': None})\n"
        "import skygossip\n"
        "for engine in ('flow', 'ideal'):\n"
        "    scenario = skygossip.Scenario.load('quickstart', {'network.engine': engine})\n"
        "    print(skygossip.run(scenario, network_only=True).summary['status'])"
    )
    said = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert said.split() == ["complete", "complete"]
