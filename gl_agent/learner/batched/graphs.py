"""A recorded step as a CUDA graph: one launch for all its kernels."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from gl_agent.learner.device import capacity_bytes

_ALIGNMENT_BYTES = 256
_SHARE_OF_MEMORY = 2048
"""For one graph's copies, so that all of a run's take a sixteenth at most."""


class Graphs:
    """They run one at a time and leave nothing behind, so they share their working memory."""

    def __init__(self, lasting: Sequence[Tensor]) -> None:
        """`lasting` are the tensors that every step is given, and none changes."""
        self._lasting = lasting
        self._stream: Any = torch.cuda.Stream(lasting[0].device)  # type: ignore[no-untyped-call]
        self._latest: Any = None
        """Its memory pool would go with it."""

    def captured(
        self, repeat: Callable[..., None], given: Sequence[Any], changed: int
    ) -> Callable[..., None]:
        """`repeat`, which writes to that many of the last tensors. Leaves those given as they are.

        A graph's addresses are fixed, so it works on copies, which costs little for a small model.
        """
        if not all(isinstance(x, Tensor) for x in given):
            return repeat  # Generators are made anew for each lesson.
        places = [at for at, x in enumerate(given) if not any(x is one for one in self._lasting)]
        device = given[0].device
        if sum(given[at].nbytes for at in places) > capacity_bytes(device) // _SHARE_OF_MEMORY:
            return repeat
        own = list(given)
        for at in places:
            own[at] = _twin(given[at])
        graph = self._capture(lambda: repeat(*own))
        inputs = _by_type(own, places)
        outputs = _by_type(own, range(len(own) - changed, len(own)))

        def replay(*tensors: Tensor) -> None:
            for alike, copies in inputs:
                torch._foreach_copy_(copies, [tensors[at] for at in alike])
            graph.replay()
            for alike, copies in outputs:
                torch._foreach_copy_([tensors[at] for at in alike], copies)

        return replay

    def _capture(self, work: Callable[[], None]) -> Any:
        """Not by `torch.cuda.graph`, which empties the allocator's cache each time."""
        graph, usual = torch.cuda.CUDAGraph(), torch.cuda.current_stream(self._stream.device)
        self._stream.wait_stream(usual)
        with contextlib.ExitStack() as stack:
            stack.callback(usual.wait_stream, self._stream)
            stack.enter_context(torch.cuda.stream(self._stream))
            work()  # The libraries set a new stream up at its first use.
            pool = self._latest and self._latest.pool()
            graph.capture_begin(pool, capture_error_mode="thread_local")
            stack.callback(graph.capture_end)
            work()
        self._latest = graph
        return graph


def _twin(x: Tensor) -> Tensor:
    """A copy with the same strides and alignment, by which the libraries choose their kernels."""
    offset = x.data_ptr() % _ALIGNMENT_BYTES // x.element_size()
    last = sum((size - 1) * stride for size, stride in zip(x.shape, x.stride(), strict=True))
    return x.new_empty(offset + last + 1).as_strided(x.shape, x.stride(), offset).copy_(x)


def _by_type(tensors: list[Tensor], places: Sequence[int]) -> list[tuple[list[int], list[Tensor]]]:
    """One kernel copies many tensors only if they have one type."""
    found = defaultdict(list)
    for at in places:
        found[tensors[at].dtype].append(at)
    return [(alike, [tensors[at] for at in alike]) for alike in found.values()]
