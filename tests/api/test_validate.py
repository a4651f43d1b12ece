import numpy as np
import pytest

import kbf_jax
from kbf_jax.methods import MODELS
from kbf_jax.validation.metrics import cross_entropy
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
    assert outside == pytest.approx(
        cross_entropy(compared.table["log10_bf"].fillna(0).to_numpy(), truth(compared))
    )
    assert table["cllr"][0] == compared.bases[0].performance.figures["cllr"]


def test_shuffled_labels_are_useless():
    population = sources(40, 4)
    population["source"] = np.random.default_rng(0).permutation(population["source"])
    result = kbf_jax.validate(population, model="auto")
    assert result.table["cllr"].item() == pytest.approx(1, abs=0.04)
    tally = result.outcomes["cross-validation", "auto"]
    assert np.average(np.abs(tally.reported) > 0.3, weights=tally.weights) < 0.05


def test_sizes_and_their_limits():
    result = kbf_jax.validate(sources(8, 4), model="mvkd", known_size=5, trace_size=1)
    assert (result.settings["known_size"], result.settings["trace_size"]) == (3, 1)
    assert any("not validated" in note for note in result.notes)
    with pytest.raises(kbf_jax.InputError, match="at least 8 sources"):
        kbf_jax.validate(sources(7, 4))
