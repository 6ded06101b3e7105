"""Shares Wi-Fi's air among links that disturb one another.

Time is sampled by `SLOTS` independent contests. In each, every link draws a backoff, and takes the
slot unless a rival with a shorter backoff has. So rivals never overlap, no air is left unused, and
links that can't hear each other reuse it. A link's slots are the bits of an integer, and a change
spreads only as far as it alters some contest.
"""

import math
from collections import deque
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from bridge.streams import stream
from ns3_scenarios.flow.calibration import Blindness, Contention

SLOTS = 512
ALL_SLOTS = (1 << SLOTS) - 1
LEVELS_PER_E = 8  # Weights are rounded to these levels, so that contests can be cached.
BACKOFF_UNITS = 128  # To a level. Whole numbers keep each contest's order exact.


class Airtime:
    """A link is named by its sender, which serves one transfer at a time.

    A broadcast heeds no receiver, so its sender stands in for one.
    """

    def __init__(
        self,
        neighbours: list[set[int]],
        contention: Contention,
        seed: int,
        *,
        receivers_clash: bool,
        blindness: Blindness,
    ) -> None:
        uavs = len(neighbours)
        self._neighbours, self._contention = neighbours, contention
        self._receivers_clash, self._blindness = receivers_clash, blindness
        quantiles = -np.log((np.arange(SLOTS) + 0.5) / SLOTS)  # of an exponential backoff
        units = np.rint(np.log(quantiles) * LEVELS_PER_E * BACKOFF_UNITS).astype(np.int16)
        self._backoffs = stream(seed, "backoff").permuted(np.tile(units, (uavs, 1)), axis=1)
        self._contest = lru_cache(maxsize=32 * uavs + 20_000)(self._slots_won)
        self._receiver: dict[int, int] = {}
        self._senders_to: list[set[int]] = [set() for _ in range(uavs)]
        self._rivals: list[set[int]] = [set() for _ in range(uavs)]
        self._outranked: list[dict[int, int]] = [{} for _ in range(uavs)]
        self._log_turn, self._level = [0.0] * uavs, [0] * uavs
        self._efficiency, self._held = [1.0] * uavs, [0] * uavs
        self.share = [0.0] * uavs
        """Of each sender's lone rate, as of the last `settle`."""
        self.hidden_and_heard = [(0, 0)] * uavs
        self.unsettled: set[int] = set()
        self._contests_changed = False

    def start(self, sender: int, receiver: int, turn_ns: float) -> None:
        self._contests_changed |= not self._withdraw(sender)
        self._receiver[sender] = receiver
        self._senders_to[receiver].add(sender)
        self._log_turn[sender] = math.log(turn_ns)
        self.unsettled.add(sender)

    def stop(self, sender: int) -> None:
        if self._withdraw(sender):
            self._contests_changed = True
            self.unsettled.add(sender)

    def _withdraw(self, sender: int) -> bool:
        """Says whether it had a link."""
        if (receiver := self._receiver.pop(sender, None)) is None:
            return False
        self._senders_to[receiver].discard(sender)
        return True

    def neighbours_changed(self, uav: int) -> None:
        if uav in self._receiver:
            self.unsettled.add(uav)
        self.unsettled |= self._senders_to[uav]

    def is_jammed(self, sender: int, receiver: int) -> bool:
        """Whether senders that ours can neither hear nor disturb leave the receiver no pause."""
        hears, load = self._neighbours[sender], 0.0
        for other in self._neighbours[receiver] - hears:
            if other != sender and other in self._receiver and self._receiver[other] not in hears:
                load += self.share[other]
        return load > self._contention.jam_share

    def held(self, sender: int) -> float:
        """Its share of the air, before what rivals spoil."""
        return self._held[sender].bit_count() / SLOTS

    def mean_rivals(self, senders: set[int]) -> float:
        return sum([len(self._rivals[sender]) for sender in senders]) / max(1, len(senders))

    def settle(self) -> set[int]:
        """Brings `share` up to date, and returns the senders whose share may have changed."""
        moved, self.unsettled = self.unsettled, set()
        touched = set(moved)
        for sender in moved:
            touched |= self._find_rivals(sender)
        reweighed = {sender for sender in touched if self._assess(sender)}
        for sender in [sender for sender in touched if sender in reweighed or sender in moved]:
            rivals = self._rivals[sender]
            touched |= rivals
            if self._receivers_clash and sender not in reweighed:  # Its old contests stand.
                rivals = rivals - self._outranked[sender].keys()
            if rivals:
                self._rank(sender, rivals)
        if self._contests_changed:
            self._contests_changed = False
            touched |= self._hold_contests(touched)
        share, held, efficiency = self.share, self._held, self._efficiency
        for sender in touched:
            share[sender] = held[sender].bit_count() / SLOTS * efficiency[sender]
        return touched

    def _find_rivals(self, sender: int) -> set[int]:
        """Links are rivals if an end of one hears an end of the other. Gives old and new ones."""
        rivals: set[int] = set()
        if (receiver := self._receiver.get(sender)) is not None:
            near = self._neighbours[sender] | self._neighbours[receiver] | {sender, receiver}
            rivals = self._receiver.keys() & near
            rivals.update(*map(self._senders_to.__getitem__, near))
            rivals.discard(sender)
        before, self._rivals[sender] = self._rivals[sender], rivals
        if before == rivals:
            return rivals
        self._contests_changed = True
        for other in before - rivals:
            self._rivals[other].discard(sender)
            del self._outranked[other][sender], self._outranked[sender][other]
        for other in rivals - before:
            self._rivals[other].add(sender)
        return before | rivals

    def _assess(self, sender: int) -> bool:
        """Sets the link's efficiency and weight, and says whether the weight changed."""
        if (receiver := self._receiver.get(sender)) is None:
            return False
        log_weight = self._weigh(sender, receiver)
        before, self._level[sender] = self._level[sender], round(log_weight * LEVELS_PER_E)
        return before != self._level[sender]

    def _weigh(self, sender: int, receiver: int) -> float:
        """Sets the efficiency that rivals leave it, and gives the logarithm of its weight."""
        rivals, contention = self._rivals[sender], self._contention
        hears = self._neighbours[sender]
        heard, hidden, jammers, harmless = len(rivals & hears), 0, 0, 0
        for rival in rivals - hears:
            we_disturb_it = self._receiver[rival] in hears
            if rival in self._neighbours[receiver]:
                hidden += 1
                jammers += not we_disturb_it
            else:
                harmless += not we_disturb_it
        self.hidden_and_heard[sender] = hidden, heard
        self._efficiency[sender] = (
            (1 + heard) ** (self._blindness.gain if receiver == sender else -contention.heard_cost)
            * (1 + hidden) ** -contention.hidden_cost
            * (1 + harmless) ** -contention.receiver_cost
        )
        handicap = self._blindness.handicap if receiver == sender else contention.rival_handicap
        return (
            self._log_turn[sender]
            - handicap * math.log1p(len(rivals) - harmless)
            - contention.jammer_handicap * math.log1p(jammers)
        )

    def _rank(self, sender: int, rivals: set[int]) -> None:
        level, outranked, contest = self._level, self._outranked, self._contest
        self._contests_changed, receiver = True, self._receiver[sender]
        hears, receiver_hears = self._neighbours[sender], self._neighbours[receiver]
        for rival in rivals:
            low, high = (sender, rival) if sender < rival else (rival, sender)
            its_receiver = self._receiver[rival]
            if (
                self._receivers_clash
                or rival in hears
                or rival in receiver_hears
                or its_receiver in hears
                or receiver in (rival, its_receiver)
                or its_receiver == sender
            ):
                wins = contest(low, high, level[low] - level[high])
            else:
                wins = 0, 0
            outranked[high][low], outranked[low][high] = wins

    def _slots_won(self, uav: int, rival: int, lead: int) -> tuple[int, int]:
        """The slots in which each of the two has the shorter backoff."""
        wins = self._backoffs[uav] - self._backoffs[rival] <= lead * BACKOFF_UNITS
        won = int.from_bytes(np.packbits(wins).tobytes())
        return won, ALL_SLOTS ^ won

    def _hold_contests(self, senders: Iterable[int]) -> set[int]:
        """Within a slot the backoffs order the links, so this ends, and at the one solution."""
        held, outranked, active = self._held, self._outranked, self._receiver
        waiting = set(senders)
        line = deque(sorted(waiting, key=self._level.__getitem__, reverse=True))
        changed = set()
        while line:
            sender = line.popleft()
            waiting.discard(sender)
            lost = 0
            for rival, slots in outranked[sender].items():
                lost |= held[rival] & slots
            slots = ALL_SLOTS ^ lost if sender in active else 0
            if slots != held[sender]:
                held[sender] = slots
                changed.add(sender)
                affected = self._rivals[sender] - waiting
                line.extend(affected)
                waiting |= affected
        return changed
