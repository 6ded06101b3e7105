"""Imports run as docs/architecture.md says."""

import ast
import importlib.util
import re
import subprocess
import sys

import pytest

from tests.test_docs import PAGES, ROOT, blocks

INNER = {"bridge", "gl_agent", "ns3_scenarios"}
NS3 = {"cppyy", "cppyy_backend", "ns", "ns3"}
TORCH = {"torch", "torchvision"}
SLOW = NS3 | TORCH | {"matplotlib", "networkx", "pandas", "polars", "ray", "scipy", "sklearn"}


def imported_by(source, package=""):
    """Whole dotted names, also of imports that are relative, in a function or by a string."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module, names, level):
                home = importlib.util.resolve_name("." * level + (module or ""), package)
                yield from (f"{home}.{alias.name}" for alias in names)
            case ast.Call(function, [ast.Constant(str(name)), *_]):
                if ast.unparse(function).endswith(("import_module", "__import__")):
                    yield name


def imports_under(folder):
    return [
        (path.relative_to(ROOT).as_posix(), name)
        for path in (ROOT / folder).rglob("*.py")
        for name in imported_by(path.read_bytes(), ".".join(path.parent.relative_to(ROOT).parts))
    ]


def test_no_way_to_import_is_missed():
    source = "import a.b\ndef f():\n from ..c import d\n importlib.import_module('e')"
    assert set(imported_by(source, "top.inner")) == {"a.b", "top.c.d", "e"}


@pytest.mark.parametrize(
    ("package", "forbidden"),
    [
        ("bridge", {"skygossip", "gl_agent", "ns3_scenarios", *TORCH}),
        ("ns3_scenarios", {"skygossip", "gl_agent", *TORCH}),
        ("gl_agent", {"skygossip", "ns3_scenarios"}),
        ("skygossip", set()),
    ],
)
def test_imports_run_one_way_and_only_the_ns3_engine_has_cppyy(package, forbidden):
    imports = imports_under(package)
    assert any(name == "bridge.errors.InputError" for _, name in imports)
    for file, name in imports:
        top = name.partition(".")[0]
        assert top not in forbidden | {"tests", "benchmarks"}, file
        assert top not in NS3 or file.startswith("ns3_scenarios/ns3_engine/"), file


def test_the_manual_and_the_examples_import_no_inner_package():
    names = [name for _, name in imports_under("examples")]
    names += [name for one in PAGES for code in blocks(one, "python") for name in imported_by(code)]
    assert "skygossip.plugins.Codec" in names
    for name in names:
        assert name.partition(".")[0] not in INNER
        assert re.fullmatch(r"(?!skygossip\.).*|skygossip\.(plugins\.)?\w+", name)


@pytest.mark.parametrize(
    ("modules", "unwanted"),
    [
        ("cli", SLOW | {"numpy", "pydantic", "zmq"}),
        ("runner, replaying", SLOW | {"PIL", "numpy", "simpy", "zmq"}),
        ("forecast, serving, report.exporting", SLOW),
        ("studies.sweeping, papers.reproducing", SLOW),
    ],
)
def test_slow_libraries_wait_until_they_are_used(modules, unwanted):
    names = ", ".join(f"skygossip.{name}" for name in modules.split(", "))
    script = f"import sys, {names}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "bridge.errors" in loaded
    assert not unwanted.intersection(loaded)
