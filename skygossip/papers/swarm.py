"""The first paper's swarm as a study."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bridge.streams import stream
from skygossip.papers.bench import PARTS, Bench
from skygossip.papers.catalogue import Learning
from skygossip.scenario import Scenario
from skygossip.studies.definition import Study

RESNET_ON_AIR = {"gossip.round_s": 120, "gossip.payload_bytes": 44_700_000}
"""The traffic of the `paper` preset, for a smaller model."""
A100_GFLOPS = 19_500


def study_of(
    name: str,
    options: Learning,
    bench: Bench,
    arms: Mapping[str, Mapping[str, Any]],
    common: Mapping[str, Any] | None = None,
) -> Study:
    """Each arm on each engine, under the name that `arm_on` gives."""
    bench.refuse({"train.problem"}.union(*arms.values()))
    preset = "paper" if bench.is_full else "quickstart"
    changes = {**({} if bench.is_full else RESNET_ON_AIR), **(common or {}), **bench.changes}
    if options.images_per_uav:
        bench.refuse({"train.train_samples"})
        changes = _with_images(options.images_per_uav, preset, changes, bench)
    grid = {"network.engine": options.engines}
    return Study(preset, options.seeds, changes, grid, arms, name)


def arm_on(arm: str, engine: str) -> str:
    return f"{arm}, engine={engine}"


def _with_images(each: int, preset: str, changes: dict[str, Any], bench: Bench) -> dict[str, Any]:
    """The board becomes the paper's GPU, or training on so many could outlast a round."""
    from gl_agent.learner import memory
    from gl_agent.learner.data.dataset import open_dataset

    scenario = Scenario.load(preset, changes)
    train, wanted = scenario.train, each * scenario.uavs
    keys = {"train.train_samples": wanted, "compute.peak_gflops": A100_GFLOPS, **changes}
    data = open_dataset(train.model_copy(update={"train_samples": None, "test_samples": None}))
    if wanted <= len(data.train):
        return keys
    needed = data.input_bytes * wanted // len(data.train)
    memory.require(needed, "images_per_uav", f"{wanted:,} samples", "Ask for fewer.")
    picks = np.resize(stream(0, "repeats").permutation(len(data.train)), wanted)
    path = bench.folder / PARTS / "repeated.npz"
    path.parent.mkdir(exist_ok=True)
    np.savez(
        path,
        x_train=data.train.read_all()[picks],
        y_train=data.train.labels[picks],
        x_test=data.test.read_all(),
        y_test=data.test.labels,
    )
    keys.pop("train.image_px", None)  # They have been scaled.
    return keys | {"train.dataset": str(path)}
