"""Runs a paper's experiment, and writes its tables, its figures and the comparison."""

import hashlib
import importlib
import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from pydantic import ValidationError

from bridge.errors import InputError, suggest
from bridge.settings import Settings
from skygossip import folder as run_layout
from skygossip.complaints import EXPECTED
from skygossip.loading import refuse_bad_values
from skygossip.papers import EXPERIMENTS
from skygossip.papers.bench import Bench
from skygossip.papers.catalogue import CATALOGUE
from skygossip.papers.experiment import Claim, Experiment, Findings
from skygossip.papers.folder import Manifest, Request, claimed, publish
from skygossip.paths import in_full
from skygossip.report import COLUMN_MM
from skygossip.studies.definition import as_text, plain

if TYPE_CHECKING:
    import pandas as pd

    from skygossip.report.charts import Chart
    from skygossip.studies.digest import Table

WIDE_MM = 2 * COLUMN_MM


@dataclass(frozen=True, repr=False)
class Reproduction:
    """What `reproduce` wrote. It prints as the paper's values beside ours."""

    folder: Path
    label: str
    """Says whether it is reduced, and what was changed."""
    caption: str
    comparison: "pd.DataFrame"
    tables: "dict[str, pd.DataFrame]"
    figures: "dict[str, Chart]"

    def __repr__(self) -> str:
        return f"<Reproduction {self.folder}>"

    def __str__(self) -> str:
        from skygossip.studies.markup import aligned

        return aligned(_table(self.caption, self.comparison))


def reproduce(
    name: str,
    out: str | os.PathLike[str] | None = None,
    overrides: Mapping[str, object] | None = None,
    *,
    full: bool = False,
    overwrite: bool = False,
    jobs: int | None = None,
    progress: Callable[[str], None] | None = None,
) -> Reproduction:
    """Runs what `out` lacks of an experiment. `overrides` maps keys to values, like `--set`."""
    name, experiment = _find(name)
    given = {key.strip().lower(): plain(value) for key, value in (overrides or {}).items()}
    options, changes = _settle(experiment, given, full=full)
    label, stamp = _label(experiment, given, full=full)
    from skygossip.inputs import version

    text = json.dumps([full, options.model_dump(), changes, version()], default=str, sort_keys=True)
    request, fingerprint = Request(*json.loads(text)), hashlib.sha256(text.encode()).hexdigest()
    out = run_layout.choose(None, overwrite=False) if out is None else out
    folder = in_full(out)
    with claimed(folder, name, request, overwrite=overwrite):
        bench = Bench(folder, full, changes, fingerprint[:12], jobs, progress or (lambda _: None))
        module = importlib.import_module(f"skygossip.papers.{EXPERIMENTS[name]}")
        findings: Findings = module.run(options, bench)
        caption = f"{experiment.title}, of “{experiment.paper}”. {label} {findings.note}".strip()
        result = _result(folder, findings, label, caption, stamp)
        publish(folder, Manifest(name, request, label), _files(result))
    return result


def described(name: str) -> str:
    """Each option with its default, its value under `--full` and its help."""
    _, experiment = _find(name)
    lines = [f"{experiment.title}, of “{experiment.paper}”."]
    for key, field in experiment.options.model_fields.items():
        full = f" ({as_text(experiment.full[key])} with --full)" if key in experiment.full else ""
        lines += [f"{key} = {as_text(field.default)}{full}", f"    {field.description or ''}"]
    if experiment.takes_scenario_keys:
        lines.append("A scenario's keys, such as gossip.rounds, change every run.")
    return "\n".join(filter(str.strip, lines))


def _find(name: str) -> tuple[str, Experiment]:
    name = name.strip().lower().replace("_", "-")
    if name not in EXPERIMENTS:
        raise InputError(f"there is no experiment {name!r:.80}. {suggest(name, EXPERIMENTS)}")
    return name, CATALOGUE[name]


def _settle(
    experiment: Experiment, given: dict[str, Any], *, full: bool
) -> tuple[Settings, dict[str, Any]]:
    """The experiment's own options, and the scenario's keys."""
    known = experiment.options.model_fields
    changes = {key: value for key, value in given.items() if key not in known}
    for key in changes:
        if not (experiment.takes_scenario_keys and ("." in key or key == "uavs")):
            raise InputError(f"{key}: unknown key. {suggest(key, known)}")
    refuse_bad_values(changes)
    own = {key: value for key, value in given.items() if key in known}
    try:
        return experiment.options.model_validate(
            dict(experiment.full if full else {}) | own
        ), changes
    except ValidationError as invalid:
        error = invalid.errors()[0]
    problem = EXPECTED.get(error["type"]) or error["msg"].removeprefix("Input ")
    problem = problem.removeprefix("Value error, ")
    if not error["loc"]:
        raise InputError(problem)
    raise InputError(f"{error['loc'][0]}: {problem}; it is {error['input']!r:.80}")


def _label(experiment: Experiment, given: dict[str, Any], *, full: bool) -> tuple[str, str]:
    """A sentence for the table, and a word for the figures."""
    changed = ", ".join(f"{key}={as_text(value)}" for key, value in given.items())
    if experiment.reduced and not full:
        ending = f" Changed: {changed}." if given else ""
        return f"Reduced: {experiment.reduced}.{ending}", "reduced"
    return (f"Changed from the full size: {changed}.", "changed") if given else ("Full size.", "")


def _result(folder: Path, findings: Findings, label: str, caption: str, stamp: str) -> Reproduction:
    import pandas as pd

    comparison = pd.DataFrame(findings.claims, columns=list(Claim._fields))
    figures = {one.name: msgspec.structs.replace(one, stamp=stamp) for one in findings.charts}
    return Reproduction(folder, label, caption, comparison, dict(findings.tables), figures)


def _files(result: Reproduction) -> dict[str, bytes]:
    from skygossip.report.drawing import files_of
    from skygossip.studies.markup import markdown
    from skygossip.studies.publishing import as_csv

    tables = result.tables | {"comparison": result.comparison}
    files = {f"{name}.csv": as_csv(table).encode() for name, table in tables.items()}
    files["comparison.md"] = markdown(_table(result.caption, result.comparison), "").encode()
    for chart in result.figures.values():
        files |= files_of(chart, WIDE_MM if chart.wide else COLUMN_MM)
    return files


def _table(caption: str, comparison: "pd.DataFrame") -> "Table":
    from skygossip.studies.digest import Table

    return Table(caption, ["Quantity", "Paper", "Ours"], comparison.to_numpy().tolist(), names=3)
