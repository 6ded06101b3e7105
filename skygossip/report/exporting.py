"""Writes a report and its figures on request."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from bridge.errors import InputError
from skygossip.exported import FIGURES, remember
from skygossip.folder import REPORT, replace_file
from skygossip.paths import in_full
from skygossip.report import COLUMN_MM
from skygossip.report.figures import Figures
from skygossip.report.page import Page
from skygossip.result import Result, load

if TYPE_CHECKING:
    from skygossip.studies.result import StudyResult

COMPARISON = "comparison"
WIDTHS_MM = 60, 400
Folder = str | os.PathLike[str]


def write_report(
    *folders: Folder,
    out: Folder | None = None,
    figures: bool = True,
    width_mm: float = COLUMN_MM,
    overwrite: bool = False,
) -> list[Path]:
    """The report of a run or a study, or a comparison of several, and figures/ beside it.

    Gives the paths, the report's first. A folder's own report is replaced. Any other file that
    would change is refused, before anything is written, unless `overwrite` is set.
    """
    if not folders:
        raise InputError("name the folder of a run or a study")
    if not WIDTHS_MM[0] <= width_mm <= WIDTHS_MM[1]:
        raise InputError(f"the width should be from {WIDTHS_MM[0]} to {WIDTHS_MM[1]} mm")
    opened = list({one.folder.resolve(): one for one in map(load, folders)}.values())
    own = opened[0].folder if len(opened) == 1 else None
    target = in_full(out or own or COMPARISON)
    page = page_of(*opened)
    drawn: dict[str, bytes] = {}
    if figures:
        from skygossip.report.drawing import files_of

        for chart in Figures(page).values():
            drawn |= files_of(chart, width_mm)
    files = {target / REPORT: page.html()}
    files |= {target / FIGURES / name: content for name, content in drawn.items()}
    try:
        is_at_home = own is not None and target.resolve() == own.resolve()
        if not overwrite:
            _refuse_changes(dict(list(files.items())[is_at_home:]))
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            replace_file(path, content)
        if drawn:
            remember(target / FIGURES, drawn)
    except OSError as error:
        raise InputError(f"{target}: can't write the report there: {error}") from None
    return list(files)


def page_of(*opened: "Result | StudyResult") -> Page:
    """A study's part needs pandas and SciPy, which a run's is spared."""
    first = opened[0]
    try:
        if len(opened) == 1 and isinstance(first, Result):
            from skygossip.report.run_page import run_page

            return run_page(first)
        from skygossip.report import arms
        from skygossip.report.comparison import comparison_page

        if len(opened) > 1 or isinstance(first, Result):
            return comparison_page(arms.of_folders(opened))
        return comparison_page(arms.of_study(first))
    except (LookupError, TypeError, ValueError, OSError) as error:
        where = ", ".join(str(one.folder) for one in opened)
        raise InputError(f"{where}: its files are not as a run wrote them: {error!r}") from error


def _refuse_changes(files: dict[Path, bytes]) -> None:
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(
                f"{path}: another file is there. Choose a folder with --out, or --overwrite it."
            )
