"""What the specific-source and common-source score models share: factors and posteriors from statistics."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import xarray as xr
from jax import Array

from kbf_jax import progress
from kbf_jax.batching import select, stacked
from kbf_jax.core.design import Parameters
from kbf_jax.core.statistics import Statistics
from kbf_jax.inference.chains import Batch
from kbf_jax.inference.laplace import Mode, find_modes, highest_mode, importance_sample
from kbf_jax.inference.predictive import Layout, Types, observed_squares
from kbf_jax.inference.priors import Priors
from kbf_jax.inference.sampler import Sampler
from kbf_jax.inference.sampling import Draws, sample_together
from kbf_jax.inference.target import Target
from kbf_jax.inference.trees import Labels, Sampled, score_model_tree
from kbf_jax.methods.rough import means_and_variances, rough_shares
from kbf_jax.methods.scored import default_kernel
from kbf_jax.methods.streaming import ScoredPopulation
from kbf_jax.objects import Objects
from kbf_jax.validation.interface import Fit, Member, Method, Pairs, Raw, soften


class ScoreData(NamedTuple):
    """The argument of the NumPyro score models."""

    statistics: Statistics
    putative: Array | np.ndarray  # (J,) true for the putative source's group
    priors: Priors = Priors()

    def without_the_trace(self) -> "ScoreData":
        """A batch without its last group. An empty group changes no density, but costs time."""
        statistics = jax.tree.map(lambda x: x[:, *[slice(-1)] * (x.ndim - 1)], self.statistics)
        return self._replace(statistics=statistics, putative=self.putative[:, :-1])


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

    The factor that is calibrated is that of a typical panel of sources; see `kbf_jax.core.panel`. The raw factor
    and the posterior are always those of the whole population.
    """

    costly = True
    target: ClassVar[Target]
    comparisons: ClassVar[tuple[str, ...]]
    effects: ClassVar[tuple[str, ...]]
    recorded: ClassVar[tuple[str, ...]] = ("theta", "sigma", "share")  # the sites that a posterior holds
    samples_the_error: ClassVar[tuple[bool, bool]] = (True, True)
    """Within and between sources, whether the site `error_variance` is σ² E, and not σ²."""

    def fit(self, population: Objects, whole: Objects) -> "ScoreModelFit":
        recipe = self.recipe
        scorer = (self.kernel or default_kernel(recipe)).fitted(population)
        sizes, few = (
            _at_most(whole.sizes, recipe.most_source_sizes),
            _at_most(whole.sizes, 2),
        )
        scored = ScoredPopulation.of(population, scorer, sizes)
        for_panel = scored if len(few) == len(sizes) else ScoredPopulation.of(population, scorer, few)
        base = self.mode_alone(for_panel, for_panel.panel(recipe.panel))
        return ScoreModelFit(self, scored, for_panel, base, len(sizes) < len(np.unique(whole.sizes)))

    def mode_alone(self, scored: ScoredPopulation, panel: np.ndarray) -> np.ndarray:
        """The mode given the population alone. There can be several, so the search has several starts."""
        statistics = scored.alone(panel)
        s = select(statistics, 0)
        starts = [self.start(statistics, self._rough(s, shares)) for shares in rough_shares(s, self.effects)]
        return highest_mode(self.target, self.data(statistics), np.concatenate(starts))

    def _rough(self, s: Statistics, shares: np.ndarray) -> np.ndarray:
        """(d,) a point with those shares, and the scores' own means and spreads."""
        rough = {name: np.zeros(shape) for name, shape in self.target.sites}
        rough["shares"] = np.asarray(dist.biject_to(dist.constraints.simplex).inv(shares))
        rough["location"], variance = means_and_variances(s)
        rough["error_variance"] = np.log(variance * np.where(self.samples_the_error, shares[-1], 1))
        return np.concatenate(list(rough.values()), axis=None)

    def data(self, statistics: Statistics) -> ScoreData:
        """The model's argument for a batch of statistics, whose last group but one is the putative source."""
        batch, groups = statistics.count.shape
        shared = np.arange(groups) == groups - 2, self.priors
        return ScoreData(
            statistics, *jax.tree.map(lambda x: np.broadcast_to(x, (batch, *np.shape(x))), shared)
        )

    @staticmethod
    @abstractmethod
    def parameters(putative: Array, sites: dict[str, Array]) -> Parameters:
        """The general model's, from the recorded sites."""

    @abstractmethod
    def types(self, putative: np.ndarray) -> Types:
        """The type of comparison within each group, and between each two."""

    @abstractmethod
    def start(self, statistics: Statistics, base: np.ndarray) -> np.ndarray:
        """(B, d) starting points for a batch of cases, given the mode `base` of the population alone."""

    @abstractmethod
    def posterior_labels(self, known: int, trace: int) -> list[int]:
        """The arrangement of a case's objects that the posterior is conditioned on."""


