"""Table III of the first paper, as it is printed."""

import math
from typing import Any, NamedTuple


class Row(NamedTuple):
    alpha: float
    p: float
    rate: float
    inaccessible: str
    accuracy: str

    @property
    def outages(self) -> str:
        return f"p = {self.p:g}, λ = {self.rate:g}"

    @property
    def name(self) -> str:
        return f"α = {self.alpha:g}, {self.outages}".replace("inf", "∞")

    @property
    def outage_keys(self) -> dict[str, Any]:
        return {"outage.probability": self.p, "outage.rate": self.rate}

    @property
    def keys(self) -> dict[str, Any]:
        split = (
            {"train.partition": "iid"} if math.isinf(self.alpha) else {"train.alpha": self.alpha}
        )
        return self.outage_keys | split


ROWS = {
    1: Row(10, 0, 1, "1.30 ± 0.81", "52.82 ± 5.45"),
    2: Row(10, 0.1, 1, "3.52 ± 1.76", "49.88 ± 5.66"),
    3: Row(10, 0.2, 1, "5.54 ± 1.87", "48.31 ± 6.18"),
    4: Row(math.inf, 0.05, 1, "2.37 ± 1.48", "54.18 ± 3.87"),
    5: Row(10, 0.05, 1, "2.37 ± 1.48", "49.38 ± 7.72"),
    6: Row(1, 0.05, 1, "2.37 ± 1.48", "42.28 ± 6.62"),
    7: Row(10, 0.1, 0.2, "7.26 ± 2.58", "50.71 ± 8.04"),
    8: Row(10, 0.1, 0.33, "5.56 ± 2.27", "50.53 ± 6.58"),
    9: Row(10, 0.1, 0.5, "4.60 ± 2.07", "48.85 ± 7.04"),
}


def figure_in(printed: str) -> float:
    return float(printed.partition(" ")[0])
