"""Kills a run's processes at seeded moments, and compares each resume with the whole run."""

import filecmp
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

import skygossip
from benchmarks.whole_runs import Figure, in_this_process

COUNTING_MODEL = """
import pathlib, threading, torch

class Counting(torch.nn.Linear):
    def forward(self, x):
        if self.training and threading.current_thread().name == "learner":
            with pathlib.Path(__file__).with_name("steps").open("a") as steps:
                steps.write(".")
        return super().forward(x.flatten(1))

def make(shape, classes):
    return Counting(64, classes)
"""


class Outcome(NamedTuple):
    differing: list[str]
    orphans: int
    most_rounds_repeated: float
    """By the model's own count of its steps. The interval between checkpoints is one round."""


def kill_and_resume(folder: Path, engine: str, kills: int, rounds: int) -> Outcome:
    (folder / "model.py").write_text(COUNTING_MODEL)
    changes = {
        "network.engine": engine,
        "gossip.rounds": rounds,
        "train.model": f"{folder}/model.py:make",
        "train.batched": False,
        "train.momentum": 0.5,
        "run.checkpoint_s": 0,
    }
    scenario, steps = skygossip.Scenario.load("quickstart", changes), folder / "steps"
    (folder / "it.toml").write_text(scenario.to_toml())
    whole = skygossip.run(scenario, folder / "whole")
    round_s = (whole.summary["wall_s"] - whole.summary["startup_s"]) / rounds
    whole_steps, dice = steps.stat().st_size, random.Random(9)
    differing, orphans, repeated = [], 0, []
    for kill in range(kills):
        steps.unlink()
        out, after_round = folder / f"killed-{kill}", dice.randrange(rounds * 2 // 3)
        command = [sys.executable, "-m", "skygossip", "run", folder / "it.toml", "--out", out]
        with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
            while run.poll() is None and _rounds_in(out) < after_round:
                time.sleep(0.002)
            time.sleep(dice.random() * round_s)
            processes = [run, *run.children(recursive=True)]
            processes[kill % len(processes)].kill()
        orphans += sum(map(_lives, psutil.wait_procs(processes[1:], timeout=3)[1]))
        if skygossip.load(out).summary["status"] == "complete":
            differing.append(f"{out}: it claims to be complete")
        skygossip.resume(out)
        files = [*whole.folder.glob("*.csv"), *whole.folder.glob("models/*")]
        names = [str(file.relative_to(whole.folder)) for file in files]
        _, unequal, missing = filecmp.cmpfiles(whole.folder, out, names, shallow=False)
        differing += [f"{out}/{name}" for name in (*unequal, *missing)]
        repeated.append((steps.stat().st_size - whole_steps) / (whole_steps / rounds))
    return Outcome(differing, orphans, max(repeated))


def _rounds_in(folder: Path) -> int:
    table = folder / "swarm.csv"
    return table.read_text().count("\n") - 1 if table.exists() else -1


def _lives(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def crashes():
    with tempfile.TemporaryDirectory() as folder:
        differing, orphans, repeated = kill_and_resume(Path(folder), "ns3", kills=20, rounds=30)
    yield Figure(
        "20 kills: files unlike the whole run's", len(differing), 0, False, " ".join(differing)
    )
    yield Figure("20 kills: processes left", orphans, 0, False)
    yield Figure("20 kills: most checkpoint intervals trained again", repeated, 1, False)


def checkpoints():
    """One checkpoint's time is what a run with one after every round takes longer, for each."""
    from benchmarks.learner_baseline import generated_cifar

    with tempfile.TemporaryDirectory() as folder:
        resnet = {
            "train.dataset": generated_cifar(Path(folder) / "images.npz"),
            "train.model": "resnet18",
            "train.train_samples": 140,
            "train.test_samples": 20,
            "gossip.rounds": 4,
        }
        for name, changes in {"quickstart": {"gossip.rounds": 50}, "ResNet-18": resnet}.items():
            changes |= {"network.engine": "ideal", "compute.peak_gflops": 1e6}
            without, each = (
                min(
                    in_this_process(changes | {"run.checkpoint_s": every}).rounds_s
                    for _ in range(2)
                )
                for every in (1e9, 0)
            )
            one_s = (each - without) / (changes["gossip.rounds"] - 1)
            share = one_s / skygossip.Scenario().run.checkpoint_s
            yield Figure(
                f"Checkpoints of {name}, share of a run", share, 0.05, False, f"{one_s:.3f} s each"
            )
