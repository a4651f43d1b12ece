"""Curves that slide along their axis."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

import kbf_jax
from kbf_jax.api.demo import simulate_paint
from kbf_jax.io.load import load
from kbf_jax.kernels import make_kernel
from kbf_jax.preprocess.registration import Registration
from kbf_jax.recipe import Recipe
from kbf_jax.validation.metrics import cross_entropy
from models.sliding import sliding_score
from tests.synthetic import changed, features, split, truth

RNG = np.random.default_rng(0)


def striations(r, n):
    """Each source has a random profile, of which each object shows a stretch that starts anywhere in 25 points."""
    profiles = gaussian_filter1d(RNG.normal(size=(r, 225)), 3, axis=1).repeat(n, 0)
    marks = np.array(
        [row[start : start + 200] for row, start in zip(profiles, RNG.integers(25, size=r * n), strict=True)]
    )
    return marks + gaussian_filter1d(RNG.normal(0, 0.3, marks.shape), 3, axis=1), np.arange(r).repeat(n)


def slid(table, shifts):
    points = np.arange(table.shape[1] - 1)
    return changed(
        table, [np.interp(points + s, points, row) for s, row in zip(shifts, features(table), strict=True)]
    )


def test_the_kernel_equals_its_dense_twin():
    objects = load({"population": striations(3, 2)}).tables["population"]
    scores = make_kernel({"name": "sliding", "lags": 20, "preprocess": "none"}).fit(objects)(objects.values)
    np.testing.assert_allclose(
        scores, [[sliding_score(x, y, 20) for y in objects.values] for x in objects.values]
    )


def test_the_default_slides_where_the_population_shows_that_it_helps(tmp_path):
    (values, labels), system = striations(12, 2), kbf_jax.fit(striations(24, 3))
    assert 20 <= system.fitted.blocks[0].method.lags <= 32
    assert len(system.fitted.members) == 12
    saved = kbf_jax.load_system(system.save(tmp_path / "system.kbf"))
    result = saved.compare((values[::2], labels[::2]), (values[1::2], labels[1::2]))
    assert cross_entropy(result.table["log10_bf_calibrated"], truth(result)) < 0.1


def test_spectra_are_lined_up_only_if_they_slide():
    table = simulate_paint(40, 3)
    results = [
        kbf_jax.compare(each[:75], *split(each[75:], 2), model="profile")
        for each in (table, slid(table, np.random.default_rng(1).normal(0, 4, 120)))
    ]
    assert [each.system.fitted.blocks[0].method.lags > 0 for each in results] == [False, True]
    still, sliding = (cross_entropy(each.table["log10_bf_calibrated"], truth(each)) for each in results)
    assert sliding < still + 0.1


def test_registration_undoes_a_shift_to_a_fraction_of_a_point():
    table = simulate_paint(10, 3)
    registration = Registration.of(load({"population": table}).tables["population"], 10, Recipe())
    moved = features(slid(table[:1], [6.4]))
    error = (registration(moved) - registration(features(table[:1])))[:, 20:-20]
    assert np.abs(error).max() < 0.1 * np.abs(moved - features(table[:1])).max()


def test_faulty_settings_are_refused():
    with pytest.raises(kbf_jax.InputError, match="lags must be a whole number"):
        make_kernel({"name": "sliding", "lags": -1})
    with pytest.raises(kbf_jax.InputError, match="twice as many as its lags"):
        make_kernel({"name": "sliding", "lags": 150}).fit(
            load({"population": striations(3, 2)}).tables["population"]
        )
