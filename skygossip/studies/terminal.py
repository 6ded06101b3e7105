"""What a sweep shows in the terminal: its progress, and then the arms side by side."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from skygossip.bar import bar, say
from skygossip.folder import REPORT

if TYPE_CHECKING:
    from skygossip.studies.result import StudyResult
    from skygossip.studies.sweeping import SweepProgress

FAILURES_SHOWN = 10


def watch(start: "Callable[..., StudyResult]") -> "StudyResult":
    started = time.perf_counter()
    latest: list[SweepProgress] = []

    def progress(now: "SweepProgress") -> None:
        text = f"run {now.kept + now.done}/{now.runs}" + f"  {now.failed} failed" * bool(now.failed)
        if show:
            show(text, now.done + now.under_way, now.runs - now.kept)
        elif latest and now.done > latest[0].done:
            say(text)
        latest[:] = [now]

    try:
        with bar("checking") as show:
            result = start(progress=progress)
    except BaseException:
        for now in latest:
            say(
                f"Stopped. {now.kept + now.done - now.failed} of {now.runs} runs are kept in "
                f"{now.folder}. Sweep into that folder again to finish."
            )
        raise
    _conclude(result, latest[0], time.perf_counter() - started)
    return result


def _conclude(result: "StudyResult", now: "SweepProgress", seconds: float) -> None:
    from skygossip.studies import digest
    from skygossip.studies.markup import aligned, one_line

    for table in digest.tables(result):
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
        say(f"Error: {one_line(arm)}, seed {seed}: {error}")
