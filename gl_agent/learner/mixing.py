"""Arithmetic on whole models: merges, combinations, and how far apart they are."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from bridge.errors import RunError
from gl_agent.learner.state import State
from gl_agent.spread import Moments, spans
from gl_agent.tasks import Combine, Merge

_CACHED_BYTES = 1 << 20


def merge(tasks: Sequence[Merge], keep_momentum: bool) -> None:
    """Each as a running mean, so that equal models stay exactly equal.

    One call takes a step of every task: each call would queue for the interpreter's lock.
    """
    planned = sorted(((_steps(task), task) for task in tasks), key=lambda plan: -len(plan[0]))
    means: list[Tensor] = [task.own.state.weights for _, task in planned]
    for turn in range(len(planned[0][0])):
        steps = [steps[turn] for steps, _ in planned if len(steps) > turn]
        ends = [_filled(other, task) for (other, _), (_, task) in zip(steps, planned, strict=False)]
        shares = [share for _, share in steps]
        if turn:
            torch._foreach_lerp_(means[: len(steps)], ends, shares)
        else:
            means[: len(steps)] = torch._foreach_lerp(means[: len(steps)], ends, shares)
    for (plan, task), mean in zip(planned, means, strict=True):
        own = task.own.state
        momentum = own.momentum if keep_momentum else None
        task.result.state = State(mean, own.private, momentum) if plan else own


def _steps(task: Merge) -> list[tuple[State, float]]:
    """Each other model, with its share of the mean so far."""
    weights = [weight for _, weight in task.others]
    total = 1 - math.fsum(weights)
    if not (min(weights, default=0) >= 0 and total > -1e-9):
        raise RunError(f"A merge's weights must be positive and sum to 1 or less, not {weights}.")
    steps, total = [], max(0.0, total)
    for other, weight in task.others:
        if weight:
            total += weight
            steps.append((other.state, weight / total))
    return steps


def _filled(other: State, task: Merge) -> Tensor:
    """With the UAV's own values in place of any that are missing."""
    weights = other.weights if other.weights.dtype == torch.float32 else other.weights.float()
    return (
        weights if other.present is None else weights.where(other.present, task.own.state.weights)
    )


def combine(task: Combine) -> None:
    """Summed in float64 if any term or the result is, since differences of totals cancel."""
    (lead, scale), *rest = sorted(task.terms, key=lambda term: -abs(term[1]))
    precise = task.result.precise or any(version.precise for version, _ in task.terms)
    given = lead.state.weights
    total = given.double() if precise else given
    # The largest factor is applied last, which saves a running total one pass over its memory.
    for version, factor in rest if scale else ():
        into = None if total is given else total
        total = torch.add(total, version.state.weights, alpha=factor / scale, out=into)
    if scale != 1:
        total = total.mul(scale) if total is given else total.mul_(scale)
    first = task.terms[0][0].state
    task.result.state = State(
        total if task.result.precise else total.float(), first.private, first.momentum
    )


def moments(rows: Sequence[Tensor]) -> Moments:
    """The variance is finite if the rows are."""
    first, models = rows[0], len(rows)
    if all(row is first for row in rows):
        rows = [first]
    mean, variance = torch.empty_like(first), 0.0
    for span in spans(len(first)) if first.is_cpu else [slice(None)]:
        parts = [row[span] for row in rows] if len(mean[span]) < len(first) else rows
        mean[span], own = _moments(parts, parts[0])
        if not math.isfinite(own):  # Differences above 1e19 have no float32 square.
            mean[span], own = _moments(parts, parts[0].double())
        variance += own
    return Moments(models, mean.numpy(force=True), max(variance, 0.0))


def _moments(rows: Sequence[Tensor], first: Tensor) -> tuple[Tensor, float]:
    """Measured from the first row, so that nothing cancels and equal rows give exactly zero."""
    at_once = max(1, _CACHED_BYTES // first.nbytes)
    total, squares = torch.zeros_like(first), first.new_zeros((), dtype=torch.float64)
    for start in range(0, len(rows), at_once):
        apart = torch.stack(list(rows[start : start + at_once])).to(first.dtype).sub_(first)
        total += apart.sum(0)
        squares += apart.square_().sum()
    shift = total.div_(len(rows))
    return first + shift, (squares / len(rows) - shift.square().sum()).item()
