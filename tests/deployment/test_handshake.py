"""Who is let in, and what a stranger can do."""

import contextlib
import random
import socket
import subprocess
import sys

import numpy as np
import pytest
import zmq

import skygossip
from bridge import line as lines
from bridge import wire
from bridge.keys import make_keys, read_keys
from gl_agent.split import messages as m
from gl_agent.split.far_host import receive, welcomed
from gl_agent.split.ranges import parse_ranges, ranges_of
from skygossip import InputError, RunError, inputs
from skygossip.serving import spoken_version
from tests.deployment.support import Network, assert_identical, scenario_of
from tests.helpers import eventually


def dial(port, keys):
    return lines.dial(
        wire.Address("127.0.0.1", port), read_keys(keys, "agents", may_make=False), 30
    )


def hello_of(scenario, uavs, version=None):
    return m.Hello(version or spoken_version(), "caller", uavs, inputs.fingerprint(scenario))


def with_data(folder, seed, **changes):
    folder.mkdir()
    x, y = np.random.default_rng(seed).normal(size=(200, 4)), np.arange(200) % 2
    np.savez(folder / f"{folder.name}.npz", x_train=x, y_train=y, x_test=x, y_test=y)
    return scenario_of(
        "dpsgd", folder, **{"train.dataset": folder / f"{folder.name}.npz"} | changes
    )


def test_each_refusal_gives_its_reason_and_the_run_goes_on(tmp_path, hosts, port, keys, caplog):
    caplog.set_level("INFO")
    scenario = with_data(tmp_path / "ours", 1)
    network = Network(scenario, tmp_path / "out", port, keys)
    hosts[0].join(with_data(tmp_path / "a copy", 1, **{"train.threads": 2}), port, keys, "0-2")
    eventually(lambda: "Joined" in caplog.text)
    for hello, reason in [
        (hello_of(scenario, [3], "Skygossip 9, protocol 9"), "it is 'Skygossip 9, protocol 9'"),
        (hello_of(with_data(tmp_path / "lr", 1, **{"train.lr": 1}), [3]), "lr is 1.0, not 0.1"),
        (hello_of(with_data(tmp_path / "other", 2), [3]), "files of train.dataset are not the"),
        (hello_of(scenario, [2, 3]), r"UAV 2 is claimed already, by agent host for 0-2 \(UAVs 0-2"),
        (hello_of(scenario, [6]), "from 0 to 5"),
    ]:
        refusal = pytest.raises(InputError, match=f"refused this host: .*{reason}")
        with refusal, dial(port, keys) as line, welcomed(line, hello):
            pass
    hosts[1].join(scenario, port, keys, "3-5")
    assert network.result().summary["status"] == "complete"
    assert [host.outcome() for host in hosts] == ["done", "done"]


def test_tensors_are_refused_before_their_delivery(tmp_path, hosts, port, keys, caplog):
    caplog.set_level("INFO")
    scenario = scenario_of("dpsgd", tmp_path)
    network = Network(scenario, tmp_path / "out", port, keys)
    hosts[0].join(scenario, port, keys, "0-4")
    eventually(lambda: "Joined" in caplog.text)
    refusal = "UAV 5 asked for transfer 0, which has not reached it"
    with dial(port, keys) as line, welcomed(line, hello_of(scenario, [5])):
        line.send(m.encode(m.AskTensors(0, 5)))
        with pytest.raises(RunError, match=refusal):
            while not isinstance(receive(line), m.Tensors):
                pass
    with pytest.raises(RunError, match=refusal):
        network.result()
    assert refusal in hosts[0].outcome()


def flood(port, keys, scenario):
    """10,000 frames, from strangers and from a holder of the key who is not admitted."""
    dice, endpoint, sent = random.Random(1), f"tcp://127.0.0.1:{port}", 0
    known = read_keys(keys, "agents", may_make=False)
    orders = [hello_of(scenario, [0]), m.Ending("forged"), m.Stepped([], 0, {}, None, False)]

    def frame():
        return dice.choice([m.encode(dice.choice(orders)), dice.randbytes(dice.randrange(300))])

    for _ in range(130):
        with socket.create_connection(("127.0.0.1", port)) as raw, contextlib.suppress(OSError):
            greeting = b"\xff" + bytes(8) + b"\x7f\x03\x01" + b"CURVE".ljust(52, b"\0")
            too_long = b"\x06" + (1 << 40).to_bytes(8)
            sent += 50
            raw.sendall(dice.choice([b"", greeting, greeting + too_long]))
            raw.sendall(b"".join(frame() for _ in range(50)))
    holder = known.public.encode(), known.secret.encode()
    with zmq.Context() as context:
        for pair in [None, zmq.curve_keypair(), holder] * 9:
            with context.socket(zmq.DEALER) as caller:
                caller.linger = caller.sndhwm = 0
                if pair:
                    caller.curve_publickey, caller.curve_secretkey = pair
                    caller.curve_serverkey = known.peer.encode()
                caller.connect(endpoint)
                with contextlib.suppress(zmq.Again):  # Once refused, libzmq may stop calling.
                    for _ in range(400):
                        caller.send(frame(), zmq.NOBLOCK)
                        sent += 1
                assert bool(caller.poll(10_000 if pair == holder else 30)) == (pair == holder)
                if pair == holder:
                    monitor = caller.get_monitor_socket(zmq.EVENT_DISCONNECTED)
                    caller.send(bytes(2 * wire.FRAME_BYTES))
                    with monitor:
                        assert monitor.poll(10_000)
    return sent


def test_a_flood_from_outside_changes_nothing(tmp_path, hosts, port, keys):
    scenario = scenario_of("dpsgd", tmp_path)
    network = Network(scenario, tmp_path / "out", port, keys)
    network.may_go_on.clear()
    hosts[0].join(scenario, port, keys, "0-5")
    assert network.has_begun.wait(60)
    try:
        assert flood(port, keys, scenario) >= 10_000
    finally:
        network.may_go_on.set()
        result, outcome = network.result(), hosts[0].outcome()
    assert outcome == "done"
    assert_identical(result, skygossip.run(scenario, tmp_path / "plain"))


def test_keys_are_private_and_never_replaced(tmp_path):
    make_keys(tmp_path / "keys")
    network, agents = (
        read_keys(tmp_path / "keys", s, may_make=False) for s in ("network", "agents")
    )
    assert (network.peer, agents.peer) == (agents.public, network.public)
    assert zmq.curve_public(agents.secret.encode()).decode() == agents.public
    assert {path.stat().st_mode & 0o077 for path in tmp_path.rglob("*")} == {0}
    with pytest.raises(InputError, match="there already"):
        make_keys(tmp_path / "keys")
    (tmp_path / "keys/agents.keys").chmod(0o644)
    with pytest.raises(InputError, match="chmod 600"):
        read_keys(tmp_path / "keys", "agents", may_make=False)


def test_ranges_of_uavs_read_back():
    dice = random.Random(2)
    for _ in range(100):
        uavs = sorted(dice.sample(range(20), dice.randrange(1, 20)))
        assert parse_ranges(ranges_of(uavs), 20) == uavs
    assert ranges_of(parse_ranges(" 7, 0 - 3,2", 8)) == "0-3,7"
    for text in ("", "3-1", "8", "a", "1,,2"):
        with pytest.raises(InputError, match="from 0 to 7"):
            parse_ranges(text, 8)


def test_the_network_side_imports_no_torch():
    program = "import sys, skygossip.serving, skygossip.cli; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)
