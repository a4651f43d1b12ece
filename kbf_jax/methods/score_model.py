"""What the three score models share: their factors and their posteriors, from statistics."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar, NamedTuple

import jax
import numpy as np
import xarray as xr
from jax import Array

from kbf_jax import progress
from kbf_jax.batching import select
from kbf_jax.core.design import Parameters
from kbf_jax.core.statistics import Statistics
from kbf_jax.inference.chains import Batch
from kbf_jax.inference.laplace import Mode, find_modes, highest_mode, importance_sample
from kbf_jax.inference.predictive import Layout, Types, observed_squares
from kbf_jax.inference.prior_scales import PARTS, NewSource
from kbf_jax.inference.sampler import Sampler
from kbf_jax.inference.sampling import Draws, sample_together
from kbf_jax.inference.score_data import ScoreData
from kbf_jax.inference.target import Conditional, Target, prior_draws
from kbf_jax.inference.trees import DIMENSIONS, PRIOR_DRAWS, BySource, Description, Sampled, score_model_tree
from kbf_jax.methods.kernel_choice import choose_on_the_population
from kbf_jax.methods.rough import rough_means, rough_shares
from kbf_jax.methods.score_members import MEMBERS, from_the_scores
from kbf_jax.methods.streaming import ScoredPopulation
from kbf_jax.objects import Objects
from kbf_jax.validation.interface import Fit, Member, Method, Pairs, Raw, soften

_PANEL_SIZES = 2  # each size of source needs a source of the panel
# Beyond either limit a run has no log likelihood by source, which would take far longer than the sampling.
_MOST_POINTWISE = 2**24  # known sets × draws × sources
_MOST_IN_A_MATRIX = 5000  # objects


@dataclass(frozen=True)
class ScoreModel(Method):
    """A model of all the scores, in which the trace joins the known source or is a random source of its own.

    The factor that is calibrated is that of a typical panel of sources; see `kbf_jax.core.panel`. The raw factor
    and the posterior are always those of the whole population.

    Attributes:
        kernel_choice: if the kernel was chosen on the population, its terms in words.
        new_source: the prior of the known source, for a model that learns one.
    """

    kernel_choice: str = field(default="", repr=False)
    new_source: NewSource | None = field(default=None, repr=False, compare=False)

    costly = True
    target: ClassVar[Target]
    comparisons: ClassVar[tuple[str, ...]]
    effects: ClassVar[tuple[str, ...]]
    recorded: ClassVar[tuple[str, ...]] = ("theta", "sigma", "share")  # the sites that a posterior holds
    putative_sites: ClassVar[tuple[str, ...]] = ()  # those that describe the known source alone
    drawn_anew: ClassVar[tuple[str, ...]] = ()  # those that the check of fit takes from their prior

    def settled_on(self, whole: Objects) -> ScoreModel:
        if self.kernel is not None:
            return self
        kernel, in_words = choose_on_the_population(whole, self.recipe)
        return replace(self, kernel=kernel, kernel_choice=in_words)

    def fit(self, population: Objects, whole: Objects) -> ScoreModelFit:
        method = self.settled_on(whole)
        assert method.kernel is not None
        scorer, few = method.kernel.fitted(population), self.panel_sizes(whole)
        sizes = _at_most(whole.sizes, self.recipe.most_source_sizes)
        scored = ScoredPopulation.of(population, scorer, sizes)
        for_panel = scored if len(few) == len(sizes) else ScoredPopulation.of(population, scorer, few)
        cut_down = len(sizes) < len(np.unique(whole.sizes))
        return ScoreModelFit(method, scored, for_panel, method.mode_alone(for_panel), cut_down)

    def panel_sizes(self, whole: Objects) -> np.ndarray:
        """The few sizes to which sources are cut down for the panel."""
        return _at_most(whole.sizes, _PANEL_SIZES)

    def mode_alone(self, scored: ScoredPopulation) -> np.ndarray:
        """The mode given the population alone. There can be several, so the search has several starts."""
        statistics = scored.alone()
        s = select(statistics, 0)
        rough = [self._rough(scored, s, shares) for shares in rough_shares(s, self.effects)]
        starts = np.concatenate([self.start(statistics, point) for point in rough])
        return highest_mode(self.target, self.data(scored, statistics), starts)

    def _rough(self, scored: ScoredPopulation, s: Statistics, shares: np.ndarray) -> np.ndarray:
        """(d,) a point with those shares, and the scores' own means and spreads."""
        rough = {name: np.zeros(shape) for name, shape in self.target.sites}
        rough["shares"], rough["location"] = _stick_breaking(shares), rough_means(s)
        if "coupling" in rough:
            rough["coupling"] += scored.prior_scales(NewSource()).coupling_sign
        error_share = self.rough_error_shares(scored, shares[-1])
        rough["error_variance"] = np.log(scored.variance * error_share)
        return np.concatenate(list(rough.values()), axis=None)

    def rough_error_shares(self, scored: ScoredPopulation, e: float) -> np.ndarray:
        """Within and between sources, about what share of the scores' variance the site `error_variance` is."""
        return np.array([e, e])

    def data(self, scored: ScoredPopulation, statistics: Statistics) -> ScoreData:
        """The model's argument for a batch of statistics, whose last group but one is the putative source."""
        batch, groups = statistics.count.shape
        scales = scored.prior_scales(self.new_source or NewSource())
        shared = np.arange(groups) == groups - 2, self.priors, scales
        return ScoreData(
            statistics, *jax.tree.map(lambda x: np.broadcast_to(x, (batch, *np.shape(x))), shared)
        )

    def start(self, statistics: Statistics, base: np.ndarray) -> np.ndarray:
        """(B, d) starting points for a batch of cases, given the mode `base` of the population alone."""
        return np.tile(base, (len(statistics.count), 1))

    @staticmethod
    @abstractmethod
    def parameters(putative: Array, sites: dict[str, Array]) -> Parameters:
        """The general model's, from the recorded sites."""

    @abstractmethod
    def types(self, putative: np.ndarray) -> Types:
        """The type of comparison within each group, and between each two."""


