"""A scenario: every package's settings, composed, and the rules that span them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Self

import tomli_w
from pydantic import Field, model_validator

from bridge.settings import Settings, Whole
from gl_agent.learner.settings import TrainSettings
from gl_agent.settings import ComputeSettings, GossipSettings
from ns3_scenarios.energy.settings import EnergySettings
from ns3_scenarios.flight_settings import MobilitySettings
from ns3_scenarios.settings import NetworkSettings, OutageSettings, WorldPlan

MAX_DURATION_S = 1_000_000
MAX_UAV_ROUNDS = 10_000_000
MAX_NS3_UAVS = 2_000
MAX_LEGS = 10_000_000
MAX_BURSTS_PER_PAIR = 1_000_000


class RunSettings(Settings):
    """How the run is supervised. Nothing here changes a result."""

    hang_timeout_s: float = Field(
        120.0,
        ge=0.5,
        le=1e6,
        description="Wall time without progress after which the network or learner counts as hung.",
    )
    checkpoint_s: float = Field(
        300.0,
        ge=0,
        le=1e9,
        description="The most wall time between checkpoints, which are taken as a round ends.",
    )


class Scenario(Settings):
    """Everything that decides a run. Make one with `Scenario.load`."""

    seed: Whole = Field(1, ge=0, le=2**63 - 1, description="Every random choice follows from it.")
    uavs: Whole = Field(
        14, ge=1, le=100_000, description="Taken from the trace or mobility.positions_m, if given."
    )
    mobility: MobilitySettings = Field(default_factory=MobilitySettings)
    network: NetworkSettings = Field(default_factory=NetworkSettings)
    outage: OutageSettings = Field(default_factory=OutageSettings)
    gossip: GossipSettings = Field(default_factory=GossipSettings)
    train: TrainSettings = Field(default_factory=TrainSettings)
    compute: ComputeSettings = Field(default_factory=ComputeSettings)
    energy: EnergySettings = Field(default_factory=EnergySettings)
    run: RunSettings = Field(default_factory=RunSettings)

    @classmethod
    def load(
        cls,
        source: str | os.PathLike[str] = "quickstart",
        overrides: Mapping[str, object] | None = None,
    ) -> "Scenario":
        """Reads a preset or a TOML file. `overrides` maps dotted keys to values, like `--set`."""
        from skygossip.loading import load_scenario

        return load_scenario(source, overrides or {})

    def with_paths_from(self, folder: Path) -> "Scenario":
        """With each path made absolute, and checked to exist. A trace is read, and sets `uavs`."""
        anchored = {
            name: table.with_paths_from(folder)
            for name, table in self
            if hasattr(table, "with_paths_from")
        }
        scenario = self.model_copy(update=anchored)
        if self.mobility.model != "trace":
            return scenario
        from skygossip.trace_scenario import with_its_trace

        return with_its_trace(scenario)

    def to_toml(self) -> str:
        return tomli_w.dumps(self.model_dump(exclude_none=True))

    def world_plan(self, pcap_folder: str = "") -> WorldPlan:
        return WorldPlan(
            seed=self.seed,
            uavs=self.uavs + self.gossip.has_station,
            rounds=self.gossip.rounds,
            round_ns=self.gossip.round_ns,
            mobility=self.mobility,
            network=self.network,
            outage=self.outage,
            has_station=self.gossip.has_station,
            station_m=self.gossip.station_m if self.gossip.has_station else None,
            pcap_folder=pcap_folder,
        )

    @property
    def duration_s(self) -> float:
        return self.gossip.rounds * self.gossip.round_s

    @model_validator(mode="after")
    def _count_the_positions(self) -> Self:
        if self.mobility.positions_m:
            self.__dict__["uavs"] = len(self.mobility.positions_m)  # Frozen for all but us.
        return self

    @model_validator(mode="after")
    def _is_within_limits(self) -> Self:
        # These load NumPy, which a misspelt key's refusal is spared.
        from ns3_scenarios.flight_models import legs_per_s
        from ns3_scenarios.radios import MAX_WIFI_RANGE_M, reach_m

        mobility, network, loss = self.mobility, self.network, self.network.loss
        sizes: list[tuple[str, float, float]] = [
            ("gossip.rounds × gossip.round_s", self.duration_s, MAX_DURATION_S),
            ("uavs × gossip.rounds", self.uavs * self.gossip.rounds, MAX_UAV_ROUNDS),
        ]
        if network.engine == "ns3":
            sizes.append(('uavs, with network.engine = "ns3",', self.uavs, MAX_NS3_UAVS))
        if network.engine != "ideal" and network.is_wifi:
            what = "the Wi-Fi reach in m (network.range_m, or the link budget with fading)"
            sizes.append((what, reach_m(network), MAX_WIFI_RANGE_M))
        what = "the number of legs flown (from mobility.area_m and speed_mps, or step_s)"
        sizes.append((what, self.uavs * self.duration_s * legs_per_s(mobility), MAX_LEGS))
        if loss:
            bursts = self.duration_s / (loss.good_s + loss.bad_s)
            sizes.append(("the number of network.loss bursts a pair", bursts, MAX_BURSTS_PER_PAIR))
        for what, size, limit in sizes:
            if size > limit:
                raise ValueError(f"{what} is {size:,.0f}, and the limit is {limit:,.0f}")
        return self
