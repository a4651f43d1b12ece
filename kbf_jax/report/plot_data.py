"""Pictures of the measurements and of their kernel scores."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from kbf_jax.methods.scored import CaseScores
from kbf_jax.objects import Objects
from kbf_jax.report.figures import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PALE,
    PURPLE,
    embed,
    legend,
    normal_quantiles,
    panels,
)
from kbf_jax.report.wording import shorten
from kbf_jax.schema import SPECTRUM, kind_of, varying

MOST_FEATURES, MOST_OBJECTS, _POINTS, _SAMPLE = 30, 10, 500, 400
_LEAST_TRIPLETS = 10
_CIRCLE = np.sqrt(-2 * np.log(0.05))  # holds 95% of a standard normal in two dimensions


class Picture(NamedTuple):
    """A figure, ready for the page."""

    image: str
    caption: str


class Shown(NamedTuple):
    """One set of objects to draw."""

    name: str
    values: np.ndarray


def first_set(objects: Objects, name: str) -> Shown:
    return Shown(name, objects.values[objects.rows[0]])


def measurements(reference: Objects, called: str, sets: Sequence[Shown]) -> Picture | None:
    """One or two sets against the reference objects. A score matrix has no measurements to show."""
    if reference.scores is not None or not varying(reference.values).any():
        return None
    drawn = [Shown(name, _thinned(values, MOST_OBJECTS)) for name, values in sets]
    figure, caption = (_spectra if kind_of(reference) == SPECTRUM else _features)(reference, called, drawn)
    if any(len(values) > MOST_OBJECTS for _, values in sets):
        caption += f" At most {MOST_OBJECTS} objects of a set are drawn."
    if any(np.isnan(values).any() for _, values in sets):
        caption += " Non-detects and empty cells are not drawn."
    return Picture(embed(figure), caption)


def _thinned(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]


def _spectra(reference: Objects, called: str, sets: Sequence[Shown]) -> tuple[Figure, str]:
    p = reference.values.shape[1]
    axis = np.arange(1.0, p + 1) if reference.axis is None else reference.axis
    starts = np.arange(0, p, ceil(p / _POINTS))

    def outline(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each stretch's least and greatest value, so that thinning loses no narrow peak."""
        if p <= 2 * _POINTS:
            return axis, rows.T
        ends = [extreme.reduceat(rows, starts, axis=1) for extreme in (np.minimum, np.maximum)]
        return np.repeat(axis[starts], 2), np.stack(ends, 2).reshape(len(rows), -1).T

    figure, every = panels(1, len(sets), height=1.0 + 1.6 * len(sets), left=0.65, bottom=0.65, gap=0.55)
    band = np.quantile(_thinned(reference.values[:, starts], _SAMPLE), [0.05, 0.95], axis=0)
    every[0].fill_between(axis[starts], *band, color=PALE, lw=0, label=f"{called.capitalize()}, middle 90%")
    for (name, values), colour in zip(sets, (BLUE, ORANGE)[-len(sets) :], strict=True):
        every[0].plot(*outline(values), color=colour, lw=0.6, alpha=0.85)[0].set_label(name)
        for axes in every[1:]:
            axes.plot(*outline(values - sets[0].values.mean(0)), color=colour, lw=0.6, alpha=0.85)
    for axes, title in zip(every, ("Spectra", "Difference from the known set's mean"), strict=False):
        axes.set(title=title, xlim=(axis[0], axis[-1]))
    every[-1].set_xlabel("Feature number" if reference.axis is None else "Wavenumber or wavelength")
    legend(figure, every[0])
    return figure, f"Each line is one object, before any preprocessing. The grey band is the {called}."


def _features(reference: Objects, called: str, sets: Sequence[Shown]) -> tuple[Figure, str]:
    columns = np.flatnonzero(varying(reference.values))
    caption = f"Each mark is one object. The grey bars hold the middle 50% and 90% of the {called}."
    if constant := reference.values.shape[1] - len(columns):
        caption += f" Features that are constant in the {called} ({constant:,}) are not drawn."
    x = reference.values[:, columns]
    centre, unit = x.mean(0), np.ptp(x, axis=0)
    unit = unit * ((x - centre) / unit).std(0)
    z, keep = (x - centre) / unit, np.arange(len(columns))
    if len(columns) > MOST_FEATURES:
        within = (z - reference.means(z)[reference.source]).var(0)
        keep = np.sort(np.argsort(within, kind="stable")[:MOST_FEATURES])
        caption += (
            f" Of {len(columns):,} features, these {MOST_FEATURES} best tell the sources of the {called} "
            "apart; the sets may differ in others."
        )
    names = [
        shorten(reference.features[j], 22) if reference.features else f"feature {j + 1}"
        for j in columns[keep]
    ]
    row = np.arange(len(keep))
    figure, (axes,) = panels(
        height=1.0 + max((0.25 if len(keep) <= 15 else 0.18) * len(keep), 0.5),
        left=0.3 + 0.075 * max(map(len, names)), bottom=0.65, top=0.1,
    )  # fmt: skip
    quantiles = np.quantile(z[:, keep], [0.05, 0.95, 0.25, 0.75], axis=0)
    axes.hlines(row, *quantiles[:2], color="#e9edf0", lw=10)
    axes.hlines(row, *quantiles[2:], color=PALE, lw=10, label=called.capitalize())
    looks = ((BLUE, "o", -0.16), (ORANGE, "D", 0.16))[-len(sets) :]
    for (name, values), (colour, marker, offset) in zip(sets, looks, strict=True):
        own = ((values[:, columns] - centre) / unit)[:, keep]
        place = np.tile(row + offset * (len(sets) > 1), len(own))
        axes.plot(own.ravel(), place, marker, color=colour, ms=3.4, mfc="none", mew=0.9, label=name)
    axes.set_yticks(row, names)
    axes.set(ylim=(len(keep) - 0.4, -0.6), xlabel=f"Standard deviations from the mean of the {called}")
    legend(figure, axes)
    return figure, caption


