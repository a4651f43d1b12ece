from itertools import combinations, product

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from kbf_jax.core.design import Design
from kbf_jax.core.panel import typical_panel
from kbf_jax.core.statistics import moments, statistics

pytestmark = pytest.mark.usefixtures("float64")


def symmetric(n, seed=0):
    matrix = np.random.default_rng(seed).normal(size=(n, n))
    return matrix + matrix.T


def of_matrix(matrix, design):
    return statistics(matrix[design.pairs], design)


def test_moments_are_those_of_the_scores():
    design = Design.of(np.repeat(np.arange(6), [1, 2, 3, 3, 5, 5]))
    scores = 7 + symmetric(19)[design.pairs]
    np.testing.assert_allclose(moments(statistics(scores, design)), [scores.mean(), scores.std()])


@pytest.mark.parametrize("keep", [(4, 2), (3, 1), (2, 3), (6, 3)])
def test_typical_panel_is_the_mean_over_all_panels(keep):
    sizes = np.array([4] * 6 + [5] * 3 + [3])
    source, role = np.repeat(np.arange(10), sizes), np.arange(10) == 9
    matrix = symmetric(len(source))
    each = []
    for small, large in product(combinations(range(6), keep[0]), combinations(range(6, 9), keep[1])):
        chosen = [*small, *large, 9]
        rows = np.isin(source, chosen)
        design = Design.of(np.repeat(np.arange(len(chosen)), sizes[chosen]), role[chosen])
        each.append(of_matrix(matrix[np.ix_(rows, rows)], design))
    panel = jax.jit(typical_panel)(of_matrix(matrix, Design.of(source, role)), jnp.array([*keep, 1.0]))
    for name in panel._fields:
        expected = np.mean([getattr(s, name) for s in each], 0)
        ours = np.asarray(getattr(panel, name))
        np.testing.assert_allclose(ours, expected, atol=1e-10, err_msg=name)
