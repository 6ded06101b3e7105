"""Opens a run folder. Tables are read when first used, and nothing is unpickled."""

import json
import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from bridge.errors import InputError
from skygossip import folder as layout
from skygossip.loading import read_scenario
from skygossip.paths import in_full
from skygossip.scenario import Scenario
from skygossip.tables import read_table

if TYPE_CHECKING:
    import pandas as pd
    import torch

    from skygossip.report.figures import Figures
    from skygossip.studies.result import StudyResult
    from skygossip.theory.mixing import Mixing


class Illustrated:
    """What a run's and a study's result share: the report's figures, also in a notebook."""

    folder: Path

    @cached_property
    def figures(self) -> "Figures":
        """Those of the report, by name."""
        from skygossip.report.exporting import page_of
        from skygossip.report.figures import Figures

        return Figures(page_of(cast("Result | StudyResult", self)))

    def _repr_html_(self) -> str:
        return self.figures._repr_html_()


def _table(name: str) -> "cached_property[pd.DataFrame]":
    def read(run: "Result") -> "pd.DataFrame":
        is_complete = run.summary["status"] == "complete"
        return read_table(run.folder, name, run.summary["names"], is_complete=is_complete)

    return cached_property(read)


class Result(Illustrated):
    """A run, whole or as far as it got: `summary["status"]` says which."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = in_full(folder)
        path = self.folder / layout.SUMMARY
        try:
            self.summary: dict[str, Any] = json.loads(path.read_bytes())
            is_newer = self.summary["format_version"] > layout.FORMAT_VERSION
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise InputError(f"{folder} is not a run folder: {path.name}: {error}") from None
        if is_newer:
            raise InputError(f"{folder} was written by a newer Skygossip. Upgrade to open it.")

    def __repr__(self) -> str:
        return f"<Result {self.folder}: {self.summary['status']}>"

    @cached_property
    def scenario(self) -> Scenario:
        return read_scenario(self.folder / layout.SCENARIO, {})

    rounds = _table("rounds")
    transfers = _table("transfers")
    merges = _table("merges")
    swarm = _table("swarm")
    chunks = _table("chunks")
    sightings = _table("sightings")
    contacts = _table("contacts")
    trajectories = _table("trajectories")
    outages = _table("outages")
    shards = _table("shards")
    energy = _table("energy")
    switches = _table("switches")
    meters = _table("meters")

    @cached_property
    def spells(self) -> "pd.DataFrame":
        """The stretches of rounds in which a UAV was inaccessible."""
        from skygossip.theory.spells import spells_of

        return spells_of(self.rounds)

    @cached_property
    def mixing(self) -> "Mixing":
        """The mixing matrix that each round delivered, and their spectral gaps."""
        from skygossip.theory.mixing import Mixing

        return Mixing(self)

    def weights(self, uav: int | str) -> "dict[str, torch.Tensor]":
        """The final model of the UAV that the tables call so, for `load_state_dict`."""
        from safetensors.torch import load_file

        names = self.summary["names"] or list(map(str, range(self.summary["uavs"])))
        if (
            str(uav) in names
            and (path := layout.model_path(self.folder, names.index(str(uav)))).exists()
        ):
            return load_file(path)
        raise InputError(f"{self.folder} holds no model of UAV {uav}")


def load(folder: str | os.PathLike[str]) -> "Result | StudyResult":
    """Opens the run or the study in `folder`."""
    from skygossip.studies.folder import is_study

    if is_study(folder):
        from skygossip.studies.result import StudyResult

        return StudyResult(folder)
    return Result(folder)
