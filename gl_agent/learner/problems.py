"""Convex problems with a known optimum. Each is a linear model, a loss and a penalty ρ‖z‖².

The arithmetic is NumPy's float64 over any leading axes, so one UAV's step and a step of many
swarms at once are the same code.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from bridge.errors import InputError
from bridge.streams import stream
from gl_agent.learner import memory
from gl_agent.learner.data.source import Array
from gl_agent.learner.settings import TrainSettings
from gl_agent.tasks import Workload


class Batch(NamedTuple):
    inputs: Array
    """[..., sample, dimension]"""
    targets: Array
    """[..., sample]"""


class Problem:
    """The swarm minimises the mean of its UAVs' expected losses."""

    dimensions: int
    penalty = 0.1
    optimum: Array
    _uniforms: int
    """The random numbers that make one sample."""

    def __init__(self, settings: TrainSettings, seed: int, uavs: int) -> None:
        self.seed, self.uavs, self._batch = seed, uavs, settings.batch_size
        drawn = f"drawing {self._batch:,} samples for each of {uavs:,} UAVs"
        self.step_bytes = 32 * uavs * self._batch * (self.dimensions + 2)
        memory.require(self.step_bytes, "train.batch_size", drawn, "Use smaller batches.")

    @property
    def workload(self) -> Workload:
        """A UAV's shard is one batch, so an epoch is one step."""
        size = self.dimensions
        return Workload(4 * size, size, 4 * size, 0, ((self._batch,),) * self.uavs, (size,))

    def start(self, uav: int) -> Array:
        """A UAV's first point, if the swarm does not share one."""
        return stream(self.seed, "weights", uav).standard_normal(self.dimensions)

    def draw(self, step: int, trials: int = 1) -> Batch:
        """[trial, UAV, ...] for a step counted from 0. A run is the first trial."""
        shape = (trials, self.uavs, self._batch, self._uniforms)
        return self._samples(stream(self.seed, "samples", step).random(shape))

    def objective(self, points: Array, batch: Batch) -> Array:
        losses = self.loss(_predictions(points, batch), batch.targets)
        return np.asarray(losses.mean(-1) + self.penalty * np.square(points).sum(-1))

    def gradient(self, points: Array, batch: Batch) -> Array:
        slopes = self.slope(_predictions(points, batch), batch.targets) / batch.targets.shape[-1]
        gradient: Array = np.einsum("...s,...sd->...d", slopes, batch.inputs)
        gradient += 2 * self.penalty * points
        return gradient

    def pooled_gradient(self, points: Array, batch: Batch) -> Array:
        """Of one model, [..., dimension], on the batches of all the UAVs."""
        return self.gradient(points, pooled(batch))

    def accuracy(self, point: Array) -> float | None:
        return None

    def loss(self, predictions: Array, targets: Array) -> Array:
        raise NotImplementedError

    def slope(self, predictions: Array, targets: Array) -> Array:
        """The loss's derivative by the prediction."""
        raise NotImplementedError

    def _samples(self, uniforms: Array) -> Batch:
        raise NotImplementedError


def _predictions(points: Array, batch: Batch) -> Array:
    return np.asarray(np.einsum("...sd,...d->...s", batch.inputs, points))


def pooled(batch: Batch) -> Batch:
    """The UAVs' samples as one batch."""
    *leading, _, _, dimensions = batch.inputs.shape
    return Batch(
        batch.inputs.reshape(*leading, -1, dimensions), batch.targets.reshape(*leading, -1)
    )


class Median(Problem):
    """Each UAV holds one number m, and its loss is |z − m|."""

    dimensions, penalty, _uniforms = 1, 0.0, 0

    def __init__(self, settings: TrainSettings, seed: int, uavs: int) -> None:
        super().__init__(settings, seed, uavs)
        self.values = np.array(settings.median_of or np.linspace(-10, 10, uavs))
        if len(self.values) != uavs:
            raise InputError(
                f"train.median_of: it has {len(self.values):,} numbers, and needs one for each of "
                f"the {uavs:,} UAVs."
            )
        self.optimum = np.median(self.values, keepdims=True)

    def start(self, uav: int) -> Array:
        return self.values[uav, None] if uav < self.uavs else np.zeros(1)  # a ground station's

    def loss(self, predictions: Array, targets: Array) -> Array:
        return np.asarray(np.abs(predictions - targets))

    def slope(self, predictions: Array, targets: Array) -> Array:
        return np.asarray(np.sign(predictions - targets))

    def _samples(self, uniforms: Array) -> Batch:
        shape = uniforms.shape[:-1]
        return Batch(np.ones((*shape, 1)), np.broadcast_to(self.values[:, None], shape))


