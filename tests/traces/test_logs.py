"""Flight logs, one at a time and joined into a swarm."""

import gzip
import math

import numpy as np
import pytest

import skygossip
from skygossip import InputError
from tests.traces import logs
from tests.traces.logs import UTC_S, WRITERS, fixes

NORTH_MPS = 11.118  # 10⁻⁴ degrees at 47° north and 400 m.


def says(trace, words):
    return any(words in note for note in trace.notes)


@pytest.fixture
def swarm(tmp_path):
    def load(contents, **settings):
        for name, content in contents.items():
            (tmp_path / f"{name}.log").write_bytes(content)
        return skygossip.load_trace(tmp_path / "*.log", settings)

    return load


@pytest.mark.parametrize("write", WRITERS)
def test_each_format_gives_the_flight(read, write):
    trace = read(write(fixes()))
    assert (trace.names, trace.duration_s, trace.start_utc.timestamp()) == (["0"], 20, UTC_S)
    assert trace.origin == pytest.approx([47, 8, 400])
    assert trace.position(0, 12.5) == pytest.approx([0, 12.5 * NORTH_MPS, 12.5], abs=0.02)
    assert says(trace, "without a fix")
    assert not says(trace, "cut off")


@pytest.mark.parametrize("write", WRITERS)
def test_a_log_that_is_cut_off_yields_what_it_holds(read, write):
    trace = read(write(fixes())[: len(write(fixes()[:-3])) + 15])
    assert 17 <= trace.duration_s <= 18
    assert trace.position(0, 17) == pytest.approx([0, 17 * NORTH_MPS, 17], abs=0.02)
    assert says(trace, "cut off")


@pytest.mark.parametrize("write", WRITERS)
def test_a_gzipped_log_that_is_cut_off(read, write):
    trace = read(gzip.compress(write(fixes()))[:-40])
    assert 5 < trace.duration_s < 20
    assert says(trace, "cut off")


@pytest.mark.parametrize("write", [logs.gpx, logs.ulog, logs.dataflash, logs.tlog])
def test_a_log_without_any_fix_is_refused(read, write):
    with pytest.raises(InputError, match="no valid position"):
        read(write([(t, False, 0, 0, 0) for t in range(5)]))


def test_px4s_local_position_is_north_east_down(read):
    rows = [(t * 10**6, t, 2 * t, -3 * t, t > 1) for t in range(1, 9)]
    fields = "float x;float y;float z;bool xy_valid;"
    trace = read(logs.ulog_of("vehicle_local_position", fields, "fff?", rows))
    assert trace.position(0, [0, 6]).tolist() == [[4, 2, 6], [16, 8, 24]]


def test_a_telemetry_log_may_hold_several_vehicles(read):
    assert read(logs.tlog(fixes(), systems=(2, 255, 10))).names == ["2", "10"]


def test_logs_are_joined_by_utc_and_place(swarm):
    later = [(t + 8, *rest) for t, *rest in fixes(longitude=8.001)]
    trace = swarm({"uav10": logs.ulog(later), "uav9": logs.dataflash(fixes())})
    assert (trace.names, trace.duration_s) == (["uav9", "uav10"], 28)
    assert trace.position("uav10", 8) == pytest.approx([76.06, 0, 0], abs=0.02)
    assert trace.flights.absences == {0: [20e9, 28e9], 1: [0, 8e9]}


def test_logs_of_different_days(swarm):
    files = {"monday": logs.gpx(fixes()), "tuesday": logs.gpx(fixes(), UTC_S + 86_400)}
    with pytest.raises(InputError, match=r"different days.*mobility\.align_time"):
        swarm(files)
    assert swarm(files, align_time="start").duration_s == 20
    assert swarm(files, align_time="utc").duration_s == 86_420


def test_logs_of_different_places(swarm):
    files = {"here": logs.gpx(fixes()), "there": logs.gpx(fixes(longitude=9))}
    with pytest.raises(InputError, match=r"different places.*76 km.*mobility\.align_place"):
        swarm(files)
    together = swarm(files, align_place="start")
    assert together.position("there", 9) == pytest.approx(together.position("here", 9), abs=1e-6)


def test_a_flight_across_the_date_line(read):
    trace = read(logs.gpx([(0, True, 1, 179.9995, 0), (10, True, 1, -179.9995, 0)]))
    assert trace.position(0, 10) == pytest.approx([111.3, 0, 0], abs=0.1)
    assert not says(trace, "jump")


def test_gaps_are_reported_and_may_be_absences(read):
    log = logs.csv([row for row in fixes() if not 5 < row[0] < 15])
    assert says(read(log), "1 gap between samples, the longest of 10.0 s at 5.0 s")
    assert read(log).flights.absences == {}
    assert read(log, max_gap_s=3).flights.absences == {0: [5e9, 15e9]}


