"""One run suffers each mishap in turn, a few rounds apart, and still ends as a plain run does."""

import time

import skygossip
from tests.docker.support import Make, docker, make
from tests.helpers import cli, model_files

SCENARIO = """
uavs = 4
mobility.area_m = 400
gossip = { rounds = 400, round_s = 4, protocol = "paced.py:Paced" }
run.checkpoint_s = 1
"""
PACED = """
import pathlib, time
from skygossip.plugins import Dpsgd

class Paced(Dpsgd):
    def absorb(self, messages):
        slow_from, delay_s = map(float, pathlib.Path({pace!r}).read_text().split())
        if self.uav.round >= slow_from and self.uav.id == 0:
            print("slow in round", self.uav.round, flush=True)
            time.sleep(delay_s)
        super().absorb(messages)
"""


def write_scenario(folder):
    (folder / "pace").mkdir()
    (folder / "pace/now").write_text("1e9 0")
    (folder / "paced.py").write_text(PACED.format(pace=str(folder / "pace/now")))
    (folder / "s.toml").write_text(SCENARIO)
    return folder / "s.toml", folder / "pace/now"


def befall(mishap, container):
    if mishap == "disconnected":
        (network,) = container["NetworkSettings"]["Networks"]
        docker("network", "disconnect", network, container["Id"])
    else:
        docker({"killed": "kill", "paused": "pause"}[mishap], container["Id"])


def assert_same(folder, plain):
    result = skygossip.load(folder)
    assert result.summary["status"] == "complete"
    assert result.summary["events_digest"] == plain.summary["events_digest"]
    assert result.transfers.equals(plain.transfers)
    return result


def test_a_lost_container_is_named_within_30_s_and_the_run_resumes(tmp_path):
    scenario, pace = write_scenario(tmp_path)
    plain = skygossip.run(scenario, tmp_path / "plain")
    place = {"OUT": tmp_path / "out", "HOSTS": 2, "MOUNT": pace.parent}
    target, first, slow_from = "docker-run", {"SCENARIO": scenario}, 0
    for mishap in ("killed", "paused", "disconnected"):
        for name in ("agents-2", "network"):
            slow_from += 20
            pace.write_text(f"{slow_from} 0.5")
            with Make(target, **place, **first) as run:
                run.until_it_says(f"slow in round {slow_from + 4}")
                container = run.containers()[name]
                began = time.monotonic()
                befall(mishap, container)
                assert run.process.wait(60) != 0
                print(f"{name} {mishap}: ended after {(took := time.monotonic() - began):.1f} s")
                assert took < 30
                assert f"Error: container {name} was {mishap}" in run.said
                assert f"docker-resume OUT={run.out} HOSTS=2 MOUNT={pace.parent}" in run.said
            assert skygossip.load(run.out).summary["status"] != "complete"
            target, first = "docker-resume", {}
    pace.write_text("1e9 0")
    assert make("docker-resume", **place)[0] == 0
    accuracy = assert_same(tmp_path / "out", plain).summary["accuracy_mean"]
    assert abs(accuracy - plain.summary["accuracy_mean"]) < 0.01


def test_a_slow_step_is_no_hang_and_ctrl_c_leaves_a_run_for_the_host_to_finish(tmp_path):
    scenario, pace = write_scenario(tmp_path)
    plain = skygossip.run(scenario, tmp_path / "plain")
    pace.write_text("20 35")
    with Make("docker-run", OUT=tmp_path / "out", SCENARIO=scenario, MOUNT=pace.parent) as run:
        run.until_it_says("slow in round 20")
        pace.write_text("20 0.5")
        for container in run.containers().values():
            assert not container["HostConfig"]["PortBindings"]
            writable = [one for one in container["Mounts"] if one["RW"] and one["Type"] == "bind"]
            assert {mount["Source"] for mount in writable} <= {str(run.out)}
        run.until_it_says("slow in round 23")
        for _ in range(3):
            run.press_ctrl_c()
            time.sleep(0.5)
        assert run.process.wait(60) != 0
        assert "make docker-resume" in run.said
    assert skygossip.load(run.out).summary["status"] == "interrupted"
    pace.write_text("1e9 0")
    assert cli("resume", run.out).returncode == 0
    assert model_files(assert_same(run.out, plain)) == model_files(plain)
