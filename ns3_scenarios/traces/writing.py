"""Flights as trajectories.csv, which reads back as exactly the same flights."""

import itertools
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import msgspec
import numpy as np

from bridge.units import SECOND_NS, to_s
from ns3_scenarios.flights import Flights
from ns3_scenarios.traces.recording import STATION, Samples
from ns3_scenarios.traces.tables.names import as_cell, as_cells
from ns3_scenarios.traces.thinning import is_dense
from ns3_scenarios.traces.tidying import would_be_steadied

__all__ = ["as_cell", "while_present", "write_trajectories"]

HEADER = "time_s,uav,x_m,y_m,z_m"
ROWS_AT_ONCE = 100_000


def write_trajectories(flights: Flights, file: BinaryIO) -> None:
    """The ground station has no row. docs/traces.md explains the columns that some flights add."""
    cells = [cell.encode() for cell in as_cells(list(map(flights.name, range(flights.flying))))]
    if flights.links is not None:
        file.write(f"{HEADER},peer,until_s\n".encode())
        file.writelines(_contact_rows(flights, cells))
        return
    samples = while_present(flights)
    columns = {"time_s": samples.time_ns / SECOND_NS}
    columns |= dict(zip(("x_m", "y_m", "z_m"), samples.place.T, strict=True))
    if not (samples.present | (samples.is_last & ~samples.is_first)).all():
        columns["present"] = samples.present.astype(int)
    if samples.parked.any():
        columns["parked"] = samples.parked.astype(int)
    if is_dense(samples).any() or samples.parked.any() or would_be_steadied(samples):
        columns["exact"] = np.ones(len(samples), int)
    if flights.uavs > flights.flying:
        for role, metres in zip(STATION, flights.position_m[-1], strict=True):
            columns[f"{role}_m"] = np.full(len(samples), metres)
    file.write(",".join([HEADER, *list(columns)[4:]]).encode() + b"\n")
    for start in range(0, len(samples), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        times, *rest = (column[rows].tolist() for column in columns.values())
        names = [cells[uav] for uav in samples.uav[rows].tolist()]
        lines = zip(_figures(zip(times)), names, _figures(zip(*rest, strict=True)), strict=True)
        file.write(b"\n".join(map(b",".join, lines)) + b"\n")


def _figures(rows: Iterable[tuple[float, ...]]) -> list[bytes]:
    """msgspec's floats are the shortest that read back exactly, at five times repr's speed."""
    return msgspec.json.Encoder().encode_lines(rows).translate(None, b"[]").splitlines()


def while_present(flights: Flights) -> Samples:
    """The flying UAVs' waypoints, without those that only hold an absent one in place."""
    rows = slice(flights.first[flights.flying])
    samples = Samples.of(flights.uav[rows], flights.time_ns[rows], flights.position_m[rows])
    samples.present = ~samples.is_last
    for uav in flights.absences:
        own = slice(flights.first[uav], flights.first[uav + 1])
        samples.present[own] &= flights.is_present(uav, samples.time_ns[own])
    samples.parked = flights.is_parked[rows] & samples.present
    keep = samples.present | np.roll(samples.present, 1)
    # A last row stands for a UAV that is never there, or for an end at which none is.
    lasts = np.flatnonzero(samples.is_last)
    keep[lasts[np.bincount(samples.uav, keep) == 0]] = True
    keep[lasts[0]] |= not keep[lasts].any()
    return samples[keep]


def _contact_rows(flights: Flights, cells: list[bytes]) -> Iterator[bytes]:
    for cell in cells:
        yield b"0.0,%s,,,,,%r\n" % (cell, to_s(flights.end_ns))
    for (uav, peer), spells in (flights.links or {}).items():
        for up_ns, down_ns in itertools.islice(itertools.pairwise(spells), 0, None, 2):
            yield b"%r,%s,,,,%s,%r\n" % (to_s(up_ns), cells[uav], cells[peer], to_s(down_ns))
