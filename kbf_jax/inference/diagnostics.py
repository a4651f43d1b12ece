"""Posteriors in ArviZ's layout, and their convergence checks."""

import warnings
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from kbf_jax import __version__

FORMAT_VERSION = 1


class Diagnosis(NamedTuple):
    """The checks of one posterior. It passes if there are no problems."""

    summary: pd.DataFrame  # a row for each parameter: mean, sd, q05, q95, r_hat, ess_bulk, ess_tail
    divergences: int
    r_hat_limit: float
    ess_limit: float
    problems: list[str]


def arviz() -> ModuleType:
    """ArviZ, which is slow to import, and whose version 0.23 announces its successor on import."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        import arviz

    return arviz


def to_tree(posterior: xr.Dataset, stats: dict[str, np.ndarray], **attrs: Any) -> xr.DataTree:
    """Draws and sampler statistics, all (chain, draw, ...), as ArviZ reads them."""
    index = {name: np.arange(posterior.sizes[name]) for name in ("chain", "draw")}
    attrs |= {
        "inference_library": "numpyro",
        "kbf_jax_version": __version__,
        "format_version": FORMAT_VERSION,
    }
    sample_stats = xr.Dataset({name: (("chain", "draw"), value) for name, value in stats.items()}, index)
    return xr.DataTree.from_dict(
        {"posterior": posterior.assign_coords(index).assign_attrs(attrs), "sample_stats": sample_stats}
    )


def flatten(tree: xr.DataTree) -> tuple[list[str], np.ndarray]:
    """Each parameter's name, such as theta[kk], and the (chain, draw, parameter) draws."""
    names, columns = [], []
    for name, variable in tree["posterior"].to_dataset().items():
        variable = variable.transpose("chain", "draw", ...)
        labels = [variable[dim].to_numpy() for dim in variable.dims[2:]]
        for index in np.ndindex(variable.shape[2:]):
            inside = ", ".join(str(label[i]) for label, i in zip(labels, index, strict=True))
            names.append(f"{name}[{inside}]" if index else str(name))
        columns.append(variable.to_numpy().reshape(*variable.shape[:2], -1))
    return names, np.concatenate(columns, axis=2)


def diagnose(tree: xr.DataTree) -> Diagnosis:
    """Check R-hat, the bulk and tail effective sample sizes, and divergences.

    Up to 20 parameters the limits are 1.01 and 400. The worst of many sound parameters strays further, by
    about the logarithm of their number, so beyond 20 the limits widen by that.
    """
    az, (names, draws) = arviz(), flatten(tree)
    flat = xr.Dataset({"x": (("chain", "draw", "parameter"), draws)})
    low, high = np.quantile(draws, [0.05, 0.95], axis=(0, 1))
    summary = pd.DataFrame(
        {
            "mean": draws.mean((0, 1)),
            "sd": draws.std((0, 1)),
            "q05": low,
            "q95": high,
            "r_hat": az.rhat(flat)["x"].to_numpy(),
            "ess_bulk": az.ess(flat, method="bulk")["x"].to_numpy(),
            "ess_tail": az.ess(flat, method="tail", prob=(0.05, 0.95))["x"].to_numpy(),
        },
        index=pd.Index(names, name="parameter"),
    )
    allowance = max(1.0, np.log(len(names)) / np.log(20))
    r_hat_limit, ess_limit = 1 + 0.01 * allowance, 400 / allowance
    diverging = tree["sample_stats"].get("diverging") if "sample_stats" in tree.children else None
    divergences = 0 if diverging is None else int(np.sum(diverging))

    problems = [f"{divergences} divergences"] if divergences else []
    for column, passed, limit in (
        ("r_hat", summary["r_hat"] <= r_hat_limit, f"above {r_hat_limit:.3f}"),
        ("ess_bulk", summary["ess_bulk"] >= ess_limit, f"below {ess_limit:.0f}"),
        ("ess_tail", summary["ess_tail"] >= ess_limit, f"below {ess_limit:.0f}"),
    ):
        if len(failed := summary.index[~passed]):
            problems.append(f"{column} is {limit} for {len(failed)} parameters, such as {failed[0]}")
    return Diagnosis(summary, divergences, r_hat_limit, ess_limit, problems)
