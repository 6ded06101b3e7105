"""How far apart the swarm's models are, from moments that each host can take on its own."""

import functools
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
    return functools.reduce(lambda one, other: _joined(one, other)[0], parts)


def _joined(one: Moments, other: Moments) -> tuple[Moments, float]:
    """With the distance between their means. Equal models give exactly zero."""
    models = one.models + other.models
    share, mean, squares = other.models / models, np.empty_like(one.mean), 0.0
    for span in spans(len(mean)):
        apart = _apart(other.mean, one.mean, span)
        squares += np.square(apart).sum()
        apart *= share
        mean[span] = np.add(apart, one.mean[span], out=apart)
    variance = (1 - share) * (one.variance + share * squares) + share * other.variance
    return Moments(models, mean, float(variance)), math.sqrt(squares)


def spread_of(
    accessible: Sequence[Moments],
    inaccessible: Sequence[Moments],
    take_off: Row,
    optimum: Row | None,
) -> Spread:
    groups = [pooled(parts) if parts else None for parts in (accessible, inaccessible)]
    first, *other = filter(None, groups)
    swarm, gap = _joined(first, *other) if other else (first, 0.0)
    # The swarm's mean lies between the two groups', nearer that of the larger.
    own = [group and gap * (1 - group.models / swarm.models) for group in groups]
    drift, error = (None if x is None else _distance(x, swarm.mean) for x in (take_off, optimum))
    return Spread(math.sqrt(swarm.variance), drift, own[0], own[1], error)


def spans(values: int) -> list[slice]:
    """A large model is measured in pieces, whose intermediate results stay in the cache."""
    return [slice(start, start + _SPAN) for start in range(0, values, _SPAN)]


def _distance(row: Row, other: Row) -> float:
    return math.sqrt(sum(np.square(_apart(row, other, span)).sum() for span in spans(len(row))))


def _apart(row: Row, other: Row, span: slice) -> NDArray[np.float64]:
    """In float32, the square of a difference above 1e19 would overflow."""
    return np.subtract(row[span], other[span], dtype=np.float64)
