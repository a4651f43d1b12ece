"""A posterior in the class that the installed ArviZ takes."""

from __future__ import annotations

from importlib.metadata import version
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import xarray as xr

Posterior: TypeAlias = Any
"""An `arviz.InferenceData` before ArviZ 1.0, and an `xarray.DataTree` from then on."""


def for_arviz(tree: xr.DataTree) -> Posterior:
    """The same arrays. ArviZ is slow to import, so the package's own work keeps to trees."""
    if not version("arviz").startswith("0."):
        return tree
    import arviz

    groups: dict[str, Any] = {name: node.to_dataset() for name, node in tree.children.items()}
    return arviz.InferenceData(**groups)


def as_tree(posterior: Posterior) -> xr.DataTree:
    """The reverse."""
    return posterior.to_datatree() if hasattr(posterior, "to_datatree") else posterior
