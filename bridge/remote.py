"""A network in a child process, behind a ZeroMQ socket in a private folder."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec
import zmq

from bridge.errors import RunError
from bridge.messages import (
    PROTOCOL_VERSION,
    Advance,
    Advanced,
    Failed,
    Finish,
    Finished,
    Meter,
    Metered,
    Reply,
    Request,
    Start,
    Started,
)
from bridge.server import endpoint
from bridge.units import to_s

POLL_S = 0.1
START_TIMEOUT_S = 900  # The first start compiles, perhaps behind another run's compiler.
LOG_LINES = 12

T = TypeVar("T")
R = TypeVar("R", Started, Advanced, Metered, Finished)


class RemoteNetwork:
    """Implements `Network`. Every wait watches the child, so a crash or a hang is an error."""

    def __init__(
        self,
        name: str,
        child: subprocess.Popen[bytes],
        socket: zmq.Socket[bytes],
        log: Path,
        hang_timeout_s: float,
    ) -> None:
        self._name, self._child, self._socket, self._log = name, child, socket, log
        self._hang_timeout_s = hang_timeout_s
        self._decoder = msgspec.msgpack.Decoder(Reply)
        self._now_ns = 0

    def start(self, world: dict[str, Any]) -> None:
        """Returns at once, so that the caller can load its own side meanwhile."""
        self._send(Start(PROTOCOL_VERSION, world))

    def when_started(self) -> Self:
        self._receive(Started, START_TIMEOUT_S)
        return self

    def advance(self, request: Advance) -> Advanced:
        self._send(request)
        return self._advanced()

    def start_advance(self, request: Advance) -> Callable[[], Advanced]:
        try:
            self._socket.send(msgspec.msgpack.encode(request))
        except zmq.Again:  # If the child is gone, the caller still records its last reply.
            return partial(self.advance, request)
        return self._advanced

    def meter(self, request: Meter) -> Metered:
        self._send(request)
        return self._receive(Metered, self._hang_timeout_s)

    def finish(self) -> Finished:
        self._send(Finish())
        return self._receive(Finished, self._hang_timeout_s)

    def _advanced(self) -> Advanced:
        reply = self._receive(Advanced, self._hang_timeout_s)
        self._now_ns = reply.now_ns
        return reply

    def _send(self, request: Request) -> None:
        self._patiently(
            partial(self._socket.send, msgspec.msgpack.encode(request)), START_TIMEOUT_S
        )

    def _receive(self, expected: type[R], timeout_s: float) -> R:
        reply = self._decoder.decode(self._patiently(self._socket.recv, timeout_s))
        if isinstance(reply, expected):
            return reply
        reason = reply.reason if isinstance(reply, Failed) else f"it answered {reply!r}"
        raise self._error(f"failed: {reason}")

    def _patiently(self, call: Callable[[], T], timeout_s: float) -> T:
        """Repeats a call of the socket, which gives up after `POLL_S`."""
        status = None
        # Tries are counted rather than timed: a laptop's sleep or Ctrl-Z is no hang.
        for _ in range(max(2, round(timeout_s / POLL_S))):
            try:
                return call()
            except zmq.Again:
                pass
            if status is not None:
                how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
                said = self._log.read_text(errors="replace").splitlines()[-LOG_LINES:]
                raise self._error("\n".join([f"died ({how})", *said]))
            status = self._child.poll()  # One more try follows, so that its last words are heard.
        raise self._error(f"hangs: it has made no progress for {timeout_s:g} s")

    def _error(self, what: str) -> RunError:
        return RunError(
            f"at {to_s(self._now_ns):g} s the {self._name} process (pid {self._child.pid}) {what}"
        )


@contextlib.contextmanager
def spawn(name: str, module: str, hang_timeout_s: float) -> Iterator[RemoteNetwork]:
    """Runs `python -m module FOLDER`, and reaps it and its children however the block ends."""
    with (
        tempfile.TemporaryDirectory(prefix="skygossip-") as private,
        zmq.Context() as context,
        context.socket(zmq.REQ) as socket,
    ):
        folder = Path(private)
        socket.linger = 0
        socket.sndtimeo = socket.rcvtimeo = round(POLL_S * 1000)
        try:
            socket.bind(endpoint(folder))
        except zmq.ZMQError as error:
            raise RunError(f"{error}. Set TMPDIR to a shorter path.") from error
        log = folder / "log"
        with log.open("wb") as output:
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", module, private],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,  # Ctrl-C is for the parent, which then ends the child.
            )
        with child:
            try:
                yield RemoteNetwork(name, child, socket, log, hang_timeout_s)
            finally:
                # macOS answers EPERM for a group that holds only a zombie.
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(child.pid, signal.SIGKILL)
