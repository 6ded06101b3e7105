"""A user's arrays, in any of the layouts that NumPy, Keras and PyTorch users save."""

import zipfile
from pathlib import Path

import numpy as np

from bridge.errors import InputError
from gl_agent.learner import memory
from gl_agent.learner.data.source import Array, Samples, Source

_NAMES = ("x_train", "y_train", "x_test", "y_test")
_MOST_COLOURS = 4


def read_npz(file: Path) -> Source:
    try:
        arrays = _arrays(file)
        train, test = (_inputs(arrays[name], name) for name in ("x_train", "x_test"))
        if train.shape[1:] != test.shape[1:]:
            raise ValueError(
                f"x_train holds inputs of shape {train.shape[1:]} and x_test of {test.shape[1:]}"
            )
        return Source(
            train.shape[1:],
            Samples.of(train, _labels(arrays["y_train"], "y_train", len(train))),
            Samples.of(test, _labels(arrays["y_test"], "y_test", len(test))),
        )
    except InputError:
        raise
    except Exception as error:  # zipfile and NumPy have a dozen kinds for a damaged file.
        raise InputError(f"train.dataset: {file}: {error}.") from None


def _arrays(file: Path) -> dict[str, Array]:
    if not zipfile.is_zipfile(file):
        raise ValueError(f"it is not an .npz. Save one with numpy.savez: {', '.join(_NAMES)}")
    arrays = {}
    with np.load(file, allow_pickle=False) as archive:
        unpacked = sum(member.file_size for member in archive.zip.infolist())
        memory.require(unpacked, "train.dataset", str(file), "Save fewer samples.")
        spelling = {name.lower(): name for name in archive.files}
        for name in _NAMES:
            if name not in spelling:
                raise ValueError(
                    f"it has no {name}. It needs {', '.join(_NAMES)}, "
                    f"and holds {', '.join(archive.files) or 'nothing'}"
                )
            try:
                arrays[name] = np.asarray(archive[name if name in archive else spelling[name]])
            except ValueError as error:
                raise ValueError(
                    f"{name} is not a plain array of numbers or strings ({error}). "
                    "Convert it with .astype(float) or .astype(str) before saving"
                ) from None
    return arrays


def _inputs(inputs: Array, name: str) -> Array:
    if inputs.dtype.kind not in "buif":
        raise ValueError(f"{name} holds {inputs.dtype}, not real numbers")
    if inputs.size == 0 or not 1 <= inputs.ndim <= 4:
        raise ValueError(f"{name} has shape {inputs.shape}, which is neither vectors nor images")
    if not np.isfinite([inputs.min(), inputs.max()]).all():
        raise ValueError(f"{name}[{np.argwhere(~np.isfinite(inputs))[0, 0]}] holds NaN or infinity")
    if inputs.ndim in (1, 3):
        return inputs[:, None]
    if inputs.ndim == 4 and _channels_last(inputs.shape, name):
        return inputs.transpose(0, 3, 1, 2)
    return inputs


def _channels_last(shape: tuple[int, ...], name: str) -> bool:
    _, first, middle, last = shape
    if (first <= _MOST_COLOURS) != (last <= _MOST_COLOURS):
        return last <= _MOST_COLOURS
    if (first == middle) != (middle == last):
        return first == middle
    raise ValueError(
        f"{name} has shape {shape}, so its channels could be the first axis or the last. "
        "Save it flat, and reshape it in your own model"
    )


def _labels(labels: Array, name: str, samples: int) -> Array:
    if labels.size == samples and samples in labels.shape:
        labels = labels.reshape(samples)
    elif labels.ndim == 2 and len(labels) == samples and _one_hot(labels):
        labels = labels.argmax(axis=1)
    else:
        raise ValueError(
            f"{name} has shape {labels.shape}, which is not one class for each of {samples} inputs"
        )
    if labels.dtype.kind == "S":
        return np.strings.decode(labels)
    if labels.dtype.kind == "U":
        return labels
    with np.errstate(invalid="ignore"):
        if labels.dtype.kind in "buif" and ((whole := labels.astype(np.int64)) == labels).all():
            return whole
    raise ValueError(f"{name} must hold classes: whole numbers or strings")


def _one_hot(rows: Array) -> bool:
    return bool(np.isin(rows, (0, 1)).all() and (rows.sum(axis=1) == 1).all())
