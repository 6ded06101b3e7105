"""Refuses a swarm with more links than memory holds. They grow with the square of its size."""

import math

import numpy as np

from bridge.errors import InputError
from ns3_scenarios.flights import Flights
from ns3_scenarios.settings import WorldPlan

MAX_LINKS = 2_000_000
"""All the pairs of 2,000 UAVs."""
INSTANTS, SAMPLED_UAVS = 5, 500


def count_pairs(flights: Flights, radius_m: float, time_ns: int) -> int:
    """That are within the radius. In a large swarm, as estimated from some of its UAVs."""
    from scipy.spatial import KDTree  # SciPy is slow to import.

    places = flights.positions(np.arange(flights.uavs), time_ns)
    some = places[:: math.ceil(flights.uavs / SAMPLED_UAVS)]
    neighbours = KDTree(places).query_ball_point(some, radius_m, return_length=True) - 1
    return round(float(neighbours.mean()) * flights.uavs / 2)


def refuse_a_crowd(flights: Flights, radius_m: float) -> None:
    if math.comb(flights.uavs, 2) > MAX_LINKS and flights.links is None:
        times_ns = np.linspace(0, flights.end_ns, INSTANTS, dtype=np.int64).tolist()
        links = max(count_pairs(flights, radius_m, time_ns) for time_ns in times_ns)
        _refuse(links, "Spread the swarm, as with mobility.area_m, or shorten the range")


def refuse_a_dense_graph(plan: WorldPlan) -> None:
    degree = plan.network.graph_degree
    degrees = {"complete": plan.uavs, "ring": degree, "random": degree}
    links = plan.uavs * min(degrees.get(plan.network.graph or "", 0), plan.uavs - 1) // 2
    _refuse(links, "Lower uavs, or choose a sparser network.graph")


def _refuse(links: int, remedy: str) -> None:
    if links > MAX_LINKS:
        raise InputError(
            f"the swarm would have about {links:,} links at once, and the limit is "
            f"{MAX_LINKS:,}. {remedy}."
        )
