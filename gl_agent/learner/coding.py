"""What of a model reaches a receiver: its codec's values, in the chunks that arrived."""

import functools
import math

import numpy as np
import torch
from numpy.typing import NDArray

from bridge.errors import RunError
from bridge.messages import CHUNK_BYTES
from bridge.plugins import explain
from bridge.streams import stream
from gl_agent.codecs import Coded
from gl_agent.learner.state import State
from gl_agent.tasks import Encode, Trim


def encode(task: Encode, seed: int) -> None:
    values, memory = task.source.state.weights, None
    if previous := task.previous:
        memory = previous.state.memory if previous.owner is None else previous.state.weights
    inputs = [values] if memory is None else [values, memory]
    writes = [tensor._version for tensor in inputs]
    try:
        coded = task.codec.encode(values, memory, stream(seed, "codec", task.uav, task.count))
    except Exception as error:
        raise RunError(f"the codec failed: {explain(error)}") from error
    wrote = writes != [tensor._version for tensor in inputs]
    if fault := "must not write to its inputs" if wrote else _fault(coded, task):
        raise RunError(f"{type(task.codec).__name__}.encode {fault}")
    task.result.state = State(coded.values, (), present=coded.kept, memory=coded.memory)
    task.result.size_bytes = coded.size_bytes and math.ceil(coded.size_bytes)


def _fault(coded: object, task: Encode) -> str | None:
    values = task.source.state.weights
    if not (isinstance(coded, Coded) and torch.is_tensor(coded.values)):
        return "must return Coded(values), with a tensor"
    if (coded.values.shape, coded.values.dtype) != (values.shape, values.dtype):
        return "must return float32 values of the shape that it was given"
    if (coded.kept is not None) != task.codec.is_sparse:
        return "must return `kept` if the codec is_sparse, and only then"
    if coded.kept is not None and (coded.kept.shape, coded.kept.dtype) != (
        values.shape,
        torch.bool,
    ):
        return "must return one boolean in `kept` for each value"
    sent = coded.values if coded.kept is None else coded.values.where(coded.kept, 0)
    if not all(map(math.isfinite, sent.aminmax())):
        return f"gave NaN or infinity for the model of UAV {task.uav}"
    if not (coded.memory is None or torch.is_tensor(coded.memory)):
        return "must return one tensor or None as its memory, so that a checkpoint can hold it"
    if task.codec.size_bytes() is None and not (coded.size_bytes and coded.size_bytes > 0):
        return "must return a positive size_bytes, as the codec has no fixed one"
    return None


def trim(task: Trim) -> None:
    """The values that are sent are spread evenly over the message's bytes, from `start` on."""
    whole: State = task.source.state
    count = len(whole.weights) if whole.present is None else int(whole.present.sum())
    chunks = np.unpackbits(np.frombuffer(task.chunks, np.uint8)).view(bool)
    in_order = np.roll(chunks[_chunk_of_each(count, task.size_bytes)], int(task.start * count))
    arrived = torch.from_numpy(in_order).to(whole.weights.device)
    if whole.present is not None:
        arrived = whole.present.masked_scatter(whole.present, arrived)
    task.result.state = State(whole.weights, (), present=arrived)


@functools.lru_cache(maxsize=2)
def _chunk_of_each(values: int, size_bytes: int) -> NDArray[np.int32]:
    first_bytes = np.arange(values, dtype=float) * size_bytes / max(1, values)
    return (first_bytes // CHUNK_BYTES).astype(np.int32)
