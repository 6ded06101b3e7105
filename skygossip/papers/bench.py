"""Where an experiment does its work, so that an interrupted one goes on where it stopped."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bridge.errors import InputError, RunError
from skygossip.folder import replace_file

if TYPE_CHECKING:
    import pandas as pd

    from skygossip.scenario import Scenario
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

    def refuse(self, keys: Iterable[str]) -> None:
        """Changes of these keys, which the experiment would overrule or ignore."""
        if "network.engine" in self.changes:
            raise InputError("network.engine: choose with --set engines=... here")
        if both := self.changes.keys() & set(keys):
            raise InputError(f"{min(both)}: this experiment decides that key itself")

    def part(
        self, name: str, scenario: "Scenario", compute: "Callable[[Scenario], pd.DataFrame]"
    ) -> "pd.DataFrame":
        """A table of numbers and words, computed once for this request and then read back.

        It is computed anew if the scenario's preset, or a file that it names, has changed.
        """
        import pandas as pd

        from skygossip.inputs import fingerprint

        slug = re.sub(r"[^\w.=]+", "-", name)
        digest = hashlib.sha256(json.dumps(fingerprint(scenario)).encode()).hexdigest()[:8]
        path = self.folder / PARTS / self.fingerprint / f"{slug}_{digest}.csv"
        if not path.exists():
            self.say(name)
            table = compute(scenario)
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
