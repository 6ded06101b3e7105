"""The arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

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
Jobs = Annotated[
    int | None,
    typer.Option(metavar="N", min=1, help="Runs at once. Unless set, as many as fit."),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replaces a result that is in DIR.")]


def overrides(changes: list[str] | None) -> dict[str, object]:
    from skygossip.loading import parse_override

    return dict(map(parse_override, changes or []))
