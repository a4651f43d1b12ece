"""The multi-class model fitted to control objects with one kernel, and what it says of new sets."""

from functools import partial
from math import ceil

import jax
import numpy as np
import xarray as xr

from kbf_jax.batching import bucket, in_chunks, pad
from kbf_jax.errors import InputError
from kbf_jax.inference.priors import Priors
from kbf_jax.inference.sampler import Sampler
from kbf_jax.kernels import Kernel
from kbf_jax.kernels.base import finite
from kbf_jax.methods.multiclass.laplace import Trace, fit_scales, log_predictive
from kbf_jax.methods.multiclass.model import ClassData, class_posterior, whitened_start
from kbf_jax.methods.scored import scores_within
from kbf_jax.objects import Objects

_SCORES = 2**22  # scores of traces with the controls that are held at a time


class ClassFit:
    """The model of the controls' scores, standardised by `centre` and `scale`.

    Classes are numbered as in `controls.source`. Sets are given as an (S, m) array of rows of `values`.
    """

    def __init__(self, controls: Objects, kernel: Kernel, priors: Priors) -> None:
        self.controls, self.scorer = controls, kernel.fitted(controls)
        self.rows = self.scorer.prepare(controls.values)
        scores = self.scorer.matrix(self.rows, self.rows)
        distinct = finite(scores[~np.eye(len(scores), dtype=bool)])
        self.centre, self.scale = distinct.mean(), distinct.std()
        if not self.scale > 1e-12 * abs(self.centre):
            raise InputError("The kernel gives all pairs of controls the same score. Choose another.")
        self.data = ClassData.of((scores - self.centre) / self.scale, controls.source, priors)
        self.scales = fit_scales(self.data)

    def log_likelihood(self, values: np.ndarray, sets: np.ndarray) -> np.ndarray:
        """(S, K) the log density of each set's standardised scores, given the controls', in each class."""
        rows, (count, m) = self.scorer.prepare(values), sets.shape
        n, width = len(self.data.label), bucket(m, 1 if m == 1 else 4)
        predict = partial(log_predictive, jax.device_put(self.data), self.scales)
        parts = []
        for part in np.array_split(sets, min(count, ceil(sets.size * n / _SCORES))):
            own = (scores_within(self.scorer, rows, part) - self.centre) / self.scale * (1 - np.eye(m))
            traces = Trace(
                pad(self._cross(rows, part), len(part), width, n),
                pad(own, len(part), width, width),
                pad(np.ones(part.shape), len(part), width),
            )
            parts.append(in_chunks(predict, traces, 15))
        return np.concatenate(parts)

    def posterior(self, sampler: Sampler, seed: int) -> xr.DataTree:
        """The posterior of every θ and σ, given the controls."""
        start = whitened_start(*jax.device_get(self.scales))
        return class_posterior(
            self.data, start, self.controls.names, (self.centre, self.scale), sampler, seed
        )

    def _cross(self, rows: np.ndarray, sets: np.ndarray) -> np.ndarray:
        """(S, m, M) standardised scores with the controls."""
        scores = finite(self.scorer.matrix(rows[sets.ravel()], self.rows))
        return ((scores - self.centre) / self.scale).reshape(*sets.shape, -1)
