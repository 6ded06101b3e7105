"""However a run stops, its folder opens, and a resume gives the uninterrupted run."""

import json
import resource
import shutil
import signal
import subprocess
import zipfile

import pytest

import skygossip
from benchmarks.crashes import kill_and_resume
from skygossip import InputError
from skygossip import folder as layout
from skygossip.folder import TABLES
from tests.deployment.support import CASES, assert_identical, scenario_of
from tests.helpers import COMMAND, eventually


def interrupted(scenario, folder, after_round=2, **options):
    def watch(progress):
        if progress.rounds_done >= after_round:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        skygossip.run(scenario, folder, progress=watch, **options)
    assert skygossip.load(folder).summary["status"] == "interrupted"
    return folder


@pytest.mark.parametrize("case", CASES)
def test_ctrl_c_loses_no_finished_round(tmp_path, case):
    scenario = scenario_of(case, tmp_path, **{"gossip.rounds": 12})
    finished = skygossip.load(interrupted(scenario, tmp_path / "cut")).summary["rounds"]
    cut = skygossip.load(tmp_path / "cut")
    assert cut.summary["simulated_s"] == 20 * finished
    assert cut.summary["sent_bytes"] == cut.swarm.sent_bytes.sum()
    assert cut.summary["energy_j"]["radio"] == pytest.approx(cut.swarm.radio_j.iloc[-1])
    resumed = skygossip.resume(tmp_path / "cut")
    assert resumed.summary["resumes"][0]["after_round"] == finished < 12
    assert_identical(resumed, skygossip.run(scenario, tmp_path / "whole"))


@pytest.mark.ns3
def test_kills_at_random_moments(tmp_path):
    outcome = kill_and_resume(tmp_path, "ns3", kills=2, rounds=15)
    assert outcome.differing == [] and outcome.orphans == 0
    assert outcome.most_rounds_repeated <= 1


def test_a_network_only_run_is_played_again(tmp_path):
    scenario = scenario_of("dpsgd", tmp_path)
    resumed = skygossip.resume(interrupted(scenario, tmp_path / "cut", network_only=True))
    whole = skygossip.run(scenario, tmp_path / "whole", network_only=True)
    assert resumed.transfers.equals(whole.transfers) and not (resumed.folder / "models").exists()


def test_a_resume_drops_a_stale_draft_and_not_the_one_being_written(tmp_path):
    being_written = tmp_path / ".checkpoint.zip"
    being_written.touch()
    with layout.draft_in(tmp_path) as draft:
        assert not being_written.exists()
        for path in (being_written, draft / "summary.json", draft / "scenario.toml"):
            path.touch()
        layout.publish(draft, tmp_path, is_resumed=True)
    assert being_written.exists()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_changed_inputs_are_refused_and_moved_ones_are_not(tmp_path):
    scenario = scenario_of("pauses", tmp_path)
    folder, plugins = interrupted(scenario, tmp_path / "cut"), tmp_path / "plugins.py"
    before, moved = contents(folder), shutil.copy(plugins, tmp_path / "moved.py")
    with pytest.raises(InputError, match=r"train.lr is 0.5, not 0.1"):
        skygossip.resume(folder, {"train.lr": 0.5})
    plugins.write_text(plugins.read_text().replace("0.25", "0.2"))
    with pytest.raises(InputError, match=r"files of gossip.protocol are not the same"):
        skygossip.resume(folder)
    assert contents(folder) == before
    places = {"gossip.protocol": f"{moved}:Curious", "gossip.codec": f"{moved}:Varying"}
    assert skygossip.resume(folder, places | {"train.threads": 2}).summary["status"] == "complete"


READER = """
from pathlib import Path
from skygossip.plugins import Dpsgd

class Reader(Dpsgd):
    def share(self, *arguments):
        if self.uav.round == 2:
            Path(__file__).with_name("table.json").read_text()
        Path(__file__).with_name("log.json").write_text(str(self.uav.round))
        super().share(*arguments)
"""


def test_data_that_a_plugin_has_read_must_not_change_but_what_it_wrote_may(tmp_path):
    (tmp_path / "reader.py").write_text(READER)
    (table := tmp_path / "table.json").write_text("1")
    changes = {"gossip.protocol": f"{tmp_path}/reader.py:Reader", "gossip.rounds": 12}

    def as_if_killed(progress):
        if progress.rounds_done == 3:
            shutil.copytree(progress.folder, tmp_path / "killed")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        scenario = scenario_of("dpsgd", tmp_path, **changes)
        skygossip.run(scenario, tmp_path / "cut", progress=as_if_killed)
    table.write_text("2")
    for name in ("cut", "killed"):
        with pytest.raises(InputError, match=r"table.json, which its code read, is not the same"):
            skygossip.resume(tmp_path / name)
    table.write_text("1")
    (tmp_path / "log.json").write_text("edited")
    assert skygossip.resume(tmp_path / "killed").summary["status"] == "complete"


