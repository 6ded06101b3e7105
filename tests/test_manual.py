"""A reader's way through each page: its commands and files run, in order and shrunk."""

import dataclasses
import re
import shlex
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import safetensors.torch
from PIL import Image

import skygossip
from skygossip.studies.errands import Errand
from tests.deployment.test_resume import interrupted
from tests.helpers import cli_here, sets
from tests.protocols.conftest import flow_in_this_process  # noqa: F401
from tests.test_docs import PAGES, ROOT, command_lines, examples

ONLY_PARSED = {
    r"--ray ": "It needs a cluster. studies/test_mishaps.py has one.",
    r"serve (network|agents) ": "It waits for the other side. deployment/ runs both.",
    r"ns3_hook=| doctor": "ns-3 takes seconds to load. See test_hook.py and test_processes.py.",
}
"""Docker's `make` targets are run by docker/. test_docs.py parses every line, these too."""
SHORT = {"gossip.rounds": 2}
FEW = SHORT | {"uavs": 4}
ONE_EACH = FEW | {"seeds": [1], "engines": "ideal", "train.model": "logistic"}


class Here:
    """A sweep's crew without a process, which would take seconds to start."""

    width = 1

    def do(self, run, job, on_progress):
        return Errand(job).do()

    def stop(self):
        pass

    close = stop


@pytest.fixture(autouse=True)
def in_a_readers_folder(tmp_path, monkeypatch):
    for name in ("examples", "traces"):
        shutil.copytree(ROOT / name, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    load = skygossip.Study.load

    def with_one_seed(*arguments):
        return dataclasses.replace(load(*arguments), seeds=[1])

    monkeypatch.setattr(skygossip.Study, "load", with_one_seed)
    monkeypatch.setattr("skygossip.studies.sweeping._crew_for", lambda *_: Here())
    monkeypatch.setattr("skygossip.report.drawing.files_of", lambda *_: {})  # 0.3 s a figure
    monkeypatch.setattr("skygossip.serve_commands.logging", mock.Mock())  # Its handlers would stay.


def shrunk(words):
    command, *rest = words
    if command == "reproduce":
        one_row = {"rows": 1, "count_seeds": 1} if "inaccessibility" in rest else {}
        return [*words, *sets(ONE_EACH | one_row)]
    if command not in ("run", "check"):
        return [*words, *sets(FEW if command == "sweep" else {})]
    has_an_engine = re.search(r"\b(engine=|median|ridge)", " ".join(rest))
    return [*words, *sets(SHORT | ({} if has_an_engine else {"network.engine": "flow"}))]


def make_what_it_names(line):
    """The files that are the reader's own."""
    small = skygossip.Scenario.load("quickstart", FEW | {"network.engine": "ideal"})
    if "mine.toml" in line and not Path("mine.toml").exists():
        Path("mine.toml").write_text(small.to_toml(), "utf-8")
    if " DIR" in line:
        interrupted(small, "DIR", after_round=1)
    if "RUN/" in line:
        skygossip.run(small, "RUN", network_only=True)
    if "cifar10-6k.npz" in line:
        x, y = np.random.default_rng(0).integers(256, size=(6000, 2, 2, 3)), np.arange(6000) % 10
        np.savez("cifar10-6k.npz", x_train=x, y_train=y, x_test=x[:20], y_test=y[:20])


def follow(line):
    print(line)
    command, _, file = line.partition(" > ")
    make_what_it_names(command)
    done = cli_here(*shrunk(shlex.split(command, comments=True)[1:]))
    assert done.returncode == 0 and done.stdout, done.stderr
    if file:
        Path(file.split()[0]).write_text(done.stdout, "utf-8")
    return done.stdout


def lines_by_page():
    """Each on the first page that has it."""
    seen = set()
    for page in PAGES:
        own = []
        for line in command_lines(page):
            words = tuple(shlex.split(line, comments=True))
            if words not in seen and not any(re.search(rule, line) for rule in ONLY_PARSED):
                own.append(line)
            seen.add(words)
        if own:
            yield pytest.param(own, id=page)


@pytest.mark.parametrize("lines", list(lines_by_page()))
def test_the_commands_of(lines):
    for line in lines:
        follow(line)


@pytest.mark.parametrize("rule", ONLY_PARSED)
def test_no_rule_has_outlived_its_lines(rule):
    assert any(re.search(rule, line) for page in PAGES for line in command_lines(page))


def swept(study, *, shrink=FEW):
    Path("study.toml").write_text(study, "utf-8")
    done = cli_here("sweep", "study.toml", "--out=out", *sets(shrink))
    assert done.returncode == 0, done.stderr
    return skygossip.load("out")


def test_the_study_of_your_own_flights_images_and_model():
    factory, loading = examples("docs/learning.md", "python")
    Path("net.py").write_text(factory, "utf-8")
    Path("logs").mkdir()
    for log in ("field_log.csv", "scout.gpx"):
        shutil.copy(f"traces/{log}", "logs")
    for number in range(20):
        Path(f"images/{number % 2}").mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4), number % 2 * 200 + number).save(f"images/{number % 2}/{number}.png")
    run = swept(examples("docs/studies.md", "toml")[1], shrink=SHORT).run("OcuSync", 1)
    assert run.summary["names"] == ["field_log", "scout"] and run.summary["merged_bytes"]
    exec(factory, names := {})
    module, path = names["factory"]((1, 4, 4), 2), run.folder / "models/uav-0.safetensors"
    exec(loading, {"module": module, "safetensors": safetensors, "path": path})
    assert module[0].weight.equal(run.weights("field_log")["0.weight"])


def test_the_study_of_your_own_protocol():
    shutil.copy("examples/lazy_gossip.py", ".")
    study = swept(examples("docs/studies.md", "toml")[2])
    assert list(study.differences.baseline.unique()) == ["D-PSGD"]
    assert "Ours" in (study.folder / "summary.tex").read_text("utf-8")


def test_the_custom_radio():
    Path("radio.toml").write_text(*examples("docs/network.md", "toml"), "utf-8")
    follow("skygossip run radio.toml --out out --network-only")
    assert skygossip.load("out").summary["transfers"]["delivered"]


def test_the_table_that_can_be_read_in_two_ways():
    Path("table.toml").write_text(*examples("docs/traces.md", "toml"), "utf-8")
    Path("logs").mkdir()
    rows = [f"{s * 10**6};{uav};8,5;47,250;100" for s in (0, 40) for uav in "ab"]
    Path("logs/day.csv").write_text("\n".join(["t;Bird;e;n;h", *rows, ""]))
    follow("skygossip run table.toml --out out --network-only")
    flown = skygossip.load("out").trajectories
    assert (set(flown.uav), flown.time_s.max()) == ({"a", "b"}, 40)
