"""What both ends of a connection between hosts share: addresses, frames and heartbeats."""

import threading
from typing import NamedTuple, Self

import zmq

from bridge.errors import InputError
from bridge.keys import Keys

FRAME_BYTES = 1 << 20
"""A longer message is cut into frames of this size. A longer frame ends its connection."""
SILENCE_S = 10
"""libzmq's own thread sends the heartbeats, so a busy process is never this silent."""
POLL_MS = 200
_CURVE_OVERHEAD_BYTES = 64

Socket = zmq.Socket[bytes]


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        host, _, port = text.strip().removeprefix("tcp://").rpartition(":")
        if not (host and port.isascii() and port.isdigit() and len(port) < 6 and int(port) < 65536):
            raise InputError(f"{text!r} is no address. Write HOST:PORT, as in 127.0.0.1:5795.")
        return cls(host, int(port))

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        return self.host in ("localhost", "[::1]") or self.host.startswith("127.")


def open_socket(context: zmq.Context[Socket], kind: int, address: Address, keys: Keys) -> Socket:
    socket = context.socket(kind)
    socket.curve_publickey, socket.curve_secretkey = keys.public.encode(), keys.secret.encode()
    socket.maxmsgsize = FRAME_BYTES + _CURVE_OVERHEAD_BYTES
    socket.heartbeat_ivl, socket.heartbeat_timeout = 1000, 1000 * SILENCE_S
    socket.sndhwm = socket.rcvhwm = (
        0  # The protocol bounds what is under way, and may drop nothing.
    )
    socket.linger, socket.ipv6 = 2000, address.host.startswith("[")
    return socket


def frames_of(message: bytes) -> list[memoryview]:
    view = memoryview(message)
    return [view[at : at + FRAME_BYTES] for at in range(0, len(view) or 1, FRAME_BYTES)]


def take(socket: Socket) -> list[zmq.Frame] | None:
    try:
        return socket.recv_multipart(zmq.NOBLOCK, copy=False)
    except zmq.Again:
        return None


def joined(frames: list[zmq.Frame]) -> bytes:
    return b"".join([frame.buffer for frame in frames])


class Hatch:
    """Lets any thread hand frames to the one thread that may touch a socket."""

    def __init__(self, context: zmq.Context[Socket]) -> None:
        self.outlet, self._inlet = context.socket(zmq.PULL), context.socket(zmq.PUSH)
        self._lock = threading.Lock()
        self.outlet.rcvhwm = self._inlet.sndhwm = self._inlet.linger = 0
        self.outlet.bind("inproc://hatch")
        self._inlet.connect("inproc://hatch")

    def put(self, frames: list[bytes | memoryview]) -> None:
        with self._lock:
            if not self._inlet.closed:
                self._inlet.send_multipart(frames, copy=False)

    def close(self) -> None:
        with self._lock:
            self._inlet.close()
        self.outlet.close()
