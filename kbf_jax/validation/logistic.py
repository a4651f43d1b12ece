"""Logistic maps from evidence to calibrated log factors, in nats, with both propositions weighted equally."""

from typing import NamedTuple

import numpy as np

from kbf_jax.validation.metrics import balanced

_MOST_STEPS = 100
_NEAR, _SETTLED = 1e-4, 1e-8  # promised gains in loss, below which a step is safe, and is the last
_RIDGE = 1e-9


class LinearMap(NamedTuple):
    """The map x @ weights + intercept."""

    weights: np.ndarray  # (m,)
    intercept: float

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return x.dot(self.weights) + self.intercept

    def moved(self, step: "LinearMap", length: float) -> "LinearMap":
        return LinearMap(self.weights + length * step.weights, self.intercept + length * step.intercept)


def smoothed_targets(same: np.ndarray, product: np.ndarray | float, smoothing: float) -> np.ndarray:
    """Targets a little inside 0 and 1, after Platt, as if `smoothing` cases of each kind had misled.

    `product` is that of the numbers of cases of the two kinds.
    """
    slack = smoothing / (np.sqrt(product) + 2 * smoothing)
    return np.where(same, 1 - slack, slack)


def fit_logistic(
    x: np.ndarray,
    same: np.ndarray,
    weights: np.ndarray,
    smoothing: float,
    pull: float = 0,
    start: LinearMap | None = None,
    free: int = 0,
) -> LinearMap:
    """The map to a log factor, with weights w that are never negative.

    It minimises the mean logistic loss plus pull · Σ (w - w̄)². Without both kinds of pair, or without any
    variation in the evidence, it is the map to 0.

    Args:
        x: (P, m) evidence.
        weights: (P,) how many cases each counts for.
        start: a nearby solution.
        free: how many of the last weights are not pulled.
    """
    m = x.shape[1]
    if not (weights @ same > 0 and weights @ ~same > 0):
        return LinearMap(np.zeros(m), 0.0)
    mass, target = (
        balanced(same, weights),
        smoothed_targets(same, (weights @ same) * (weights @ ~same), smoothing),
    )
    centre = mass @ x
    scale = np.sqrt((mass @ (x - centre) ** 2).mean())
    if not scale > 1e-12 * np.abs(centre).max():
        return LinearMap(np.zeros(m), 0.0)
    spread = np.pad(np.eye(m - free) - 1 / (m - free), (0, free))
    problem = _Problem((x - centre) / scale, mass, target, 2 * pull / scale**2 * spread)
    fitted = problem.solve(
        LinearMap(np.zeros(m), 0.0)
        if start is None
        else LinearMap(start.weights * scale, float(start(centre)))
    )
    return LinearMap(fitted.weights / scale, float(fitted.intercept - centre @ fitted.weights / scale))


def fit_lines(
    x: np.ndarray, same: np.ndarray, weights: np.ndarray, smoothing: float, start: np.ndarray | None = None
) -> np.ndarray:
    """(2, B) the slopes and intercepts of B separate maps of one column each, which `fit_logistic` would give.

    Args:
        x, weights: each (B, P), or (P,) for all.
        start: a nearby solution.
    """
    x, weights = np.atleast_2d(x, weights)
    of_same, of_others = (weights @ kind[:, None] for kind in (same, ~same))
    mass = weights / (2 * np.where(same, of_same, of_others) + 1e-300)
    target, centre = smoothed_targets(same, of_same * of_others, smoothing), np.vecdot(mass, x)
    x = x - centre[:, None]
    scale = np.sqrt(np.vecdot(mass, x**2))
    usable = (scale > 1e-12 * np.abs(centre)) & (of_same * of_others > 0)[:, 0]
    x /= (scale := np.where(usable, scale, np.inf))[:, None]

    def loss(line: np.ndarray) -> np.ndarray:
        return np.vecdot(mass, _losses(line[0, :, None] * x + line[1, :, None], target))

    line = np.zeros((2, len(x)))
    if start is not None:
        line = np.array([start[0] * np.where(usable, scale, 0), start[1] + start[0] * centre])
    for _ in range(_MOST_STEPS):
        p = (1 + np.tanh((line[0, :, None] * x + line[1, :, None]) / 2)) / 2
        error, curvature = mass * (p - target), mass * (p * (1 - p) + 1e-12)
        gradient, tilt, total = np.vecdot(error, x), error.sum(1), curvature.sum(1) + 1e-300
        mean = np.vecdot(curvature, x) / total
        of_slope = (tilt * mean - gradient) / np.maximum(
            np.vecdot(curvature * x, x) - total * mean**2, 1e-300
        )
        step = np.array([of_slope, -tilt / total - mean * of_slope]) * usable
        promised, length = -(gradient * step[0] + tilt * step[1]), np.ones(len(x))
        if promised.max() > _NEAR:
            before = loss(line)
            while (
                worse := (loss(line + length * step) > before) & (promised > _NEAR) & (length > 1e-9)
            ).any():
                length[worse] /= 2
        line = line + length * step
        if (promised * length).max() < _SETTLED:
            break
    return np.array([line[0] / scale, line[1] - centre * line[0] / scale]) * (usable & (line[0] > 0))


def _losses(z: np.ndarray, target: np.ndarray) -> np.ndarray:
    return np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z))) - target * z


class _Problem(NamedTuple):
    x: np.ndarray
    mass: np.ndarray
    target: np.ndarray
    penalty: np.ndarray

    def loss(self, at: LinearMap) -> float:
        return self.mass @ _losses(at(self.x), self.target) + at.weights @ self.penalty @ at.weights / 2

    def solve(self, at: LinearMap) -> LinearMap:
        """Newton's method. Far from the optimum, a step that would raise the loss is halved."""
        for _ in range(_MOST_STEPS):
            step, promised = self.newton_step(at)
            length, loss = 1.0, self.loss(at) if promised > _NEAR else np.inf
            while loss < np.inf and length > 1e-9 and self.loss(at.moved(step, length)) > loss:
                length /= 2
            at = at.moved(step, length)
            if promised * length < _SETTLED:
                break
        return at

    def newton_step(self, at: LinearMap) -> tuple[LinearMap, float]:
        """The step, and the fall in the loss that its slope promises."""
        x, w = self.x, at.weights
        p = (1 + np.tanh(at(x) / 2)) / 2
        slope, curvature = self.mass * (p - self.target), self.mass * (p * (1 - p) + 1e-12)
        # The intercept is eliminated first.
        total, tilt = curvature.sum(), slope.sum()
        mean = curvature @ x / total
        hessian = (x.T * curvature) @ x - total * mean[:, None] * mean + self.penalty
        gradient = slope @ x - tilt * mean + self.penalty @ w
        step = _non_negative_minimum(hessian, gradient, w) - w
        return LinearMap(step, -tilt / total - mean @ step), tilt**2 / total - gradient @ step


def _non_negative_minimum(hessian: np.ndarray, gradient: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Of the quadratic that has this gradient at `at`. It is a non-negative least-squares problem."""
    from scipy.optimize import nnls

    root = np.linalg.cholesky(hessian + _RIDGE * (np.trace(hessian) + 1e-12) * np.eye(len(at)))
    return nnls(root.T, root.T @ at - np.linalg.solve(root, gradient))[0]
