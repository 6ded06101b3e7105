"""What becomes of frames that nobody acknowledges: their rate, and each one's chance to arrive."""

import math
from collections.abc import Iterable, Mapping

from scipy.special.cython_special import gammaincc

from bridge.messages import CHUNK_BYTES, Send
from bridge.units import to_ns
from ns3_scenarios.broadcasts import broadcast_mbps, duration_ns, frame_ns
from ns3_scenarios.chunks import count_chunks
from ns3_scenarios.flow.calibration import Blindness
from ns3_scenarios.flow.interference import NOISE_DBM
from ns3_scenarios.flow.links import ScheduledRates
from ns3_scenarios.flow.medium import Link, Medium
from ns3_scenarios.flow.transfers import Transfer
from ns3_scenarios.radios import DETECTION_DBM

# The signal over noise at which ns-3's error tables lose half of the full frames, by Mbit/s.
NEEDED_DB = {6: 0.3, 9: 3.0, 12: 3.3, 18: 5.8, 24: 8.9, 36: 12.0, 48: 16.2, 54: 17.5}
DETECTED = 10 ** ((DETECTION_DBM - NOISE_DBM) / 10)
FEW_SLOTS = 50


class WifiReception:
    """Of broadcasts. Powers are means, over the noise."""

    def __init__(self, medium: Medium, blindness: Blindness) -> None:
        network = self._network = medium.world.plan.network
        self._medium, self._blindness = medium, blindness
        self._fading, self._shape = network.propagation == "fading", network.nakagami_m
        self._needed = 10 ** (NEEDED_DB[broadcast_mbps(network)] / 10)
        self._cycle_ns = duration_ns(network, CHUNK_BYTES)
        self._beacons_a_chunk = self._cycle_ns / to_ns(network.beacon_s)
        self.duty = frame_ns(network, CHUNK_BYTES, broadcast_mbps(network)) / self._cycle_ns
        """The share of a lone sender's time that its frames take."""

    def cost_bytes(self, copies: list[Send], now_ns: int) -> float:
        return copies[0].size_bytes

    def lost_together(self, copy: Send, now_ns: int) -> float:
        return 1

    def link(self, uav: int, transfer: Transfer, now_ns: int) -> Link:
        size = max(1, transfer.send.size_bytes)
        until_ns = self._medium.steady_until(uav, transfer, now_ns)
        return Link(size / duration_ns(self._network, size), self._cycle_ns, until_ns, False)

    def disturbed_by(self, uav: int, now_ns: int) -> Iterable[int]:
        if self._fading:
            return self._medium.interference.sources(uav, now_ns)
        return self._medium.neighbours[uav]

    def chance(self, copy: Send, now_ns: int, activity: Mapping[int, float]) -> float:
        medium, blindness, uav, peer = self._medium, self._blindness, copy.uav, copy.dst
        near, peer_near = medium.neighbours[uav], medium.neighbours[peer]
        chance = medium.passing(uav, peer, now_ns)
        if not (chance and (self._fading or peer in near)):
            return 0.0
        hidden = len(peer_near - near - {uav})
        # Beacons are regular, so a broadcast escapes them less often than it would random ones.
        periods = self._beacons_a_chunk * count_chunks(copy.size_bytes)
        regularity = max(1, -math.log(1 - min(periods, 0.95)) / periods)
        beacons = blindness.hidden_beacons * hidden * regularity
        beacons += blindness.heard_beacons * (len(peer_near) - hidden)
        chance *= math.exp(-beacons * self._beacons_a_chunk)
        if peer in activity:
            chance *= 1 - blindness.clash
        if self._fading:
            return chance * self._chance_in_fading(uav, peer, now_ns, activity)
        for other in sorted(activity.keys() & peer_near - {uav}):
            chance *= 1 - (blindness.clash if other in near else self._overlap(activity[other]))
        return chance

    def _overlap(self, share: float) -> float:
        """How often a sender that ours does not sense, and that has this share, meets a frame."""
        return -math.expm1(-self._blindness.overlap * share)

    def _exceeds(self, mean: float, threshold: float) -> float:
        return float(gammaincc(self._shape, self._shape * threshold / mean)) if mean else 0.0

    def _chance_in_fading(
        self, uav: int, peer: int, now_ns: int, activity: Mapping[int, float]
    ) -> float:
        blindness, sources = self._blindness, self._medium.interference.sources
        at_sender, at_receiver = sources(uav, now_ns), sources(peer, now_ns)
        signal = at_receiver.get(uav, 0.0)
        chance = alone = self._exceeds(signal, max(DETECTED, self._needed))
        for other in sorted(activity.keys() & at_receiver.keys() - {uav}) if alone else ():
            din, sensed = at_receiver[other], self._exceeds(at_sender.get(other, 0.0), DETECTED)
            meets = sensed * blindness.clash + (1 - sensed) * self._overlap(activity[other])
            is_free = 1 - blindness.lock * self._exceeds(din, DETECTED)
            needed = max(DETECTED, self._needed * (1 + blindness.din * din))
            chance *= 1 - meets * (1 - is_free * self._exceeds(signal, needed) / alone)
        return chance


class ScheduledReception:
    """Of broadcasts and best-effort transfers. Slots never collide."""

    duty = 1.0

    def __init__(self, medium: Medium, rates: ScheduledRates) -> None:
        self._medium, self._rates = medium, rates

    def cost_bytes(self, copies: list[Send], now_ns: int) -> float:
        """Of a reliable message too: it fills whole slots. A long one's rate drifts meanwhile."""
        size, rates = copies[0].size_bytes, self._rates
        if size > FEW_SLOTS * rates.full * rates.slot_ns:
            return size + rates.overhead_bytes
        slot_bytes = self._slot_bytes(copies, now_ns)
        return _slots(size, slot_bytes) * slot_bytes

    def lost_together(self, copy: Send, now_ns: int) -> float:
        """A slot's chunks."""
        return max(1, self._slot_bytes([copy], now_ns) / CHUNK_BYTES)

    def link(self, uav: int, transfer: Transfer, now_ns: int) -> Link:
        rate = min(self._rate(uav, copy.send.dst, now_ns) for copy in transfer.copies)
        until_ns = self._medium.steady_until(uav, transfer, now_ns)
        return Link(rate, self._rates.slot_ns, until_ns, False)

    def disturbed_by(self, uav: int, now_ns: int) -> Iterable[int]:
        return ()

    def chance(self, copy: Send, now_ns: int, activity: Mapping[int, float]) -> float:
        uav, peer = copy.uav, copy.dst
        chance = self._medium.passing(uav, peer, now_ns) * (peer in self._medium.neighbours[uav])
        if 0 < chance < 1:  # A chunk that spans two slots needs both.
            slots = _slots(copy.size_bytes, self._slot_bytes([copy], now_ns))
            return math.pow(chance, 1 + (slots - 1) / count_chunks(copy.size_bytes))
        return chance

    def _slot_bytes(self, copies: list[Send], now_ns: int) -> float:
        return self._rates.slot_ns * min(self._rate(one.uav, one.dst, now_ns) for one in copies)

    def _rate(self, uav: int, peer: int, now_ns: int) -> float:
        return self._rates.at(self._medium.distance_m(uav, peer, now_ns))


def _slots(size_bytes: int, slot_bytes: float) -> int:
    return max(1, math.ceil(size_bytes / slot_bytes - 1e-9))
