"""`skygossip check`: what a scenario will ask of the radio and of this machine."""

import bisect
import itertools
import math
import statistics
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bridge.messages import TransferEnded
from bridge.units import to_ns, to_s
from gl_agent.mission import Mission
from gl_agent.tasks import Task
from ns3_scenarios.energy.supply import capacities_j
from ns3_scenarios.world import World
from skygossip.runner import open_learner
from skygossip.scenario import MAX_DURATION_S, Scenario
from skygossip.simulation import consumers_of, kit_of, mission_of, play, supply_of

SAMPLE_WALL_S = 2.0
SAMPLE_CROSSINGS, SAMPLE_LEGS = 100_000, 15

# ns-3's cost on one AMD EPYC core, in swarms of the first paper's density.
NS3_S_PER_MB = {"802.11g": 0.04, "802.11n": 0.013, "802.11ac": 0.009}
SCHEDULED_S_PER_MB = 0.0005
NS3_FADING_FACTOR, NS3_S_PER_TRANSFER, NS3_S_PER_BEACON = 8, 8e-4, 4e-5
NS3_DEGREE, NS3_CROWDING_POWER = 3.3, 1.4  # Each frame is also handled by all who overhear it.
NS3_BYTES, PYTHON_BYTES, BYTES_PER_UAV = 300e6, 150e6, 30e3


@dataclass(frozen=True)
class Forecast:
    message_bytes: int
    transfer_s: float | None
    """For one model over a typical link with the air to itself. None on free links."""
    contact_s: float | None
    """The median time that a pair stays in range. None if no pair parts."""
    window_s: float
    """From the send time to the deadline."""
    delivered_share: float | None
    """Of the transfers in the rounds that were tried. None if there were none."""
    rounds_tried: int
    slowest_training_s: float
    training_budget_s: float
    battery_s: float | None
    """When the first UAV would leave, with its radio idle. Infinite if none, None if unlimited."""
    wall_s: float
    memory_bytes: int

    @property
    def fits(self) -> bool:
        """Whether one model crosses a typical contact before it ends and before the deadline."""
        return (self.transfer_s or 0) <= min(self.contact_s or self.window_s, self.window_s)

    def _repr_pretty_(self, notebook: Any, _: bool) -> None:
        notebook.text(str(self))

    def __str__(self) -> str:
        lines = ["The scenario is valid."]
        size = f"{float(f'{self.message_bytes / 1e6:.3g}'):,g} MB"
        if self.transfer_s is None:
            lines.append(f"Model: {size}, which always fits: the ideal engine's links are free.")
        else:
            contact = f"a typical contact lasts {self.contact_s:.0f} s, " if self.contact_s else ""
            lines.append(
                f"Model: {size} {'fits' if self.fits else 'does not fit'}. Alone on the air it "
                f"takes {self.transfer_s:.3g} s; {contact}a round leaves {self.window_s:.3g} s."
            )
        tried = f"in the first {self.rounds_tried} rounds"
        if self.delivered_share is None:
            lines.append(f"Transfers: none {tried}, so nothing would be learnt from others.")
        else:
            lines.append(f"Transfers: about {self.delivered_share:.0%} complete {tried}.")
            if self.fits and self.delivered_share < 0.5:
                lines[-1] += " Most fail all the same, as neighbours share the air."
        too_slow = self.slowest_training_s > self.training_budget_s
        if self.battery_s == math.inf:
            lines.append("Batteries: all should last the run.")
        elif self.battery_s is not None:
            lines.append(f"Batteries: the first UAV leaves after about {self.battery_s:,.0f} s.")
        lines += [
            f"Training on board: up to {self.slowest_training_s:.3g} s of the "
            f"{self.training_budget_s:.3g} s available"
            + (", so UAVs will miss sends. Lengthen gossip.round_s." if too_slow else "."),
            f"This machine: roughly {_duration(self.wall_s)} and {self.memory_bytes / 1e9:.1f} GB.",
        ]
        return "\n".join(lines)


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def check(scenario: Scenario) -> Forecast:
    """Loads the data and model, times them briefly, and tries the first rounds without packets."""
    started = time.perf_counter()
    scenario = scenario.with_paths_from(Path.cwd())
    world = World(_without_packets(scenario).world_plan())
    kit = kit_of(scenario, world)
    network, gossip = scenario.network, kit.gossip
    learner = open_learner(scenario, cores_taken=int(network.engine == "ns3"))
    startup_s = time.perf_counter() - started
    mission = mission_of(scenario, learner.workload, kit)
    rounds, sample_s, counts = _try_rounds(scenario, world, mission, learner.execute)
    network_s = sample_s * gossip.rounds / rounds
    if network.engine == "ns3":
        network_s = _ns3_s(scenario, rounds, counts)
    transfer_s = None
    if network.engine != "ideal":
        from ns3_scenarios.flow.links import link_rates  # SciPy is slow to import.

        rate = link_rates(network).typical()
        transfer_s = mission.message_bytes / rate / 1e9 if rate else float("inf")
    host_bytes = PYTHON_BYTES + BYTES_PER_UAV * scenario.uavs
    return Forecast(
        message_bytes=mission.message_bytes,
        transfer_s=transfer_s,
        contact_s=_median_contact_s(world),
        window_s=to_s(gossip.exchange_ns - mission.discovery_ns),
        delivered_share=counts["delivered"] / counts["ended"] if counts["ended"] else None,
        rounds_tried=rounds,
        slowest_training_s=to_s(max(map(mission.training_ns, range(scenario.uavs)))),
        training_budget_s=to_s(gossip.training_budget_ns),
        battery_s=_battery_s(scenario, world, mission),
        wall_s=startup_s + max(network_s, learner.estimate_round_s() * gossip.rounds),
        memory_bytes=int(
            learner.estimate_bytes() + host_bytes + NS3_BYTES * (network.engine == "ns3")
        ),
    )


