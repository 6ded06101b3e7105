"""Has the batches done on a thread behind the simulation, and keeps checkpoints of them."""

import queue
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from bridge.errors import InputError, RunError
from gl_agent.checkpoint import Checkpoint, Entry, Journal, write_checkpoint
from gl_agent.scores import Scores
from gl_agent.spread import Row, pooled, spread_of
from gl_agent.trainer import Kept, Learnt, Trainers

MAX_ROUNDS_BEHIND = 4
"""Waiting tasks hold no tensors of their own, so this bounds memory whatever the model."""
POLL_S = 0.1
PATIENCE_S = 10
_HURRIED_SWITCH_S = 1e-4
"""A learner's thread asks for Python's lock after each kernel, and by default waits 5 ms for it."""

_Cut = tuple[str, int | None]


class Backlog:
    """Finished rounds gather in `scored`, in order, whenever the simulation's thread calls."""

    def __init__(
        self,
        trainers: Trainers,
        path: Path,
        earlier: Checkpoint | None,
        *,
        rounds: int,
        checkpoint_s: float,
        hang_timeout_s: float,
    ) -> None:
        """The batches of an `earlier` checkpoint are not done again."""
        self._trainers, self._path = trainers, path
        self._rounds, self._checkpoint_s = rounds, checkpoint_s
        self._hang_timeout_s = hang_timeout_s
        self._waiting: queue.SimpleQueue[_Cut | None] = queue.SimpleQueue()
        self._done: queue.SimpleQueue[Scores | BaseException | None] = queue.SimpleQueue()
        self._behind = self._states_moved = 0
        self.scored: list[Scores] = []
        self._journal = Journal(path.parent)
        self._saved_rounds = earlier.rounds if earlier else 0
        self._saved_at = self._finished_at = time.monotonic()
        self._usual_switch_s = sys.getswitchinterval()
        self._take_off: Row
        self._optimum: Row | None = None
        self._thread = threading.Thread(
            target=self._work, args=[earlier], name="learner", daemon=True
        )
        self._thread.start()

    def submit(self, events_digest: str, round_number: int | None = None) -> None:
        """The hosts have cut a batch: at the end of that round, or else for a pause."""
        self._waiting.put((events_digest, round_number))
        self._behind += 1

    def catch_up(self, rounds_behind: int = 0) -> None:
        """Waits until the learners are no further behind. If they lag, they get the lock sooner."""
        lags = self._behind >= MAX_ROUNDS_BEHIND
        sys.setswitchinterval(_HURRIED_SWITCH_S if lags else self._usual_switch_s)
        steps, idle_s = self._steps, 0.0
        while self._behind > rounds_behind or not self._done.empty():
            try:
                outcome = self._done.get(timeout=POLL_S)
            except queue.Empty:
                idle_s = idle_s + POLL_S if self._steps == steps else 0.0
                steps = self._steps
                if idle_s > self._hang_timeout_s:
                    raise RunError(
                        f"{self._trainers.name} hangs: it has made no step for "
                        f"{self._hang_timeout_s:g} s"
                    ) from None
                continue
            if isinstance(outcome, BaseException):
                raise outcome
            self._behind -= 1
            self.scored += [outcome] if outcome else []

    def stop(self) -> None:
        """Abandons the rounds that are not finished, and keeps those that are."""
        if self._behind:
            self._trainers.cancel()
        self._waiting.put(None)
        steps = None  # A hung model never returns, but a checkpoint under way is waited for.
        while self._thread.is_alive() and steps != (steps := self._steps):
            self._thread.join(timeout=PATIENCE_S)
        while not self._done.empty():
            if isinstance(outcome := self._done.get(), Scores):
                self.scored.append(outcome)

    def checkpoint(self) -> None:
        """Of the last finished round, unless that is saved already."""
        if self._journal.rounds > self._saved_rounds:
            self._saved_at = time.monotonic()
            write_checkpoint(self._path, self._journal, map(self._counted, self._trainers.kept()))
            self._saved_rounds = self._journal.rounds

    def close(self) -> None:
        """After `stop` and any last checkpoint."""
        sys.setswitchinterval(self._usual_switch_s)
        self._journal.file.close()

    @property
    def _steps(self) -> int:
        return self._trainers.steps + self._states_moved

    def _counted(self, kept: Kept) -> Kept:
        self._states_moved += 1
        return kept

    def _work(self, earlier: Checkpoint | None) -> None:
        batches = iter(self._waiting.get, None)
        try:
            if earlier:
                self._skip(earlier, batches)
            for batch in batches:
                self._journal.add(entry := self._learn(*batch))
                if entry.scores:
                    self._checkpoint_if_due(entry.scores)
                else:
                    self._done.put(None)
        except BaseException as error:
            self._done.put(error)

    def _checkpoint_if_due(self, scores: Scores) -> None:
        """Now, if one more round like the last would end too late."""
        next_end = 2 * time.monotonic() - self._finished_at
        try:
            if next_end >= self._saved_at + self._checkpoint_s and scores.round < self._rounds:
                self.checkpoint()
        finally:
            self._finished_at = time.monotonic()
            self._done.put(scores)

    def _learn(self, events_digest: str, round_number: int | None) -> Entry:
        hosts = self._trainers.learn()
        awaited = [facts for host in hosts for facts in host.awaited]
        return Entry(
            events_digest, awaited, self._scores(round_number, hosts) if round_number else None
        )

    def _scores(self, number: int, hosts: list[Learnt]) -> Scores:
        if starts := [host.take_off for host in hosts if host.take_off]:
            self._take_off, self._optimum = pooled(starts).mean, hosts[0].optimum
        spread = spread_of(
            [host.accessible for host in hosts if host.accessible],
            [host.inaccessible for host in hosts if host.inaccessible],
            self._take_off,
            self._optimum,
        )
        return Scores(number, sorted([one for host in hosts for one in host.scores]), spread)

    def _skip(self, earlier: Checkpoint, batches: Iterator[_Cut]) -> None:
        with closing(earlier.entries()) as entries:
            for entry, cut in zip(entries, batches, strict=False):
                if cut != (entry.events_digest, entry.scores and entry.scores.round):
                    raise InputError(
                        f"{self._path.parent}: round {self._journal.rounds + 1} does not play as "
                        "it did before, so the run can't go on from its checkpoint. Use the "
                        "versions in its summary.json."
                    )
                self._trainers.skip(entry.awaited)
                self._journal.add(entry)
                if self._journal.rounds == earlier.rounds:
                    self._trainers.restore(lambda keys: map(self._counted, earlier.shelf(keys)))
                    self._saved_at = self._finished_at = time.monotonic()
                self._done.put(entry.scores)
