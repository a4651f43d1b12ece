"""Shift each curve along its axis until it best matches the population's average one."""

from dataclasses import dataclass

import numpy as np

from kbf_jax.objects import Objects
from kbf_jax.preprocess.transforms import Transform, broad_root_derivative
from kbf_jax.recipe import Recipe

_ROUNDS = 5  # of averaging and shifting, after which the average is sharp


@dataclass(frozen=True, eq=False)
class Registration:
    """Shifts of up to `lags` points, and of fractions of a point. A curve's end values fill what it leaves.

    Attributes:
        template: the average curve, as `outline` sees it.
    """

    outline: Transform
    template: np.ndarray
    lags: int

    @classmethod
    def of(cls, reference: Objects, lags: int, recipe: Recipe) -> "Registration":
        outline = broad_root_derivative(reference, recipe)
        rows, shifts = outline(reference.values), np.zeros(len(reference))
        for _ in range(_ROUNDS):
            template = _shifted(rows, shifts - np.median(shifts)).mean(0)
            shifts = _best_shifts(rows, template, lags)
        return cls(outline, template, lags)

    def __call__(self, curves: np.ndarray) -> np.ndarray:
        return _shifted(curves, _best_shifts(self.outline(curves), self.template, self.lags))


def _best_shifts(rows: np.ndarray, template: np.ndarray, lags: int) -> np.ndarray:
    """(n,) the top of a parabola through the largest product with the template and its two neighbours."""
    length, tried = 2 * len(template), np.arange(-lags - 1, lags + 2)
    products = np.fft.irfft(np.fft.rfft(rows, length) * np.fft.rfft(template, length).conj())[:, tried]
    best = products[:, 1:-1].argmax(1) + 1
    before, top, after = (products[np.arange(len(rows)), best + step] for step in (-1, 0, 1))
    return tried[best] + np.clip(
        (after - before) / np.maximum(2 * (2 * top - before - after), 1e-12), -0.5, 0.5
    )


def _shifted(curves: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    points = np.arange(curves.shape[1])
    return np.array(
        [np.interp(points + shift, points, curve) for shift, curve in zip(shifts, curves, strict=True)]
    )
