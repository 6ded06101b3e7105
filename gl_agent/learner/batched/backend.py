"""The batched path: a group of UAVs takes each SGD step together."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache

import torch
from torch import Tensor

from gl_agent.learner.backend import Labelled, Lesson, Step
from gl_agent.learner.batched import operations
from gl_agent.learner.batched.graphs import Graphs
from gl_agent.learner.batched.guessing import first_largest, less_the_first, lone_layer
from gl_agent.learner.batched.program import Pass, Program
from gl_agent.learner.batched.recording import Held, Recordings
from gl_agent.learner.state import Draft, Layout, State

_MOST_WEIGHTS_RECORDED = 2_000_000  # beyond it, Python has no share in a step's time on the CPU
_MOST_PRODUCTS_RECORDED = 2e8  # likewise for scoring a chunk: weights times samples


class Batched:
    def __init__(
        self, layout: Layout, training: Program, evaluating: Program, tick: Callable[[], None]
    ) -> None:
        self.layout = layout
        self._training, self._evaluating = training, evaluating
        self._tick = tick
        self._lone_layer = lone_layer(evaluating)
        self.calls = len(training.calls)
        used = [getattr(call.operation, "func", call.operation) for call in training.calls]
        self._draws = operations.dropout in used
        all_used = {*used, *(call.operation for call in evaluating.calls)}
        self._is_small = sum(layout.sizes) <= _MOST_WEIGHTS_RECORDED
        self._recordings = Recordings(is_on=all_used.isdisjoint(operations.UNRECORDABLE))
        self._graphs: Graphs | None = None

    def train(self, lesson: Lesson) -> tuple[list[State], Tensor]:
        draft = Draft(self.layout, lesson.starts, bool(lesson.sgd.momentum))
        device = lesson.samples.inputs.device
        generators = [
            torch.Generator(device).manual_seed(lesson.seed(place))
            for place in range(len(lesson.sizes) if self._draws else 0)
        ]
        # The largest shards come first, so UAVs that have finished drop off the end.
        batch = lesson.batch_size
        batches = {
            column: tuple(min(batch, size - column) for size in lesson.sizes if size > column)
            for column in range(0, lesson.sizes[0], batch)
        }
        shape = (len(lesson.sizes), 1, batches[0][0])
        losses = torch.zeros(shape, dtype=torch.float64, device=device)
        added = None if lesson.corrections is None else self.layout.split(lesson.corrections)
        steps = {
            widths: self._step(lesson, draft, added, widths, generators, losses, times)
            for widths, times in Counter(batches.values()).items()
        }
        for epoch in lesson.orders:
            order = torch.from_numpy(epoch).to(device)
            for column, widths in batches.items():
                self._tick()
                steps[widths](order[: len(widths), None, column : column + widths[0]])
        return draft.states(), losses.sum((1, 2))

    def _step(
        self,
        lesson: Lesson,
        draft: Draft,
        corrections: list[Tensor] | None,
        widths: tuple[int, ...],
        generators: Sequence[torch.Generator],
        losses: Tensor,
        times: int,
    ) -> Step:
        """One SGD step of the first UAVs, each on this many samples and then on padding.

        It takes the samples' positions as [UAV, 1, sample], and adds to `losses` of that shape.
        """
        uavs, samples = slice(len(widths)), lesson.samples
        weights = [tensor[uavs] for tensor in draft.tensors]
        velocities = draft.velocities and [tensor[uavs] for tensor in draft.velocities]
        added = corrections and [tensor[uavs] for tensor in corrections]
        lowered = torch.bfloat16 if lesson.mixed_precision else None
        shape = (len(widths), widths[0], *samples.inputs.shape[1:])
        real, shares, minus_real = _weighting(widths, samples.inputs.dtype, losses.device)
        ragged = real if widths[-1] < widths[0] else None
        own_losses = losses[uavs, :, : widths[0]]

        def step(positions: Tensor) -> None:
            # A recording's kernels are fixed, so none may depend on an argument's strides.
            positions = positions.clone(memory_format=torch.contiguous_format)
            if ragged is not None:
                # Normalised by the others' variance, a strange sample could grow to infinity.
                positions = positions.where(ragged.bool(), positions[..., :1])
            inputs = samples.inputs.index_select(0, positions.flatten()).view(shape)
            labels = samples.labels.take(positions)
            now = Pass(weights, self.layout.trainable, lowered, widths, ragged, generators[uavs])
            logits, tape = self._training.forward(now, inputs)
            logs = logits.mT.log_softmax(1, real.dtype)
            # The gradient of the mean cross-entropy: probabilities less the one-hot labels.
            gradient = logs.exp().scatter_add_(1, labels, minus_real).mul_(shares)
            self._training.backward(now, tape, gradient.mT)
            lesson.sgd.step(weights, velocities, now.gradients, added)
            own_losses.addcmul_(logs.gather(1, labels), minus_real)

        if not (self._is_small if losses.is_cpu else lesson.cuda_graphs):
            return step
        lasting = samples.inputs, samples.labels
        if not (losses.is_cpu or self._graphs):
            self._graphs = Graphs(lasting)
        read = [*lasting, real, shares, minus_real, *(added or ())]
        changed: Held = [own_losses, *weights, *(velocities or ()), *generators[uavs]]
        constants = widths, lesson.sgd, lowered
        return self._recordings.quickened(step, read, changed, constants, times, self._graphs)

    def logits(self, tensors: Sequence[Tensor], inputs: Tensor) -> Tensor:
        """[UAV, sample, class], for inputs that all the UAVs share."""
        return self._evaluating.forward(Pass(tensors), inputs[None])[0]

    def count_correct(self, states: Sequence[State], test: Labelled, chunk: int) -> Tensor:
        tensors = self.layout.stack(states)
        layer = [tensors[slot] for slot in self._lone_layer]
        fewer = less_the_first(*layer) if layer else None
        for slot, rows in zip(self._lone_layer, fewer or (), strict=False):
            tensors[slot] = rows
        correct = test.labels.new_zeros(len(states))

        def count(inputs: Tensor, labels: Tensor) -> None:
            guesses = first_largest(self.logits(tensors, inputs), after_a_zero=bool(fewer))
            correct.add_((guesses == labels).sum(dim=1))

        parts, weights = test.chunks(chunk), len(states) * sum(self.layout.sizes)
        may_record = correct.is_cpu and self._is_small
        counts = {
            size: self._recordings.quickened(count, tensors, [correct], size, times)
            if may_record and size * weights <= _MOST_PRODUCTS_RECORDED
            else count
            for size, times in Counter(len(part.labels) for part in parts).items()
        }
        for part in parts:
            self._tick()
            counts[len(part.labels)](part.inputs, part.labels)
        return correct


@lru_cache(128)
def _weighting(widths: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> list[Tensor]:
    """As [UAV, 1, sample] and zero for padding: one, its share of the batch, and minus one."""
    counts = torch.tensor(widths, dtype=dtype, device=device).view(-1, 1, 1)
    real = (torch.arange(widths[0], device=device) < counts).to(dtype)
    return [real, real / counts, -real]
