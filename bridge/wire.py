"""What both ends of a connection between hosts share: addresses, frames and heartbeats."""

import contextlib
from collections import deque
from collections.abc import Iterator
from socket import socketpair
from typing import Generic, NamedTuple, Self, TypeVar

import zmq

from bridge.errors import InputError
from bridge.keys import Keys

FRAME_BYTES = 1 << 20
"""A longer message is cut into frames of this size. A longer frame ends its connection."""
SILENCE_S = 10
"""libzmq's own thread sends the heartbeats, so a busy process is never this silent."""
POLL_MS = 200
_CURVE_OVERHEAD_BYTES = 64
_AT_ONCE = int(zmq.NOBLOCK)
MORE = int(zmq.NOBLOCK | zmq.SNDMORE)

T = TypeVar("T")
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
    socket.sndhwm = socket.rcvhwm = 0  # The protocol bounds what is under way.
    socket.linger, socket.ipv6 = 2000, address.host.startswith("[")
    return socket


def put(socket: Socket, message: bytes) -> None:
    """Never waits, as no queue has a limit."""
    view = memoryview(message)
    while len(view) > FRAME_BYTES:
        socket.send(view[:FRAME_BYTES], MORE, copy=False)
        view = view[FRAME_BYTES:]
    socket.send(view, _AT_ONCE, copy=False)


def take(socket: Socket) -> bytes:
    """The rest of a message that is there."""
    frames = [socket.recv(_AT_ONCE, copy=False)]
    while frames[-1].more:
        frames.append(socket.recv(_AT_ONCE, copy=False))
    return b"".join([frame.buffer for frame in frames])


class Hatch(Generic[T]):
    """Lets any thread hand things to the one thread that may touch a socket, and ends its poll."""

    def __init__(self) -> None:
        self._waiting: deque[T] = deque()
        self._bell, self._ear = socketpair()
        self._bell.setblocking(False)
        self.fd = self._ear.fileno()

    def put(self, thing: T) -> None:
        self._waiting.append(thing)
        with contextlib.suppress(OSError):  # It has rung often enough, or nobody listens any more.
            self._bell.send(b"!")

    def take_all(self) -> Iterator[T]:
        """Once `fd` is readable."""
        self._ear.recv(1 << 16)
        while self._waiting:
            yield self._waiting.popleft()

    def close(self) -> None:
        self._bell.close()
        self._ear.close()
