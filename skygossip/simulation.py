"""Puts a scenario's agents and a network on the clock."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np

from bridge.clock import Tick, ticks
from bridge.errors import InputError
from bridge.figures import Figure
from bridge.messages import Network
from bridge.plugins import explain
from gl_agent.host import AgentHost, Round
from gl_agent.kit import Kit
from gl_agent.mission import Mission
from gl_agent.tasks import Task, Workload
from ns3_scenarios.energy.airframes import Airframe, FlightEnergy, airframe_figures
from ns3_scenarios.energy.draws import Draws, draw_figures
from ns3_scenarios.energy.ledger import Consumers
from ns3_scenarios.energy.supply import Supply
from ns3_scenarios.radios import radio_figures, reach_m
from ns3_scenarios.world import World
from skygossip.folder import PCAP
from skygossip.scenario import Scenario


def world_of(scenario: Scenario, folder: Path) -> World:
    return World(scenario.world_plan(str(folder.absolute() / PCAP)))


def kit_of(scenario: Scenario, world: World | None = None) -> Kit:
    """The scenario's protocol, selection and codec, if they make sense in its world."""
    kit = Kit.load(scenario.gossip, scenario.train)
    gossip, battery_wh = kit.gossip, scenario.energy.battery_wh
    if scenario.network.graph and gossip.has_station:
        raise InputError("network.graph has no place for a ground station. Use links by range.")
    if gossip.peers in ("strongest", "longest-contact") and not gossip.is_control:
        if scenario.network.graph:
            raise InputError(f"gossip.peers: {gossip.peers} needs distances, and a graph has none.")
        if world and world.flights.links is not None:
            raise InputError(
                f"gossip.peers: {gossip.peers} needs distances, and a contact trace has none."
            )
    if gossip.conserve_below and not battery_wh:
        raise InputError(
            "gossip.conserve_below needs energy.battery_wh, or the charge never falls."
        )
    if gossip.pools_data and (battery_wh or gossip.radio_sleep):
        raise InputError(
            "gossip.protocol: central is one learner outside the swarm, so it can't lose a UAV to "
            "energy.battery_wh or put its radio to sleep."
        )
    return kit


def mission_of(scenario: Scenario, workload: Workload, kit: Kit | None = None) -> Mission:
    needs_no_discovery = scenario.network.engine == "ideal" and scenario.gossip.discovery_s is None
    mission = Mission(
        seed=scenario.seed,
        uavs=scenario.uavs,
        kit=kit or kit_of(scenario),
        train=scenario.train,
        compute=scenario.compute,
        workload=workload,
        discovery_ns=0 if needs_no_discovery else scenario.gossip.discovery_ns,
        range_m=reach_m(scenario.network),
    )
    try:
        size = mission.codec.size_bytes()
    except Exception as error:
        raise InputError(f"gossip.codec: {explain(error)}") from error
    if not (size is None or (isinstance(size, int) and size > 0)):
        raise InputError(f"gossip.codec: size_bytes gave {size!r}, not a positive int or None")
    return mission


def supply_of(scenario: Scenario, world: World, network: Network) -> Supply:
    return Supply(world, network, scenario.energy, consumers_of(scenario, world))


def consumers_of(scenario: Scenario, world: World) -> Consumers:
    energy, compute = scenario.energy, scenario.compute
    return Consumers(
        flight=FlightEnergy(world.flights, Airframe(**_values(airframe_figures(energy)))),
        radio=Draws(**_values(draw_figures(energy, scenario.network))),
        board_busy_w=np.array(
            [compute.figure("power_w", uav).value for uav in range(scenario.uavs)]
        ),
        board_idle_w=compute.idle_w,
    )


def _values(figures: Mapping[str, Figure]) -> dict[str, float]:
    return {name: figure.value for name, figure in figures.items()}


def figures_of(scenario: Scenario) -> dict[str, Figure]:
    """The constants behind a run's times and joules, each with its standing."""
    parts = {
        "airframe": airframe_figures(scenario.energy),
        "board": scenario.compute.figures(),
        "draw": draw_figures(scenario.energy, scenario.network),
        "link": radio_figures(scenario.network),
    }
    return {f"{part}.{name}": one for part, own in parts.items() for name, one in own.items()}


def play(
    mission: Mission,
    network: Network,
    supply: Supply | None = None,
    on_round: Callable[[Round], None] = lambda _: None,
    execute: Callable[[list[Task]], None] | None = None,
) -> Iterator[Tick]:
    """A run with no folder. No tensor is touched unless `on_round` has the round's tasks executed.

    Without a supply nothing is spent, and no UAV leaves.
    """
    host = AgentHost(mission, on_round, execute and (lambda pause: execute(pause.tasks)))
    return ticks(network, supply.carrying(host) if supply else host, mission.end_ns)
