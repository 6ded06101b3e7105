import os
import shutil

import numpy as np
import pytest

import skygossip
from tests.docker.support import ROOT, make


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return skygossip.run("quickstart", tmp_path_factory.mktemp("plain"))


@pytest.mark.parametrize(("hosts", "containers"), [(1, 2), ("per-uav", 15)])
def test_quickstart_has_the_plain_runs_events(plain, tmp_path, hosts, containers):
    status, said = make("docker-run", OUT=tmp_path / "out", HOSTS=hosts)
    assert status == 0
    assert f"in {containers} containers" in said
    summary = skygossip.load(tmp_path / "out").summary
    assert summary["status"] == "complete"
    assert summary["events_digest"] == plain.summary["events_digest"]
    assert summary["accuracy_mean"] == pytest.approx(plain.summary["accuracy_mean"], abs=0.01)
    files = {path.relative_to(tmp_path / "out") for path in (tmp_path / "out").rglob("*")}
    assert files == {path.relative_to(plain.folder) for path in plain.folder.rglob("*")}
    assert {(tmp_path / "out" / file).stat().st_uid for file in files} == {os.getuid()}


def test_own_files_under_odd_names_behind_links(tmp_path):
    """With a hook, which cppyy compiles in an image that has no compiler."""
    home, store = tmp_path / 'vols d\'été, "$HOME" $(x)', tmp_path / "far" / "away"
    (home / "flights").mkdir(parents=True)
    store.mkdir(parents=True)
    x = np.random.default_rng(1).normal(size=(200, 5)).astype("f4")
    y = (x[:, 0] > 0).astype(int)
    np.savez(store / "set.npz", x_train=x, y_train=y, x_test=x, y_test=y)
    (home / "data").symlink_to(store)
    (home / "flights/pair.csv").symlink_to(tmp_path / "far/pair.csv")
    rows = [f"{time},{uav},{uav * 50},0,30" for time in (0, 9) for uav in (0, 1)]
    (tmp_path / "far/pair.csv").write_text("\n".join(["time_s,uav,x_m,y_m,z_m", *rows]))
    shutil.copy(ROOT / "examples/ns3_background.py", home)
    (home / "s.toml").write_text(
        'mobility.files = "flights/*.csv"\ntrain.dataset = "data/set.npz"\n'
        'network.ns3_hook = "ns3_background.py:install"\ngossip.round_s = 4\n'
    )
    status, _ = make(
        "docker-run", OUT=home / "$out", SCENARIO=home / "s.toml", SET="gossip.rounds=2"
    )
    assert status == 0
    result = skygossip.load(home / "$out")
    expected = skygossip.run(
        skygossip.Scenario.load(home / "s.toml", {"gossip.rounds": 2}), tmp_path / "plain"
    )
    assert result.scenario == expected.scenario
    assert result.summary["events_digest"] == expected.summary["events_digest"]
    assert result.summary["delivered_bytes"] > 0


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ("gossip.rounds=-1", "gossip.rounds"),
        ("train.dataset=/no/such/set.npz", "there is no /no/such/set.npz"),
        ("train.model={folder}/net.py:make", "ZeroDivisionError"),  # Only the agents find out.
    ],
)
def test_bad_input_is_refused_with_its_reason_and_leaves_nothing(tmp_path, setting, reason):
    (tmp_path / "net.py").write_text("def make(shape, classes): 1 / 0")
    _, said = make("docker-run", OUT=tmp_path / "out", SET=setting.format(folder=tmp_path))
    assert reason in said
    assert "Error 2" in said
    assert not (tmp_path / "out").exists()


def test_a_result_is_not_overwritten(plain):
    before = (plain.folder / "summary.json").read_bytes()
    assert "Error 2" in make("docker-run", OUT=plain.folder)[1]
    assert (plain.folder / "summary.json").read_bytes() == before
