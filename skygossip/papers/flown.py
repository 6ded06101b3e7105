"""Runs of the network alone, whose folders nobody keeps."""

import contextlib
import tempfile
from collections.abc import Iterator
from typing import TYPE_CHECKING

import skygossip

if TYPE_CHECKING:
    from skygossip.result import Result
    from skygossip.scenario import Scenario


@contextlib.contextmanager
def flown(scenario: "Scenario") -> Iterator["Result"]:
    with tempfile.TemporaryDirectory() as folder:
        yield skygossip.run(scenario, folder, network_only=True)
