"""A Ray node's side of a sweep. A task hands its job to a warm worker, as a local sweep does."""

import contextlib
import shutil
import socket
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import ray
from filelock import FileLock

from skygossip.inputs import version
from skygossip.studies import mirror
from skygossip.studies.crew import LocalCrew
from skygossip.studies.jobs import Job, Outcome


class Order(msgspec.Struct):
    sweep: str
    version: str
    job: Job
    on_gpu: bool


def carry_out(
    encoded: bytes, parcels: dict[int, Any], recording: bytes | None
) -> tuple[bytes, bytes]:
    """Gives the outcome, and the run's folder."""
    order = msgspec.json.decode(encoded, type=Order)
    if order.version != version():
        problem = f"{socket.gethostname()} has Skygossip {version()}, and not {order.version}"
        return msgspec.json.encode(Outcome(problem)), mirror.packed([])
    home, job = _home(order.sweep), order.job
    home.mkdir(mode=0o700, exist_ok=True)
    job.mirror = str(_with_files(home, parcels))
    with tempfile.TemporaryDirectory(dir=home) as scratch:
        out = Path(scratch, "out", Path(job.out or "").name)
        job.out = job.out and str(out)
        if recording:
            job.recording = str(mirror.unpack(recording, Path(scratch, "recording")))
        with contextlib.ExitStack() as stack:
            # A warm worker would hold on to a GPU that Ray has given to another task.
            crew = (
                stack.enter_context(contextlib.closing(LocalCrew(1))) if order.on_gpu else _warm()
            )
            outcome = crew.carry_out(job, lambda _: None)
        outcome.opened = [one.removeprefix(job.mirror) for one in outcome.opened]
        outcome.error = outcome.error and outcome.error.replace(job.mirror, "")
        return msgspec.json.encode(outcome), mirror.packed(
            filter(Path.is_file, out.rglob("*")), out
        )


def forget(sweep: str) -> None:
    shutil.rmtree(_home(sweep), ignore_errors=True)


@cache
def _warm() -> LocalCrew:
    return LocalCrew(1)


def _home(sweep: str) -> Path:
    return Path(tempfile.gettempdir(), f"skygossip-sweep-{sweep}")


def _with_files(home: Path, parcels: dict[int, Any]) -> Path:
    """The node's one copy of the user's files."""
    for number, parcel in parcels.items():
        with FileLock(home / f"{number}.lock"):
            if not (unpacked := home / f"{number}.unpacked").exists():
                mirror.unpack(ray.get(parcel), home / "files")
                unpacked.touch()
    return home / "files"
