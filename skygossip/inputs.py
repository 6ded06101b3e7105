"""The files that a run depends on, and their fingerprints."""

import ast
import hashlib
import importlib.metadata
import importlib.util
import os
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from bridge.plugins import installed, names_a_file
from gl_agent.learner.settings import BUILT_IN
from gl_agent.settings import BUILT_IN as BUILT_IN_GOSSIP
from gl_agent.settings import ENTRY_POINTS
from skygossip import schema
from skygossip.scenario import Scenario

DATA_KEYS = ("mobility.files", "train.dataset", "train.data_dir")
CODE_KEYS = ("train.model", "gossip.protocol", "gossip.peers", "gossip.codec", "network.ns3_hook")
FILE_KEYS = (*DATA_KEYS, *CODE_KEYS)
READ_BY_CODE = (".safetensors", ".pt", ".pth", ".ckpt", ".toml", ".yaml", ".yml")
"""Weights and configuration. A file of another kind may be one that the code writes."""
OF_THE_MACHINE = ("run.", "train.device", "train.threads", "train.data_dir")
ROOT = Path(__file__).parents[1]
PACKAGES = [ROOT / name for name in ("bridge", "gl_agent", "ns3_scenarios", "skygossip")]
DECIDE_NO_RESULT = [
    ROOT / "skygossip" / name for name in ("presets", "report", "studies", "traces")
]


def with_paths(values: Mapping[str, Any], move: Callable[[Path], Path]) -> dict[str, Any]:
    """These dotted keys, with every path that they name moved."""

    def moved(key: str, value: Any) -> Any:
        if isinstance(value, list | tuple) and key in DATA_KEYS:
            return [moved(key, one) for one in value]
        if not isinstance(value, str):
            return value
        if key in CODE_KEYS and names_a_file(value):
            file, _, name = value.rpartition(":")
            return f"{moved(DATA_KEYS[0], file)}:{name}"
        is_built_in = key == "train.dataset" and value.strip().lower() in BUILT_IN["dataset"]
        if key not in DATA_KEYS or is_built_in:
            return value
        return str(move(Path(os.path.expanduser(value))))  # noqa: PTH111, as Path's can raise

    return {key: moved(key, value) for key, value in values.items()}


def user_code(scenario: Scenario) -> list[str]:
    """Its model files, plug-ins and hook, as the settings name them."""
    built_in = {None, *BUILT_IN["model"], *sum(BUILT_IN_GOSSIP.values(), ())}
    specs = (schema.value_at(scenario, key) for key in CODE_KEYS)
    return [str(spec) for spec in specs if spec not in built_in]


def named_files(scenario: Scenario) -> list[Path]:
    """Its traces, data and code, and the files beside that code which it imports."""
    return list(dict.fromkeys(file for key in FILE_KEYS for file in _files_of(scenario, key)))


def fingerprint(scenario: Scenario) -> dict[str, str]:
    """All that decides a run's result, by setting, wherever the files lie."""
    return settings_of(scenario) | contents_of(scenario)


def settings_of(scenario: Scenario) -> dict[str, str]:
    keys = (key for key in schema.all_values() if not key.startswith(OF_THE_MACHINE))
    values = with_paths(
        {key: schema.value_at(scenario, key) for key in keys}, lambda _: Path("file")
    )
    return {key: msgspec.json.encode(value).decode() for key, value in values.items()}


def contents_of(scenario: Scenario, digests: "Digests | None" = None) -> dict[str, str]:
    """A digest of the files behind each setting that has any."""
    files = {key: _files_of(scenario, key) for key in FILE_KEYS}
    for key in ENTRY_POINTS:
        files[f"gossip.{key}"] += _installed_for(scenario, key)
    digest = digests.now if digests else digest_of
    return {
        f"{key} (contents)": _digest_of_all(key, own, digest) for key, own in files.items() if own
    }


def difference(ours: Mapping[str, str], theirs: Mapping[str, str]) -> str | None:
    """Between fingerprints, in words. A public data set is the same with or without a data_dir."""
    for key in (key for key in ours if theirs.get(key, ours[key]) != ours[key]):
        if (setting := key.removesuffix(" (contents)")) != key:
            return f"the files of {setting} are not the same"
        return f"{key} is {theirs[key]}, not {ours[key]}"
    return None


