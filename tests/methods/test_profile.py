"""The default model against its dense twin."""

import numpy as np
import pytest

from kbf_jax.api.demo import simulate_paint
from kbf_jax.io.load import load
from kbf_jax.methods.profile import Profile
from kbf_jax.methods.profile.members import Closest, Coordinates
from kbf_jax.preprocess.power import BoxCox
from kbf_jax.preprocess.whitening import Projection
from kbf_jax.recipe import Recipe
from kbf_jax.validation.interface import Pairs
from models import profile as dense
from tests.synthetic import changed, features, sources

SIZES = np.resize([5, 2, 4, 1, 3], 16)
PLAIN = sources(16, SIZES, p=5, within=0.3)
TABLES = {
    "features": PLAIN,
    "concentrations": changed(PLAIN, np.exp(features(PLAIN) * [1, 1, 0.5, 0.2, 1]) - [0, 0, 0, 0, 1]),
    "more features than components": sources(16, SIZES, p=14, within=0.6),
    "spectra": simulate_paint(16, 3).iloc[:, [0, *range(1, 242, 3)]],
}


def read(table):
    return load({"population": table}).tables["population"]


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("sizes", [(2, 1), (1, 1), (3, 2)])
def test_every_member_equals_its_dense_twin(name, sizes):
    objects = read(TABLES[name])
    population = objects.take(objects.source > 1)
    known = objects.values[: sizes[0]]
    fit = Profile().fit(population, population)
    assert 0 < len(fit.members) <= 12
    assert all(member.sentence.endswith(".") for member in fit.members)
    for start in (sizes[0], len(objects) - len(population) - sizes[1]):  # its own source, and another
        trace = objects.values[start : start + sizes[1]]
        by_source = [population.values[rows] for rows in population.rows]
        expected = dense.members(by_source, known, trace, name == "spectra", Recipe())
        np.testing.assert_allclose(
            fit.evidence(Pairs.one(known, trace))[0], [expected[m.name] for m in fit.members], atol=2e-3
        )


def test_large_sets_get_the_closeness_of_as_many_pairs_as_were_validated():
    points = np.random.default_rng(0).normal(size=(7, 2))
    pairs = Pairs.one(points[:4], points[4:])._replace(credit=(3, 1))
    ours = Closest(Projection(np.zeros(2), np.eye(2)), 0.3)(Coordinates(points, points, points), pairs)
    assert ours.item() == pytest.approx(dense.closest(points[:4], points[4:], 3, 0.3))


def test_objects_beyond_the_credit_add_no_precision():
    population = read(sources(40, 3))
    fit, means = Profile().fit(population, population), features(sources(1, 2, seed=4))
    single = fit.evidence(Pairs.one(means[:1], means[1:]))
    many = fit.evidence(Pairs.one(means[[0] * 9], means[[1] * 9])._replace(credit=(1, 1)))
    np.testing.assert_allclose(many, single, atol=1e-9)


def test_the_power_evens_out_the_noise():
    table = sources(300, 4, p=1, within=0.1)
    x = features(table)
    for values, power in ((x + 10, 1), ((x + 5) ** 2, 0.5), (np.exp(x), 0)):
        assert BoxCox.fit(read(changed(table, values)), Recipe()).powers.item() == pytest.approx(
            power, abs=0.15
        )
    steps = np.linspace(-3, 3, 50)[:, None]
    assert (np.diff(BoxCox.fit(read(changed(table, np.exp(x))), Recipe())(steps), axis=0) > 0).all()
