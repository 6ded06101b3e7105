"""Reads a study from a preset or a file."""

import dataclasses
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bridge.errors import InputError, suggest
from skygossip.inputs import with_paths
from skygossip.loading import find, read_text, refuse_bad_values
from skygossip.presets import STUDY_PRESETS
from skygossip.scenario import Scenario
from skygossip.studies.definition import Study, dotted

KEYS = ("scenario", "seeds", "set", "grid", "arms", "name")


def load_study(source: str | os.PathLike[str], overrides: Mapping[str, object]) -> Study:
    path = find(source, STUDY_PRESETS)
    text = read_text(path)
    try:
        study = Study(**_entries(tomllib.loads(text), path.stem), file=path.absolute())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not a valid TOML study: {error}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    changes = with_paths(dotted(overrides, "--set"), lambda one: Path.cwd() / one)
    refuse_bad_values(changes)
    if both := changes.keys() & set(study.varied):
        raise InputError(f"--set {min(both)}: the study varies this key")
    return dataclasses.replace(study, set={**study.set, **changes})


def _entries(table: dict[str, Any], name: str) -> dict[str, Any]:
    if not table:
        raise InputError("it is empty. A study needs seeds, a [grid] or [arms.NAME] tables.")
    entries = {}
    for written, value in table.items():
        key = written.strip().lower()
        if key in entries:
            raise InputError(f"{written}: this key is given twice")
        if key != "seed" and key.partition(".")[0] in Scenario.model_fields:
            raise InputError(f"{written}: a scenario's keys belong under [set], [grid] or an arm")
        if key not in KEYS:
            raise InputError(f"{written}: unknown key. {suggest(key, KEYS)}")
        entries[key] = value
    return {"name": name} | entries
