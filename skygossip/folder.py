"""The layout of a run folder, and the care taken not to overwrite one."""

import contextlib
import datetime
import json
import os
import secrets
import shutil
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from bridge.errors import InputError
from skygossip.exported import drop_figures

FORMAT_VERSION = 1
SCENARIO, SUMMARY, MODELS, PCAP = "scenario.toml", "summary.json", "models", "pcap"
REPORT, CHECKPOINT = "report.html", "checkpoint.zip"
LOCK, DRAFT = ".lock", ".draft"
_WRITERS = 2
_WORTH_A_WRITER_BYTES = 1 << 20

TABLES = {
    "rounds": "round,time_s,uav,accessible,loss,accuracy,present,ready_s",
    "transfers": "transfer,src,dst,start_s,end_s,bytes,delivered_bytes,outcome,deadline_s,"
    "transport,transmission,resumes,airtime_s",
    "merges": "time_s,uav,transfer,weight,staleness_s",
    "swarm": "round,time_s,accessible_uavs,consensus_distance,drift,accessible_distance,"
    "inaccessible_distance,optimum_distance,staleness_s,sent_bytes,delivered_bytes,"
    "merged_bytes,flight_j,compute_j,radio_j",
    "energy": "round,time_s,uav,flight_j,compute_j,radio_j,charge_j,battery,compute_s,transmit_s,"
    "receive_s,idle_s,sleep_s",
    "switches": "time_s,uav,to",
    "meters": "time_s,uav,transmit_s,receive_s",
    "chunks": "transfer,arrived",
    "sightings": "time_s,uav,peer,heard_s,signal_dbm,x_m,y_m,z_m,east_mps,north_mps,up_mps",
    "contacts": "uav,peer,up_s,down_s,censored",
    "trajectories": "time_s,uav,x_m,y_m,z_m",
    "outages": "uav,start_s,end_s",
    "shards": "uav,label,samples",
}
LATER_COLUMNS = {"ready_s": "time_s"}
"""What an older folder lacks, and the column that held it there."""
OUT_OF_DATE_ON_RESUME = (
    REPORT,
    *(f"{MODELS}/uav-*.safetensors", f"{MODELS}/.uav-*.safetensors"),
)
WRITTEN_BY_A_RUN = (
    *(CHECKPOINT, f"{PCAP}/uav-*.pcap", *OUT_OF_DATE_ON_RESUME),
    *(f"{table}.csv" for table in TABLES),
)


def model_path(folder: Path, uav: int) -> Path:
    return folder.joinpath(MODELS, f"uav-{uav}.safetensors")


def table_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for name in TABLES for path in folder.glob(f"{name}.csv"))


def choose(out: str | os.PathLike[str] | None, *, overwrite: bool) -> Path:
    """Where the run will go. It refuses early, but creates and deletes nothing."""
    if out is None:
        return Path("runs", f"{datetime.datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}")
    try:
        folder = Path(out).expanduser()
        if not folder.exists() or all(one.name in (LOCK, DRAFT) for one in folder.iterdir()):
            return folder
    except (OSError, RuntimeError) as error:
        raise InputError(f"{out}: can't be the run's folder: {error}") from None
    if not ((folder / SUMMARY).exists() and (folder / SCENARIO).exists()):
        raise InputError(f"{folder}: this folder is not empty. Choose another.")
    if not overwrite:
        raise InputError(f"{folder}: a result is there. Choose another folder, or --overwrite it.")
    return folder


@contextlib.contextmanager
def hold(folder: Path, by: str = "run") -> Iterator[None]:
    """Makes the folder ours for the block. Of two that try at once, one is refused."""
    with contextlib.ExitStack() as held:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(folder / LOCK, blocking=False))
            held.callback(_remove_lock_file, folder / LOCK)
        except Timeout:
            raise InputError(f"{folder}: another {by} is writing to this folder") from None
        except OSError as error:
            raise InputError(f"{folder}: can't be the {by}'s folder: {error}") from None
        yield


@contextlib.contextmanager
def draft_in(folder: Path) -> Iterator[Path]:
    draft = folder / DRAFT
    # Of a run that was killed. Later, the learner's thread may be writing a checkpoint of ours.
    shutil.rmtree(draft, ignore_errors=True)
    (folder / f".{CHECKPOINT}").unlink(missing_ok=True)
    draft.mkdir()
    try:
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def publish(draft: Path, folder: Path, *, is_resumed: bool) -> None:
    """Makes the folder that of the draft's run. Its tables are the caller's to move."""
    if not is_resumed:
        (folder / CHECKPOINT).unlink(missing_ok=True)  # First, as it would pass for this run's.
    for name in (SUMMARY, SCENARIO):
        (draft / name).replace(folder / name)
    for pattern in OUT_OF_DATE_ON_RESUME if is_resumed else WRITTEN_BY_A_RUN:
        for path in folder.glob(pattern):
            path.unlink()
    drop_figures(folder)


def make_durable(folder: Path) -> None:
    """A checkpoint is dropped only once what replaces it is on the disk."""
    if (folder / CHECKPOINT).exists():
        for path in (path for pattern in WRITTEN_BY_A_RUN for path in folder.glob(pattern)):
            with path.open("ab") as file:
                os.fsync(file.fileno())


def _remove_lock_file(path: Path) -> None:
    with contextlib.suppress(OSError):  # Windows won't while it is open, and does so afterwards.
        path.unlink()


def write_summary(folder: Path, summary: dict[str, Any]) -> None:
    text = json.dumps(summary, indent=2, allow_nan=False) + "\n"
    replace_file(folder / SUMMARY, text.encode())


def write_models(folder: Path, files: Iterable[tuple[int, bytes]]) -> None:
    """A large one is written while the next is made, and only a few are held at once."""
    (folder / MODELS).mkdir(exist_ok=True)
    writing = deque[Future[None]]()
    with ThreadPoolExecutor(_WRITERS) as writers:
        for uav, content in files:
            if len(content) < _WORTH_A_WRITER_BYTES:
                replace_file(model_path(folder, uav), content)
                continue
            writing.append(writers.submit(replace_file, model_path(folder, uav), content))
            if len(writing) > _WRITERS:
                writing.popleft().result()
    for written in writing:
        written.result()


def replace_file(path: Path, content: bytes) -> None:
    """A reader sees the old file or the new one, never a part."""
    draft = path.with_name(f".{path.name}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
