"""`skygossip compose`, read as text. tests/docker runs what it writes."""

import os
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import skygossip
from skygossip.cli import app
from skygossip.containers.compose import split
from skygossip.containers.mounts import MAX_MOUNTS_FROM_ONE_FOLDER, mounts_of


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def compose(*arguments):
    answer = CliRunner().invoke(app, ["compose", *map(str, arguments)], catch_exceptions=False)
    return yaml.safe_load(answer.stdout)


def binds(service):
    mounts = (one for one in service["volumes"] if isinstance(one, dict))
    return {mount["source"]: mount["read_only"] for mount in mounts}


def test_by_default_nothing_is_reachable_and_only_the_network_writes(tmp_path):
    project = compose("--out", "result")
    network, agents = project["services"].values()
    assert project["networks"] == {"swarm": {"internal": True}}
    assert binds(network) == {str(tmp_path / "result"): False}
    assert (tmp_path / "result").is_dir()
    assert agents["volumes"] == ["agents-keys:/var/lib/skygossip/keys/agents:ro"]
    for service in (network, agents):
        assert not {"ports", "deploy"} & service.keys()
        assert service["user"] == f"{os.getuid()}:{os.getgid()}"


@given(st.data())
def test_hosts_share_the_uavs_evenly(data):
    uavs = data.draw(st.integers(1, 300))
    count = data.draw(st.integers(1, uavs))
    spans = split(skygossip.Scenario(uavs=uavs), str(count)).values()
    shares = [range(int(first), int(last) + 1) for first, last in (s.split("-") for s in spans)]
    assert [uav for share in shares for uav in share] == list(range(uavs))
    assert len(shares) == count
    assert {len(share) for share in shares} <= {uavs // count, -(-uavs // count)}


def test_a_gpu_container_for_each_uav_of_a_trace():
    network, *hosts = compose("trace", "--hosts", "per-uav", "--gpu")["services"].items()
    assert [name for name, _ in hosts] == [f"uav-{uav}" for uav in range(8)]
    assert "deploy" not in network[1]
    for uav, (name, service) in enumerate(hosts):
        assert {f"--uavs={uav}", f"--name={name}"} <= set(service["command"])
        assert service["image"] == "skygossip-agents-cuda"
        assert service["deploy"]["resources"]["reservations"]["devices"]
        assert binds(service) == {str(Path(__file__).parents[1] / "traces/swarm.csv"): True}


def test_only_the_scenarios_files_are_mounted_and_their_names_stay_text(tmp_path):
    folder = tmp_path / "vols d'été: ${HOME}"
    folder.mkdir()
    (folder / "s.toml").write_text('train.model = "net.py:make"')
    (folder / "net.py").write_text("from layers import make")
    (folder / "layers.py").touch()
    (folder / "diary.txt").touch()
    agents = compose(folder / "s.toml")["services"]["agents"]
    escaped = f"{tmp_path}/vols d'été: $${{HOME}}"
    assert binds(agents) == {f"{escaped}/{one}": True for one in ("s.toml", "net.py", "layers.py")}
    assert agents["command"][1] == f"{escaped}/s.toml"


def test_a_folder_of_images_is_one_mount_and_its_links_lead_somewhere(tmp_path):
    for folder in ("set/cats", "store/dogs", "pool"):
        Path(folder).mkdir(parents=True)
    Path("store/dogs/1.png").touch()
    Path("set/dogs").symlink_to("../store/dogs")
    for number in range(MAX_MOUNTS_FROM_ONE_FOLDER + 1):
        Path(f"pool/{number}.png").touch()
        Path(f"set/cats/{number}.png").symlink_to(tmp_path / f"pool/{number}.png")
    scenario = skygossip.Scenario.load("quickstart", {"train.dataset": "set"})
    assert mounts_of(scenario, []) == [tmp_path / one for one in ("pool", "set", "store/dogs")]


def test_only_agents_that_download_get_a_way_out(tmp_path, monkeypatch):
    monkeypatch.setenv("SKYGOSSIP_CACHE", str(tmp_path / "cache"))
    project = compose("--set", "train.dataset=mnist")
    assert project["networks"]["downloads"] == {"internal": False}
    assert project["services"]["network"]["networks"] == ["swarm"]
    assert binds(project["services"]["agents"]) == {str(tmp_path / "cache/data"): False}


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("--hosts=15", "1 to 14"),
        ("--hosts=0", "1 to 14"),
        ("--hosts=many", "per-uav"),
        ("--hosts=2 --set=gossip.protocol=central", "single agent host"),
        ("--set=train.device=cuda", "--gpu"),
        ("--mount=missing", "there is no"),
        ("--resume", "needs --out"),
        ("--out=.", "not empty"),
    ],
)
def test_refusals_make_nothing(arguments, reason):
    Path("mine").touch()
    with pytest.raises(skygossip.InputError, match=reason):
        compose(*arguments.split())
    assert list(Path().iterdir()) == [Path("mine")]
