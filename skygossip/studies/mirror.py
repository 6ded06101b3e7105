"""On another machine the user's files lie below one folder, each under its own absolute path."""

import io
import zipfile
from collections.abc import Iterable
from pathlib import Path

from skygossip import schema
from skygossip.inputs import CODE_KEYS, DATA_KEYS, with_paths
from skygossip.scenario import Scenario


def path_in(mirror: str | None, path: Path) -> Path:
    return Path(mirror, *path.parts[1:]) if mirror else path


def scenario_in(mirror: str | None, scenario: Scenario) -> Scenario:
    if mirror is None:
        return scenario
    table = scenario.model_dump()
    named = {key: schema.value_at(scenario, key) for key in (*DATA_KEYS, *CODE_KEYS)}
    for key, value in with_paths(named, lambda path: path_in(mirror, path)).items():
        section, _, name = key.partition(".")
        table[section][name] = value
    return Scenario.model_validate(table)


def packed(files: Iterable[Path], folder: Path | None = None) -> bytes:
    """A ZIP archive, with paths from `folder`, or else from the root."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", strict_timestamps=False) as archive:
        for file in files:
            archive.write(file, file.relative_to(folder or file.anchor))
    return content.getvalue()


def unpack(content: bytes, folder: Path) -> Path:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        archive.extractall(folder)
    return folder
