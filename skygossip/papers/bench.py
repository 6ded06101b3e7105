"""Where an experiment does its work, so that an interrupted one goes on where it stopped."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bridge.errors import InputError, RunError
from skygossip.folder import replace_file

if TYPE_CHECKING:
    import pandas as pd

    from skygossip.studies.definition import Study
    from skygossip.studies.result import StudyResult
    from skygossip.studies.sweeping import SweepProgress

PARTS = "parts"


@dataclass(frozen=True)
class Bench:
    folder: Path
    is_full: bool
    changes: Mapping[str, Any]
    """The scenario's keys among those of `--set`."""
    fingerprint: str
    """Of the request and Skygossip's version."""
    jobs: int | None
    say: Callable[[str], None]
    """Shows what is being worked on."""

    def part(self, name: str, compute: "Callable[[], pd.DataFrame]") -> "pd.DataFrame":
        """A table of numbers and words, computed once for this request and then read back."""
        import pandas as pd

        slug = re.sub(r"[^\w.=]+", "-", name)
        path = self.folder / PARTS / self.fingerprint / f"{slug}.csv"
        if not path.exists():
            self.say(name)
            table = compute()
            path.parent.mkdir(parents=True, exist_ok=True)
            replace_file(path, table.to_csv(index=False).encode())
        try:
            return pd.read_csv(path, keep_default_na=False, na_values=[""])
        except ValueError as error:
            raise InputError(f"{path} was edited. Delete it to compute it anew: {error}") from None

    def sweep(self, study: "Study") -> "StudyResult":
        """Into a folder of the study's name. Failed runs would bias a mean, so they are errors."""
        from skygossip.studies.sweeping import sweep

        def show(now: "SweepProgress") -> None:
            self.say(f"{study.name}: run {now.kept + now.done}/{now.runs}")

        result = sweep(study, self.folder / study.name, jobs=self.jobs, progress=show)
        failed = result.results[result.results.status != "complete"]
        if len(failed):
            arm, seed, error = failed[["arm", "seed", "error"]].iloc[0]
            raise RunError(
                f"{result.folder}: {len(failed)} of its runs failed. {arm}, seed {seed}: {error}"
            )
        return result
