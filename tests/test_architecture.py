"""The package's layers, its import graph, and what `--help` loads."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import cnvstat
from cnvstat.data import phenotypes

LAYERS = [
    *("genome", "stats", "options", "data", "models", "methods", "io", "simulation"),
    *("execution", "report", "api", "plink_compat", "cli"),
]
PACKAGE = Path(cnvstat.__file__).parent


def get_module_name(path):
    parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
    return ".".join(parts).removesuffix(".__init__")


def get_layer(module):
    """Return the layer of `module`, or None for a top-level module, which precedes all layers."""
    layer = f"{module}.".split(".")[1]
    return layer if layer in LAYERS else None


def iter_imported_modules(tree):
    """Yield each cnvstat module that `tree` imports, in functions and `TYPE_CHECKING` too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in TREES)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"relative import of {node.module}"
            if node.module in TREES:
                names = (f"{node.module}.{alias.name}" for alias in node.names)
                yield from (name if name in TREES else node.module for name in names)


TREES = {get_module_name(path): ast.parse(path.read_bytes()) for path in PACKAGE.rglob("*.py")}
IMPORTS = {module: set(iter_imported_modules(tree)) for module, tree in TREES.items()}
EDGES = [(module, target) for module, targets in IMPORTS.items() for target in sorted(targets)]


def test_every_package_is_a_layer():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(LAYERS)


def test_imports_follow_the_order_of_layers():
    ranks = {module: [None, *LAYERS].index(get_layer(module)) for module in TREES}
    # The package's root exposes every layer, and only the entry point is above them.
    ranks["cnvstat"] = ranks["cnvstat.__main__"] = len(LAYERS) + 1
    assert ("cnvstat.cli.app", "cnvstat.cli.catalog") in EDGES
    assert [(module, target) for module, target in EDGES if ranks[target] > ranks[module]] == []


def test_modules_have_no_import_cycle():
    assert set(TopologicalSorter(IMPORTS).static_order()) == set(TREES)


def test_methods_import_nothing_from_io():
    assert [edge for edge in EDGES if tuple(map(get_layer, edge)) == ("methods", "io")] == []


def iter_tested_class_names(tree):
    """Yield the names in the class arguments of `isinstance`, `issubclass` and class patterns."""
    for node in ast.walk(tree):
        if isinstance(node, ast.MatchClass):
            classes = node.cls
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("isinstance", "issubclass"):
            classes = node.args[1]
        else:
            continue
        for part in ast.walk(classes):
            yield getattr(part, "id", None) or getattr(part, "attr", None)


def list_subclass_names(base):
    children = base.__subclasses__()
    return [name for child in children for name in (child.__name__, *list_subclass_names(child))]


def test_only_data_and_models_test_the_trait_type():
    trait_types = set(list_subclass_names(phenotypes.Phenotype))
    modules = {
        name for name, tree in TREES.items() if trait_types & {*iter_tested_class_names(tree)}
    }
    assert "cnvstat.models.fitting" in modules
    assert {name for name in modules if get_layer(name) not in ("data", "models")} == set()


def test_help_loads_no_numerical_library():
    code = (
        "import sys; from cnvstat.cli.app import main; main(['--help']); main(['scan', '--help']);"
        "assert not {'numpy', 'polars', 'scipy', 'numba', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
