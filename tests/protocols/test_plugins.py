import sys
from pathlib import Path

import pytest

import skygossip
from skygossip import InputError, RunError, Scenario
from tests.helpers import cli, model_files

EXAMPLES = Path(__file__).parents[2] / "examples"
QUICK = {"network.engine": "ideal", "gossip.rounds": 4, "train.model": "logistic"}


def run(folder, changes, **options):
    return skygossip.run(Scenario.load("quickstart", QUICK | changes), folder, **options)


def plugin(tmp_path, source):
    path = tmp_path / "mine.py"
    path.write_text(f"from skygossip.plugins import *\n{source}\n")
    return f"{path}:Mine"


def test_the_example_protocol_is_short_learns_and_is_batched(tmp_path):
    path = EXAMPLES / "lazy_gossip.py"
    assert len(path.read_text().splitlines()) < 40
    longer = {"gossip.rounds": 30, "gossip.options.pause_rounds": 4}
    lazy = run(tmp_path / "lazy", longer | {"gossip.protocol": f"{path}:LazyGossip"})
    local = run(tmp_path / "local", longer | {"gossip.protocol": "local"})
    assert lazy.summary["accuracy_mean"] > local.summary["accuracy_mean"] + 0.05
    assert lazy.summary["not_batched"] is None
    assert lazy.transfers.groupby(["src", "dst"]).start_s.diff().min() == pytest.approx(80, abs=1)


def test_the_example_codec_and_selection(tmp_path):
    changes = {
        "gossip.codec": f"{EXAMPLES}/bfloat16_codec.py:Bfloat16",
        "gossip.peers": f"{EXAMPLES}/highest_peer.py:Highest",
        "mobility": {"model": "static", "positions_m": [[0, 0, 10], [0, 9, 30], [9, 0, 20]]},
    }
    sent = run(tmp_path, changes).transfers
    assert set(zip(sent.src, sent.dst, sent.bytes, strict=True)) == {
        (0, 1, 1300),
        (2, 1, 1300),
        (1, 2, 1300),
    }


def test_paths_start_at_the_scenario_or_for_overrides_at_the_working_directory(tmp_path):
    (tmp_path / "study").mkdir()
    (tmp_path / "study/helper.py").write_text("from skygossip.plugins import Dpsgd as Base")
    plugin(tmp_path / "study", "from helper import Base\nclass Mine(Base): pass")
    plugin(tmp_path, "class Mine(Selection): reads_beacons = False")
    (tmp_path / "study/s.toml").write_text('[gossip]\nprotocol = "mine.py:Mine"\nrounds = 2')
    changes = ["--set=gossip.peers=mine.py:Mine", "--set=network.engine=ideal", "--network-only"]
    done = cli("run", "study/s.toml", *changes, "--out=out", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    gossip = skygossip.load(tmp_path / "out").scenario.gossip
    assert (gossip.protocol, gossip.peers) == (
        f"{tmp_path}/study/mine.py:Mine",
        f"{tmp_path}/mine.py:Mine",
    )


def test_an_installed_entry_point_gives_what_the_built_in_one_does(tmp_path, monkeypatch):
    info = tmp_path / "site/lab-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: lab\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[skygossip.protocols]\nour-dpsgd = mine:Mine\n")
    plugin(info.parent, "class Mine(Dpsgd): pass")
    monkeypatch.syspath_prepend(info.parent)
    ours = run(tmp_path / "ours", {"gossip.protocol": "our-dpsgd"})
    del sys.modules["mine"]
    assert model_files(ours) == model_files(run(tmp_path / "built-in", {}))
    with pytest.raises(InputError, match="Did you mean 'our-dpsgd'"):
        run(tmp_path / "misspelt", {"gossip.protocol": "our-dpgsd"})


def test_a_result_opens_without_running_or_needing_its_plugin(tmp_path):
    spec = plugin(tmp_path, "class Mine(Dpsgd): pass")
    run(tmp_path / "out", {"gossip.protocol": spec})
    (tmp_path / "mine.py").unlink()
    assert skygossip.load(tmp_path / "out").scenario.gossip.protocol == spec


