"""Read a saved posterior, and plot it with its diagnostics."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter
from scipy.stats import rankdata

from kbf_jax import __version__
from kbf_jax.errors import InputError
from kbf_jax.inference.diagnostics import FORMAT_VERSION, KNOWN, MISFIT_RATIO, Diagnosis, diagnose, flatten
from kbf_jax.io.results.store import POSTERIOR, PathLike
from kbf_jax.methods.scored import CaseScores
from kbf_jax.report.figures import BLUE, INK, ORANGE, PALETTE, embed, legend, panels, style, write_png
from kbf_jax.report.plot_fit import fit_figure
from kbf_jax.report.wording import shorten

MOST_PLOTTED = 12
_MOST_PARAMETERS = 24
_RANK_BINS, _LABEL = 20, 27
_TITLES = {"theta": "θ: mean score", "sigma": "σ: spread of scores", "share": "Share of the variance"}


def open_posterior(path: PathLike) -> xr.DataTree:
    """A posterior.nc, or the one in a folder of results, read into memory."""
    path = Path(path).expanduser()
    if path.is_dir():
        path /= POSTERIOR
    if not path.is_file():
        raise InputError(
            f"There is no file {path}. A run writes posterior.nc only if it sampled a posterior."
        )
    try:
        with xr.open_datatree(path, engine="h5netcdf") as opened:
            tree = opened.load()
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{path} cannot be read as a posterior: it is damaged, or is not netCDF.") from error
    version = tree["posterior"].attrs.get("format_version") if "posterior" in tree.children else None
    if version is None:
        raise InputError(f"{path} is not a posterior that kbf_jax wrote. ArviZ may be able to read it.")
    if str(version) != str(FORMAT_VERSION):
        raise InputError(
            f"{path} is in format {version}, but kbf_jax {__version__} reads format {FORMAT_VERSION}. "
            "Read it with the version that wrote it."
        )
    variables = tree["posterior"].data_vars.values()
    if not variables or not all({"chain", "draw"} <= set(variable.dims) for variable in variables):
        raise InputError(f"{path} is damaged: its posterior does not hold draws by chain.")
    return tree


def worst(diagnosis: Diagnosis, most: int) -> np.ndarray:
    """The positions, in order, of the parameters that do worst against the limits of the checks."""
    summary = diagnosis.summary
    strain = np.maximum(
        (summary["r_hat"] - 1) / (diagnosis.r_hat_limit - 1),
        diagnosis.ess_limit / np.minimum(summary["ess_bulk"], summary["ess_tail"]),
    )
    return np.sort(np.argsort(-np.nan_to_num(strain, nan=np.inf), kind="stable")[:most])


def write_diagnostics(tree: xr.DataTree, folder: PathLike, diagnosis: Diagnosis | None = None) -> list[Path]:
    """Write trace.png, rank.png and posterior.png, for the parameters that mix worst if there are many; and fit.png.

    Args:
        diagnosis: that of `tree`, if it is already at hand.
    """
    (names, draws), diagnosis = flatten(tree), diagnosis or diagnose(tree)
    shown, heading = np.arange(len(names)), ""
    if len(names) > MOST_PLOTTED:
        shown = worst(diagnosis, MOST_PLOTTED)
        heading = f": the {MOST_PLOTTED} of {len(names):,} parameters that mix worst"
    columns, paths = min(len(shown), 3), []
    rows = -(-len(shown) // columns)
    with style():
        for kind, title, draw in (
            ("trace", "Draws of each chain", _trace),
            ("rank", "Ranks of each chain, level if the chains agree", _rank),
            ("posterior", "Posteriors, with median and 90% interval", _density),
        ):
            figure, every = panels(
                columns, rows, height=0.3 + 1.9 * rows, width=10, left=0.7, top=0.65, bottom=0.35
            )
            figure.suptitle(title + heading, y=1 - 0.12 / figure.get_figheight(), size=10)
            for axes, j in zip(every, shown, strict=False):
                draw(axes, draws[j])
                axes.set_title(shorten(_drawable(names[j]), 44))
            for axes in every[len(shown) :]:
                axes.remove()
            paths.append(_write(figure, folder, kind))
        if diagnosis.fit is not None:
            paths.append(_write(fit_figure(diagnosis.fit, width=10), folder, "fit"))
    return paths


def _write(figure: Figure, folder: PathLike, name: str) -> Path:
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        return write_png(figure, Path(folder) / f"{name}.png")
    except OSError as error:
        raise InputError(f"The plots cannot be written in {folder}: {error.strerror}.") from error


def _drawable(label: str) -> str:
    """Characters that the font lacks become their code points, since empty boxes all look alike."""
    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties(weight="bold")))
    return "".join(c if font.get_char_index(ord(c)) else ascii(c)[1:-1] for c in label)


def _trace(axes: Axes, draws: np.ndarray) -> None:
    for number, chain in enumerate(draws):
        axes.plot(chain, color=PALETTE[number % len(PALETTE)], lw=0.4, alpha=0.7)
    axes.margins(x=0)


def _rank(axes: Axes, draws: np.ndarray) -> None:
    edges = np.linspace(0, draws.size, _RANK_BINS + 1)
    for number, ranks in enumerate(rankdata(draws).reshape(draws.shape), start=1):
        counts = np.histogram(ranks, edges)[0] * _RANK_BINS / len(ranks)
        colour = PALETTE[(number - 1) % len(PALETTE)]
        axes.stairs(number + counts / 2, edges, baseline=number, fill=True, color=colour, alpha=0.75)
    chains = np.arange(len(draws)) + 1
    axes.hlines(chains + 0.5, 0, draws.size, color=INK, lw=0.5, ls="--")
    axes.set_yticks(chains + 0.25, [f"chain {number}" for number in chains])


def _density(axes: Axes, draws: np.ndarray) -> None:
    first, low, median, high, last = np.quantile(draws, [0.002, 0.05, 0.5, 0.95, 0.998])
    counts, edges = np.histogram(draws, 40, (first, last))
    axes.stairs(counts, edges, fill=True, color=BLUE, alpha=0.45)
    axes.plot([low, median, high], [-0.06 * counts.max()] * 3, "-o", color=INK, ms=4, markevery=[1])
    axes.set_yticks([])


def intervals(tree: xr.DataTree, observed: pd.Series) -> str:
    """θ, σ and the shares as medians with 50% and 90% intervals, and the `observed` values by parameter."""
    variables = [variable for variable in tree["posterior"].data_vars.values() if variable.ndim == 3]
    labels = [[str(x) for x in v[v.dims[2]].to_numpy()[:MOST_PLOTTED]] for v in variables]
    left = 0.3 + 0.065 * min(max(map(len, labels[0])), _LABEL)
    height = 0.85 + 0.22 * max(map(len, labels))
    figure, every = panels(len(variables), height=height, left=left, gap=0.45, bottom=0.5)
    for axes, variable, names in zip(every, variables, labels, strict=True):
        row, seen = (
            np.arange(len(names)),
            observed.reindex([f"{variable.name}[{x}]" for x in names]).to_numpy(),
        )
        ends = np.quantile(
            variable.to_numpy()[:, :, : len(names)], [0.05, 0.95, 0.25, 0.75, 0.5], axis=(0, 1)
        )
        if variable.name == "sigma":
            ends, seen = np.log10(ends), np.log10(np.where(seen > 0, seen, np.nan))
            axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{float(f'{10**x:.2g}'):g}"))
        axes.hlines(row, *ends[:2], color=BLUE, lw=1, label="90% interval")
        axes.hlines(row, *ends[2:4], color=BLUE, lw=3.5, label="50% interval")
        axes.plot(ends[4], row, "|", color=INK, ms=8, label="Median")
        if np.isfinite(seen).any():
            axes.plot(seen, row, "x", color=ORANGE, ms=5, mew=1.2, label="Observed in the scores")
        repeated = axes is not every[0] and names == labels[0]
        axes.set_yticks(row, ["" if repeated else shorten(name, _LABEL) for name in names])
        axes.set(title=_TITLES.get(str(variable.name), variable.name), ylim=(len(names) - 0.5, -0.5))
    legend(figure, every[0])
    return embed(figure)


def observed_in(scores: CaseScores) -> pd.Series:
    """What θ and σ describe, measured directly. In the common-source model σ[within] is only a scale."""
    within, between = scores.within, scores.between
    return pd.Series(
        {
            "theta[kk]": scores.known.mean() if len(scores.known) else np.nan,
            **dict.fromkeys(("theta[PP]", "theta[within]"), within.mean()),
            **dict.fromkeys(("theta[PP']", "theta[between]"), between.mean()),
            "sigma[PP]": within.std(),
            **dict.fromkeys(("sigma[PP']", "sigma[between]"), between.std()),
        }
    )


def section(tree: xr.DataTree, observed: pd.Series | None = None) -> dict[str, Any]:
    """What a report shows of a posterior; of several, the first."""
    several = tree["posterior"].sizes.get(KNOWN, 0)
    tree = tree.isel({KNOWN: 0}) if several else tree
    observed = pd.Series(dtype=float) if observed is None else observed
    diagnosis, draws = diagnose(tree), tree["posterior"]
    summary = diagnosis.summary.assign(observed=observed.reindex(diagnosis.summary.index).to_numpy())
    fit = diagnosis.fit
    return {
        "model": draws.attrs.get("model"),
        "kernel": draws.attrs.get("kernel"),
        "chains": draws.sizes["chain"],
        "draws": draws.sizes["draw"],
        "image": intervals(tree, observed),
        "plotted": MOST_PLOTTED if draws.sizes.get("comparison", 0) > MOST_PLOTTED else None,
        "diagnosis": diagnosis,
        "rows": list(summary.iloc[worst(diagnosis, _MOST_PARAMETERS)].itertuples()),
        "observed": bool(len(observed)),
        "several": several,
        "known": draws[KNOWN].item() if several else draws.attrs.get(KNOWN),
        "fit_image": fit is not None and embed(fit_figure(fit)),
        "misfits": []
        if fit is None
        else [f"{stratum} of {kind}" for stratum, kind in fit.index[fit["misfit"]]],
        "misfit_ratio": MISFIT_RATIO,
    }
