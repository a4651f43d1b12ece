"""The lagged products Σ_t a_t b_{t+τ} of all pairs of masked spectra, with the ends wrapped round.

a = ω∘x and b = ω∘y, and a pair's mask is ω = 1 - f g, where f and g mark the points that each spectrum would drop.
`by_definition` multiplies that out, and takes four matrix products for each lag. `by_parts` gives the same numbers
several times as fast, in NumPy. It splits x into its kept and dropped parts, x_k + x_d, and so
a = x_k + x_d (1 - g). With ⋆ for a plain lagged product, and a prime for a value τ points later,

    a ⋆ b = x_k ⋆ y + x_d ⋆ y_k - Σ (x_k f') y_d' - Σ x_d (g y_k') + Σ x_d (1 - f') (1 - g) y_d'.

The first two terms come from short Fourier transforms. The other three are sparse, since they need a kept and a
dropped point of one spectrum within τ of each other.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kbf_jax.batching import namespace
from kbf_jax.kernels.pairwise import Array

_MOST_EDGES = 0.05  # of a mask, for each point. Beyond that the sparse terms cost more than the definition
_LEAST_SPECTRA = 16  # on each side, for the same reason
_STEP = 44  # points that each transform covers, besides the lags on either side


def lagged_products(x: Array, f: Array, y: Array, g: Array, lags: int) -> Array:
    """(2 lags + 1, n, m) for the lags from -`lags` up, from (n, p) x and f, and (m, p) y and g."""
    if namespace(x, y) is np and min(len(x), len(y)) >= _LEAST_SPECTRA:
        edges = max(np.mean(mask[:, 1:] != mask[:, :-1]) for mask in (f, g))
        if edges <= _MOST_EDGES:
            return by_parts(x, f, y, g, lags)
    return by_definition(x, f, y, g, lags)


def by_definition(x: Array, f: Array, y: Array, g: Array, lags: int) -> Array:
    xp = namespace(x, y)

    def product(lag: int) -> Array:
        later_y, later_f, later_g = (xp.roll(v, -lag, axis=1) for v in (y, f, g))
        left = xp.concat([x, -x * f, -x * later_f, x * f * later_f], axis=1)
        return left @ xp.concat([later_y, later_y * g, later_y * later_g, later_y * g * later_g], axis=1).T

    return xp.stack([product(lag) for lag in range(-lags, lags + 1)])


def by_parts(x: np.ndarray, f: np.ndarray, y: np.ndarray, g: np.ndarray, lags: int) -> np.ndarray:
    from scipy.sparse import csr_array

    (n, points), m, count = x.shape, len(y), 2 * lags + 1
    x_dropped, y_dropped = x * f, y * g
    products = _plain_products([x - x_dropped, x_dropped], [y, y - y_dropped], lags)
    ours, theirs = _Crossings.of(x, f, lags), _Crossings.of(y, g, lags)

    early = csr_array((ours.kept, ((lags - ours.gap) * n + ours.row, ours.point)), (count * n, points))
    products -= (early @ np.ascontiguousarray(y_dropped.T)).reshape(count, n, m)
    late = csr_array((theirs.kept, ((lags + theirs.gap) * m + theirs.row, theirs.point)), (count * m, points))
    products -= (late @ np.ascontiguousarray(x_dropped.T)).reshape(count, m, n).mT

    # In the last term a column is a lag and a point t.
    our_lag, their_lag, their_t = lags + ours.gap, lags - theirs.gap, (theirs.point + theirs.gap) % points
    left = csr_array(
        (ours.dropped, (our_lag * n + ours.row, our_lag * points + ours.point)), (count * n, count * points)
    )
    right = csr_array((theirs.dropped, (their_lag * points + their_t, theirs.row)), (count * points, m))
    products += (left @ right).toarray().reshape(count, n, m)
    return products


class _Crossings(NamedTuple):
    """Every dropped point of some spectra, with each kept point that lies within the lags of it."""

    row: np.ndarray
    point: np.ndarray  # the dropped one
    gap: np.ndarray  # from it to the kept one
    dropped: np.ndarray  # the spectrum's values at the two
    kept: np.ndarray

    @classmethod
    def of(cls, spectra: np.ndarray, drops: np.ndarray, lags: int) -> "_Crossings":
        points, keeps = spectra.shape[1], np.pad(drops == 0, ((0, 0), (lags, lags)), mode="wrap")
        near_a_kept = np.logical_or.reduce([keeps[:, i : i + points] for i in range(2 * lags + 1)])
        row, point = np.nonzero(near_a_kept & (drops > 0))
        which, place = np.nonzero(sliding_window_view(keeps, 2 * lags + 1, axis=1)[row, point])
        row, point, gap = row[which], point[which], place - lags
        return cls(row, point, gap, spectra[row, point], spectra[row, (point + gap) % points])


def _plain_products(left: list[np.ndarray], right: list[np.ndarray], lags: int) -> np.ndarray:
    """The sum of left[i] ⋆ right[i], by the overlap-save method. At each frequency it is one matrix product."""
    points, length = left[0].shape[1], _STEP + 2 * lags
    filling = -points % _STEP
    blocks = [np.pad(x, ((0, 0), (0, filling))).reshape(len(x), -1, _STEP) for x in left]
    wrapped = [np.pad(y, ((0, 0), (lags, lags + filling)), mode="wrap") for y in right]
    windows = [sliding_window_view(y, length, axis=1)[:, ::_STEP] for y in wrapped]
    # The transforms are short, and so are quickest as real matrices: (frequency, part, point).
    forward = np.fft.rfft(np.eye(length), axis=0)
    as_it_is, turned = (np.stack([z.real, z.imag], axis=1) for z in (forward, -1j * forward))
    ours = _transformed(np.concatenate(blocks, axis=1), as_it_is)
    theirs = np.concatenate(windows, axis=1)
    unit, products = np.eye(len(forward)), np.zeros((2 * lags + 1, len(left[0]), len(right[0])))
    # The real and the imaginary part of conj(ours) × theirs, each with its share of the inverse transform.
    for transform, part in ((as_it_is, unit), (turned, 1j * unit)):
        inverse = np.fft.irfft(part, length, axis=0)[: len(products)]
        products += np.tensordot(inverse, ours.mT @ _transformed(theirs, transform), 1)
    return products


def _transformed(pieces: np.ndarray, transform: np.ndarray) -> np.ndarray:
    """(frequencies, 2 × pieces, spectra) from (spectra, pieces, points)."""
    spectra, _, points = pieces.shape
    flat = transform[:, :, :points].reshape(-1, points) @ pieces.T.reshape(points, -1)
    return flat.reshape(len(transform), -1, spectra)
