"""Finds a trace's files, and parses them once: the result is cached under their content."""

import contextlib
import glob
import hashlib
import json
import os
import tempfile
import time
import zipfile
from collections.abc import Sequence
from dataclasses import fields
from functools import cache, lru_cache
from pathlib import Path
from typing import TypeVar

import numpy as np

from bridge.cache import cache_folder
from bridge.errors import InputError
from ns3_scenarios.traces.recording import Samples
from ns3_scenarios.traces.settings import MAX_UAVS, ReadingSettings
from ns3_scenarios.traces.source import MAX_BYTES
from ns3_scenarios.traces.trace import Trace, natural_order

MAX_CACHE_BYTES, MAX_CACHED = 1_000_000_000, 500
SETTLED_S = 0.1
Reading = TypeVar("Reading", bound=ReadingSettings)


def find(patterns: Sequence[str], folder: Path) -> tuple[str, ...]:
    """Absolute paths. A file's own name is never taken for a glob: DJI's hold brackets."""
    found: dict[str, None] = {}
    for pattern in patterns:
        name = os.path.expanduser(pattern)  # noqa: PTH111, as Path's raises for an unknown user
        if os.path.isdir(folder / name):  # noqa: PTH112, as Path's raises for an overlong name
            raise InputError(f"mobility.files: {pattern!r} is a folder. Write {pattern}/*.")
        matches = [name]
        if not os.path.exists(folder / name) and "\0" not in name:  # noqa: PTH110
            matches = glob.glob(name, root_dir=folder, recursive=True)  # noqa: PTH207
        paths = [os.path.abspath(folder / match) for match in matches]  # noqa: PTH100
        paths = list(filter(os.path.isfile, paths))
        if not paths:
            raise InputError(f"mobility.files: there is no file {str(folder.absolute() / name)!r}")
        found |= dict.fromkeys(paths[place] for place in natural_order(paths))
    if len(found) > MAX_UAVS:
        raise InputError(f"mobility.files: {len(found):,} files, and the limit is {MAX_UAVS:,}")
    return tuple(found)


def pinned(settings: Reading, folder: Path) -> Reading:
    """With its files listed one by one, and their fingerprint recorded or checked."""
    files = find(settings.files or (), folder)
    digests = map(_digest, files)
    sha256 = hashlib.sha256("".join(digests).encode()).hexdigest()
    if settings.sha256 not in (None, sha256):
        raise InputError(
            f"mobility.sha256: the content of {', '.join(files):.200} has changed since this was "
            "recorded. Delete that key to run on the files as they now are."
        )
    return settings.model_copy(update={"files": files, "sha256": sha256})


def _digest(path: str) -> str:
    """A run asks several times. A file that changed just now may again, and keep its stamps."""
    try:
        stat = Path(path).stat()
        if stat.st_size > MAX_BYTES:
            raise InputError(f"{path}: a trace's file may hold at most {MAX_BYTES:,} bytes")
        is_settled = time.time() - max(stat.st_ctime, stat.st_mtime) > SETTLED_S
        stamps = stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
        return _hash(path, stamps if is_settled else object())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


@lru_cache(MAX_UAVS)
def _hash(path: str, _version: object) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def load(settings: ReadingSettings) -> Trace:
    if settings.sha256 is None:
        settings = pinned(settings, Path.cwd())
    choices = settings.model_dump_json(include=set(ReadingSettings.model_fields))
    key = hashlib.sha256(_code_digest() + choices.encode()).hexdigest()
    entry = cache_folder("traces") / f"{key}.npz"
    with contextlib.suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return _recall(entry)
    from ns3_scenarios.traces.joining import join

    trace = join([Path(file) for file in settings.files or ()], settings)
    pinned(settings, Path.cwd())  # A log that is still being written must not be cached.
    with contextlib.suppress(OSError):  # Without a cache it is only slower.
        _remember(trace, entry)
    return trace


@cache
def _code_digest() -> bytes:
    code = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    return hashlib.sha256(code).digest()


def _recall(entry: Path) -> Trace:
    with np.load(entry, allow_pickle=False) as stored:
        samples = Samples(*(stored[column.name] for column in fields(Samples)))
        facts = json.loads(stored["facts"].tobytes())
        return Trace(samples=samples, contacts=stored.get("contacts"), **facts)


def _remember(trace: Trace, entry: Path) -> None:
    facts = dict(vars(trace))
    arrays = vars(facts.pop("samples")) | {"contacts": facts.pop("contacts")}
    arrays["facts"] = np.frombuffer(json.dumps(facts).encode(), np.uint8)
    entry.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=entry.parent, delete=False) as draft:
        np.savez(draft, **{name: array for name, array in arrays.items() if array is not None})
    Path(draft.name).replace(entry)
    stats = {path: path.stat() for path in entry.parent.iterdir()}
    size = 0
    for count, path in enumerate(sorted(stats, key=lambda path: -stats[path].st_mtime)):
        size += stats[path].st_size
        if count and (size > MAX_CACHE_BYTES or count >= MAX_CACHED):
            path.unlink()
