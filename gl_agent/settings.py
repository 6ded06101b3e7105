"""The scenario's tables for the gossip protocol and the computer on board."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, Strict, ValidationInfo, field_validator, model_validator

from bridge.errors import InputError, suggest
from bridge.figures import Figure
from bridge.plugins import anchored, installed, names_a_file
from bridge.settings import OneOrMany, Settings, Whole
from bridge.units import to_ns
from gl_agent.board import BOARDS

DISCOVERY_S = 3.0

BUILT_IN = {
    "protocol": (
        *("dpsgd", "pairwise", "push", "staleness", "soft-dsgd", "push-sum", "quasi-global"),
        *("cached", "fedavg", "central", "local"),
    ),
    "peers": ("all", "random", "strongest", "longest-unseen", "longest-contact"),
    "codec": ("fp32", "fp16", "int8", "top-k", "random-subset"),
}
ENTRY_POINTS = {key: f"skygossip.{key.removesuffix('s')}s" for key in BUILT_IN}

Transport = Literal["reliable", "best-effort", "broadcast", "resume"]
Board = Literal["raspberry-pi-4", "raspberry-pi-5", "jetson-orin-nano"]
Metres = Annotated[float, Field(ge=-1e6, le=1e6)]


def _or_a_plugin(key: str) -> str:
    return f'{", ".join(BUILT_IN[key])}, "file.py:Class" or an installed plug-in.'


class GossipSettings(Settings):
    """What the agents do, and when."""

    protocol: str = Field("dpsgd", description=_or_a_plugin("protocol"))
    peers: str | None = Field(
        None,
        description=f"Whom to send to: {_or_a_plugin('peers')} Unless set, the protocol's choice.",
        examples=["all"],
    )
    fanout: Whole = Field(
        1, ge=1, le=100_000, description="How many neighbours to send to, unless peers is all."
    )
    transport: Transport | None = Field(
        None,
        description="How a model crosses the radio. Unless set, the protocol's choice.",
        examples=["reliable"],
    )
    codec: str = Field("fp32", description=_or_a_plugin("codec"))
    keep: float = Field(
        0.1, gt=0, le=1, description="For top-k and random-subset: the share of the values sent."
    )
    rounds: Whole = Field(50, ge=1, le=1_000_000, description="A run lasts rounds × round_s.")
    round_s: float = Field(20.0, ge=0.001, le=1e6, description="The length of a round.")
    discovery_s: float | None = Field(
        None,
        ge=0,
        le=1e6,
        description="When in a round a UAV sends. Unless set: 3, at most half of exchange_s; "
        "0 on the ideal engine.",
        examples=[3],
    )
    exchange_s: float | None = Field(
        None,
        gt=0,
        le=1e6,
        description="When in a round transfers end and a UAV merges. Unless set, at three "
        "quarters.",
        examples=[15],
    )
    mixing: Literal["metropolis", "lazy-metropolis", "uniform"] = Field(
        "metropolis", description="How the weight of a neighbour's model follows from degrees."
    )
    order: Literal["mix-first", "train-first"] | None = Field(
        None,
        description="Which comes first in a round. Unless set, the protocol's choice.",
        examples=["mix-first"],
    )
    payload_bytes: Whole | None = Field(
        None,
        ge=1,
        le=10**11,
        description="Pretend that the fp32 model is this large on the air.",
        examples=[44_700_000],
    )
    staleness_decay: float = Field(
        0.5, gt=0, le=1, description="For staleness: γ, the weight kept for each round cut off."
    )
    global_momentum: float = Field(0.9, ge=0, lt=1, description="For quasi-global: β.")
    critical_trainings: Whole = Field(
        1,
        ge=1,
        le=100,
        description="For dpsgd and its variants: how often a UAV trains in a round if its loss is "
        "above the mean of those that it merged.",
    )
    cache_models: Whole = Field(
        10, ge=1, le=100_000, description="For cached: how many others' models a UAV carries."
    )
    max_age_rounds: Whole = Field(
        10, ge=0, le=1_000_000, description="For cached and resume: older models are dropped."
    )
    station_m: Annotated[tuple[Metres, Metres, Metres], Strict(False)] | None = Field(
        None,
        description="For fedavg: the ground station, at the area's centre unless set. A plug-in "
        "protocol has a station only if this is set.",
        examples=[[500, 500, 0]],
    )
    radio_sleep: bool = Field(
        False, description="The radio sleeps from exchange_s to the next round."
    )
    conserve_below: float = Field(
        0.0,
        ge=0,
        le=1,
        description="With less than this share of its charge, a UAV only listens and merges.",
    )
    options: dict[str, bool | int | float | str] | None = Field(
        None, description="Your plug-ins' own settings.", examples=[{"threshold": 0.5}]
    )

    @field_validator(*BUILT_IN)
    @classmethod
    def _built_in_names_in_any_case(cls, value: str | None, info: ValidationInfo) -> str | None:
        name = (value or "").strip().lower().replace("_", "-")
        return name if name in BUILT_IN[str(info.field_name)] else value

    def with_paths_from(self, folder: Path) -> Self:
        """With each plug-in's file made absolute from `folder`. All are checked to exist."""
        paths = {}
        for key, names in BUILT_IN.items():
            if (spec := getattr(self, key)) not in (*names, None):
                known = [*names, *([] if names_a_file(spec) else installed(ENTRY_POINTS[key]))]
                if not (names_a_file(spec) or spec in known):
                    raise InputError(
                        f"gossip.{key}: {spec!r} is not built in, installed or of the form "
                        f'"file.py:Class". {suggest(spec, known)}'
                    )
                paths[key] = anchored(spec, folder, f"gossip.{key}")
        return self.model_copy(update=paths)

    @property
    def has_station(self) -> bool:
        if self.protocol in BUILT_IN["protocol"]:
            return self.protocol == "fedavg"
        return self.station_m is not None

    @property
    def is_control(self) -> bool:
        """Whether nothing is ever sent."""
        return self.protocol in ("local", "central")

    @property
    def pools_data(self) -> bool:
        return self.protocol == "central"

    @property
    def round_ns(self) -> int:
        return to_ns(self.round_s)

    @property
    def exchange_ns(self) -> int:
        if self.exchange_s is None:
            return self.round_ns * 3 // 4
        return min(to_ns(self.exchange_s), self.round_ns - 1)  # The merge stays in its round.

    @property
    def discovery_ns(self) -> int:
        if self.discovery_s is not None:
            return to_ns(self.discovery_s)
        return min(to_ns(DISCOVERY_S), self.exchange_ns // 2)

    @property
    def send_by_ns(self) -> int:
        """A UAV whose model is not ready at this time in the round skips its send."""
        return self.exchange_ns - 1 if self.order == "train-first" else self.discovery_ns

    @property
    def training_budget_ns(self) -> int:
        starts_ns = 0 if self.order == "train-first" else self.exchange_ns - self.round_ns
        return self.send_by_ns - starts_ns

    @model_validator(mode="after")
    def _phases_are_in_order(self) -> Self:
        if self.exchange_s is not None and self.exchange_s > self.round_s:
            raise ValueError(f"exchange_s must not exceed round_s ({self.round_s:g})")
        if self.discovery_ns >= self.exchange_ns:
            raise ValueError("discovery_s must be less than exchange_s")
        if self.training_budget_ns <= 1:
            raise ValueError("exchange_s and discovery_s leave no time to train between them")
        return self


class ComputeSettings(Settings):
    """The computer on board, which decides the time and energy of training and merging."""

    board: OneOrMany[Board] = Field(
        ("raspberry-pi-4",),
        description="Peaks at 11.9, 35.2 or 1,150 GFLOP/s. UAVs take from a list in turn.",
    )
    peak_gflops: OneOrMany[Annotated[float, Field(ge=1e-6, le=1e9)]] | None = Field(
        None, description="Replaces the board's peak. It can be a list too.", examples=[100]
    )
    power_w: OneOrMany[Annotated[float, Field(ge=0, le=1e6)]] | None = Field(
        None, description="Replaces its draw at work: 7.2, 12.7 or 22 W. Or a list.", examples=[15]
    )
    idle_w: float = Field(
        0.0, ge=0, le=1e6, description="Its draw between jobs, if learning is to be charged for it."
    )
    utilisation: float = Field(
        0.3, ge=0.001, le=1, description="The share of the peak that training reaches (assumed)."
    )

    def flops_per_ns(self, uav: int) -> float:
        return self.figure("peak_gflops", uav).value * self.utilisation

    def figure(self, name: Literal["peak_gflops", "power_w"], uav: int) -> Figure:
        listed = BOARDS[self.board[uav % len(self.board)]][name]
        if given := getattr(self, name):
            return Figure(given[uav % len(given)], listed.unit, "user's", f"compute.{name}")
        return listed

    def figures(self) -> dict[str, Figure]:
        """Where a setting is a list, its entries are numbered."""
        figures = {}
        for name in ("peak_gflops", "power_w"):
            count = len(getattr(self, name) or self.board)
            for uav in range(count):
                figures[f"{name}.{uav}" if count > 1 else name] = self.figure(name, uav)
        for name, unit in (("utilisation", ""), ("idle_w", "W")):
            value = getattr(self, name)
            is_default = value == type(self).model_fields[name].default
            figures[name] = Figure(
                value, unit, "assumed" if is_default else "user's", f"compute.{name}"
            )
        return figures
