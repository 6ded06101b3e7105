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
    return round(neighbours.mean() * flights.uavs / 2)


def refuse_a_crowd(plan: WorldPlan, flights: Flights, reach_m: float) -> None:
    links, graph = math.comb(plan.uavs, 2), plan.network.graph
    if links <= MAX_LINKS or flights.links is not None:
        return
    remedy = "Lower uavs, or give network.graph fewer links"
    if graph is None:
        times_ns = np.linspace(0, plan.duration_ns, INSTANTS, dtype=np.int64).tolist()
        links = max(count_pairs(flights, reach_m, time_ns) for time_ns in times_ns)
        remedy = "Lower uavs or network.range_m, or spread the swarm with mobility.area_m"
    elif graph in ("ring", "random"):
        links = min(links, plan.uavs * plan.network.graph_degree // 2)
    elif graph != "complete":
        return
    if links > MAX_LINKS:
        raise InputError(
            f"the swarm would have about {links:,} links at once, and the limit is "
            f"{MAX_LINKS:,}. {remedy}."
        )
