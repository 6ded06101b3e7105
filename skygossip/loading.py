"""Reads a scenario from a preset or a file, and applies overrides."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from bridge.errors import InputError, suggest
from ns3_scenarios.flight_settings import still_valid
from skygossip import complaints
from skygossip.presets import PRESET_ROOT, PRESETS, STUDY_PRESETS
from skygossip.scenario import Scenario

MAX_FILE_BYTES = 16_000_000

Table = dict[str, Any]


def parse_override(text: str) -> tuple[str, object]:
    """KEY=VALUE, where VALUE is TOML, or else a bare string."""
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"--set {text}: write KEY=VALUE, as in --set gossip.rounds=10")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except (ValueError, RecursionError):
        return key.strip(), value.strip()


def load_scenario(
    source: str | os.PathLike[str], overrides: Mapping[str, object], folder: Path = Path()
) -> Scenario:
    """Relative paths start at the file; its own and those in overrides, at `folder`."""
    path = find(source, PRESETS, folder)
    scenario = _anchor_overrides(read_scenario(path, overrides), _nested(overrides), folder)
    is_preset = path in PRESETS.values()
    try:
        return scenario.with_paths_from(PRESET_ROOT if is_preset else path.parent)
    except InputError as error:
        raise InputError(error if is_preset else f"{path}: {error}") from None


def _anchor_overrides(scenario: Scenario, changes: Table, folder: Path) -> Scenario:
    """A table that holds the overridden keys alone says which of them are paths."""
    tables = {}
    for name, table in scenario:
        if isinstance(changes.get(name), dict) and hasattr(table, "with_paths_from"):
            given = {key: getattr(table, key) for key in changes[name]}
            anchored = table.model_construct(**given).with_paths_from(folder.absolute())
            tables[name] = table.model_copy(update={key: getattr(anchored, key) for key in given})
    return scenario.model_copy(update=tables)


def read_scenario(path: Path, overrides: Mapping[str, object]) -> Scenario:
    """Validates the settings, and leaves the files that they name alone."""
    text = read_text(path)
    if not text.strip():  # As a failed `skygossip init ... > mine.toml` leaves it.
        raise InputError(f"{path}: this file is empty. `skygossip init` prints one to start from.")
    try:
        in_file = _nested(tomllib.loads(text))
    except (ValueError, RecursionError, InputError) as error:
        raise InputError(f"{path}: not a valid TOML scenario: {error}") from None
    changes = _nested(overrides)
    if all(isinstance(table.get("mobility"), dict) for table in (in_file, changes)):
        in_file["mobility"] = still_valid(in_file["mobility"], changes["mobility"])
    try:
        return Scenario.model_validate(_overlay(in_file, changes))
    except ValidationError as invalid:
        key, problem = complaints.explain(invalid.errors()[0])
    message = f"{key}: {problem}" if key else problem
    if path in PRESETS.values() or _sets(changes, key):
        raise InputError(message)
    line = complaints.line_of(key, text)
    raise InputError(f"{path}, line {line}: {message}" if line else f"{path}: {message}")


def refuse_bad_values(overrides: Mapping[str, object]) -> None:
    """Those that no scenario could have. Rules that span keys wait for the whole scenario."""
    try:
        Scenario.model_validate(_nested(overrides))
    except ValidationError as invalid:
        for error in invalid.errors():
            if error["type"] != "value_error":
                raise InputError(": ".join(complaints.explain(error))) from None


def find(
    source: str | os.PathLike[str], presets: Mapping[str, Path], folder: Path = Path()
) -> Path:
    name = os.fspath(source)
    if isinstance(source, str) and name.lower() in presets:
        return presets[name.lower()]
    path = folder / os.path.expanduser(name)  # noqa: PTH111, as Path's raises for an unknown user
    if os.path.exists(path):  # noqa: PTH110, as Path's raises for an overlong name
        return path
    if path.suffix or path.name != name:
        raise InputError(f"{path}: there is no such file")
    for others, kind, command in ((PRESETS, "scenario", "run"), (STUDY_PRESETS, "study", "sweep")):
        if name.lower() in others:
            raise InputError(f"{name!r} is a {kind}. Use `skygossip {command} {name}`.")
    raise InputError(f"{name!r} is neither a file nor a preset. {suggest(name, presets)}")


def read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from None
    if len(text) > MAX_FILE_BYTES:
        raise InputError(f"{path}: this file may hold at most {MAX_FILE_BYTES:,} characters")
    return text


def _nested(table: Mapping[str, object]) -> Table:
    """Plain values under lower-case keys, with dotted keys turned into tables."""
    nested: Table = {}
    for key, value in table.items():
        first, _, rest = key.strip().lower().partition(".")
        plain = _nested({rest: value}) if rest else _plain(value)
        if first in nested and not (isinstance(plain, dict) and isinstance(nested[first], dict)):
            raise InputError(f"{key}: this key is given twice")
        nested = _overlay(nested, {first: plain})
    return nested


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return _nested(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple):
        return [os.fspath(one) if isinstance(one, os.PathLike) else one for one in value]
    return value.tolist() if hasattr(value, "tolist") else value  # NumPy's arrays and scalars


def _overlay(base: Table, changes: Table) -> Table:
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _overlay(base[key], value) if both_tables else value
    return merged


def _sets(table: object, key: str) -> bool:
    first, _, rest = key.partition(".")
    return isinstance(table, dict) and first in table and (not rest or _sets(table[first], rest))