def score_distributions(scores: CaseScores) -> str:
    """The population's scores, with the case's marked beneath them."""
    figure, (axes,) = panels(height=2.2, left=0.3, bottom=0.65, top=0.1)
    edges = np.histogram_bin_edges(np.concatenate([scores.within, scores.between]), 60)
    tallest = 0.0
    for values, colour, name in (
        (scores.within, GREEN, "Population, same source"),
        (scores.between, PURPLE, "Population, different sources"),
    ):
        share = np.histogram(values, edges)[0] / len(values)
        axes.stairs(share, edges, fill=True, color=colour, alpha=0.45, label=name)
        tallest = max(tallest, share.max())
    for values, colour, marker, depth, name in (
        (scores.known, BLUE, "o", 0.09, "Known with known"),
        (scores.case, ORANGE, "D", 0.2, "Known with trace"),
    ):
        if len(values := _thinned(np.sort(values), 200)):
            place = np.full(len(values), -depth * tallest)
            axes.plot(values, place, marker, color=colour, ms=3.4, mfc="none", mew=0.9, label=name)
    axes.set(
        yticks=[], xlabel="Kernel score", ylabel="Share of pairs", ylim=(-0.29 * tallest, 1.05 * tallest)
    )
    legend(figure, axes)
    return embed(figure)


def normality(scores: CaseScores) -> Picture:
    """Normal quantile plots, and the scores among triplets along the eigenvectors of their covariance."""
    projected = _whitened(scores.triplets)
    figure, every = panels(
        1 if projected is None else 4,
        height=2.15,
        right=3.8 if projected is None else 0.15,
        left=0.45,
        bottom=0.65,
        gap=0.5,
    )
    every[0].axline((0, 0), slope=1, color=GREY, lw=0.6)
    for values, colour, line, name in (
        (scores.within, GREEN, "-", "Same source"),
        (scores.between, PURPLE, "--", "Different sources"),
    ):
        z = np.sort(values - values.mean()) / (values.std() or 1)
        every[0].plot(normal_quantiles((np.arange(len(z)) + 0.5) / len(z)), z, line, color=colour, label=name)
    every[0].set(title="All scores", xlabel="Normal quantile", ylabel="Standardised score")
    legend(figure, every[0])
    caption = "Normal scores would follow the straight line."
    if projected is None:
        caption += (
            " The joint check is left out: it needs the scores among three objects of one source to vary"
            f" over at least {_LEAST_TRIPLETS} such triplets."
        )
        return Picture(embed(figure), caption)

    angle, drawn, outside = np.linspace(0, 2 * np.pi, 61), _thinned(projected, _SAMPLE), []
    reach = 1.08 * max(np.abs(drawn).max(), 3)
    for axes, (i, j) in zip(every[1:], ((0, 1), (0, 2), (1, 2)), strict=True):
        axes.plot(drawn[:, i], drawn[:, j], ".", color=GREEN, ms=2.6, mew=0, alpha=0.7)
        axes.plot(_CIRCLE * np.cos(angle), _CIRCLE * np.sin(angle), color=INK, lw=0.6)
        ticks = (-int(reach), 0, int(reach))
        axes.set(xlim=(-reach, reach), ylim=(-reach, reach), xticks=ticks, yticks=ticks)
        axes.set(xlabel=f"Axis {i + 1}", ylabel=f"Axis {j + 1}")
        outside.append(f"{(np.hypot(projected[:, i], projected[:, j]) > _CIRCLE).mean():.0%}")
    every[1].set_title("Triplets from one source")
    caption = (
        f"Left: {caption.lower()} Right: the three scores among three objects of one source, for "
        f"{len(projected):,} triplets, along the eigenvectors of their covariance and in standard "
        "deviations. Jointly normal scores would form round clouds with 5% outside each circle; "
        f"here {outside[0]}, {outside[1]} and {outside[2]} are."
    )
    return Picture(embed(figure), caption)


def _whitened(triplets: np.ndarray) -> np.ndarray | None:
    """Coordinates of unit variance, the leading eigenvector's first; None where there are not three."""
    if len(triplets) < _LEAST_TRIPLETS:
        return None
    coordinates, spread, _ = np.linalg.svd(triplets - triplets.mean(0), full_matrices=False)
    return coordinates * np.sqrt(len(triplets) - 1) if spread[-1] > 1e-9 * np.abs(triplets).max() else None
