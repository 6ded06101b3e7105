"""Time on the ground costs no flight power, and no hover is taken for it."""

import struct

import pytest

from skygossip import InputError
from tests.test_energy import HOVER_W
from tests.traces import logs
from tests.traces.sorties import charged_j
from tests.traces.test_logs import says

TAKE_OFF_S, LANDING_S, END_S, HEIGHT_M = 20, 50, 60, 5
CLIMB_J = 2 * 9.80665 * HEIGHT_M


def is_down(t):
    return not TAKE_OFF_S <= t < LANDING_S


def height_m(t):
    return max(0, min(HEIGHT_M, t - TAKE_OFF_S, LANDING_S - t))


HOP = [(t, True, 47, 8, 400 + height_m(t)) for t in range(END_S + 1)]


def table(titles, cells):
    rows = "".join(f"{t},47,8,{cells(t)}\n" for t in range(END_S + 1))
    return f"t,lat,lon,{titles}\n{rows}"


def px4():
    reports = [((logs.BOOT_S + t) * 10**6, is_down(t)) for t in (1, TAKE_OFF_S, LANDING_S)]
    return logs.ulog(HOP, "vehicle_land_detected", "bool landed;", "?", reports)


def ardupilot(name, column, values):
    parts = [logs.described(131, 12, name, b"QB", b"TimeUS," + column)]
    head = len(logs.dataflash([]))
    for row in HOP:
        if row[0] in values:
            parts.append(b"\xa3\x95\x83" + struct.pack("<QB", 0, values[row[0]]))
        parts.append(logs.dataflash([row])[head:])
    return logs.dataflash([]) + b"".join(parts)


def telemetry(says):
    return logs.tlog(HOP, systems=[1], says=says)


LOGS = {
    "PX4": px4(),
    "Copter": ardupilot(b"EV", b"Id", {5: 10, TAKE_OFF_S: 28, 30: 25, LANDING_S: 18, 55: 11}),
    "ArduPilot's arming": ardupilot(b"EV", b"Id", {TAKE_OFF_S: 10, LANDING_S: 11}),
    "Plane": ardupilot(b"STAT", b"isFlying", {3: 0, TAKE_OFF_S: 1, LANDING_S: 0}),
    "standby": telemetry(lambda link, t: [link.heartbeat_encode(2, 3, 128, 0, 4 - is_down(t))]),
    "disarmed": telemetry(
        lambda link, t: [link.heartbeat_encode(2, 3, 128 * (not is_down(t)), 0, 4)]
    ),
    "landed state": telemetry(
        lambda link, t: [
            link.extended_sys_state_encode(0, 1 if is_down(t) else 2),
            link.heartbeat_encode(2, 12, 128, 0, 4),
        ]
    ),
    "DJI": table("alt,OSD.isOnGround", lambda t: f"{400 + height_m(t)},{is_down(t)}"),
    "armed": table("alt,armed", lambda t: f"{400 + height_m(t)},{int(not is_down(t))}"),
    "height": table("height", height_m),
    "Airdata": table(
        "altitude(m),height_above_takeoff(feet)",
        lambda t: f"{400 + height_m(t)},{height_m(t) / 0.3048}",
    ),
}


@pytest.mark.parametrize("kind", LOGS)
def test_only_the_time_aloft_is_charged(read, kind):
    trace = read(LOGS[kind])
    assert charged_j(trace) == pytest.approx(30 * HOVER_W + CLIMB_J)
    assert says(trace, "30.0 s on the ground")
    assert (trace.duration_s, trace.flights.absences) == (END_S, {})


@pytest.mark.parametrize(
    ("log", "climb_m"),
    [
        (logs.gpx(HOP), HEIGHT_M),
        (table("height", lambda t: 0), 0),
        (table("height", lambda t: 0.3 + height_m(t)), HEIGHT_M),
        (table("height,landed", lambda t: f"{height_m(t)},0"), HEIGHT_M),
        (table("alt,height", lambda t: f"{400 + height_m(t)},unknown"), HEIGHT_M),
        (table("alt,height", lambda t: f"{400 + height_m(t)},"), HEIGHT_M),
        ("t,x,y,z\n0,0,0,0\n20,0,0,0\n25,0,0,5\n60,0,0,5\n", HEIGHT_M),
    ],
    ids=["GPX", "static", "low", "said aloft", "words for heights", "no heights", "simulated"],
)
def test_what_may_be_a_hover_is_one(read, log, climb_m):
    assert charged_j(read(log)) == pytest.approx(END_S * HOVER_W + 2 * 9.80665 * climb_m)


def test_a_missing_height_spoils_one_step_and_a_wrong_one_is_named(read):
    assert says(read(LOGS["Airdata"].replace("400,0.0", "400,", 1)), "29.0 s on the ground")
    with pytest.raises(InputError, match="line 2: 'low' in column 'height_above"):
        read(LOGS["Airdata"].replace("400,0.0", "400,low", 1))


def test_a_uav_that_travels_flies_whatever_its_log_says(read):
    trace = read("t,x,y,armed\n" + "".join(f"{t},{10 * t},0,0\n" for t in range(21)))
    assert charged_j(trace) / 20 == pytest.approx(126.0, abs=0.05)


def test_a_log_that_breaks_off_on_the_ground_and_goes_on_aloft(read):
    trace = read("t,x,y,landed\n0,0,0,1\n30,0,0,1\n50,200,0,0\n")
    assert charged_j(trace) / 20 == pytest.approx(126.0, abs=0.05)


def test_thinning_keeps_the_take_off(read):
    trace = read("t,x,y,landed\n" + "".join(f"{t / 10},0,0,{t < 123}\n" for t in range(201)))
    assert charged_j(trace) == pytest.approx(7.7 * HOVER_W)


@pytest.mark.parametrize(
    ("mobility", "aloft_s", "climbs"),
    [
        ({"pad": "hover"}, 30, 1),
        ({"loop": True}, 50, 2),
        ({"crop_s": [10, 40], "pad": "hover"}, 90, 1),
        ({"crop_s": [0, 15], "pad": "absent"}, 0, 0),
    ],
)
def test_runs_with_it_repeat_from_their_trajectories(run, tmp_path, mobility, aloft_s, climbs):
    (path := tmp_path / "hop.ulg").write_bytes(LOGS["PX4"])
    changes = {"gossip": {"rounds": 5, "protocol": "fedavg"}, "network.engine": "ideal"}
    changes["energy.battery_wh"] = 10
    first = run(changes | {"mobility": {"files": path, "clones": 2} | mobility}, network_only=True)
    spent_j = first.summary["energy_j"]
    assert spent_j["flight"] / 2 == pytest.approx(aloft_s * HOVER_W + climbs * CLIMB_J)
    assert spent_j["radio"] > 0
    again = run(changes | {"mobility.files": first.folder / "trajectories.csv"}, network_only=True)
    assert again.energy.equals(first.energy)
