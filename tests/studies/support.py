import json

import tomli_w

from skygossip import Study

SMALL = {"uavs": 4, "mobility.area_m": 400, "gossip.rounds": 4, "train.device": "cpu"}
FLOW = SMALL | {"network.engine": "flow"}
IDEAL = SMALL | {"network.engine": "ideal"}
HOW_IT_WAS_MADE = {"wall_s", "startup_s", "network_cpu_s", "replayed", "resumes"}
TABLES = ("results.csv", "summary.csv", "differences.csv", "summary.md", "summary.tex")


def written(folder, **table):
    (folder / "study.toml").write_text(tomli_w.dumps(table), "utf-8")
    return Study.load(folder / "study.toml")


def content(run_folder):
    """All that a run wrote, wall times aside."""
    summary = json.loads((run_folder / "summary.json").read_bytes())
    patterns = ("*.csv", "scenario.toml", "models/*")
    files = {path.name: path.read_bytes() for one in patterns for path in run_folder.glob(one)}
    assert "uav-0.safetensors" in files
    return files | {key: summary[key] for key in summary.keys() - HOW_IT_WAS_MADE}


def assert_same_study(one, other):
    for name in TABLES:
        assert (one.folder / name).read_bytes() == (other.folder / name).read_bytes()
    for name in one.results.folder:
        assert content(one.folder / name) == content(other.folder / name)


def times_written(folder):
    return {path.parent.name: path.stat().st_mtime_ns for path in folder.glob("*/rounds.csv")}
