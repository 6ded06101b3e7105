"""The layout of a run folder, and the care taken not to overwrite one."""

import contextlib
import datetime
import json
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from bridge.errors import InputError

FORMAT_VERSION = 1
SCENARIO, SUMMARY, MODELS, PCAP = "scenario.toml", "summary.json", "models", "pcap"
REPORT = "report.html"

TABLES = {
    "rounds": "round,time_s,uav,accessible,loss,accuracy,present",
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
WRITTEN_BY_A_RUN = (
    *(SUMMARY, SCENARIO, REPORT, *(f"{table}.csv" for table in TABLES)),
    *(f"{MODELS}/uav-*.safetensors", f"{PCAP}/uav-*.pcap"),
)


def model_path(folder: Path, uav: int) -> Path:
    return folder / MODELS / f"uav-{uav}.safetensors"


def choose(out: str | os.PathLike[str] | None, *, overwrite: bool) -> Path:
    """Where the run will go. It refuses early, but creates and deletes nothing."""
    if out is None:
        return Path("runs", f"{datetime.datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}")
    try:
        folder = Path(out).expanduser()
        if not folder.exists() or not any(folder.iterdir()):
            return folder
    except (OSError, RuntimeError) as error:
        raise InputError(f"{out}: can't be the run's folder: {error}") from None
    if not ((folder / SUMMARY).exists() and (folder / SCENARIO).exists()):
        raise InputError(f"{folder}: this folder is not empty. Choose another.")
    if not overwrite:
        raise InputError(f"{folder}: a result is there. Choose another folder, or --overwrite it.")
    return folder


@contextlib.contextmanager
def claim(folder: Path, scenario_toml: str, *, overwrite: bool) -> Iterator[None]:
    """Makes the folder this run's for the block. Of two runs that try at once, one is refused."""
    lock = FileLock(folder / ".lock", blocking=False)
    with contextlib.ExitStack() as held:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            held.enter_context(lock)
            held.callback(_remove_lock_file, folder / ".lock")
            for pattern in WRITTEN_BY_A_RUN if overwrite else ():
                for path in folder.glob(pattern):
                    path.unlink()
            with (folder / SCENARIO).open("x", encoding="utf-8") as file:
                file.write(scenario_toml)
        except Timeout:
            raise InputError(f"{folder}: another run is writing to this folder") from None
        except OSError as error:
            raise InputError(f"{folder}: can't be the run's folder: {error}") from None
        yield


def _remove_lock_file(path: Path) -> None:
    with contextlib.suppress(OSError):  # Windows won't while it is open, and does so afterwards.
        path.unlink()


def write_summary(folder: Path, summary: dict[str, Any]) -> None:
    text = json.dumps(summary, indent=2, allow_nan=False) + "\n"
    replace_file(folder / SUMMARY, text.encode())


def replace_file(path: Path, content: bytes) -> None:
    """A reader sees the old file or the new one, never a part."""
    draft = path.with_name(f".{path.name}")
    draft.write_bytes(content)
    draft.replace(path)