def test_a_network_that_plays_differently_is_found_out(tmp_path):
    folder = interrupted(scenario_of("dpsgd", tmp_path), tmp_path / "cut")
    summary = json.loads((folder / "summary.json").read_text())
    summary["inputs"]["seed"] = "2"  # As if an upgrade had changed the engine.
    (folder / "summary.json").write_text(json.dumps(summary))
    before = contents(folder)
    with pytest.raises(InputError, match="round 1 does not play as it did before"):
        skygossip.resume(folder, {"seed": 2})
    assert contents(folder) == before


def test_a_damaged_checkpoint_is_refused_and_torn_tables_open(tmp_path):
    scenario = scenario_of("dpsgd", tmp_path)
    folder = interrupted(scenario, tmp_path / "cut")
    rows = len(skygossip.load(folder).rounds)
    for name in TABLES:
        with (folder / f"{name}.csv").open("a") as table:
            table.write("3,6")
    (folder / "merges.csv").unlink()
    torn = skygossip.load(folder)
    assert (len(torn.rounds), len(torn.merges)) == (rows, 0)
    checkpoint = folder / "checkpoint.zip"
    with zipfile.ZipFile(checkpoint) as archive:
        middle = archive.infolist()[1].header_offset - 9
    damaged = bytearray(checkpoint.read_bytes())
    damaged[middle] ^= 1
    checkpoint.write_bytes(damaged)
    with pytest.raises(InputError, match=r"is damaged. Without this file, the run resumes"):
        skygossip.resume(folder)
    checkpoint.unlink()
    whole = skygossip.run(scenario, tmp_path / "whole")
    assert_identical(skygossip.resume(folder), whole)
    assert_identical(skygossip.resume(folder), whole)


@pytest.mark.parametrize("checkpoint_s", [0, 300], ids=["checkpoint", "table"])
def test_a_full_disk(tmp_path, checkpoint_s):
    changes = {"network.engine": "ideal", "gossip.rounds": 60, "run.checkpoint_s": checkpoint_s}
    scenario = scenario_of("station", tmp_path, **changes)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill(progress):
        if progress.rounds_done:
            resource.setrlimit(resource.RLIMIT_FSIZE, (25_000, limits[1]))

    try:
        with pytest.raises(skygossip.RunError, match="could not write the results"):
            skygossip.run(scenario, tmp_path / "cut", progress=fill)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    cut = skygossip.load(tmp_path / "cut")
    assert cut.summary["status"] != "complete" and len(cut.rounds) and len(cut.energy)
    assert_identical(skygossip.resume(cut.folder), skygossip.run(scenario, tmp_path / "whole"))


@pytest.mark.parametrize("harm", [signal.SIGKILL, signal.SIGSTOP])
def test_a_lost_host_is_named_and_the_run_resumes(tmp_path, keys, port, harm):
    scenario = scenario_of("dpsgd", tmp_path, **{"gossip.rounds": 150, "run.checkpoint_s": 0.1})
    (tmp_path / "it.toml").write_text(scenario.to_toml())
    shared = "it.toml", f"--keys={keys}"
    options = {"cwd": tmp_path, "stderr": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen(
            [*COMMAND, "serve", "agents", *shared, f"--connect=localhost:{port}", "--name=hangar"],
            **options,
        ) as host,
        subprocess.Popen(
            [*COMMAND, "serve", "network", *shared, f"--listen=localhost:{port}", "--out=cut"],
            **options,
        ) as network,
    ):
        try:
            eventually((tmp_path / "cut/checkpoint.zip").exists)
            host.send_signal(signal.SIGSTOP)
            with pytest.raises(InputError, match="another run is writing"):
                skygossip.resume(tmp_path / "cut")
            host.send_signal(harm)
            _, said = network.communicate(timeout=30)
        finally:
            host.kill()
            network.kill()
    assert network.returncode == 1
    assert "agent host hangar (UAVs 0-5) is lost" in said and "skygossip resume cut" in said
    resumed = skygossip.resume(tmp_path / "cut")
    assert_identical(resumed, skygossip.run(scenario, tmp_path / "whole"))
