"""All that differs between processors, and between them and CUDA."""

import contextlib
from collections.abc import Iterator

import torch

from bridge.errors import InputError
from gl_agent.learner import memory
from gl_agent.learner.backend import Step
from gl_agent.learner.settings import TrainSettings

HAS_WIDE_ONEDNN = torch._C._has_mkldnn and torch.backends.cpu.get_cpu_capability() == "AVX512"


def choose_device(settings: TrainSettings) -> torch.device:
    name = settings.device
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    number = int(name.partition(":")[2] or 0)
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if number >= gpus:
        raise InputError(
            f"train.device: {name} was asked for, but PyTorch sees {gpus or 'no'} CUDA "
            f'device{"" if gpus == 1 else "s"}. Set it to "auto" or "cpu".'
        )
    if settings.mixed_precision and torch.cuda.get_device_capability(number) < (8, 0):
        raise InputError("train.mixed_precision: this GPU has no bfloat16 arithmetic.")
    return torch.device("cuda", number)


def capacity_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return int(torch.cuda.get_device_properties(device).total_memory)
    return memory.host_bytes()


@contextlib.contextmanager
def repeatable(device: torch.device) -> Iterator[None]:
    """cuDNN by default picks kernels that differ from run to run, and rounds to TF32."""
    if device.type != "cuda":
        yield
        return
    flags = {"enabled": True, "benchmark": False, "deterministic": True, "allow_tf32": False}
    with torch.cuda.device(device), torch.backends.cudnn.flags(**flags):
        yield


class Graphed:
    """Once a step has recurred, replays it as a CUDA graph: one launch for all its kernels."""

    _EAGER_CALLS = 3  # they prepare the kernels, and a rare step is not worth recording

    def __init__(self, step: Step) -> None:
        self._step = step
        self._calls = 0

    def __call__(self, positions: torch.Tensor) -> None:
        self._calls += 1
        if self._calls <= self._EAGER_CALLS:
            self._step(positions)
            return
        if self._calls == self._EAGER_CALLS + 1:
            self._graph, self._positions = torch.cuda.CUDAGraph(), positions.clone()
            with torch.cuda.device(positions.device):
                stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
                with torch.cuda.graph(self._graph, stream=stream):
                    self._step(self._positions)
        self._positions.copy_(positions)
        self._graph.replay()
