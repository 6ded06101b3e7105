"""Other simulators' files, against positions worked out by hand."""

import gzip

import numpy as np
import pytest

from skygossip import InputError

NS2 = r"""# a comment
$ns_ at 10.0 "$node_(1) setdest 30.0 140.0 5.0" ;# turns before it arrives
$ns_ at 0.0 "\$node_(1) setdest 100.0 0.0 3.0"
$god_ set-dist 0 1 2
$ns_ at 5 "$god_ set-dist 0 1 1"
$ns_ at 20.0 "$node_(1) setdest 500.0 500.0 0.0"
$ns_ at 30.0 "$node_(7) setdest 400.0 400.0 1e9"
$ns_ at 40.0 "$node_(7) set Z_ 9"
$ns_ at 50.0 "$node_(7) start"
$ns_ at 60.0 "$node_(7) setdest 400 400 1"
$node_(1) set X_ 0
$node_(1) set Y_ 0
$node_(1) set Z_ 25
$node_(7) set X_ 1
$node_(7) set Y_ 2
"""
FCD = """<?xml version="1.0"?>
<!-- <configuration>{option}</configuration> -->
<fcd-export>
<timestep time="0.00"><vehicle id="bus" x="8.0000" y="47.0000"/></timestep>
<timestep time="10.00"><vehicle id="bus" x="8.0000" y="47.0010"/><person id="p" x="8" y="47"/>
</timestep>
<timestep time="20.00"><person id="p" x="8.001" y="47"/></timestep>
<timestep time="30.00"/>
</fcd-export>
"""


def is_at(trace, uav, time_s, place, within_m=1e-6):
    return trace.position(uav, time_s) == pytest.approx(place, abs=within_m)


def is_absent(trace, uav, time_s):
    return np.isnan(trace.position(uav, time_s)).all()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_ns2(read, pack):
    trace = read(pack(NS2.encode()))
    assert (trace.formats, trace.names, trace.duration_s) == (["ns2"], ["1", "7"], 60)
    assert is_at(trace, 1, 10, [30, 0, 25])
    assert is_at(trace, 1, 14, [30, 20, 25])
    assert is_at(trace, 1, 55, [30, 50, 25])
    assert is_at(trace, 7, 29.9, [1, 2, 0])
    assert is_at(trace, 7, 30.1, [400, 400, 0])
    assert is_at(trace, 7, 45, [400, 400, 9])


def test_ns2_is_under_way_after_negative_times(read):
    trace = read('$node_(0) set X_ 0\n$ns_ at -10 "$node_(0) setdest 100 0 2"\n')
    assert is_at(trace, 0, 0, [20, 0, 0])
    assert trace.duration_s == 40


def test_tcl_is_never_run(read, tmp_path):
    proof = tmp_path / "ran"
    assert read(f"exec touch {proof}\n{NS2}").names == ["1", "7"]
    with pytest.raises(InputError, match=r"line 1: .*plain numbers"):
        read(f"$node_(0) set X_ [exec touch {proof}]\n{NS2}")
    assert not proof.exists()


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("0 1 2 10 11 22\n0 5 5\n", [6, 12, 0]),
        ("#3D\n0 1 2 3 10 11 22 33\n0 5 5 0\n", [6, 12, 18]),
    ],
)
def test_bonnmotion(read, text, place):
    trace = read(text)
    assert trace.formats == ["bonnmotion"]
    assert is_at(trace, 0, 5, place)
    assert is_at(trace, 1, 10, [5, 5, 0])


def test_bonnmotion_keeps_the_whole_waypoints_of_a_line_that_is_cut_off(read):
    trace = read(b"0 1 2 10 11 22\n0 5 5 10 7 7 20 9 12" + bytes(50))
    assert (trace.names, trace.duration_s) == (["0", "1"], 10)
    assert "cut off" in trace.notes[0]


def test_ns3_nodes_fly_on_after_their_last_line(read):
    trace = read(
        "now=+0.0ns node=0 pos=1.000:2.000:3.000 vel=1.000:0.000:-0.100\n"
        "now=+0ns node=1 pos=0:0:0 vel=0:2:0\n"
        "now=+9.9e+10ns node=1 pos=0:198:0 vel=0:0:0\n"
    )
    assert trace.duration_s == 99
    assert is_at(trace, 0, 20, [21, 2, 1])
    assert is_at(trace, 1, 50, [0, 100, 0])


