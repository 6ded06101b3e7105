"""An agent host's connection to the network's switchboard."""

import contextlib
import logging
import time
from collections.abc import Iterator

import zmq
from zmq.utils.monitor import recv_monitor_message

from bridge.errors import InputError, RunError
from bridge.keys import Keys
from bridge.wire import POLL_MS, Address, Hatch, Socket, open_socket, put, take

log = logging.getLogger(__name__)


class Line:
    """For one thread, but for `post`."""

    def __init__(self, context: zmq.Context[Socket], address: Address, keys: Keys) -> None:
        self.name = f"the network at {address}"
        self.hatch = Hatch[bytes]()
        self._socket = socket = open_socket(context, zmq.DEALER, address, keys)
        socket.curve_serverkey = keys.peer.encode()
        self._monitor = socket.get_monitor_socket()
        self._poller = zmq.Poller()
        for one in (socket, self._monitor, self.hatch.fd):
            self._poller.register(one, zmq.POLLIN)
        self._endpoint = f"tcp://{address}"
        try:
            socket.connect(self._endpoint)
        except zmq.ZMQError as error:
            raise InputError(f"can't connect to {address}: {error}") from None
        self._is_lost = False

    def wait_for_answer(self, wait_s: float) -> None:
        """The network may start later. A tunnel to it hangs up until then, as if on a stranger."""
        hint, give_up_at = "", time.monotonic() + wait_s
        while time.monotonic() < give_up_at:
            event = self._event(POLL_MS)
            if event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
                return
            if event == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
                raise InputError(f"{self.name} does not admit these keys")
            if event == zmq.EVENT_DISCONNECTED:
                if not hint:
                    hint = " It hangs up at once: was agents.keys made with its network.keys?"
                    log.warning("Still waiting for %s.%s", self.name, hint)
                self._dial_again()
        raise RunError(f"{self.name} has not answered within {wait_s:g} s.{hint}")

    def send(self, message: bytes) -> None:
        with contextlib.suppress(zmq.Again):  # The line is down, which `receive` will say.
            put(self._socket, message)

    def post(self, message: bytes) -> None:
        """From another thread. An empty message only ends the wait of `receive`."""
        self.hatch.put(message)

    def receive(self) -> bytes:
        """Empty if nothing came for a moment."""
        ready = dict(self._poller.poll(POLL_MS))
        for message in filter(None, self.hatch.take_all()) if self.hatch.fd in ready else ():
            self.send(message)
        if self._socket in ready:
            return take(self._socket)
        if self._is_lost:
            raise RunError(f"{self.name} is lost: it died, was paused or was cut off")
        if self._monitor in ready:  # Raised next time, so that its last words are still heard.
            self._is_lost = self._event(0) == zmq.EVENT_DISCONNECTED
        return b""

    def _dial_again(self) -> None:
        """libzmq gives up for good after a wrong answer.

        A proxy may give one, and so does the socket itself when TCP joins it to its own port.
        """
        with contextlib.suppress(zmq.ZMQError):  # It may have dropped the endpoint already.
            self._socket.disconnect(self._endpoint)
        time.sleep(POLL_MS / 1000)
        while self._event(0) is not None:
            pass
        self._socket.connect(self._endpoint)

    def _event(self, timeout_ms: int) -> int | None:
        return (
            recv_monitor_message(self._monitor)["event"] if self._monitor.poll(timeout_ms) else None
        )


@contextlib.contextmanager
def dial(address: Address, keys: Keys, wait_s: float) -> Iterator[Line]:
    context = zmq.Context[Socket]()
    with contextlib.ExitStack() as stack:
        stack.callback(context.destroy)
        line = Line(context, address, keys)
        stack.callback(line.hatch.close)
        line.wait_for_answer(wait_s)
        yield line
