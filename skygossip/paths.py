"""A path as its user typed it."""

import os
from pathlib import Path


def in_full(path: str | os.PathLike[str]) -> Path:
    """As in a shell, an unknown ~user stays a name. `Path.expanduser` would raise."""
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111