@dataclass(frozen=True, eq=False)
class ScoreModelFit(Fit):
    method: ScoreModel
    scored: ScoredPopulation
    for_panel: ScoredPopulation  # the same, with fewer sizes of source
    mode_alone: np.ndarray  # given the population alone
    cut_down: bool  # whether `scored` too has fewer sizes of source than the population

    @property
    def notes(self) -> list[str]:
        choice, most = self.method.kernel_choice, self.method.recipe.most_source_sizes
        chosen = bool(choice) * [f"The kernel was chosen on the population, by held-out Cllr: {choice}."]
        return chosen + self.cut_down * [
            f"The population's sources have more than {most} different sizes. For the raw factor and the "
            f"posterior, each was cut down to one of {most}."
        ]

    def under(self, method: ScoreModel) -> ScoreModelFit:
        """Another model of the same scores."""
        return replace(self, method=method, mode_alone=method.mode_alone(self.for_panel))

    @property
    def members(self) -> list[Member]:
        panel = Member("panel", "The score model's factor for a typical panel of the population's sources.")
        return [panel, *MEMBERS]

    def evidence(self, pairs: Pairs) -> np.ndarray:
        """The panel's factor, and the summaries of `kbf_jax.methods.score_members`."""
        scored, recipe, parts = self.for_panel, self.method.recipe, []
        for meeting in scored.meetings(pairs):
            statistics = scored.added(meeting.contact, propositions(*pairs.sizes), scored.panel(recipe.panel))
            log_marginal = self._given_the_population(statistics)
            panel = soften(log_marginal[::2] - log_marginal[1::2], recipe.soften_knee)
            parts.append(np.column_stack([panel, from_the_scores(meeting, pairs.sizes, scored.mate_score)]))
        return np.concatenate(parts)

    def _given_the_population(self, statistics: Statistics) -> np.ndarray:
        """(B,) log marginal likelihoods over the known source's parameters. The others stay at their mode."""
        method = self.method
        target, start = (
            Conditional(method.target, method.putative_sites),
            method.start(statistics, self.mode_alone),
        )
        data = method.data(self.for_panel, statistics)
        return find_modes(target, (data, start), start[:, target.places]).log_marginal

    def raw(self, pairs: Pairs, seed: int) -> Raw:
        data, mode = self.modes(pairs, propositions(*pairs.sizes))
        log_marginal, error = np.array(importance_sample(self.method.target, data, mode, seed)) / np.log(10)
        return Raw(log_marginal[::2] - log_marginal[1::2], np.hypot(error[::2], error[1::2]))

    def posterior(self, pair: Pairs, sampler: Sampler, seed: int) -> xr.DataTree:
        return self.posteriors([pair], [], sampler, seed)

    def posteriors(
        self, pairs: Sequence[Pairs], known: Sequence[str], sampler: Sampler, seed: int
    ) -> xr.DataTree:
        return KnownSets(self, [pair.values[pair.known[0]] for pair in pairs], known).sample(sampler, seed)

    def log10_marginal(self, pair: Pairs, seed: int) -> tuple[float, float]:
        """The density of the scores among the population and the known set, in the kernel's units; and its error."""
        (known, trace), scored = pair.sizes, self.scored
        data, mode = self.modes(pair, np.array([[0] * known + [-1] * trace]))
        (log_marginal,), (error,) = importance_sample(self.method.target, data, mode, seed)
        objects = len(scored.objects) + known
        in_kernel_units = log_marginal - objects * (objects - 1) / 2 * np.log(scored.scale)
        return in_kernel_units / np.log(10), error / np.log(10)

    def modes(self, pairs: Pairs, labels: np.ndarray) -> tuple[ScoreData, Mode]:
        """The data and the mode with the whole population, for each pair under each arrangement of its objects."""
        return self.modes_given(self.scored.with_cases(pairs, labels, self.scored.panel(None)))

    def modes_given(self, statistics: Statistics) -> tuple[ScoreData, Mode]:
        method = self.method
        data = method.data(self.scored, statistics)
        return data, find_modes(method.target, data, method.start(statistics, self.mode_alone))


