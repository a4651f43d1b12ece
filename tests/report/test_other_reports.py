from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread

from kbf_jax.api.classify import Classification
from kbf_jax.api.outliers import Outliers
from kbf_jax.api.two_stage import two_stage
from kbf_jax.api.validate import validate
from kbf_jax.io.load import load
from kbf_jax.report.plot_validation import Curve, tippett
from kbf_jax.validation.performance import Tally


@pytest.mark.parametrize("outside", [False, True])
def test_validation_leaves_its_four_plots(tables, report, outside):
    result = validate(*tables(["a", "b", "c"])[: 1 + 2 * outside], model="mvkd")
    page = report(result)
    assert len(page.plots) == 4
    for name in ("tippett", "ece", "pav", "det"):
        assert imread(page.folder / f"{name}.png").std() > 0
    assert ("Outside test" in page.text) == ("Outside test" in page.plots["Tippett plot"]) == outside
    assert f"mvkd {result.table['cllr'][0]:#.3g}" in page.text


def test_the_tippett_plot_draws_the_weighted_share_above_each_factor():
    values, same = np.array([-1.0, 0.5, 0.5, 2.0, -1.0]), np.array([False, False, True, True, False])
    axes = Figure().add_subplot()
    tippett(axes, [Curve(*Tally.of(values, same, np.array([1, 2, 1, 3, 1.0])), "blue", "model")])
    _, solid, dashed = (line.get_xydata() for line in axes.lines)
    np.testing.assert_allclose(solid, [[-1, 100], [-1, 100], [0.5, 75], [2, 0]])
    np.testing.assert_allclose(dashed, [[-1, 100], [-1, 50], [0.5, 0], [2, 0]])


@pytest.fixture
def classification(tables):
    """Makes a result in which the evidence favours class a, 40 to 1 over b, and the prior may favour b."""

    def make(unlike, prior=(1 / 3, 1 / 3, 1 / 3)):
        sets, ratios = [f"t{i}" for i in range(len(unlike))], np.array([1, 1 / 40, 1 / 50])
        table = pd.DataFrame(
            {
                "trace": np.repeat(sets, 3),
                "source": list("abc") * len(sets),
                "probability": np.tile(ratios * prior / (ratios @ prior), len(sets)),
                "prior": np.tile(prior, len(sets)),
                "log10_bf_to_best": np.tile(np.log10(ratios), len(sets)),
                "unlike_every_class": np.repeat(unlike, 3),
                "notes": "",
            }
        )
        held_out = pd.DataFrame(
            {
                "source": list("aabc"),
                "predicted": list("abbc"),
                "confidence": 0.8,
                "probability": 0.5,
                "weight": 1.0,
            }
        )
        return Classification(
            table=table,
            notes=[],
            settings={"command": "classify", "kernel": None},
            data=load({"known": tables(list("abc"))[1], "trace": tables(sets)[2]}),
            held_out=held_out,
            log10_bound=2.0,
        )

    return make


def test_a_classification_keeps_the_evidence_apart_from_the_prior(classification, draws, report):
    result = classification([False], (0.01, 0.98, 0.01))
    text = report(replace(result, draws=draws([f"a | {i}" for i in range(20)], model="multiclass"))).text
    assert "with probability 0.70 b " in text
    assert "40 times as probable if the trace came from a as they are if it came from b" in text
    assert "the true one for 75% of them" in text
    assert "Of 42 parameters, the 24 that mix worst" in text


def test_no_class_is_named_for_a_set_unlike_every_class(classification, report):
    alone = report(classification([True])).text
    assert alone.index("unlike every class") < alone.index("Which of 3")
    assert "as probable" not in alone
    many = report(classification([False] * 59 + [True])).text
    assert "t0 a 0.95 a over b 40 moderate support" in many
    assert "t59 unlike every class" in many
    assert "Only 50 of 60" in many


def test_the_two_stage_test(tables, report):
    grid = two_stage(*tables(["a", "b"]))
    assert f"Of 4 pairs, {grid.table['indistinguishable'].sum()} were indistinguishable" in report(grid).text
    (reference,) = grid.references
    few = replace(
        grid, references=[reference._replace(splits=reference.splits.take(reference.splits.source < 7))]
    )
    assert "at most about 12% of cases" in report(few).text
    one = grid.table[:1].assign(match_probability=0.0401)
    alike = report(replace(grid, table=one.assign(indistinguishable=True))).text
    assert "with a probability of about 0.041" in alike
    apart = report(replace(grid, table=one.assign(indistinguishable=False, h=0.0)))
    assert "not a certain exclusion" in apart.text
    assert "0.041" not in apart.text.partition("The data")[0]
    assert "off the scale" in apart.plots["Distribution of h over test pairs"]


def test_outliers(case, report):
    table = pd.DataFrame({"source": "can", "h": [0.5, 0.001], "threshold": 0.01, "outlier": [False, True]})
    result = Outliers(table=table, notes=[], settings={"command": "outliers", "alpha": 0.05}, data=case.data)
    assert "can 2 0.00100 0.0100 flagged" in report(result).text