def _files_of(scenario: Scenario, key: str) -> list[Path]:
    train, value = scenario.train, schema.value_at(scenario, key)
    if key == "mobility.files":
        return list(map(Path, scenario.mobility.files or ()))
    if key == "train.dataset" and train.dataset not in BUILT_IN["dataset"]:
        from gl_agent.learner.data.images import images_under  # A refusal is spared Pillow.

        dataset = Path(train.dataset)
        return list(images_under(dataset)) if dataset.is_dir() else [dataset]
    if key == "train.data_dir" and train.data_dir:
        from gl_agent.learner.data.public import STORED, find_stored

        return find_stored(train.dataset, Path(train.data_dir)) if train.dataset in STORED else []
    if key in CODE_KEYS and isinstance(value, str) and names_a_file(value):
        endings = ("",) if key == "network.ns3_hook" else READ_BY_CODE
        return _with_imports(Path(value.rpartition(":")[0]), endings)
    return []


def _installed_for(scenario: Scenario, key: str) -> Iterator[Path]:
    name = getattr(scenario.gossip, key)
    if name in (None, *BUILT_IN_GOSSIP[key]) or names_a_file(name):
        return
    # The network's host need not have it.
    entry = installed(ENTRY_POINTS[key]).get(name)
    if entry and (spec := importlib.util.find_spec(entry.module.partition(".")[0])):
        for folder in spec.submodule_search_locations or ():
            yield from sorted(Path(folder).rglob("*.py"))
        yield from map(Path, filter(None, [spec.origin]))


def _digest_of_all(key: str, files: list[Path], digest: Callable[[Path], str]) -> str:
    """With their names where those count: an image's gives its class, and a log's its UAV."""
    top = os.path.commonpath(files)
    names = [file.relative_to(top).as_posix() if key in DATA_KEYS else "" for file in files]
    return hashlib.sha256(repr([names, list(map(digest, files))]).encode()).hexdigest()


def _with_imports(first: Path, endings: tuple[str, ...]) -> list[Path]:
    """Read from the source, with the files that it spells out and whose names have these endings.

    A worker sees what Python opens, but not what safetensors does, or a hook in ns-3's process.
    """
    files, spelt_out = [first], list[Path]()
    for file in files:
        try:
            nodes = list(ast.walk(ast.parse(file.read_bytes())))
        except (OSError, SyntaxError, ValueError, RecursionError):
            continue  # Loading it will say what is wrong.
        for node in nodes:
            for module in _modules_named(node, file, first.parent):
                found = (module / "__init__.py", module.with_name(f"{module.name}.py"))
                files += [one for one in found if one.is_file() and one not in files]
            text = node.value if isinstance(node, ast.Constant) else None
            if isinstance(text, str) and text.endswith(endings):
                places = (os.path.normpath(start / text) for start in (file.parent, Path.cwd()))
                spelt_out += map(Path, filter(os.path.isfile, places))
    return files + spelt_out


def _modules_named(node: ast.AST, file: Path, home: Path) -> Iterator[Path]:
    """Where an import's modules and their parents would lie."""
    if isinstance(node, ast.Import):
        names = [alias.name for alias in node.names]
    elif isinstance(node, ast.ImportFrom) and node.level < len(file.parents):
        names = [f"{node.module or ''}.{alias.name}" for alias in node.names]
        home = file.parents[node.level - 1] if node.level else home
    else:
        return
    for name in names:
        parts = name.strip(".").split(".")
        if ROOT / parts[0] not in PACKAGES:
            yield from (home.joinpath(*parts[:depth]) for depth in range(1, len(parts) + 1))


def digest_of(path: Path) -> str:
    """Empty if it can't be read."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""


class Digests:
    """It reads a file again only once the file system says that it was touched."""

    def __init__(self) -> None:
        self._known: dict[Path, tuple[object, str]] = {}
        self.at_first: Callable[[Path], str] = cache(self.now)

    def now(self, path: Path) -> str:
        try:
            status = path.stat()
        except OSError:
            return ""
        stamp = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        if (known := self._known.get(path)) is None or known[0] != stamp:
            known = self._known[path] = stamp, digest_of(path)
        return known[1]


@cache
def version() -> str:
    """Skygossip's, with a digest of its source, which an edited checkout changes."""
    sources = sorted(
        path
        for package in PACKAGES
        for path in package.rglob("*")
        if path.suffix in (".py", ".json", ".h", ".cc")
        and not any(map(path.is_relative_to, DECIDE_NO_RESULT))
    )
    code = b"".join(path.read_bytes() for path in sources).replace(b"\r", b"")
    return f"{importlib.metadata.version('skygossip')}+{hashlib.sha256(code).hexdigest()[:12]}"
