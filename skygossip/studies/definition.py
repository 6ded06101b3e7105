"""A study as its author writes it, and the arms that follow from that."""

import itertools
import json
import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bridge.errors import InputError

MAX_ARMS, MAX_RUNS, MAX_NAME = 10_000, 100_000, 200
NAMED = "arms"
"""The factor that the named arms make up. Each key of the grid is another."""


@dataclass(frozen=True)
class Arm:
    """One point of a study, which is run once for each seed."""

    name: str
    levels: dict[str, str]
    """For each factor, the level that this arm has."""
    changes: dict[str, Any]
    """The keys that it sets beyond the study's `set`."""


@dataclass
class Study:
    """Every named arm, at every point of the grid, for every seed."""

    scenario: str | os.PathLike[str] = "quickstart"
    seeds: Iterable[int] | None = None
    """The scenario's own, unless set."""
    set: Mapping[str, Any] = field(default_factory=dict)
    grid: Mapping[str, Any] = field(default_factory=dict)
    arms: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    name: str = "study"
    file: Path | None = None
    """Where it was read from. Relative paths start there, or else at the working directory."""

    def __post_init__(self) -> None:
        if not (self.scenario and isinstance(self.scenario, str | os.PathLike)):
            raise InputError(f"scenario: should be a path or a preset; it is {self.scenario!r:.80}")
        self.scenario, self.name = os.fspath(self.scenario), _name(self.name, "name")
        self.seeds = None if self.seeds is None else _seeds(self.seeds)
        self.set = dotted(self.set, "set")
        self.grid = {key: _levels(key, given) for key, given in dotted(self.grid, "grid").items()}
        if not isinstance(self.arms, Mapping):
            raise InputError("arms: write each as a table of its own, [arms.NAME]")
        self.arms = {
            _name(name, "arms"): dotted(keys, f"arms.{name}") for name, keys in self.arms.items()
        }
        for name, keys in self.arms.items():
            if both := keys.keys() & self.grid.keys():
                raise InputError(f"arms.{name}: {min(both)} is in the grid too. Keep one of them.")
        arms = max(1, len(self.arms)) * math.prod(map(len, self.grid.values()))
        runs = arms * len(self.seeds or [0])
        for what, size, limit in (("arms", arms, MAX_ARMS), ("runs", runs, MAX_RUNS)):
            if size > limit:
                raise InputError(f"the study has {size:,} {what}, and the limit is {limit:,}")
        _once((arm.name for arm in self.expand()), "arms")

    @classmethod
    def load(
        cls, source: str | os.PathLike[str], overrides: Mapping[str, object] | None = None
    ) -> "Study":
        """Reads a preset or a TOML file. `overrides` adds to its `set`, like `--set`."""
        from skygossip.studies.reading import load_study

        return load_study(source, overrides or {})

    @property
    def varied(self) -> list[str]:
        """The keys that the arms or the grid set."""
        return list(dict.fromkeys(itertools.chain(*self.arms.values(), self.grid)))

    def expand(self) -> list[Arm]:
        """The first arm has the first level of every factor."""
        endings = Counter(key.rpartition(".")[2] for key in self.grid)
        short = {k: end if endings[end := k.rpartition(".")[2]] == 1 else k for k in self.grid}
        arms = []
        for *point, (name, own) in itertools.product(
            *self.grid.values(), self.arms.items() or [("", {})]
        ):
            values = dict(zip(self.grid, point, strict=True))
            levels = {key: as_text(value) for key, value in values.items()}
            parts = [name] * bool(name) + [f"{short[k]}={level}" for k, level in levels.items()]
            levels = ({NAMED: name} if name else {}) | levels
            arms.append(Arm(", ".join(parts) or self.name, levels, {**own, **values}))
        return arms

    def to_table(self) -> dict[str, Any]:
        """What `Study(**table)` takes."""
        return {key: value for key, value in vars(self).items() if key != "file"}


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def dotted(table: object, where: str) -> dict[str, Any]:
    """Plain values under lower-case dotted keys, whether or not the keys were in quotes."""
    if not isinstance(table, Mapping):
        raise InputError(f"{where}: should be a table of a scenario's keys; it is {table!r:.80}")
    pairs = list(_flattened(table))
    _once((key for key, _ in pairs), where)
    if misplaced := {"seed", "seeds", "scenario"}.intersection(key for key, _ in pairs):
        raise InputError(
            f"{where}: {min(misplaced)} does not belong here. "
            "Write scenario = ... and seeds = [...] above the first table."
        )
    return dict(pairs)


def _flattened(table: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        key = prefix + str(name).strip().lower()
        if isinstance(value, Mapping) and value:
            yield from _flattened(value, f"{key}.")
        else:
            yield key, plain(value)


def plain(value: Any) -> Any:
    """Python's callers bring paths, ranges and NumPy's numbers."""
    if isinstance(value, Mapping):
        return {key: plain(one) for key, one in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(one) for one in itertools.islice(value, MAX_RUNS + 1)]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else value


def _levels(key: str, given: object) -> list[Any]:
    if not (isinstance(given, list) and given):
        raise InputError(f"grid: {key}: should be a list of the values to try; it is {given!r:.80}")
    _once(map(as_text, given), f"grid: {key}")
    return given


def _seeds(given: object) -> list[int]:
    seeds = plain(given)
    if not (isinstance(seeds, list) and seeds):
        raise InputError(f"seeds: should be a list, such as [1, 2, 3]; it is {given!r:.80}")
    for seed in seeds:
        if type(seed) not in (int, float) or not 0 <= seed < 2**63 or seed % 1:
            raise InputError(f"seeds: each should be a whole number from 0; one is {seed!r:.80}")
    _once(map(int, seeds), "seeds")  # A repeated run would narrow the intervals.
    return list(map(int, seeds))


def _name(name: object, where: str) -> str:
    if not (isinstance(name, str) and name.strip() and len(name) <= MAX_NAME):
        raise InputError(f"{where}: a name is text of 1 to {MAX_NAME} characters: {name!r:.80}")
    return name


def _once(values: Iterable[object], where: str) -> None:
    for value, count in Counter(values).items():
        if count > 1:
            raise InputError(f"{where}: {value!r:.80} is given twice")
