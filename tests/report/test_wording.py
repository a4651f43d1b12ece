import subprocess
import sys

import numpy as np
import pytest

from kbf_jax.errors import InputError
from kbf_jax.report import wording
from kbf_jax.report.wording import (
    DEFAULT_SCALE,
    VerbalScale,
    finding,
    format_factor,
    format_probability,
    propositions,
    shorten,
)

SCALE = """
name = "Glass section"
[[band]]
up_to = 15.5
words = "limited support"
[[band]]
words = "considerable support"
"""


@pytest.mark.parametrize(
    ("factor", "text"),
    [
        (1, "1"),
        (1.04, "1"),
        (0.97, "1"),
        (2, "2.0"),
        (9.99, "9.9"),
        (20, "20"),
        (489.8, "480"),
        (999.9, "990"),
        (1000, "1,000"),
        (1 / 79.9, "1/79"),
        (1.29e6, "1,200,000"),
        (3.99e9, "3.9 × 10^9"),
    ],
)
def test_two_figures_rounded_toward_one(factor, text):
    assert format_factor(np.log10(factor)) == text


def test_factors_beyond_floating_point():
    assert format_factor(3000.5) == "3.1 × 10^3000"
    assert format_factor(-3000.5) == "1/(3.1 × 10^3000)"
    assert [format_factor(x) for x in (np.inf, -np.inf, np.nan)] == ["infinite", "0", "no factor"]


def test_neither_figures_nor_words_ever_overstate():
    ends = [band.up_to for band in DEFAULT_SCALE.bands[:-1]]
    for log10_bf in np.arange(-800, 801) / 100:
        true, printed = 10 ** abs(log10_bf), float(format_factor(log10_bf).split("/")[-1].replace(",", ""))
        assert true / 1.1 < printed <= true * (1 + 1e-10)
        assert DEFAULT_SCALE.band(log10_bf) == sum(printed > end for end in ends)


@pytest.mark.parametrize(
    ("factor", "words"),
    [
        (2, "no"),
        (2.1, "weak"),
        (10.9, "weak"),
        (1 / 11, "moderate"),
        (1000, "moderately strong"),
        (1100, "strong"),
        (1e6, "very strong"),
        (1e300, "extremely strong"),
    ],
)
def test_default_bands(factor, words):
    assert DEFAULT_SCALE.words(np.log10(factor)).startswith(f"{words} support")


def test_probabilities_are_rounded_to_the_cautious_side():
    assert [format_probability(p) for p in (1 - 1e-13, 0.999, 0.5, 0.01299)] == [
        "0.99",
        "0.99",
        "0.50",
        "0.012",
    ]
    assert [format_probability(p, up=True) for p in (0.01201, 0.25, 0.999)] == ["0.013", "0.25", "1.0"]


@pytest.mark.parametrize(
    ("model", "log10_bf", "first", "verbal"),
    [
        ("profile", 2.5, "the two sets have a common source", "a common source over different sources"),
        ("mvkd", -2.5, "the two sets have different sources", "different sources over a common source"),
        ("population", 2.5, "the trace came from the known source", "the known source over another source"),
        ("population", -2.5, "the trace came from another source", "another source over the known source"),
    ],
)
def test_the_finding_is_about_the_findings(model, log10_bf, first, verbal):
    sentence = finding(log10_bf, model)
    assert sentence.startswith(f"The findings are about 310 times as probable if {first}")
    assert sentence.endswith(f"moderately strong support for {verbal}.")


def test_a_neutral_factor_differs_from_no_factor():
    assert "about as probable" in finding(0.01, "profile")
    assert "probable" not in finding(np.nan, "profile")
    assert "not a finding that the evidence is neutral" in finding(np.nan, "profile")


def test_propositions_match_the_model():
    specific, common = propositions("population", "K", "T"), propositions("profile", "known", "trace")
    assert specific[0] == "The trace set “T” came from the specific source of the known set “K”."
    assert common[1].startswith("The known set and the trace set came from two different sources")


def test_a_long_label_keeps_both_ends():
    short = shorten("start" + "x" * 500 + "end\n\u202e", 20)
    assert (len(short), short[:5], short[-5:]) == (20, "start", "end \ufffd")


def test_a_laboratory_scale(tmp_path):
    (tmp_path / "scale.toml").write_text(SCALE, encoding="utf-8-sig")
    scale = VerbalScale.read(tmp_path / "scale.toml")
    assert (scale.name, scale.ranges()) == ("Glass section", ["1 to 15.5", "above 15.5"])
    assert [scale.words(np.log10(x)) for x in (15.9, 16)] == ["limited support", "considerable support"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "cannot be read"),
        ("up_to = = 2", "is not TOML"),
        ("band = [2, 10]", r"needs a \[\[band\]\] table"),
        ('[[band]]\nwords = "any"', "at least two bands"),
        (SCALE.replace("up_to", "upto"), "'upto' is unknown"),
        (SCALE.replace("15.5", '"15"'), "Band 1 needs an up_to"),
        (SCALE.replace("15.5", "0.1"), "Band 1 needs an up_to"),
        (SCALE.replace("15.5", "nan"), "Band 1 needs an up_to"),
        (SCALE.replace('words = "limited support"', ""), "Band 1 needs its words"),
        (SCALE + "up_to = 100", "last band has no end"),
        (SCALE + 'up_to = 10\n[[band]]\nwords = "more"', "must rise"),
        (SCALE.replace('"Glass section"', "3"), "name must be text"),
    ],
)
def test_a_faulty_scale_is_named(tmp_path, text, message):
    if text is not None:
        (tmp_path / "scale.toml").write_text(text)
    with pytest.raises(InputError, match=f"scale.toml.*{message}"):
        VerbalScale.read(tmp_path / "scale.toml")


def test_wording_is_light_to_import():
    code = "import sys, kbf_jax.report.wording; print({'jax', 'matplotlib', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("factor", [0.5, 0.7, 1, 1.6, 2])
@pytest.mark.parametrize("bound", ["", "upper"])
def test_a_factor_near_one_supports_neither_proposition_on_any_scale(factor, bound):
    own = wording.VerbalScale("own", (wording.Band(10, "limited support"), wording.Band(None, "support")))
    sentences = {wording.finding(np.log10(x), "profile", own, bound) for x in (factor, 1 / factor)}
    assert len(sentences) == 1
    assert sentences.pop().endswith("They support neither proposition.")
    assert "at " not in wording.format_reported(np.log10(factor), bound)


def test_a_value_at_its_bound_is_at_least_so_strong():
    assert wording.format_reported(np.log10(300), "upper") == "at least 300"
    assert wording.format_reported(-np.log10(80), "lower") == "at most 1/80"
    for log10_bf, bound in ((np.log10(300), "upper"), (-np.log10(300), "lower")):
        assert "are at least 300 times as probable" in wording.finding(log10_bf, "profile", bound=bound)
        assert "are about 300 times as probable" in wording.finding(log10_bf, "profile")
