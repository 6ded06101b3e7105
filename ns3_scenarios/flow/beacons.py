"""The contacts that beacons alone make and lose, computed for many beacons at a time."""

import bisect
import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammainccinv

from bridge.messages import Contact
from bridge.streams import stream
from bridge.units import to_ns
from ns3_scenarios.crowds import count_pairs
from ns3_scenarios.flights import Floats, Ints, Spells
from ns3_scenarios.flow.links import detection_probability, margin_db
from ns3_scenarios.proximity import pairs_that_may_meet
from ns3_scenarios.radios import DETECTION_DBM, reach_m
from ns3_scenarios.world import World

RAREST_RECEPTION = 1e-4
JITTER = 0.08
MAX_BEACONS_AT_ONCE = 1_000_000

Candidates = tuple[Ints, Ints, Ints, Floats]
"""Pairs; a pair's row for each slot in which it may meet; and the time and distance of those
slots' beacons, first to the lower id and then from it."""


class SpellTable:
    """Many lists of spells, searched at once."""

    def __init__(self, lists: Sequence[Spells]) -> None:
        counts = [len(spells) for spells in lists]
        times_ns = np.array([time_ns for spells in lists for time_ns in spells], np.int64)
        self._keys = np.repeat(np.arange(len(lists)), counts) + 1j * times_ns
        self._first = np.cumsum([0, *counts])

    def changes_by(self, lists: Ints, times_ns: Ints | int) -> Ints:
        changes: Ints = self._keys.searchsorted(lists + 1j * times_ns, "right") - self._first[lists]
        return changes

    def holds(self, lists: Ints, times_ns: Ints | int) -> NDArray[np.bool_]:
        return (self.changes_by(lists, times_ns) % 2).astype(bool)


