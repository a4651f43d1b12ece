"""Algorithm 7, and Figures 9.13, 9.14 and 10.2: how normal are the three scores among three objects?"""

from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from experiments.cans import read_cans
from experiments.shared import b_splines, panels
from kbf_jax.kernels import Gaussian, Kernel, Spectral
from kbf_jax.methods.scored import default_kernel, scores_within
from kbf_jax.objects import Objects
from kbf_jax.runner.outcome import Outcome


def simulated(seed: int, dimensions: list[int], sets: int, points: int, concentration: float) -> Outcome:
    """Algorithm 7: curves whose B-spline coefficients are Dirichlet about a flat Dirichlet α.

    Its `between` curves have parameters that sum to 1, so a few coefficients hold all the mass whatever the
    dimension. `flat` curves are added, whose coefficients are drawn as α is.
    """
    rng, rows, figures = np.random.default_rng(seed), [], {}
    for origin, factor in (("within", concentration), ("between", 1), ("flat", None)):
        clouds = {}
        for p in dimensions:
            parameters = np.ones((sets, p)) if factor is None else factor * rng.dirichlet(np.ones(p), sets)
            curves = np.vstack([rng.dirichlet(each, 3) for each in parameters]) @ b_splines(p, points).T
            scores = _triplet_scores(Gaussian(), Objects(curves, np.arange(sets).repeat(3).astype(str)))
            rows.append({"origin": origin, "dimension": p, **mardia(scores)})
            clouds[f"p = {p}, eigenvector"] = _rotated(scores)
        figures[origin] = _pair_plots(clouds)
    return Outcome(rows, figures)


def paint_chips(seed: int, paint: Path) -> Outcome:
    """Figure 10.2: as many disjoint triplets as each can's real chips allow."""
    rng, cans = np.random.default_rng(seed), read_cans(paint)
    shuffled = {can: rng.permutation(cans.measured(can)) for can in cans.numbers}
    chips = cans.table((can, x[len(x) % 3 :]) for can, x in shuffled.items())
    rows: list[dict[str, Any]] = []
    figures = {}
    for name, kernel in (("spectral", Spectral()), ("default", default_kernel())):
        scores = _triplet_scores(kernel, chips)
        rows.append({"kernel": name, "triplets": len(scores), **mardia(scores)})
        figures[name] = _pair_plots({"score": scores, "eigenvector": _rotated(scores)})
    return Outcome(rows, figures)


def mardia(x: np.ndarray) -> dict[str, float]:
    """Mardia's multivariate skewness, and his kurtosis less d (d + 2). Both tend to 0 for a normal sample."""
    z, d = _rotated(x), x.shape[1]
    z /= z.std(0)
    third = np.einsum("ni,nj,nk->ijk", z, z, z) / len(z)
    return {"skewness": (third**2).sum(), "excess_kurtosis": np.mean((z**2).sum(1) ** 2) - d * (d + 2)}


def _triplet_scores(kernel: Kernel, objects: Objects) -> np.ndarray:
    """(n / 3, 3) the scores within each three consecutive objects."""
    scorer, (first, second) = kernel.fit(objects), np.triu_indices(3, 1)
    sets = np.arange(len(objects)).reshape(-1, 3)
    return scores_within(scorer, scorer.prepare(objects.values), sets)[:, first, second]


def _rotated(x: np.ndarray) -> np.ndarray:
    """Centred, along the eigenvectors of their covariance, the largest first."""
    return (x - x.mean(0)) @ np.linalg.eigh(np.cov(x.T))[1][:, ::-1]


def _pair_plots(clouds: dict[str, np.ndarray]) -> Figure:
    figure, axes = panels(len(clouds), 3, 2.0, 1.8)
    for row, (name, x) in zip(axes, clouds.items(), strict=True):
        for ax, (i, j) in zip(row, combinations(range(3), 2), strict=True):
            ax.plot(x[:, i], x[:, j], ".", markersize=2, markeredgewidth=0)
            ax.set_title(f"{name}s {i + 1}, {j + 1}", fontsize=9)
            ax.set(xticks=[], yticks=[])
    return figure
