"""A plan's flights. Waypoints are made once here, so that every engine flies the same ones."""

import numpy as np
from numpy.typing import ArrayLike

from bridge.errors import InputError
from bridge.messages import Vector
from ns3_scenarios.flight_models import made_up
from ns3_scenarios.flights import Flights, stay
from ns3_scenarios.settings import WorldPlan


def fly(plan: WorldPlan) -> Flights:
    if plan.mobility.model == "trace":
        return _replay(plan)
    tracks = [made_up(plan, uav) for uav in range(plan.flying)]
    if plan.has_station:
        places_m = plan.mobility.positions_m or [(0, 0), plan.mobility.area_m]
        tracks.append(stay(plan.station_m or _under_the_middle(places_m), plan.duration_ns))
    return Flights(tracks, has_station=plan.has_station)


def _under_the_middle(places_m: ArrayLike) -> Vector:
    east_m, north_m, *_ = (np.min(places_m, axis=0) + np.max(places_m, axis=0)) / 2
    return float(east_m), float(north_m), 0.0


def _replay(plan: WorldPlan) -> Flights:
    from ns3_scenarios.traces import playback, store

    trace = store.load(plan.mobility)
    flights = playback.play(trace, plan.mobility, plan.duration_ns)
    if flights.uavs != plan.flying:
        raise InputError(
            f"uavs is {plan.flying}, and the trace holds {flights.uavs}. Use Scenario.load."
        )
    if not plan.has_station:
        return flights
    if flights.links is not None:
        raise InputError(
            "mobility.files: a contact trace has no positions, so it can't say who hears a "
            "ground station. Choose a protocol without one."
        )
    station_m = plan.station_m or trace.station_m or _under_the_middle(flights.position_m)
    tracks = [flights.track(uav) for uav in range(flights.uavs)]
    tracks.append(stay(station_m, plan.duration_ns))
    return Flights(
        tracks,
        flights.absences,
        names=flights.names,
        notes=flights.notes,
        has_station=True,
        is_recorded=True,
        is_parked=np.append(flights.is_parked, [False, False]),
    )
