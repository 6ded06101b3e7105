"""`skygossip reproduce`. The command line's help imports this: keep it light."""

from pathlib import Path
from typing import Annotated

import typer

import skygossip
from skygossip.bar import bar, say
from skygossip.options import Jobs, overrides
from skygossip.papers import EXPERIMENTS


def reproduce(
    name: Annotated[str, typer.Argument(help=f"One of: {', '.join(EXPERIMENTS)}.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The experiment's folder. A new one in runs/ if not set."),
    ] = None,
    full: Annotated[
        bool, typer.Option("--full", help="Runs the paper's size, which can take days.")
    ] = False,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Changes an option, or a scenario's key."),
    ] = None,
    jobs: Jobs = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replaces a result of other settings in DIR.")
    ] = False,
    options: Annotated[
        bool, typer.Option("--options", help="Lists the experiment's options, and runs nothing.")
    ] = False,
) -> None:
    """Runs a paper's experiment, or what its folder lacks of it, and compares the values."""
    from skygossip.folder import choose
    from skygossip.papers.asking import described

    if options:
        print(described(name))
        return
    out, given, latest = out or choose(None, overwrite=False), overrides(changes), [""]

    def progress(text: str) -> None:
        if show:
            show(text, 0, None)
        elif text != latest[0]:
            say(text)
        latest[0] = text

    try:
        with bar("starting") as show:
            result = skygossip.reproduce(
                name, out, given, full=full, overwrite=overwrite, jobs=jobs, progress=progress
            )
    except KeyboardInterrupt:
        say(f"Stopped. To finish, give the same command with --out {out}")
        raise
    print(f"{result}\n\nResults: {result.folder}")
