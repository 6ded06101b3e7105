import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skygossip import InputError, Scenario, schema
from skygossip.loading import parse_override
from skygossip.reference import commented, settings_page


@pytest.fixture
def load(tmp_path):
    def from_text(text, overrides=None):
        (tmp_path / "my.toml").write_bytes(text.encode())
        return Scenario.load(tmp_path / "my.toml", overrides)

    return from_text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "seed = 1\n[gossip]\nround = 5",
            "line 3: gossip.round: unknown key. Did you mean 'gossip.",
        ),
        ("[network]\nrange = 5", "Did you mean 'network.range_m'"),
        ("lr = 0.1", "line 1: lr: unknown key. Did you mean 'train.lr'"),
        ("[netwrok]\nradio = 1", "line 1: netwrok: unknown key. Did you mean 'network'"),
        ("[network]\nengine = 'ns-3'", "'ns-3' is not known. Did you mean 'ns3'"),
        ("[network.loss]\n\nbad_s = -1", "line 3: network.loss.bad_s: should be greater"),
        ("uavs = '14'", "uavs: should be a whole number"),
        ("uavs = true", "uavs: should be a whole number"),
        ("uavs = 2.5", "uavs: should be a whole number"),
        ("train.lr = nan", "train.lr: should be a finite number"),
        ("mobility.area_m = [inf, 1]", "mobility.area_m: should be a finite number"),
        ("mobility.area_m = [1, 2, 3]", "mobility.area_m: has too many numbers"),
        ("mobility.speed_mps = [7, 5]", "the range is reversed; write [5, 7]"),
        ("mobility.positions_m = [[0, 0, 0]]", 'positions_m needs model = "static"'),
        ("network = 5", "network: should be a table"),
        ("network.graph = 'ring'", 'graph needs engine = "ideal"'),
        ("network.range_m = 3000", "network.range_m, or the link budget with fading) is 3,000"),
        ("gossip.exchange_s = 21", "exchange_s must not exceed round_s"),
        ("gossip.discovery_s = 16", "discovery_s must be less than exchange_s"),
        ("gossip = {exchange_s = 20, discovery_s = 0}", "no time to train"),
        ("uavs = 1e9", "uavs: should be less than or equal to 100000"),
        ("gossip.rounds = 1e6", "gossip.rounds × gossip.round_s is 20,000,000"),
        ("uavs = 1000\ngossip.rounds = 10001", "is 10,001,000, and the limit is 10,000,000"),
        ("train.dataset = 'gone.npz'", "train.dataset: there is no"),
        ("train.model = 'resnet'", "Did you mean 'resnet18'"),
        ("\n", "this file is empty"),
        ("seed = 1\nSEED = 2", "given twice"),
        ("seed = 1\nuavs = ", "not a valid TOML"),
        ("seed = " + "[" * 5000, "not a valid TOML"),
    ],
)
def test_bad_input_names_the_file_and_the_cause(load, text, message):
    with pytest.raises(InputError, match=rf"my\.toml.*{re.escape(message)}"):
        load(text)


def test_a_file_as_people_type_it(load):
    typed = '\ufeffUAVs = 2e1\r\n\r\n[Network]\r\nRadio = "802.11AC"\r\n[mobility]\r\nspeed_mps = 6'
    clean = 'uavs = 20\nnetwork.radio = "802.11ac"\nmobility.speed_mps = [6.0, 6.0]'
    assert load(typed) == load(clean)


def test_paths_start_at_the_file_and_overrides_at_the_working_directory(
    load, tmp_path, monkeypatch
):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    (tmp_path / "data.npz").touch()
    Path("model.py").touch()
    text = "[train]\ndataset = 'data.npz'\nmodel = 'gone.py:make'"
    train = load(text, {"train.model": "model.py:make"}).train
    assert train.dataset == str(tmp_path.resolve() / "data.npz")
    assert train.model == f"{Path.cwd()}/model.py:make"


def test_positions_decide_the_number_of_uavs():
    changes = {"uavs": 14, "mobility.model": "static", "mobility.positions_m": np.eye(3)}
    assert Scenario.load("quickstart", changes).uavs == 3


@pytest.mark.parametrize(
    ("text", "value"),
    [("a=5", 5), ("a=[1, 2.5]", [1, 2.5]), ("a=802.11n", "802.11n"), ("a = x=y.py:f", "x=y.py:f")],
)
def test_a_value_is_toml_or_else_text(text, value):
    assert parse_override(text) == ("a", value)


anything = st.recursive(
    st.integers() | st.floats() | st.booleans() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3),
    max_leaves=5,
)


@given(st.dictionaries(st.sampled_from(sorted(schema.all_values())), anything, max_size=2))
def test_any_value_is_refused_clearly_or_survives_saving(tmp_path_factory, changes):
    try:
        scenario = Scenario.load("quickstart", changes)
    except InputError as error:
        assert any(key.rpartition(".")[2] in str(error) for key in schema.all_values())
    else:
        path = tmp_path_factory.getbasetemp() / "saved.toml"
        path.write_text(scenario.to_toml(), encoding="utf-8")
        assert Scenario.load(path) == scenario


@pytest.mark.parametrize("preset", ["quickstart", "paper"])
def test_init_prints_its_preset(load, preset):
    assert load(commented(Scenario.load(preset))) == Scenario.load(preset)


def test_the_settings_page_is_current():
    page = Path(__file__).parents[1] / "docs/settings.md"
    assert page.read_text(encoding="utf-8") == settings_page(), "run `make docs`"