@pytest.mark.parametrize(
    ("key", "source", "kind", "message"),
    [
        ("protocol", "class Mine: pass", InputError, "subclass of skygossip.plugins.Protocol"),
        ("protocol", "class Mien(Dpsgd): pass", InputError, "Did you mean 'Mien'"),
        ("protocol", "import nothing_such", InputError, "mine.py, line 2: ModuleNotFoundError"),
        (
            "protocol",
            "class Mine(Dpsgd):\n def absorb(self, messages):\n  messages[99]",
            RunError,
            r"at 15 s .*mine.py, line 4: IndexError.*\n +messages\[99\]",
        ),
        (
            "protocol",
            "class Mine(Dpsgd):\n def __init__(self, uav):\n  {}['key']",
            RunError,
            "mine.py, line 4: KeyError",
        ),
        (
            "protocol",
            "class Mine(Dpsgd):\n def absorb(self, ms):\n"
            "  self.uav.merge(self.uav.model, [(m, 2) for m in ms])",
            RunError,
            "mine.py, line 4: ValueError: weights must not",
        ),
        (
            "protocol",
            "class Mine(Dpsgd):\n def absorb(self, ms):\n  for m in ms: self.uav.model = m.model",
            RunError,
            "mine.py, line 4: .*Merge another's first",
        ),
        (
            "protocol",
            "class Mine(Dpsgd):\n def share(self, peers, by):\n"
            "  self.uav.tell(peers, by, {'model': self.uav.model})",
            RunError,
            "mine.py, line 4: TypeError: a header holds numbers",
        ),
        (
            "protocol",
            "class Mine(Protocol):\n def run(self):\n  yield 5",
            RunError,
            r'(?s)mine.py", line 4.*Invalid yield value "5"',
        ),
        (
            "protocol",
            "class Mine(Protocol):\n def run(self):\n  while True: yield self.uav.until(0)",
            RunError,
            "let no time pass",
        ),
        (
            "peers",
            "class Mine(Selection):\n def score(self, one, view):\n  return one.speed",
            RunError,
            "mine.py, line 4: AttributeError",
        ),
        (
            "codec",
            "class Mine(Codec):\n def size_bytes(self):\n  return self.size",
            InputError,
            "mine.py, line 4: AttributeError",
        ),
        (
            "codec",
            "class Mine(Codec):\n def size_bytes(self): return 9\n"
            " def encode(self, values, *_):\n  values.view(7, 7)",
            RunError,
            "mine.py, line 5: RuntimeError",
        ),
        (
            "codec",
            "class Mine(Codec):\n def size_bytes(self): return 9\n"
            " def encode(self, values, *_): return Coded(values.round_())",
            RunError,
            "Mine.encode must not write to its inputs",
        ),
        (
            "codec",
            "class Mine(Codec):\n def size_bytes(self): return 9\n"
            " def encode(self, values, *_): return Coded(values.log())",
            RunError,
            r"Mine.encode gave NaN or infinity for the model of UAV \d",
        ),
        (
            "codec",
            "class Mine(Codec):\n def size_bytes(self): return 9\n"
            " def encode(self, values, *_): return Coded(values, memory=[values])",
            RunError,
            "so that a checkpoint can hold it",
        ),
        (
            "protocol",
            "class Mine(Dpsgd):\n def absorb(self, ms):\n  for m in ms: m.header['degree'] += 1",
            RunError,
            "mine.py, line 4: TypeError: .* does not support item assignment",
        ),
        (
            "protocol",
            "class Mine(Dpsgd):\n def header(self): return {1: 2}",
            RunError,
            "a header's names are strings",
        ),
        (
            "protocol",
            "class Mine(Dpsgd):\n def train(self):\n"
            "  self.uav.model = self.uav.combine([(self.uav.model, 1e30 ** (self.uav.id == 3))])",
            RunError,
            r"The model of UAV \d+ is no longer finite",
        ),
    ],
)
def test_an_error_in_a_plugin_shows_its_own_line(tmp_path, key, source, kind, message):
    with pytest.raises(kind, match=message):
        run(tmp_path / "out", {f"gossip.{key}": plugin(tmp_path, source)})
    assert (tmp_path / "out").exists() == (kind is RunError)


READS_LOSS = """
class Mine(Protocol):
    def run(self):
        uav = self.uav
        yield uav.until(1e9)
        self.train()
        loss = yield uav.loss_of(uav.model)
        uav.tell(uav.neighbours(), 9e9, {"padding": (0,) * round(1000 * loss)})
"""


def test_a_protocol_can_read_its_loss_but_then_needs_the_learner(tmp_path):
    changes = {"gossip.protocol": plugin(tmp_path, READS_LOSS)}
    result = run(tmp_path / "out", changes)
    losses = result.rounds.query("round == 1").set_index("uav").loss
    told = result.transfers
    assert len(told) > 5 and (told.bytes == 8 * (1000 * losses[told.src].to_numpy()).round()).all()
    assert (told.start_s > 1).all()
    with pytest.raises(InputError, match="can't run network-only or be replayed"):
        skygossip.replay(tmp_path / "out", out=tmp_path / "again")
    with pytest.raises(InputError, match="can't run network-only"):
        run(tmp_path / "bare", changes, network_only=True)
    assert skygossip.check(result.scenario).rounds_tried


def test_a_codec_whose_size_depends_on_the_values(tmp_path):
    source = """
class Mine(Codec):
    is_sparse = True
    def size_bytes(self): return None
    def encode(self, values, memory, random):
        kept = values.abs() > 0.12
        return Coded(values, kept, size_bytes=6 * int(kept.sum()))
"""
    sizes = run(tmp_path / "out", {"gossip.codec": plugin(tmp_path, source)}).transfers.bytes
    assert sizes.nunique() > 10 and (sizes % 6 == 0).all()
