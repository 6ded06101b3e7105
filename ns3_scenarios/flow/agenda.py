"""The flow engine's future events. Those of one instant run in the order they were added."""

import heapq
import itertools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from bridge.units import NEVER_NS

T = TypeVar("T")


class Agenda:
    def __init__(self) -> None:
        self.now_ns = self._limit_ns = 0
        self._numbers = itertools.count()
        self._heap: list[tuple[int, int, Callable[[Any], None], Any]] = []
        self.add(NEVER_NS, print, None)  # Never reached: the heap always has a top.

    def add(self, time_ns: int, action: Callable[[T], None], argument: T) -> None:
        heapq.heappush(self._heap, (time_ns, next(self._numbers), action, argument))

    def follow(
        self, items: Iterator[T], time_of: Callable[[T], int], action: Callable[[T], None]
    ) -> None:
        """Runs the action for each item of an ordered stream, reading one item ahead."""

        def handle(item: T | None) -> None:
            if item is not None:
                action(item)
            if (following := next(items, None)) is not None:
                self.add(time_of(following), handle, following)

        handle(None)

    def quiet_until_ns(self) -> int:
        """The running action may move `now_ns` up to here: nothing else happens or looks before.

        Only an instant's first may, since another's events could be awaited.
        """
        return max(self.now_ns, min(self._heap[0][0] - 1, self._limit_ns))

    def run(self, until_ns: int, instants: int) -> None:
        """Finishes up to so many instants, and then stands at the last of them or at the limit."""
        heap, pop = self._heap, heapq.heappop
        for _ in range(instants):
            if (now_ns := heap[0][0]) > until_ns:
                self.now_ns = until_ns
                return
            self.now_ns, self._limit_ns = now_ns, until_ns
            while heap[0][0] == now_ns:
                _, _, action, argument = pop(heap)
                action(argument)
                self._limit_ns = now_ns
