"""The power of rotary-wing flight, by Zeng, Xu and Zhang (arXiv 1804.02238)."""

import math
from dataclasses import dataclass

import numpy as np

from bridge.figures import Figure
from bridge.units import SECOND_NS
from ns3_scenarios.energy.settings import EnergySettings
from ns3_scenarios.flights import Flights, Floats, Ints

GRAVITY_MPS2 = 9.80665

_ZENG = "Zeng, Xu and Zhang, arXiv 1804.02238"
_QUAD = {
    "mass_kg": Figure(2.0, "kg", "second-hand", _ZENG),
    "blade_w": Figure(79.86, "W", "second-hand", _ZENG),
    "induced_w": Figure(88.63, "W", "second-hand", _ZENG),
    "tip_mps": Figure(120.0, "m/s", "second-hand", _ZENG),
    "induced_mps": Figure(4.03, "m/s", "second-hand", _ZENG),
    "drag_m2": Figure(0.6 * 0.05 * 0.503, "m²", "second-hand", _ZENG),
    "air_kg_m3": Figure(1.225, "kg/m³", "sourced", "the standard atmosphere at sea level"),
}
_HOVER_TIMES = "fitted to 906 Wh lasting 18 min at 24.5 kg and 10 min at 39.5 kg, all recalled"
_AGRAS = _QUAD | {
    "mass_kg": Figure(24.5, "kg", "assumed", "recalled, with an empty tank"),
    "blade_w": Figure(713.0, "W", "assumed", _HOVER_TIMES),
    "induced_w": Figure(2307.0, "W", "assumed", _HOVER_TIMES),
    "tip_mps": Figure(120.0, "m/s", "assumed", "as quad-2kg"),
    "induced_mps": Figure(5.44, "m/s", "assumed", "momentum theory, for six rotors of 33 inches"),
    "drag_m2": Figure(0.6 * 0.05 * 3.31, "m²", "assumed", "as quad-2kg, for each m² of rotor disc"),
}
AIRFRAMES = {"quad-2kg": _QUAD, "agras-t16": _AGRAS}


def airframe_figures(energy: EnergySettings) -> dict[str, Figure]:
    base, given = AIRFRAMES[energy.airframe], energy.frame.model_dump(exclude_none=True)
    figures = dict(base)

    def scale(name: str, factor: float, by: str) -> None:
        if factor != 1:
            value, unit, standing, source = figures[name]
            figures[name] = Figure(value * factor, unit, standing, f"{source}; scaled to {by}")

    # By momentum theory, v₀ goes with √(mass / density) and Pᵢ with mass × v₀.
    heavier, denser = (
        given.get(name, base[name].value) / base[name].value for name in ("mass_kg", "air_kg_m3")
    )
    scale("induced_mps", math.sqrt(heavier / denser), "the mass and air")
    scale("induced_w", heavier * math.sqrt(heavier / denser), "the mass and air")
    scale("blade_w", denser, "the air")
    if hover_w := given.pop("hover_w", None):
        factor = hover_w / (figures["blade_w"].value + figures["induced_w"].value)
        scale("blade_w", factor, "hover_w")
        scale("induced_w", factor, "hover_w")
    return figures | {
        name: Figure(value, base[name].unit, "user's", f"energy.frame.{name}")
        for name, value in given.items()
    }


@dataclass(frozen=True)
class Airframe:
    mass_kg: float
    blade_w: float
    induced_w: float
    tip_mps: float
    induced_mps: float
    drag_m2: float
    air_kg_m3: float

    def power_w(self, level_mps: Floats, up_mps: Floats) -> Floats:
        """A climb adds the potential energy gained. A descent gives none of it back."""
        blade_w = self.blade_w * (1 + 3 * (level_mps / self.tip_mps) ** 2)
        half_square = (level_mps / self.induced_mps) ** 2 / 2
        # √(√(1 + h²) − h), in a form that doesn't cancel at speed.
        induced_w = self.induced_w / np.sqrt(np.hypot(1, half_square) + half_square)
        drag_w = self.air_kg_m3 * self.drag_m2 * level_mps**3 / 2
        total: Floats = blade_w + induced_w + drag_w + self.mass_kg * GRAVITY_MPS2 * up_mps.clip(0)
        return total


class FlightEnergy:
    """What each UAV's whole track would cost. Speed is constant on a leg, and so is power."""

    def __init__(self, flights: Flights, airframe: Airframe) -> None:
        self._flights = flights
        velocity_mps = flights.velocity_m_per_ns * SECOND_NS
        velocity_mps[flights.unflown] = 0
        east, north, up = velocity_mps.T
        self._j_per_ns = airframe.power_w(np.hypot(east, north), up) / SECOND_NS
        self._j_per_ns[flights.is_parked] = 0
        leg_j = self._j_per_ns * np.diff(flights.time_ns, append=0)
        own_legs = np.split(leg_j, flights.first[1:-1])
        self._before_j = np.concatenate([np.r_[0, legs[:-1].cumsum()] for legs in own_legs])

    def until(self, uavs: Ints, time_ns: int) -> Floats:
        rows = self._flights.leg(uavs, time_ns)
        flown_ns = time_ns - self._flights.time_ns[rows]
        spent_j: Floats = self._before_j[rows] + self._j_per_ns[rows] * flown_ns
        return spent_j

    def time_to_spend(
        self, uav: int, joules: float, other_w: float, start_ns: int, end_ns: int
    ) -> int:
        """When flight and a steady other draw have taken so much since the start, or the end."""
        alone = np.array([uav])
        first, last = (int(self._flights.leg(alone, time)[0]) for time in (start_ns, end_ns))
        times_ns = np.r_[start_ns, self._flights.time_ns[first + 1 : last + 1], end_ns] - start_ns
        spent_j = np.diff(times_ns) * (self._j_per_ns[first : last + 1] + other_w / SECOND_NS)
        return start_ns + int(np.interp(joules, np.r_[0, spent_j.cumsum()], times_ns))
