"""All that differs between processors, and between them and CUDA."""

import contextlib
from collections.abc import Iterator

import torch
from torch.backends import cudnn

from bridge.errors import InputError
from gl_agent.learner import memory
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
    with contextlib.ExitStack() as stack:
        for name, value in (("benchmark", False), ("deterministic", True)):
            stack.callback(setattr, cudnn, name, getattr(cudnn, name))
            setattr(cudnn, name, value)
        # `cudnn.flags` fails once a user has set a precision, and torch 2.9 can lose `cudnn.rnn`.
        for layers in ("conv", "rnn"):
            before = torch._C._get_fp32_precision_getter("cuda", layers)
            stack.callback(torch._C._set_fp32_precision_setter, "cuda", layers, before)
            torch._C._set_fp32_precision_setter("cuda", layers, "ieee")
        yield
