"""The `[train]` table. It imports neither torch nor numpy, so a scenario is checked at once."""

import math
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from bridge.errors import InputError, suggest
from bridge.plugins import anchored, existing, names_a_file
from bridge.settings import OneOrMany, Settings, Whole

BUILT_IN = {
    "dataset": ("digits", "mnist", "fashion-mnist", "cifar10"),
    "model": ("logistic", "mlp", "lenet", "resnet18", "resnet18-cifar"),
}
_FOR_CLASSIFIERS = (
    *("dataset", "data_dir", "train_samples", "test_samples", "image_px", "test_set"),
    *("model", "weight_decay", "mixed_precision"),
)


class TrainSettings(Settings):
    """What each UAV learns from, and how."""

    problem: Literal["median", "svm", "ridge"] | None = Field(
        None,
        description="A convex problem with a known optimum, in place of dataset and model",
        examples=["ridge"],
    )
    median_of: OneOrMany[Annotated[float, Field(ge=-1e12, le=1e12)]] | None = Field(
        None,
        description="For the median: each UAV's number; evenly from -10 to 10 unless set",
        examples=[[1, 2, 7]],
    )
    dataset: str = Field(
        "digits",
        min_length=1,
        description="digits, mnist, fashion-mnist, cifar10, or a path (.npz or image folder)",
    )
    data_dir: str | None = Field(
        None,
        min_length=1,
        description="A folder that already holds mnist, fashion-mnist or cifar10; "
        "unless set, they are downloaded into the cache",
    )
    train_samples: Whole | None = Field(
        None, ge=1, le=100_000_000, description="Training samples in the swarm; all unless set"
    )
    test_samples: Whole | None = Field(
        None, ge=1, le=100_000_000, description="Samples of the shared test set; all unless set"
    )
    test_set: Literal["shared", "own"] = Field(
        "shared",
        description="own weighs the test set's classes as they are in each UAV's shard",
    )
    image_px: Whole | None = Field(
        None,
        ge=1,
        le=4096,
        description="Side of the square to which an image folder is scaled and cropped; "
        "needed where its images differ in size",
    )
    partition: Literal["dirichlet", "iid"] = Field(
        "dirichlet", description="How the training samples are split among the UAVs"
    )
    alpha: float = Field(
        1.0, ge=1e-6, le=1e9, description="Dirichlet concentration; smaller is more skewed"
    )
    model: str = Field(
        "mlp",
        min_length=1,
        description='logistic, mlp, lenet, resnet18, resnet18-cifar, or "file.py:factory"',
    )
    init: Literal["shared", "independent"] = Field(
        "shared", description="Whether all UAVs start from the same weights"
    )
    lr: float = Field(0.1, ge=0, le=1e12, description="SGD's learning rate in round 1")
    lr_schedule: Literal["constant", "cosine", "step", "1/k", "1/sqrt(k)"] = Field(
        "constant", description="How the learning rate falls with the round k"
    )
    lr_step_rounds: Whole = Field(
        10, ge=1, le=1_000_000_000, description="Rounds between drops of the step schedule"
    )
    lr_step_factor: float = Field(
        0.1, gt=0, le=1, description="What each drop of the step schedule multiplies by"
    )
    momentum: float = Field(0.0, ge=0, lt=1, description="SGD's momentum")
    momentum_at_merge: Literal["reset", "keep"] = Field(
        "reset", description="What happens to a UAV's momentum when it merges another's model"
    )
    weight_decay: float = Field(0.0, ge=0, le=1000, description="SGD's L2 penalty")
    batch_size: Whole = Field(32, ge=1, le=100_000_000, description="Samples per SGD step")
    local_epochs: Whole = Field(
        2, ge=0, le=10_000, description="Passes over its shard each time that a UAV trains"
    )
    eval_every: Whole = Field(
        1, ge=1, le=1_000_000_000, description="Rounds between evaluations; the last always has one"
    )
    device: str = Field("auto", description="auto (CUDA where there is one), cpu, cuda or cuda:N")
    mixed_precision: bool = Field(
        False, description="Multiply in bfloat16 while training; weights stay float32"
    )
    cuda_graphs: bool = Field(
        False, description="On CUDA, record steps that recur, and repeat them as graphs"
    )
    batched: bool = Field(
        True, description="Train many UAVs as one batch; false runs the module once per UAV"
    )
    threads: Whole | None = Field(
        None,
        ge=1,
        le=1024,
        description="CPU threads, which never change a result; the spare cores unless set",
    )

    @field_validator("dataset", "model")
    @classmethod
    def _built_in_names_in_any_case(cls, value: str, info: ValidationInfo) -> str:
        name = value.strip().lower()
        return name if name in BUILT_IN[str(info.field_name)] else value

    @field_validator("device")
    @classmethod
    def _known_device(cls, value: str) -> str:
        name = value.strip().lower()
        kind, _, number = name.partition(":")
        if name in ("auto", "cpu", "cuda"):
            return name
        if kind == "cuda" and number.isdecimal():
            return f"cuda:{int(number)}"
        raise ValueError(f"unknown device {value!r}. {suggest(name, ['auto', 'cpu', 'cuda'])}")

    @model_validator(mode="after")
    def _fits_the_problem(self) -> Self:
        if self.median_of and self.problem != "median":
            raise ValueError('median_of needs problem = "median"')
        unused = () if self.problem == "svm" else ("partition", "alpha")
        for key in (*_FOR_CLASSIFIERS, *unused) if self.problem else ():
            if getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f'{key} has no meaning with problem = "{self.problem}". Remove it')
        if self.problem and self.device.startswith("cuda"):
            raise ValueError(f'problem = "{self.problem}" runs on the CPU. Remove device')
        return self

    def with_paths_from(self, folder: Path) -> Self:
        """These settings with each path made absolute from `folder`, and checked to exist."""
        paths = {}
        if self.dataset not in BUILT_IN["dataset"]:
            paths["dataset"] = self._dataset_path(folder)
        if self.model not in BUILT_IN["model"]:
            if not names_a_file(self.model):
                raise InputError(
                    f"train.model: {self.model!r} is neither a built-in model nor of the form "
                    f'"file.py:factory". {suggest(self.model, BUILT_IN["model"])}'
                )
            paths["model"] = anchored(self.model, folder, "train.model")
        if self.data_dir is not None:
            paths["data_dir"] = existing(self.data_dir, folder, "train.data_dir")
        return self.model_copy(update=paths)

    def _dataset_path(self, folder: Path) -> str:
        try:
            return existing(self.dataset, folder, "train.dataset")
        except InputError as missing:
            if self.dataset != Path(self.dataset).stem:
                raise
            hint = suggest(self.dataset, BUILT_IN["dataset"])
            raise InputError(f"{missing} Nor is {self.dataset!r} built in. {hint}") from None

    def evaluates(self, round: int, rounds: int) -> bool:
        return round % self.eval_every == 0 or round == rounds

    def lr_at(self, round: int, rounds: int) -> float:
        """The learning rate of a round, counted from 1."""
        match self.lr_schedule:
            case "constant":
                return self.lr
            case "cosine":
                return self.lr * (1 + math.cos(math.pi * min(round - 1, rounds) / rounds)) / 2
            case "step":
                return self.lr * self.lr_step_factor ** ((round - 1) // self.lr_step_rounds)
            case "1/k":
                return self.lr / round
            case "1/sqrt(k)":
                return self.lr / math.sqrt(round)
