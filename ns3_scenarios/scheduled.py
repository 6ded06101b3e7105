"""Scheduled long-range radios: a model of OcuSync's published figures, and users' own."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

from bridge.figures import Figure
from bridge.units import to_ns
from ns3_scenarios.settings import LinkSettings, NetworkSettings

THERMAL_NOISE_DBM_IN_1_MHZ = -114.0
BEACON_BYTES = 46  # With our header.

SHEET = "DJI Mavic Air 2 specifications, OcuSync 2.0"
SDK = "DJI Mobile SDK, DJIOcuSyncBandwidth; from aircraft to controller"
OCUSYNC_MBPS = {10: 23.0, 20: 46.0}
OCUSYNC_DBM = {"fcc": 26.0, "ce": 20.0}
OCUSYNC = {
    "width_mhz": Figure(20.0, "MHz", "sourced", SDK),
    "frequency_mhz": Figure(2440.0, "MHz", "second-hand", f"{SHEET}: middle of the 2.4 GHz band"),
}
ASSUMED = {
    "noise_figure_db": Figure(7.0, "dB", "assumed", "As in ns-3's Wi-Fi receiver"),
    "least_snr_db": Figure(
        2.0, "dB", "assumed", "Gives OcuSync's published 10 km and 6 km within 10%, at 10 MHz"
    ),
    "efficiency": Figure(0.6, "", "assumed", "Of Shannon's capacity; usual in models of LTE"),
    "slot_s": Figure(0.001, "s", "assumed", "The length of an LTE subframe"),
    "delay_s": Figure(0.01, "s", "assumed", "OcuSync's published 120 ms includes video coding"),
}
UNITS = {"width_mhz": "MHz", "frequency_mhz": "MHz", "radiated_dbm": "dBm", "peak_mbps": "Mbit/s"}


def link_figures(network: NetworkSettings) -> dict[str, Figure]:
    """By the keys of `network.link`."""
    given, figures = network.link or LinkSettings(), dict(ASSUMED)
    if network.radio == "ocusync":
        peak_mbps = OCUSYNC_MBPS[int(given.width_mhz or OCUSYNC["width_mhz"].value)]
        region = given.region or "fcc"
        power_source = f"{SHEET}: EIRP under {region.upper()} rules"
        figures |= OCUSYNC | {
            "peak_mbps": Figure(peak_mbps, "Mbit/s", "sourced", SDK),
            "radiated_dbm": Figure(OCUSYNC_DBM[region], "dBm", "second-hand", power_source),
        }
    for key, value in given.model_dump(exclude_none=True, exclude={"region"}).items():
        unit = UNITS.get(key) or figures[key].unit
        figures[key] = Figure(value, unit, "user's", f"network.link.{key}")
    return figures


@dataclass(frozen=True)
class ScheduledLink:
    width_mhz: float
    frequency_mhz: float
    radiated_dbm: float
    peak_mbps: float
    noise_figure_db: float
    least_snr_db: float
    efficiency: float
    slot_s: float
    delay_s: float

    @cached_property
    def noise_dbm(self) -> float:
        return THERMAL_NOISE_DBM_IN_1_MHZ + 10 * math.log10(self.width_mhz) + self.noise_figure_db

    @cached_property
    def weakest_dbm(self) -> float:
        return self.noise_dbm + self.least_snr_db

    @property
    def beacon_ns(self) -> int:
        return to_ns(BEACON_BYTES * 8e-6 / self.mbps(self.weakest_dbm))

    def mbps(self, signal_dbm: float) -> float:
        """Beyond the reach, a sender goes on at its slowest rate."""
        snr = 10 ** ((max(signal_dbm, self.weakest_dbm) - self.noise_dbm) / 10)
        return min(self.peak_mbps, self.efficiency * self.width_mhz * math.log2(1 + snr))


@lru_cache(maxsize=16)
def scheduled_link(network: NetworkSettings) -> ScheduledLink:
    return ScheduledLink(**{key: one.value for key, one in link_figures(network).items()})
