import jax
import numpy as np
import pytest
from scipy.stats import ks_2samp

from kbf_jax.batching import as_batch, select
from kbf_jax.core import published
from kbf_jax.core.design import Design, simulate
from kbf_jax.core.statistics import statistics
from kbf_jax.inference.predictive import Layout, Types, mean_squares, observed_squares, replicated_squares
from kbf_jax.methods.multiclass.model import ClassData, _observed_squares
from kbf_jax.methods.specific_source import SpecificSource

pytestmark = pytest.mark.usefixtures("float64")


def test_the_predictive_draws_are_those_of_whole_simulated_matrices():
    sizes, draws = [4, 1, 1, 2, 2, 3, 3, 3, 5, 5, 5, 5], 3000
    design = Design.of(np.repeat(np.arange(12), sizes), np.arange(12) == 0)
    putative, variance = design.role == 1, np.array([0.1, 0.15, 0.05, 0.2, 0.1])
    parameters = published.specific_source(
        putative, np.arange(4.0), np.array([1, 2, 0.5, 3]), variance, 0.8, 0.3, 0.2, (2, 0.5, 3)
    )
    scores = jax.vmap(simulate, (0, None, None))(
        jax.random.split(jax.random.key(1), draws), design, parameters
    )
    every = jax.device_get(jax.vmap(statistics, (0, None))(scores, design))

    layout, types = Layout(every.count[0], every.size[0]), SpecificSource().types(putative)
    slow = mean_squares(as_batch([observed_squares(select(every, i)) for i in range(draws)]), layout, types)
    repeated = select(as_batch([parameters.checked(len(putative))]), np.zeros(draws, int))
    fast = mean_squares(replicated_squares(layout, repeated, np.random.default_rng(1)), layout, types)
    present = ~np.isnan(slow[0])
    assert present.sum() == 11  # one source has one block mean of its own, and so no spread of them
    assert ks_2samp(slow[:, present], fast[:, present]).pvalue.min() > 0.001


def test_the_classes_have_the_same_strata():
    label, rng = np.repeat([0, 1, 2, 3], [5, 2, 4, 1]), np.random.default_rng(0)
    matrix, design = rng.normal(size=(12, 12)), Design.of(label, np.arange(4))
    matrix += matrix.T
    layout, types = Layout(np.ones(4), design.size), Types.within_and_between(4)
    general = observed_squares(jax.device_get(statistics(matrix[design.pairs], design)))
    np.testing.assert_allclose(
        mean_squares(_observed_squares(ClassData.of(matrix, label)), layout, types),
        mean_squares(general, layout, types),
    )
