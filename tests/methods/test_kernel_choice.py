"""Without a kernel, the score models choose theirs on the population."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from kbf_jax.methods.kernel_choice import choose_on_the_population, learn_weights
from kbf_jax.methods.population import Population
from kbf_jax.objects import Objects
from kbf_jax.recipe import Recipe
from kbf_jax.schema import SPECTRUM

pytestmark = pytest.mark.usefixtures("float64")


def test_the_weights_are_those_of_the_best_linear_rule():
    rng, same = np.random.default_rng(0), np.arange(20_000) < 10_000
    shared = rng.normal(size=20_000)
    # The first two columns say the same, the third as much again, and the last nothing.
    noise = np.column_stack([shared, shared, *rng.normal(size=(2, 20_000))])
    scores = 7 - (noise + 2 * same[:, None] * [1, 1, 1, 0])
    np.testing.assert_allclose(learn_weights(scores, same, 10_000, Recipe()), [0.25, 0.25, 0.5, 0], atol=0.03)


def test_curves_that_slide_get_the_sliding_kernel():
    rng = np.random.default_rng(0)
    marks = gaussian_filter1d(rng.normal(size=(16, 260)), 2)
    curves = [mark[start : start + 200] for mark in marks for start in rng.integers(30, size=3)]
    population = Objects(np.array(curves), np.repeat(np.arange(16), 3).astype(str), kind=SPECTRUM)
    kernel, sentence = choose_on_the_population(population, Recipe())
    scores, same = kernel.fit(population)(population.values), np.equal.outer(*[population.source] * 2)
    assert "sliding" in sentence
    assert scores[same].min() > scores[~same].max()


def test_the_chosen_kernel_sees_past_a_noisy_feature_in_large_units_and_is_named():
    rng = np.random.default_rng(0)
    values = np.repeat(rng.normal(size=(40, 4)), 5, axis=0) + rng.normal(size=(200, 4)) * [
        0.05,
        0.05,
        0.05,
        100,
    ]
    objects = Objects(values, np.repeat(np.arange(40), 5).astype(str))
    population, new = objects.take(objects.source < 30), objects.take(objects.source >= 30)
    fit = Population().fit(population, population)
    scores, same = fit.scored.scorer(new.values), np.equal.outer(new.source, new.source)
    assert (scores[same][:, None] < scores[~same]).mean() > 0.98
    assert "chosen on the population" in fit.notes[0]
    assert fit.method.settled_on(new).kernel is fit.method.kernel
