"""The four plots of how well factors performed on pairs whose truth is known."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from kbf_jax.report.figures import GREY, INK, in_factors, normal_quantiles
from kbf_jax.validation.metrics import cross_entropy, error_rates

_ODDS = np.linspace(-3, 3, 37)
_RATES = np.array([0.0001, 0.001, 0.01, 0.05, 0.2, 0.5, 0.8])


class Curve(NamedTuple):
    """One model's factors, as a `Tally` has them, and how to draw them."""

    log10_bf: np.ndarray
    same: np.ndarray
    weights: np.ndarray
    recalibrated: np.ndarray
    colour: str
    name: str


def tippett(axes: Axes, curves: Sequence[Curve], dashed: str | None = None) -> None:
    """Solid, the share of same-source pairs above each factor; `dashed`, that of the others."""
    axes.axvline(0, color=GREY, lw=0.6)
    axes.update_datalim([(-1, 0), (1, 100)])  # narrow bounds must not look wide
    for curve in curves:
        miss, false_alarm = error_rates(*curve[:3])
        levels = np.unique(curve.log10_bf)
        x = np.append(levels[0], levels)
        axes.step(x, 100 * (1 - miss), where="post", color=curve.colour, label=curve.name)
        axes.step(x, 100 * false_alarm, "--", where="post", color=curve.colour, label=dashed)
    axes.set(xlabel="Factor", ylabel="Pairs above it (%)", ylim=(-3, 103))
    in_factors(axes.xaxis)


def mark_case(axes: Axes, log10_bf: float) -> None:
    """Show on a Tippett plot where a case falls."""
    axes.axvline(log10_bf, color=INK, lw=1.1, ls=":")
    axes.plot(log10_bf, 103, "v", color=INK, ms=6, clip_on=False, label="This case")


def ece(axes: Axes, curves: Sequence[Curve]) -> None:
    """The empirical cross-entropy over prior odds. Grey is a method that always says 1."""

    def loss(log10_bf: np.ndarray, curve: Curve) -> list[float]:
        return [cross_entropy(log10_bf, curve.same, curve.weights, odds) for odds in _ODDS]

    axes.plot(_ODDS, loss(0 * curves[0].log10_bf, curves[0]), color=GREY, lw=0.8)
    for curve in curves:
        axes.plot(_ODDS, loss(curve.log10_bf, curve), color=curve.colour, label=curve.name)
        axes.plot(_ODDS, loss(curve.recalibrated, curve), ":", color=curve.colour, lw=1)
    axes.set(xlabel="Prior odds", ylabel="Cross-entropy (bits)")
    axes.set_ylim(bottom=0)
    in_factors(axes.xaxis, 3)


def calibration(axes: Axes, curves: Sequence[Curve]) -> None:
    """Each factor against its best monotone recalibration. Infinite values run along the edges."""
    given = np.concatenate([curve.log10_bf for curve in curves])
    low, high = min(given.min(), -0.5) - 0.5, max(given.max(), 0.5) + 0.5
    axes.plot([low, high], [low, high], color=GREY, lw=0.6)
    for curve in curves:
        axes.plot(
            curve.log10_bf, np.clip(curve.recalibrated, low, high), color=curve.colour, label=curve.name
        )
    axes.set(xlabel="Factor", ylabel="Recalibrated factor")
    in_factors(axes.xaxis, 4)
    in_factors(axes.yaxis, 4)


def det(axes: Axes, curves: Sequence[Curve]) -> None:
    """The two error rates against each other, on normal scales. Rates beyond them run along the edges."""
    ticks, names = normal_quantiles(_RATES), [f"{100 * rate:g}" for rate in _RATES]
    axes.plot(ticks, ticks, color=GREY, lw=0.6)
    for curve in curves:
        miss, false_alarm = normal_quantiles(np.clip(error_rates(*curve[:3]), _RATES[0] / 2, 0.9))
        axes.plot(false_alarm, miss, color=curve.colour, label=curve.name)
    axes.set_xticks(ticks, names)
    axes.set_yticks(ticks, names)
    axes.set(xlabel="Different-source pairs accepted (%)", ylabel="Same-source pairs rejected (%)")


PLOTS: dict[str, Callable[[Axes, Sequence[Curve]], None]] = {
    "tippett": tippett,
    "ece": ece,
    "pav": calibration,
    "det": det,
}
