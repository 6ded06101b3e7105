"""A scheduled radio's meters: its slots as they were held, and beacons in the time between."""

from collections.abc import Callable, Iterable, Mapping

from bridge.messages import Metered
from ns3_scenarios.flow.agenda import Agenda
from ns3_scenarios.flow.meters import Meters


class SlotMeters(Meters):
    def __init__(
        self,
        agenda: Agenda,
        neighbours: list[set[int]],
        beacons: float,
        beacons_heard: float,
        held_ns: Callable[[int], int],
    ) -> None:
        """`held_ns` gives a sender's time on air so far."""
        super().__init__(agenda, neighbours, beacons, beacons_heard)
        self._held_ns = held_ns
        self._uses: list[Mapping[int, float] | None] = [None for _ in neighbours]
        self._senders_to: list[set[int]] = [set() for _ in neighbours]
        self._counted_ns, self._sent_ns, self._received_ns, self._skipped_ns = (
            [0] * len(neighbours) for _ in range(4)
        )

    def set_use(self, uav: int, receivers: Mapping[int, float] | None) -> None:
        """The share of its slots that each receives from now on. None if it transmits nothing."""
        self._count(uav)
        for peer in self._uses[uav] or ():
            self._senders_to[peer].discard(uav)
        self._uses[uav] = receivers
        for peer in receivers or ():
            self._senders_to[peer].add(uav)

    def read(self, uavs: list[int]) -> Metered:
        self._skip_slots(uavs)
        metered = super().read(uavs)
        for row, uav in enumerate(uavs):
            metered.transmit_ns[row] += self._sent_ns[uav]
            metered.receive_ns[row] += self._received_ns[uav]
        return metered

    def set_live(self, uav: int, is_live: bool) -> None:
        self._skip_slots((uav, *self._neighbours[uav]))
        super().set_live(uav, is_live)

    def cross(self, uav: int, peer: int, within: bool) -> None:
        self._skip_slots((uav, peer))
        super().cross(uav, peer, within)

    def _count(self, uav: int) -> None:
        """Whole numbers, which add up alike however often the meters are read."""
        before_ns, held_ns = self._counted_ns[uav], self._held_ns(uav)
        self._counted_ns[uav] = held_ns
        if held_ns != before_ns and (receivers := self._uses[uav]) is not None:
            self._sent_ns[uav] += held_ns - before_ns
            for peer, share in receivers.items():
                self._received_ns[peer] += int(share * held_ns) - int(share * before_ns)

    def _skip_slots(self, uavs: Iterable[int]) -> None:
        """Takes their time in slots out of the time in which beacons count."""
        for uav in uavs:
            for sender in (uav, *self._senders_to[uav]):
                self._count(sender)
            busy_ns = self._sent_ns[uav] + self._received_ns[uav]
            self._radios[uav].since_ns += busy_ns - self._skipped_ns[uav]
            self._skipped_ns[uav] = busy_ns
