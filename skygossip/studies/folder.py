"""The layout of a study's folder. It holds JSON, tables and run folders, and nothing is pickled."""

import os
from pathlib import Path
from typing import Any, Literal

import msgspec

from bridge.errors import InputError
from skygossip.folder import REPORT, SUMMARY, replace_file
from skygossip.paths import in_full

FORMAT_VERSION = 1
MANIFEST, STAMP, OUTPUT = "study.json", "stamp.json", "output.txt"
SUPERSEDED, UNFINISHED = "superseded", ".unfinished"
DERIVED = (
    *("results.csv", "summary.csv", "differences.csv"),
    *("summary.md", "summary.tex", REPORT),
)


class ListedArm(msgspec.Struct):
    name: str
    values: dict[str, Any]
    """Of the study's varied keys."""
    folders: list[str]
    """One for each seed."""
    fingerprints: list[str]


class Manifest(msgspec.Struct):
    """What the folder will hold once every run has finished."""

    format_version: int
    version: str
    study: dict[str, Any]
    arms: list[ListedArm]


class Stamp(msgspec.Struct):
    """In each run's folder: what it was made from, and how it ended."""

    fingerprint: str
    status: Literal["complete", "failed"]
    error: str | None = None
    opened: dict[str, str] = {}
    """The digests of further files that the user's code read."""


def is_study(folder: str | os.PathLike[str]) -> bool:
    return os.path.isfile(in_full(folder) / MANIFEST)  # noqa: PTH113


def read_manifest(folder: Path) -> Manifest:
    try:
        table = msgspec.json.decode((folder / MANIFEST).read_bytes())
        if table["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder} was written by a newer Skygossip. Upgrade to open it.")
        return msgspec.convert(table, Manifest)
    except (OSError, ValueError, LookupError, TypeError, msgspec.MsgspecError) as error:
        raise InputError(f"{folder} is not a study's folder: {MANIFEST}: {error}") from None


def read_stamp(run_folder: Path) -> Stamp | None:
    try:
        return msgspec.json.decode((run_folder / STAMP).read_bytes(), type=Stamp)
    except (OSError, msgspec.MsgspecError):
        return None


def read_summary(run_folder: Path) -> dict[str, Any] | None:
    """Of a complete run."""
    try:
        summary = msgspec.json.decode((run_folder / SUMMARY).read_bytes(), type=dict[str, Any])
    except (OSError, msgspec.MsgspecError):
        return None
    return summary if summary.get("status") == "complete" else None


def write_json(path: Path, content: msgspec.Struct) -> None:
    replace_file(path, msgspec.json.format(msgspec.json.encode(content)) + b"\n")
