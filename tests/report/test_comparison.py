from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from kbf_jax.api.compare import compare
from kbf_jax.api.demo import simulate_paint
from kbf_jax.guards.typicality import FOREIGN, REMOTE
from kbf_jax.objects import Objects
from kbf_jax.report.wording import finding, format_reported

VALIDATION, DATA = "Tippett, calibration and cross-entropy plots", "The measurements"


def test_a_case_leads_with_the_reported_factor(altered, report):
    result = altered(log10_bf=0.99, log10_bf_raw=3000.5, log10_bf_calibrated=7.77, bound_reached="upper")
    page = report(result)
    lead, _, rest = page.text.partition("Annex")
    assert (
        lead.index("Proposition 2")
        < lead.index(" at least 9.7 ")
        < lead.index(finding(0.99, "mvkd", bound="upper"))
    )
    assert "The upper bound was reached" in lead
    assert "above 1,000,000 extremely strong support" in rest
    assert not any(words in lead for words in ("3,000 ", "7.77", "Simulated", "withheld", "lowered"))
    assert "Raw factor (diagnostic only): log10 3,000" in rest
    assert "fitted without its sources" in rest
    assert "This case" in page.plots[VALIDATION]
    assert not any(words in page.text for words in ("Posterior", "Other models", "Are the scores normal"))


def test_withheld_support_comes_first(tables, report):
    population, *sets = tables()
    result = compare(population, *(t.assign(Na=t["Na"] + 30) for t in sets), model="mvkd")
    assert result.table["withheld"][0]
    page = report(result)
    assert page.text.index(f"No factor is given. {FOREIGN}") < page.text.index("Proposition 1")
    assert not any(words in page.text for words in ("as probable", "90% interval", "bound was reached"))
    assert "This case" not in page.plots[VALIDATION]


def test_a_lowered_factor_the_pairs_note_and_simulated_data_are_plain(altered, report):
    result = altered(guard=REMOTE, model="population")
    sets = result.outcome.sets._replace(notes=np.array(["Left out: p3. "], object))
    result = replace(result, outcome=result.outcome._replace(sets=sets))
    text = report(replace(result, settings=result.settings | {"simulated": True})).text
    assert text.index("Simulated data") < text.index("came from the specific source")
    assert text.index(f"nearer to 1. {REMOTE} Left out: p3.") < text.index("Annex")


@pytest.mark.parametrize(("observed", "misfit"), [(1, False), (1.5, False), (50, True), (0.1, True)])
def test_a_mean_square_far_from_the_models_is_pointed_out(case, draws, report, observed, misfit):
    tree, strata = draws(), {"stratum": ["objects"], "type": ["PP"]}
    predicted = np.random.default_rng(0).normal(1, 0.05, (4, 400, 1, 1))
    tree["posterior_predictive"] = xr.Dataset(
        {"mean_square": (("chain", "draw", *strata), predicted)}, strata
    )
    tree["observed_data"] = xr.Dataset({"mean_square": (tuple(strata), [[observed]])}, strata)
    page = report(replace(case, draws=tree))
    assert "The reported factor does not use this model" in page.text
    assert "passed its checks" in page.text
    assert "Axis 3" in page.plots["Checks of normality"]
    assert ("A sign of misfit" in page.text) == misfit
    assert "Observed in the scores" in page.plots["Posterior intervals of θ, σ and the variance shares"]


def test_a_small_grid_lists_every_pair(tables, report):
    result = compare(*tables(["a", "b", "c"]), model="mvkd")
    page = report(result)
    for row in result.table.itertuples():
        assert f"{row.known} {row.trace} {format_reported(row.log10_bf, row.bound_reached)} " in page.text
    assert "are listed" not in page.text


@pytest.mark.parametrize(("known", "trace"), [(320, 320), (1, 900)])
def test_a_large_grid_is_cut_to_a_small_file(case, report, known, trace):
    rng = np.random.default_rng(0)
    sets = [
        (rng.normal(0, 0.5, (n, 1, 3)) + rng.normal(0, 0.1, (n, size, 3)), size)
        for n, size in ((known, 3), (trace, 2))
    ]
    result = case.system.compare(*((x.reshape(-1, 3), np.arange(len(x)).repeat(size)) for x, size in sets))
    table = result.table.assign(log10_bf=rng.uniform(-2, 1, known * trace), withheld=False, bound_reached="")
    table.loc[7, "log10_bf"] = 3.5
    table.loc[9, ["log10_bf", "withheld", "guard"]] = np.nan, True, REMOTE
    page = report(replace(result, table=table))
    assert page.text.index(f"No factor is given for 1 of the {len(table):,} pairs") < page.text.index(
        "Proposition 1"
    )
    assert f"Only 50 of {len(table):,} are listed" in page.text
    assert "Remarks 0 7 3,100 " in page.text
    assert "above 1,000, up to 10,000 strong support 1 0" in page.text
    assert ("largest of up to" in page.text) == (trace > 400)
    assert len(page.source) < 1_000_000


def test_a_score_matrix_has_no_measurements(tables, report):
    parts = [table.assign(object=[f"{i}-{j}" for j in table.index]) for i, table in enumerate(tables())]
    whole = pd.concat(parts).set_index("object").drop(columns="source")
    gaps = np.linalg.norm(whole.to_numpy()[:, None] - whole.to_numpy(), axis=2)
    scores = pd.DataFrame(-gaps, whole.index, whole.index)
    page = report(
        compare(
            *(table[["source", "object"]] for table in parts), scores=scores, model="score-lr", posterior=True
        )
    )
    assert "no measurements to draw" in page.text
    assert DATA not in page.plots
    assert "Known with trace" in page.plots["Distributions of kernel scores"]


def test_one_feature_single_objects_and_no_triplets(tables, report):
    population, known, trace = tables(features=["RI"], size=2)
    page = report(compare(population, known[:1], trace[:1], model="mvkd", posterior=True))
    assert "RI" in page.plots[DATA]
    assert "The joint check is left out" in page.text
    assert "Known with known" not in page.plots["Distributions of kernel scores"]


@pytest.mark.parametrize("spectral", [True, False])
def test_thousands_of_features(report, spectral):
    rng, paint = np.random.default_rng(0), simulate_paint(9, 20)
    values = paint.iloc[:, 1:].to_numpy().repeat(30, 1) if spectral else rng.normal(size=(180, 7230))
    population = Objects(values, paint["source"].to_numpy(str)).take(np.arange(20, 180, 10))
    page = report(compare(population, values[:4], values[4:20], model="mvkd"))
    assert ("Differs" in page.plots["Where the sets agree, differ and are rare"]) is True
    assert ("Spectra" in page.plots[DATA]) == spectral
    assert ("Of 7,230 features, these 30" in page.text) != spectral
    assert "At most 10 objects" in page.text
    assert len(page.source) < 1_500_000
