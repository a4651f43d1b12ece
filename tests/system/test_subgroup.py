"""Rarity from a relevant subgroup, and within-source variation from the whole population."""

import numpy as np
import pandas as pd
import pytest

import kbf_jax
from tests.synthetic import changed, features, sources, split, truth


def cluster(r, n, seed, prefix):
    """Sources that are much alike, as float glass is."""
    table = sources(r, n, p=6, within=0.6, seed=seed, prefix=prefix)
    return changed(table, 0.25 * features(table))


FLOAT, OTHER = cluster(24, 2, 1, "f"), sources(150, 3, p=6, seed=2, prefix="o")
DATABASE = pd.concat([FLOAT.assign(type="float"), OTHER.assign(type="container")])
KNOWN, TRACE = split(cluster(60, 2, 3, "c"), 1)


@pytest.mark.parametrize("model", ["profile", "mvkd", "score-lr"])
def test_rarity_is_that_of_the_subgroup(model):
    whole = kbf_jax.compare(DATABASE.drop(columns="type"), KNOWN, TRACE, model=model)
    relevant = kbf_jax.compare(
        DATABASE, KNOWN.assign(type="float"), TRACE, relevant="type=float", model=model
    )
    different = ~truth(whole)
    mean = [np.mean(10 ** each.table["log10_bf"].fillna(0)[different]) for each in (whole, relevant)]
    assert mean[1] < 1.5 < mean[0]
    assert len(relevant.system.fitted.population.sizes) == 24


def test_the_other_sources_sharpen_the_variation_within_a_source():
    lent, alone = (
        kbf_jax.fit(DATABASE, relevant={"type": "float"}, model="mvkd"),
        kbf_jax.fit(FLOAT, model="mvkd"),
    )
    noise = np.random.default_rng(0).normal(0, 0.15, (4000, 6))
    errors = [
        np.abs(
            np.linalg.eigvalsh(np.cov(each.fitted.blocks[0].whole.fit.published.transform(noise).T)) - 1
        ).max()
        for each in (lent, alone)
    ]
    assert errors[0] < errors[1] / 2
    assert lent.name != alone.name
    assert lent.citation["relevant"] == "type is float"


@pytest.mark.parametrize(
    ("table", "relevant", "message"),
    [
        (DATABASE, "type=flat", "No source of the population has type=flat. It has 'container', 'float'"),
        (DATABASE.drop(columns="type"), "type=float", "names the column 'type', which the population lacks"),
        (DATABASE, "float", "such as type=float"),
        (DATABASE[42:], "type=float", "subgroup needs at least 4 sources"),
        (
            DATABASE.assign(type=np.resize(["a", "b"], len(DATABASE))),
            "type=a",
            "only some rows of the source",
        ),
    ],
)
def test_a_faulty_subgroup_is_refused(table, relevant, message):
    with pytest.raises(kbf_jax.InputError, match=message):
        kbf_jax.fit(table, relevant=relevant)
