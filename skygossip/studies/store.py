"""A sweep's hold on its folder. Results that leave the study are set aside, never deleted."""

import contextlib
import itertools
import shutil
from collections.abc import Iterator
from pathlib import Path

from bridge.errors import InputError
from skygossip.folder import CHECKPOINT, LOCK, SCENARIO, TABLES, hold
from skygossip.inputs import version
from skygossip.studies import folder as layout
from skygossip.studies.jobs import Outcome
from skygossip.studies.plan import Plan, Run

RUN_FILES = (SCENARIO, *(f"{table}.csv" for table in TABLES))
DRAFT_DIGITS = 16
LEFT_BY_A_START = {LOCK, f".{layout.MANIFEST}", ".DS_Store"}


class Store:
    def __init__(self, folder: Path, plan: Plan) -> None:
        """Refuses a folder that holds something else, but creates and moves nothing."""
        self.folder, self._plan = folder, plan
        self._manifest = _manifest_of(plan)
        self.finished: dict[Run, Path] = {}
        """Where the runs lie that need not be made again."""
        self.set_aside: Path | None = None
        self._survey()

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        """Leaves only the study's own runs in place. Of two sweeps at once, one is refused."""
        with hold(self.folder, "study"):
            try:
                self._survey()
                self._arrange()
            except OSError as error:
                raise InputError(f"{self.folder}: can't be the study's folder: {error}") from None
            try:
                yield
            finally:
                self._drop_useless_drafts()

    def draft_of(self, run: Run) -> Path:
        """Where a run is written. It gets its place in one step, once it has ended."""
        return self.folder / layout.UNFINISHED / run.fingerprint[:DRAFT_DIGITS] / run.folder

    def keep(self, run: Run, outcome: Outcome) -> None:
        draft = self.draft_of(run)
        draft.mkdir(parents=True, exist_ok=True)
        if outcome.output:
            (draft / layout.OUTPUT).write_text(outcome.output, "utf-8")
        opened = {one: self._plan.digests.at_first(Path(one)) for one in outcome.opened}
        stamp = layout.Stamp(run.fingerprint, "complete", None, opened)
        if outcome.error is not None:
            stamp.status, stamp.error = "failed", outcome.error
        layout.write_json(draft / layout.STAMP, stamp)
        draft.rename(self.folder / run.folder)
        if outcome.error is None:
            self.finished[run] = self.folder / run.folder

    def _survey(self) -> None:
        try:
            names = {one.name for one in self.folder.iterdir()} if self.folder.exists() else set()
        except OSError as error:
            raise InputError(f"{self.folder}: can't be the study's folder: {error}") from None
        if not names - LEFT_BY_A_START:
            return
        if layout.MANIFEST not in names:
            raise InputError(f"{self.folder}: this folder is not empty. Choose another.")
        earlier, runs = layout.read_manifest(self.folder), self._plan.runs
        wanted = {run.fingerprint for run in runs}
        is_related = any(wanted.intersection(arm.fingerprints) for arm in earlier.arms)
        if (name := earlier.study.get("name")) != self._plan.study.name and not is_related:
            raise InputError(f"{self.folder}: the study {name!r} is there. Choose another folder.")
        usable = {
            place: stamp.fingerprint
            for place in (*self._stamped("*"), *self._stamped(f"{layout.SUPERSEDED}/*/*"))
            if (stamp := layout.read_stamp(place))
            and stamp.fingerprint in wanted
            and self._still_holds(stamp, place)
        }
        self.finished = {
            run: place
            for run in runs
            if usable.get(place := self.folder / run.folder) == run.fingerprint
        }
        # An arm may have been renamed, or a change undone.
        in_place = set(self.finished.values())
        spare = {mark: place for place, mark in usable.items() if place not in in_place}
        for run in runs:
            if run not in self.finished and run.fingerprint in spare:
                self.finished[run] = spare.pop(run.fingerprint)

    def _stamped(self, pattern: str) -> list[Path]:
        return sorted(path.parent for path in self.folder.glob(f"{pattern}/{layout.STAMP}"))

    def _still_holds(self, stamp: layout.Stamp, place: Path) -> bool:
        digest_of = self._plan.digests.at_first
        return (
            stamp.status == "complete"
            and all(digest_of(Path(one)) == was for one, was in stamp.opened.items())
            and all((place / name).exists() for name in RUN_FILES)
            and layout.read_summary(place) is not None
        )

    def _drop_useless_drafts(self) -> None:
        """A run that is still due can go on from its checkpoint."""
        due = {self.draft_of(run) for run in self._plan.runs if run not in self.finished}
        drafts = self.folder / layout.UNFINISHED
        useful = {one.parent for one in drafts.glob(f"*/*/{CHECKPOINT}") if one.parent in due}
        for useless in set(drafts.glob("*/*")) - useful if useful else [drafts]:
            shutil.rmtree(useless, ignore_errors=True)

    def _arrange(self) -> None:
        self._drop_useless_drafts()
        homes = {run: self.folder / run.folder for run in self._plan.runs}
        listed = layout.read_manifest(self.folder).arms if layout.is_study(self.folder) else []
        ours = {name for arm in listed for name in arm.folders} | {run.folder for run in homes}
        staying = {home for run, home in homes.items() if self.finished.get(run) == home}
        leaving = [one for one in self.folder.iterdir() if one.name in ours and one not in staying]
        moved = self._move_aside(leaving) if leaving else {}
        layout.write_json(self.folder / layout.MANIFEST, self._manifest)
        for run, place in self.finished.items():
            if place not in staying:
                self.finished[run] = moved.get(place, place).rename(homes[run])

    def _move_aside(self, leaving: list[Path]) -> dict[Path, Path]:
        """With the definition and the tables that they were part of."""
        places = (self.folder / layout.SUPERSEDED / str(number) for number in itertools.count(1))
        self.set_aside = aside = next(place for place in places if not place.exists())
        aside.mkdir(parents=True)
        shutil.copy(self.folder / layout.MANIFEST, aside)
        tables = filter(Path.exists, (self.folder / name for name in layout.DERIVED))
        return {one: one.rename(aside / one.name) for one in (*tables, *leaving)}


def _manifest_of(plan: Plan) -> layout.Manifest:
    arms: dict[str, layout.ListedArm] = {}
    for run in plan.runs:
        if run.arm.name not in arms:
            arms[run.arm.name] = layout.ListedArm(run.arm.name, plan.values(run), [], [])
        arms[run.arm.name].folders.append(run.folder)
        arms[run.arm.name].fingerprints.append(run.fingerprint)
    seeds = list(dict.fromkeys(run.scenario.seed for run in plan.runs))
    study = plan.study.to_table() | {"seeds": seeds}
    return layout.Manifest(layout.FORMAT_VERSION, version(), study, list(arms.values()))
