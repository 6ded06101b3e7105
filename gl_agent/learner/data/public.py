"""The data sets that have names. Importing scikit-learn or torchvision would cost seconds."""

import contextlib
import gzip
import importlib.util
import io
import pickle
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from bridge.cache import cache_folder
from bridge.errors import InputError
from gl_agent.learner.data.source import Array, Indices, Samples, Source

_IDX = tuple(
    f"{part}-{content}-ubyte"
    for part in ("train", "t10k")
    for content in ("images-idx3", "labels-idx1")
)
_BATCHES = (*(f"data_batch_{number}" for number in range(1, 6)), "test_batch")
STORED = {  # torchvision's class, its subfolder and the files
    "mnist": ("MNIST", "MNIST/raw", _IDX),
    "fashion-mnist": ("FashionMNIST", "FashionMNIST/raw", _IDX),
    "cifar10": ("CIFAR10", "cifar-10-batches-py", _BATCHES),
}
# The two sets share their file names, so only the contents tell them apart.
_FIRST_LABELS = {"mnist": [5, 0, 4, 1, 9, 2, 1, 3], "fashion-mnist": [9, 0, 0, 3, 0, 2, 7, 2]}


def digits() -> Source:
    package = importlib.util.find_spec("sklearn")
    assert package is not None and package.origin is not None
    file = Path(package.origin).parent / "datasets" / "data" / "digits.csv.gz"
    table = np.loadtxt(file, delimiter=",", dtype=np.uint8)
    everything = Samples.of(table[:, :-1].reshape(-1, 1, 8, 8), table[:, -1])
    return Source((1, 8, 8), *everything.hold_out())


def stored(name: str, data_dir: str | None) -> Source:
    """MNIST, Fashion-MNIST or CIFAR-10, from `data_dir` or else downloaded into the cache."""
    if data_dir is None:
        files = _downloaded(name, cache_folder("data"))
    elif not (files := find_stored(name, Path(data_dir))):
        raise InputError(f"train.data_dir: {name} is not there. {_where_to_put(name, data_dir)}")
    if name == "cifar10":
        return Source((3, 32, 32), _cifar(files[:-1]), _cifar(files[-1:]))
    train, test = _mnist(*files[:2]), _mnist(*files[2:])
    for other, first in _FIRST_LABELS.items():
        if other != name and train.labels[: len(first)].tolist() == first:
            raise InputError(f"train.dataset: {files[0].parent} holds {other}, not {name}.")
    return Source((1, 28, 28), train, test)


def find_stored(name: str, root: Path) -> list[Path]:
    """The set's files, or none unless all are there."""
    _, subfolder, names = STORED[name]
    for folder in (root / subfolder, root):
        spellings = [(folder / file, folder / f"{file}.gz") for file in names]
        files = [next(filter(Path.is_file, pair), None) for pair in spellings]
        if all(files):
            return list(filter(None, files))
    return []


def _where_to_put(name: str, root: object) -> str:
    _, subfolder, names = STORED[name]
    return (
        f"Put {', '.join(names)} (gzipped or not) into {root} or its subfolder {subfolder}, "
        "or set train.data_dir to a folder that holds them."
    )


def _downloaded(name: str, root: Path) -> list[Path]:
    from http.client import HTTPException

    import filelock

    try:
        root.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(root / f"{name}.lock"):
            if not find_stored(name, root):
                _download(name, root)
    except (OSError, RuntimeError, HTTPException, tarfile.TarError) as error:
        raise InputError(
            f"train.dataset: {name} could not be downloaded ({' '.join(str(error).split())}). "
            + _where_to_put(name, root)
        ) from None
    return find_stored(name, root)


def _download(name: str, root: Path) -> None:
    import tempfile

    import torchvision.datasets

    reader, subfolder, _ = STORED[name]
    # An interrupted download must not leave files that look whole.
    with tempfile.TemporaryDirectory(dir=root) as scratch:
        getattr(torchvision.datasets, reader)(scratch, download=True)
        (root / subfolder).mkdir(parents=True, exist_ok=True)
        for file in find_stored(name, Path(scratch)):
            file.replace(root / subfolder / file.name)


@contextlib.contextmanager
def _contents(file: Path) -> Iterator[bytes]:
    """The file's bytes. Whatever fails while they are parsed is blamed on the file."""
    try:
        raw = file.read_bytes()
        yield gzip.decompress(raw) if file.suffix == ".gz" else raw
    except Exception as error:
        raise InputError(f"train.dataset: {file} is damaged ({error}). Fetch it again.") from None


def _idx(file: Path, shape: tuple[int, ...]) -> Array:
    with _contents(file) as raw:
        if raw[:4] != bytes([0, 0, 8, len(shape)]):
            raise ValueError("it is not an IDX file of bytes")
        declared = np.frombuffer(raw, ">u4", len(shape), offset=4)
        values = np.frombuffer(raw, np.uint8, offset=4 + declared.nbytes)
        return values.reshape(declared).reshape(shape)


def _mnist(images: Path, labels: Path) -> Samples:
    classes = _idx(labels, (-1,))

    def read(positions: Indices) -> Array:
        return _idx(images, (len(classes), 28, 28))[positions, None]

    return Samples(classes, read)


class _ArraysOnly(pickle.Unpickler):
    """CIFAR-10 is published as pickles. This one builds arrays and can run nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy" and name in ("_reconstruct", "ndarray", "dtype"):
            return np.empty(0).__reduce__()[0] if name == "_reconstruct" else getattr(np, name)
        raise pickle.UnpicklingError(f"it refers to {module}.{name}")


def _cifar(files: list[Path]) -> Samples:
    images, labels = [], []
    for file in files:
        with _contents(file) as raw:
            batch = _ArraysOnly(io.BytesIO(raw), encoding="latin1").load()
            images.append(batch["data"].reshape(len(batch["labels"]), 3, 32, 32))
            labels += batch["labels"]
    return Samples.of(np.concatenate(images), np.array(labels))
