"""What each release stored still opens, whole. The samples were made from invented data."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kbf_jax
from kbf_jax.report.posterior import open_posterior

RELEASED = Path(__file__).parent / "released"
FIRST, SYSTEMS = RELEASED / "0.1.0", RELEASED / "0.2.0"
TABLES = [FIRST / f"{role}.csv" for role in ("population", "known", "trace")]


@pytest.mark.parametrize("name", ["compare", "classify", "two-stage", "validate", "run"])
def test_results_open_with_every_cell(name):
    table, record = kbf_jax.read_results(FIRST / name)
    stored = pd.read_csv(FIRST / name / "results.csv", dtype=str)
    assert record["versions"]["kbf_jax"] == "0.1.0"
    assert list(table.columns) == list(stored.columns)
    numbers = table.select_dtypes("number")
    assert len(numbers.columns) > 1
    np.testing.assert_array_equal(numbers, stored[numbers.columns].to_numpy().astype(float))


def test_a_posterior_opens_and_passes_its_checks():
    tree = open_posterior(FIRST / "compare")
    assert tree["posterior"]["theta"].shape == (4, 400, 4)
    assert not kbf_jax.diagnose(tree).problems


def test_a_case_from_before_systems_is_not_passed_as_verified():
    with pytest.raises(kbf_jax.InputError, match=r"release 0\.1\.0"):
        kbf_jax.verify(FIRST / "compare", SYSTEMS / "features.kbf")


def test_the_classifier_gives_what_it_gave():
    result = kbf_jax.classify(FIRST / "classes.csv", FIRST / "trace.csv", posterior=False)
    stored = kbf_jax.read_results(FIRST / "classify")[0]
    np.testing.assert_allclose(result.table["probability"], stored["probability"], atol=0.02)


def test_the_raw_factor_is_what_it_was_without_the_batches_share():
    stored = kbf_jax.read_results(FIRST / "compare")[0]
    result = kbf_jax.compare(*TABLES, model="population", recipe={"batch_share": 0.0}, posterior=False)
    assert result.table["log10_bf_raw"].item() == pytest.approx(stored["log10_bf_raw"].item(), abs=0.01)


@pytest.mark.parametrize("path", sorted(SYSTEMS.glob("*.kbf")), ids=lambda path: path.stem)
def test_a_saved_system_gives_the_numbers_that_it_gave(path):
    assert kbf_jax.verify(path.with_suffix(""), path).differences == []
