"""Opens a run folder. Tables are read when first used, and nothing is unpickled."""

import json
import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bridge.errors import InputError
from skygossip import folder as layout
from skygossip.loading import read_scenario
from skygossip.scenario import Scenario
from skygossip.tables import read_table

if TYPE_CHECKING:
    import pandas as pd
    import torch

    from skygossip.report.figures import Figures
    from skygossip.studies.result import StudyResult
    from skygossip.theory.mixing import Mixing


class Result:
    """A run, whole or as far as it got: `summary["status"]` says which."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).expanduser().absolute()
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

    def _repr_html_(self) -> str:
        return self.figures._repr_html_()

    @cached_property
    def figures(self) -> "Figures":
        """Those of the report, by name."""
        from skygossip.report.exporting import figures_of

        return figures_of(self)

    @cached_property
    def scenario(self) -> Scenario:
        return read_scenario(self.folder / layout.SCENARIO, {})

    @cached_property
    def rounds(self) -> "pd.DataFrame":
        return self._table("rounds")

    @cached_property
    def transfers(self) -> "pd.DataFrame":
        return self._table("transfers")

    @cached_property
    def merges(self) -> "pd.DataFrame":
        return self._table("merges")

    @cached_property
    def swarm(self) -> "pd.DataFrame":
        return self._table("swarm")

    @cached_property
    def chunks(self) -> "pd.DataFrame":
        return self._table("chunks")

    @cached_property
    def sightings(self) -> "pd.DataFrame":
        return self._table("sightings")

    @cached_property
    def contacts(self) -> "pd.DataFrame":
        return self._table("contacts")

    @cached_property
    def trajectories(self) -> "pd.DataFrame":
        return self._table("trajectories")

    @cached_property
    def outages(self) -> "pd.DataFrame":
        return self._table("outages")

    @cached_property
    def shards(self) -> "pd.DataFrame":
        return self._table("shards")

    @cached_property
    def energy(self) -> "pd.DataFrame":
        return self._table("energy")

    @cached_property
    def switches(self) -> "pd.DataFrame":
        return self._table("switches")

    @cached_property
    def meters(self) -> "pd.DataFrame":
        return self._table("meters")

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

    def _table(self, name: str) -> "pd.DataFrame":
        is_complete = self.summary["status"] == "complete"
        return read_table(self.folder, name, self.summary["names"], is_complete=is_complete)


def load(folder: str | os.PathLike[str]) -> "Result | StudyResult":
    """Opens the run or the study in `folder`."""
    from skygossip.studies.folder import is_study

    if is_study(folder):
        from skygossip.studies.result import StudyResult

        return StudyResult(folder)
    return Result(folder)
