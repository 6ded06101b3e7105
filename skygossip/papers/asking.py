"""What a user asks of `reproduce`: the experiment, its options, and the label for them."""

from typing import Any

from pydantic import ValidationError

from bridge.errors import InputError, suggest
from bridge.settings import Settings
from skygossip.complaints import EXPECTED
from skygossip.loading import refuse_bad_values
from skygossip.papers import EXPERIMENTS
from skygossip.papers.catalogue import CATALOGUE
from skygossip.papers.experiment import Experiment
from skygossip.studies.definition import as_text


def described(name: str) -> str:
    """Each option with its default, its value under `--full` and its help."""
    _, experiment = find(name)
    lines = [f"{experiment.title}, of “{experiment.paper}”."]
    for key, field in experiment.options.model_fields.items():
        full = f" ({as_text(experiment.full[key])} with --full)" if key in experiment.full else ""
        lines += [f"{key} = {as_text(field.default)}{full}", f"    {field.description or ''}"]
    if experiment.takes_scenario_keys:
        lines.append("A scenario's keys, such as gossip.rounds, change every run.")
    return "\n".join(filter(str.strip, lines))


def find(name: str) -> tuple[str, Experiment]:
    name = name.strip().lower().replace("_", "-")
    if name not in EXPERIMENTS:
        raise InputError(f"there is no experiment {name!r:.80}. {suggest(name, EXPERIMENTS)}")
    return name, CATALOGUE[name]


def settle(
    experiment: Experiment, given: dict[str, Any], *, full: bool
) -> tuple[Settings, dict[str, Any]]:
    """The experiment's own options, and the scenario's keys."""
    known = experiment.options.model_fields
    changes = {key: value for key, value in given.items() if key not in known}
    for key in changes:
        if not (experiment.takes_scenario_keys and ("." in key or key == "uavs")):
            raise InputError(f"{key}: unknown key. {suggest(key, known)}")
    refuse_bad_values(changes)
    own = {key: value for key, value in given.items() if key in known}
    try:
        return experiment.options.model_validate(
            dict(experiment.full if full else {}) | own
        ), changes
    except ValidationError as invalid:
        error = invalid.errors()[0]
    problem = EXPECTED.get(error["type"]) or error["msg"].removeprefix("Input ")
    problem = problem.removeprefix("Value error, ")
    if not error["loc"]:
        raise InputError(problem)
    raise InputError(f"{error['loc'][0]}: {problem}; it is {error['input']!r:.80}")


def label(experiment: Experiment, given: dict[str, Any], *, full: bool) -> tuple[str, str]:
    """A sentence for the table, and a word for the figures."""
    changed = ", ".join(f"{key}={as_text(value)}" for key, value in given.items())
    if not full:
        ending = f" Changed: {changed}." if given else ""
        return f"Reduced: {experiment.reduced}.{ending}", "reduced"
    return (f"Changed from the full size: {changed}.", "changed") if given else ("Full size.", "")