class Ridge(Problem):
    """Fresh samples: u uniform in [−1, 1]^10, and v = u·z̃ + N(0, 1) with the UAV's own z̃."""

    dimensions, _uniforms = 10, 12

    def __init__(self, settings: TrainSettings, seed: int, uavs: int) -> None:
        super().__init__(settings, seed, uavs)
        self.levels = np.linspace(0, 10, uavs)
        """Every coordinate of each UAV's z̃."""
        # E[uuᵀ] is I/3.
        self.optimum = np.full(self.dimensions, self.levels.mean() / (1 + 3 * self.penalty))

    def loss(self, predictions: Array, targets: Array) -> Array:
        return np.asarray(np.square(predictions - targets))

    def slope(self, predictions: Array, targets: Array) -> Array:
        return np.asarray(2 * (predictions - targets))

    def _samples(self, uniforms: Array) -> Batch:
        inputs = uniforms[..., 2:] * 2
        inputs -= 1
        # Box and Muller's normal, so that further trials only extend one stream.
        noise = np.sqrt(-2 * np.log1p(-uniforms[..., 0])) * np.cos(2 * np.pi * uniforms[..., 1])
        return Batch(inputs, np.einsum("...d->...", inputs) * self.levels[:, None] + noise)


class Svm(Problem):
    """A smoothed hinge on points of the plane, which lie around 25 centres for each class."""

    dimensions, _uniforms = 3, 1
    POINTS, TEST_POINTS, CENTRES = 20, 1000, 25

    def __init__(self, settings: TrainSettings, seed: int, uavs: int) -> None:
        super().__init__(settings, seed, uavs)
        shares = np.full((uavs, 1), 0.5)
        if settings.partition == "dirichlet":
            shares = stream(seed, "shards").beta(settings.alpha, settings.alpha, (uavs, 1))
        self.held = self._points(shares.repeat(self.POINTS, axis=1), stream(seed, "points"))
        """[UAV, point]"""
        self._test = self._points(np.full(self.TEST_POINTS, 0.5), stream(0, "test points"))

    @cached_property
    def optimum(self) -> Array:  # type: ignore[override]
        return self.minimiser(pooled(self.held))

    def minimiser(self, batch: Batch) -> Array:
        from scipy.optimize import minimize

        start = np.zeros(self.dimensions)
        found = minimize(self.objective, start, (batch,), "BFGS", self.gradient, tol=1e-10)
        return np.asarray(found.x)

    def accuracy(self, point: Array) -> float:
        return float(np.mean((_predictions(point, self._test) > 0) == (self._test.targets > 0)))

    def loss(self, predictions: Array, targets: Array) -> Array:
        """½ − m for a margin m below 0, ½(1 − m)² up to 1, and then 0."""
        short = 1 - predictions * targets
        curved = short.clip(0, 1)
        return np.asarray(curved * (short - curved / 2))

    def slope(self, predictions: Array, targets: Array) -> Array:
        return np.asarray(-targets * (1 - predictions * targets).clip(0, 1))

    def _samples(self, uniforms: Array) -> Batch:
        picks = (uniforms[..., 0] * self.POINTS).astype(int)
        picks += self.POINTS * np.arange(self.uavs)[:, None]
        return Batch(*(part.take(picks, axis=0) for part in pooled(self.held)))

    def _points(self, shares: Array, random: np.random.Generator) -> Batch:
        """Each is positive with its chance in `shares`. Its last input is 1, for the offset."""
        # The centres of the two classes scatter about (0, 0) and (1, 1), alike for every seed.
        centres = stream(0, "centres").normal([[[0]], [[1]]], 0.7, (2, self.CENTRES, 2))
        labels = (random.random(shares.shape) < shares).astype(int)
        places = random.normal(
            centres[labels, random.integers(self.CENTRES, size=shares.shape)], 0.3
        )
        return Batch(np.concatenate([places, np.ones((*shares.shape, 1))], -1), 2.0 * labels - 1)


def open_problem(settings: TrainSettings, *, seed: int, uavs: int) -> Problem:
    kinds: dict[str | None, type[Problem]] = {"median": Median, "ridge": Ridge, "svm": Svm}
    return kinds[settings.problem](settings, seed, uavs)
