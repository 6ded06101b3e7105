"""How soon the command line answers, where it needs no model, data set or trace."""

import contextlib
import resource
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import typer

import skygossip
from benchmarks.whole_runs import Figure
from skygossip.cli import app

BOUND_S = 0.5
TRIES = 3
REFUSALS = [
    "run gone.toml",
    "run --set train.lrr=1",
    "run --out complete",
    "run --set gossip.protocol=gone.py:Mine",
    "run --set gossip.conserve_below=0.4",
    "check --set uavs=0",
    "check --set gossip.conserve_below=0.4",
    "init quikstart",
    "resume gone",
    "resume stopped --set train.lr=1",
    "replay gone",
    "replay stopped",
    "replay complete --set seed=2",
    "replay complete --set train.lr=1 --out stopped",
    "serve network --set uavs=0",
    "serve network --listen nowhere",
    "serve network --resume --out gone",
    "serve agents --uavs 7-99",
    "compose --set uavs=0",
    "sweep realsim",
    "sweep realism --set train.lrr=1",
    "sweep realism --out complete",
    "reproduce nothing",
    "reproduce ridge --set nothing=1",
    "reproduce bounds --out complete",
    "reproduce remedies --set train.lrr=1",
    "report gone",
    "report complete --width-mm 1",
    "trace info gone.csv",
    "trace convert gone.csv --out new.csv --set clones=0",
]


def helps(group=None, words=""):
    group = group or typer.main.get_command(app)
    yield f"{words} --help".strip()
    for name, inner in getattr(group, "commands", {}).items():
        yield from helps(inner, f"{words} {name}")


def cpu_s(line, status, folder):
    def spent():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before, words = spent(), [sys.executable, "-m", "skygossip", *shlex.split(line)]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True)
    if done.returncode != status:
        raise SystemExit(f"skygossip {line} ended with {done.returncode}: {done.stderr}")
    return spent() - before


def interrupt(_):
    raise KeyboardInterrupt


def timings(lines, status, tries=TRIES):
    with tempfile.TemporaryDirectory() as folder:
        tiny = skygossip.Scenario.load("quickstart", {"network.engine": "ideal", "uavs": 2})
        skygossip.run(tiny, Path(folder, "complete"), network_only=True)
        with contextlib.suppress(KeyboardInterrupt):
            skygossip.run(tiny, Path(folder, "stopped"), network_only=True, progress=interrupt)
        return {line: min(cpu_s(line, status, folder) for _ in range(tries)) for line in lines}


def answers():
    for what, lines, status in (("--help", list(helps()), 0), ("refusal", REFUSALS, 2)):
        seconds = timings(lines, status)
        slowest = max(seconds, key=seconds.get)
        name = f"The slowest {what} of {len(lines)}, CPU s"
        yield Figure(name, seconds[slowest], BOUND_S, False, slowest)


if __name__ == "__main__":
    for figure in answers():
        print(figure, flush=True)
