"""The learners' state after a round, with what each batch until then gave, in one ZIP file.

The network and the agents are not in it. They are deterministic, so a resumed run plays them again.
"""

import contextlib
import os
import shutil
import tempfile
import zipfile
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from bridge.errors import InputError
from gl_agent.scores import Scores
from gl_agent.trainer import Facts, Kept

FORMAT = b"skygossip checkpoint 2"


class Entry(NamedTuple):
    """Of one batch."""

    events_digest: str
    """As the agents cut it."""
    awaited: list[Facts]
    scores: Scores | None
    """None for a pause."""


class Journal:
    """The entries up to the last finished round. They grow with the run, so a file holds them."""

    def __init__(self, folder: Path) -> None:
        self.file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115, as its owner closes it
        self.rounds = 0
        """Zero too once a write has failed."""
        self._of_open_round: list[Entry] = []

    def add(self, entry: Entry) -> None:
        self._of_open_round.append(entry)
        if entry.scores:
            self.rounds = 0
            self.file.write(msgspec.json.Encoder().encode_lines(self._of_open_round))
            self.file.flush()
            self.rounds, self._of_open_round = entry.scores.round, []


class _Index(NamedTuple):
    rounds: int
    states: list[Kept]
    """Without their tensors."""


def write_checkpoint(path: Path, journal: Journal, states: Iterable[Kept]) -> None:
    """The earlier one stays until this one is whole and on the disk."""
    draft, index = path.with_name(f".{path.name}"), []
    try:
        with draft.open("wb") as file:
            with zipfile.ZipFile(file, "w") as archive:
                archive.comment = FORMAT
                for number, kept in enumerate(states):
                    archive.writestr(f"{number}.safetensors", kept.tensors)
                    index.append(kept._replace(tensors=b""))
                archive.writestr("index.json", msgspec.json.encode(_Index(journal.rounds, index)))
                with archive.open("journal.jsonl", "w", force_zip64=True) as copy:
                    journal.file.seek(0)
                    shutil.copyfileobj(journal.file, copy)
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
            self.rounds, self._index = msgspec.json.decode(archive.read("index.json"), type=_Index)
        originals_last = sorted(enumerate(self._index), key=lambda one: not one[1].is_copy)
        self._number_of = {one.key: at for at, kept in originals_last for one in kept.versions}

    def entries(self) -> Generator[Entry, None, None]:
        with self._opened() as archive, archive.open("journal.jsonl") as lines:
            yield from map(msgspec.json.Decoder(Entry).decode, lines)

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
