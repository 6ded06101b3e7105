"""`skygossip reproduce`. The command line's help imports this: keep it light."""

from pathlib import Path
from typing import Annotated

import typer

import skygossip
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
    jobs: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="A study's runs at once. One a core if not set."),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replaces a result of other settings in DIR.")
    ] = False,
    options: Annotated[
        bool, typer.Option("--options", help="Lists the experiment's options, and runs nothing.")
    ] = False,
) -> None:
    """Runs a paper's experiment, or what its folder lacks of it, and compares the values."""
    from rich.console import Console
    from rich.text import Text

    from skygossip.folder import choose
    from skygossip.loading import parse_override
    from skygossip.papers.reproducing import described

    if options:
        print(described(name))
        return
    overrides = dict(map(parse_override, changes or []))
    console, said = Console(stderr=True, highlight=False), [""]

    status = console.status("starting")

    def say(text: str) -> None:
        if text != said[-1]:
            said.append(text)
            if console.is_terminal:
                status.update(Text(text))
            else:
                console.out(text)

    out = out or choose(None, overwrite=False)
    try:
        with status:
            result = skygossip.reproduce(
                name, out, overrides, full=full, overwrite=overwrite, jobs=jobs, progress=say
            )
    except KeyboardInterrupt:
        console.out(f"Stopped. To finish, give the same command with --out {out}")
        raise
    print(f"{result}\n\nResults: {result.folder}")
