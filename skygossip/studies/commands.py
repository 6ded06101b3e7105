"""`skygossip sweep`. The command line's help imports this: keep it light."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import skygossip
from skygossip.options import Jobs, overrides
from skygossip.presets import STUDY_PRESETS


def sweep(
    source: Annotated[
        str,
        typer.Argument(
            metavar="STUDY", help=f"A TOML file, or a preset: {', '.join(STUDY_PRESETS)}."
        ),
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The study's folder. A new one in runs/ if not set."),
    ] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Changes a key in every run."),
    ] = None,
    jobs: Jobs = None,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Runs on this Ray cluster.")
    ] = None,
) -> None:
    """Runs a study, or what its folder lacks of it, and compares the arms."""
    study = skygossip.Study.load(source, overrides(changes))
    from skygossip.studies.terminal import watch

    result = watch(partial(skygossip.sweep, study, out, jobs=jobs, ray=ray))
    raise typer.Exit(0 if (result.results.status == "complete").all() else 1)
