"""What the specific-source and common-source score models share: factors and posteriors from statistics."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import xarray as xr
from jax import Array

from kbf_jax import progress
from kbf_jax.batching import select
from kbf_jax.core.statistics import Statistics
from kbf_jax.inference.laplace import Mode, find_modes, importance_sample
from kbf_jax.inference.nuts import Sampler, sample_posterior
from kbf_jax.inference.priors import Priors
from kbf_jax.inference.target import Target
from kbf_jax.methods.scored import DEFAULT_KERNEL
from kbf_jax.methods.streaming import ScoredPopulation
from kbf_jax.objects import Objects
from kbf_jax.validation.calibration import soften
from kbf_jax.validation.interface import Fit, Method, Pairs, Raw

_PANEL_SIZES, _MOST_SIZES = 2, 24


class ScoreData(NamedTuple):
    """The argument of the NumPyro score models."""

    statistics: Statistics
    putative: Array | np.ndarray  # (J,) true for the putative source's group
    priors: Priors = Priors()


def sample_shares_and_scales(priors: Priors, effects: int) -> tuple[Array, Array, Array]:
    """Sample the variance shares, the error's last, and θ and σ within and between random sources."""
    share = numpyro.sample("shares", dist.Dirichlet(priors.share_concentration * np.ones(effects)))
    theta = numpyro.sample("location", dist.Normal(priors.theta_mean, priors.theta_sd), sample_shape=(2,))
    # The data pin down σ² E far better than σ² or E, so that is what is sampled. σ² keeps its own prior.
    error = numpyro.sample(
        "error_variance",
        dist.InverseGamma(priors.sigma_shape, priors.sigma_scale * share[-1]),
        sample_shape=(2,),
    )
    return share, theta, (error / share[-1]) ** 0.5


@dataclass(frozen=True)
class ScoreModel(Method):
    """A model of all the scores, in which the trace joins the known source or is a random source of its own.

    Attributes:
        panel: the factor that is calibrated is that of a typical panel of this many sources; see
            `kbf_jax.core.panel`. The raw factor and the posterior are always those of the whole population.
    """

    panel: int | None = 6

    pseudo_cases = 1000
    target: ClassVar[Target]
    comparisons: ClassVar[tuple[str, ...]]
    effects: ClassVar[tuple[str, ...]]

    def fit(self, population: Objects, whole: Objects) -> "ScoreModelFit":
        return ScoreModelFit(self, population, whole.sizes)

    @abstractmethod
    def start(self, statistics: Statistics, base: np.ndarray) -> np.ndarray:
        """(B, d) starting points for a batch of cases, given the mode `base` of the population alone."""

    @abstractmethod
    def posterior_labels(self, known: int, trace: int) -> list[int]:
        """The arrangement of a case's objects that the posterior is conditioned on."""


