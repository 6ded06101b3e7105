"""`make bench-docker`: all of `make docker-run`, with its images built, over a plain run."""

import json
import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.whole_runs import Figure, command

SHORTEST_S = 60
LOADS = {
    "quickstart": {"gossip.rounds": 500},
    "ResNet-18": {"gossip.rounds": 20, "train.model": "resnet18", "network.engine": "flow"},
}


def in_containers(changes):
    sets = " ".join(f"{key}={value}" for key, value in changes.items())
    with tempfile.TemporaryDirectory() as out:
        started = time.perf_counter()
        done = subprocess.run(
            ["make", "docker-run", f"OUT={out}", f"SET={sets}"], capture_output=True, text=True
        )
        if done.returncode:
            raise SystemExit(done.stderr[-3000:])
        return time.perf_counter() - started, json.loads(Path(out, "summary.json").read_text())


def two_containers(name, changes):
    in_containers(changes | {"gossip.rounds": 1})  # Both build what a first run builds.
    command(changes | {"gossip.rounds": 1})
    while (plain := command(changes)).command_s < SHORTEST_S:
        rounds = changes["gossip.rounds"] * 1.1 * SHORTEST_S / plain.rounds_s
        changes = changes | {"gossip.rounds": math.ceil(rounds)}
    took_s, summary = in_containers(changes)
    if summary["events_digest"] != plain.summary["events_digest"]:
        raise SystemExit(f"{name}: the containers' events are not the plain run's")
    detail = (
        f"{took_s:.1f} s, {summary['wall_s']:.1f} s of it in the run, against "
        f"{plain.command_s:.1f} s for {changes['gossip.rounds']} rounds"
    )
    what = f"Two containers over a plain run, {name}"
    return Figure(what, took_s / plain.command_s, 1.3, False, detail)


if __name__ == "__main__":
    all_met = True
    for name in sys.argv[1:] or LOADS:
        print(figure := two_containers(name, LOADS[name]), flush=True)
        all_met &= figure.is_met
    sys.exit(not all_met)
