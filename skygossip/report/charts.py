"""Each figure as data, once. The page's script and matplotlib both draw from these."""

from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from ns3_scenarios.flights import Floats
from skygossip.report import COLUMN_MM
from skygossip.wording import prefix_for

if TYPE_CHECKING:
    from skygossip.report.drawing import ShownFigure

# Okabe and Ito's colours, and two of Paul Tol's: all distinct for colour-blind readers.
BLUE, VERMILION, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
PINK, SKY, YELLOW, BLACK = "#CC79A7", "#56B4E9", "#F0E442", "#1B1B1B"
WINE, INDIGO, GREY, SILVER, MIST = "#882255", "#332288", "#767676", "#B4BFCB", "#E9EDF2"
COLOURS = (BLUE, VERMILION, GREEN, ORANGE, PINK, SKY, BLACK, WINE)


class Axis(Struct):
    label: str
    unit: str = ""
    least: float | None = None
    most: float | None = None
    log: bool = False
    whole: bool = False

    @property
    def text(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit else self.label


def axis_for(label: str, unit: str, largest: float) -> tuple[Axis, float]:
    """An axis in kB, MJ or the like, and what to divide the values by."""
    size, prefix = prefix_for(largest if unit in ("B", "J") else 0)
    return Axis(label, prefix + unit, least=0), size


class Series(Struct, omit_defaults=True):
    """`low` to `high` is a line's band, a point's error bar or a column's place in its stack."""

    name: str
    x: Floats
    y: Floats
    colour: str = BLUE
    mark: Literal["line", "point", "column", "guide"] = "line"
    style: int = 0
    """Picks a dash and a marker, so that colour is not all that tells series apart."""
    low: Floats | None = None
    high: Floats | None = None
    left: Floats | None = None
    right: Floats | None = None


class Chart(Struct, kw_only=True, tag_field="kind", tag=str.lower):
    name: str
    """Of its files."""
    title: str
    caption: str = ""
    wide: bool = False
    stamp: str = ""
    """A word in the drawn figure's corner, which must not get lost with the caption."""

    def __repr__(self) -> str:
        return f"<Chart {self.name}: {self.title}>"

    def draw(self, width_mm: float = COLUMN_MM) -> "ShownFigure":
        """A matplotlib figure of this width, to change or to save."""
        from skygossip.report.drawing import draw

        return draw(self, width_mm)

    def _repr_png_(self) -> bytes:
        return self.draw(width_mm=110)._repr_png_()


class Plot(Chart, kw_only=True):
    x: Axis
    y: Axis
    series: list[Series]


class Bar(Struct):
    label: str
    value: float
    text: str
    colour: str
    interval: tuple[float, float] | None = None


class Bars(Chart, kw_only=True):
    unit: str
    measure: str
    bars: list[Bar]

    @property
    def longest(self) -> float:
        """An interval over few seeds can reach beyond what is possible."""
        longest = max(bar.interval[1] if bar.interval else bar.value for bar in self.bars)
        return min(longest, 100) if self.unit == "%" else longest


class Difference(Struct):
    """With a value for each label of its chart."""

    name: str
    colour: str
    mean: Floats
    low: Floats
    high: Floats


class Differences(Chart, kw_only=True):
    """Intervals on either side of zero. Only matplotlib draws it."""

    measure: str
    labels: list[str]
    series: list[Difference]


class Category(NamedTuple):
    label: str
    colour: str


class Grid(Chart, kw_only=True):
    """A row for each UAV and a column for each round. A cell is an index into `categories`."""

    uavs: list[str]
    rounds: list[int]
    cells: NDArray[np.uint8]
    categories: list[Category]


class Snapshot(Chart, kw_only=True):
    """The map at one moment."""

    uavs: list[str]
    places: Floats
    """Of the UAVs that are there, and then of any ground station."""
    in_metres: bool
    accuracy: Floats
    cut_off: NDArray[np.bool_]
    contacts: Floats
    """Pairs of places."""


def stacked(parts: dict[Category, Floats], most_columns: int = 200) -> tuple[list[Series], int]:
    """Columns of counts by round. Of a long run, each is the mean of so many rounds."""
    rounds = len(next(iter(parts.values())))
    width = -(-rounds // most_columns)
    edges = np.append(np.arange(0, rounds, width), rounds)
    left, right = edges[:-1] + 0.5, edges[1:] + 0.5
    series, low = [], np.zeros(len(left))
    for (label, colour), counts in parts.items():
        if counts.any():
            mean = np.add.reduceat(counts, edges[:-1]) / np.diff(edges)
            box = {"low": low, "high": (low := low + mean), "left": left, "right": right}
            series.append(Series(label, (left + right) / 2, mean, colour, "column", 0, **box))
    return series, width
