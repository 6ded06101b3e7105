"""The experiments and their options, apart from the slow libraries that run them."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from bridge.settings import Many, OneOrMany, Settings, Whole
from skygossip.papers.experiment import INACCESSIBILITY, INDEPENDENCE, Experiment

REDUCED = (
    "an MLP on the embedded digits stands in for ResNet-18 on CIFAR-10, with its 44.7 MB on air"
)


def _once_each(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if len(set(values)) < len(values):
        raise ValueError("each should be given once")
    return values


Distinct = AfterValidator(_once_each)


class Flights(Settings):
    seeds: Annotated[Many[Annotated[Whole, Field(ge=0, lt=2**63)]], Distinct] = Field(
        tuple(range(1, 11)), min_length=1, description="Each gives the same flights to every arm."
    )
    engines: Annotated[OneOrMany[Literal["ideal", "flow", "ns3"]], Distinct] = Field(
        ("ideal", "flow"), description="ideal has the papers' free links. The others have a radio."
    )


class Learning(Flights):
    images_per_uav: Whole | None = Field(
        None,
        ge=1,
        le=100_000,
        description="Training samples a UAV, on average. Beyond the data set's, UAVs share some.",
    )


class BoundsOptions(Settings):
    rounds: Whole = Field(20_000, ge=1000, le=10**8, description="Of each descent.")
    flown_rounds: Whole = Field(
        1000, ge=1, le=16_000, description="Rounds whose delivered matrices are used in a cycle."
    )
    seeds: Whole = Field(3, ge=1, le=1000, description="Flights and sets of points.")
    trials: Whole = Field(10, ge=1, le=1000, description="Runs with other samples, for each seed.")


class InaccessibilityOptions(Learning):
    rows: Annotated[OneOrMany[Annotated[Whole, Field(ge=1, le=9)]], Distinct] = Field(
        tuple(range(1, 10)), description="Of Table III, from the top."
    )
    count_seeds: Whole = Field(
        40, ge=1, le=100_000, description="Flights over which inaccessible UAVs are counted."
    )


class MedianOptions(Settings):
    rings: OneOrMany[Annotated[Whole, Field(ge=3, le=1000)]] = Field(
        (5, 10, 20, 30, 50), description="The UAVs in each ring."
    )
    tolerance: float = Field(0.1, ge=1e-6, le=100, description="ε: the error to get below.")
    most_iterations: Whole = Field(
        100_000_000, ge=1, le=10**12, description="A ring that takes longer is given up."
    )
    skewed_iterations: Whole = Field(
        500_000, ge=1, le=10**9, description="For 15 numbers whose median is not their mean."
    )


class SvmOptions(Settings):
    rings: OneOrMany[Annotated[Whole, Field(ge=3, le=1000)]] = Field(
        (10, 25, 50), description="The UAVs in each ring."
    )
    trials: Whole = Field(40, ge=2, le=10_000, description="Runs with other samples.")
    iterations: Whole = Field(100_000, ge=1, le=10**8, description="On each ring.")
    seed: Whole = Field(1, ge=0, le=2**63 - 1, description="Of the points and the samples.")


class RidgeOptions(Settings):
    trials: Whole = Field(40, ge=2, le=10_000, description="Runs with other samples.")
    random_iterations: Whole = Field(10_000, ge=1, le=10**8, description="On the random graph.")
    grid_iterations: Whole = Field(60_000, ge=1, le=10**8, description="On the grid.")
    seed: Whole = Field(1, ge=0, le=2**63 - 1, description="Of the random graph and the samples.")


class IndependenceOptions(Flights):
    flown: Whole = Field(
        100, ge=1, le=8000, description="Rounds flown. Then they recur with the UAVs shuffled."
    )
    iterations: Whole = Field(5000, ge=1, le=10**7, description="Of DSGD, one for each round.")
    trials: Whole = Field(10, ge=1, le=10_000, description="Runs with other samples, a flight.")


CATALOGUE: dict[str, Experiment] = {
    "bounds": Experiment(
        title="Proposition 1 and Theorem 1",
        paper=INACCESSIBILITY,
        options=BoundsOptions,
        full={"rounds": 200_000, "flown_rounds": 10_000, "seeds": 10},
        reduced="3 seeds and 20,000 rounds, where --full has 10 and 200,000",
    ),
    "inaccessibility": Experiment(
        "Table III and Fig. 4",
        INACCESSIBILITY,
        InaccessibilityOptions,
        full={"engines": ["ideal", "ns3"]},
        reduced=REDUCED,
        takes_scenario_keys=True,
    ),
    "remedies": Experiment(
        "The remedies of IV-C",
        INACCESSIBILITY,
        Learning,
        full={"engines": ["ideal", "ns3"]},
        reduced=REDUCED,
        takes_scenario_keys=True,
    ),
    "median": Experiment(
        title="Fig. 2, the median on a ring",
        paper=INDEPENDENCE,
        options=MedianOptions,
        full={"rings": tuple(range(5, 51, 5))},
        reduced="five sizes of ring up to the paper's 50, where --full has ten",
    ),
    "svm": Experiment(
        title="Fig. 3, a smooth SVM on a ring",
        paper=INDEPENDENCE,
        options=SvmOptions,
        full={"trials": 1000},
        reduced="40 trials, where the paper has 1,000",
    ),
    "ridge": Experiment(
        title="Fig. 5, on-line ridge regression",
        paper=INDEPENDENCE,
        options=RidgeOptions,
        full={"trials": 100, "random_iterations": 60_000},
        reduced="40 trials, where the paper has 100",
    ),
    "network-independence": Experiment(
        "Fig. 5's ridge regression on flying swarms",
        INDEPENDENCE,
        IndependenceOptions,
        full={"flown": 2000, "iterations": 60_000},
        reduced="5,000 iterations over 100 flown rounds, "
        "where the paper has 60,000 on a fixed graph",
        takes_scenario_keys=True,
    ),
}
