"""Runs a paper's experiment, and writes its tables, its figures and the comparison."""

import hashlib
import importlib
import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from skygossip import folder as run_layout
from skygossip.papers import EXPERIMENTS, asking
from skygossip.papers.bench import Bench
from skygossip.papers.experiment import Claim, Findings
from skygossip.papers.folder import Manifest, Request, claimed, publish
from skygossip.paths import in_full
from skygossip.report import COLUMN_MM
from skygossip.studies.definition import plain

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
    name, experiment = asking.find(name)
    given = {key.strip().lower(): plain(value) for key, value in (overrides or {}).items()}
    options, changes = asking.settle(experiment, given, full=full)
    label, stamp = asking.label(experiment, given, full=full)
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
