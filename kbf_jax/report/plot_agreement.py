"""Which features, or regions of a spectrum, agree between two sets, which differ, and which are rare.

It is a guide for the eye, taken one feature at a time. The model weighs the features together.
"""

from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from kbf_jax.objects import Objects
from kbf_jax.preprocess.transforms import derivative, standardise
from kbf_jax.recipe import Recipe
from kbf_jax.report.figures import GREEN, GREY, INK, PALE, PURPLE, embed, panels
from kbf_jax.report.plot_data import MOST_FEATURES, Picture
from kbf_jax.report.wording import shorten
from kbf_jax.schema import SCORES, SPECTRUM, varying
from kbf_jax.system.fitted import FittedBlock

_DIFFERS = 3  # standard errors
_RARE = 0.1  # share of the population's sources
_REGIONS = 60
_KINDS = {"Agrees, and is rare": GREEN, "Agrees, and is common": PALE, "Differs": PURPLE}


class _Profile(NamedTuple):
    """By feature or region."""

    gap: np.ndarray  # between the sets' means, in standard errors
    alike: np.ndarray  # the share of the sources that would agree with the sets too

    @property
    def colours(self) -> list[str]:
        rare, common, differs = _KINDS.values()
        return np.select([self.gap > _DIFFERS, self.alike <= _RARE], [differs, rare], common).tolist()


def agreement(block: FittedBlock, known: Objects, trace: Objects, *, recipe: Recipe) -> Picture | None:
    """Of sets whose conditions have been removed. A score matrix has no features to show. Nor is a feature shown
    that one of the sets lacks.
    """
    if block.population.kind == SCORES:
        return None
    (known, known_bounds, *_), (trace, trace_bounds, *_) = map(block.gaps.completed, (known, trace))
    population = block.population
    spectrum, columns = population.kind == SPECTRUM, np.flatnonzero(varying(population.values))
    view = (derivative if spectrum else standardise)(population, recipe)
    starts = (
        np.unique(np.linspace(0, len(columns), _REGIONS, endpoint=False).astype(int))
        if spectrum
        else np.arange(len(columns))
    )
    profile = _profile(population, view(population.values), view(known.values), view(trace.values), starts)
    caption = (
        f"The sets differ where their means are more than {_DIFFERS} standard errors apart, going by the variation "
        f"within the population's sources. An agreement is rare where at most {_RARE:.0%} of the sources would "
        "agree too. This is a guide for the eye: the model weighs all the features together."
    )
    if spectrum:
        axis = np.arange(1.0, population.values.shape[1] + 1) if population.axis is None else population.axis
        figure = _regions(
            profile, np.append(axis[columns[starts]], axis[columns[-1]]), population.axis is not None
        )
        caption = f"The spectra's slopes, in {len(starts)} regions. {caption}"
    else:
        names = [population.features[j] if population.features else f"feature {j + 1}" for j in columns]
        in_both = np.flatnonzero(np.isnan(np.fmin(known_bounds, trace_bounds))[0, columns])
        if not len(in_both):
            return None
        shown = in_both[_most_telling(_Profile(profile.gap[in_both], profile.alike[in_both]))]
        figure = _features(_Profile(profile.gap[shown], profile.alike[shown]), [names[j] for j in shown])
        if len(shown) < len(in_both):
            caption += (
                f" Of {len(names):,} features, those that differ most and those that are rarest are drawn."
            )
    handles = [Patch(color=colour, label=name) for name, colour in _KINDS.items()]
    figure.legend(handles=handles, loc="lower center", ncols=len(handles), borderaxespad=0)
    return Picture(embed(figure), caption)


def _profile(
    population: Objects, rows: np.ndarray, known: np.ndarray, trace: np.ndarray, starts: np.ndarray
) -> _Profile:
    """Each region runs from one of `starts` to the next."""
    means, widths = population.means(rows), np.diff(np.append(starts, rows.shape[1]))

    def mean_square(differences: np.ndarray) -> np.ndarray:
        return np.add.reduceat(differences**2, starts, axis=-1) / widths

    within = mean_square(rows - means[population.source]).sum(0) / (len(rows) - len(means))
    error = np.sqrt(within * (1 / len(known) + 1 / len(trace))) + 1e-12
    both = np.vstack([known, trace]).mean(0)
    alike = np.sqrt(mean_square(means - both)) <= _DIFFERS * error
    return _Profile(np.sqrt(mean_square(known.mean(0) - trace.mean(0))) / error, alike.mean(0))


def _most_telling(profile: _Profile) -> np.ndarray:
    differing = np.argsort(-profile.gap, kind="stable")[: MOST_FEATURES // 2]
    rarest = np.setdiff1d(np.arange(len(profile.gap)), differing)
    rarest = rarest[np.argsort(profile.alike[rarest], kind="stable")]
    return np.sort(np.append(differing, rarest)[:MOST_FEATURES])


def _features(profile: _Profile, names: list[str]) -> Figure:
    names, row = [shorten(name, 22) for name in names], np.arange(len(names))
    left = 0.3 + 0.075 * max(map(len, names))
    figure, (gap, alike) = panels(
        2, height=1.0 + max(0.16 * len(row), 0.4), left=left, bottom=0.65, top=0.1, gap=0.3
    )
    for axes, values in ((gap, profile.gap), (alike, 100 * profile.alike)):
        axes.scatter(
            values, row, 28, profile.colours, edgecolors=INK, linewidths=0.4, clip_on=False, zorder=3
        )
        axes.hlines(row, 0, values, color=PALE, lw=0.8)
        axes.set(ylim=(len(row) - 0.4, -0.6), yticks=[])
    gap.axvline(_DIFFERS, color=GREY, lw=0.6, ls="--")
    alike.axvline(100 * _RARE, color=GREY, lw=0.6, ls="--")
    gap.set_yticks(row, names)
    gap.set(
        xlabel="Difference between the sets, in standard errors",
        xlim=(0, 1.1 * max(profile.gap.max(), _DIFFERS)),
    )
    alike.set(xlabel="Sources that would agree too (%)", xlim=(0, 100))
    return figure


def _regions(profile: _Profile, edges: np.ndarray, on_an_axis: bool) -> Figure:
    figure, (gap, alike) = panels(1, 2, height=3.1, left=0.65, bottom=0.65, gap=0.5)
    middles = (edges[:-1] + edges[1:]) / 2
    for axes, values, limit, title in (
        (gap, profile.gap, _DIFFERS, "Difference between the sets, in standard errors"),
        (alike, 100 * profile.alike, 100 * _RARE, "Sources that would agree too (%)"),
    ):
        axes.vlines(middles, 0, values, color=PALE, lw=0.8)
        axes.scatter(
            middles, values, 20, profile.colours, edgecolors=INK, linewidths=0.4, clip_on=False, zorder=3
        )
        axes.axhline(limit, color=GREY, lw=0.6, ls="--")
        axes.set(title=title, xlim=(edges[0], edges[-1]), ylim=(0, 1.1 * max(values.max(), limit)))
    alike.set_xlabel("Wavenumber or wavelength" if on_an_axis else "Feature number")
    return figure
