"""Each radio's time in transmit and in receive, from shares of time that change only at events."""

from bridge.messages import Metered
from ns3_scenarios.flow.agenda import Agenda

GRAIN = 2.0**-36
"""Shares are multiples of this, so that adding and withdrawing them leaves no remainder."""


class Radio:
    __slots__ = ("hearing", "is_live", "receive_ns", "sending", "since_ns", "transmit_ns")

    def __init__(self, sending: float) -> None:
        self.sending, self.hearing, self.is_live = sending, 0.0, True
        self.transmit_ns, self.receive_ns, self.since_ns = 0.0, 0.0, 0

    def read(self, now_ns: int) -> tuple[float, float]:
        """Frames that overlap are received once, and none while transmitting."""
        passed_ns = (now_ns - self.since_ns) * self.is_live
        sending = self.sending if self.sending < 1 else 1
        hearing = self.hearing if self.hearing + sending < 1 else 1 - sending
        return self.transmit_ns + sending * passed_ns, self.receive_ns + hearing * passed_ns

    def change(self, now_ns: int, sending: float, hearing: float) -> None:
        if now_ns != self.since_ns:
            self.transmit_ns, self.receive_ns = self.read(now_ns)
            self.since_ns = now_ns
        self.sending += sending
        self.hearing += hearing


class Meters:
    def __init__(
        self, agenda: Agenda, neighbours: list[set[int]], beacons: float, beacons_heard: float
    ) -> None:
        """`beacons` is the share of time in which one is sent, and `beacons_heard` is received."""
        self._agenda, self._neighbours = agenda, neighbours
        self._radios = [Radio(_in_grains(beacons)) for _ in neighbours]
        self._beacons_heard = _in_grains(beacons_heard)
        self._overheard = [self._beacons_heard] * len(neighbours)
        self._own = [0.0] * len(neighbours)
        self._answering: list[tuple[int | None, float]] = [(None, 0)] * len(neighbours)

    def is_live(self, uav: int) -> bool:
        return self._radios[uav].is_live

    def read(self, uavs: list[int]) -> Metered:
        readings = [self._radios[uav].read(self._agenda.now_ns) for uav in uavs]
        return Metered([int(one[0]) for one in readings], [int(one[1]) for one in readings])

    def set_live(self, uav: int, is_live: bool) -> None:
        radio = self._radios[uav]
        radio.change(self._agenda.now_ns, 0, 0)
        radio.is_live = is_live
        self.set_sending(uav, 0, 0)

    def set_sending(self, uav: int, sending: float, overheard: float) -> None:
        """`overheard` is the share of time in which each neighbour then receives."""
        now_ns, radios = self._agenda.now_ns, self._radios
        if step := _in_grains(sending) - self._own[uav]:
            self._own[uav] += step
            radios[uav].change(now_ns, step, 0)
        overheard = _in_grains(overheard) + self._beacons_heard * radios[uav].is_live
        if step := overheard - self._overheard[uav]:
            self._overheard[uav] = overheard
            for neighbour in self._neighbours[uav]:
                radios[neighbour].change(now_ns, 0, step)

    def set_answering(self, uav: int, receiver: int | None, share: float) -> None:
        """The share of time in which this sender's receiver transmits for it."""
        now_ns, (before, answered) = self._agenda.now_ns, self._answering[uav]
        if before is not None:
            self._radios[before].change(now_ns, -answered, 0)
        _, share = self._answering[uav] = receiver, _in_grains(share)
        if receiver is not None:
            self._radios[receiver].change(now_ns, share, 0)

    def cross(self, uav: int, peer: int, within: bool) -> None:
        for one, other in ((uav, peer), (peer, uav)):
            step = self._overheard[other] if within else -self._overheard[other]
            self._radios[one].change(self._agenda.now_ns, 0, step)


def _in_grains(share: float) -> float:
    return share - share % GRAIN
