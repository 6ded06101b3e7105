"""What becomes of a Wi-Fi broadcast: its rate, and each frame's chance to arrive."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincc

from bridge.messages import CHUNK_BYTES
from bridge.units import to_ns
from ns3_scenarios.broadcasts import broadcast_mbps, duration_ns, frame_ns
from ns3_scenarios.chunks import count_chunks
from ns3_scenarios.flights import Floats
from ns3_scenarios.flow.calibration import Blindness
from ns3_scenarios.flow.interference import NOISE_DBM
from ns3_scenarios.flow.transfers import Transfer
from ns3_scenarios.flow.wifi_medium import Link, WifiMedium
from ns3_scenarios.radios import DETECTION_DBM

# The signal over noise at which ns-3's error tables lose half of the full frames, by Mbit/s.
NEEDED_DB = {6: 0.3, 9: 3.0, 12: 3.3, 18: 5.8, 24: 8.9, 36: 12.0, 48: 16.2, 54: 17.5}
DETECTED = 10 ** ((DETECTION_DBM - NOISE_DBM) / 10)


class Exposure(NamedTuple):
    """With fading: what a broadcast stands to lose, while the UAVs stay about where they are."""

    receivers: list[int]
    alone: Floats
    """A frame's chance at each, if nobody else sends."""
    others: list[int]
    sensed: Floats
    """The chance that the sender defers to a frame of each of the others."""
    harm: Floats
    """[receiver, other]: the chance that such a frame ruins ours, if the two meet."""


class Reception:
    """Powers are means, over the noise."""

    def __init__(self, medium: WifiMedium, blindness: Blindness) -> None:
        network = self._network = medium.world.plan.network
        self._medium, self._blindness = medium, blindness
        self._fading, self._shape = network.propagation == "fading", network.nakagami_m
        self._needed = 10 ** (NEEDED_DB[broadcast_mbps(network)] / 10)
        self._cycle_ns = duration_ns(network, CHUNK_BYTES)
        self._beacons_a_chunk = self._cycle_ns / to_ns(network.beacon_s)
        self.duty = frame_ns(network, CHUNK_BYTES, broadcast_mbps(network)) / self._cycle_ns
        """The share of a lone sender's time that its frames take."""
        self._epoch = -1
        self._exposures: dict[int, Exposure] = {}

    def link(self, uav: int, transfer: Transfer, now_ns: int) -> Link:
        size = max(1, transfer.send.size_bytes)
        until_ns = self._medium.steady_until(uav, transfer, now_ns)
        return Link(size / duration_ns(self._network, size), self._cycle_ns, until_ns, False)

    def disturbed_by(self, uav: int, now_ns: int) -> Iterable[int]:
        if self._fading:
            return self._medium.interference.sources(uav, now_ns)
        return self._medium.neighbours[uav]

    def chances(
        self, transfer: Transfer, now_ns: int, activity: Mapping[int, float]
    ) -> list[float]:
        """Of each copy."""
        uav, receivers = transfer.send.uav, [copy.send.dst for copy in transfer.copies]
        # Beacons are regular, so a broadcast escapes them less often than it would random ones.
        periods = self._beacons_a_chunk * count_chunks(transfer.send.size_bytes)
        regularity = max(1, -math.log(1 - min(periods, 0.95)) / periods)
        chances = [self._chance(uav, peer, now_ns, activity, regularity) for peer in receivers]
        if self._fading and any(chances):
            chances = (chances * self._surviving(uav, receivers, now_ns, activity)).tolist()
        return chances

    def _chance(
        self, uav: int, peer: int, now_ns: int, activity: Mapping[int, float], regularity: float
    ) -> float:
        """With fading, before what fades and other senders' frames take."""
        medium, blindness = self._medium, self._blindness
        near, peer_near = medium.neighbours[uav], medium.neighbours[peer]
        chance = medium.passing(uav, peer, now_ns)
        if not (chance and (self._fading or peer in near)):
            return 0.0
        hidden = len(peer_near - near) - (uav in peer_near)
        beacons = blindness.hidden_beacons * hidden * regularity
        beacons += blindness.heard_beacons * (len(peer_near) - hidden)
        chance *= math.exp(-beacons * self._beacons_a_chunk)
        if peer in activity:
            chance *= 1 - blindness.clash
        for other in () if self._fading else sorted(activity.keys() & peer_near - {uav}):
            meets = -math.expm1(-blindness.overlap * activity[other])
            chance *= 1 - (blindness.clash if other in near else meets)
        return chance

    def _surviving(
        self, uav: int, receivers: list[int], now_ns: int, activity: Mapping[int, float]
    ) -> Floats:
        if (epoch := self._medium.interference.epoch(now_ns)) != self._epoch:
            self._epoch, self._exposures = epoch, {}
        if uav not in self._exposures or self._exposures[uav].receivers != receivers:
            self._exposures[uav] = self._exposure(uav, receivers, now_ns)
        _, alone, others, sensed, harm = self._exposures[uav]
        shares = np.array([activity.get(other, -1.0) for other in others])
        unsensed = -np.expm1(-self._blindness.overlap * shares)
        meets = (sensed * self._blindness.clash + (1 - sensed) * unsensed) * (shares >= 0)
        surviving: Floats = alone * (1 - meets * harm).prod(axis=1)
        return surviving

    def _exposure(self, uav: int, receivers: list[int], now_ns: int) -> Exposure:
        others, powers = self._medium.interference.powers_at([uav, *receivers], now_ns)
        own, detected = others.index(uav), self._exceeds(powers, DETECTED)
        signal, din = powers[1:, own, None], powers[1:]
        alone = self._exceeds(signal, max(DETECTED, self._needed))
        needed = np.maximum(DETECTED, self._needed * (1 + self._blindness.din * din))
        through = (1 - self._blindness.lock * detected[1:]) * self._exceeds(signal, needed)
        harm = 1 - through / np.where(alone, alone, 1)
        harm[:, own] = 0
        return Exposure(receivers, alone[:, 0], others, detected[0], harm)

    def _exceeds(self, means: Floats, thresholds: Floats | float) -> Floats:
        with np.errstate(divide="ignore"):
            chances: Floats = gammaincc(self._shape, self._shape * thresholds / means)
        return chances
