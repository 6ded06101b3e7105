"""The contacts that agents are told of: from beacons, from traffic, and as radios are switched."""

from collections.abc import Callable
from operator import attrgetter

from bridge.messages import Contact
from bridge.units import to_ns
from ns3_scenarios.flow.agenda import Agenda
from ns3_scenarios.flow.beacons import Beacons
from ns3_scenarios.flow.medium import Medium
from ns3_scenarios.sightings import Heard

Pair = tuple[int, int]
"""Who hears, and whom."""


class Pairs:
    """A set of pairs that is quick to search from either end."""

    def __init__(self, uavs: int) -> None:
        self.heard_by: list[set[int]] = [set() for _ in range(uavs)]
        self.hearers_of: list[set[int]] = [set() for _ in range(uavs)]

    def __contains__(self, pair: Pair) -> bool:
        return pair[1] in self.heard_by[pair[0]]

    def add(self, hearer: int, sender: int) -> None:
        self.heard_by[hearer].add(sender)
        self.hearers_of[sender].add(hearer)

    def remove(self, hearer: int, sender: int) -> None:
        self.heard_by[hearer].remove(sender)
        self.hearers_of[sender].remove(hearer)


class Contacts:
    def __init__(
        self,
        agenda: Agenda,
        medium: Medium,
        last_traffic_ns: Callable[[int, int], int | None],
        report: Callable[[Contact], None],
    ) -> None:
        plan = medium.world.plan
        self._agenda, self._medium, self._report = agenda, medium, report
        self._last_traffic_ns = last_traffic_ns
        self._timeout_ns, self._end_ns = to_ns(plan.network.contact_timeout_s), plan.duration_ns
        self._beacons = Beacons(medium.world)
        self.up = Pairs(plan.uavs)
        self._audible = Pairs(plan.uavs)
        """What beacons alone would keep up, if no radio were ever switched off."""
        self._kept_up: dict[Pair, int] = {}
        """Contacts whose beacons are missed, and until when other frames have kept them up."""
        self._last_beacon: dict[Pair, tuple[int, float]] = {}
        """Of those."""
        self._awaited: list[Pair] = []
        """Switched on, with no beacon to come in this window."""
        self._next_window(None)

    def heard_by(self, uav: int) -> list[Heard]:
        return [(peer, *self._last_heard((uav, peer))) for peer in self.up.heard_by[uav]]

    def switch_off(self, uav: int) -> None:
        for peer in sorted(self.up.heard_by[uav]):
            self._drop((uav, peer))
        for hearer in sorted(self.up.hearers_of[uav]):
            if (hearer, uav) not in self._kept_up:
                self._miss((hearer, uav))

    def switch_on(self, uav: int) -> None:
        for peer in sorted(self._audible.heard_by[uav]):
            self._await((uav, peer))
        for hearer in sorted(self._audible.hearers_of[uav]):
            self._await((hearer, uav))

    def _next_window(self, _: None) -> None:
        changes = self._beacons.next_window()
        self._agenda.follow(changes, attrgetter("time_ns"), self._audibility_changed)
        if self._beacons.stop_ns <= self._end_ns:
            self._agenda.add(self._beacons.stop_ns, self._next_window, None)
        awaited, self._awaited = self._awaited, []
        for pair in awaited:
            if pair in self._audible:
                self._await(pair, self._agenda.now_ns - 1)

    def _audibility_changed(self, change: Contact) -> None:
        pair = change.uav, change.peer
        if change.up:
            self._audible.add(*pair)
            self._hear(pair)
            return
        self._audible.remove(*pair)
        if pair in self.up and pair not in self._kept_up:
            self._miss(pair)

    def _await(self, pair: Pair, after_ns: int | None = None) -> None:
        if self._is_off(pair):
            return
        time_ns = self._beacons.next_heard_ns(*pair, after_ns or self._agenda.now_ns)
        if time_ns is None:
            self._awaited.append(pair)
        else:
            self._agenda.add(time_ns, self._hear, pair)

    def _is_off(self, pair: Pair) -> bool:
        return self._medium.causes.is_off(pair[0]) or self._medium.causes.is_off(pair[1])

    def _hear(self, pair: Pair) -> None:
        if self._is_off(pair):
            return
        if self._kept_up.pop(pair, None) is not None:
            del self._last_beacon[pair]
        elif pair not in self.up:
            self.up.add(*pair)
            self._report(Contact(self._agenda.now_ns, *pair, True))

    def _last_heard(self, pair: Pair) -> tuple[int, float]:
        return self._last_beacon.get(pair) or self._beacons.last_heard(*pair, self._agenda.now_ns)

    def _miss(self, pair: Pair) -> None:
        heard_ns, _ = self._last_beacon[pair] = self._last_heard(pair)
        self._keep_up(pair, heard_ns)

    def _keep_up(self, pair: Pair, heard_ns: int) -> None:
        self._kept_up[pair] = heard_ns + self._timeout_ns
        self._agenda.add(self._kept_up[pair], self._time_out, pair)

    def _time_out(self, pair: Pair) -> None:
        """Traffic keeps a contact up for as long as its link works."""
        (uav, peer), now_ns = pair, self._agenda.now_ns
        if self._kept_up.get(pair) != now_ns:
            return
        if (last_ns := self._last_traffic_ns(uav, peer)) is not None:
            for tenths in (0, 3, 6, 8, 9):
                heard_ns = last_ns - self._timeout_ns * tenths // 10
                is_recent = heard_ns + self._timeout_ns > now_ns
                if is_recent and self._medium.worked_at(uav, peer, heard_ns):
                    self._keep_up(pair, heard_ns)
                    return
        self._drop(pair)

    def _drop(self, pair: Pair) -> None:
        if self._kept_up.pop(pair, None) is not None:
            del self._last_beacon[pair]
        self.up.remove(*pair)
        self._report(Contact(self._agenda.now_ns, *pair, False))
