"""The sweep's side of a Ray cluster: ships the user's files, and brings each run's folder back."""

import contextlib
import logging
import os
import secrets
import shutil
import signal
import socket
import threading
from pathlib import Path
from typing import Any

import msgspec
import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from bridge.errors import InputError
from skygossip.inputs import user_code, version
from skygossip.scenario import Scenario
from skygossip.studies import mirror, node
from skygossip.studies.crew import LocalCrew, OnProgress
from skygossip.studies.jobs import Job, Outcome
from skygossip.studies.plan import Run

POLL_S, CONNECT_TIMEOUT_S, CLEAN_UP_S = 0.25, 10, 10


class RayCrew:
    """Each job is a task, which Ray starts again elsewhere if its process or node is lost."""

    def __init__(self, address: str, jobs: int | None) -> None:
        self._is_ours = not ray.is_initialized()
        if self._is_ours:
            _connect(address)
        self.width = jobs or max(1, int(sum(one.get("CPU", 0) for one in _nodes().values())))
        self._sweep, self._is_closed = secrets.token_hex(8), False
        self._task: Any = ray.remote(node.carry_out)
        self._here, self._lock = LocalCrew(0), threading.Lock()
        self._parcels: list[Any] = []
        self._parcel_of: dict[Path, int] = {}
        self._shipped: dict[str, tuple[dict[int, Any], list[str]]] = {}

    def do(self, run: Run, job: Job, on_progress: OnProgress) -> Outcome:
        try:
            needs = _needs(run.scenario)
            parcels, opened = self._ship(run, job)
        except InputError as error:
            return Outcome(str(error))
        job.threads = needs["num_cpus"]
        recording = None
        if job.recording:
            folder = Path(job.recording)
            recording = mirror.packed(filter(Path.is_file, folder.iterdir()), folder)
        order = node.Order(self._sweep, version(), job, on_gpu=bool(needs["num_gpus"]))
        task = self._task.options(**needs).remote(msgspec.json.encode(order), parcels, recording)
        while not ray.wait([task], timeout=POLL_S)[0]:
            if self._is_closed:
                ray.cancel(task, force=True)
                return Outcome("it was interrupted")
        try:
            reply, results = ray.get(task)
        except RayError as error:
            return Outcome(f"Ray could not run it: {error}")
        if job.out:
            shutil.rmtree(job.out, ignore_errors=True)  # Of a local sweep that was stopped.
            mirror.unpack(results, Path(job.out))
        outcome = msgspec.json.decode(reply, type=Outcome)
        outcome.opened = sorted({*opened, *outcome.opened})
        return outcome

    def stop(self) -> None:
        self._is_closed = True
        self._here.stop()

    def close(self) -> None:
        self.stop()
        with contextlib.suppress(RayError):
            forget = ray.remote(num_cpus=0)(node.forget)
            places = (NodeAffinitySchedulingStrategy(one, soft=False) for one in _nodes())
            tasks = [forget.options(scheduling_strategy=at).remote(self._sweep) for at in places]
            ray.wait(tasks, num_returns=len(tasks), timeout=CLEAN_UP_S)
        if self._is_ours:
            ray.shutdown()

    def _ship(self, run: Run, job: Job) -> tuple[dict[int, Any], list[str]]:
        """Each file goes into Ray's object store once, and a node fetches what it lacks."""
        with self._lock:
            if run.arm.name not in self._shipped:
                opened = self._opened_by(job) if user_code(run.scenario) else []
                files = {*run.files, *filter(_may_leave, map(Path, opened))}
                if new := sorted(files - self._parcel_of.keys()):
                    self._parcel_of |= dict.fromkeys(new, len(self._parcels))
                    self._parcels.append(ray.put(mirror.packed(new)))
                numbers = {self._parcel_of[file] for file in files}
                self._shipped[run.arm.name] = {n: self._parcels[n] for n in numbers}, opened
            return self._shipped[run.arm.name]

    def _opened_by(self, job: Job) -> list[str]:
        """The user's code is loaded here first, to see which files it reads."""
        loading = Job(job.scenario, job.directory, job.contents, only_load=True)
        outcome = self._here.carry_out(loading, lambda _: None)
        if outcome.error is not None:
            raise InputError(outcome.error)
        return outcome.opened


def _connect(address: str) -> None:
    host, _, port = address.removeprefix("ray://").rpartition(":")
    if address != "auto" and not (host and port.isdecimal() and int(port) < 2**16):
        raise InputError(f'--ray: {address!r} should be the head\'s HOST:PORT, or "auto"')
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        if address != "auto":  # Ray itself would go on trying for minutes.
            socket.create_connection((host.strip("[]"), int(port)), CONNECT_TIMEOUT_S).close()
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, RuntimeError, ImportError, RayError) as error:
        raise InputError(f"--ray: could not join a cluster at {address}: {error}") from None
    if callable(on_sigterm) and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, on_sigterm)  # Ray has put its own in place.


def _nodes() -> dict[str, dict[str, float]]:
    """The resources of each living node."""
    listed = ray.nodes()  # type: ignore[no-untyped-call]
    return {one["NodeID"]: one["Resources"] for one in listed if one["Alive"]}


def _needs(scenario: Scenario) -> dict[str, int]:
    """Ray would wait for ever for what no node has."""
    device, nodes = scenario.train.device, _nodes().values()
    if device not in ("auto", "cpu", "cuda", "cuda:0"):
        raise InputError('train.device: Ray chooses the GPU of each run, so write "cuda"')
    has_gpus = any(one.get("GPU") for one in nodes)
    cpus, gpus = scenario.train.threads or 1, int(has_gpus if device == "auto" else device != "cpu")
    if not any(one.get("CPU", 0) >= cpus and one.get("GPU", 0) >= gpus for one in nodes):
        raise InputError(
            f"no node of the cluster has {cpus} CPU (train.threads) and {gpus} GPU (train.device)"
        )
    return {"num_cpus": cpus, "num_gpus": gpus}


def _may_leave(file: Path) -> bool:
    """A library may read the user's settings or keys, and those stay here."""
    return not str(file).startswith(f"{Path.home()}{os.sep}.")
