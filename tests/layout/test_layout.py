"""What import-linter cannot say: which names may cross from one folder to another."""

import ast
import re
from importlib.util import resolve_name

import pytest
from tests.samples import ROOT

TOUR = (ROOT / "CONTRIBUTING.md").read_text("utf-8")
SOURCES = {
    ".".join(path.relative_to(ROOT / part).with_suffix("").parts): ast.parse(path.read_bytes())
    for part in ("core", "trainer", "server")
    for path in (ROOT / part).rglob("*.py")
}
FOLDERS = [name.removesuffix(".__init__") for name in SOURCES if name.endswith(".__init__")]
SUBFOLDERS = [name for name in FOLDERS if "." in name]
IMPORTS = [
    (name, resolve_name("." * node.level + (node.module or ""), name.rpartition(".")[0]), each.name)
    for name, tree in SOURCES.items()
    for node in ast.walk(tree)
    if isinstance(node, ast.ImportFrom)
    for each in node.names
]
"""The importer, the module that it names, and the name that it takes."""


def own_names(module):
    """Those that a module defines, and for a folder those that it exports from inside it."""
    body = SOURCES.get(module, SOURCES.get(f"{module}.__init__")).body
    named = (n.targets[0] if isinstance(n, ast.Assign) else getattr(n, "target", n) for n in body)
    defined = {getattr(each, "name", getattr(each, "id", None)) for each in named}
    return defined | listed(module)


def listed(folder):
    exports = f"{folder}.__init__"
    inside = ((at, name) for importer, at, name in IMPORTS if importer == exports)
    return {name for at, name in inside if f"{at}.".startswith(f"{folder}.")}


@pytest.mark.parametrize("folder", SUBFOLDERS)
def test_a_folder_is_entered_only_through_its_exports(folder):
    outsiders = [each for each in IMPORTS if not each[0].startswith(f"{folder}.")]
    assert [each for each in outsiders if each[1].startswith(f"{folder}.")] == []
    assert ast.get_docstring(SOURCES[f"{folder}.__init__"])


def test_a_name_is_imported_from_its_home_or_from_a_folder_that_exports_it():
    for importer, module, name in IMPORTS:
        is_sibling_module = f"{module}.{name}" in SOURCES and importer.startswith(module)
        if module.startswith("sepnet") and not is_sibling_module:
            assert name in own_names(module), (importer, module)


@pytest.mark.parametrize("folder", SUBFOLDERS)
def test_a_folder_exports_nothing_that_nobody_uses(folder):
    exports = SOURCES[f"{folder}.__init__"]
    used = {node.id for node in ast.walk(exports) if isinstance(node, ast.Name)}
    used |= {name for _, at, name in IMPORTS if at == folder}
    assert listed(folder) - used == set()


def documented_layers():
    """By folder: its row in the tour's table, where a folder may import only from later rows."""
    table = TOUR.partition("## The folders")[2].partition("\n## ")[0]
    layers = {}
    package = None
    for row, line in enumerate(re.findall(r"^\|(.*?)\|( `.*?)\|", table, re.MULTILINE)):
        package = line[0].strip(" `") or package
        layers |= {f"{package}.{name}": row for name in re.findall(r"`(_\w+)`", line[1])}
    return layers


def test_the_tour_lists_every_folder_above_those_that_it_imports():
    layers = documented_layers()
    assert {*layers} == {name for name in SUBFOLDERS if name.count(".") == 1}
    for importer, module, _ in IMPORTS:
        own, other = (".".join(name.split(".")[:2]) for name in (importer, module))
        is_same_package = own.partition(".")[0] == other.partition(".")[0]
        if is_same_package and own != other and {own, other} <= layers.keys():
            assert layers[own] < layers[other], (importer, module)


def test_the_tour_of_the_code_names_files_and_functions_that_exist():
    stops = re.findall(r"\[`(?:\w+\.)?(\w+)`\]\((\S+\.py)\)", TOUR)
    assert len(stops) == TOUR.count(".py)") > 0
    for name, path in stops:
        pattern = rf"^\s*((async )?def|class) {name}\b|^{name}\b.* ="
        assert re.search(pattern, (ROOT / path).read_text("utf-8"), re.MULTILINE), (name, path)


def test_only_a_targets_own_files_ask_its_kind():
    """The migration of stored bundles has to, since it is about what those very kinds lacked."""
    asking = {
        module
        for module, tree in SOURCES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call | ast.Attribute)
        if re.search(r"^isinstance\(.*\w+Target\b|^\w*target\.kind$", ast.unparse(node))
    }
    assert asking == {"sepnet._bundle.migrate", "sepnet_trainer._targets.registry"}


def test_the_runner_alone_opens_a_models_graphs():
    opening = {
        module
        for module, tree in SOURCES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call)
        if getattr(node.func, "id", None) in ("Session", "Network", "ScoreGraph")
        if not module.startswith(("sepnet_trainer", "sepnet._onnx"))
    }
    # Freezing tries out the file that it has written.
    assert opening == {f"sepnet._runtime.{each}" for each in ("runner", "ladder_runner", "freeze")}
    from_onnx = {n for by, at, n in IMPORTS if by.startswith("sepnet._inputs") and "_onnx" in at}
    assert from_onnx == {"Builder"}
