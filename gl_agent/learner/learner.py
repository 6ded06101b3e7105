"""Executes the agents' tasks."""

import math
import timeit
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import safetensors.numpy
import torch

from bridge.errors import InputError, RunError
from gl_agent.learner import coding, memory, mixing, packing
from gl_agent.learner.backend import Labelled, Lesson
from gl_agent.learner.choice import choose_backend
from gl_agent.learner.data.dataset import open_dataset
from gl_agent.learner.data.shards import Shards
from gl_agent.learner.device import Graphed, capacity_bytes, choose_device, repeatable
from gl_agent.learner.randomness import seed_for
from gl_agent.learner.settings import TrainSettings
from gl_agent.learner.sgd import Sgd
from gl_agent.learner.sizing import cut, size_groups
from gl_agent.learner.state import State
from gl_agent.learner.survey import survey
from gl_agent.learner.workers import Pulse, Workers, one_thread
from gl_agent.learner.workload import workload_of
from gl_agent.spread import Moments, Row
from gl_agent.stages import stages
from gl_agent.tasks import Combine, Encode, Evaluate, Initialise, Merge, Task, Train, Trim, Version

_LIBRARY_BYTES = 850_000_000  # Python with torch loaded
_BOOKKEEPING_S = 25e-6  # for a UAV's tasks of one round, whatever its model
_MERGED_BYTES_PER_JOB = 32 << 20  # below this, threads only contend for the interpreter

_Sharers = tuple[State, list[Version]]


