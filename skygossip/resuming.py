"""Takes up the folder of a run that stopped, if nothing that decides its result has changed."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from bridge.errors import InputError
from skygossip import folder as layout
from skygossip import inputs
from skygossip.report import write_run_report
from skygossip.result import Result, load
from skygossip.scenario import Scenario
from skygossip.sources import edited

if TYPE_CHECKING:
    from gl_agent.checkpoint import Checkpoint


class Earlier(NamedTuple):
    """What a run that stopped has left."""

    summary: dict[str, Any]
    checkpoint: "Checkpoint | None"


class Reopened(NamedTuple):
    result: Result
    scenario: Scenario
    earlier: Earlier | None
    """None if the run is complete."""


@contextlib.contextmanager
def reopened(
    folder: str | os.PathLike[str], overrides: Mapping[str, object], source: str | None = None
) -> Iterator[Reopened]:
    """The folder is ours for the block. `source` may stand for its own scenario.toml."""
    if not isinstance(found := load(folder), Result):
        raise InputError(f"{folder} holds a study. Its `skygossip sweep` command goes on with it.")
    with layout.hold(found.folder):
        result, path = Result(folder), found.folder / layout.CHECKPOINT
        if result.summary["status"] == "complete":
            path.unlink(missing_ok=True)
            if not (result.folder / layout.REPORT).exists():
                write_run_report(result.folder)
            yield Reopened(result, result.scenario, None)
            return
        scenario = Scenario.load(source or result.folder / layout.SCENARIO, overrides)
        yield Reopened(result, scenario, left_by(result, inputs.fingerprint(scenario)))


def left_by(stopped: Result, fingerprint: Mapping[str, str]) -> Earlier:
    """For a run of this fingerprint to go on from."""
    summary, path = stopped.summary, stopped.folder / layout.CHECKPOINT
    changed = inputs.difference(summary["inputs"], fingerprint)
    if changed := changed or edited(summary.get("data_read", {})):
        raise InputError(
            f"{stopped.folder} can't be resumed, as its inputs have changed: {changed}."
        )
    from gl_agent.checkpoint import Checkpoint  # It loads the agents, which a refusal is spared.

    return Earlier(summary, Checkpoint(path) if path.exists() else None)
