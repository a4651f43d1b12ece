"""Kernel (10.1) as its authors computed it, in their R program KeNary.

That departs from the printed equation in three ways. The dropped points are cut out, and not set to 0, so a lag can
join two distant bands. Each spectrum is shifted to a least value of 0 and divided by its area before the distance is
taken. And the correlations' norm is taken from 2k + 1, not from its root, so that they hardly count.
"""

from dataclasses import dataclass

import numpy as np

from kbf_jax.batching import namespace, square_root
from kbf_jax.kernels.base import Scorer
from kbf_jax.kernels.pairwise import Array, tiled
from kbf_jax.kernels.spectral import FLOOR, WINDOWS, Spectral, baseline, moving_average
from kbf_jax.objects import Objects

_FACTOR, _CONSTANT = 10, 1e5  # the authors' own, which only stretch and shift the score
_TILE = 8  # every pair has its own points, and so its own copy of both spectra


@dataclass(frozen=True)
class SpectralOriginal(Spectral):
    """10 log(10⁵ |x̂ - ŷ| (2k + 1 - |r|)), where x̂ and ŷ are the pair's kept points at unit area."""

    def fit(self, reference: Objects) -> Scorer:
        self.require_long_spectra(reference)
        spacing = 1.0 if reference.axis is None else float(np.abs(np.diff(reference.axis)).mean())
        return Scorer(KeptPoints(self.baseline_degree, self.percentile), CutScores(self.lags, spacing))


@dataclass(frozen=True)
class KeptPoints:
    """Maps spectra to (n, 2p): each corrected spectrum, then the indicators of the points that it keeps."""

    baseline_degree: int
    percentile: float

    def __call__(self, spectra: Array) -> Array:
        xp, corrected = namespace(spectra), spectra - baseline(spectra, self.baseline_degree)
        width, kept = max(round(spectra.shape[1] / WINDOWS), 1), False
        steps = xp.diff(corrected, axis=1, prepend=corrected[:, :1])
        for size in (moving_average(corrected, width), xp.abs(moving_average(steps, width))):
            whole = xp.pad(size, ((0, 0), ((width - 1) // 2, width // 2)))  # 0 where the window passes an end
            kept |= whole > xp.percentile(whole, self.percentile, axis=1, keepdims=True)
        return xp.hstack([corrected, kept])


@dataclass(frozen=True)
class CutScores:
    lags: int
    spacing: float  # of the axis

    def __call__(self, a: Array, b: Array) -> Array:
        return tiled(_scores, self.lags, a, b, self.spacing, tile=_TILE, slow=True)


def _scores(lags: int, a: Array, b: Array, spacing: float) -> Array:
    xp, points = namespace(a, b), a.shape[1] // 2
    dropped = (a[:, None, points:] + b[:, points:]) == 0
    order, count = xp.argsort(dropped, axis=2, stable=True), points - dropped.sum(2, keepdims=True)
    kept = xp.arange(points) < count  # in that order, a pair's kept points come first
    x, y = (xp.take_along_axis(side, order, axis=2) for side in (a[:, None, :points], b[None, :, :points]))

    def at_unit_area(z: Array) -> Array:
        raised = xp.where(kept, z - xp.where(kept, z, xp.inf).min(2, keepdims=True), 0)
        area = raised.sum(2, keepdims=True)
        return raised / xp.where(area > 0, area, 1)

    x, y = at_unit_area(x), at_unit_area(y)
    square = xp.maximum(xp.vecdot(x - y, x - y), FLOOR * xp.vecdot(x + y, x + y) + 1e-300)
    u, v = (kept * (z - z.sum(2, keepdims=True) / xp.maximum(count, 1)) for z in (x, y))
    squared_covariances = xp.vecdot(u, v) ** 2
    for lag in range(1, lags + 1):
        squared_covariances += (
            xp.vecdot(u[..., lag:], v[..., :-lag]) ** 2 + xp.vecdot(v[..., lag:], u[..., :-lag]) ** 2
        )
    variances = xp.vecdot(u, u) * xp.vecdot(v, v)
    displacement = (
        2 * lags + 1 - square_root(squared_covariances / xp.where(variances > 0, variances, xp.inf))
    )
    return _FACTOR * (xp.log(_CONSTANT / spacing * xp.maximum(displacement, FLOOR)) + xp.log(square) / 2)
