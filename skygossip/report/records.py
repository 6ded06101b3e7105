"""A run's tables as NumPy columns, up to its last finished round.

pandas takes longer to import than a short run's whole report takes to write.
"""

import csv
import io
import math
import warnings
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from bridge.errors import InputError
from bridge.messages import Outcome
from bridge.units import NEVER_NS, SECOND_NS
from ns3_scenarios.flights import Floats, Ints
from skygossip.folder import LATER_COLUMNS
from skygossip.tables import whole_lines

if TYPE_CHECKING:
    from skygossip.result import Result

OUTCOMES: tuple[str, ...] = get_args(Outcome)
DELIVERED = OUTCOMES.index("delivered")
TRANSPORTS = ("reliable", "best-effort", "broadcast")
WHOLE, PART, NOTHING = range(3)
"""What a transfer left its receiver to merge."""
SWITCHES = ("on", "asleep", "battery")
WORDS = {"outcome": OUTCOMES, "transport": TRANSPORTS, "to": SWITCHES}
MAY_BE_EMPTY = ("loss", "accuracy", "consensus_distance", "optimum_distance", "charge_j")

Columns: TypeAlias = dict[str, NDArray[Any]]
Flags: TypeAlias = NDArray[np.bool_]


class Spans(NamedTuple):
    """Each from its start to just before its end."""

    node: Ints
    start_ns: Ints
    end_ns: Ints

    def where(self, chosen: Flags) -> "Spans":
        return Spans(*(column[chosen] for column in self))


def joined(*spans: Spans) -> Spans:
    return Spans(*map(np.concatenate, zip(*spans, strict=True)))


def rows_of(table: Columns, chosen: Flags | Ints) -> Columns:
    return {name: column[chosen] for name, column in table.items()}


def _by_uav(table: Columns) -> Columns:
    return rows_of(table, np.lexsort((table["time_ns"], table["uav"])))


