"""Who holds a scheduled radio's slots.

As on ns-3, the air goes to senders in a fresh random order, skipping a link if one of its ends is
within reach of a link that has it. Here it goes for a turn, which is many slots if no message
would notice.
"""

from collections.abc import Callable, Iterator
from itertools import chain, filterfalse

import numpy as np

from bridge.streams import stream
from bridge.units import NEVER_NS
from ns3_scenarios.flow.agenda import Agenda

DRAWN_AT_ONCE = 512
"""Places in the orders. Fewer would cost more in NumPy's calls, and more would go unused."""

Ends = tuple[int, ...]
"""A sender and its receivers."""


class Schedule:
    """Each sender's time on air is a clock of its own, on which it sets one alarm."""

    def __init__(
        self,
        agenda: Agenda,
        neighbours: list[set[int]],
        slot_ns: int,
        seed: int,
        ring: Callable[[int], None],
    ) -> None:
        uavs = len(neighbours)
        self._agenda, self._neighbours, self._slot_ns = agenda, neighbours, slot_ns
        self._random, self._ring = stream(seed, "schedule"), ring
        self._waiting: dict[int, Ends] = {}
        self._longest_turns: dict[int, int] = {}
        self._turn_ns: int | None = None
        """The least of those, once it is needed."""
        self._granted_ns, self._granted_until_ns = [0] * uavs, [0] * uavs
        self._alarm_ns = [NEVER_NS] * uavs
        self._taken: set[int] = set()
        """The ends of the links that have this turn."""
        self._next_turn_ns = NEVER_NS
        self._firsts: Iterator[int] = iter(())
        self._orders: Iterator[list[int]] = iter(())

    def held_ns(self, uav: int) -> int:
        """All its time on air so far."""
        ahead_ns = self._granted_until_ns[uav] - self._agenda.now_ns
        return self._granted_ns[uav] - (ahead_ns if ahead_ns > 0 else 0)

    def request(self, ends: Ends, needs_ns: int, longest_turn_slots: int) -> None:
        """Rings at the end of the slot in which the sender has had so much more time on air."""
        uav, now_ns, slot_ns = ends[0], self._agenda.now_ns, self._slot_ns
        if self._granted_until_ns[uav] > now_ns and ends != self._waiting[uav]:
            self._taken.difference_update(self._waiting[uav])
            if all(end not in self._taken and self._is_quiet(end) for end in ends):
                self._taken.update(ends)
            else:
                self._revoke(uav, now_ns)
        if uav not in self._waiting:
            self._firsts = self._orders = iter(())
        self._waiting[uav], turn_ns = ends, longest_turn_slots * slot_ns
        if self._longest_turns.get(uav) != turn_ns:
            self._longest_turns[uav], self._turn_ns = turn_ns, None
        if self._next_turn_ns > now_ns + turn_ns:
            self._begin_a_turn(now_ns + -now_ns % slot_ns)
        beyond_ns = self.held_ns(uav) + needs_ns - self._granted_ns[uav]
        self._alarm_ns[uav] = self._granted_ns[uav] + beyond_ns + -beyond_ns % slot_ns
        if beyond_ns <= 0:
            self._book_alarm(uav)

    def withdraw(self, uav: int) -> None:
        if (ends := self._waiting.pop(uav, None)) is None:
            return
        del self._longest_turns[uav]
        self._alarm_ns[uav], self._turn_ns = NEVER_NS, None
        if self._granted_until_ns[uav] > self._agenda.now_ns:
            self._taken.difference_update(ends)
            self._revoke(uav, self._agenda.now_ns)
        if not self._waiting:
            self._next_turn_ns = NEVER_NS

    def _is_quiet(self, uav: int) -> bool:
        return self._taken.isdisjoint(self._neighbours[uav])

    def _revoke(self, uav: int, time_ns: int) -> None:
        if (unused_ns := self._granted_until_ns[uav] - time_ns) > 0:
            self._granted_ns[uav] -= unused_ns
            self._granted_until_ns[uav] = time_ns

    def _begin_a_turn(self, time_ns: int) -> None:
        for uav in self._taken:
            self._revoke(uav, time_ns)
        self._next_turn_ns = time_ns
        self._agenda.add(time_ns, self._take_turns, time_ns)

    def _take_turns(self, start_ns: int) -> None:
        """As many as pass before anything else happens."""
        if start_ns != self._next_turn_ns:
            return
        if self._turn_ns is None:
            self._turn_ns = min(self._longest_turns.values())
        turn_ns, last_ns = self._turn_ns, self._agenda.quiet_until_ns()
        granted_ns, until_ns, alarm_ns = self._granted_ns, self._granted_until_ns, self._alarm_ns
        while start_ns <= last_ns:
            self._agenda.now_ns, start_ns = start_ns, start_ns + turn_ns
            winners = self._draw_winners()
            for uav in winners:
                granted_ns[uav] += turn_ns
                until_ns[uav] = start_ns
                if granted_ns[uav] >= alarm_ns[uav]:
                    self._book_alarm(uav)
                    last_ns = 0
        self._taken = {end for uav in winners for end in self._waiting[uav]}
        self._next_turn_ns = start_ns
        self._agenda.add(start_ns, self._take_turns, start_ns)

    def _draw_winners(self) -> list[int]:
        waiting, neighbours = self._waiting, self._neighbours
        while (first := next(self._firsts, -1)) not in waiting:
            if first < 0:
                self._draw_firsts()
        if len(waiting) == 1 or len(neighbours[first]) == len(neighbours) - 1:
            return [first]
        if (order := next(self._orders, None)) is None:
            self._orders = iter(self._shuffled().tolist())
            order = next(self._orders)
        winners: list[int] = []
        blocked: set[int] = set()
        for uav in filterfalse(blocked.__contains__, chain((first,), order)):
            if uav in waiting and blocked.isdisjoint(ends := waiting[uav]):
                winners.append(uav)
                blocked.update(ends)
                for end in ends:
                    blocked |= neighbours[end]
        return winners

    def _draw_firsts(self) -> None:
        """Long turns are too few for chance to even out, so the senders come first by rota."""
        firsts = self._shuffled().ravel()
        if self._turn_ns == self._slot_ns:
            firsts = firsts[self._random.integers(len(self._waiting), size=len(firsts))]
        self._firsts = iter(firsts.tolist())

    def _shuffled(self) -> np.ndarray:
        """The senders, in another order in each row."""
        rows = np.array([[*self._waiting]]).repeat(DRAWN_AT_ONCE // len(self._waiting) + 1, axis=0)
        return self._random.permuted(rows, axis=1, out=rows)

    def _book_alarm(self, uav: int) -> None:
        spare_ns = self._granted_ns[uav] - self._alarm_ns[uav]
        time_ns = max(self._agenda.now_ns, self._granted_until_ns[uav] - spare_ns)
        self._agenda.add(time_ns, self._check_alarm, uav)

    def _check_alarm(self, uav: int) -> None:
        if self.held_ns(uav) >= self._alarm_ns[uav]:
            self._alarm_ns[uav] = NEVER_NS
            self._ring(uav)
