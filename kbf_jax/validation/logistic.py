"""Logistic maps from evidence to calibrated log factors, in nats, with both propositions weighted equally."""

import numpy as np
from scipy.optimize import nnls
from scipy.special import expit

from kbf_jax.validation.metrics import balanced


def smoothed_targets(same: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Targets a little inside 0 and 1, after Platt, so that separated cases do not give an infinite slope.

    Platt allows for one misleading case of each kind. The bounds already do that, and doing it twice made
    held-out Cllr worse, so this allows for a tenth of one.
    """
    slack = 0.1 / (np.sqrt((weights @ same) * (weights @ ~same))[..., None] + 0.2)
    return np.where(same, 1 - slack, slack)


def fit_logistic(
    x: np.ndarray,
    same: np.ndarray,
    weights: np.ndarray,
    pull: float = 0,
    start: tuple[np.ndarray, float] | None = None,
) -> tuple[np.ndarray, float]:
    """Non-negative weights w and an intercept c, so that x @ w + c is a log factor.

    It minimises the mean logistic loss plus pull · Σ (w - w̄)².

    Args:
        x: (P, m) evidence.
        weights: (P,) how many cases each counts for.
        start: a nearby solution.
    """
    mass = balanced(same, weights)
    target = smoothed_targets(same, weights)
    centre = mass @ x
    scale = np.sqrt((mass @ (x - centre) ** 2).mean())
    m = x.shape[1]
    if not scale > 1e-12 * np.abs(centre).max():
        return np.zeros(m), 0.0
    x = (x - centre) / scale
    penalty = 2 * pull / scale**2 * (np.eye(m) - 1 / m)

    def loss(z: np.ndarray, w: np.ndarray) -> float:
        return mass @ (np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z))) - target * z) + w @ penalty @ w / 2

    w, c = (np.zeros(m), 0.0) if start is None else (start[0] * scale, start[1] + centre @ start[0])
    z = x @ w + c
    value = loss(z, w)
    for _ in range(100):
        # Newton's step, with the intercept eliminated, is a non-negative least-squares problem.
        p = expit(z)
        slope, curvature = mass * (p - target), mass * (p * (1 - p) + 1e-12)
        mean = curvature @ x / curvature.sum()
        hessian = (x.T * curvature) @ x - curvature.sum() * np.outer(mean, mean) + penalty
        root = np.linalg.cholesky(hessian + 1e-9 * (np.trace(hessian) + 1e-12) * np.eye(m))
        gradient = slope @ x - slope.sum() * mean + penalty @ w
        step = nnls(root.T, root.T @ w - np.linalg.solve(root, gradient))[0] - w
        shift = -slope.sum() / curvature.sum() - mean @ step
        move, length = x @ step + shift, 1.0
        while (new := loss(z + length * move, w + length * step)) > value and length > 1e-9:
            length /= 2
        w, c, z = w + length * step, c + length * shift, z + length * move
        gain, value = value - new, new
        if gain < 1e-11:
            break
    return w / scale, float(c - centre @ w / scale)
