"""Opens a study's folder. Its tables are worked out from the runs that are there."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from bridge.errors import InputError, suggest
from skygossip.paths import in_full
from skygossip.result import Illustrated, Result
from skygossip.studies import folder as layout
from skygossip.studies import statistics
from skygossip.studies.definition import Arm, Study, as_text
from skygossip.studies.metrics import METRICS, measure

STATUSES = ("complete", "failed", "missing")


class StudyResult(Illustrated):
    """A study, whole or as far as it got: `counts` says which."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = in_full(folder)
        manifest = layout.read_manifest(self.folder)
        self.version, self._listed = manifest.version, manifest.arms
        try:
            self.study = Study(**manifest.study)
        except (InputError, TypeError) as error:
            raise InputError(f"{folder}: {layout.MANIFEST} was edited: {error}") from None
        self.arms: list[Arm] = self.study.expand()
        self.seeds = list(self.study.seeds or ())
        sizes = [(arm.name, len(arm.folders), len(arm.fingerprints)) for arm in self._listed]
        if sizes != [(arm.name, len(self.seeds), len(self.seeds)) for arm in self.arms] or any(
            Path(name).name != name for arm in self._listed for name in arm.folders
        ):
            raise InputError(f"{folder}: {layout.MANIFEST} was edited")

    def __repr__(self) -> str:
        counts = self.results.status.value_counts()
        return f"<StudyResult {self.folder}: {', '.join(f'{n} {s}' for s, n in counts.items())}>"

    @cached_property
    def results(self) -> pd.DataFrame:
        """A row for each run, by arm and then seed. Only a complete run has metrics."""
        rows = [
            {"arm": arm.name, "seed": seed, **_cells(arm), "folder": name}
            | self._ending(self.folder / name, fingerprint)
            for arm in self._listed
            for seed, name, fingerprint in zip(
                self.seeds, arm.folders, arm.fingerprints, strict=True
            )
        ]
        columns = ["arm", "seed", *self.study.varied, "status", "folder", *METRICS]
        table = pd.DataFrame(rows, columns=[*columns, "events_digest", "error"])
        return table.astype(dict.fromkeys(METRICS, "float64") | {"error": "str"})

    @cached_property
    def counts(self) -> pd.DataFrame:
        """A row for each arm: its varied keys, and how its runs ended."""
        results = self.results
        tallies = {status: results.status == status for status in STATUSES}
        tallies |= {"never_reached": results.target_reached == 0}
        by_arm = pd.DataFrame(tallies).groupby(results.arm, sort=False).sum().reset_index()
        arms = results.drop_duplicates("arm")[["arm", *self.study.varied]]
        return arms.assign(seeds=len(self.seeds)).merge(by_arm, on="arm")

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each arm and metric: `n` runs' `mean` and `sd`, within `low` and `high`."""
        return statistics.summarise(self.results, self.counts)

    @cached_property
    def differences(self) -> pd.DataFrame:
        """As `summary`, for an `arm` less the `baseline` that has the first level of `factor`."""
        return statistics.differences(self.results, statistics.pairs_of(self.arms))

    def difference(self, arm: str, baseline: str) -> pd.DataFrame:
        """The same for any two arms, by metric."""
        pair = statistics.Pair(self._arm(arm).name, self._arm(baseline).name, "")
        table = statistics.differences(self.results, [pair])
        return table.drop(columns="factor").set_index("metric")

    def run(self, arm: str, seed: int) -> Result:
        if seed not in self.seeds:
            raise InputError(f"{self.folder} has no seed {seed}")
        return Result(self.folder / self._arm(arm).folders[self.seeds.index(seed)])

    def runs(self, arm: str) -> list[Result]:
        """The arm's complete runs, in the order of the seeds."""
        rows = self.results[self.results.arm == self._arm(arm).name]
        return [Result(self.folder / name) for name in rows.folder[rows.status == "complete"]]

    def _arm(self, name: str) -> layout.ListedArm:
        arms = {arm.name: arm for arm in self._listed}
        if name not in arms:
            raise InputError(f"{self.folder} has no arm {name!r}. {suggest(name, arms)}")
        return arms[name]

    def _ending(self, folder: Path, fingerprint: str) -> dict[str, Any]:
        stamp = layout.read_stamp(folder)
        if stamp is None or stamp.fingerprint != fingerprint:
            return {"status": "missing"}
        if stamp.status == "failed":
            return {"status": "failed", "error": stamp.error}
        if (summary := layout.read_summary(folder)) is None:
            return {"status": "missing"}
        try:
            digest = summary["events_digest"]
            return {"status": "complete", **measure(summary), "events_digest": digest}
        except (LookupError, TypeError, ValueError, AttributeError):
            raise InputError(f"{folder}: its summary was edited") from None


def _cells(arm: layout.ListedArm) -> dict[str, Any]:
    """Lists become text, so that the frames can be grouped by any key."""
    return {
        key: as_text(value) if isinstance(value, list | dict) else value
        for key, value in arm.values.items()
    }