@dataclass(frozen=True, eq=False)
class ScoreModelFit(Fit):
    method: ScoreModel
    scored: ScoredPopulation
    for_panel: ScoredPopulation  # the same, with fewer sizes of source
    panel_mode: np.ndarray  # where the search for a case's mode starts
    cut_down: bool  # whether `scored` too has fewer sizes of source than the population

    @property
    def notes(self) -> list[str]:
        most = self.method.recipe.most_source_sizes
        return self.cut_down * [
            f"The population's sources have more than {most} different sizes. For the raw factor and the "
            f"posterior, each was cut down to one of {most}."
        ]

    @property
    def members(self) -> list[Member]:
        return [
            Member("panel", "The score model's factor for a typical panel of the population's sources."),
            Member("score_mean", "The mean score of the known objects with the trace objects."),
        ]

    def evidence(self, pairs: Pairs) -> np.ndarray:
        """The panel's factor, and the mean score of the known objects with the trace objects.

        The model can put any such score down to an object's effect, the more easily the fewer the known objects.
        The score itself keeps a distant trace from gaining support that way.
        """
        recipe, scored = self.method.recipe, self.for_panel
        statistics = scored.with_cases(pairs, propositions(*pairs.sizes), scored.panel(recipe.panel))
        data, mode = self._modes(statistics, self.panel_mode)
        s = data.statistics
        # Scores are standardised, so those within sources are positive if they rise with likeness.
        likeness = np.sign(s.count[0, :-2] @ s.mean_within[0, :-2]) * s.mean_between[1::2, -2, -1]
        log_factor = mode.log_marginal[::2] - mode.log_marginal[1::2]
        return np.column_stack([soften(log_factor, recipe.soften_knee), likeness])

    def raw(self, pairs: Pairs, seed: int) -> Raw:
        data, mode = self.modes(pairs, propositions(*pairs.sizes))
        log_marginal, error = np.array(importance_sample(self.method.target, data, mode, seed)) / np.log(10)
        return Raw(log_marginal[::2] - log_marginal[1::2], np.hypot(error[::2], error[1::2]))

    def posterior(self, pair: Pairs, sampler: Sampler, seed: int) -> xr.DataTree:
        return self.posteriors([pair], [], sampler, seed)

    def posteriors(
        self, pairs: Sequence[Pairs], known: Sequence[str], sampler: Sampler, seed: int
    ) -> xr.DataTree:
        batch = self.to_sample(pairs, seed)
        draws = sample_together(self.method.target, self.method.recorded, batch, sampler, known)
        return self.tree(batch, draws, known)

    def to_sample(self, pairs: Sequence[Pairs], seed: int) -> Batch:
        """The posteriors of single pairs, each whitened at its mode."""
        progress.report("Finding the posterior's mode")
        base = self.method.mode_alone(self.scored, self.scored.panel(None))
        data, mode = self._modes(self._to_condition_on(pairs), base)
        if not data.statistics.count[:, -1].any():
            data = data.without_the_trace()
        return Batch(data, mode.position, mode.root, np.full(len(pairs), seed), np.arange(len(pairs)))

    def tree(self, batch: Batch, draws: Sequence[Draws], known: Sequence[str] = ()) -> xr.DataTree:
        """Their draws in ArviZ's layout."""
        method, scored, putative = self.method, self.scored, batch.data.putative[0]
        statistics = (select(batch.data.statistics, number) for number in range(len(draws)))
        sampled = [
            Sampled(own, Layout(s.count, s.size), observed_squares(s), scored.centre, scored.scale)
            for own, s in zip(draws, statistics, strict=True)
        ]
        labels = Labels(method.name, method.comparisons, method.effects, method.types(putative))
        parameters = partial(_for_draws, method.parameters, putative)
        return score_model_tree(sampled, labels, parameters, int(batch.seed[0]), known)

    def _to_condition_on(self, pairs: Sequence[Pairs]) -> Statistics:
        """A batch, in the order of the single pairs. Those of one size are scored together."""
        parts, order = [], []
        for sizes in {pair.sizes for pair in pairs}:
            numbers = [number for number, pair in enumerate(pairs) if pair.sizes == sizes]
            objects = np.array([pairs[number].values[pairs[number].objects[0]] for number in numbers])
            each = np.arange(len(numbers))
            together = Pairs.of(objects[:, : sizes[0]], objects[:, sizes[0] :], each, each)
            labels = np.array([self.method.posterior_labels(*sizes)])
            parts.append(self.scored.with_cases(together, labels, self.scored.panel(None)))
            order += numbers
        return select(stacked(parts), np.argsort(order))

    def log10_marginal(self, pair: Pairs, seed: int) -> tuple[float, float]:
        """The density of the scores among the population and the known set, in the kernel's units; and its error."""
        (known, trace), scored = pair.sizes, self.scored
        data, mode = self.modes(pair, np.array([[0] * known + [-1] * trace]))
        (log_marginal,), (error,) = importance_sample(self.method.target, data, mode, seed)
        objects = len(scored.objects) + known
        return (log_marginal - objects * (objects - 1) / 2 * np.log(scored.scale)) / np.log(
            10
        ), error / np.log(10)

    def modes(self, pairs: Pairs, labels: np.ndarray) -> tuple[ScoreData, Mode]:
        """The data and the mode with the whole population, for each pair under each arrangement of its objects."""
        every = self.scored.panel(None)
        return self._modes(
            self.scored.with_cases(pairs, labels, every), self.method.mode_alone(self.scored, every)
        )

    def _modes(self, statistics: Statistics, base: np.ndarray) -> tuple[ScoreData, Mode]:
        data = self.method.data(statistics)
        return data, find_modes(self.method.target, data, self.method.start(statistics, base))


@partial(jax.jit, static_argnums=0)
def _for_draws(parameters: Callable[..., Parameters], putative: Array, sites: dict[str, Array]) -> Parameters:
    return jax.vmap(partial(parameters, putative))(sites)


def _at_most(sizes: np.ndarray, groups: int) -> np.ndarray:
    """The sizes that sources are cut down to. The likelihood's cost is cubic in their number."""
    distinct = np.unique(sizes)
    if len(distinct) <= groups:
        return distinct
    replicated = sizes[sizes > 1]  # so that a majority of single objects cannot set every size
    return np.union1d(distinct[0], np.quantile(replicated, np.arange(1, groups) / groups, method="lower"))


def propositions(known: int, trace: int) -> np.ndarray:
    """The trace joins the known source, or is a source of its own."""
    return np.repeat([[0, 0], [0, 1]], [known, trace], axis=1)