class Beacons:
    """Each UAV sends one beacon in each slot of `beacon_s`, at a phase of its own."""

    def __init__(self, world: World) -> None:
        plan, network = world.plan, world.plan.network
        self._world, self._network = world, network
        self._slot_ns, self._timeout_ns = to_ns(network.beacon_s), to_ns(network.contact_timeout_s)
        self._random = stream(plan.seed, "beacons")
        self._phases = self._random.uniform(JITTER, 1 - JITTER, (plan.uavs, 1))
        highest_fade = gammainccinv(network.nakagami_m, RAREST_RECEPTION) / network.nakagami_m
        self._audible_m = reach_m(network, DETECTION_DBM - 10 * np.log10(highest_fade))
        self._silences = SpellTable(world.silences) if any(world.silences) else None
        links = world.flights.links or {}
        self._linked, self._links = (
            np.array([*links], int).reshape(-1, 2),
            SpellTable([*links.values()]),
        )
        # The first window's pairs are a guess, unless the swarm is far denser than that.
        self.stop_ns, self._pairs_before = 0, 10 * plan.uavs
        if world.flights.links is None:
            crowd = count_pairs(world.flights, self._audible_m, 0)
            self._pairs_before = max(self._pairs_before, crowd // 8)
        # This window's heard beacons, and earlier ones whose contacts were up when it began: as
        # hearer × uavs + sender, in order, with the time and the chance of a still higher fade.
        self._keys, self._times_ns = np.empty(0, np.int64), np.empty(0, np.int64)
        self._luck, self._lasts_on = np.empty(0, np.float32), np.empty(0, bool)

    def next_window(self) -> Iterator[Contact]:
        """The changes up to the new `stop_ns`, in order of time."""
        flights, slot_ns, start_ns = self._world.flights, self._slot_ns, self.stop_ns
        # A window is as long as the swarm's neighbourhoods last, or as memory allows.
        window_ns = max(flights.time_to_cover_ns(self._audible_m), 5_000 * slot_ns // flights.uavs)
        slots = min(
            window_ns // slot_ns,
            MAX_BEACONS_AT_ONCE // (2 * self._pairs_before),
            (self._world.plan.duration_ns - start_ns) // slot_ns + 1,
        )
        self.stop_ns = start_ns + max(1, slots) * slot_ns
        sent_ns = self._draw_times(start_ns)
        find = self._within_range if flights.links is None else self._within_links
        pairs, pair, time_ns, distance_m = find(sent_ns, start_ns)
        self._pairs_before = max(1, len(pairs))
        return self._changes(*self._heard(pairs, pair, time_ns, distance_m))

    def last_heard(self, hearer: int, sender: int, now_ns: int) -> tuple[int, float]:
        """The time and the fade in dB of an audible sender's last beacon."""
        row, shape = self._find(hearer, sender, now_ns)[0] - 1, self._network.nakagami_m
        if self._network.propagation == "disc":
            return self._times_ns.item(row), 0.0
        fade = gammainccinv(shape, max(self._luck.item(row), 1e-12)) / shape
        return self._times_ns.item(row), 10 * math.log10(max(fade, 1e-12))

    def next_heard_ns(self, hearer: int, sender: int, now_ns: int) -> int | None:
        """If it is in this window."""
        row, end = self._find(hearer, sender, now_ns)
        return self._times_ns.item(row) if row < end else None

    def _find(self, hearer: int, sender: int, now_ns: int) -> tuple[int, int]:
        """The rows of the pair's beacons after now."""
        key = hearer * self._world.plan.uavs + sender
        first, end = self._keys.searchsorted((key, key + 1)).tolist()
        return bisect.bisect_right(self._times_ns, now_ns, first, end), end

    def _draw_times(self, start_ns: int) -> Ints:
        """By UAV and slot."""
        slots_ns = np.arange(start_ns, self.stop_ns, self._slot_ns)
        shape = len(self._phases), len(slots_ns)
        phases = self._phases + self._random.uniform(-JITTER, JITTER, shape)
        phases[:, slots_ns == 0] /= 4  # As in ns-3, everyone says hello at take-off.
        sent_ns: Ints = slots_ns + (phases * self._slot_ns).astype(np.int64)
        return sent_ns

    def _within_links(self, sent_ns: Ints, start_ns: int) -> Candidates:
        links = np.arange(len(self._linked))
        before, after = (self._links.changes_by(links, one) for one in (start_ns, self.stop_ns))
        links = links[(before % 2 == 1) | (before < after)]
        pairs, slots = self._linked[links], sent_ns.shape[1]
        pair = np.repeat(np.arange(len(links)), slots)
        time_ns = np.r_[sent_ns[pairs[:, 1]].ravel(), sent_ns[pairs[:, 0]].ravel()]
        is_linked = self._links.holds(np.tile(links[pair], 2), time_ns)
        return pairs, pair, time_ns, np.where(is_linked, 0, np.inf)

    def _within_range(self, sent_ns: Ints, start_ns: int) -> Candidates:
        flights, plan = self._world.flights, self._world.plan
        pairs = pairs_that_may_meet(flights, start_ns, self.stop_ns, self._audible_m)
        slots_ns = np.arange(start_ns, self.stop_ns, self._slot_ns)
        # Distances at the middle of each slot settle all but the beacons near the edge.
        uavs, middles_ns = np.meshgrid(np.arange(plan.uavs), slots_ns + self._slot_ns // 2)
        places = flights.positions(uavs.T.ravel(), middles_ns.T.ravel())
        squares = np.zeros((len(pairs), len(slots_ns)))
        for axis in places.T.reshape(3, plan.uavs, -1):
            squares += (axis[pairs[:, 0]] - axis[pairs[:, 1]]) ** 2
        slack_m = flights.fastest_m_per_ns * self._slot_ns + 1e-6
        pair, slot = np.nonzero(squares <= (self._audible_m + slack_m) ** 2)
        hearer, sender = pairs[pair].T.ravel(), pairs[pair, ::-1].T.ravel()
        distance_m = np.tile(np.sqrt(squares[pair, slot]), 2)
        time_ns = sent_ns[sender, np.tile(slot, 2)]
        edge = np.flatnonzero(distance_m > self._audible_m - slack_m)
        distance_m[edge] = flights.distances(hearer[edge], sender[edge], time_ns[edge])
        return pairs, pair, time_ns, distance_m

    def _heard(
        self, pairs: Ints, pair: Ints, time_ns: Ints, distance_m: Floats
    ) -> tuple[Ints, Ints, NDArray[np.float32]]:
        """The key, time and luck of each beacon that is heard."""
        network = self._network
        hearer, sender = pairs[pair].T.ravel(), pairs[pair, ::-1].T.ravel()
        heard, luck = distance_m <= self._audible_m, np.zeros(len(time_ns), np.float32)
        if network.propagation == "fading":
            luck[:] = self._random.random(len(luck))
            heard &= luck < detection_probability(network, margin_db(network, distance_m))
        if self._silences:
            heard &= ~(
                self._silences.holds(hearer, time_ns) | self._silences.holds(sender, time_ns)
            )
        if network.loss:
            in_burst = self._in_burst(pairs, pair, time_ns.reshape(2, -1)).ravel()
            heard &= ~in_burst | (self._random.random(len(heard)) >= network.loss.bad_probability)
        return (hearer * self._world.plan.uavs + sender)[heard], time_ns[heard], luck[heard]

    def _in_burst(self, pairs: Ints, pair: Ints, time_ns: Ints) -> NDArray[np.bool_]:
        bad = np.zeros(time_ns.shape, bool)
        bounds = np.searchsorted(pair, np.arange(len(pairs) + 1)).tolist()
        for (uav, peer), first, end in zip(pairs.tolist(), bounds, bounds[1:], strict=False):
            if first < end:
                bursts = np.asarray(self._world.bursts(uav, peer), np.int64)
                bad[:, first:end] = bursts.searchsorted(time_ns[:, first:end], "right") % 2
        return bad

    def _changes(self, keys: Ints, times_ns: Ints, luck: NDArray[np.float32]) -> Iterator[Contact]:
        carried = self._lasts_on
        keys = np.r_[self._keys[carried], keys]
        if not len(keys):
            return iter(())
        order = np.argsort(keys, kind="stable")
        self._keys = keys = keys[order]
        self._times_ns = times_ns = np.r_[self._times_ns[carried], times_ns][order]
        self._luck = np.r_[self._luck[carried], luck][order]
        broken = (np.diff(keys) != 0) | (np.diff(times_ns) > self._timeout_ns)
        begins, ends = np.r_[True, broken] & (order >= carried.sum()), np.r_[broken, True]
        self._lasts_on = ends & (times_ns + self._timeout_ns >= self.stop_ns)
        ends &= ~self._lasts_on
        when_ns = np.r_[times_ns[begins], times_ns[ends] + self._timeout_ns]
        hearer, sender = np.divmod(np.r_[keys[begins], keys[ends]], self._world.plan.uavs)
        up = np.arange(len(when_ns)) < begins.sum()
        order = np.argsort(when_ns, kind="stable")
        return map(Contact, *(column[order].tolist() for column in (when_ns, hearer, sender, up)))
