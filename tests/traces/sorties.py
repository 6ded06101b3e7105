"""Flights whose energy is known from their velocities, and the ways in which logs spoil them."""

import numpy as np

from ns3_scenarios.energy.airframes import Airframe, FlightEnergy, airframe_figures
from ns3_scenarios.energy.settings import EnergySettings

STEP_S, LENGTH_S = 0.01, 400
TIME_S = np.arange(0, LENGTH_S + STEP_S, STEP_S)


def _velocities():
    t, none = TIME_S, 0 * TIME_S
    lanes = np.interp(t % 80, [0, 5, 35, 45, 75, 80], [0, 1, 1, -1, -1, 0])
    climb = np.interp(t, [0, 2, 20, 22, 370, 372, 398, 400], [0, 3, 3, 0, 0, -2, -2, 0])
    hops = np.interp(t % 50, [0, 20, 24, 46, 50], [0, 0, 12, 12, 0])
    return {
        "hover": (none, none, none),
        "survey": (8 * lanes, 2 * (1 - lanes**2), climb),
        "fast": (20 * np.cos(t / 12), 20 * np.sin(t / 12), none),
        "orbit": (8 * np.cos(t / 4), 8 * np.sin(t / 4), np.sin(t / 8)),
        "hops": (hops * np.cos(t // 50), hops * np.sin(t // 50), climb),
    }


VELOCITIES = _velocities()


def true_j(flight):
    """Zeng, Xu and Zhang's formula as they print it, and the work of climbing."""
    east, north, up = VELOCITIES[flight]
    v = np.hypot(east, north)
    watts = 79.86 * (1 + 3 * v**2 / 120**2) + 0.5 * 0.6 * 1.225 * 0.05 * 0.503 * v**3
    watts += 88.63 * np.sqrt(np.sqrt(1 + v**4 / (4 * 4.03**4)) - v**2 / (2 * 4.03**2))
    return (watts + 2 * 9.80665 * up.clip(0)).mean() * LENGTH_S


def charged_j(trace):
    figures = airframe_figures(EnergySettings())
    airframe = Airframe(**{name: figure.value for name, figure in figures.items()})
    return FlightEnergy(trace.flights, airframe).until(np.array([0]), trace.flights.end_ns)[0]


def _places(flight, times_s):
    axes = (np.cumsum(axis) * STEP_S for axis in VELOCITIES[flight])
    return np.column_stack([np.interp(times_s, TIME_S, axis) for axis in axes])


def _wander(random, count, memory):
    from scipy.signal import lfilter

    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=(count, 3)), axis=0)


def logged(flight, rate_hz, seed=1, **faults):
    """Stamps in seconds, and metres east, north and up."""
    random, fault = np.random.default_rng(seed), lambda name: faults.pop(name, 0)
    stamps_s = taken_s = np.arange(int(LENGTH_S * rate_hz) + 1) / rate_hz
    fix = np.arange(len(taken_s))
    if fix_hz := fault("fix_hz"):
        fix = (taken_s * fix_hz + 1e-6).astype(int)
        taken_s = fix / fix_hz
    memory = np.exp(-1 / rate_hz / memory_s) if (memory_s := fault("memory_s")) else 0
    noise = _wander(random, fix[-1] + 1, memory)[fix] * fault("noise_m") * (1, 1, 1.7)
    places = _places(flight, taken_s) + noise
    places += random.normal(0, 30, places.shape) * (random.random((len(fix), 1)) < fault("spikes"))
    if grain_m := fault("grain_m"):
        places = np.round(places / grain_m) * grain_m
    stamps_s = stamps_s + random.normal(0, fault("jitter_s"), len(fix))
    if delay_s := fault("delay_s"):
        stamps_s = stamps_s + random.exponential(delay_s, len(fix))
    if stall_s := fault("stall_s"):
        every_s = fault("every_s") or stall_s
        stamps_s = stamps_s + (stall_s - stamps_s % every_s).clip(0)
    if delay_s or stall_s:  # A link keeps the order, and takes a millisecond for each.
        queue_s = np.arange(len(fix)) / 1000
        stamps_s = np.maximum.accumulate(stamps_s - queue_s) + queue_s
    if tick_s := fault("tick_s"):
        stamps_s = np.floor(stamps_s / tick_s + 1e-6) * tick_s
    kept = random.random(len(fix)) >= fault("lost")
    assert not faults
    return stamps_s[kept], places[kept]


def as_fixes(stamps_s, places):
    """Rows for the writers in logs.py."""
    east, north, up = places.T
    columns = stamps_s, stamps_s > -99, 47 + north / 111_178, 8 + east / 76_061, 400 + up
    return list(zip(*(column.tolist() for column in columns), strict=True))
