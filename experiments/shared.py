"""Small pieces that several studies use."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.interpolate import BSpline

from kbf_jax.objects import Objects
from kbf_jax.runner.config import Summary
from kbf_jax.runner.tables import summary_table


def panels(
    rows: int, columns: int, width: float = 2.2, height: float = 2.0, **shared: Any
) -> tuple[Figure, Any]:
    """A figure and its (rows, columns) axes, each of the given size in inches."""
    figure = Figure(figsize=(columns * width, rows * height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **shared)


def means(results: pd.DataFrame, by: list[str], values: list[str]) -> pd.DataFrame:
    """Each group's means, with standard errors over repetitions, as in the runner's own summary."""
    return summary_table(results, [], Summary(by=by, values=values))


def b_splines(count: int, points: int) -> np.ndarray:
    """(points, count) cubic B-splines with evenly spaced knots."""
    knots = np.pad(np.linspace(0, 1, count - 2), 3, mode="edge")
    return BSpline.design_matrix(np.linspace(0, 1, points), knots, 3).toarray()


def scored_objects(scores: np.ndarray, labels: np.ndarray) -> Objects:
    """The objects behind a square matrix of scores, for the kernel `Precomputed`."""
    return Objects(np.arange(len(scores))[:, None], labels.astype(str), scores=scores)
