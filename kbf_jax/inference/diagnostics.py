"""The checks of a posterior: have its chains converged, and does its model describe the scores?"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from kbf_jax.inference.arviz_form import Posterior, as_tree
from kbf_jax.inference.convergence import Limits, Mixing

FORMAT_VERSION = 1
KNOWN, MEAN_SQUARE = "known", "mean_square"

# With millions of scores every model is wrong by a test, so a misfit must be large as well as beyond chance.
_BEYOND_CHANCE, MISFIT_RATIO = 0.01, 2.0


class Diagnosis(NamedTuple):
    """The checks of a posterior, or of one for each known set. It has converged if there are no problems."""

    summary: pd.DataFrame  # a row for each parameter: mean, sd, q05, q95, r_hat, ess_bulk, ess_tail
    divergences: int
    r_hat_limit: float
    ess_limit: float
    problems: list[str]
    fit: pd.DataFrame | None = None  # as `check_fit` gives it


def flatten(tree: xr.DataTree) -> tuple[list[str], np.ndarray]:
    """Each parameter's name, such as theta[kk], and the (parameter, chain, draw) draws."""
    names, rows = [], []
    for name, variable in tree["posterior"].to_dataset().items():
        variable = variable.transpose(..., "chain", "draw")
        labels = [variable[dim].to_numpy() for dim in variable.dims[:-2]]
        for index in np.ndindex(variable.shape[:-2]):
            inside = ", ".join(str(label[i]) for label, i in zip(labels, index, strict=True))
            names.append(f"{name}[{inside}]" if index else str(name))
        rows.append(variable.to_numpy().reshape(-1, *variable.shape[-2:]))
    return names, np.concatenate(rows)


def diagnose(tree: Posterior) -> Diagnosis:
    """Check R-hat, the bulk and tail effective sample sizes, divergences, and the model's fit.

    For a posterior of up to 20 parameters the limits are 1.01 and 400. Beyond that they widen a little.
    """
    tree = as_tree(tree)
    names, draws = flatten(tree)
    mixing = Mixing.of(draws)
    summary = pd.DataFrame(
        {"mean": draws.mean((1, 2)), "sd": draws.std((1, 2)), **mixing._asdict()},
        index=pd.Index(names, name="parameter"),
    )
    limits = Limits.of(len(names) // tree["posterior"].sizes.get(KNOWN, 1))
    diverging = tree["sample_stats"].get("diverging") if "sample_stats" in tree.children else None
    divergences = 0 if diverging is None else int(np.sum(diverging))
    return Diagnosis(
        summary, divergences, *limits, mixing.problems(limits, names, divergences), check_fit(tree)
    )


def check_fit(tree: xr.DataTree) -> pd.DataFrame | None:
    """Each stratum's observed mean square beside the predictive draws; None if the posterior has none.

    The columns are `observed`; the draws' `median`, `q05` and `q95`; the two-sided `p_value`; and `misfit`.
    """
    if "posterior_predictive" not in tree.children:
        return None
    observed = tree["observed_data"][MEAN_SQUARE]
    assert isinstance(observed, xr.DataArray)
    seen = observed.to_series().dropna()
    draws = tree["posterior_predictive"][MEAN_SQUARE].to_numpy().reshape(-1, observed.size)
    draws = draws[:, ~np.isnan(observed.to_numpy().ravel())]
    low, median, high = np.quantile(draws, [0.05, 0.5, 0.95], axis=0)
    above = (draws > seen.to_numpy()).mean(0)
    p_value = 2 * np.minimum(above, 1 - above)
    far = (seen > MISFIT_RATIO * median) | (seen < median / MISFIT_RATIO)
    columns = {"observed": seen, "median": median, "q05": low, "q95": high, "p_value": p_value}
    return pd.DataFrame(columns | {"misfit": far & (p_value < _BEYOND_CHANCE)})