def _battery_s(scenario: Scenario, world: World, mission: Mission) -> float | None:
    energy, uavs = scenario.energy, np.arange(scenario.uavs)
    if not energy.battery_wh:
        return None
    consumers = consumers_of(scenario, world)
    busy = np.minimum([mission.training_ns(uav) / mission.round_ns for uav in range(len(uavs))], 1)
    beside_w = (
        consumers.board_busy_w * busy + consumers.board_idle_w * (1 - busy) + consumers.radio.idle_w
    )
    usable_j = capacities_j(energy, len(uavs)) * (1 - energy.reserve)

    def has_left(second: int) -> bool:
        spent_j = consumers.flight.until(uavs, to_ns(second)) + beside_w * second
        return bool((spent_j >= usable_j).any())

    seconds = range(math.ceil(scenario.duration_s) + 1)
    first = bisect.bisect(seconds, False, key=has_left)
    return first if first in seconds else math.inf


def _ns3_s(scenario: Scenario, rounds: int, counts: Counter[str]) -> float:
    network = scenario.network
    traffic_s = counts["bytes"] / 1e6 * NS3_S_PER_MB.get(network.radio, SCHEDULED_S_PER_MB)
    if network.is_wifi:
        traffic_s += counts["ended"] * NS3_S_PER_TRANSFER
        degree = counts["ended"] / rounds / scenario.uavs
        traffic_s *= math.pow(max(1, degree / NS3_DEGREE), NS3_CROWDING_POWER)
    traffic_s *= NS3_FADING_FACTOR if network.propagation == "fading" else 1
    beacons = scenario.uavs * scenario.duration_s / network.beacon_s
    return traffic_s * scenario.gossip.rounds / rounds + beacons * NS3_S_PER_BEACON


def _without_packets(scenario: Scenario) -> Scenario:
    if scenario.network.engine != "ns3":
        return scenario
    stand_in = scenario.network.model_copy(update={"engine": "flow"})
    return scenario.model_copy(update={"network": stand_in})


def _try_rounds(
    scenario: Scenario, world: World, mission: Mission, execute: Callable[[list[Task]], None]
) -> tuple[int, float, Counter[str]]:
    """Whole rounds for a moment: how many, their wall time, and their transfers and bytes."""
    from ns3_scenarios.launch import open_engine  # A refusal is spared ZeroMQ.

    network = open_engine(world)
    supply = supply_of(scenario, world, network)
    started, counts, rounds = time.perf_counter(), Counter[str](), 0
    put_off: list[Task] = []

    def catch_up(tasks: list[Task]) -> None:
        """Nothing is trained unless the protocol reads a value."""
        execute([*put_off, *tasks])
        put_off.clear()

    for tick in play(
        mission, network, supply, lambda closed: put_off.extend(closed.tasks), catch_up
    ):
        for event in tick.events:
            if isinstance(event, TransferEnded):
                counts.update({"ended": 1, event.outcome: 1, "bytes": event.delivered_bytes})
        rounds, into_round_ns = divmod(tick.now_ns, scenario.gossip.round_ns)
        if rounds and not into_round_ns and time.perf_counter() - started > SAMPLE_WALL_S:
            break
    return rounds, time.perf_counter() - started, counts


def _median_contact_s(world: World) -> float | None:
    """Made-up flights are flown for longer, since a short run sees only the short contacts end."""
    if (mobility := world.plan.mobility).model != "trace":
        leg_s = math.hypot(*mobility.area_m) / mobility.speed_mps[0]
        flight_s = min(SAMPLE_LEGS * (leg_s + mobility.pause_s), MAX_DURATION_S)
        world = World(world.plan.model_copy(update={"rounds": 1, "round_ns": to_ns(flight_s)}))
    began_ns, spells_ns = {}, []
    crossings = list(itertools.islice(world.crossings(world.reach_m), SAMPLE_CROSSINGS))
    for time_ns, uav, peer, within in crossings:
        if within:
            began_ns[uav, peer] = time_ns
        else:
            spells_ns.append((began_ns.pop((uav, peer)), time_ns))
    if not spells_ns:
        return None
    # Pairs that stay together count too, or a few grazing ones would pass for typical.
    end_ns = crossings[-1][0] if len(crossings) == SAMPLE_CROSSINGS else world.plan.duration_ns
    spells_ns += [(start_ns, end_ns) for start_ns in began_ns.values()]
    # The end cuts short those that began late.
    latest_ns = statistics.median(start for start, _ in spells_ns)
    return statistics.median(to_s(end - start) for start, end in spells_ns if start <= latest_ns)
