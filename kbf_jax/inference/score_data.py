"""The argument of the NumPyro score models, and the site at which they observe the scores."""

from __future__ import annotations

from typing import NamedTuple

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array

from kbf_jax.core.design import Design, Parameters
from kbf_jax.core.likelihood import log_likelihood
from kbf_jax.core.statistics import Statistics
from kbf_jax.inference.distribution import ScoreNormal
from kbf_jax.inference.prior_scales import PriorScales
from kbf_jax.inference.priors import Priors

SCORES = "scores"


class ScoreData(NamedTuple):
    """The scores' statistics, and what the priors need. `kbf_jax.score_data` makes it from a matrix of scores."""

    statistics: Statistics
    putative: Array | np.ndarray  # (J,) true for the putative source's group
    priors: Priors = Priors()
    scales: PriorScales = PriorScales()
    design: Design | None = None  # the order of predicted scores. Without it, the sources go group by group
    matrix: np.ndarray | None = None  # (N, N) the scores, for the log likelihood by source

    def without_the_trace(self) -> ScoreData:
        """A batch without its last group. An empty group changes no density, but costs time."""
        statistics = jax.tree.map(lambda x: x[:, *[slice(-1)] * (x.ndim - 1)], self.statistics)
        return self._replace(statistics=statistics, putative=self.putative[:, :-1])


def observe(data: ScoreData, parameters: Parameters) -> None:
    """The site `scores`: the likelihood from the statistics or, under `numpyro.infer.Predictive`, new scores."""
    if predicting():
        design = _group_by_group(data.statistics) if data.design is None else data.design
        numpyro.sample(SCORES, ScoreNormal(design, parameters))
    else:
        # This is `numpyro.factor`, with the parameters left in the trace for the checks of fit.
        density = dist.Unit(log_likelihood(data.statistics, parameters))
        numpyro.sample(
            SCORES, density, obs=np.empty(0), infer={"is_auxiliary": True, "parameters": parameters}
        )


def predicting() -> bool:
    """Whether the model is run by `Predictive`, which masks every density."""
    return numpyro.get_mask() is False


def _group_by_group(s: Statistics) -> Design:
    size, group = np.asarray(s.size, int), np.repeat(np.arange(len(s.count)), np.asarray(s.count, int))
    return Design(np.repeat(np.arange(len(group)), size[group]), size[group], group, size, 0 * size)
