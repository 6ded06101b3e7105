"""A model as a list of calls, run forwards and backwards for a group of UAVs."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from gl_agent.learner.sgd import Gradient, known


class Unbatchable(Exception):
    """The model needs the plain path. The message completes "the model ..."."""


@dataclass(frozen=True, slots=True)
class Value:
    """The result of an earlier call; number 0 is the input."""

    number: int


@dataclass(frozen=True, slots=True)
class Slot:
    """A parameter or buffer, by its place in the layout."""

    number: int


Backward = Callable[[Tensor], Sequence[Tensor | None]]
"""From the gradient of a call's result to those of its `Value` arguments, in order."""
Result = tuple[Tensor, Backward]
Operation = Callable[..., Result]
"""Takes the `Pass`, then what the torch function that it stands for takes."""


@dataclass(slots=True)
class Call:
    operation: Operation
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    learns: bool = False
    """Whether its result depends on a trainable weight."""
    gives_fresh_gradients: bool = False
    """Whether its backward gives tensors that nothing else holds."""

    def inputs(self) -> list[int]:
        found: list[Value] = []
        substitute(self.args, Value, found.append)
        return [value.number for value in found]


def substitute(argument: Any, kind: type, by: Callable[[Any], Any]) -> Any:
    """The argument with each `kind` in it replaced, also within sequences."""
    if isinstance(argument, kind):
        return by(argument)
    if isinstance(argument, (tuple, list)):
        return tuple([substitute(part, kind, by) for part in argument])
    return argument


def unchanged(gradient: Tensor) -> tuple[Tensor]:
    return (gradient,)


@dataclass(slots=True)
class Pass:
    """What operations share during one forward and backward pass."""

    tensors: Sequence[Tensor]
    trainable: Sequence[bool] | None = None
    """None when evaluating."""
    product_dtype: torch.dtype | None = None
    """Set for mixed precision."""
    widths: Sequence[int] = ()
    """Each UAV's real samples; the rest of its row is padding."""
    real: Tensor | None = None
    """The same as [UAV, 1, sample] ones and zeros, unless there is no padding."""
    generators: Sequence[torch.Generator] = ()
    inputs_learn: bool = False
    """Whether the current call must find its inputs' gradients."""
    may_overwrite: bool = False
    """Whether the current backward is the last to read the gradient that it is given."""
    gradients: defaultdict[int, list[Gradient]] = field(default_factory=lambda: defaultdict(list))

    @property
    def uavs(self) -> int:
        return self.tensors[0].shape[0]

    def trains(self, slot: Slot) -> bool:
        return self.trainable is not None and self.trainable[slot.number]

    def add_gradient(self, slot: Slot | None, gradient: Gradient) -> None:
        if slot is not None and self.trains(slot):
            self.gradients[slot.number].append(gradient)

    def lowered(self, tensor: Tensor) -> Tensor:
        return tensor if self.product_dtype is None else tensor.to(self.product_dtype)

    def differentiate(self, function: Callable[..., Tensor], *operands: Any) -> Result:
        """Calls the function with each slot's tensor, and leaves its backward to autograd."""
        values = [self.tensors[x.number] if isinstance(x, Slot) else x for x in operands]
        places = [
            place
            for place, x in enumerate(operands)
            if (self.trains(x) if isinstance(x, Slot) else self.inputs_learn and torch.is_tensor(x))
        ]
        if not places:
            return function(*values), unchanged
        for place in places:
            values[place] = values[place].detach().requires_grad_()
        with torch.enable_grad():
            result = function(*values)
        leaves = tuple(values[place] for place in places)

        def backward(gradient: Tensor) -> list[Tensor]:
            # `torch.autograd.grad` imports sympy to compare shapes, and takes twice as long.
            engine: Any = torch.autograd.Variable._execution_engine
            found = engine.run_backward((result,), (gradient,), False, False, leaves, False, False)
            of_inputs = []
            for place, leaf_gradient in zip(places, found, strict=True):
                if isinstance(operands[place], Slot):
                    self.add_gradient(operands[place], known(leaf_gradient))
                else:
                    of_inputs.append(leaf_gradient)
            return of_inputs

        return result.detach(), backward


def passed_on(now: Pass, input: Tensor) -> Result:
    """The operation that does nothing."""
    return input, unchanged


class Program:
    """Keeps its own tape: for small models, autograd's would cost more than the arithmetic."""

    def __init__(self, calls: Sequence[Call], output: int) -> None:
        self.calls = calls
        self._output = output
        self._inputs = [call.inputs() for call in calls]
        self._learns = [False, *(call.learns for call in calls)]
        self._inputs_learn = [any(self._learns[n] for n in inputs) for inputs in self._inputs]
        last_use = {number: at for at, inputs in enumerate(self._inputs) for number in inputs}
        self._finished: list[list[int]] = [[] for _ in calls]
        for number, at in last_use.items():
            if number != output:
                self._finished[at].append(number)

    def forward(self, now: Pass, inputs: Tensor) -> tuple[Tensor, list[Backward]]:
        values: list[Any] = [inputs]
        tape = []
        training = now.trainable is not None

        def look_up(value: Value) -> Any:
            return values[value.number]

        for at, call in enumerate(self.calls):
            now.inputs_learn = training and self._inputs_learn[at]
            args = substitute(call.args, Value, look_up)
            result, backward = call.operation(now, *args, **call.kwargs)
            values.append(result)
            if training:
                tape.append(backward)
            for number in self._finished[at]:
                values[number] = None
        return values[self._output], tape

    def backward(self, now: Pass, tape: list[Backward], gradient: Tensor) -> None:
        """Fills the pass's `gradients` from the output's, and empties the tape."""
        pending = {self._output: (gradient, False)}
        for at in reversed(range(len(tape))):
            backward = tape.pop()
            if at + 1 not in pending or not self._learns[at + 1]:
                continue
            gradient, now.may_overwrite = pending.pop(at + 1)
            # Writing over a gradient keeps it in the cache, but must not change its precision.
            is_spare = self.calls[at].gives_fresh_gradients and now.product_dtype is None
            for number, part in zip(self._inputs[at], backward(gradient), strict=False):
                if part is None:
                    continue
                if number in pending:
                    part = torch.add(part, pending[number][0], out=part if is_spare else None)
                pending[number] = part, is_spare
