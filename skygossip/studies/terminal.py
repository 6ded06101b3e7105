"""What a sweep shows in the terminal: its progress, and then the arms side by side."""

import sys
import time
from typing import TYPE_CHECKING, Self

from rich import progress as bars
from rich.console import Console

from skygossip.folder import REPORT
from skygossip.studies.sweeping import SweepProgress

if TYPE_CHECKING:
    from skygossip.studies.result import StudyResult

FAILURES_SHOWN = 10


class Watch:
    def __init__(self) -> None:
        self._console = Console(stderr=True, highlight=False)
        self._bar = bars.Progress(
            *(bars.TextColumn("{task.description}"), bars.BarColumn()),
            *(bars.TimeElapsedColumn(), "left", bars.TimeRemainingColumn()),
            console=self._console,
            transient=True,
            refresh_per_second=4,
            speed_estimate_period=86_400,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task("checking", total=None)
        self._started = time.perf_counter()
        self._now: SweepProgress | None = None

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self._bar.stop()
        if kind and (now := self._now):
            self._console.out(
                f"Stopped. {now.kept + now.done - now.failed} of {now.runs} runs are kept in "
                f"{now.folder}. Sweep into that folder again to finish."
            )

    def show(self, now: SweepProgress) -> None:
        text = f"run {now.kept + now.done}/{now.runs}" + f"  {now.failed} failed" * bool(now.failed)
        if self._bar.disable and self._now and now.done > self._now.done:
            self._console.out(text)
        done, due = now.done + now.under_way, now.runs - now.kept
        self._bar.update(self._task, description=text, completed=done, total=due)
        self._now = now

    def conclude(self, result: "StudyResult") -> None:
        from skygossip.studies import digest
        from skygossip.studies.markup import aligned, one_line

        assert self._now
        now, seconds = self._now, time.perf_counter() - self._started
        for table in digest.tables(result)[:2]:
            print(aligned(table), end="\n\n")
        print(
            f"{now.runs:,} runs in {seconds:.1f} s: {now.kept:,} were there, "
            f"{now.done - now.failed:,} were made ({now.replayed:,} on a recorded network) and "
            f"{now.failed:,} failed."
        )
        if now.set_aside:
            print(f"What had failed, changed or left the study is now in {now.set_aside}")
        if (report := result.folder / REPORT).exists():
            print(f"Report: {report}")
        print(f"Results: {result.folder}", flush=True)
        failed = result.results[result.results.status == "failed"].head(FAILURES_SHOWN)
        for arm, seed, error in zip(failed.arm, failed.seed, failed.error, strict=True):
            print(f"Error: {one_line(arm)}, seed {seed}: {error}", file=sys.stderr)
