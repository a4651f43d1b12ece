"""Imports point toward the mathematics, and the oracle shares no code with what it checks."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import kbf_jax

ROOT = Path(__file__).parents[1]
LAYERS = [
    "core",
    "preprocess",
    "kernels",
    "inference",
    "validation",
    "methods",
    "guards",
    "system",
    "io",
    "api",
    "report",
    "runner",
    "cli",
]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_no_layer_imports_a_later_one():
    for rank, layer in enumerate(LAYERS):
        banned = ("models.", "experiments.", *(f"kbf_jax.{later}." for later in LAYERS[rank + 1 :]))
        for path in (ROOT / "kbf_jax" / layer).rglob("*.py"):
            assert not [name for name in imports(path) if name.startswith(banned)], path


def test_the_oracle_is_independent():
    for path in (ROOT / "models").glob("*.py"):
        assert not [name for name in imports(path) if name.startswith("kbf_jax")], path


def test_every_public_name_exists_and_is_documented():
    manual = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    for name in kbf_jax.__all__:
        assert getattr(kbf_jax, name).__doc__, name
        assert f"`{name}" in manual, name


def test_no_modules_import_each_other_in_a_circle():
    """Not inside a function either, nor only for their types."""
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): path
        for path in ROOT.glob("kbf_jax/*/**/*.py")
    }
    graph = {
        module: {own for name in imports(path) for own in (name, name.rpartition(".")[0]) if own in paths}
        for module, path in paths.items()
    }
    assert len(list(TopologicalSorter(graph).static_order())) == len(paths)


def test_the_recipe_stays_short():
    assert len(kbf_jax.Recipe.reasons()) <= 90
