"""report.html for a run, a study or a comparison, and its figures for a paper or a notebook."""

import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from skygossip.report.page import Page

COLUMN_MM = 88.9
QUICK_BYTES = 10_000_000
"""After Ctrl-C nobody wants to wait for more tables than this to be read."""

log = logging.getLogger(__name__)


def write_run_report(folder: str | os.PathLike[str]) -> None:
    """For the end of a run, however it ended. A fault is logged, and leaves the run as it is."""

    def page() -> "Page | None":
        from skygossip.folder import table_bytes
        from skygossip.report.run_page import run_page
        from skygossip.result import Result

        result = Result(folder)
        if result.summary["status"] == "complete" or table_bytes(result.folder) <= QUICK_BYTES:
            return run_page(result)
        log.warning("To stop quickly, no report was written. `skygossip report` writes it.")
        return None

    _write_or_log(Path(folder), page)


def write_study_report(folder: str | os.PathLike[str]) -> None:
    """The same for the end of a sweep."""

    def page() -> "Page":
        from skygossip.report.exporting import page_of
        from skygossip.studies.result import StudyResult

        return page_of(StudyResult(folder))

    _write_or_log(Path(folder), page)


def _write_or_log(folder: Path, make: "Callable[[], Page | None]") -> None:
    from skygossip.folder import REPORT, replace_file

    try:
        (folder / REPORT).unlink(missing_ok=True)  # An earlier one would now be wrong.
        if page := make():
            replace_file(folder / REPORT, page.html())
    except Exception as error:
        log.warning(
            "The results in %s are safe, but %s could not be written: %s: %s. "
            "`skygossip report` on that folder tries again.",
            *(folder, REPORT, type(error).__name__, error),
        )
