"""The first paper's swarm as studies, and what the experiments on flying swarms share."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bridge.errors import InputError
from bridge.streams import stream
from skygossip.papers.bench import PARTS, Bench
from skygossip.papers.catalogue import Learning
from skygossip.scenario import Scenario
from skygossip.studies.definition import Study

RESNET_BYTES, ROUND_S = 44_700_000, 120
A100_GFLOPS = 19_500
INTERVALS = "± is half the 95% interval over seeds"


def study_of(
    name: str,
    options: Learning,
    bench: Bench,
    arms: Mapping[str, Mapping[str, Any]],
    common: Mapping[str, Any] | None = None,
) -> Study:
    """Each arm on each engine, under the name that `arm_on` gives."""
    refuse_varied(bench, {"train.problem"}.union(*arms.values()))
    preset = "paper" if bench.is_full else "quickstart"
    stand_in = {"gossip.round_s": ROUND_S, "gossip.payload_bytes": RESNET_BYTES}
    changes = {**({} if bench.is_full else stand_in), **(common or {}), **bench.changes}
    if options.images_per_uav:
        refuse_varied(bench, {"train.train_samples"})
        changes = _with_images(options.images_per_uav, preset, changes, bench)
    grid = {"network.engine": options.engines}
    return Study(preset, options.seeds, changes, grid, arms, name)


def arm_on(arm: str, engine: str) -> str:
    return f"{arm}, engine={engine}"


def refuse_varied(bench: Bench, keys: Iterable[str]) -> None:
    if "network.engine" in bench.changes:
        raise InputError("network.engine: choose with --set engines=... here")
    if both := bench.changes.keys() & set(keys):
        raise InputError(f"{min(both)}: this experiment decides that key itself")


def shown(samples: ArrayLike, *, signed: bool = False) -> str:
    """The mean over seeds ± half its 95% interval."""
    from skygossip.studies.digest import with_margin
    from skygossip.studies.statistics import estimates

    found = estimates(np.asarray(samples, np.float64)[None])
    mean, high = found["mean"].item(), found["high"].item()
    return with_margin(mean, high - mean, signed=signed)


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
