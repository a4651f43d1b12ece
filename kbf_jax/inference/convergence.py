"""R-hat and effective sample sizes (Vehtari et al. 2021), for thousands of parameters at once.

They are ArviZ's figures, and are tested against it. ArviZ takes one parameter at a time, which for many posteriors
lasts longer than sampling them.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.special import ndtri

from kbf_jax.batching import in_threads

_R_HAT_EXCESS, _LEAST_ESS = 0.01, 400
_FEW_PARAMETERS = 20
_TAILS = (0.05, 0.95)
_DRAWS_AT_A_TIME = 2**17  # so that the work stays in the processor's cache


class Limits(NamedTuple):
    """What every parameter of one posterior must meet."""

    r_hat: float
    ess: float

    @classmethod
    def of(cls, parameters: int) -> "Limits":
        """The worst of many sound parameters strays further, by about the logarithm of their number."""
        allowance = max(1.0, np.log(parameters) / np.log(_FEW_PARAMETERS))
        return cls(1 + _R_HAT_EXCESS * allowance, _LEAST_ESS / allowance)


class Mixing(NamedTuple):
    """For each of P parameters, its 90% interval and how well its chains mix."""

    q05: np.ndarray
    q95: np.ndarray
    r_hat: np.ndarray
    ess_bulk: np.ndarray
    ess_tail: np.ndarray

    @classmethod
    def of(cls, draws: np.ndarray) -> "Mixing":
        """From (P, chain, draw) values."""
        step = max(_DRAWS_AT_A_TIME // draws[0].size, 1)
        parts = [draws[start : start + step] for start in range(0, len(draws), step)]
        return cls._make(np.concatenate(list(in_threads(_mixing, parts)), axis=1))

    def problems(self, limits: Limits, names: list[str], divergences: int) -> list[str]:
        """Each check that fails, in words."""
        problems = [f"{divergences} divergences"] if divergences else []
        for column, passed, limit in (
            ("r_hat", self.r_hat <= limits.r_hat, f"above {limits.r_hat:.3f}"),
            ("ess_bulk", self.ess_bulk >= limits.ess, f"below {limits.ess:.0f}"),
            ("ess_tail", self.ess_tail >= limits.ess, f"below {limits.ess:.0f}"),
        ):
            if len(failed := np.flatnonzero(~passed)):
                problems.append(
                    f"{column} is {limit} for {len(failed)} parameters, such as {names[failed[0]]}"
                )
        return problems


def _mixing(draws: np.ndarray) -> np.ndarray:
    half = draws.shape[2] // 2
    split = np.concatenate([draws[:, :, :half], draws[:, :, -half:]], axis=1)
    ordered = np.sort(draws.reshape(len(draws), -1))
    low, high = np.quantile(ordered, _TAILS, axis=1)
    with np.errstate(
        divide="ignore", invalid="ignore"
    ):  # chains that never move get NaN or infinity, and fail
        bulk, median = _normal_scores(split)
        folded, _ = _normal_scores(np.abs(split - median[:, None, None]))
        tails = [_effective_size(1.0 * (split <= end[:, None, None])) for end in (low, high)]
        r_hat = np.maximum(_r_hat(bulk), _r_hat(folded))
        return np.array([low, high, r_hat, _effective_size(bulk), np.minimum(*tails)])


def _normal_scores(chains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each draw's rank among its parameter's, as a normal quantile; and the medians. Ties share their mean rank."""
    flat = chains.reshape(len(chains), -1)
    count, order = flat.shape[1], flat.argsort(1)
    ordered, place = np.take_along_axis(flat, order, 1), np.arange(count)
    rises = np.ones((len(flat), count + 1), bool)
    rises[:, 1:-1] = ordered[:, 1:] > ordered[:, :-1]
    first = np.maximum.accumulate(place * rises[:, :-1], axis=1)
    last = np.minimum.accumulate(np.where(rises[:, 1:], place, count)[:, ::-1], axis=1)[:, ::-1]
    half_ranks = 1 + np.arange(2 * count - 1) / 2
    scores = np.empty(flat.shape)
    np.put_along_axis(scores, order, ndtri((half_ranks - 3 / 8) / (count + 1 / 4))[first + last], 1)
    return scores.reshape(chains.shape), ordered[:, [count // 2 - 1, count // 2]].mean(1)


def _r_hat(chains: np.ndarray) -> np.ndarray:
    length = chains.shape[2]
    between, within = chains.mean(2).var(1, ddof=1), chains.var(2, ddof=1).mean(1)
    return np.sqrt(between / within + (length - 1) / length)


def _effective_size(chains: np.ndarray) -> np.ndarray:
    """By Geyer's initial monotone sequence: the sums of two successive autocorrelations are positive and fall."""
    _, count, length = chains.shape
    means, padded = chains.mean(2), fft.next_fast_len(2 * length, real=True)
    spectra = fft.rfft(chains - means[:, :, None], padded)
    covariance = fft.irfft((spectra.real**2 + spectra.imag**2).mean(1), padded)[:, :length] / length
    within, total = covariance[:, :1] * length / (length - 1), covariance[:, 0] + means.var(1, ddof=1)
    correlation = 1 - (within - covariance) / total[:, None]
    correlation[:, 0] = 1

    most = (length - 1) // 2
    even = correlation[:, : 2 * most : 2]
    sums = even + correlation[:, 1 : 2 * most : 2]
    end = np.where((sums > 0).all(1), most - 1, (sums > 0).argmin(1))[:, None]
    counted = np.where(np.arange(most) < end, np.minimum.accumulate(sums, axis=1), 0).sum(1)
    last_even, last_sum = (np.take_along_axis(x, end, 1)[:, 0] for x in (even, sums))
    time = 2 * counted - 1 + np.where(last_sum >= 0, last_even, np.maximum(last_even, 0))
    return count * length / np.maximum(time, 1 / np.log10(count * length))
