"""Recording the torch calls that a module makes, whatever its `forward` looks like."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from gl_agent.learner.batched import operations
from gl_agent.learner.batched.program import Call, Program, Slot, Unbatchable, Value, substitute
from gl_agent.learner.batched.rewriting import rewritten
from gl_agent.learner.state import Layout
from gl_agent.learner.survey import made_up

_QUESTIONS = {"__get__", "__len__", "dim", "ndimension", "numel", "size"}
"""Calls that are harmless if they return no tensor, since they cannot see values."""


def trace(
    module: nn.Module,
    layout: Layout,
    shape: tuple[int, ...],
    batches: Sequence[int],
    *,
    training: bool,
) -> Program:
    """The module's program, which must be the same for each of these batch sizes."""
    module.train(training)
    first, *others = (_record(module, layout, shape, batch) for batch in batches)
    if any(other != first for other in others):
        raise Unbatchable("computes differently for different batch sizes")
    return Program(rewritten(*first, training=training), first[1])


def _record(
    module: nn.Module, layout: Layout, shape: tuple[int, ...], batch: int
) -> tuple[list[Call], int]:
    inputs = made_up(batch, shape)
    tensors = layout.tensors(module)
    recorder = _Recorder(inputs, tensors)
    with torch.enable_grad(), recorder:
        output = recorder.reference(module(inputs))
    if recorder.refusal:
        raise recorder.refusal
    if any(old is not new for old, new in zip(tensors, layout.tensors(module), strict=True)):
        raise Unbatchable("replaces its own tensors as it runs")
    return recorder.calls, output.number


class _Recorder(TorchFunctionMode):
    def __init__(self, inputs: Tensor, slots: Sequence[Tensor]) -> None:
        super().__init__()
        self.calls: list[Call] = []
        self.refusal: Unbatchable | None = None
        """Kept rather than raised, since the model might catch it."""
        self._batch = len(inputs)
        self._per_sample = {0}
        # Holding each tensor keeps its id from being reused.
        self._known: dict[int, tuple[Value | Slot, int, Tensor]] = {}
        self._remember(inputs, Value(0))
        for number, tensor in enumerate(slots):
            self._remember(tensor, Slot(number))

    def _remember(self, tensor: Tensor, reference: Value | Slot) -> None:
        self._known[id(tensor)] = (reference, tensor._version, tensor)

    def reference(self, tensor: Tensor) -> Value | Slot:
        if id(tensor) not in self._known:
            raise self.refusal or Unbatchable("uses a tensor that is not a parameter or buffer")
        reference, version, _ = self._known[id(tensor)]
        if isinstance(reference, Value) and tensor._version != version:
            raise Unbatchable("changes a tensor through a view of it")
        return reference

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        call = None
        try:
            if func in operations.TABLE and not self.refusal:
                keywords = {k: substitute(a, Tensor, self.reference) for k, a in kwargs.items()}
                operands = substitute(args, Tensor, self.reference)
                call = Call(operations.TABLE[func], operands, keywords)
        except Unbatchable as refusal:
            self.refusal = refusal
        result = func(*args, **kwargs)
        try:
            self._note(func.__name__, call, result)
        except Unbatchable as refusal:
            self.refusal = self.refusal or refusal
        return result

    def _note(self, name: str, call: Call | None, result: Any) -> None:
        if call is None and name in _QUESTIONS and not isinstance(result, Tensor):
            return
        if call is None or not isinstance(result, Tensor):
            raise Unbatchable(f"calls {name}")
        if Call(call.operation, tuple(call.kwargs.values()), {}).inputs():
            raise Unbatchable(f"passes a tensor to {name} by keyword")
        if not torch.is_grad_enabled():
            raise Unbatchable("has a backward pass of its own")
        earlier = self._known.get(id(result))
        if earlier and isinstance(earlier[0], Slot):
            if call.operation is operations.reshape:
                return
            if name != "add_" or result.is_floating_point():
                raise Unbatchable("changes its own tensors as it runs")
            self.calls.append(replace(call, operation=operations.count))
            return
        per_sample = not self._per_sample.isdisjoint(call.inputs())
        if result.dtype != torch.float32 or (per_sample and result.shape[:1] != (self._batch,)):
            raise Unbatchable(f"mixes samples or changes their type in {name}")
        if call.operation is operations.reshape:
            shape = (-1, *result.shape[1:]) if per_sample else tuple(result.shape)
            call = Call(call.operation, (call.args[0], shape), {})
        call.kwargs.pop("inplace", None)
        call.learns = result.requires_grad
        self.calls.append(call)
        if per_sample:
            self._per_sample.add(len(self.calls))
        self._remember(result, Value(len(self.calls)))
