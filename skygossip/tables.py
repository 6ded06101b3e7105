"""A run's CSV files, written and read. Within a run UAVs are numbers; here they get their names."""

import contextlib
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from bridge.errors import InputError
from ns3_scenarios.traces.tables.names import as_cell
from skygossip.folder import LATER_COLUMNS, TABLES

if TYPE_CHECKING:
    import pandas as pd

NODES = ("uav", "peer", "src", "dst")
UNITS = ("_s", "_m", "_mps", "_dbm", "_j", "_distance")
FRACTIONS = ("loss", "accuracy", "weight", "drift")
WORDS = ("outcome", "transport", "arrived", "to")


def node_names(names: Sequence[str] | None, *, has_station: bool) -> list[str] | None:
    """A trace's names, and then one for the ground station that no UAV has."""
    if names is None or not has_station:
        return None if names is None else list(names)
    if are_numbers(names):
        return [*names, str(max(map(int, names)) + 1)]
    station = "station"
    while station in names:
        station = f"_{station}"
    return [*names, station]


def are_numbers(names: Sequence[str]) -> bool:
    return all(name.isascii() and name.isdigit() and as_cell(name) == name for name in names)


class Table:
    """A CSV file of numbers, fixed words and UAVs.

    Rows go through msgspec's JSON, whose floats are also the shortest that read back exactly.
    The csv module takes five times as long, which is more than a small model's simulation.
    """

    def __init__(
        self, folder: Path, name: str, files: contextlib.ExitStack, names: Sequence[str] | None
    ) -> None:
        self._path = folder / f"{name}.csv"
        self._file = self._path.open("xb")
        files.callback(lambda: self._file.close())
        self._file.write(f"{TABLES[name]}\n".encode())
        self._encoder = msgspec.json.Encoder()
        self._cells = {b"%d" % node: as_cell(one).encode() for node, one in enumerate(names or ())}
        self._named = [at for at, one in enumerate(TABLES[name].split(",")) if one in NODES]

    def add(self, rows: Iterable[tuple[float | str | None, ...]]) -> None:
        lines = self._encoder.encode_lines(rows).translate(None, b'[]"').replace(b"null", b"")
        if self._cells and self._named:
            lines = b"".join(map(self._with_names, lines.splitlines()))
        self._file.write(lines)

    def flush(self) -> None:
        self._file.flush()

    def move_to(self, folder: Path) -> None:
        self._file.close()  # Windows moves no open file.
        self._path = self._path.replace(folder / self._path.name)
        self._file = self._path.open("ab")

    def _with_names(self, line: bytes) -> bytes:
        cells = line.split(b",")
        for at in self._named:
            cells[at] = self._cells[cells[at]]
        return b",".join(cells) + b"\n"


def whole_lines(folder: Path, name: str, *, is_complete: bool) -> bytes:
    """A kill or a full disk can cut a table's last line short, or come before its first."""
    path = folder / f"{name}.csv"
    if is_complete:
        return path.read_bytes()
    text = path.read_bytes() if path.exists() else b""
    return text[: text.rfind(b"\n") + 1] or f"{TABLES[name]}\n".encode()


def read_table(
    folder: Path, name: str, names: Sequence[str] | None, *, is_complete: bool
) -> "pd.DataFrame":
    import pandas as pd

    path, columns = folder / f"{name}.csv", TABLES[name].split(",")
    are_text = names is not None and not are_numbers(names)
    types = {column: _type_of(column) for column in columns}
    if name == "trajectories":  # A contact trace's has peers in some rows.
        types["peer"] = "Int64"
    if are_text:
        types |= dict.fromkeys(NODES, "str")
    try:
        text = path if is_complete else io.BytesIO(whole_lines(folder, name, is_complete=False))
        table = pd.read_csv(text, dtype=types, keep_default_na=False, na_values=[""])
        if missing := [one for one in columns if one not in (*table, *LATER_COLUMNS)]:
            raise ValueError(f"it has no column {missing[0]}")
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: this is not the table that a run wrote: {error}") from None
    for column in table.columns.intersection(list(NODES)) if are_text else ():
        table[column] = table[column].str.removeprefix("'")
    return table


def _type_of(column: str) -> str:
    if column.endswith(UNITS) or column in FRACTIONS:
        return "float64"
    return {"resumes": "Int64"}.get(column, "str" if column in WORDS else "int64")
