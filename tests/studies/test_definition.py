"""A study's file, its arms, and what counts as a change to a run."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import skygossip
from gl_agent.settings import BUILT_IN
from skygossip import InputError, Study, inputs, schema
from skygossip.presets import STUDY_PRESETS
from skygossip.studies import mirror
from skygossip.studies.plan import plan
from tests.studies.support import FLOW, written

ROOT = Path(__file__).parents[2]


def from_text(folder, text, overrides=None):
    (folder / "study.toml").write_text(text, "utf-8")
    return Study.load(folder / "study.toml", overrides)


def test_every_named_arm_meets_every_point_of_the_grid_and_every_seed():
    study = Study(
        seeds=range(3, 5),
        set={"uavs": 5, "gossip.codec": "fp16"},
        grid={"train.lr": np.array([0.1, 0.2])},
        arms={"plain": {}, "small": {"gossip.codec": "int8"}},
    )
    found = [
        (run.arm.name, run.scenario.seed, run.scenario.train.lr, run.scenario.gossip.codec)
        for run in plan(study).runs
    ]
    assert found == [
        (f"{name}, lr={lr}", seed, lr, codec)
        for lr in (0.1, 0.2)
        for name, codec in (("plain", "fp16"), ("small", "int8"))
        for seed in (3, 4)
    ]


@pytest.mark.parametrize(
    "text",
    [
        "seeds = [1, 2]\n[grid]\ntrain.lr = [0.1, 0.2]",
        "seeds = [1.0, 2.0]\n[grid.train]\nlr = [0.1, 0.2]",
        '\ufeffSeeds = [1, 2]\r\n\r\n[GRID]\r\n"Train.LR" = [0.1, 0.2]\r\n',
    ],
)
def test_other_spellings_give_the_same_study(tmp_path, text):
    clean = from_text(tmp_path, 'seeds = [1, 2]\n[grid]\n"train.lr" = [0.1, 0.2]')
    assert from_text(tmp_path, text) == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing", "it is empty"),
        ("seeds = 5", "seeds: should be a list"),
        ("seeds = []", "seeds: should be a list"),
        ("seeds = [1, 1.0]", "seeds: 1 is given twice"),
        ("seeds = [-1]", "whole number"),
        ("seeds = [nan]", "whole number"),
        ("seed = [1]", "Did you mean 'seeds'"),
        ("seeds = [1", "not a valid TOML study"),
        ('scenario = "nowhere.toml"', "nowhere.toml: there is no such file"),
        ("[train]\nlr = 1", r"belong under \[set\]"),
        ("[set]\nseeds = [1]", "above the first table"),
        ("[grid]\nseed = [1, 2]", "above the first table"),
        ('[grid]\n"train.lr" = 0.1', "train.lr: should be a list"),
        ('[grid]\n"train.lr" = [0.1, 0.1]', "given twice"),
        ('[grid]\n"train.lr" = [0.1, -1]', "arm 'lr=-1': train.lr: should be greater"),
        ('[grid]\n"train.lrr" = [0.1]', "Did you mean 'train.lr'"),
        ('[grid]\n"train.lr" = [2024-01-01]', "train.lr: should be a number"),
        ("[grid]\nuavs = [2]\n[arms.a]\nuavs = 3", "in the grid too"),
        ('[[arms]]\nname = "a"', r"\[arms.NAME\]"),
        ('[arms.a]\n"train.dataset" = "gone.npz"', "arm 'a': train.dataset: there is no"),
        ("[grid]\n" + "\n".join(f"k{n} = [1, 2, 3]" for n in range(40)), "the limit is 10,000"),
    ],
)
def test_a_bad_study_is_refused_by_name(tmp_path, text, message):
    with pytest.raises(InputError, match=f"study.toml.*{message}"):
        plan(from_text(tmp_path, text))


def test_paths_start_at_the_study_and_those_of_overrides_at_the_working_directory(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(ROOT / "examples")
    shutil.copy("lazy_gossip.py", tmp_path / "mine.py")
    (tmp_path / "base.toml").write_text("uavs = 3\nseed = 7")
    text = 'scenario = "base.toml"\n[arms.a]\n"gossip.protocol" = "mine.py:LazyGossip"'
    (run,) = plan(from_text(tmp_path, text, {"gossip.peers": "highest_peer.py:Highest"})).runs
    assert (run.scenario.uavs, run.scenario.seed) == (3, 7)
    assert run.files == (tmp_path / "mine.py", ROOT / "examples/highest_peer.py")
    with pytest.raises(InputError, match="the study varies this key"):
        from_text(tmp_path, text, {"gossip.protocol": "push"})


@settings(max_examples=30)
@given(st.lists(st.text("aA./\\ é-_:", min_size=1).filter(str.strip), min_size=1, unique=True))
def test_any_names_give_folders_that_are_plain_and_distinct(names):
    folders = [run.folder for run in plan(Study(arms=dict.fromkeys(names, FLOW))).runs]
    assert len(set(folders)) == len(names)
    assert all(re.fullmatch(r"[a-z0-9_][a-z0-9_-]{0,99}", folder) for folder in folders)


def test_the_presets_are_valid_and_protocols_has_every_protocol():
    runs = {name: plan(Study.load(name)).runs for name in STUDY_PRESETS}
    assert runs.keys() == {"protocols", "realism", "ocusync-vs-wifi"}
    assert {run.scenario.gossip.protocol for run in runs["protocols"]} == {*BUILT_IN["protocol"]}
    # The three transmit draws share their networks.
    assert len({run.network for run in runs["ocusync-vs-wifi"]}) == len(runs["ocusync-vs-wifi"]) / 2


@pytest.fixture
def with_every_kind_of_file(tmp_path):
    shutil.copy(ROOT / "traces/swarm.csv", tmp_path)
    for name, text in {
        "model.py": "def build(*_):\n    from parts.layers import make\n    load('w.safetensors')",
        "parts/__init__.py": "",
        "parts/layers.py": "from . import sizes",
        "parts/sizes.py": "",
        "hook.py": "import losses",
        "losses.py": "TABLE = 'losses.csv'",
        **dict.fromkeys(("protocol.py", "peers.py", "codec.py", "unused.py"), ""),
        **dict.fromkeys(("data.npz", "losses.csv", "w.safetensors"), ""),
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    keys = {f"gossip.{key}": f"{key}.py:Mine" for key in BUILT_IN} | {
        "mobility.files": ["swarm.csv"],
        "gossip.rounds": 3,
        "train.model": "model.py:build",
        "train.dataset": "data.npz",
        "train.data_dir": ".",
        "network.ns3_hook": "hook.py:hook",
    }
    return written(tmp_path, set=keys)


def fingerprint(study):
    (run,) = plan(study).runs
    return run.fingerprint


def test_an_edit_to_any_file_that_a_run_uses_changes_it(tmp_path, with_every_kind_of_file):
    for path in filter(Path.is_file, tmp_path.rglob("*")):
        before = fingerprint(with_every_kind_of_file)
        path.write_bytes(path.read_bytes() + b"\n")
        is_used = path.name not in ("unused.py", "study.toml")
        assert (fingerprint(with_every_kind_of_file) != before) == is_used, path


def test_every_path_of_a_scenario_is_moved_to_another_machine(tmp_path, with_every_kind_of_file):
    (run,) = plan(with_every_kind_of_file).runs
    moved = mirror.scenario_in("/elsewhere", run.scenario).to_toml()
    assert moved.count(f'"/elsewhere{tmp_path}') == run.scenario.to_toml().count(str(tmp_path)) == 8
    tables = {key.partition(".")[0] for key in (*inputs.DATA_KEYS, *inputs.CODE_KEYS)}
    assert tables == {
        name for name, kind in schema.tables() if name and "with_paths_from" in dir(kind)
    }


def test_an_image_that_moves_to_another_class_is_a_change(tmp_path):
    for name in ("cats/1.png", "cats/2.png", "dogs/3.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("L", (2, 2)).save(tmp_path / name)
    study = Study(set={"train.dataset": tmp_path})
    before = fingerprint(study)
    (tmp_path / "cats/2.png").rename(tmp_path / "dogs/2.png")
    assert fingerprint(study) != before


def test_the_version_is_a_change_and_supervision_is_none(monkeypatch):
    before = fingerprint(Study())
    assert fingerprint(Study(set={"run.hang_timeout_s": 9, "train.threads": 3})) == before
    assert fingerprint(Study(set={"train.lr": skygossip.Scenario().train.lr})) == before
    monkeypatch.setattr(inputs, "version", lambda: "9.0")
    assert fingerprint(Study()) != before
