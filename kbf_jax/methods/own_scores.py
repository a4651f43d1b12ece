"""A user's own matrix of scores, as the argument of a NumPyro score model."""

from typing import Any

import numpy as np

from kbf_jax.core.design import Design
from kbf_jax.core.statistics import statistics
from kbf_jax.device import use_device
from kbf_jax.errors import InputError
from kbf_jax.inference.priors import Priors
from kbf_jax.inference.score_data import ScoreData
from kbf_jax.kernels import Precomputed
from kbf_jax.methods.new_source import learn_new_source
from kbf_jax.methods.streaming import ScoredPopulation
from kbf_jax.objects import Objects, numbered
from kbf_jax.settings import settings_from
from kbf_jax.validation.folds import require_population


def score_data(
    matrix: Any, source: Any, *, known: object = None, role: Any = None, priors: Any = None
) -> ScoreData:
    """The scores' statistics, and the scales that the priors take from the random sources.

    Args:
        matrix: (N, N) symmetric scores, in any units. The diagonal is ignored.
        source: (N,) each object's source.
        known: the label of the known source, if there is one. The others are random sources.
        role: (N,) each object's level of a covariate, counted from 0, and the same within a source. A model finds each
            group's level in `data.design.role`.
        priors: a `Priors`, or a mapping of its settings.
    """
    labels, priors = np.asarray(source), settings_from(Priors, priors).checked()
    matrix, is_known = _checked(matrix, len(labels)), labels == known
    if known is not None and not is_known.any():
        raise InputError(f"No object has the source {known!r}.")
    objects = Objects(np.arange(len(labels))[:, None], labels.astype(str), scores=matrix)
    population, level = objects.take(~is_known), _levels(role, objects)
    require_population(population)

    design = Design.of(numbered(labels), 2 * level + is_known[objects.leading])
    level_of_group, putative = np.divmod(design.role, 2)
    with use_device():
        sizes = np.unique(population.sizes)
        scored = ScoredPopulation.of(population, Precomputed().fit(population), sizes)
        new_source = learn_new_source(population, Precomputed(), sizes, priors)
        scales = scored.prior_scales(new_source)
        scales = scales._replace(
            mean=scored.centre, deviation=scored.scale, variance=scales.variance * scored.scale**2
        )
        sufficient = statistics(matrix[design.pairs], design)
    return ScoreData(sufficient, putative == 1, priors, scales, design._replace(role=level_of_group), matrix)


def _checked(matrix: Any, objects: int) -> np.ndarray:
    matrix = np.array(matrix, float)
    if matrix.shape != (objects, objects):
        raise InputError(
            f"The scores of {objects} objects must be a square matrix, not of shape {matrix.shape}."
        )
    np.fill_diagonal(matrix, 0)
    if not (np.isfinite(matrix).all() and np.allclose(matrix, matrix.T, atol=1e-8 * np.ptp(matrix))):
        raise InputError("The matrix of scores must be symmetric, and finite off its diagonal.")
    return matrix


def _levels(role: Any, objects: Objects) -> np.ndarray:
    """(r,) each source's."""
    level = np.zeros(len(objects), int) if role is None else np.asarray(role)
    is_whole = level.shape == (len(objects),) and level.dtype.kind in "biu" and level.min() >= 0
    if not is_whole or (level != level[objects.leading][objects.source]).any():
        raise InputError(
            "The role must be a whole number from 0 for each object, and the same within a source."
        )
    return level[objects.leading].astype(int)
