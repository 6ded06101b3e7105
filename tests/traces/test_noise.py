"""A spoilt log of a flight costs what the flight did, and a clean one is left alone."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import skygossip
from tests.traces import logs
from tests.traces.sorties import LENGTH_S, VELOCITIES, as_fixes, charged_j, logged, true_j
from tests.traces.test_logs import says
from tests.traces.test_round_trip import assert_same, written_and_read

FAULTS = {
    "jitter": ("fast", 1, {"jitter_s": 0.3}),
    "jitter that reorders": ("survey", 10, {"jitter_s": 0.05}),
    "receive times in a turn": ("orbit", 1, {"delay_s": 0.5}),
    "whole seconds": ("fast", 1.3, {"tick_s": 1}),
    "bursts": ("survey", 5, {"stall_s": 4}),
    "bursts of impossible steps": ("fast", 1, {"stall_s": 4}),
    "bursts in whole seconds": ("orbit", 5, {"stall_s": 3, "every_s": 20, "tick_s": 1}),
    "repeats": ("hops", 10, {"fix_hz": 1}),
    "repeats of noise": ("hover", 5, {"fix_hz": 1, "noise_m": 2}),
    "noise": ("survey", 1, {"noise_m": 3}),
    "dense noise": ("hover", 10, {"noise_m": 0.5}),
    "sparse noise": ("survey", 0.2, {"noise_m": 3}),
    "wandering noise": ("survey", 5, {"noise_m": 1, "memory_s": 2}),
    "spikes": ("hops", 1, {"spikes": 0.02}),
}


def error(trace, flight):
    return charged_j(trace) / trace.duration_s / (true_j(flight) / LENGTH_S) - 1


def in_metres(stamps_s, places):
    rows = np.column_stack([stamps_s, places]).tolist()
    return "t,x,y,z\n" + "".join(",".join(map(repr, row)) + "\n" for row in rows)


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_taken_out(read, fault):
    flight, rate_hz, faults = FAULTS[fault]
    log = logs.csv(as_fixes(*logged(flight, rate_hz, **faults)))
    assert abs(error(read(log, smooth=False), flight)) > 0.05
    assert abs(error(read(log), flight)) < 0.025


@pytest.mark.parametrize("write", [logs.gpx, logs.ulog, logs.dataflash, logs.tlog, None])
def test_in_each_format(read, write):
    log = logged("survey", 2, noise_m=1.5, delay_s=0.1, stall_s=2, every_s=15, fix_hz=1, lost=0.1)
    trace = read(write(as_fixes(*log)) if write else in_metres(*log))
    assert abs(error(trace, "survey")) < 0.025
    assert says(trace, "positions scatter")


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    flight=st.sampled_from(list(VELOCITIES)),
    rate_hz=st.sampled_from([1, 2, 5]),
    seed=st.integers(0, 99),
    noise_m=st.floats(0, 3),
    delay_s=st.floats(0, 0.3),
    lost=st.floats(0, 0.2),
)
def test_any_mixture(read, tmp_path, flight, rate_hz, seed, noise_m, delay_s, lost):
    log = logged(flight, rate_hz, seed, noise_m=noise_m, delay_s=delay_s, lost=lost)
    trace = read(logs.csv(as_fixes(*log)))
    assert abs(error(trace, flight)) < 0.03
    assert_same(written_and_read(trace, tmp_path).flights, trace.flights)


def test_smoothing_brings_positions_nearer_to_the_truth(read):
    (times_s, noisy), (_, true) = logged("survey", 5, noise_m=2), logged("survey", 5)
    flown = read(in_metres(times_s, noisy)).position(0, times_s)
    assert np.std(flown - true) < np.std(noisy - true) / 3


@pytest.mark.parametrize(("rate_hz", "lost"), [(0.2, 0), (1, 0), (10, 0.5)])
@pytest.mark.parametrize("flight", ["survey", "orbit", "hops"])
def test_a_clean_log_is_left_alone(read, flight, rate_hz, lost):
    log = logs.csv(as_fixes(*logged(flight, rate_hz, lost=lost)))
    assert_same(read(log).flights, read(log, smooth=False).flights)


def test_a_short_pause_is_no_repeated_fix(read):
    times_s = np.arange(300) / 10
    east_m = np.interp(times_s, [0, 10, 11, 30], [0, 50, 50, 430])
    trace = read(in_metres(times_s, np.outer(east_m, (1, 0, 0))), tolerance_m=0)
    assert trace.position(0, times_s)[:, 0] == pytest.approx(east_m)


def test_waypoints_may_zigzag(read):
    places = np.random.default_rng(1).uniform(0, 50, (40, 3))
    assert (read(in_metres(3.0 * np.arange(40), places)).flights.position_m == places).all()


def test_scatter_at_the_date_line(read):
    rows = as_fixes(*logged("hover", 1, noise_m=2))
    rows = [(t, fix, lat, (lon - 8) % 360 - 180, up) for t, fix, lat, lon, up in rows]
    assert abs(error(read(logs.gpx(rows)), "hover")) < 0.02


def test_fixes_that_share_a_second_are_one_uav_and_a_formation_is_not(read):
    times_s, places = logged("fast", 3)
    assert abs(error(read(in_metres(np.floor(times_s), places)), "fast")) < 0.01
    pair = np.stack([places[::3], places[::3] + np.array([5, 5, 0])], axis=1)
    with pytest.raises(skygossip.InputError, match="two places at one time"):
        read(in_metres(np.repeat(times_s[::3], 2), pair.reshape(-1, 3)))


def test_a_generated_zigzag_repeats_from_its_trajectories(run):
    changes = {"uavs": 2, "gossip.rounds": 5, "network.engine": "ideal"}
    model = {"model": "gauss-markov", "step_s": 1, "memory": 0, "altitude_m": [30, 90]}
    first = run(changes | {"mobility": model}, network_only=True)
    again = run(changes | {"mobility.files": first.folder / "trajectories.csv"}, network_only=True)
    assert again.energy.equals(first.energy)
