"""Both sides of the first paper's Proposition 1 and Theorem 1, along a descent of the SVM.

It is not a quadratic: on one, the left side of Proposition 1 would be zero at every step.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from gl_agent.learner.data.source import Array
from gl_agent.learner.problems import Batch, Svm, pooled
from skygossip.papers.descent import Matrices, log_spaced, squared, steps, trained
from skygossip.scenario import Scenario

ROUNDING = 1e-13
"""Of gradients near 1 in float64. A side that is larger by less breaks no inequality."""


class Constants(NamedTuple):
    smoothness: float
    """L"""
    convexity: float
    """μ"""
    variance: float
    """σ², above the mean variance of the UAVs' sampled gradients anywhere."""
    skew: float
    """Γ, with its sign corrected: F* less the mean of the F_i*."""


def constants_of(svm: Svm) -> Constants:
    """The loss's slope and curvature are at most 1."""
    inputs, mu = svm.held.inputs, 2 * svm.penalty
    curvature = np.linalg.eigvalsh(inputs.mT @ inputs / svm.POINTS).max()
    shards = map(Batch, *svm.held)
    own_minima = [svm.objective(svm.minimiser(shard), shard) for shard in shards]
    skew = svm.objective(svm.optimum, pooled(svm.held)) - np.mean(own_minima)
    return Constants(float(curvature + mu), mu, float(squared(inputs).mean()), float(skew))


def proposition(svm: Svm, models: Array, is_accessible: Array) -> tuple[Array, Array]:
    """By trial: ‖g(w̃) − g(w̄)‖ for the swarm's one F, and Eq. 11's bracket over n."""
    mean, stand_ins = models.mean(1, keepdims=True), models.copy()
    if is_accessible.any():
        stand_ins[:, is_accessible] = models[:, is_accessible].mean(1, keepdims=True)
    gradients = svm.gradient(np.concatenate([mean, stand_ins], 1), pooled(svm.held))
    left = np.linalg.norm(gradients[:, 1:].mean(1) - gradients[:, 0], axis=-1)
    return left, np.linalg.norm(stand_ins - mean, axis=-1).mean(1)


def corrected_step(bound: float, rate: float, spread: float, known: Constants, uavs: int) -> float:
    """The next bound on E‖w̄ − w*‖², if η ≤ 1/L. `spread` is the mixed models' mean variance.

    Doubly stochastic mixing keeps w̄. A full gradient step from there would leave (1 − μη)‖w̄ − w*‖,
    and the UAVs' gradients differ from that one by L√spread at most, and by their noise.
    """
    smoothness, mu, variance, _ = known
    noise = rate**2 * variance / uavs
    return (1 - mu * rate) * bound + rate * smoothness**2 / mu * spread + noise


def printed_theorem(table: pd.DataFrame, scenario: Scenario, known: Constants) -> pd.DataFrame:
    """Eq. 12's β, and the logarithm of its bound, which itself overflows."""
    smoothness, mu, _, skew = known
    uavs, rate, ending = scenario.uavs, table.step, scenario.outage.rate
    accessible, squares = uavs - table.inaccessible, table.gradient_square.max()
    spells = 2 * rate**3 * (1 + 1 / ending) + 2 * mu * (1 - rate) / ending
    beta = (
        rate * smoothness * accessible * table.inaccessible_square
        + 4 * rate * skew
        + 2 * squares * (accessible * rate**2 + table.inaccessible * spells)
    ) / uavs
    alpha, since = 2 * (1 - mu * rate), table["round"] - table["round"].iloc[0]
    rest = table.gap.iloc[0] + beta * (1 - alpha**-since) / (alpha - 1)
    return table.assign(printed_beta=beta, printed_log10=since * np.log10(alpha) + np.log10(rest))


def trace(scenario: Scenario, matrices: Matrices, rounds: int, trials: int) -> pd.DataFrame:
    """Mixes, then trains. A row has the models at a round's start, as means over the trials.

    Rows and bounds begin at the first round whose step is at most 1/L.
    """
    svm = Svm(scenario.train, scenario.seed, scenario.uavs)
    known = constants_of(svm)
    recorded = set(log_spaced(rounds, *range(1, 100)))

    def rows() -> Iterator[dict[str, float]]:
        models, bound = np.zeros((trials, svm.uavs, svm.dimensions)), math.nan
        for step in steps(svm, scenario.train, matrices, rounds, trials):
            if math.isnan(bound) and step.rate <= 1 / known.smoothness:
                bound = _gap(svm, models.mean(1))
            if step.number in recorded and not math.isnan(bound):
                is_accessible = step.matrix.diagonal() < 1
                row = {"round": step.number, "step": step.rate, "corrected_bound": bound}
                yield (
                    row
                    | _gaps(svm, models, is_accessible)
                    | _sides(*proposition(svm, models, is_accessible), step.rate, known.smoothness)
                )
            mixed = step.matrix @ models
            spread = float(mixed.var(1).sum()) / trials
            bound = corrected_step(bound, step.rate, spread, known, svm.uavs)
            models = trained(svm, mixed, step)

    return printed_theorem(pd.DataFrame(rows()), scenario, known).assign(**known._asdict())


def _gap(svm: Svm, points: Array) -> float:
    return float(squared(points - svm.optimum).mean())


def _gaps(svm: Svm, models: Array, is_accessible: Array) -> dict[str, float]:
    """Squared distances from the optimum, and the other quantities of Eq. 12."""
    groups = models[:, is_accessible], models[:, ~is_accessible]
    near, far = (one.mean(1) if one.size else np.full(1, np.nan) for one in groups)
    each_point = Batch(svm.held.inputs[:, :, None], svm.held.targets[:, :, None])
    gradients = svm.gradient(models[:, :, None], each_point)
    return {
        "inaccessible": int(np.sum(~is_accessible)),
        "gap": _gap(svm, models.mean(1)),
        "uav_gap": _gap(svm, models),
        "accessible_gap": _gap(svm, near),
        "inaccessible_gap": _gap(svm, far),
        "summed_gap": _gap(svm, near + far),
        "inaccessible_square": float(np.nan_to_num(squared(far).mean())),
        "gradient_square": float(squared(gradients).mean(-1).max()),
    }


def _sides(left: Array, bracket: Array, rate: float, smoothness: float) -> dict[str, float]:
    """Each form of Proposition 1, and the share of the trials in which it holds."""
    printed = smoothness * rate**2
    row = {"divergence": float(left.mean())}
    for form, factor in {"printed": printed, "proof": 1 + printed, "corrected": smoothness}.items():
        row[f"{form}_divergence"] = float(factor * bracket.mean())
        row[f"{form}_holds"] = float(np.mean(left <= factor * bracket + ROUNDING))
    return row