class ScoreModelFit(Fit):
    def __init__(self, method: ScoreModel, population: Objects, sizes: np.ndarray) -> None:
        self.method, self._population, self._sizes = method, population, sizes
        self._base: dict[int | None, np.ndarray] = {}
        if len(np.unique(sizes)) > _MOST_SIZES:
            self.notes = [
                f"The population's sources have more than {_MOST_SIZES} different sizes. For the raw factor and the "
                f"posterior, each was cut down to one of {_MOST_SIZES}."
            ]

    @property
    def scored(self) -> ScoredPopulation:
        """The whole population's statistics."""
        return self._scored(_MOST_SIZES)

    def _scored(self, groups: int) -> ScoredPopulation:
        """The likelihood's cost is cubic in the number of source sizes, so there are at most `groups`."""
        kernel, sizes = self.method.kernel or DEFAULT_KERNEL, np.unique(self._sizes)
        if len(sizes) > groups:
            least = self._sizes[self._sizes > 1]  # so that a majority of single objects cannot set every size
            sizes = np.union1d(sizes[0], np.quantile(least, np.arange(1, groups) / groups, method="lower"))
        return self._population.remember(
            kernel, tuple(sizes), lambda: ScoredPopulation(self._population, kernel, sizes)
        )

    def evidence(self, pairs: Pairs) -> np.ndarray:
        """The panel's factor, and the mean score of the known objects with the trace objects.

        The model can put any such score down to an object's effect, the more easily the fewer the known objects.
        The score itself keeps a distant trace from gaining support that way.
        """
        data, mode = self.modes(pairs, propositions(*pairs.sizes), self.method.panel)
        s = data.statistics
        # Scores are standardised, so those within sources are positive if they rise with likeness.
        likeness = np.sign(s.count[0, :-2] @ s.mean_within[0, :-2]) * s.mean_between[1::2, -2, -1]
        return np.column_stack([soften(mode.log_marginal[::2] - mode.log_marginal[1::2]), likeness])

    def raw(self, pairs: Pairs, seed: int) -> Raw:
        data, mode = self.modes(pairs, propositions(*pairs.sizes), None)
        log_marginal, error = np.array(importance_sample(self.method.target, data, mode, seed)) / np.log(10)
        return Raw(log_marginal[::2] - log_marginal[1::2], np.hypot(error[::2], error[1::2]))

    def posterior(self, pair: Pairs, sampler: Sampler, seed: int) -> xr.DataTree:
        method, scored = self.method, self.scored
        progress.report("Finding the posterior's mode")
        data, mode = select(self.modes(pair, np.array([method.posterior_labels(*pair.sizes)]), None), 0)

        def report(sites: dict[str, np.ndarray]) -> xr.Dataset:
            by_comparison = ("chain", "draw", "comparison")
            return xr.Dataset(
                {
                    "theta": (by_comparison, scored.centre + scored.scale * sites["theta"]),
                    "sigma": (by_comparison, scored.scale * sites["sigma"]),
                    "share": (("chain", "draw", "effect"), sites["shares"]),
                },
                {"comparison": list(method.comparisons), "effect": list(method.effects)},
                {"model": method.name},
            ).sortby("effect")

        return sample_posterior(
            method.target, data, mode.position, mode.root, report=report, sampler=sampler, seed=seed
        )

    def modes(self, pairs: Pairs, labels: np.ndarray, panel: int | None) -> tuple[ScoreData, Mode]:
        """The data and the posterior's mode, for each pair under each arrangement of its objects."""
        scored = self._scored(_PANEL_SIZES if panel else _MOST_SIZES)
        count = scored.panel(panel)
        if panel not in self._base:
            one = pairs.only(0)
            alone = self._data(scored.with_cases(one, np.full_like(labels[:1], -1), count))
            self._base[panel] = find_modes(
                self.method.target, alone, self._rough_start(alone.statistics)
            ).position[0]
        data = self._data(scored.with_cases(pairs, labels, count))
        return data, find_modes(
            self.method.target, data, self.method.start(data.statistics, self._base[panel])
        )

    def _data(self, statistics: Statistics) -> ScoreData:
        batch, groups = statistics.count.shape
        shared = np.arange(groups) == groups - 2, self.method.priors
        return ScoreData(
            statistics, *jax.tree.map(lambda x: np.broadcast_to(x, (batch, *np.shape(x))), shared)
        )

    def _rough_start(self, statistics: Statistics) -> np.ndarray:
        """Equal shares, the scores' own spread, and the observed means."""
        s = select(statistics, 0)
        start = {name: np.zeros(shape) for name, shape in self.method.target.sites}
        start["location"][0] = np.average(s.mean_within, weights=s.count * (s.size > 1))
        start["error_variance"] -= 2
        return self.method.start(statistics, np.concatenate(list(start.values())))


def propositions(known: int, trace: int) -> np.ndarray:
    """The trace joins the known source, or is a source of its own."""
    return np.repeat([[0, 0], [0, 1]], [known, trace], axis=1)
