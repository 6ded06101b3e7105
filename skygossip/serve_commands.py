"""`skygossip serve`: one part of a distributed run."""

import logging
import os
import socket
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import skygossip
from bridge.errors import InputError
from skygossip.options import Changes, Out, Overwrite, Source, overrides
from skygossip.terminal import watch

ADDRESS = "127.0.0.1:5795"
WAIT_S = 600.0

app = typer.Typer(
    help="Runs the network or some agents, as one part of a run.", no_args_is_help=True
)

KeysFolder = Annotated[
    Path | None,
    typer.Option("--keys", metavar="DIR", help="Of `serve keys`. Your own, made once, if not set."),
]
Wait = Annotated[float, typer.Option(min=0, help="How long the other side may take to appear.")]


@app.callback()
def _say_what_happens() -> None:
    handler = logging.StreamHandler()
    for package in ("bridge", "gl_agent", "skygossip"):
        logging.getLogger(package).setLevel(logging.INFO)
        logging.getLogger(package).addHandler(handler)


@app.command()
def network(
    source: Annotated[str | None, typer.Argument(metavar="SCENARIO", help="As for `run`.")] = None,
    changes: Changes = None,
    out: Out = None,
    listen: Annotated[str, typer.Option(metavar="HOST:PORT", help="Where agents call.")] = ADDRESS,
    keys: KeysFolder = None,
    wait_s: Wait = WAIT_S,
    overwrite: Overwrite = False,
    resume: Annotated[bool, typer.Option("--resume", help="Goes on with the run in DIR.")] = False,
) -> None:
    """Runs the network and the clock, and writes the run folder."""
    from bridge.wire import Address
    from skygossip.folder import choose

    address = Address.parse(listen)
    if not resume:
        folder = choose(out, overwrite=overwrite)
        scenario = skygossip.Scenario.load(source or "quickstart", overrides(changes))
        from skygossip.serving import serve_network

        return watch(
            partial(serve_network, scenario, folder, address, keys, wait_s, overwrite=overwrite)
        )
    if out is None or overwrite:
        raise InputError("--resume needs --out DIR, and can't go with --overwrite")
    from skygossip.resuming import reopened

    with reopened(out, overrides(changes), source) as (result, scenario, earlier):
        if earlier is None or result.summary["network_only"]:
            raise InputError(f"{out}: this run needs no agents. Use `skygossip resume`.")
        from skygossip.serving import serve_network

        return watch(partial(serve_network, scenario, out, address, keys, wait_s, earlier=earlier))


@app.command()
def agents(
    source: Source = "quickstart",
    changes: Changes = None,
    connect: Annotated[str, typer.Option(metavar="HOST:PORT", help="The network.")] = ADDRESS,
    uavs: Annotated[
        str | None, typer.Option(metavar="0-3,7", help="Numbers from 0. All if not set.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="Of this host, for messages.")] = None,
    keys: KeysFolder = None,
    wait_s: Wait = WAIT_S,
) -> None:
    """Runs some UAVs' agents, with a learner of their own."""
    from bridge.wire import Address
    from gl_agent.split.ranges import parse_ranges

    address, scenario = Address.parse(connect), skygossip.Scenario.load(source, overrides(changes))
    if uavs is not None:
        parse_ranges(uavs, scenario.uavs)  # To refuse before the slow imports.
    from skygossip.serving import serve_agents

    name = name or f"{socket.gethostname()}/{os.getpid()}"
    serve_agents(scenario, address, keys, wait_s, name, uavs)
    print("The run is complete. Its folder is with the network.")


@app.command("keys")
def write_keys(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Makes network.keys and agents.keys. Each side needs only its own."""
    from bridge.keys import make_keys

    make_keys(folder)
    print(f"Made network.keys and agents.keys in {folder}")
