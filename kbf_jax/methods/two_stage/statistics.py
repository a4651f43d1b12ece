"""The two statistics of the test. Each gives an h from 0 to 1, which falls as the sets differ."""

from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import stdtrit

from kbf_jax.errors import InputError
from kbf_jax.inference.priors import Priors
from kbf_jax.kernels import Kernel, Scorer
from kbf_jax.kernels.base import finite
from kbf_jax.methods.profile.members import variance_ratio
from kbf_jax.methods.scored import scores_within
from kbf_jax.methods.two_stage.model import SourcePrior, log_h
from kbf_jax.objects import Objects
from kbf_jax.preprocess.transforms import Transform
from kbf_jax.preprocess.whitening import Damping, dimension
from kbf_jax.recipe import DEFAULT_RECIPE
from kbf_jax.validation.interface import Pairs
from kbf_jax.validation.space import main_space


class Statistic(Protocol):
    def log_h(self, pairs: Pairs) -> np.ndarray:
        """(parts, P) with a row for each part in which sets that are larger than their credit are tested."""

    def extrapolated(self, h: np.ndarray, sources: int, alpha: float) -> float:
        """The α quantile of a new true match's h, from those of too few sources to show it; 1 if theory gives none."""


class VarianceRatio(NamedTuple):
    """h = 1 / (1 + F), where F is the mismatch check's: the sets' squared distance over their own scatter.

    It is measured in a spectrum's slopes or the features' powers, with the main within-source directions damped.
    """

    standardised: Transform
    damping: Damping

    @classmethod
    def of(cls, population: Objects) -> "VarianceRatio":
        recipe = DEFAULT_RECIPE
        standardised = main_space(population, recipe)
        rows = standardised(population.values)
        return cls(standardised, Damping.fit(rows, population, dimension(population, recipe), recipe))

    def log_h(self, pairs: Pairs) -> np.ndarray:
        rows = self.damping(self.standardised(pairs.values))
        return -np.log1p(variance_ratio(rows, pairs, self.damping.scatter))[None]

    def extrapolated(self, h: np.ndarray, sources: int, alpha: float) -> float:
        """Student's prediction limit. F is about a scaled χ², whose cube root is nearly normal."""
        root = np.cbrt(1 / h - 1)
        spread = root.std() * np.sqrt((sources + 1) / (sources - 1))
        return float(1 / (1 + (root.mean() + stdtrit(sources - 1, 1 - alpha) * spread) ** 3))


class SourceModel(NamedTuple):
    """The dissertation's h: a kernel, and the prior of one source's scores in units of `centre` and `scale`."""

    scorer: Scorer
    centre: float
    scale: float
    prior: SourcePrior

    @classmethod
    def of(cls, population: Objects, kernel: Kernel, priors: Priors) -> "SourceModel":
        """The prior is centred on the population's same-source scores, so one known object will do."""
        scorer = kernel.fitted(population)
        within = scores_within(
            scorer, scorer.prepare(population.values), np.column_stack(population.neighbours)
        )[:, 0, 1]
        if not within.std() > 1e-12 * abs(within.mean()):
            raise InputError(
                "The kernel gives all the population's same-source pairs the same score. Choose another."
            )
        shape = priors.putative_sigma_shape
        prior = SourcePrior(0.0, priors.putative_theta_sd, shape, shape, priors.share_concentration)
        return cls(scorer, within.mean(), within.std(), prior)

    def log_h(self, pairs: Pairs) -> np.ndarray:
        rows = self.scorer.prepare(pairs.values)
        return np.array([self._of_rows(part) for part in pairs._replace(values=rows).in_parts()])

    def extrapolated(self, h: np.ndarray, sources: int, alpha: float) -> float:
        return 1.0

    def _of_rows(self, pairs: Pairs) -> np.ndarray:
        known, trace = (
            (scores_within(self.scorer, pairs.values, sets) - self.centre)
            / self.scale
            * (1 - np.eye(sets.shape[1]))
            for sets in (pairs.known, pairs.trace)
        )
        cross = (finite(pairs.between_objects(self.scorer.matrix, pairs.values)) - self.centre) / self.scale
        return log_h(self.prior, known, trace, cross, pairs.first, pairs.second)
