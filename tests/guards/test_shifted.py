import numpy as np

import kbf_jax
from kbf_jax.guards.mismatch import SHIFTED
from tests.synthetic import truth

POINTS = np.arange(200)


def spectra(heights, places, n, rng):
    """n of each source, whose narrow peaks have those heights and places."""
    peaks = heights[:, :, None] * np.exp(-(((POINTS - places[:, :, None]) / 3) ** 2))
    values = peaks.sum(1).repeat(n, axis=0)
    return values + rng.normal(0, 0.004, values.shape), np.arange(len(heights)).repeat(n).astype(str)


def compared(heights, places, shift):
    rng = np.random.default_rng(0)
    population = spectra(heights[8:], places[8:], 3, rng)
    known, trace = spectra(heights[:8], places[:8], 2, rng), spectra(heights[:8], places[:8] + shift, 1, rng)
    return kbf_jax.compare(population, known, trace, model="profile", read={"kind": "spectrum"})


def test_a_shifted_true_match_is_not_excluded_and_other_sources_still_are():
    heights, places = (
        np.random.default_rng(1).uniform(0.3, 1, (38, 6)),
        np.tile(25.0 + 30 * np.arange(6), (38, 1)),
    )
    shifted, unshifted = compared(heights, places, 2), compared(heights, places, 0)
    assert shifted.table["log10_bf"][truth(shifted)].isna().all()
    assert (shifted.table["log10_bf_calibrated"][truth(shifted)] < -1).all()
    assert SHIFTED not in set(unshifted.table["guard"])


def test_sources_that_differ_by_the_place_of_a_peak_are_excluded():
    result = compared(np.ones((38, 1)), np.random.default_rng(1).uniform(95, 105, (38, 1)), 0)
    assert SHIFTED not in set(result.table["guard"])
    assert result.table["log10_bf"][~truth(result)].median() < -1
