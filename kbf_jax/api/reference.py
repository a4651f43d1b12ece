"""From the input as read to a population that is ready to weigh cases against."""

from dataclasses import replace

import jax
import joblib
import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.inference.priors import Priors
from kbf_jax.kernels import Kernel
from kbf_jax.kernels.preprocess import varying
from kbf_jax.methods import applicable
from kbf_jax.objects import Objects
from kbf_jax.validation.evaluator import Evaluator
from kbf_jax.validation.folds import in_order, require_population
from kbf_jax.validation.overlap import without_copies

_latest: dict[str, Evaluator] = {}


def evaluator_for(population: Objects, kernel: Kernel | None, priors: Priors) -> Evaluator:
    """The population's evaluator. The latest is kept, so that a series of cases calibrates only once."""
    require_population(population)
    if kernel is not None and kernel.opaque:  # a user's function may have changed since
        return Evaluator(in_order(population), applicable(population, kernel, priors))
    device = str(jax.config.jax_default_device)  # type: ignore[attr-defined]
    key = joblib.hash(
        (population.values, population.labels, population.axis, population.scores, kernel, priors, device)
    )
    if (evaluator := _latest.get(key)) is None:
        forget()
        own = (
            population if population.scores is None else replace(population, scores=population.scores.copy())
        )
        evaluator = _latest[key] = Evaluator(in_order(own), applicable(population, kernel, priors))
    return evaluator


def forget() -> None:
    """Free the memory that the latest population's fits hold."""
    _latest.clear()


def tidy(tables: dict[str, Objects], kernel: Kernel | None) -> tuple[dict[str, Objects], list[str]]:
    """The tables without what would mislead the calibration, and a note for each thing left out."""
    population, copies = without_copies(tables["population"])
    tables, constants = _drop_constant_features(tables | {"population": population}, kernel)
    return tables, copies + constants


def _drop_constant_features(
    tables: dict[str, Objects], kernel: Kernel | None
) -> tuple[dict[str, Objects], list[str]]:
    """The tables without the features that never vary in the population, and a note that names them.

    The population cannot say what a difference in such a feature means, or how rare a shared value is.
    """
    population = tables["population"]
    if population.scores is not None or (kernel is not None and kernel.opaque):
        return tables, []
    keep = varying(population.values)
    if keep.all():
        return tables, []
    if not keep.any():
        raise InputError("All the population's objects are identical, so nothing can be learnt from them.")
    names = np.array(population.features or [f"column {j + 1}" for j in range(len(keep))])
    shown = ", ".join(names[~keep][:8]) + (f" and {(~keep).sum() - 8} more" if (~keep).sum() > 8 else "")
    note = f"Left out, because they are constant in the population: {shown}."
    if varying(np.vstack([table.values[:, ~keep] for table in tables.values()])).any():
        note += " They do vary in the case, and the reported value takes no account of that."
    axis = None if population.axis is None else population.axis[keep]
    features = tuple(names[keep].tolist()) if population.features else ()
    return {
        role: replace(t, values=t.values[:, keep], features=features, axis=axis) for role, t in tables.items()
    }, [note]


def check_seed(seed: int) -> int:
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**63:
        raise InputError(f"The seed must be a whole number, 0 or more, not {seed!r}.")
    return int(seed)
