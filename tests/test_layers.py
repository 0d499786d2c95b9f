"""Imports point one way, in the order that docs/architecture.md gives."""

import ast
import graphlib
import re

from tests.support.commands import ROOT

PACKAGE = ROOT / "analysis" / "ssescope"
MODULES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
    if path.parent != PACKAGE or not path.stem.startswith("__")
}


def imports_of(module):
    for node in ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "ssescope":
            for alias in node.names:
                whole = f"{node.module}.{alias.name}".removeprefix("ssescope.")
                yield whole if whole in MODULES else whole.rpartition(".")[0]


def test_no_module_imports_from_a_later_layer():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (`.*?) \|", page, re.MULTILINE)
    layers = {name: number for number, row in enumerate(rows) for name in re.findall(r"`(\w+)`", row)}
    assert layers.keys() == {module.partition(".")[0] for module in MODULES}
    upward = [
        (module, imported)
        for module in MODULES
        for imported in imports_of(module)
        if layers[imported.partition(".")[0]] > layers[module.partition(".")[0]]
    ]
    assert upward == []


def test_there_is_no_cycle():
    graph = {module: set(imports_of(module)) for module in MODULES}
    assert set(graphlib.TopologicalSorter(graph).static_order()) == MODULES.keys()