class Learner:
    def __init__(
        self,
        settings: TrainSettings,
        *,
        seed: int,
        uavs: int,
        rounds: int,
        spare_cores: int,
        pooled: bool = False,
        hosted: int | None = None,
    ) -> None:
        """If `pooled`, UAV 0 holds all the data, and each step takes a batch for every UAV.

        `hosted` counts the UAVs that this learner trains, if others train the rest.
        """
        self._settings = settings = settings.with_paths_from(Path.cwd())
        self._seed, self._rounds = seed, rounds
        self._pulse = Pulse()
        self._device = choose_device(settings)
        self.device = str(self._device)
        self.dataset = dataset = open_dataset(settings)
        self.shards = Shards(dataset, settings, seed=seed, uavs=uavs)
        with one_thread(), torch.inference_mode(False):
            self._model = model = survey(settings.model, dataset.shape, dataset.classes)
            self.workload = workload_of(model.cost, dataset, self.shards)
            if pooled:
                self._settings = settings.model_copy(
                    update={"batch_size": settings.batch_size * uavs}
                )
                uavs, self.shards = 1, Shards(dataset, settings, seed=seed, uavs=1)
            self._hosted = min(hosted or uavs, uavs)
            self._batch = min(self._settings.batch_size, max(self.shards.sizes))
            self._sizes = self._usable_sizes()
            threads = self._threads_that_fit(settings.threads or spare_cores)
            self._backend, self.why_not_batched = choose_backend(
                model, settings, self._batch, threads, self._pulse.tick
            )
            self.batched = self.why_not_batched is None
            self._sizing = size_groups(
                model, self._backend.calls, dataset, self._batch, self._hosted, self._device
            )
            self._train, self._test = (
                Labelled(*(torch.from_numpy(a).to(self._device) for a in (inputs, part.labels)))
                for inputs, part in zip(
                    dataset.standardised(), (dataset.train, dataset.test), strict=True
                )
            )
            self._first = self._fresh_state()
            if settings.init == "independent" and torch.equal(
                self._first.weights, self._fresh_state(0).weights
            ):
                raise InputError(
                    f'train.init: it is "independent", but {settings.model} always gives the same '
                    "weights. Does it seed torch itself, or load them from a file?"
                )
        self.take_off: Moments | None = None
        """Of the UAVs' first models, once they are made."""
        self.optimum: Row | None = None
        """The weights that solve the task, where they are known."""
        self._workers = Workers(threads)

    @property
    def steps(self) -> int:
        """Rises with every small unit of work."""
        return self._pulse.steps

    def cancel(self) -> None:
        """Makes `execute` raise at its next step, now and from now on."""
        self._pulse.cancelled = True

    def execute(self, tasks: list[Task]) -> None:
        """Runs the tasks, whose inputs come from earlier in the list or from earlier lists."""
        for stage in stages(tasks):
            self.execute_stage(stage)

    def execute_stage(self, stage: list[Any]) -> None:
        work, groups = self._plan(stage)
        stage.clear()
        self._run(work, groups)

    def moments(self, groups: list[list[Version]]) -> list[Moments | None]:
        """None for a group that is empty."""
        found: list[Moments | None] = [None] * len(groups)

        def measure(at: int) -> None:
            found[at] = mixing.moments([model.state.weights for model in groups[at]])

        self._run(measure, [at for at, group in enumerate(groups) if group])
        return found

    def state_dict(self, version: Version) -> dict[str, torch.Tensor]:
        """A copy of the model, as the factory's own module names and shapes it."""
        layout = self._backend.layout
        slots = layout.views(version.state)
        dense = torch.contiguous_format
        return {
            key: slots[slot].to("cpu", memory_format=dense, copy=True)
            for key, slot in layout.saved.items()
        }

    def model_file(self, version: Version) -> bytes:
        arrays = {key: tensor.numpy() for key, tensor in self.state_dict(version).items()}
        return safetensors.numpy.save(arrays)

    def pack(self, version: Version) -> bytes:
        return packing.pack(version.state)

    def unpack(self, packed: bytes, accuracy: float | None) -> State:
        return packing.unpack(packed, self._device, accuracy)

    def estimate_bytes(self) -> int:
        """The likely peak, with each UAV's model held as sent, merged and trained, and slack."""
        copies = 6 if self._settings.momentum else 4
        working = self._workers.threads * self._sizing.working_bytes
        return _LIBRARY_BYTES + self.dataset.input_bytes + copies * self._swarm_bytes() + working

    def estimate_round_s(self) -> float:
        """The likely wall time of a round, scaled up from a few steps of one group."""
        seconds: list[float] = []
        self._run(lambda timing: seconds.append(timing()), [self._time_round])
        return seconds[0] + len(self._sizes) * _BOOKKEEPING_S

    def _run(self, work: Callable[[Any], None], jobs: list[Any]) -> None:
        try:
            with repeatable(self._device):
                self._workers.run(work, jobs)
        except RunError:
            raise
        except (Exception, SystemExit) as error:
            raise RunError(self._model.factory.explain(error, "training")) from error

    def _usable_sizes(self) -> list[int]:
        batch = self._settings.batch_size
        if batch < self.workload.smallest_batch:
            raise InputError(
                f"train.batch_size: {self._settings.model} cannot train on one sample at a time."
            )
        return [self.workload.epoch_samples(size, batch) for size in self.shards.sizes]

    def _swarm_bytes(self) -> int:
        return self._hosted * self.workload.model_bytes

    def _threads_that_fit(self, wanted: int) -> int:
        """Refuses a run that cannot fit even on one thread."""
        capacity, uavs = capacity_bytes(self._device), self._hosted
        held = (
            self.dataset.input_bytes + (3 if self._settings.momentum else 2) * self._swarm_bytes()
        )
        swarm = f"{uavs:,} UAVs' models of {self.workload.model_bytes / 1e6:,.1f} MB"
        memory.require(held, "train.model", swarm, "Use fewer UAVs or a smaller model.", capacity)
        step = self._batch * self._model.activation_bytes + 3 * self.workload.model_bytes
        batch = f"training on {self._batch:,} samples at once"
        memory.require(held + step, "train.batch_size", batch, "Use smaller batches.", capacity)
        if self._device.type == "cuda":
            return 1
        return max(1, min(wanted, uavs, (capacity - held) // (4 * step)))

    def _plan(self, stage: list[Any]) -> tuple[Callable[[Any], None], list[Any]]:
        """What to do for a stage, and the groups to do it for."""
        match stage[0]:
            case Initialise():
                # One job, since every module draws from the one global generator.
                return self._initialise, [stage.copy()]
            case Train():
                return self._train_group, self._training_groups(stage)
            case Evaluate():
                return self._evaluate, self._evaluation_groups(stage)
            case _:
                most = max(1, _MERGED_BYTES_PER_JOB // self.workload.model_bytes)
                return self._merge if isinstance(stage[0], Merge) else self._each, cut(stage, most)

    def _fresh_state(self, *uav: int) -> State:
        seed = seed_for(self._seed, "weights", *uav)
        return self._backend.layout.read(self._model.factory.build(seed).to(self._device))

    def _initialise(self, tasks: list[Initialise]) -> None:
        shared = self._settings.init == "shared"
        for task in tasks:
            self._pulse.tick()
            task.result.state = self._first if shared else self._fresh_state(task.uav)
        if rows := [task.result.state.weights for task in tasks if task.uav < len(self._sizes)]:
            self.take_off = mixing.moments(rows)

    def _merge(self, tasks: list[Merge]) -> None:
        self._pulse.tick()
        mixing.merge(tasks, keep_momentum=self._settings.momentum_at_merge == "keep")

    def _each(self, tasks: list[Combine | Encode | Trim]) -> None:
        for task in tasks:
            self._pulse.tick()
            if isinstance(task, Combine):
                mixing.combine(task)
            elif isinstance(task, Encode):
                coding.encode(task, self._seed)
            else:
                coding.trim(task)

    def _training_groups(self, tasks: list[Train]) -> list[list[Train]]:
        at_rate = defaultdict(list)
        for task in sorted(tasks, key=lambda task: (-self._sizes[task.uav], task.uav)):
            if self._sizes[task.uav] and self._settings.local_epochs:
                at_rate[self._settings.lr_at(task.round, self._rounds)].append(task)
            else:
                task.result.state = task.start.state
        most = self._sizing.trained_together
        return [group for alike in at_rate.values() for group in cut(alike, most)]

    def _lesson(self, tasks: list[Train]) -> Lesson:
        settings = self._settings

        def seed(place: int) -> int:
            task = tasks[place]
            return seed_for(self._seed, "dropout", task.uav, task.count)

        lr = settings.lr_at(tasks[0].round, self._rounds)
        corrections = None
        if any(task.correction for task in tasks):
            none = torch.zeros_like(self._first.weights)
            rows = [t.correction.state.weights.float() if t.correction else none for t in tasks]
            corrections = torch.stack(rows)
        return Lesson(
            samples=self._train,
            starts=[task.start.state for task in tasks],
            orders=self.shards.orders([t.uav for t in tasks], [t.count for t in tasks]),
            sizes=[self._sizes[task.uav] for task in tasks],
            batch_size=self._batch,
            sgd=Sgd(lr, settings.momentum, settings.weight_decay),
            seed=seed,
            mixed_precision=settings.mixed_precision,
            accelerate=Graphed if settings.cuda_graphs and self._device.type == "cuda" else None,
            corrections=corrections,
        )

    def _train_group(self, tasks: list[Train]) -> None:
        states, losses = self._backend.train(self._lesson(tasks))
        # A sum is not finite if any term is not, and costs less than testing each.
        sums = torch.stack([state.weights.sum() for state in states])
        for task, state, loss, total in zip(
            tasks, states, losses.tolist(), sums.tolist(), strict=True
        ):
            if not math.isfinite(loss + total):
                raise RunError(
                    f"The model of UAV {task.uav} diverged in round {task.round}: its loss or "
                    f"weights are no longer finite. Lower train.lr (now {self._settings.lr:g})."
                )
            task.result.state = state
            task.result.loss = loss / (self._sizes[task.uav] * self._settings.local_epochs)

    def _evaluation_groups(self, tasks: list[Evaluate]) -> list[list[_Sharers]]:
        sharers = defaultdict(list)
        for task in tasks:
            task.model.accuracy = task.model.state.accuracy
            if task.model.accuracy is None:
                sharers[task.model.state].append(task.model)
        return cut(list(sharers.items()), self._sizing.evaluated_together)

    def _evaluate(self, group: list[_Sharers]) -> None:
        states = [state for state, _ in group]
        counts = self._backend.count_correct(states, self._test, self._sizing.chunk)
        for (state, versions), correct in zip(group, counts.tolist(), strict=True):
            state.accuracy = correct / self.workload.test_samples
            for version in versions:
                version.accuracy = state.accuracy

    def _time_round(self) -> float:
        uavs, sizing, start = len(self._sizes), self._sizing, Version(state=self._first)
        states = [self._first] * sizing.evaluated_together
        test = self._test.chunks(sizing.chunk)
        passes = len(test) * uavs / len(states) / self._settings.eval_every
        once = _seconds(lambda: self._backend.count_correct(states, test[0], sizing.chunk).tolist())
        seconds = passes * once / min(self._workers.threads, math.ceil(uavs / len(states)))
        groups = self._training_groups([Train(Version(), uav, start, 0, 1) for uav in range(uavs)])
        if not groups:
            return seconds
        lesson = self._lesson(groups[0])
        order = next(iter(lesson.orders))

        def taking(steps: int) -> float:
            sizes = [min(size, self._batch) for size in lesson.sizes]
            short = replace(lesson, orders=[order] * steps, sizes=sizes)
            return _seconds(lambda: self._backend.train(short)[1].tolist()) / len(sizes)

        one, three = taking(1), taking(3)
        step = min(max((three - one) / 2, three / 10), three / 3)
        steps = self._settings.local_epochs * sum(-(-size // self._batch) for size in self._sizes)
        training = sum(map(len, groups)) * (three - 3 * step) + steps * step
        return seconds + training / min(self._workers.threads, len(groups))


def _seconds(work: Callable[[], object]) -> float:
    """The better of two runs, since the first also prepares kernels."""
    return min(timeit.repeat(work, repeat=2, number=1))
