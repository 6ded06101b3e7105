"""A progress bar on stderr. In a log there is none, and rich is not loaded."""

import contextlib
import sys
from collections.abc import Callable, Iterator

Show = Callable[[str, float, float | None], None]
"""Takes a text, how much is done, and out of how much."""


@contextlib.contextmanager
def bar(first_text: str) -> Iterator[Show | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        *(bars.TextColumn("{task.description}", markup=False), bars.BarColumn()),
        *(bars.TimeElapsedColumn(), "left", bars.TimeRemainingColumn()),
        console=Console(stderr=True, highlight=False),
        transient=True,
        refresh_per_second=4,
        speed_estimate_period=86_400,
    ) as shown:
        task = shown.add_task(first_text, total=None)
        yield lambda text, done, due: shown.update(
            task, description=text, completed=done, total=due
        )


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
