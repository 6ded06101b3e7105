"""What the simulation needs to know of the model and the data, without training."""

from dataclasses import asdict
from pathlib import Path

from gl_agent.learner.cost import Cost, CostCache
from gl_agent.learner.data.dataset import Dataset, open_dataset
from gl_agent.learner.data.shards import Shards
from gl_agent.learner.problems import open_problem
from gl_agent.learner.settings import TrainSettings
from gl_agent.tasks import Workload


def describe(settings: TrainSettings, *, seed: int, uavs: int) -> Workload:
    """Imports torch only the first time that it meets a model."""
    if settings.problem:
        return open_problem(settings, seed=seed, uavs=uavs).workload
    settings = settings.with_paths_from(Path.cwd())
    dataset = open_dataset(settings)
    shards = Shards(dataset, settings, seed=seed, uavs=uavs)
    model = (settings.model, dataset.shape, dataset.classes)
    if (cost := CostCache(*model).read()) is None:
        from gl_agent.learner.survey import survey

        cost = survey(*model).cost
    return workload_of(cost, dataset, shards)


def workload_of(cost: Cost, dataset: Dataset, shards: Shards) -> Workload:
    return Workload(
        **asdict(cost), test_samples=len(dataset.test), class_counts=shards.class_counts
    )
