"""A picture of the groups into which a set falls, and of each group's factor."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from kbf_jax.guards.geometry import UNSCORED
from kbf_jax.preprocess.conditions import removed
from kbf_jax.report.figures import GREY, INK, PALE, PALETTE, embed, in_factors, panels
from kbf_jax.report.plot_data import Picture
from kbf_jax.report.wording import shorten
from kbf_jax.system.fitted import Fitted
from kbf_jax.system.partitions import Groups, linkage, square
from kbf_jax.system.preparation import distances_among

_MOST_LABELS, _MOST_PARTNERS = 30, 4
_MARKERS, _STAGGER = "oDs^", 0.2
_ABOVE_THE_REST = 2  # where objects that were never compared are drawn to join
_LEAF_SPACING = 10  # as SciPy lays a dendrogram out


def groups(system: Fitted, of_sets: Groups, number: int, rows: pd.DataFrame) -> Picture:
    """Of the numbered set, whose rows of groups.csv are given."""
    role = rows["set"].iloc[0]
    other = "known" if role == "trace" else "trace"
    figure, (tree, factors) = panels(2, height=2.75, left=0.6, bottom=0.8, gap=0.8)
    _tree(tree, system, of_sets, of_sets.starts[number] + np.arange(of_sets.counts[number]))
    partners = rows[other].unique()[:_MOST_PARTNERS]
    for number, (marker, partner) in enumerate(zip(_MARKERS, partners, strict=False)):
        offset = _STAGGER * (number - (len(partners) - 1) / 2)
        own = rows[rows[other] == partner]
        factors.scatter(
            own["log10_bf"],
            own["group"] + offset,
            30,
            _colours(own["group"] - 1),
            marker=marker,
            clip_on=False,
            zorder=3,
        )
        factors.plot([], [], marker, color=INK, mfc="none", ms=4.5, label=f"Against {shorten(partner, 20)}")
    count, reach = int(rows["group"].max()), 1.1 * max(np.abs(rows["log10_bf"].fillna(0)).max(), 1)
    factors.axvline(0, color=GREY, lw=0.6)
    factors.hlines(np.arange(count) + 1, -reach, reach, color=PALE, lw=0.5)
    factors.set(title="Each group's factor", xlim=(-reach, reach), ylim=(count + 0.6, 0.4), ylabel="Group")
    factors.set_yticks(np.unique(np.linspace(1, count, min(count, 12)).round().astype(int)))
    in_factors(factors.xaxis)
    figure.legend(loc="lower center", ncols=_MOST_PARTNERS, borderaxespad=0)
    named = "" if (name := rows[role].iloc[0]) == role else f" “{shorten(name)}”"
    return Picture(
        embed(figure),
        f"The {role} set{named}. Left: objects are joined, the closest first, by their closest "
        "link. What joins only above the grey band is kept apart, and "
        "within it both ways are weighed. "
        "Right: a group without a mark has no factor.",
    )


def _tree(axes: Axes, system: Fitted, of_sets: Groups, own: np.ndarray) -> None:
    from scipy.cluster.hierarchy import dendrogram, single

    rows = np.concatenate([of_sets.rows[group] for group in own])
    group = np.repeat(np.arange(len(own)), [len(of_sets.rows[group]) for group in own])
    objects, limits, pairs = of_sets.sets.take(rows), system.cohesion.split, np.triu_indices(len(rows), 1)
    links, limit = (
        linkage(square(distances_among(system, removed(system.effects, objects))(*pairs)))[pairs],
        limits[0],
    )
    joins = single(np.minimum(links, _ABOVE_THE_REST * links[links < UNSCORED].max(initial=limits[1])))
    drawn, floor = dendrogram(joins, no_plot=True), min(max(joins[:, 2].min(), 0.2), limit) / 2
    for across, up in zip(drawn["icoord"], drawn["dcoord"], strict=True):
        axes.plot(across, np.maximum(up, floor), color=GREY, lw=0.9)
    leaves, places = np.array(drawn["leaves"]), _LEAF_SPACING * (np.arange(len(rows)) + 0.5)
    axes.scatter(places, np.full(len(rows), floor), 30, _colours(group[leaves]), clip_on=False, zorder=3)
    axes.axhspan(*limits, color=PALE, lw=0, zorder=0)
    names = of_sets.sets.turn[rows] + 1 if objects.fragments is None else objects.fragments
    labels = [shorten(str(name), 6) for name in names[leaves]] if len(rows) <= _MOST_LABELS else []
    axes.set_xticks(places[: len(labels)], labels, rotation=90 * (sum(map(len, labels)) > 36))
    axes.set(
        title="How the objects group", yscale="log", ylim=(floor, None), xlim=(0, _LEAF_SPACING * len(rows))
    )
    axes.set(xlabel="Object" if objects.fragments is None else "Fragment", ylabel="Distance")
    axes.yaxis.set_major_formatter(lambda y, _: f"{y:g}")
    axes.minorticks_off()
    axes.tick_params("x", length=0, pad=6)


def _colours(numbers: np.ndarray | pd.Series) -> list[str]:
    return [PALETTE[number % len(PALETTE)] for number in numbers]
