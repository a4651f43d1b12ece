from dataclasses import replace

import numpy as np
import pytest

import kbf_jax
from kbf_jax.api import validate as module
from kbf_jax.inference.priors import Priors
from kbf_jax.io.load import load
from kbf_jax.methods import MODELS, applicable
from kbf_jax.validation.folds import pseudo_cases
from kbf_jax.validation.metrics import cross_entropy
from kbf_jax.validation.trials import Folded
from tests.synthetic import case, sources, truth


def test_every_model_is_cross_validated_and_tested_outside():
    tables = case(r=16, cases=5, within=0.3)
    table = kbf_jax.validate(*tables).table
    assert list(table.columns[:4]) == ["model", "cllr", "cllr_min", "eer"]
    assert list(table["model"]) == list(MODELS) * 2
    assert (table["cllr_min"] <= table["cllr"]).all()
    assert (table["cllr"] < 0.75).all()
    assert (table["cllr_low"] <= table["cllr_high"]).all()
    compared = kbf_jax.compare(*tables)
    outside = table.query("test == 'outside' and model == 'auto'")["cllr"].item()
    assert outside == pytest.approx(cross_entropy(compared.table["log10_bf"].to_numpy(), truth(compared)))


def test_shuffled_labels_are_useless():
    population = sources(40, 4)
    population["source"] = np.random.default_rng(0).permutation(population["source"])
    result = kbf_jax.validate(population, model="auto")
    assert result.table["cllr"].item() == pytest.approx(1, abs=0.04)
    assert np.quantile(np.abs(result.outcomes["cross-validation", "auto"].reported), 0.95) < 0.3


@pytest.mark.parametrize("model", MODELS[1:])
def test_a_held_out_source_leaves_its_folds_fit_unchanged(model, float64):
    population = load({"population": sources(30, 5)}).tables["population"]
    method = applicable(population, None, Priors())[model]
    fold = Folded(method, population).folds[0]
    other = replace(population, values=population.values + 3 * (population.source == fold[0])[:, None])
    pairs, _ = pseudo_cases(population, fold[1:], (3, 2), 10, np.random.default_rng(0))
    before, after = (Folded(method, p).fit_without(0).evidence(pairs) for p in (population, other))
    np.testing.assert_array_equal(before, after)


def test_nothing_that_scores_a_fold_has_seen_it(monkeypatch):
    overlaps = []
    weigh = module._Models.weigh

    def spy(self, evaluator, pairs):
        overlaps.append(np.isin(pairs.values, evaluator.population.values).sum())
        return weigh(self, evaluator, pairs)

    monkeypatch.setattr(module._Models, "weigh", spy)
    kbf_jax.validate(sources(20, 4), model="mvkd")
    assert overlaps == [0] * 5


def test_sizes_and_their_limits():
    result = kbf_jax.validate(sources(8, 4), model="mvkd", known_size=5, trace_size=1)
    assert (result.settings["known_size"], result.settings["trace_size"]) == (3, 1)
    assert any("too small" in note for note in result.notes)
    with pytest.raises(kbf_jax.InputError, match="at least 8 sources"):
        kbf_jax.validate(sources(7, 4))
