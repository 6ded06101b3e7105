"""How far apart the swarm's models are, from moments that each host can take on its own."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Row = NDArray[np.float32]
_SPAN = 1 << 17


class Moments(NamedTuple):
    models: int
    mean: Row
    variance: float
    """The mean squared distance of a model from that mean."""


class Spread(NamedTuple):
    consensus_distance: float | None = None
    """The root mean square of each model's distance from the swarm's mean."""
    drift: float | None = None
    """The distance of that mean from the mean at take-off."""
    accessible_distance: float | None = None
    """Of that group's mean from the swarm's, unless the group is empty."""
    inaccessible_distance: float | None = None
    optimum_distance: float | None = None
    """Of the swarm's mean, where the task has a known optimum."""


def pooled(parts: Sequence[Moments]) -> Moments:
    """Measured from the first mean, so that equal models give exactly zero."""
    first, *others = parts
    if not others:
        return first
    models = sum(part.models for part in parts)
    mean = np.empty_like(first.mean)
    for span in spans(len(mean)):
        shift = sum(_apart(one.mean, first.mean, span) * (one.models / models) for one in others)
        mean[span] = first.mean[span] + shift
    squares = sum(part.models * (part.variance + _distance(part.mean, mean) ** 2) for part in parts)
    return Moments(models, mean, squares / models)


def spread_of(
    accessible: Sequence[Moments],
    inaccessible: Sequence[Moments],
    take_off: Row,
    optimum: Row | None,
) -> Spread:
    groups = [pooled(parts) if parts else None for parts in (accessible, inaccessible)]
    swarm = pooled([group for group in groups if group])
    landmarks = take_off, *(group.mean if group else None for group in groups), optimum
    distances = [None if row is None else _distance(row, swarm.mean) for row in landmarks]
    return Spread(math.sqrt(swarm.variance), *distances)


def spans(values: int) -> list[slice]:
    """A large model is measured in pieces, whose intermediate results stay in the cache."""
    return [slice(start, start + _SPAN) for start in range(0, values, _SPAN)]


def _distance(row: Row, other: Row) -> float:
    if row is other:
        return 0.0
    return math.sqrt(sum(np.square(_apart(row, other, span)).sum() for span in spans(len(row))))


def _apart(row: Row, other: Row, span: slice) -> NDArray[np.float64]:
    """In float32, the square of a difference above 1e19 would overflow."""
    return np.subtract(row[span], other[span], dtype=np.float64)
