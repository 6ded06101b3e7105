"""Turns a study into its runs, and says which are the same and which can share a network."""

import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bridge.errors import InputError
from skygossip import inputs, schema
from skygossip.loading import load_scenario
from skygossip.scenario import Scenario
from skygossip.studies.definition import Arm, Study

SLUG_LENGTH = 60
CHANGE_NO_RESULT: dict[str, Any] = {"run": True, "train": {"threads"}}
LEAVE_THE_TRAFFIC_ALONE = {"mixing", "staleness_decay", "global_momentum"}


@dataclass(frozen=True, eq=False)
class Run:
    arm: Arm
    scenario: Scenario
    folder: str
    files: tuple[Path, ...]
    contents: dict[str, str]
    fingerprint: str
    """Of its settings, its files' contents and Skygossip's version."""
    network: str | None
    """Runs with the same one are likely to have the same traffic. A replay makes sure."""


@dataclass(frozen=True)
class Plan:
    study: Study
    runs: list[Run]
    digests: inputs.Digests

    def change(self, run: Run, opened: Iterable[str] = ()) -> str | None:
        """Why the run would no longer be the planned one. `opened` is what its code has read."""
        try:
            now = inputs.contents_of(run.scenario, self.digests)
        except (OSError, InputError) as error:
            return f"its files changed during the sweep: {error}"
        edits = [inputs.difference(run.contents, now)] + [
            f"{one} is not the same"
            for one in map(Path, opened)
            if self.digests.at_first(one) != self.digests.now(one)
        ]
        return next((f"its files changed during the sweep: {one}" for one in edits if one), None)

    def values(self, run: Run) -> dict[str, Any]:
        """The varied keys, also those that this arm leaves as they are."""
        table = run.scenario.model_dump(mode="json")
        values: dict[str, Any] = {}
        for key in self.study.varied:
            values[key] = table
            for name in key.split("."):
                values[key] = (values[key] or {}).get(name)
        return values


def plan(study: Study) -> Plan:
    """Validates every arm's settings, and finds its files."""
    digests, runs = inputs.Digests(), []
    for arm in study.expand():
        scenario = _scenario_of(study, arm)
        try:
            files = tuple(inputs.named_files(scenario))
            contents = inputs.contents_of(scenario, digests)
        except OSError as error:
            raise refusal(study, arm, error) from None
        settings = scenario.model_dump(exclude=CHANGE_NO_RESULT | {"seed": True})
        alike, traffic = _digest(settings, contents, inputs.version()), _traffic(scenario)
        for seed in study.seeds or [scenario.seed]:
            seeded = scenario.model_copy(update={"seed": seed})
            folder, network = f"{_slug(arm.name)}-seed-{seed}", traffic and f"{traffic}-{seed}"
            runs.append(Run(arm, seeded, folder, files, contents, _digest(alike, seed), network))
    return Plan(study, runs, digests)


def refusal(study: Study, arm: Arm, reason: object) -> InputError:
    where = [str(study.file)] * bool(study.file) + [f"arm {arm.name!r}"] * bool(arm.levels)
    return InputError(": ".join([*where, str(reason)]))


def _scenario_of(study: Study, arm: Arm) -> Scenario:
    folder = study.file.parent if study.file else Path()
    try:
        return load_scenario(study.scenario, {**study.set, **arm.changes}, folder)
    except InputError as error:
        raise refusal(study, arm, error) from None


def _traffic(scenario: Scenario) -> str | None:
    """`ideal` costs less than reading its recording, and a replay would write no pcap."""
    if scenario.network.engine == "ideal" or scenario.network.pcap:
        return None
    keys = ["uavs", "mobility", "network", "outage"]
    if not scenario.gossip.payload_bytes:
        keys += ["train.problem", "train.model", "train.dataset", "train.image_px"]
    if scenario.energy.battery_wh:
        keys += ["energy", "compute"]
    gossip = scenario.gossip.model_dump(exclude=LEAVE_THE_TRAFFIC_ALONE)
    return _digest(gossip, [repr(schema.value_at(scenario, key)) for key in keys])


def _slug(name: str) -> str:
    """A folder's name on any file system. Where that loses anything, a digest tells it apart."""
    slug = re.sub(r"[^a-z0-9]+", "-", name.lower())[:SLUG_LENGTH].strip("-")
    return slug if slug == name else f"{slug}_{_digest(name)[:8]}"


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
