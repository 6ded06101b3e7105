"""The `skygossip` command. Exit status: 0 done, 2 bad input, 1 a failed run, 130 interrupted."""

import gc
import os
import signal
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import skygossip
from bridge.errors import InputError, RunError
from skygossip import serve_commands, trace_commands
from skygossip.options import Changes, Out, Overwrite, Source, overrides
from skygossip.papers.command import reproduce
from skygossip.presets import PRESETS, STUDY_PRESETS
from skygossip.report.command import report
from skygossip.studies.commands import sweep
from skygossip.terminal import watch

ENDINGS = [one for one in signal.Signals if one.name in ("SIGINT", "SIGTERM", "SIGHUP")]

app = typer.Typer(
    help="Co-simulates gossip learning in a drone swarm: packets decide what the swarm learns.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(trace_commands.app, name="trace")
app.add_typer(serve_commands.app, name="serve")


@app.command()
def run(
    source: Source = "quickstart",
    changes: Changes = None,
    out: Out = None,
    network_only: Annotated[
        bool, typer.Option("--network-only", help="Flies and gossips, but skips the tensors.")
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Runs a scenario and writes a run folder."""
    scenario = skygossip.Scenario.load(source, overrides(changes))
    watch(partial(skygossip.run, scenario, out, network_only=network_only, overwrite=overwrite))


@app.command()
def resume(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="The folder of a run that stopped.")
    ],
    changes: Changes = None,
) -> None:
    """Finishes an interrupted run, from its last checkpoint."""
    watch(partial(skygossip.resume, folder, overrides(changes)))


@app.command()
def replay(
    recording: Annotated[Path, typer.Argument(metavar="RUN", help="A complete run's folder.")],
    changes: Changes = None,
    out: Out = None,
    overwrite: Overwrite = False,
) -> None:
    """Trains again on a recorded network, with other learning settings."""
    watch(partial(skygossip.replay, recording, overrides(changes), out, overwrite=overwrite))


app.command()(sweep)
app.command()(report)
app.command()(reproduce)


@app.command()
def compose(
    source: Source = "quickstart",
    changes: Changes = None,
    out: Out = None,
    hosts: Annotated[
        str, typer.Option(metavar="K", help="How many containers share the agents, or per-uav.")
    ] = "1",
    gpu: Annotated[bool, typer.Option("--gpu", help="Gives the agents the GPUs.")] = False,
    resume: Annotated[bool, typer.Option("--resume", help="Finishes the run in DIR.")] = False,
    mount: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Also mounts this, read-only.")
    ] = None,
    network_image: Annotated[str, typer.Option(metavar="NAME")] = "skygossip-network",
    agents_image: Annotated[str | None, typer.Option(metavar="NAME")] = None,
) -> None:
    """Prints a Compose file that runs a scenario in containers."""
    from skygossip.containers.compose import Deployment, compose_file

    agents_image = agents_image or ("skygossip-agents-cuda" if gpu else "skygossip-agents")
    deployment = Deployment(out, resume, hosts, gpu, mount or [], network_image, agents_image)
    print(compose_file(source, changes or [], deployment), end="")


@app.command()
def check(source: Source = "quickstart", changes: Changes = None) -> None:
    """Validates a scenario, says whether its model fits a contact, and estimates its cost."""
    scenario = skygossip.Scenario.load(source, overrides(changes))
    print(skygossip.check(scenario))


@app.command()
def init(
    preset: Annotated[
        str, typer.Argument(help=f"One of: {', '.join(PRESETS | STUDY_PRESETS)}.")
    ] = "quickstart",
) -> None:
    """Prints a commented scenario or study to start from."""
    from skygossip.reference import commented

    study = STUDY_PRESETS.get(preset.lower())
    text = study.read_text("utf-8") if study else commented(skygossip.Scenario.load(preset))
    sys.stdout.buffer.write(text.encode())


@app.command()
def doctor() -> None:
    """Checks ns-3, the compiler, the GPU and Docker, and says how to mend each."""
    from skygossip.doctor import examine

    healthy = True
    for part, works, required, detail in examine():
        verdict = "ok" if works else "MISSING" if required else "optional"
        print(f"{verdict:9}{part}: {detail}", flush=True)
        healthy &= works or not required
    raise typer.Exit(0 if healthy else 1)


def _interrupt(*_: object) -> None:
    """Further signals would cut short the saving of what was finished, which takes seconds."""
    for ending in ENDINGS:
        signal.signal(ending, signal.SIG_IGN)
    raise KeyboardInterrupt


def main() -> None:
    # NumPy's idle threads spin for two to this power of cycles: by default, a tenth of a second.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    for ending in ENDINGS:
        if signal.getsignal(ending) != signal.SIG_IGN:  # As nohup leaves SIGHUP.
            signal.signal(ending, _interrupt)
    try:
        app(prog_name="skygossip")
    except (InputError, RunError) as error:
        print(f"Error: {error}", file=sys.stderr)
        gc.freeze()  # Collecting on the way out would be a fifth of a refusal's time.
        sys.exit(2 if isinstance(error, InputError) else 1)
