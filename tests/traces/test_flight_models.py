import numpy as np
import pytest

from ns3_scenarios.mobility import fly
from skygossip import Scenario

SECOND = 10**9


def flights_of(uavs, rounds, **mobility):
    changes = {"uavs": uavs, "gossip.rounds": rounds, "network.engine": "ideal"}
    return fly(Scenario.load("quickstart", changes | {"mobility": mobility}).world_plan())


def speeds_mps(flights, time_s):
    rows = flights.leg(np.arange(flights.uavs), time_s * SECOND)
    return np.linalg.norm(flights.velocity_m_per_ns[rows], axis=1) * SECOND


def test_steady_state_random_waypoint_starts_as_it_goes_on():
    flights = flights_of(3000, 1, steady_state=True, speed_mps=[1, 20], pause_s=30)
    # A leg in a square is 0.5214 of its side, and takes ln(20) / 19 s a metre, on average.
    leg_s = 521.4 * np.log(20) / 19
    for time_s in (0, 19):
        speeds = speeds_mps(flights, time_s)
        assert (speeds == 0).mean() == pytest.approx(30 / (30 + leg_s), abs=0.025)
        assert speeds[speeds > 0].mean() == pytest.approx(19 / np.log(20), rel=0.05)
    starts = flights.positions(np.arange(3000), 0)[speeds_mps(flights, 0) > 0, :2]
    assert starts.std() < 250  # Uniform would be 289: movers gather in the middle.


def test_gauss_markov_has_its_memory_and_mean():
    flights = flights_of(1, 500, model="gauss-markov", area_m=1e6, speed_mps=[4, 12], memory=0.7)
    speeds = np.linalg.norm(flights.velocity_m_per_ns[:-1], axis=1) * SECOND
    assert speeds.mean() == pytest.approx(8, abs=0.15)
    assert np.corrcoef(speeds[:-1], speeds[1:])[0, 1] == pytest.approx(0.7, abs=0.03)


def test_gauss_markov_fills_its_box_and_stays_in_it():
    flights = flights_of(10, 50, model="gauss-markov", area_m=[200, 100], altitude_m=[20, 60])
    assert flights.position_m.min(axis=0) == pytest.approx([0, 0, 20], abs=1e-6)
    assert flights.position_m.max(axis=0) == pytest.approx([200, 100, 60], abs=1e-6)
    assert flights.fastest_m_per_ns * SECOND < 7.01


def test_survey_mows_a_strip_each():
    flights = flights_of(2, 4, model="survey", area_m=[80, 100], speed_mps=5, pause_s=0)
    times_ns, places = flights.track(1)
    assert (times_ns[:5] / SECOND).tolist() == [0, 20, 24, 44, 64]
    assert places[:5, :2].tolist() == [[50, 0], [50, 100], [70, 100], [70, 0], [70, 100]]


@pytest.mark.parametrize(
    "mobility", [{"model": "gauss-markov"}, {"model": "survey"}, {"steady_state": True}]
)
def test_a_longer_run_extends_the_same_flights(mobility):
    short, long = (flights_of(3, rounds, **mobility) for rounds in (10, 30))
    for time_ns in (0, 77 * SECOND, 200 * SECOND):
        expected = short.positions(np.arange(3), time_ns)
        assert long.positions(np.arange(3), time_ns) == pytest.approx(expected)


@pytest.mark.parametrize("step_s", [45, 3600])
def test_gauss_markov_keeps_its_speed_when_a_step_meets_many_walls(step_s):
    box = {"area_m": [50, 80], "altitude_m": [20, 25]}
    flights = flights_of(3, 10, model="gauss-markov", speed_mps=6, step_s=step_s, **box)
    for time_s in range(0, 200, 7):
        assert speeds_mps(flights, time_s) == pytest.approx(6, rel=1e-4)
