"""Folders that an earlier version wrote still open. See stored/make.py.

The values were read from the files with `csv` and `struct`. Change the reader, never these.
"""

import shutil
from pathlib import Path

import pytest

import skygossip

RUN_TABLES = {
    "chunks": (2, 2.0),
    "contacts": (6, 928.564),
    "energy": (12, 3027617.4671),
    "merges": (2, 454.9986),
    "meters": (6, 1234.2791),
    "outages": (4, 1203.0),
    "rounds": (12, 1872.1116),
    "shards": (30, 1603.0),
    "sightings": (4, 2612.8023),
    "swarm": (4, 12103641.0674),
    "switches": (1, 205.4472),
    "trajectories": (41, 26648.3453),
    "transfers": (2, 7928704.8737),
}
"""The rows of each, and the sum of all its numbers."""


def near(value):
    return pytest.approx(value, abs=1e-4)


def opened(name, tmp_path):
    stored = Path(__file__).parent / "stored/format-1" / name
    return skygossip.load(shutil.copytree(stored, tmp_path / name))


def sizes(run):
    return [sum(one.abs().sum().item() for one in run.weights(uav).values()) for uav in range(3)]


def report(result):
    (page,) = skygossip.write_report(result.folder, figures=False)
    return page.read_text("utf-8")


def test_a_run(tmp_path):
    run = opened("run", tmp_path)
    for name, (rows, total) in RUN_TABLES.items():
        table = getattr(run, name)
        assert (len(table), table.select_dtypes("number").sum().sum()) == (rows, near(total)), name
    assert list(run.transfers.outcome) == ["lost", "lost"]
    assert (run.summary["status"], run.summary["accuracy_mean"]) == ("complete", near(0.8505))
    assert (run.scenario.gossip.peers, run.scenario.network.loss.bad_s) == ("strongest", 0.2)
    assert sizes(run) == near([77.8824, 72.2881, 70.6474])
    assert len(run.mixing) == 4
    assert "85.1%" in report(run)


def test_an_interrupted_run_and_its_checkpoint(tmp_path):
    run = opened("interrupted", tmp_path)
    assert (run.summary["status"], len(run.rounds), len(run.transfers)) == ("interrupted", 6, 24)
    assert sizes(run) == near([64.0456, 62.4108, 62.6465])
    assert "after 2 of 10 rounds" in report(run)
    resumed = skygossip.resume(run.folder)
    assert [one["after_round"] for one in resumed.summary["resumes"]] == [2]
    assert resumed.rounds[run.rounds.columns].head(6).equals(run.rounds)
    # Those of the same run without a stop. Another processor may round one image otherwise.
    assert resumed.summary["events_digest"].startswith("c30833c17f6d8017")
    assert resumed.summary["accuracy_mean"] == pytest.approx(0.9396, abs=0.002)


def test_a_study(tmp_path):
    study = opened("study", tmp_path)
    assert list(study.results.arm) == ["lr=0.1", "lr=0.1", "lr=0.01", "lr=0.01"]
    assert list(study.results.accuracy_mean) == near([0.9034, 0.8765, 0.6444, 0.6815])
    difference = study.difference("lr=0.01", "lr=0.1").loc["accuracy_mean"]
    assert list(difference[["mean", "low", "high"]]) == near([-0.2270, -0.6340, 0.1800])
    assert study.run("lr=0.01", seed=2).scenario.train.lr == 0.01
    assert "89.0%" in report(study)
