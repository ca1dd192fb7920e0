"""Rules for the package's structure that import-linter's layers do not cover."""

import ast
import graphlib
from pathlib import Path

import grimp
import mrjob
import pytest
from support import ROOT

PACKAGE = ROOT / "mrtools"
ADAPTER = PACKAGE / "mrjob_adapter"


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name != "_"


def walk_files(paths):
    return (node for path in paths for node in ast.walk(ast.parse(path.read_bytes())))


def list_defined_names(nodes):
    for node in nodes:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Attribute | ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.attr if isinstance(node, ast.Attribute) else node.id


def find_private_uses(path, mrjob_names, inherited_names):
    """Yield the private names of mrjob that a file imports, reads or overrides."""
    nodes = list(walk_files([path]))
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and (node.module or "").partition(".")[0] == "mrjob":
            yield from filter(is_private, (alias.name for alias in node.names))
        elif isinstance(node, ast.Attribute) and node.attr in mrjob_names:
            # mrtools' own classes have private names too, and some equal those of mrjob's runners.
            is_own_attribute = isinstance(node.value, ast.Name) and node.value.id == "self"
            if not is_own_attribute or node.attr in inherited_names:
                yield node.attr
        elif isinstance(node, ast.FunctionDef) and node.name in inherited_names:
            yield node.name
        elif isinstance(node, ast.Call) and getattr(node.func, "id", "").endswith("attr"):
            yield from mrjob_names & {getattr(argument, "value", None) for argument in node.args}


@pytest.fixture(scope="module")
def mrjob_private_names():
    """Return all private names that mrjob defines, and those that an `MRJob` inherits."""
    directory = Path(mrjob.__file__).parent
    return [
        set(filter(is_private, list_defined_names(walk_files(paths))))
        for paths in (directory.glob("*.py"), [directory / "job.py"])
    ]


def test_only_the_adapter_uses_private_names_of_mrjob(mrjob_private_names):
    uses = {
        path: names
        for path in PACKAGE.rglob("*.py")
        if (names := set(find_private_uses(path, *mrjob_private_names)))
    }
    assert "_cl_args" in uses[ADAPTER / "jobs.py"]  # so the search does find them
    assert {path: names for path, names in uses.items() if ADAPTER not in path.parents} == {}


def test_package_has_no_import_cycle():
    """Imports inside functions count. Those for type checkers do not, as they never run."""
    graph = grimp.build_graph("mrtools", exclude_type_checking_imports=True, cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    order = list(graphlib.TopologicalSorter(imports).static_order())  # raises CycleError
    assert order.index("mrtools.errors") < order.index("mrtools.cli.app")
