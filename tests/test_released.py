"""What each release stored still opens, whole. The samples were made from invented data."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kbf_jax
from kbf_jax.report.posterior import open_posterior
from kbf_jax.system import store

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


def test_the_raw_factor_is_what_it_was_with_the_kernel_and_the_priors_of_its_day():
    stored = kbf_jax.read_results(FIRST / "compare")[0]
    settings = {
        "kernel": {"name": "log-distance", "floor": 1.0, "preprocess": "discriminant"},
        "priors": {
            "theta_sd": 30,
            "sigma_shape": 0.05,
            "sigma_scale": 1e-10,
            "small_share_concentration": 1.5,
        },
        "recipe": {"batch_share": 0.0},
    }
    result = kbf_jax.compare(*TABLES, model="population", posterior=False, **settings)
    assert result.table["log10_bf_raw"].item() == pytest.approx(stored["log10_bf_raw"].item(), abs=0.01)


def stored_case(folder):
    """The tables of a released case, as `compare` takes them."""
    tables = {role: folder / f"inputs/{role}.csv" for role in ("known", "trace", "comparisons")}
    return {role: path for role, path in tables.items() if path.exists()}


@pytest.mark.parametrize(
    "path", sorted(set(SYSTEMS.glob("*.kbf")) - {SYSTEMS / "list.kbf"}), ids=lambda path: path.stem
)
def test_a_system_of_format_2_is_refitted_and_weighs_its_case_much_as_it_did(path):
    system, (stored, record) = kbf_jax.load_system(path), kbf_jax.read_results(path.with_suffix(""))
    assert system.earlier.name == record["system"]["name"] != system.name
    assert len(system.earlier.table) == len(system.table)
    table = system.compare(**stored_case(path.with_suffix("")), posterior=False).table
    strength = stored["log10_bf_calibrated"].abs()
    clear = strength >= min(1, strength.max())
    assert (table["log10_bf_calibrated"] * stored["log10_bf_calibrated"] > 0)[clear].mean() >= 0.9
    assert "cannot be recomputed" in kbf_jax.verify(path.with_suffix(""), system).differences[0]


@pytest.mark.parametrize("name", ["features", "blocks", "scores", "sliding"])
def test_every_other_sample_of_format_2_weighs_and_is_upgraded_once(name, tmp_path):
    folder = RELEASED / "0.2.0-cases" / name
    scores = folder / "scores.csv" if name == "scores" else None
    upgraded = kbf_jax.load_system(kbf_jax.save(kbf_jax.fit(previous=folder / "system.kbf"), tmp_path))
    assert upgraded.earlier is None
    assert "refitted from its record" in upgraded.notes[0]
    assert ("4 sources outside the subgroup" in upgraded.notes[0]) == (name == "blocks")
    assert pd.read_csv(tmp_path / "changes.csv").set_index("figure").loc["Cllr"].notna().all()
    result = upgraded.compare(folder / "known.csv", folder / "trace.csv", scores=scores)
    assert result.table["log10_bf_calibrated"].notna().all()


def test_a_list_of_format_2_keeps_its_calibration_through_every_upgrade(tmp_path):
    stored, record = kbf_jax.read_results(SYSTEMS / "list")
    old = kbf_jax.load_system(SYSTEMS / "list.kbf")
    saved = store.read(kbf_jax.fit(previous=old).save(tmp_path / "list.kbf"))
    for system in (old, type(old).from_stored(saved.record, None)):
        table = system.compare(pd.read_csv(SYSTEMS / "list/inputs/comparisons.csv", index_col=0)).table
        assert system.name == record["system"]["name"]
        columns = ["log10_bf", "log10_bf_calibrated", "log10_bf_low", "log10_bf_high"]
        pd.testing.assert_frame_equal(table[columns], stored[columns])


def test_a_case_without_the_checksums_of_its_files_is_not_passed_as_verified():
    assert "cannot be checked" in kbf_jax.verify(SYSTEMS / "list", SYSTEMS / "list.kbf").differences[0]
