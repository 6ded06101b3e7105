"""Input that is too large, of another kind or damaged gets a message, and never a traceback."""

import contextlib
import gzip
import os
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ns3_scenarios.traces import source
from skygossip import InputError
from tests.traces import logs, test_simulators, test_tables

TABLE = "t,x,y\n0,0,0\n9,1,1\n"
WHOLE = [write(logs.fixes()[:6]) for write in logs.WRITERS] + [
    text.encode()
    for text in (
        *(test_tables.SAME[way] for way in ("ours", "American", "ISO", "quoted decimal commas")),
        test_tables.AIRDATA,
        test_tables.DJI,
        test_simulators.NS2,
        test_simulators.FCD,
        "#3D\n0 1 2 3 10 11 22 33\n0 5 5 0\n",
        "now=+0ns node=1 pos=0:0:0 vel=0:2:0\nnow=+9e+9ns node=1 pos=0:18:0 vel=0:0:0\n",
        "0 9 0 9 0 9\n0 a 1 1\n1 a 1 2\n2 b 1 1\n",
        "1 CONN a b up\n2 CONN a b down\n",
        "a,b,start,end\np1,p2,1,5\np2,p1,3,7\n",
    )
]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"", "empty"),
        ("t,x,y\n", "no position"),
        (TABLE.encode("utf-16"), "UTF-16"),
        (b"PK\x03\x04" + bytes(30), "workbook"),
        ("<kml></kml>", "neither GPX nor"),
        ('<!DOCTYPE gpx [<!ENTITY a "b">]>\n<gpx>&a;</gpx>', "may not declare XML entities"),
        ("<gpx>" + "<a>" * 100, "at most 64 deep"),
        (
            logs.ulog_of("sensor_gps", "float[60000] x;float[60000] y;", "", []),
            "at most 65,535 fields",
        ),
        (logs.ulog([])[:16] + b"\xff\xff\x00" + bytes(9), "definitions are damaged"),
        (logs.ulog([])[:16] + 300 * b"\x01\x00Z?" + b"\xf4\x01\x00", "definitions are damaged"),
        ("t,x,y" + ",more" * 30_000 + "\n", "100,000 characters"),
        ("t,x,y\n0,0,0\n1e8,1,1\n", "the limit is 9,007,199"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refusals(read, content, complaint):
    with pytest.raises(InputError, match=complaint):
        read(content)


def test_limits_on_unpacked_size_and_rows(read, monkeypatch):
    monkeypatch.setattr(source, "MAX_BYTES", 1000)
    monkeypatch.setattr(source, "MAX_ROWS", 100)
    with pytest.raises(InputError, match="unpacks to more than 1,000 bytes"):
        read(gzip.compress(TABLE.encode() * 100))
    with pytest.raises(InputError, match="at most 100 lines"):
        read(TABLE * 100)


def test_too_many_clones(read):
    with pytest.raises(InputError, match="200,000 UAVs, and the limit is 100,000"):
        read("t,uav,x,y\n0,a,0,0\n0,b,0,0\n9,a,1,1\n", clones=100_000)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    whole=st.sampled_from(WHOLE),
    share=st.floats(0, 1),
    lost=st.sampled_from([0, 1, 5, 10_000]),
    stray=st.binary(max_size=3)
    | st.sampled_from([b"\n", b",", b'"', b"-", b"e99", b" ", b"9" * 9]),
)
def test_a_damaged_file_is_read_or_refused(read, whole, share, lost, stray):
    place = int(share * len(whole))
    with contextlib.suppress(InputError):
        trace = read(whole[:place] + stray + whole[place + lost :])
        assert abs(trace.flights.position_m).max() < 1e9
        assert f"UAVs: {len(trace.names)}" in str(trace.summary())


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_splitting_lines_reserves_little_memory(tmp_path):
    (path := tmp_path / "lines").write_bytes(
        b"0 a 1 1 and some more words to make a line\n" * 10**6
    )
    script = f"""
from pathlib import Path
from ns3_scenarios.traces import source, text
def peak_kb(): return int(Path("/proc/self/status").read_text().split("VmPeak:")[1].split()[0])
file = source.Source(Path({str(path)!r}), None)
whole, file.data = file.data, file.data[:99]
text.numbered_lines(file)
file.data, before_kb = whole, peak_kb()
print(len(text.numbered_lines(file)), peak_kb() - before_kb)
"""
    one_thread = os.environ | {"POLARS_MAX_THREADS": "1"}
    lines, kb = subprocess.check_output([sys.executable, "-c", script], env=one_thread).split()
    assert int(lines) == 10**6
    assert int(kb) * 1000 < 12 * path.stat().st_size
