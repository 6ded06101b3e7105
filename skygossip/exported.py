"""Which files in figures/ a report wrote, so that they go with the result that they show."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

FIGURES, DIGESTS = "figures", ".sha256"


def remember(figures: Path, files: Mapping[str, bytes]) -> None:
    lines = _remembered(figures) | {_line(name, content) for name, content in files.items()}
    (figures / DIGESTS).write_bytes(b"".join(sorted(lines)))


def drop_figures(folder: Path) -> None:
    """A file that the user has added, renamed or edited stays."""
    figures = folder / FIGURES
    if lines := _remembered(figures):
        for path in (*figures.glob("*.pdf"), *figures.glob("*.png")):
            if path.is_file() and _line(path.name, path.read_bytes()) in lines:
                path.unlink()
        (figures / DIGESTS).unlink()


def _remembered(figures: Path) -> set[bytes]:
    path = figures / DIGESTS
    return set(path.read_bytes().splitlines(keepends=True)) if path.exists() else set()


def _line(name: str, content: bytes) -> bytes:
    return f"{hashlib.sha256(content).hexdigest()}  {name}\n".encode(errors="replace")
