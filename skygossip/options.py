"""The arguments that several commands take, and how a run is shown."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

import skygossip
from skygossip.presets import PRESETS

Source = Annotated[
    str,
    typer.Argument(metavar="SCENARIO", help=f"A TOML file, or a preset: {', '.join(PRESETS)}."),
]
Changes = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Changes a key. VALUE is TOML, or bare text."),
]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The run folder. A new one in runs/ if not set.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replaces a result that is in DIR.")]


def overrides(changes: list[str] | None) -> dict[str, object]:
    from skygossip.loading import parse_override

    return dict(map(parse_override, changes or []))


def watch(start: "Callable[..., skygossip.Result]") -> None:
    from skygossip.terminal import closing_summary, progress_bar

    with progress_bar() as progress:
        result = start(progress=progress)
    print(closing_summary(result))
