"""Skygossip: what does a drone swarm learn when its models have to cross a real radio network?"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bridge.errors import InputError, RunError
    from skygossip.forecast import Forecast, check
    from skygossip.papers.reproducing import Reproduction, reproduce
    from skygossip.replaying import replay
    from skygossip.report.exporting import write_report
    from skygossip.result import Result, load
    from skygossip.runner import resume, run
    from skygossip.scenario import Scenario
    from skygossip.session import Progress
    from skygossip.studies.definition import Study
    from skygossip.studies.result import StudyResult
    from skygossip.studies.sweeping import SweepProgress, sweep
    from skygossip.trace_loading import Trace, load_trace

__all__ = [
    "Forecast",
    "InputError",
    "Progress",
    "Reproduction",
    "Result",
    "RunError",
    "Scenario",
    "Study",
    "StudyResult",
    "SweepProgress",
    "Trace",
    "check",
    "load",
    "load_trace",
    "replay",
    "reproduce",
    "resume",
    "run",
    "sweep",
    "write_report",
]

# Imported on first use, so that `skygossip --help` and a refusal answer at once.
_HOMES = {
    "Forecast": "skygossip.forecast",
    "InputError": "bridge.errors",
    "Progress": "skygossip.session",
    "Reproduction": "skygossip.papers.reproducing",
    "Result": "skygossip.result",
    "RunError": "bridge.errors",
    "Scenario": "skygossip.scenario",
    "Study": "skygossip.studies.definition",
    "StudyResult": "skygossip.studies.result",
    "SweepProgress": "skygossip.studies.sweeping",
    "Trace": "skygossip.trace_loading",
    "check": "skygossip.forecast",
    "load": "skygossip.result",
    "load_trace": "skygossip.trace_loading",
    "replay": "skygossip.replaying",
    "reproduce": "skygossip.papers.reproducing",
    "resume": "skygossip.runner",
    "run": "skygossip.runner",
    "sweep": "skygossip.studies.sweeping",
    "write_report": "skygossip.report.exporting",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