class Records:
    """Nodes and words are numbers here, and times are in ns. Tables are read when first used."""

    def __init__(self, result: "Result") -> None:
        self.folder, self.summary, self.scenario = result.folder, result.summary, result.scenario
        self.uavs: int = self.summary["uavs"]
        self.nodes = self.uavs + self.scenario.gossip.has_station
        self.names: list[str] = self.summary["names"] or list(map(str, range(self.nodes)))
        self.round_ns = self.scenario.gossip.round_ns

    @cached_property
    def rounds(self) -> int:
        """The tables say more than the summary of a run that was killed, or is still going."""
        if self.summary["status"] == "complete":
            return int(self.summary["rounds"])
        rows = min(len(self._scores["uav"]), len(self._ledger["uav"]))
        return min(len(self._swarm["round"]), rows // self.uavs)

    @property
    def was_closed(self) -> bool:
        """If not, contacts.csv lacks the contacts that were still up."""
        return bool(self.summary["rounds"] >= self.rounds)

    @property
    def end_ns(self) -> int:
        return self.rounds * self.round_ns

    @cached_property
    def swarm(self) -> Columns:
        return rows_of(self._swarm, self._in_order(self._swarm["round"] - 1, self.rounds, "swarm"))

    @cached_property
    def scores(self) -> Columns:
        """Each column as rounds × UAVs."""
        return self._by_round(self._scores, "rounds")

    @cached_property
    def ledger(self) -> Columns:
        """Each column as rounds × UAVs."""
        return self._by_round(self._ledger, "energy")

    @cached_property
    def evaluated(self) -> Ints:
        """The rounds with an accuracy, counted from 0."""
        return np.flatnonzero(~np.isnan(self.scores["accuracy"]).all(axis=1))

    @cached_property
    def transfers(self) -> Columns:
        wanted = "src dst start_s end_s bytes delivered_bytes outcome transport"
        table = self._read("transfers", wanted)
        if self.summary["status"] == "complete":
            self._expect(len(table["src"]) == sum(self.summary["transfers"].values()), "transfers")
        # A round's end still belongs to it, as in swarm.csv.
        table["round"] = np.maximum(table["start_ns"], table["end_ns"] - 1) // self.round_ns
        in_chunks = table["transport"] != TRANSPORTS.index("reliable")
        has_a_part = in_chunks & (table["delivered_bytes"] > 0)
        table["yield"] = np.select(
            [table["outcome"] == DELIVERED, has_a_part], [WHOLE, PART], NOTHING
        )
        return rows_of(table, table["round"] < self.rounds)

    @cached_property
    def contacts(self) -> Columns:
        return self._read("contacts", "uav peer up_s down_s")

    @cached_property
    def shards(self) -> Columns:
        return self._read("shards", "uav samples")

    @cached_property
    def outages(self) -> Spans:
        return Spans(*self._read("outages", "uav start_s end_s").values())

    @cached_property
    def waypoints(self) -> Columns | None:
        """In order of UAV and time. A contact trace has none."""
        with (self.folder / "trajectories.csv").open("rb") as file:
            header = file.readline()
        if b"peer" in header:
            return None
        present = " present" * (b"present" in header)
        return _by_uav(self._read("trajectories", f"uav time_s x_m y_m{present}"))

    @cached_property
    def absences(self) -> Spans:
        """Before a UAV's first waypoint, after its last, and from one that says so."""
        if (points := self.waypoints) is None:
            return Spans(*np.zeros((3, 0), np.int64))
        uav, time_ns = points["uav"], points["time_ns"]
        is_first, is_last = np.diff(uav, prepend=-1) != 0, np.diff(uav, append=-1) != 0
        leaves = is_last | (points.get("present", 1) == 0)
        spans = joined(
            Spans(uav, np.zeros_like(time_ns), time_ns).where(is_first),
            Spans(uav, time_ns, np.where(is_last, NEVER_NS, np.roll(time_ns, -1))).where(leaves),
        )
        return spans.where((spans.start_ns < spans.end_ns) & (spans.start_ns < self.end_ns))

    def switched(self, to: str) -> Spans:
        """When a radio was asleep, or its UAV had left for its battery."""
        table = self._switches
        uav, time_ns = table["uav"], table["time_ns"]
        until_ns = np.where(np.diff(uav, append=-1) != 0, NEVER_NS, np.roll(time_ns, -1))
        return Spans(uav, time_ns, until_ns).where(table["to"] == SWITCHES.index(to))

    def tally(self, rounds: Ints, nodes: Ints) -> Ints:
        """How often each pair occurs, as rounds × UAVs."""
        within = (nodes < self.uavs) & (rounds < self.rounds)
        cells = rounds[within] * self.uavs + nodes[within]
        return np.bincount(cells, minlength=self.rounds * self.uavs).reshape(-1, self.uavs)

    def touching(self, spans: Spans, from_ns: int, to_ns: int) -> Flags:
        """As rounds × UAVs: whether a span touches this part of the round, with both its ends."""
        first = (-((to_ns - spans.start_ns) // self.round_ns)).clip(0)
        after = np.maximum(first, -((from_ns - spans.end_ns) // self.round_ns))
        return np.cumsum(self.tally(first, spans.node) - self.tally(after, spans.node), axis=0) > 0

    @cached_property
    def _swarm(self) -> Columns:
        wanted = "round sent_bytes merged_bytes flight_j compute_j radio_j"
        return self._read("swarm", f"{wanted} consensus_distance optimum_distance")

    @cached_property
    def _scores(self) -> Columns:
        return self._read("rounds", "round uav accessible loss accuracy present ready_s")

    @cached_property
    def _ledger(self) -> Columns:
        states = "compute_s transmit_s receive_s idle_s sleep_s"
        return self._read("energy", f"round uav compute_j radio_j charge_j {states}")

    @cached_property
    def _switches(self) -> Columns:
        return _by_uav(self._read("switches", "uav time_s to"))

    def _by_round(self, table: Columns, name: str) -> Columns:
        cells = (table["round"] - 1) * self.uavs + table["uav"]
        order = self._in_order(cells, self.rounds * self.uavs, name)
        return {key: column[order].reshape(-1, self.uavs) for key, column in table.items()}

    def _in_order(self, places: Ints, count: int, name: str) -> Ints:
        order = np.argsort(places, kind="stable")[:count]
        self._expect(np.array_equal(places[order], np.arange(count)), name)
        return order

    def _expect(self, is_whole: bool, name: str) -> None:
        if not is_whole:
            raise InputError(
                f"{self.folder / name}.csv: rows that the run wrote are missing or doubled"
            )

    def _read(self, name: str, wanted: str) -> Columns:
        path, names = self.folder / f"{name}.csv", wanted.split()
        try:
            text = whole_lines(self.folder, name, is_complete=self.summary["status"] == "complete")
            file = io.TextIOWrapper(io.BytesIO(text), encoding="utf-8-sig", newline="")
            header = next(csv.reader(file), names)
            names = [one if one in header else LATER_COLUMNS.get(one, one) for one in names]
            if missing := [one for one in names if one not in header]:
                raise ValueError(f"its first line, split at commas, has no column {missing[0]}")
            readers: Any = {header.index(one): read for one in names if (read := self._reader(one))}
            with warnings.catch_warnings(action="ignore"):  # A table may well have no rows.
                cells = np.loadtxt(
                    file,
                    delimiter=",",
                    quotechar='"',
                    comments=None,
                    usecols=list(map(header.index, names)),
                    converters=readers,
                    ndmin=2,
                )
        except (OSError, ValueError) as error:
            raise InputError(f"{path}: this is not the table that a run wrote: {error}") from None
        return dict(map(_typed, wanted.split(), cells.reshape(-1, len(names)).T))

    def _reader(self, column: str) -> Callable[[str], float] | None:
        if column in ("uav", "peer", "src", "dst"):
            marked = {f"'{name}": node for node, name in enumerate(self.names)}
            return ({name: node for node, name in enumerate(self.names)} | marked).__getitem__
        if column in WORDS:
            return WORDS[column].index
        return (lambda cell: float(cell) if cell else math.nan) if column in MAY_BE_EMPTY else None


def _typed(name: str, column: Floats) -> tuple[str, NDArray[Any]]:
    if name.endswith("_s"):
        return f"{name[:-2]}_ns", np.rint(column * SECOND_NS).astype(np.int64)
    is_real = name.endswith(("_j", "_m")) or name in MAY_BE_EMPTY
    return name, column.copy() if is_real else column.astype(np.int64)
