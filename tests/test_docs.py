"""The commands, keys, files and sections that the manual names exist. Its Python runs."""

import ast
import re
import shlex
import tomllib
from pathlib import Path

import pytest
import typer

import skygossip
from skygossip import schema
from skygossip.cli import app
from skygossip.loading import read_scenario
from skygossip.options import overrides
from skygossip.papers import asking
from skygossip.presets import PRESETS, STUDY_PRESETS

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for pattern in ("README.md", "CHANGELOG.md", "docs/*.md", "traces/*.md", "examples/*.py")
    for path in sorted(ROOT.glob(pattern))
}
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
COMMAND_LINE = re.compile(r'(?:^|[$:] )(skygossip .*?)(?:""")?$', re.MULTILINE)
COMMANDS = typer.main.get_command(app)
each_page = pytest.mark.parametrize("page", PAGES)


def blocks(page, *languages):
    return [code for language, code in FENCED.findall(PAGES[page]) if language in languages]


def spans(page):
    return [" ".join(span.split()) for span in re.findall("`([^`]+)`", FENCED.sub("", PAGES[page]))]


def examples(page, language):
    found = blocks(page, language)
    assert found
    return found


def test_the_python_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (example,) = examples("docs/usage.md", "python")
    exec(example, names := {})
    assert names["slower"].summary["accuracy_mean"] < names["result"].summary["accuracy_mean"]


def test_the_readmes_python_example(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    load, shorter = skygossip.Scenario.load, {"network.engine": "flow", "gossip.rounds": 2}
    monkeypatch.setattr(skygossip.Scenario, "load", lambda name, own: load(name, own | shorter))
    exec(*examples("README.md", "python"), {})
    assert "delivered" in capsys.readouterr().out


def check_command(words):
    """As the command line would, but for the files that are the reader's own."""
    command = COMMANDS
    while hasattr(command, "commands"):
        command, words = command.commands[words[0]], words[1:]
    given = command.make_context(command.name, words).params
    source, changes = given.get("source") or given.get("preset"), overrides(given.get("changes"))
    if source and not source.endswith(".toml"):
        assert source in {"sweep": STUDY_PRESETS, "init": PRESETS | STUDY_PRESETS}.get(
            command.name, PRESETS
        )
    if command.name == "reproduce":
        _, changes = asking.settle(asking.find(given["name"])[1], changes, full=given["full"])
    elif command.name in ("info", "plot", "convert"):
        changes = {f"mobility.{key}": value for key, value in changes.items()}
        changes["mobility.files"] = "a.csv"
    read_scenario(PRESETS.get(source, PRESETS["quickstart"]), changes)
    for file in re.findall(r"\b(?:examples|traces)/[\w.]+", " ".join(words)):
        assert (ROOT / file).exists()


def command_lines(page):
    code = PAGES[page] if page.endswith(".py") else "".join(blocks(page, "sh", "console"))
    yield from COMMAND_LINE.findall(code.replace("\\\n", ""))
    for span in spans(page):
        # Not a synopsis, nor a command's bare name.
        if re.fullmatch(r"skygossip \S+ [^|\[]+", span) and not re.search(r" [A-Z]{3}", span):
            yield span
        elif re.fullmatch(r"--set [a-z_]+\.\S+=\S+", span):
            yield f"skygossip run {span}"


@each_page
def test_every_command_line_would_be_accepted(page):
    for line in command_lines(page):
        print(line)
        words = shlex.split(line.partition(" > ")[0], comments=True)[1:]
        if words[:-1] not in (["trace"], ["serve"]):
            check_command(words)


def test_the_check_of_command_lines_finds_them_and_can_fail():
    assert len(list(command_lines("README.md"))) >= 8
    for wrong in ("rnu", "run --ot x", "run realism", "run --set lr=1", "reproduce svm --set x=1"):
        with pytest.raises(Exception, match=r"rnu|--ot|realism|unknown key"):
            check_command(wrong.split())


def test_every_command_is_in_the_table():
    assert all(f"| `skygossip {name}" in PAGES["docs/usage.md"] for name in COMMANDS.commands)


@each_page
def test_every_key_target_and_module_exists(page):
    tables = [name for name, _ in schema.tables() if name]
    keys = {*schema.all_values(), *tables}
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text("utf-8"), re.MULTILINE)
    for line in [*spans(page), *"".join(blocks(page, "sh", "console")).splitlines()]:
        key = re.match(rf"({'|'.join(tables)})\.(?!csv|toml|keys)[a-z_.0-9]+(?= =|=|$)", line)
        assert not key or key[0] in keys
        for target in re.findall(r"^make ([a-z-]+)", line):
            assert target in targets
        for module in re.findall(r"python -m ((?:benchmarks|skygossip)\.\w+)", line):
            assert (ROOT / f"{module.replace('.', '/')}.py").exists()


@each_page
def test_every_file_in_a_block_is_valid(page, tmp_path):
    for code in blocks(page, "python"):
        ast.parse(code)
    for text in blocks(page, "toml"):
        (path := tmp_path / "mine.toml").write_text(text, "utf-8")
        if "seeds" not in tomllib.loads(text):
            read_scenario(path, {})
            continue
        study = skygossip.Study.load(path)
        for arm in study.expand():
            read_scenario(PRESETS["quickstart"], {**study.set, **arm.changes})


def anchors(path):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", path.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [page for page in PAGES if page.endswith(".md")])
def test_every_link_leads_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", FENCED.sub("", PAGES[page])):
        file, _, anchor = link.partition("#")
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    assert all(f"]({page})" in PAGES["README.md"] for page in PAGES if page.startswith("docs/"))
