"""Figures 3.1, 3.2, 6.1, 6.2 and 9.1 to 9.6: pictures of the covariance and design matrices."""

from itertools import combinations_with_replacement

import numpy as np
from matplotlib.figure import Figure

from experiments.shared import panels
from kbf_jax.core.design import Design, design_matrices
from kbf_jax.runner.outcome import Outcome
from models import dense


def object_covariance(controls: int, trace_size: int, mean: list[float], variance: list[float]) -> Outcome:
    """Figure 3.1: the covariance of products of normal objects (3.3, 3.5), with the trace in either class."""
    pictures, rows = {}, []
    for hypothesis in (1, 2):
        source = np.repeat([0, 1, hypothesis - 1], [controls, controls, trace_size])
        design, mu, var = Design.of(source), np.array(mean)[source], np.array(variance)[source]
        (u, v), objects = design.pairs, np.asarray(design_matrices(design, 0)["a"])
        # An object's error enters a product multiplied by the mean of the other object.
        slope = objects * ((mu[u] + mu[v])[:, None] - mu)
        covariance = slope * var @ slope.T + np.diag(var[u] * var[v])
        order = np.argsort(objects[:, 2 * controls :].sum(1), kind="stable")
        pictures[f"H{hypothesis}"] = covariance[np.ix_(order, order)]
        values, counts = np.unique(covariance.round(10), return_counts=True)
        rows += [
            {"hypothesis": f"H{hypothesis}", "covariance": x, "entries": n}
            for x, n in zip(values, counts, strict=True)
        ]
    return Outcome(rows, {"covariance": _heat_maps(pictures, 2)})


def class_blocks(classes: int, controls: int, error_share: float) -> Outcome:
    """Figures 3.2, 6.1 and 6.2: each block's selector B, and the eigenvectors of V = B Σ B."""
    source = np.repeat(np.arange(classes), controls)
    variances = [(1 - error_share) / 2, error_share]
    covariance = np.tensordot(variances, dense.multiclass(source).products, 1)
    return _blocks(covariance, source, [str(i + 1) for i in range(classes)])


def population_blocks(sources: int, controls: int, shares: list[float]) -> Outcome:
    """Figures 9.5 and 9.6: the same for the population model, whose shares are 2A, 2B, 4D and E."""
    source = np.repeat(np.arange(sources + 1), controls)
    covariance = np.tensordot(np.divide(shares, [2, 2, 4, 1]), dense.population(source).products, 1)
    return _blocks(covariance, source, ["k", *map(str, range(1, sources + 1))])


def population_design(sources: int, controls: int) -> Outcome:
    """Figures 9.1 to 9.4: PP', QQ', RR' and TT', each split by the types of the two scores."""
    design = Design.of(np.repeat(np.arange(sources + 1), controls))
    x = {name: np.asarray(matrix) for name, matrix in design_matrices(design, np.sqrt(2)).items()}
    first, second = design.source[np.array(design.pairs)]
    coarse = np.select([second == 0, first == 0], ["k", "kP"], "P")
    fine = np.where((coarse == "P") & (first != second), "PP'", coarse)
    q, r = x["b"][:, 1:], np.hstack([x["w"], x["g"]]) * (first == 0)[:, None]
    products = {
        "PP'": (x["a"] @ x["a"].T, coarse),
        # Two scores that both involve k and a random source covary through R alone.
        "QQ'": (q @ q.T * ~np.outer(first == 0, first == 0), coarse),
        "RR'": (r @ r.T, coarse),
        "TT'": (x["d"] @ x["d"].T, fine),
    }
    figures, rows = {}, []
    for name, (product, kind) in products.items():
        parts = {}
        for a, b in combinations_with_replacement(np.unique(kind), 2):
            mask = np.outer(kind == a, kind == b)
            if (part := product * (mask | mask.T)).any():
                parts[f"{a} with {b}"] = part
        figures[name] = _heat_maps({name: product, **parts}, 3)
        rows.append({"matrix": name, "parts": len(parts), "largest": product.max()})
    return Outcome(rows, figures)


def _blocks(covariance: np.ndarray, source: np.ndarray, names: list[str]) -> Outcome:
    """A row for each distinct eigenvalue of each block."""
    first, second = source[np.array(Design.of(source).pairs)]
    selectors, vectors, rows = {}, {}, []
    for i, h in combinations_with_replacement(range(len(names)), 2):
        name, inside = names[i] + names[h], (first == i) & (second == h)
        values, own = np.linalg.eigh(covariance[np.ix_(inside, inside)])
        # The null space of V is spanned by the scores outside the block.
        basis = np.eye(len(inside))
        selectors[f"B {name}"] = basis * inside
        vectors[f"eigenvectors of V {name}"] = np.hstack([basis[:, inside] @ own[:, ::-1], basis[:, ~inside]])
        distinct, counts = np.unique(values.round(10), return_counts=True)
        rows += [
            {"block": f"V{name}", "eigenvalue": x, "multiplicity": n}
            for x, n in zip(distinct, counts, strict=True)
        ]
    return Outcome(rows, {"blocks": _heat_maps(selectors | vectors, len(selectors))})


def _heat_maps(matrices: dict[str, np.ndarray], columns: int) -> Figure:
    """On one colour scale, on which 0 is white."""
    figure, axes = panels(len(matrices) // columns, columns, 2.3, 2.3)
    limit = max(np.abs(matrix).max() for matrix in matrices.values())
    for ax, (name, matrix) in zip(axes.flat, matrices.items(), strict=True):
        image = ax.imshow(matrix, cmap="bwr", vmin=-limit, vmax=limit, interpolation="nearest")
        ax.set_title(name, fontsize=9)
        ax.set(xticks=[], yticks=[])
    figure.colorbar(image, ax=axes, shrink=0.6)
    return figure


def summarise(results: object) -> dict[str, Figure]:
    """Nothing here is random, so there are no means to plot."""
    return {}
