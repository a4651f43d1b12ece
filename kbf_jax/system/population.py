"""From the population as it was read to one that is ready to be fitted."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.kernels import Kernel
from kbf_jax.objects import Objects
from kbf_jax.preprocess.transforms import Columns
from kbf_jax.recipe import Recipe
from kbf_jax.schema import kind_of, varying
from kbf_jax.system.grid import Screen
from kbf_jax.validation.copies import without_copies
from kbf_jax.validation.folds import require_population
from kbf_jax.validation.ordering import Ordering

_MOST_NAMED = 8


class Prepared(NamedTuple):
    objects: Objects  # without copies, and with the sources in order
    columns: Columns  # the features that a model may use
    screen: Screen
    notes: list[str]


def prepare(population: Objects, kernel: Kernel | None, recipe: Recipe) -> Prepared:
    """Check the population, and set aside what would mislead a calibration."""
    require_population(population)
    population, notes = without_copies(population, recipe)
    require_population(population)
    columns, constants = _usable_features(population, kernel)
    population = replace(population, kind=kind_of(population))
    population = Ordering.of(population).sources(population)
    return Prepared(population, columns, Screen.of(population, recipe), notes + constants)


def _usable_features(population: Objects, kernel: Kernel | None) -> tuple[Columns, list[str]]:
    """Those that vary. The population cannot say what a difference in another means, or how rare a value is."""
    keep = varying(population.values)
    if not keep.any():
        raise InputError("All the population's objects are identical, so nothing can be learnt from them.")
    if keep.all() or (kernel is not None and kernel.opaque):
        return Columns(np.ones_like(keep)), []
    names = np.array(population.features or [f"column {j + 1}" for j in range(len(keep))])[~keep]
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return Columns(keep), [
        f"Not weighed, because they are constant in the population: {', '.join(names[:_MOST_NAMED])}{more}."
    ]
