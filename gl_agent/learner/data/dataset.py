"""The samples that a run uses: selected, with classes numbered from 0, and standardised."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from bridge.errors import InputError
from bridge.streams import stream
from gl_agent.learner import memory
from gl_agent.learner.data import public
from gl_agent.learner.data.npz import read_npz
from gl_agent.learner.data.source import Array, Samples, Source
from gl_agent.learner.settings import BUILT_IN, TrainSettings

MOST_CLASSES = 25_000
_BLOCK_VALUES = 1 << 17  # as float64, a block stays in the cache
_KEPT_BYTES = 500_000_000  # beside the data set in use
_kept: "dict[object, Dataset] | None" = None


@dataclass(frozen=True)
class Dataset(Source):
    class_names: Array
    """The stored labels in sorted order. A sample's label is a position in it."""

    @property
    def classes(self) -> int:
        return len(self.class_names)

    @property
    def input_bytes(self) -> int:
        return 4 * math.prod(self.shape) * (len(self.train) + len(self.test))

    def standardised(self) -> tuple[Array, Array]:
        """The training and test inputs as float32, both scaled by the training set."""
        if _kept is None:
            return self._standardise()
        train, test = self._standardised
        return train, test.copy()  # A model gets views of this one, and may work in place.

    @cached_property
    def _standardised(self) -> tuple[Array, Array]:
        return self._standardise()

    def _standardise(self) -> tuple[Array, Array]:
        train = self.train.read_all()
        mean, deviation = _statistics(train)
        with np.errstate(all="ignore"):
            test = _scaled(self.test.read_all(), mean, deviation)
        if not np.isfinite([deviation.max(), test.min(), test.max()]).all():
            raise InputError("train.dataset: its inputs hold NaN, infinity or values near it.")
        return _scaled(train, mean, deviation), test


def keep_in_memory() -> None:
    """From now on this process reads each data set once, and so misses later edits to it."""
    global _kept
    _kept = {}


def open_dataset(settings: TrainSettings) -> Dataset:
    if _kept is None:
        return _read(settings)
    selection = settings.image_px, settings.train_samples, settings.test_samples
    if (key := (settings.dataset, settings.data_dir, *selection)) not in _kept:
        if sum(dataset.input_bytes for dataset in _kept.values()) > _KEPT_BYTES:
            _kept.clear()
        _kept[key] = _read(settings)
    return _kept[key]


def _read(settings: TrainSettings) -> Dataset:
    try:
        source = _source(settings)
    except OSError as error:
        raise InputError(f"train.dataset: {error}.") from None
    names = np.unique(source.train.labels)
    if not 2 <= len(names) <= MOST_CLASSES:
        raise InputError(
            f"train.dataset: classifying needs 2 to {MOST_CLASSES:,} classes, "
            f"and its training set has {len(names):,}."
        )
    if len(source.test) == 0:
        raise InputError("train.dataset: it has too few samples to hold any out for testing.")
    if unseen := set(source.test.labels.tolist()) - set(names.tolist()):
        raise InputError(
            f"train.dataset: class {min(unseen)!r} is in the test set but not in the training "
            f"set, whose classes run from {names[0].item()!r} to {names[-1].item()!r}."
        )
    dataset = Dataset(
        source.shape,
        _selected(source.train, names, settings.train_samples, "train_samples"),
        _selected(source.test, names, settings.test_samples, "test_samples"),
        names,
    )
    memory.require(
        dataset.input_bytes,
        "train.dataset",
        f"its inputs of shape {dataset.shape}",
        "Set train.train_samples and train.test_samples, or train.image_px for an image folder.",
    )
    return dataset


def _source(settings: TrainSettings) -> Source:
    if settings.dataset not in BUILT_IN["dataset"] and Path(settings.dataset).is_dir():
        from gl_agent.learner.data.images import read_images

        return read_images(Path(settings.dataset), settings.image_px)
    if settings.image_px is not None:
        raise InputError("train.image_px: it applies only where train.dataset is an image folder.")
    if settings.dataset == "digits":
        return public.digits()
    if settings.dataset in BUILT_IN["dataset"]:
        return public.stored(settings.dataset, settings.data_dir)
    return read_npz(Path(settings.dataset))


def _selected(samples: Samples, names: Array, wanted: int | None, key: str) -> Samples:
    numbered = Samples(np.searchsorted(names, samples.labels), samples.read)
    if wanted is None:
        return numbered
    if wanted > len(samples):
        raise InputError(f"train.{key}: {wanted:,} is more than the {len(samples):,} there are.")
    # Drawn, since files are often sorted by class, and alike for every seed.
    return numbered.only(np.sort(stream(0, key).permutation(len(samples))[:wanted]))


def _blocks(inputs: Array) -> list[slice]:
    rows = max(1, _BLOCK_VALUES // inputs[0].size)
    return [slice(start, start + rows) for start in range(0, len(inputs), rows)]


def _statistics(inputs: Array) -> tuple[Array, Array]:
    """Mean and deviation by channel or by feature, or overall for a flattened image."""
    axes: tuple[int, ...] = (0, 2, 3)
    if inputs.ndim == 2:
        # Scaling each pixel alone would magnify those that are nearly always dark.
        pixels = inputs.dtype == np.uint8 or 0 <= inputs.min() <= inputs.max() <= 1
        axes = (0, 1) if pixels else (0,)
    count = math.prod(inputs.shape[axis] for axis in axes)
    with np.errstate(all="ignore"):
        mean = inputs.mean(axes, np.float64, keepdims=True)
        squares = (
            np.square(inputs[rows] - mean).sum(axes, keepdims=True) for rows in _blocks(inputs)
        )
        deviation = np.sqrt(sum(squares) / count)
    constant = deviation <= 1e-9 * np.abs(mean)
    return mean, np.where(constant, 1, deviation)


def _scaled(inputs: Array, mean: Array, deviation: Array) -> Array:
    scaled = np.empty(inputs.shape, np.float32)
    for rows in _blocks(inputs):
        np.multiply(inputs[rows] - mean, 1 / deviation, out=scaled[rows])
    return scaled
