"""The workers on this machine. A crash or a hang costs one run at most."""

import contextlib
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from typing import Protocol

import msgspec

from bridge.remote import LOG_LINES, POLL_S, START_TIMEOUT_S
from skygossip.inputs import user_code
from skygossip.scenario import Scenario
from skygossip.studies.jobs import Alive, Job, Outcome
from skygossip.studies.plan import Run

MAX_OUTPUT_BYTES = 1_000_000
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS"), "1"
)

OnProgress = Callable[[float], None]


class Crew(Protocol):
    """`do` is called from up to `width` threads at once."""

    width: int

    def do(self, run: Run, job: Job, on_progress: OnProgress) -> Outcome: ...

    def stop(self) -> None:
        """Makes the calls of `do` return soon."""

    def close(self) -> None:
        """Once they have."""


class Worker:
    """One process."""

    def __init__(self) -> None:
        self._log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", "skygossip.studies.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | ONE_THREAD,
            start_new_session=True,  # Ctrl-C is for the sweep, which then ends its workers.
        )
        self._replies: queue.SimpleQueue[Alive | Outcome | None] = queue.SimpleQueue()
        self._is_warm = self.died = False
        self.code: list[str] = []
        """The user's code that has run in it, and may have changed anything there."""
        threading.Thread(target=self._listen, daemon=True).start()

    def do(self, job: Job, silence_s: float, on_progress: OnProgress) -> Outcome:
        assert self._child.stdin
        with contextlib.suppress(OSError):  # It has died, which the reply will say.
            self._child.stdin.write(msgspec.json.encode(job) + b"\n")
            self._child.stdin.flush()
        try:
            while isinstance(reply := self._next(silence_s), Alive):
                on_progress(reply.share_done)
        except TimeoutError:
            reply = Outcome(f"its worker hung: it made no progress for {silence_s:g} s")
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - MAX_OUTPUT_BYTES))
        output = self._log.read().decode(errors="replace")
        self._log.truncate(self._log.seek(0))
        if reply is None:
            self.died, status = True, self._child.wait()
            how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            last_words = output.splitlines()[-LOG_LINES:]
            reply = Outcome("\n".join([f"its worker died ({how})", *last_words]))
        reply.output = output
        return reply

    def kill(self) -> None:
        """An ns-3 process of its own follows, as its pipe closes."""
        self._child.kill()

    def close(self) -> None:
        self.kill()
        self._child.wait()
        assert self._child.stdin
        with contextlib.suppress(OSError):
            self._child.stdin.close()
        self._log.close()

    def _next(self, silence_s: float) -> Alive | Outcome | None:
        # Polls are counted rather than timed: a laptop's sleep or Ctrl-Z is no hang.
        for _ in range(round((silence_s if self._is_warm else START_TIMEOUT_S) / POLL_S)):
            with contextlib.suppress(queue.Empty):
                reply, self._is_warm = self._replies.get(timeout=POLL_S), True
                return reply
            if self._child.poll() is not None and self._replies.empty():
                return None  # A process that it forked may hold the pipe open.
        raise TimeoutError

    def _listen(self) -> None:
        assert self._child.stdout
        decoder = msgspec.json.Decoder(Alive | Outcome)
        with self._child.stdout as lines, contextlib.suppress(msgspec.DecodeError):
            for line in lines:
                self._replies.put(decoder.decode(line))
        self.kill()
        self._replies.put(None)


class LocalCrew:
    def __init__(self, width: int) -> None:
        self.width = width
        self._lock, self._is_closed = threading.Lock(), False
        self._idle = [Worker() for _ in range(width)]
        self._busy: set[Worker] = set()

    def do(self, run: Run, job: Job, on_progress: OnProgress) -> Outcome:
        return self.carry_out(job, on_progress)

    def carry_out(self, job: Job, on_progress: OnProgress) -> Outcome:
        """A job whose worker dies gets a second one, since the cause may have lain outside."""
        scenario = Scenario.model_validate(job.scenario)
        # Twice the limit, so that the run's own watch can name the part that hangs.
        silence_s, outcome = 2 * scenario.run.hang_timeout_s, Outcome("it was interrupted")
        for _ in range(2):
            if not (worker := self._take(user_code(scenario))):
                break
            outcome = worker.do(job, silence_s, on_progress)
            self._give_back(worker, is_sound=outcome.can_go_on)
            if not worker.died:
                break
        return outcome

    def close(self) -> None:
        self.stop()

    def stop(self) -> None:
        with self._lock:
            self._is_closed = True
            for worker in self._busy:
                worker.kill()
            while self._idle:
                self._idle.pop().close()

    def _take(self, code: list[str]) -> Worker | None:
        with self._lock:
            if self._is_closed:
                return None
            self._idle.sort(key=lambda one: (one.code == code, not one.code))
            is_clean = self._idle and set(self._idle[-1].code) <= set(code)
            worker = self._idle.pop() if is_clean else Worker()
            self._busy.add(worker)
            while self._idle and len(self._idle) + len(self._busy) > self.width:
                self._idle.pop(0).close()
            worker.code = code
            return worker

    def _give_back(self, worker: Worker, *, is_sound: bool) -> None:
        with self._lock:
            self._busy.remove(worker)
            if is_sound and not self._is_closed:
                self._idle.append(worker)
            else:
                worker.close()
