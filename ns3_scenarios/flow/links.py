"""What a link carries in the airtime that it gets."""

import math

import numpy as np
from scipy.special import gammaincc

from bridge.messages import CHUNK_BYTES
from bridge.units import SECOND_NS, to_ns
from ns3_scenarios.broadcasts import BEACON_BYTES, BEACON_MBPS, frame_ns
from ns3_scenarios.flights import Floats
from ns3_scenarios.flow.calibration import Calibration, radio_key
from ns3_scenarios.radios import (
    DETECTION_DBM,
    RADIOS,
    first_metre_loss_db,
    mean_signal_dbm,
    reach_m,
)
from ns3_scenarios.scheduled import scheduled_link
from ns3_scenarios.settings import NetworkSettings

BYTES_PER_NS_IN_MBPS = 1e6 / 8 / 1e9
LONGEST_FRAME_NS = 5_484_000  # 802.11n and ac
PREAMBLE_NS = 20_000  # ns-3 counts it as a busy channel, and not as reception.
STEP_DB = 0.02


def margin_db(network: NetworkSettings, distance_m: Floats) -> Floats:
    """By how much the mean signal exceeds the detection threshold."""
    return mean_signal_dbm(network, distance_m) - DETECTION_DBM


def detection_probability(network: NetworkSettings, margins_db: Floats) -> Floats:
    """That a frame's Nakagami fade leaves it above the threshold."""
    shape = network.nakagami_m
    probability: Floats = gammaincc(shape, shape * 10 ** (-margins_db / 10))
    return probability


def mean_passing(network: NetworkSettings) -> float:
    """The share of all frames that bursts let through."""
    loss = network.loss
    return 1 - loss.bad_probability * loss.bad_s / (loss.good_s + loss.bad_s) if loss else 1


class WifiRates:
    """Rates are in bytes per nanosecond."""

    def __init__(self, network: NetworkSettings, calibration: Calibration) -> None:
        radio = calibration.radios[radio_key(network)]
        self._network, self._bytes_per_access = network, RADIOS[network.radio].bytes_per_access
        self.fit = radio.fits[network.propagation]
        self.contention = self.fit.contention
        self.beacons = frame_ns(network, BEACON_BYTES, BEACON_MBPS) / to_ns(network.beacon_s)
        """The share of time in which a UAV sends them."""
        self.beacons_heard = self.beacons - PREAMBLE_NS / to_ns(network.beacon_s)
        self.passing = mean_passing(network)
        self.lone_duty, self.dead_duty = radio.lone_duty, radio.dead_duty
        self.dead = radio.dead_chunks_per_s * CHUNK_BYTES / SECOND_NS
        self.receivers_clash = network.radio == "802.11g"
        """A neighbour's acknowledgement ruins a short frame, but only a little of an aggregate."""
        self.full = radio.disc_mbps * BYTES_PER_NS_IN_MBPS
        self.overhead_bytes = radio.chunk_s * 1e9 * self.full - CHUNK_BYTES
        """What a transfer costs beyond its bytes: a last short frame and its acknowledgement."""
        loss = network.loss.bad_probability if network.loss else 0
        losses = [0, *calibration.frame_losses, 1]
        shares = np.array([radio.disc_mbps, *radio.lossy_mbps, 0]) / radio.disc_mbps
        self.in_burst = float(np.interp(loss, losses, shares))
        """The share of the rate that is left in the bad state."""

        # The depth of fades goes with 1/√m, so that is the scale to interpolate on.
        depths = -(np.array(calibration.nakagami_m) ** -0.5)
        measured = [
            np.interp(-(network.nakagami_m**-0.5), depths, by_shape) * BYTES_PER_NS_IN_MBPS
            for by_shape in zip(*radio.fading_mbps, strict=True)
        ]
        # Plain lists in fine steps: NumPy's cost per call would be most of a run.
        margins_db = np.arange(calibration.margins_db[0], calibration.margins_db[-1], STEP_DB)
        self._rates: list[float] = np.interp(margins_db, calibration.margins_db, measured).tolist()
        self._detected: list[float] = detection_probability(network, margins_db).tolist()
        self._steps_at_1_m = float(margin_db(network, np.ones(1))[0] - margins_db[0]) / STEP_DB
        self._steps_per_decade = 10 * network.path_loss_exponent / STEP_DB

    def _steps(self, distance_m: float) -> float:
        return self._steps_at_1_m - self._steps_per_decade * math.log10(max(distance_m, 1))

    def detected(self, distance_m: float) -> float:
        return self._detected[max(0, min(int(self._steps(distance_m)), len(self._detected) - 1))]

    def faded(self, distance_m: float, din: float = 0, crowd: int = 0) -> float:
        """`din` is unsensed senders' power over the noise; `crowd` counts the sensed ones."""
        contention, last = self.contention, len(self._rates) - 1
        steps = self._steps(distance_m)
        steps_left = steps - contention.interference_db * math.log1p(din) / STEP_DB
        if steps_left < 0 or distance_m > (self._network.range_m or math.inf):
            return 0.0
        detected = self._detected[max(0, min(int(steps), last))]
        rate = self._rates[min(int(steps_left), last)]
        rate *= math.pow(detected, contention.frailty * math.log1p(crowd))
        return rate if rate > contention.useless_share * self.full else 0.0

    def dropping(self, lone_rate: float, share: float, hidden: int, heard: int) -> float:
        """The rate at which best effort loses bytes on a link that works."""
        drops = self.fit.drops
        part = 0.0
        if lone_rate < self.full:
            part = drops.faint * math.exp(-lone_rate / self.full / drops.faint_scale)
        has_hidden = 1 if hidden else 1 - self.passing**heard  # A burst hides one that is in range.
        part += has_hidden * drops.hidden * math.exp(-share / drops.hidden_scale)
        return self.dead * min(1, part)

    def typical(self) -> float:
        """At the median distance of the neighbours within reach."""
        if self._network.propagation == "disc":
            return self.full
        return self.faded(reach_m(self._network) / math.sqrt(2))

    def turn_ns(self, rate: float) -> float:
        """How long a link keeps the air. Turns are fair, so a slow link gets more time."""
        return min(self._bytes_per_access / rate, LONGEST_FRAME_NS)


class ScheduledRates:
    """The same for a scheduled radio. Nothing is fitted, since nothing collides."""

    def __init__(self, network: NetworkSettings) -> None:
        self._link, self._reach_m = scheduled_link(network), reach_m(network)
        self._dbm_at_1_m = self._link.radiated_dbm - first_metre_loss_db(network)
        self._db_per_decade = 10 * network.path_loss_exponent
        self.slot_ns, self.delay_ns = to_ns(self._link.slot_s), to_ns(self._link.delay_s)
        self.beacons = self._link.beacon_ns / to_ns(network.beacon_s)
        self.passing = mean_passing(network)

    def at(self, distance_m: float) -> float:
        loss_db = self._db_per_decade * math.log10(max(distance_m, 1))
        return self._link.mbps(self._dbm_at_1_m - loss_db) * BYTES_PER_NS_IN_MBPS

    def typical(self) -> float:
        return self.at(self._reach_m / math.sqrt(2))


def link_rates(
    network: NetworkSettings, calibration: Calibration | None = None
) -> WifiRates | ScheduledRates:
    if network.is_wifi:
        return WifiRates(network, calibration or Calibration.load())
    return ScheduledRates(network)
