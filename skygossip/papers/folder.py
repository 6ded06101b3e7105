"""An experiment's folder. Its tables and figures are replaced only by the same request's."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from bridge.errors import InputError, RunError
from skygossip.folder import LOCK, hold, replace_file
from skygossip.studies.folder import write_json

MANIFEST = "experiment.json"
LEFT_BY_A_START = {LOCK, f".{MANIFEST}", ".DS_Store"}


class Request(msgspec.Struct):
    """Everything that decides an experiment's result."""

    full: bool
    options: dict[str, Any]
    changes: dict[str, Any]
    version: str


class Manifest(msgspec.Struct):
    name: str
    request: Request | None = None
    """That the files answer. None until the experiment has finished once."""
    label: str = ""
    files: list[str] = []


@contextlib.contextmanager
def claimed(folder: Path, name: str, request: Request, *, overwrite: bool) -> Iterator[None]:
    """Of two experiments at once, one is refused. So is bad input, which leaves nothing behind."""
    with contextlib.ExitStack() as held:
        try:
            _refuse_others(folder, name, request, overwrite=overwrite)
            created = [one for one in (folder, *folder.parents) if not one.exists()]
            held.enter_context(hold(folder, "experiment"))
            if is_new := not _refuse_others(folder, name, request, overwrite=overwrite):
                write_json(folder / MANIFEST, Manifest(name))
        except (OSError, ValueError) as error:
            raise InputError(f"{folder}: can't be the experiment's folder: {error}") from None
        try:
            yield
        except InputError:
            if is_new and {one.name for one in folder.iterdir()} <= {MANIFEST, LOCK}:
                (folder / MANIFEST).unlink()
                held.close()
                for parent in created:
                    parent.rmdir()
            raise
        except OSError as error:
            raise RunError(f"{folder}: could not write the results: {error}") from error


def publish(folder: Path, manifest: Manifest, files: Mapping[str, bytes]) -> None:
    """An earlier request's files go, so that none is taken for this one's."""
    for name in _read(folder).files:
        if name not in files and Path(name).name == name:
            (folder / name).unlink(missing_ok=True)
    for name, content in files.items():
        replace_file(folder / name, content)
    write_json(folder / MANIFEST, msgspec.structs.replace(manifest, files=list(files)))


def _refuse_others(folder: Path, name: str, request: Request, *, overwrite: bool) -> bool:
    """Whether the experiment has been started there before."""
    names = {one.name for one in folder.iterdir()} if folder.exists() else set()
    if not names - LEFT_BY_A_START:
        return False
    if MANIFEST not in names:
        raise InputError(f"{folder}: this folder is not empty. Choose another.")
    earlier = _read(folder)
    if earlier.name != name:
        raise InputError(f"{folder}: the experiment {earlier.name!r} is there. Choose another.")
    if earlier.request not in (None, request) and not overwrite:
        raise InputError(
            f"{folder}: a result of other settings, or of another version, is there. "
            "Choose another folder, or --overwrite it."
        )
    return True


def _read(folder: Path) -> Manifest:
    try:
        return msgspec.json.decode((folder / MANIFEST).read_bytes(), type=Manifest)
    except (OSError, ValueError, msgspec.MsgspecError) as error:
        raise InputError(f"{folder} is not an experiment's folder: {MANIFEST}: {error}") from None
