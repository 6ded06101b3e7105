"""With fading: the din of senders too far off to be sensed, which still raises the noise floor."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from ns3_scenarios.flights import Floats
from ns3_scenarios.flow.links import margin_db
from ns3_scenarios.radios import DETECTION_DBM, reach_m
from ns3_scenarios.world import World

NOISE_DBM = -94.0  # In 20 MHz, at ns-3's noise figure of 7 dB.
NEGLIGIBLE_DBM = NOISE_DBM - 3


class Interference:
    def __init__(self, world: World, steady_ns: int) -> None:
        self._world, self._steady_ns = world, steady_ns
        self._radius_m = reach_m(world.plan.network, NEGLIGIBLE_DBM)
        self._epoch = -1
        self._tree = KDTree(np.empty((0, 3)))
        self._sources: dict[int, dict[int, float]] = {}

    def epoch(self, now_ns: int) -> int:
        """Powers are those at the first question in each."""
        if now_ns // self._steady_ns != self._epoch:
            flights = self._world.flights
            self._epoch, self._sources = now_ns // self._steady_ns, {}
            self._tree = KDTree(flights.positions(np.arange(flights.uavs), now_ns))
        return self._epoch

    def sources(self, uav: int, now_ns: int) -> dict[int, float]:
        """The others that reach this UAV, each with its mean power there over the noise."""
        self.epoch(now_ns)
        if uav not in self._sources:
            others, (powers,) = self.powers_at([uav], now_ns)
            self._sources[uav] = dict(zip(others, powers.tolist(), strict=True))
            del self._sources[uav][uav]
        return self._sources[uav]

    def powers_at(self, hearers: list[int], now_ns: int) -> tuple[list[int], Floats]:
        """Those that may reach any of the hearers, and their powers as [hearer, source]."""
        self.epoch(now_ns)
        places = self._tree.data
        spots = places[hearers]
        radius_m = self._radius_m + np.linalg.norm(spots - spots[0], axis=1).max()
        others = self._tree.query_ball_point(spots[0], radius_m, return_sorted=True)
        distances_m = cdist(spots, places[others])
        over_noise_db = margin_db(self._world.plan.network, distances_m) + DETECTION_DBM - NOISE_DBM
        reaches = (distances_m <= self._radius_m) & np.not_equal.outer(hearers, others)
        return others, 10 ** (over_noise_db / 10) * reaches
