import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd

from bridge.wire import Address
from skygossip import Scenario
from skygossip.folder import TABLES
from skygossip.serving import serve_network
from tests.helpers import model_files
from tests.protocols.test_on_engines import ROUGH

SMALL = ROUGH | {"network.engine": "flow", "gossip.rounds": 6, "train.threads": 1}

CURIOUS = """
from skygossip.plugins import Codec, Coded, Protocol

class Curious(Protocol):
    '''Its timing follows its loss, and it passes on what it has just received.'''

    def run(self):
        uav = self.uav
        while True:
            self.train()
            loss = yield uav.loss_of(uav.model)
            yield uav.until(uav.now_ns + 1e9 * (3 + uav.id + round(loss or 0)))
            messages = uav.receive()[:3]
            uav.model = uav.merge(uav.model, [(one, 0.25) for one in messages])
            for what in (uav.model, *messages[:1]):
                uav.send(uav.neighbours()[:2], what, uav.now_ns + 9e9, {"at": (1, 0.5)})

class Varying(Codec):
    def size_bytes(self): return None
    def encode(self, values, memory, random):
        return Coded(values, size_bytes=1000 + 100 * round(float(values.norm())))
"""


def gossip(protocol, **others):
    return {f"gossip.{key}": value for key, value in ({"protocol": protocol} | others).items()}


BATTERY = {"energy.battery_wh": [2, 3, 100], "energy.swap_s": 25}
# Between them they hold every kind of task, of state and of message.
CASES = {
    "dpsgd": gossip("dpsgd") | {"train.momentum": 0.9, "train.init": "independent"},
    "in part": gossip("push", transport="best-effort", codec="top-k") | {"train.eval_every": 4},
    "passed on": gossip("cached", transport="broadcast", codec="int8"),
    "float64": gossip("push-sum", transport="resume"),
    "notes": gossip("pairwise", peers="strongest") | BATTERY,
    "gauge": gossip("quasi-global", conserve_below=0.6, radio_sleep=True) | BATTERY,
    "slow": gossip("push") | {"compute.peak_gflops": [10, 0.01, 0.002], "train.eval_every": 2},
    "station": gossip("fedavg"),
    "pauses": gossip("plugins.py:Curious", codec="plugins.py:Varying"),
}


def scenario_of(case, folder, **changes):
    (folder / "plugins.py").write_text(CURIOUS)
    named = {key: f"{folder}/{one}" for key, one in CASES[case].items() if ".py:" in str(one)}
    return Scenario.load("quickstart", SMALL | CASES[case] | named | changes)


def assert_identical(result, expected):
    assert result.summary["status"] == "complete"
    for name in TABLES:
        ours, theirs = ((one.folder / f"{name}.csv").read_bytes() for one in (result, expected))
        assert ours == theirs, name
    assert model_files(result) == model_files(expected)
    timeless = set(expected.summary) - {"wall_s", "startup_s", "network_cpu_s", "resumes"}
    assert all(result.summary[key] == expected.summary[key] for key in timeless)
    names = [sorted(path.name for path in one.folder.iterdir()) for one in (result, expected)]
    assert names[0] == names[1]


def assert_equal_but_for_rounding(result, expected):
    assert result.summary["events_digest"] == expected.summary["events_digest"]
    for name in ("transfers", "merges", "contacts", "energy", "switches", "chunks"):
        assert getattr(result, name).equals(getattr(expected, name)), name
    pd.testing.assert_frame_equal(result.swarm, expected.swarm, rtol=1e-3, atol=1e-5)
    pd.testing.assert_frame_equal(result.rounds, expected.rounds, rtol=1e-3, atol=0.006)
    for uav in range(expected.scenario.uavs):
        for name, theirs in expected.weights(uav).items():
            np.testing.assert_allclose(result.weights(uav)[name], theirs, atol=2e-3)


HOST = """
import json, pathlib, sys, torch
from bridge.wire import Address
from skygossip import Scenario
from skygossip.serving import serve_agents
for line in sys.stdin:
    table, port, keys, uavs = json.loads(line)
    try:
        address, keys = Address("127.0.0.1", port), pathlib.Path(keys)
        serve_agents(Scenario.model_validate(table), address, keys, 60, f"for {uavs}", uavs)
        print("done", flush=True)
    except Exception as error:
        print(repr(error), flush=True)
"""


class WarmHost:
    """A process that serves one run after another, as importing torch takes longer than a run."""

    def __init__(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen([sys.executable, "-c", HOST], **pipes)

    def join(self, scenario, port, keys, uavs):
        table = scenario.model_dump_json(exclude_none=True)
        print(f'[{table}, {port}, "{keys}", "{uavs}"]', file=self.process.stdin, flush=True)

    def outcome(self):
        return self.process.stdout.readline().strip()


class Network:
    """`serve network`, on a thread of this process. Rounds wait while `may_go_on` is clear."""

    def __init__(self, scenario, folder, port, keys, **options):
        self.has_begun, self.may_go_on = threading.Event(), threading.Event()
        self.may_go_on.set()
        address, options = Address("127.0.0.1", port), {"progress": self._hold} | options
        pool = ThreadPoolExecutor()
        self._future = pool.submit(serve_network, scenario, folder, address, keys, 60, **options)
        pool.shutdown(wait=False)

    def result(self):
        return self._future.result(timeout=120)

    def _hold(self, progress):
        if progress.rounds_done:
            self.has_begun.set()
            self.may_go_on.wait(60)
