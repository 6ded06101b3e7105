"""The keys of [mobility] that concern traces."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, Strict, model_validator

from bridge.settings import Many, Settings, Span, Whole

MAX_UAVS = 100_000

Format = Literal[
    "ns2",
    "bonnmotion",
    "ns3-mob",
    "sumo-fcd",
    "sumo-fcd-geo",
    "one-movement",
    "one-events",
    "csv",
    "gpx",
    "ulog",
    "ardupilot-bin",
    "tlog",
]
Column = Annotated[str, Field(min_length=1)] | Annotated[int, Field(ge=1)] | None
Length = Literal["m", "km", "cm", "mm", "ft", "yd", "mi"]
Seconds = Annotated[float, Field(ge=-1e9, le=1e9)]
Metres = Annotated[float, Field(ge=-1e6, le=1e6)]


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


class ColumnSettings(Settings):
    """For CSV: columns by name, or by number from 1, where the header doesn't settle it."""

    time: Column = Field(None, description="Elapsed, epoch or calendar time.", examples=["t"])
    date: Column = Field(None, description="The date, where time holds the time of day.")
    uav: Column = Field(None, description="The UAV's name.")
    x: Column = Field(None, description="East.")
    y: Column = Field(None, description="North.")
    z: Column = Field(None, description="Up.")
    lat: Column = Field(None, description="Latitude.")
    lon: Column = Field(None, description="Longitude.")
    alt: Column = Field(None, description="Altitude above sea level.")
    height: Column = Field(None, description="Height above the take-off point.")
    peer: Column = Field(None, description="In a contact trace: the other UAV.")
    start: Column = Field(None, description="In a contact trace: when the contact begins.")
    end: Column = Field(None, description="In a contact trace: when it ends.")


class UnitSettings(Settings):
    """For CSV: units that the header lacks or has wrong."""

    time: Literal["s", "ms", "us", "ns", "min", "h", "d"] | None = Field(
        None, description="Of times that are numbers.", examples=["ms"]
    )
    length: Length | None = Field(None, description="Of x and y, and of z unless height is set.")
    height: Length | None = Field(None, description="Of z, alt and height.")
    angle: Literal["deg", "rad", "dege7"] | None = Field(
        None, description="Of lat and lon. dege7 is degrees × 10⁷."
    )


class ReadingSettings(Settings):
    """All that decides what is made of the files, and so names the parsed trace in the cache."""

    files: Annotated[Many[str], BeforeValidator(_listed)] | None = Field(
        None, description="For trace: files or globs.", examples=[["logs/*.ulg"]]
    )
    sha256: str | None = Field(
        None, description="The files' fingerprint. A run records it; other content is refused."
    )
    format: Format | None = Field(None, description="Told from each file's content unless set.")
    decimal: Literal["point", "comma"] | None = Field(
        None, description="For CSV: the decimal mark, where 1,234 could be read either way."
    )
    date_order: Literal["day-first", "month-first"] | None = Field(
        None, description="For CSV: how to read 01/02/2024."
    )
    align_time: Literal["utc", "start"] | None = Field(
        None, description="Keep the logs' clocks, or start each at 0. Unset: utc, if they overlap."
    )
    align_place: Literal["map", "start"] | None = Field(
        None, description="Keep the logs' places, or start each at 0, 0. Unset: map, if near."
    )
    max_gap_s: float | None = Field(
        None,
        gt=0,
        le=1e9,
        description="A UAV is absent in a longer gap between samples. Unset, it flies straight on.",
        examples=[30],
    )
    smooth: bool = Field(
        True, description="Take scatter, bursts and repeated fixes out of logs that show them."
    )
    tolerance_m: float | None = Field(
        None,
        ge=0,
        le=1e4,
        description="The position error that thinning may add. Unset: 0.5, for logs above 1 Hz.",
        examples=[0.5],
    )
    columns: ColumnSettings = Field(default_factory=ColumnSettings)
    units: UnitSettings = Field(default_factory=UnitSettings)


class PlaybackSettings(Settings):
    crop_s: Span[Seconds] | None = Field(
        None, description="The part of the trace to fly, in its own seconds.", examples=[[60, 600]]
    )
    time_scale: float = Field(
        1.0, ge=1e-6, le=1e6, description="Multiplies the trace's times: 2 flies at half speed."
    )
    loop: bool = Field(False, description="Start the trace again when it ends.")
    pad: Literal["hover", "absent"] | None = Field(
        None, description="What UAVs do once their tracks end, in a run that outlasts the trace."
    )
    clones: Whole = Field(1, ge=1, le=MAX_UAVS, description="UAVs made of each one in the trace.")
    clone_offset_m: Annotated[tuple[Metres, Metres, Metres], Strict(False)] = Field(
        (50.0, 0.0, 0.0), description="From each clone to the next: east, north, up."
    )
    clone_offset_s: float = Field(
        0.0, ge=0, le=1e6, description="How far each clone lags behind the one before."
    )


class TraceSettings(PlaybackSettings, ReadingSettings):
    @model_validator(mode="after")
    def _can_be_played(self) -> Self:
        if self.loop and self.pad:
            raise ValueError("loop and pad exclude each other")
        if self.crop_s and self.crop_s[1] - self.crop_s[0] < 1e-6:
            raise ValueError("crop_s must be [from, to], with some time between them")
        return self
