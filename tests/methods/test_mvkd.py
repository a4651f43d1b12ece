from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal

import kbf_jax
from kbf_jax import multivar_kernel_lr
from tests.synthetic import features, sources

REFERENCE = pd.read_csv(Path(__file__).parents[1] / "reference/mvkd.csv")
POPULATION = sources(25, np.resize([1, 3, 4, 6], 25), p=3)
X, LABELS = features(POPULATION), POPULATION["source"].to_numpy()
KNOWN, TRACE = np.split(features(sources(1, 5, p=3, seed=1)), [3])
PLAIN = (KNOWN, TRACE, X)


def literal(first, second, x, labels):
    groups = [x[labels == label] for label in set(labels)]
    (n, p), m = x.shape, len(groups)
    covariances = [np.cov(g.T) if len(g) > 1 else np.zeros((p, p)) for g in groups]
    means = np.array([g.mean(0) for g in groups])
    u = sum((len(g) - 1) * s for g, s in zip(groups, covariances, strict=True)) / (n - m)
    h = (4 / ((2 * p + 1) * m)) ** (2 / (p + 4)) * (np.cov(means.T) - sum(covariances) / n)

    def f(y):
        return multivariate_normal(y.mean(0), u / len(y) + h).pdf(means).mean()

    difference = multivariate_normal(first.mean(0), u / len(first) + u / len(second)).pdf(second.mean(0))
    return np.log10(difference * f(np.vstack([first, second])) / (f(first) * f(second)))


def test_matches_the_formula_with_unequal_sizes_and_single_objects():
    assert multivar_kernel_lr(*PLAIN, LABELS).log10_lr == pytest.approx(literal(*PLAIN, LABELS), abs=1e-10)


@pytest.mark.parametrize(("group", "rows"), list(REFERENCE.groupby(["data", "population"])))
def test_matches_morrisons_function(group, rows, real_data):
    if not (folder := real_data / group[0]).is_dir():
        pytest.skip(f"{group[0]} is absent")
    population, known, trace = (
        pd.read_csv(folder / f"{role}.csv") for role in ("population", "known", "trace")
    )
    if group[1] == "thinned":
        population = population.drop(population.groupby("source", sort=False).tail(1).index[::3])
    known, trace = known[known["source"].isin(rows["known"])], trace[trace["source"].isin(rows["trace"])]
    both = rows.merge(kbf_jax.compare(population, known, trace, model="mvkd").table)
    assert len(both) == len(rows)
    np.testing.assert_allclose(both["log10_bf_raw"], both["log10_lr"], atol=1e-8, rtol=0)


@pytest.mark.parametrize(("shift", "expected"), [(0.1, 0.696283), (1, 0.295686), (5, -8.933498)])
def test_an_indefinite_between_covariance_in_morrisons_example(shift, expected):
    background = [10, 21, 30, 11, 20, 31, 12, 22, 32, 12, 22, 33, 13, 23, 32, 14, 24, 34]
    background += [15, 24, 34, 14, 25, 35, 16, 26, 36, 16, 26, 36, 17, 27, 37, 18, 28, 38]
    suspect = np.array([[11, 21, 31], [12, 22, 32], [13, 23, 33]])
    result = multivar_kernel_lr(
        suspect, suspect + shift, np.reshape(background, (12, 3)), np.repeat([1, 2, 3, 4], 3)
    )
    assert result.log10_lr == pytest.approx(expected, abs=1e-6)
    assert "indefinite" in result.notes[0]


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x * [1e-200, 1, 1e200],
        lambda x: x + 1e5,
        lambda x: np.column_stack([x, np.full(len(x), 0.1)]),
        lambda x: np.column_stack([x, x @ [1, -2, 0.5] + 3]),
    ],
    ids=["units", "offset", "constant", "dependent"],
)
def test_changes_that_carry_no_information(change):
    assert multivar_kernel_lr(*map(change, PLAIN), LABELS).log10_lr == pytest.approx(
        literal(*PLAIN, LABELS), abs=1e-8
    )


def test_integers_and_numeric_labels():
    small = [(x * 30).astype(np.int8) for x in PLAIN]
    numbers = np.unique(LABELS, return_inverse=True)[1]
    assert multivar_kernel_lr(*small, numbers).log10_lr == pytest.approx(
        literal(*(1.0 * x for x in small), LABELS)
    )


def test_far_below_the_smallest_float():
    near, far = (multivar_kernel_lr(KNOWN - d, TRACE + d, X, LABELS).log10_lr for d in (1e3, 2e3))
    assert near < -1e5
    assert far / near == pytest.approx(4, rel=0.01)


def test_more_features_than_objects():
    table = sources(12, 3, p=200)
    x, labels = features(table), table["source"].to_numpy()
    same, different = (multivar_kernel_lr(x[:2], trace, x[6:], labels[6:]) for trace in (x[2], x[3]))
    assert same.log10_lr > 0 > different.log10_lr > -np.inf
    assert "principal components" in same.notes[0]
