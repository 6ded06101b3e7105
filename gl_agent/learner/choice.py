"""Batching a model only after it has given the same numbers as its own module."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from gl_agent.learner.backend import Backend, Labelled, Lesson
from gl_agent.learner.batched.backend import Batched
from gl_agent.learner.batched.linear import onednn_loops
from gl_agent.learner.batched.program import Unbatchable
from gl_agent.learner.batched.trace import trace
from gl_agent.learner.borrowing import restored
from gl_agent.learner.plain import Plain
from gl_agent.learner.randomness import seeded
from gl_agent.learner.settings import TrainSettings
from gl_agent.learner.sgd import Sgd
from gl_agent.learner.state import Layout
from gl_agent.learner.survey import Survey

_TOLERANCE = 1e-6  # in float64, far above rounding and far below any real difference


def choose_backend(
    model: Survey,
    settings: TrainSettings,
    batch: int,
    threads: int,
    tick: Callable[[], None],
) -> tuple[Backend, str | None]:
    """The batched path, or else the plain one and the reason."""
    reason = "train.batched is false"
    if settings.batched:
        module = model.factory.build(0)
        with model.factory.blamed("batching it"), seeded(0), restored(module):
            try:
                return _batched(model, module, batch, tick), None
            except Unbatchable as error:
                reason = f"the model {error}"
            except Exception as error:
                reason = f"the model failed as a batch ({type(error).__name__}: {error})"
    modules = [model.factory.build(0) for _ in range(1 if model.draws else threads)]
    parameters = [parameter for module in modules for parameter in module.parameters()]
    if len(set(map(id, parameters))) < len(parameters):
        del modules[1:]  # the factory hands out the same layers each time
    return Plain(modules, model.draws, tick), reason


def _batched(model: Survey, module: nn.Module, batch: int, tick: Callable[[], None]) -> Batched:
    if model.opaque:
        raise Unbatchable(model.opaque)
    onednn_loops()  # here, a torch that cannot compile them costs speed rather than the run
    layout, shape = Layout(module), model.factory.shape
    batches = sorted({model.cost.smallest_batch, 3, max(2, batch)})
    batched = Batched(
        layout,
        trace(module, layout, shape, batches, training=True),
        trace(module, layout, shape, [2, 3], training=False),
        tick,
    )
    module.double()
    with _StayDouble():
        _compare(batched, module, model)
    return batched


class _StayDouble(TorchFunctionMode):
    """`x.float()` does nothing in a real run, and must do nothing in the comparison."""

    def __torch_function__(
        self, func: Any, types: object, args: Any = (), kwargs: Any = None
    ) -> Any:
        return args[0] if func is Tensor.float else func(*args, **(kwargs or {}))


@torch.no_grad()
def _compare(batched: Batched, module: nn.Module, model: Survey) -> None:
    """Two UAVs with different weights and unequal shards are evaluated and take a step."""
    plain = Plain([module], model.draws, lambda: None)
    inputs = torch.randn(9, *model.factory.shape, dtype=torch.float64)
    samples = Labelled(inputs, torch.arange(9) % model.factory.classes)
    orders, sizes, sgd = np.array([[0, 1, 2, 3, 4], [5, 6, 7, 8, 8]]), [5, 4], Sgd(0.1, 0.0, 0.01)
    starts, logits = [], []
    for _ in sizes:
        _disturb(batched.layout.tensors(module)[: batched.layout.mixed])
        starts.append(batched.layout.read(module))
        logits.append(module.eval()(inputs.clone()))
    _require_equal(batched.logits(batched.layout.stack(starts), inputs), torch.stack(logits))
    lesson = Lesson(samples, starts, [orders], sizes, sizes[0], sgd, seed=lambda place: place)
    states, losses = batched.train(lesson)
    for uav, start in enumerate(starts):
        alone = replace(lesson, starts=[start], orders=[orders[uav, None]], sizes=[sizes[uav]])
        (expected,), loss = plain.train(replace(alone, seed=lambda _, seed=uav: seed))  # type: ignore[misc]
        _require_equal(losses[uav], loss[0])
        views = batched.layout.views(states[uav]), plain.layout.views(expected)
        for got, wanted in zip(*views, strict=True):
            _require_equal(got, wanted)


def _disturb(tensors: list[Tensor]) -> None:
    """Layers that start at zero or one would hide a difference."""
    for tensor in tensors:
        noise = 0.01 * torch.randn(1009, dtype=tensor.dtype)
        tensor += noise.repeat(tensor.numel() // len(noise) + 1)[: tensor.numel()].view_as(tensor)


def _require_equal(got: Tensor, wanted: Tensor) -> None:
    if got.shape == wanted.shape:
        if torch.equal(got, wanted):
            return
        if got.is_floating_point() and torch.dist(got, wanted) <= _TOLERANCE * wanted.norm():
            return
    raise Unbatchable("gives other numbers as a batch")
