"""A step that recurs, recorded as its kernel calls and repeated without Python.

Between two kernels of a small model, Python costs as much as they do, and makes the threads queue
for its lock. The same kernels run on the same layouts, so a repeat gives the same bits.
"""

import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any

import torch
from torch import Tensor

from gl_agent.learner.batched.graphs import Graphs
from gl_agent.learner.watching import KernelWatcher

Work = Callable[..., None]
"""A step or its repeat. Its results go to tensors that it changes."""
Held = Sequence[Tensor | torch.Generator]

WORTH_RECORDING = 24
"""Steps. A recording costs about what this many repeats save."""
_REMEMBERED = 128
_RECORDING = threading.Lock()
"""One at a time, as a watcher saves and restores flags that all threads share."""


@dataclass(slots=True)
class _Kind:
    times: int = 0
    is_tried: bool = False
    repeat: Work | None = None


class Recordings:
    """Shared by the threads."""

    def __init__(self, *, is_on: bool = True) -> None:
        self._is_on = is_on
        self._kind = lru_cache(_REMEMBERED)(lambda _: _Kind())

    def quickened(
        self,
        step: Work,
        read: Sequence[Tensor],
        changed: Held,
        constants: Hashable,
        times: int,
        graphs: Graphs | None = None,
    ) -> Work:
        """The step, to be taken at least that many times.

        It must use no tensor or generator but its arguments and those that are `read` or
        `changed`. `constants` is all else that decides what it does, with the arguments' shapes.
        """
        if not self._is_on:
            return step
        held = [*read, *changed]
        tensors = [x for x in held if isinstance(x, Tensor)]
        layouts = [(x.shape, x.stride(), x.storage_offset(), x.dtype) for x in tensors]
        kind = self._kind((constants, len(held), *layouts))
        kind.times += times
        if kind.times < WORTH_RECORDING:
            return step

        def quick(*arguments: Tensor) -> None:
            if kind.repeat:
                kind.repeat(*arguments, *held)
            elif kind.is_tried or not _RECORDING.acquire(blocking=False):
                step(*arguments)
            else:
                try:
                    kind.is_tried = True
                    given = [*arguments, *held]
                    kind.repeat = _recorded(partial(step, *arguments), given, changed, graphs)
                finally:
                    _RECORDING.release()

        return quick


def _recorded(step: Work, given: Held, changed: Held, graphs: Graphs | None) -> Work | None:
    """Takes the step in Python. Gives its recording only if that does the same, to the bit."""
    start = _copies(changed)
    repeat: Work | None
    try:
        recorder = _Recorder(given)
        with recorder:
            step()
        repeat = recorder.finished()
        _restore(changed, start)
        if graphs:
            repeat = graphs.captured(repeat, given, len(changed))
        repeat(*given)
    except Exception:  # The recording's error costs only speed. The step's recurs below.
        repeat = None
    repeated = _copies(changed)
    _restore(changed, start)
    step()
    return repeat if all(map(torch.equal, repeated, map(_content, changed))) else None


def _content(x: Tensor | torch.Generator) -> Tensor:
    return x if isinstance(x, Tensor) else x.get_state()


def _copies(changed: Held) -> list[Tensor]:
    return [_content(x).clone() for x in changed]


def _restore(changed: Held, copies: list[Tensor]) -> None:
    for x, copy in zip(changed, copies, strict=True):
        (x.copy_ if isinstance(x, Tensor) else x.set_state)(copy)


class _Recorder(KernelWatcher):  # type: ignore[no-untyped-call]
    """Builds a TorchScript graph. Compiling source text would take longer than a small run."""

    def __init__(self, given: Held) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._graph: Any = torch._C.Graph()
        self._constants: dict[str, Any] = {}
        self._passed: list[object] = []
        """Constants that a graph cannot hold."""
        self._given = {_identity(x): self._input(_type_of(x)) for x in given}

    def saw(self, kernel: Any, args: Sequence[Any], kwargs: dict[str, Any], result: Any) -> None:
        schema, graph = kernel._schema, self._graph
        formals, returns = _signature(kernel)
        actuals = [*args, *(kwargs.get(name, default) for name, _, default in formals[len(args) :])]
        inputs = [self._value(x, formal[1]) for x, formal in zip(actuals, formals, strict=True)]
        node = graph.insertNode(graph.create(schema.name, inputs, len(returns)))
        results = result if len(returns) > 1 else [result]
        for output, kind, made in zip(node.outputs(), returns, results, strict=False):
            output.setType(kind)
            if isinstance(made, list | tuple):
                parts = graph.insertNode(graph.create("prim::ListUnpack", [output], len(made)))
                for part, tensor in zip(parts.outputs(), made, strict=True):
                    self._name(tensor, part)
            elif made is not None:
                self._name(made, output)

    def finished(self) -> Work:
        self._graph.registerOutput(self._value(None, None))
        function, passed = torch._C._create_function_from_graph("step", self._graph), self._passed

        def repeat(*given: object) -> None:
            # Its optimiser fuses kernels, which would round differently.
            with torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
                function(*given, *passed)

        return repeat

    def _name(self, tensor: Tensor, value: Any) -> None:
        """On the tensor itself, as a table would keep all of a step's tensors alive."""
        if _identity(tensor) not in self._given:
            vars(tensor)["recorded_as"] = self._graph, value

    def _input(self, kind: Any) -> Any:
        return self._graph.addInput().setType(kind)

    def _value(self, x: Any, kind: Any) -> Any:
        graph = self._graph
        if isinstance(x, Tensor | torch.Generator):
            return self._given.get(_identity(x)) or self._made(x)
        if isinstance(x, list | tuple) and x and isinstance(x[0], Tensor):
            parts = [self._value(part, None) for part in x]
            return (
                graph.insertNode(graph.create("prim::ListConstruct", parts)).output().setType(kind)
            )
        if (key := f"{x!r} {kind}") not in self._constants:
            if x == [] or isinstance(x, torch.memory_format):
                self._passed.append(x)
                self._constants[key] = self._input(kind)
            else:
                self._constants[key] = graph.insertConstant(x)
        return self._constants[key]

    def _made(self, x: object) -> Any:
        graph, value = getattr(x, "recorded_as", (None, None))
        if graph is not self._graph:
            raise RuntimeError("A step uses a tensor that it does not say it holds.")
        return value


def _identity(x: Any) -> int:
    """Not `id`: torch 2.9 shows a watcher each generator in a new wrapper."""
    return int(x._cdata)


def _type_of(x: Tensor | torch.Generator) -> Any:
    c: Any = torch._C
    return c.TensorType.get() if isinstance(x, Tensor) else c._GeneratorType.get()


@cache
def _signature(kernel: Any) -> tuple[list[tuple[str, Any, Any]], list[Any]]:
    schema = kernel._schema
    formals = [(formal.name, formal.type, formal.default_value) for formal in schema.arguments]
    return formals, [returned.type for returned in schema.returns]
