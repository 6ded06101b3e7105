"""Whatever a scenario or study file holds, it is read or refused with an `InputError`."""

import random
from collections import Counter

import pytest

from skygossip import InputError, Scenario, Study, schema
from skygossip.presets import PRESETS, STUDY_PRESETS
from skygossip.studies.plan import plan

TRIES = 1000
KEYS = [*schema.all_values(), *(name for name, _ in schema.tables() if name), "gossip.options.x"]
VALUES = [
    *("0", "-1", "1", "2", "0.5", "1e-320", "1e308", "nan", "-inf", "9" * 30, "9" * 400, "true"),
    *('""', '"x"', '"~nobody/x"', r'"a\u0000b"', r'"\u0000.py:f"', '"**x/["', f'"{"x" * 300}.npz"'),
    *('"flow"', '"ideal"', '"static"', '"survey"', '"trace"', '"custom"', '"fading"', '"fedavg"'),
    *("1979-05-27T07:32:00Z", "07:32:00", "[]", "[[]]", "[{}]", "{}", "{a = 1}", '{"" = {}}'),
]
MARKS = [bytes([mark]) for mark in b"\x00\xff\r\n\"'[]{}=.,#\\-e9 "]


def value(dice):
    if dice.random() < 0.7:
        return dice.choice(VALUES)
    return f"[{', '.join(value(dice) for _ in range(dice.randint(1, 3)))}]"


def entries(dice):
    return "".join(f'"{key}" = {value(dice)}\n' for key in dice.sample(KEYS, dice.randint(1, 2)))


def damaged(dice, files):
    content = dice.choice(list(files.values())).read_bytes()
    for _ in range(dice.randint(1, 3)):
        at = dice.randrange(len(content))
        content = content[:at] + dice.choice(MARKS) + content[at + dice.choice([0, 1, 9]) :]
    return content


def a_scenario(dice):
    return damaged(dice, PRESETS) if dice.random() < 0.2 else entries(dice).encode()


def a_study(dice):
    if dice.random() < 0.1:
        return damaged(dice, STUDY_PRESETS)
    top = dice.choice(["scenario", "seeds", "name", "arms", "grid", "set", *[""] * 12])
    table = dice.choice(["set", "grid", "arms.a", "arms.''", "arms", "set.gossip.options"])
    return (f"{top} = {value(dice)}\n" * bool(top) + f"[{table}]\n{entries(dice)}").encode()


def read_scenario(path):
    scenario = Scenario.load(path)
    path.write_text(scenario.to_toml(), "utf-8")
    assert Scenario.load(path).to_toml() == scenario.to_toml()


def read_study(path):
    planned = plan(Study.load(path))
    assert all(planned.values(run).keys() == set(planned.study.varied) for run in planned.runs)


@pytest.mark.parametrize(("make", "read"), [(a_scenario, read_scenario), (a_study, read_study)])
def test_any_file_is_read_or_refused_by_name(tmp_path, make, read):
    path, endings = tmp_path / "mine.toml", Counter()
    for seed in range(TRIES):
        path.write_bytes(content := make(random.Random(seed)))
        try:
            read(path)
            endings["read"] += 1
        except InputError as error:
            assert "mine.toml" in str(error), content
            endings["refused"] += 1
    assert min(endings["read"], endings["refused"]) >= 3