class KnownSets(NamedTuple):
    """Each known set's (n, p) values, and their names. A posterior is given one set, as in (9.31)."""

    fit: ScoreModelFit
    values: Sequence[np.ndarray]
    names: Sequence[str] = ()

    def sample(self, sampler: Sampler, seed: int) -> xr.DataTree:
        method, batch = self.fit.method, self.to_sample(seed)
        return self.tree(batch, sample_together(method.target, method.recorded, batch, sampler, self.names))

    def to_sample(self, seed: int) -> Batch:
        """The posteriors, each whitened at its mode."""
        progress.report("Finding the posterior's mode")
        data, mode = self.fit.modes_given(self.fit.scored.with_known_sets(self.values))
        count = len(self.values)
        return Batch(
            data.without_the_trace(), mode.position, mode.root, np.full(count, seed), np.arange(count)
        )

    def tree(self, batch: Batch, draws: Sequence[Draws]) -> xr.DataTree:
        """Their draws in ArviZ's layout."""
        method, scored, seed = self.fit.method, self.fit.scored, int(batch.seed[0])
        data = select(batch.data, 0)  # the prior is the same for every known set
        prior = jax.device_get(prior_draws(method.target.model, PRIOR_DRAWS, seed, data))
        labels = {"comparison": method.comparisons, "effect": method.effects, "part": PARTS}
        description = Description(
            model=method.name,
            types=method.types(data.putative),
            dims=DIMENSIONS | {"putative_ratio": ["part"]},
            coords=labels | {"source": scored.objects.names},
            parameters=partial(_for_draws, method.parameters, data.putative),
            prior={name: prior[name] for name in method.recorded},
            centre=scored.centre,
            scale=scored.scale,
            drawn_anew=method.drawn_anew,
            sorted_dims=("effect",),
        )
        pointwise = len(draws) * draws[0].stats["diverging"].size * len(scored.group)
        affordable = pointwise <= _MOST_POINTWISE and len(scored.objects) <= _MOST_IN_A_MATRIX
        sampled = []
        for number, (own, known) in enumerate(zip(draws, self.values, strict=True)):
            s = select(batch.data.statistics, number)
            by_source = partial(self._by_source, known) if affordable else None
            sampled.append(Sampled(own, Layout(s.count, s.size), observed_squares(s), by_source))
        tree = score_model_tree(sampled, description, seed, self.names)
        tree["posterior"].attrs["kernel"] = method.kernel_choice or repr(method.kernel)
        return tree

    def _by_source(self, known: np.ndarray) -> BySource:
        scored = self.fit.scored
        return BySource(*scored.matrix_with(known), np.arange(len(scored.group)))


@partial(jax.jit, static_argnums=0)
def _for_draws(parameters: Callable[..., Parameters], putative: Array, sites: dict[str, Array]) -> Parameters:
    return jax.vmap(lambda own: parameters(putative, own).checked(len(putative)))(sites)


def _stick_breaking(shares: np.ndarray) -> np.ndarray:
    """NumPyro's unconstrained coordinates of a simplex, in NumPy, where there is nothing to compile."""
    rest = np.cumsum(shares[::-1])[::-1][1:]
    return np.log(shares[:-1] / rest * np.arange(len(rest), 0, -1))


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
