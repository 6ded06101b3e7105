"""The learners' state after a round, with what each batch until then gave, in one ZIP file.

The network and the agents are not in it. They are deterministic, so a resumed run plays them again.
"""

import contextlib
import os
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from bridge.errors import InputError
from gl_agent.scores import Scores
from gl_agent.trainer import Facts, Kept

FORMAT = b"skygossip checkpoint 1"


class Entry(NamedTuple):
    """Of one batch."""

    events_digest: str
    """As the agents cut it."""
    awaited: list[Facts]
    scores: Scores | None
    """None for a pause."""


def write_checkpoint(path: Path, journal: list[msgspec.Raw], states: Iterable[Kept]) -> None:
    """The earlier one stays until this one is whole and on the disk."""
    draft, index = path.with_name(f".{path.name}"), []
    try:
        with draft.open("wb") as file:
            with zipfile.ZipFile(file, "w") as archive:
                archive.comment = FORMAT
                for number, kept in enumerate(states):
                    archive.writestr(f"{number}.safetensors", kept.tensors)
                    index.append(kept._replace(tensors=b""))
                archive.writestr("index.msgpack", msgspec.msgpack.encode(index))
                archive.writestr("journal.msgpack", msgspec.msgpack.encode(journal))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class Checkpoint:
    def __init__(self, path: Path) -> None:
        self._path = path
        with self._opened() as archive:
            if archive.comment != FORMAT:
                raise ValueError("another version of Skygossip wrote it")
            if damaged := archive.testzip():
                raise ValueError(f"{damaged} in it is damaged")
            self.journal = msgspec.msgpack.decode(archive.read("journal.msgpack"), type=list[Entry])
            self._index = msgspec.msgpack.decode(archive.read("index.msgpack"), type=list[Kept])
        self.rounds = sum(entry.scores is not None for entry in self.journal)
        originals_last = sorted(enumerate(self._index), key=lambda one: not one[1].is_copy)
        self._number_of = {one.key: at for at, kept in originals_last for one in kept.versions}

    def shelf(self, keys: Iterable[int]) -> Iterator[Kept]:
        with self._opened() as archive:
            for number in sorted({self._number_of[key] for key in keys if key in self._number_of}):
                kept = self._index[number]
                yield kept._replace(
                    versions=[one for one in kept.versions if self._number_of[one.key] == number],
                    tensors=archive.read(f"{number}.safetensors"),
                )

    @contextlib.contextmanager
    def _opened(self) -> Iterator[zipfile.ZipFile]:
        try:
            with zipfile.ZipFile(self._path) as archive:
                yield archive
        except Exception as error:  # zipfile has a dozen kinds for a damaged file.
            raise InputError(
                f"{self._path}: {error}. Without this file, the run resumes from its start."
            ) from None