def test_a_stray_fix_is_dropped_and_a_lasting_jump_reported(read):
    stray = read(logs.csv([(t, fix, lat + (t == 9), lon, up) for t, fix, lat, lon, up in fixes()]))
    assert stray.position(0, 9)[1] == pytest.approx(9 * NORTH_MPS, abs=0.02)
    assert says(stray, "dropped 1 sample an impossible jump")
    rows = [(t, fix, lat + (t > 9) / 100, lon, up) for t, fix, lat, lon, up in fixes()]
    assert says(read(logs.csv(rows)), "1 impossible jump")


def test_two_fixes_of_one_instant(read):
    trace = read(logs.gpx([*fixes(), (20, True, 47.00201, 8, 420)]))
    assert says(trace, "dropped 1 sample with the time of the one before")


@pytest.mark.parametrize(("settings", "bound_m"), [({}, 0.5), ({"tolerance_m": 3}, 3)])
def test_thinning_keeps_its_stated_error(read, settings, bound_m):
    random, times_s = np.random.default_rng(2), np.arange(10_000) / 50
    places = np.cumsum(np.cumsum(random.normal(0, 0.002, (10_000, 3)), axis=0), axis=0)
    rows = np.column_stack([times_s, places]).tolist()
    trace = read("t,x,y,z\n" + "".join(",".join(map(repr, row)) + "\n" for row in rows), **settings)
    errors_m = list(map(math.dist, trace.position(0, times_s), places))
    assert bound_m / 2 < max(errors_m) <= bound_m
    assert len(trace.flights.time_ns) < 200
    assert says(trace, f"more than {bound_m:g} m")


def test_telemetry_that_comes_in_bursts_is_flown_at_its_own_pace(read):
    trace = read(logs.tlog(fixes(), burst_s=4))
    assert trace.summary().top_speed_mps == pytest.approx(math.hypot(NORTH_MPS, 1), rel=1e-3)
    assert trace.position(0, 6)[1] == pytest.approx(6 * NORTH_MPS, abs=0.05)


def test_a_new_kind_of_note_is_not_crowded_out(swarm):
    with_a_gap = [row for row in fixes() if not 5 < row[0] < 15]
    contents = {f"a{number}": logs.gpx(fixes()) for number in range(45)}
    trace = swarm(contents | {"b": logs.gpx(with_a_gap)})
    assert says(trace, "b.log: 1 gap between samples")
    assert says(trace, "Left out: 6 more notes")


def test_px4s_estimate_holds_at_its_sample_time_and_may_lack_an_altitude(read):
    fields = "uint64_t timestamp_sample;double lat;double lon;float alt;bool alt_valid;"
    rows = [
        ((t + 9) * 10**6 + t % 2 * 300_000, (t + 9) * 10**6, lat, lon, up * (t != 3), t != 3)
        for t, _, lat, lon, up in fixes()[2:9]
    ]
    trace = read(logs.ulog_of("vehicle_global_position", fields, "Qddf?", rows))
    assert trace.position(0, 3) == pytest.approx([0, 3 * NORTH_MPS, 3], abs=0.02)


def test_a_2d_fix_has_no_elevation(read):
    log = logs.gpx([(t, fix, lat, lon, up * (t != 3)) for t, fix, lat, lon, up in fixes()[2:]])
    before, after = log.split(b"<ele>0</ele>")
    trace = read(before + b"<ele>0</ele>" + after.replace(b"3d", b"2d", 1))
    assert trace.position(0, 3)[2] == pytest.approx(3, abs=0.02)


def test_gps_time_led_utc_by_16_s_in_2014(read):
    since_s = 1_400_000_000 - UTC_S
    rows = [(t * 10**6, 0, *logs.gps_fix(since_s + t - 2, *rest)) for t, *rest in fixes()[2:]]
    assert read(logs.dataflash_of(rows)).start_utc.timestamp() == 1_400_000_000


def test_an_antenna_tracker_is_no_uav(read):
    def says(link, _):
        return [link.heartbeat_encode(5 if link.srcSystem == 2 else 2, 3, 128, 0, 4)]

    assert read(logs.tlog(fixes(), systems=(1, 2, 3), says=says)).names == ["1", "3"]


def test_stalls_are_taken_out_by_the_receivers_clock_too(read):
    link, records = logs.mavlink2.MAVLink(None, srcSystem=1), []
    for t, _, lat, lon, _ in fixes()[2:9]:
        place = round(lat * 1e7), lon * 10**7, 400_000
        fix = link.gps_raw_int_encode((t + 9) * 10**6, 3, *place, 0, 0, 0, 0, 9).pack(link)
        records.append(((UTC_S + t) * 10**6 + t % 2 * 600_000).to_bytes(8) + fix)
    assert read(b"".join(records)).position(0, 3)[1] == pytest.approx(3 * NORTH_MPS, abs=0.05)
