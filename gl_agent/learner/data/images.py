"""A folder of images with one subfolder per class, with or without a split above them."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from PIL.ExifTags import Base as Tag

from bridge.errors import InputError
from gl_agent.learner.data.source import Array, Indices, Samples, Source

_SUFFIXES = (
    *(".avif", ".bmp", ".gif", ".heic", ".jfif", ".jp2", ".jpeg", ".jpg"),
    *(".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tga", ".tif", ".tiff", ".webp"),
)
_TRAIN = ("train", "training")
_TEST = ("test", "testing", "val", "valid", "validation")
_DEEP_MODES = ("I", "F")  # more than 8 bits, which Pillow's conversions would clip
_QUARTER_TURNS = (5, 6, 7, 8)


def read_images(root: Path, side_px: int | None) -> Source:
    splits = [_labelled(folder) for folder in _split_folders(root)]
    shape = _common_shape([file for split in splits for file in split], side_px)
    samples = [_samples(split, shape) for split in splits]
    return Source(shape, *(samples if samples[1:] else samples[0].hold_out()))


def _split_folders(root: Path) -> list[Path]:
    """The folder whose subfolders are the training classes, then the test set's if it has one."""
    parts = {folder.name.lower(): folder for folder in _subfolders(root)}
    train, test = (next((parts[n] for n in names if n in parts), None) for names in (_TRAIN, _TEST))
    # A class may be called "train" too.
    if train and (_subfolders(train) or parts.keys() <= {*_TRAIN, *_TEST}):
        return [train, test] if test else [train]
    inside = [{inner.name for inner in _subfolders(folder)} for folder in parts.values()]
    if inside and len(alike := set.intersection(*inside)) > 1:
        raise InputError(
            f"train.dataset: the classes in {root} could be {', '.join(list(parts)[:3])} or "
            f"{', '.join(sorted(alike)[:3])}. Name the parts of a split train and test, "
            "or put each class's images directly in its folder."
        )
    return [root]


def _hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and not _hidden(path.name))


def images_under(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    if (real := folder.resolve()) in above:
        raise InputError(f"train.dataset: {folder} links to a folder that holds it. Remove it.")
    for path in sorted(folder.iterdir()):
        if _hidden(path.name):
            continue
        if path.is_dir():
            yield from images_under(path, (*above, real))
        elif path.suffix.lower() in _SUFFIXES:
            yield path


def _labelled(folder: Path) -> dict[Path, str]:
    labels = {file: kind.name for kind in _subfolders(folder) for file in images_under(kind)}
    if not labels:
        raise InputError(
            f"train.dataset: {folder} has no images in subfolders. "
            "It needs one subfolder per class, such as cats/1.jpg."
        )
    return labels


@contextlib.contextmanager
def _opened(file: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(file) as image:
            yield image
    except Exception as error:  # Each of Pillow's decoders has kinds of its own.
        raise InputError(f"train.dataset: {file} cannot be read as an image ({error}).") from None


def _common_shape(files: list[Path], side_px: int | None) -> tuple[int, int, int]:
    with_size: dict[tuple[int, int], Path] = {}
    with_depth: dict[bool, Path] = {}
    channels = 1
    for file in files:
        with _opened(file) as image:
            # Not `image.getexif()`: on a PNG it decodes the pixels to look for a late tag.
            turned = Image.Image.getexif(image).get(Tag.Orientation) in _QUARTER_TURNS
            with_size.setdefault(image.size if turned else (image.height, image.width), file)
            with_depth.setdefault(image.mode.startswith(_DEEP_MODES), file)
            if Image.getmodebase(image.mode) != "L":
                channels = 3
    if len(with_depth) > 1:
        raise InputError(
            f"train.dataset: {with_depth[True]} has more than 8 bits a pixel and "
            f"{with_depth[False]} does not, so they share no scale. Convert them to one depth."
        )
    if side_px is not None:
        return channels, side_px, side_px
    if len(with_size) > 1:
        sizes = [f"{file} is {width}×{height}" for (height, width), file in with_size.items()]
        raise InputError(
            f"train.image_px: the images differ in size ({' and '.join(sizes[:2])}). "
            "Set it to the side to scale them to, such as 32."
        )
    return channels, *next(iter(with_size))


def _samples(labels: dict[Path, str], shape: tuple[int, int, int]) -> Samples:
    files = list(labels)

    def read(positions: Indices) -> Array:
        return np.stack([_pixels(files[position], *shape) for position in positions])

    return Samples(np.array(list(labels.values())), read)


def _pixels(file: Path, channels: int, height: int, width: int) -> Array:
    with _opened(file) as stored:
        mode = "F" if stored.mode.startswith(_DEEP_MODES) else "L" if channels == 1 else "RGB"
        image = ImageOps.exif_transpose(stored).convert(mode)
        if image.size != (width, height):
            image = ImageOps.fit(image, (width, height), Image.Resampling.BILINEAR)
        return np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)
