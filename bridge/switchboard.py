"""The network's socket for the agents' hosts. Only those that hold the agents' key are heard."""

import contextlib
import socket as system
import threading
import time
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import zmq
from zmq.auth.thread import ThreadAuthenticator

from bridge.errors import InputError
from bridge.keys import Keys
from bridge.wire import MORE, POLL_MS, Address, Hatch, Socket, open_socket, put, take


class Listener(Protocol):
    """Called on the switchboard's thread."""

    def hear(self, peer: bytes, message: bytes) -> None: ...

    def lose(self, peer: bytes) -> None: ...


class _OnlyKey(NamedTuple):
    key: bytes

    def callback(self, domain: str, key: bytes) -> bool:
        return key == self.key


class Switchboard:
    def __init__(self, context: zmq.Context[Socket], address: Address, keys: Keys) -> None:
        self._socket = socket = open_socket(context, zmq.ROUTER, address, keys)
        socket.curve_server, socket.router_mandatory = True, True
        try:
            host = address.host if socket.ipv6 else system.gethostbyname(address.host)
            socket.bind(f"tcp://{host}:{address.port}")
        except (zmq.ZMQError, OSError, UnicodeError) as error:
            raise InputError(f"can't listen on {address}: {error}") from None
        self.address = Address.parse(socket.getsockopt_string(zmq.LAST_ENDPOINT))
        self._hatch = Hatch[tuple[bytes, bytes] | None]()
        self._peers: set[bytes] = set()
        self._thread: threading.Thread | None = None

    def start(self, listener: Listener) -> None:
        self._thread = threading.Thread(target=self._serve, args=[listener], daemon=True)
        self._thread.start()

    def send(self, peer: bytes, message: bytes) -> None:
        self._hatch.put((peer, message))

    def stop(self) -> None:
        """Once all that was sent is on its way."""
        if self._thread:
            self._hatch.put(None)
            self._thread.join()
        self._hatch.close()
        self._socket.close()

    def _serve(self, listener: Listener) -> None:
        socket, hatch, poller, probed_at = self._socket, self._hatch, zmq.Poller(), 0.0
        for source in (socket, hatch.fd):
            poller.register(source, zmq.POLLIN)
        while True:
            ready = dict(poller.poll(POLL_MS))
            for letter in hatch.take_all() if hatch.fd in ready else ():
                if letter is None:
                    return
                self._reaches(*letter)
            if socket in ready:
                self._pass_on_one(listener)
            if time.monotonic() > probed_at + POLL_MS / 1000:
                self._probe(listener)
                probed_at = time.monotonic()

    def _pass_on_one(self, listener: Listener) -> None:
        self._peers.add(peer := self._socket.recv())
        listener.hear(peer, take(self._socket))

    def _probe(self, listener: Listener) -> None:
        """libzmq drops a peer that died or fell silent, and says so only when we send."""
        for peer in [peer for peer in self._peers if not self._reaches(peer, b"")]:
            while self._socket.poll(0):  # Last words come before the loss.
                self._pass_on_one(listener)
            self._peers.remove(peer)
            listener.lose(peer)

    def _reaches(self, peer: bytes, message: bytes) -> bool:
        try:
            self._socket.send(peer, MORE)
            put(self._socket, message)
        except zmq.ZMQError:
            return False
        return True


@contextlib.contextmanager
def listen(address: Address, keys: Keys) -> Iterator[Switchboard]:
    context = zmq.Context[Socket]()
    with contextlib.ExitStack() as stack:
        stack.callback(context.destroy)
        authenticator = ThreadAuthenticator(context)
        authenticator.start()
        stack.callback(authenticator.stop)
        authenticator.configure_curve_callback(credentials_provider=_OnlyKey(keys.peer.encode()))
        switchboard = Switchboard(context, address, keys)
        stack.callback(switchboard.stop)
        yield switchboard
