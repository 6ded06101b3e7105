"""A study's tables as files: CSV for programs and spreadsheets, Markdown and LaTeX for readers."""

from pathlib import Path

import pandas as pd

from bridge.errors import RunError
from ns3_scenarios.traces.tables.names import as_cell
from skygossip.exported import drop_figures
from skygossip.folder import replace_file
from skygossip.report import write_study_report
from skygossip.studies import digest, markup
from skygossip.studies.result import StudyResult


def write_tables(folder: Path) -> StudyResult:
    result = StudyResult(folder)
    tables = digest.tables(result)
    contents = {
        "results.csv": as_csv(result.results),
        "summary.csv": as_csv(result.summary),
        "differences.csv": as_csv(result.differences),
        "summary.md": "\n".join(map(markup.markdown, tables)),
        "summary.tex": "\n".join(map(markup.latex, tables)),
    }
    try:
        earlier = folder / "results.csv"
        if not earlier.exists() or earlier.read_bytes() != contents["results.csv"].encode():
            drop_figures(folder)
        for name, text in contents.items():
            replace_file(folder / name, text.encode())
    except OSError as error:
        raise RunError(f"{folder}: could not write the results: {error}") from error
    write_study_report(folder)
    return result


def as_csv(table: pd.DataFrame) -> str:
    """Text stays text in a spreadsheet, and numbers read back exactly."""
    columns = [[as_cell(str(name)), *map(_cell, table[name].tolist())] for name in table]
    return "".join(",".join(row) + "\n" for row in zip(*columns, strict=True))


def _cell(value: object) -> str:
    if isinstance(value, str):
        return as_cell(value)
    return "" if value is None or value != value else repr(value).removesuffix(".0")