def test_sumo_movers_come_and_go(read):
    trace = read(FCD.format(option='<fcd-output value="fcd.xml"/>'))
    assert (trace.names, trace.duration_s) == (["bus", "p"], 30)
    assert is_at(trace, "bus", 5, [8, 47.0005, 0])
    assert is_absent(trace, "bus", 11)
    assert is_absent(trace, "p", 9)
    assert is_absent(trace, "p", 21)


def test_sumo_in_degrees(read):
    trace = read(FCD.format(option='<fcd-output.geo value="true"/>'))
    # At 47° north, a degree is 111,171 m of latitude and 76,056 m of longitude.
    assert is_at(trace, "bus", 10, [0, 111.171, 0], within_m=0.01)
    assert is_at(trace, "p", 20, [76.056, 0, 0], within_m=0.01)


@pytest.mark.parametrize("zero", [0, 1_211_018_404])
def test_the_one_movement(read, zero):
    trace = read(
        f"{zero} {zero + 20} 0 100 0 100\n{zero} a 0 0\n{zero} fixed 7 8\n"
        f"{zero + 10} a 10 20\n{zero + 20} a 10 40\n"
    )
    assert (trace.formats, trace.duration_s) == (["one-movement"], 20)
    assert is_at(trace, "a", 15, [10, 30, 0])
    assert is_at(trace, "fixed", 19, [7, 8, 0])


@pytest.mark.parametrize(
    "text",
    [
        "1 CONN p1 p2 up\n2 C M1 p1 p2 100\n3 CONN p2 p1 up\n5 CONN p1 p2 down\n"
        "7 CONN p1 p2 DOWN wifi\n8 CONN p2 p10 up\n9.5 CONN p2 p10 down\n",
        "1 CONN p1 p2 up\n3 CONN p1 p2 up\n7 CONN p1 p2 down\n8 CONN p2 p10 up\n"
        "9.5 CONN p2 p10 down\n",
        "a,b,start,end\np1,p2,1,5\np2,p1,3,7\np10,p2,8,9.5\n",
        "Node 1;Node 2;Start (ms);Duration (s)\np1;p2;1000;6\np10;p2;8000;1,5\n",
    ],
)
def test_overlapping_contacts_are_united(read, text):
    trace = read(text)
    assert trace.names == ["p1", "p2", "p10"]
    assert trace.flights.links == {(0, 1): [1e9, 7e9], (1, 2): [8e9, 9.5e9]}


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('$node_(0) set X_ 0\n$ns_ at 1 "$node_(0) setdest 1 2 3 4"\n', r"line 2: .*\.movements"),
        ('$node_(0) set X_ 0\n\n$ns_ at 1 "$node_(0) setdest 1 2 -3"\n', "line 3: .*negative"),
        ("$node_(0) set X_ 0\n$node_(0) set Y_ 1e99\n", "line 2: .*beyond"),
        ("0 1 2 10 11 22\n0 5 5 1 x 1\n", "line 2: 'x' is not a number"),
        ("0 1 2 10 11 22 5 1 1\n", "line 1: its time goes back"),
        ("now=+0ns node=0 pos=1:2:3 vel=0:0:0\nnow=+1ns node=0 pos=1:2\n", "line 2"),
        ("0 9 0 9 0 9\n0 a 1 1\n1 a 1\n2 a 1 1\n", "line 3"),
        ("1 CONN a b up\n2 CONN a b sideways\n", "line 2"),
        ("1 C M1 p1 p2 100\n2 C M2 p2 p1 100\n", "no position and no contact"),
        ("a,b,start,end\n0,1,5,4\n", "line 2: .*ends before"),
        ('<fcd-export>\n<timestep time="0">\n<vehicle id="a" x="1"/>', "line 3: .*'y'"),
        ("<fcd-export>\n</timestep>\n</fcd-export>", "line 2: .*not valid XML"),
    ],
)
def test_malformed_input_names_its_file_and_line(read, text, complaint):
    with pytest.raises(InputError, match=rf"flight\.dat.*{complaint}"):
        read(text)


def test_the_format_can_be_named(read):
    ambiguous = "5 1 2 10 11 22\n6 5 5 10 5 5\n"
    with pytest.raises(InputError, match="mobility"):
        read(ambiguous)
    assert is_at(read(ambiguous, format="BonnMotion"), 0, 7.5, [6, 12, 0])
