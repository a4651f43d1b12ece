"""A view is one way to see the objects, with the members that weigh a pair in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from kbf_jax.kernels import Kernel
from kbf_jax.kernels.base import finite
from kbf_jax.kernels.profiles import Profiles, fit_profiles
from kbf_jax.methods.profile.members import Angle, Broad, Closest, Coordinates, Local, Main, Ratio, Whitened
from kbf_jax.methods.scored import scores_within
from kbf_jax.objects import Objects
from kbf_jax.preprocess.transforms import PREPROCESSORS, Transform
from kbf_jax.preprocess.whitening import LEAST_COMPONENTS, Damping, Projection, principal_components
from kbf_jax.recipe import Recipe
from kbf_jax.validation.interface import Member, Pairs

_VIEWS = {
    "power": ("values", "the values, on a scale that evens out their noise"),
    "power-rank": ("ranks", "the values' ranks in the population"),
    "weighted-derivative": ("slopes", "the spectra's slopes, each point weighted by how well it repeats"),
    "none": ("heights", "the spectra's heights"),
    "root-unit-length": ("shares", "the square roots of the spectra's heights, as shares of their total"),
}
_SENTENCES = {
    "main": "How alike and how rare the sets and their spreads are, in the main patterns of {}.",
    "broad": "How alike and how rare the sets' means are, in the broadest patterns of {}.",
    "ratio": "How small the sets' difference is beside their own scatter, in all of {}.",
    "closest": "How close the closest known and trace objects are, in {}.",
    "local": "How much closer the sets are to each other than to the nearest sources, in {}.",
    "angle": "How much more nearly the sets point to one source than to the nearest others, in all of {}.",
}


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The members of one view, by their kinds, and the coordinates that they share."""

    damping: Damping
    projection: Projection
    kinds: tuple[str, ...]
    members: tuple[Callable[[Coordinates, Pairs], np.ndarray], ...]

    @classmethod
    def fit(
        cls, kinds: Sequence[str], rows: np.ndarray, population: Objects, k: int, recipe: Recipe
    ) -> "Ensemble":
        """The components are those of the damped features, so that they are not spent on noise."""
        damping = Damping.fit(rows, population, k, recipe)
        damped = damping(rows)
        projection = principal_components(damped, k)
        objects = Coordinates(rows, damped, projection(damped))
        whitened = Whitened.fit(objects.components, population, recipe)
        few = objects.components[:, : max(round(k * recipe.broad_share), LEAST_COMPONENTS)]
        fits: dict[str, Callable[[], Callable[[Coordinates, Pairs], np.ndarray]]] = {
            "main": lambda: Main.fit(whitened, objects, population, recipe),
            "broad": lambda: Broad(Whitened.fit(few, population, recipe), recipe.soften_knee),
            "ratio": lambda: Ratio(damping.scatter, recipe.ratio_floor),
            "closest": lambda: Closest.fit(whitened.level, recipe),
            "local": lambda: Local.fit(objects, damping.scatter, population, recipe),
            "angle": lambda: Angle.fit(objects, population, recipe),
        }
        return cls(damping, projection, tuple(kinds), tuple(fits[kind]() for kind in kinds))

    def __call__(self, rows: np.ndarray, pairs: Pairs) -> list[np.ndarray]:
        damped = self.damping(rows)
        objects = Coordinates(rows, damped, self.projection(damped))
        return [member(objects, pairs) for member in self.members]

    def named(self, view: str, seen_as: str) -> list[Member]:
        return [Member(f"{view}_{kind}", _SENTENCES[kind].format(seen_as)) for kind in self.kinds]


@dataclass(frozen=True, eq=False)
class FeatureView:
    """The features after one step of `kbf_jax.preprocess.transforms`."""

    step: str
    transform: Transform
    ensemble: Ensemble

    @classmethod
    def fit(
        cls, step: str, kinds: Sequence[str], population: Objects, k: int, recipe: Recipe
    ) -> "FeatureView":
        transform = PREPROCESSORS[step](population, recipe)
        return cls(step, transform, Ensemble.fit(kinds, transform(population.values), population, k, recipe))

    def __call__(self, pairs: Pairs) -> list[np.ndarray]:
        return self.ensemble(self.transform(pairs.values), pairs)

    @property
    def members(self) -> list[Member]:
        return self.ensemble.named(*_VIEWS[self.step])


@dataclass(frozen=True, eq=False)
class ScoreView:
    """A kernel's profiles, and the sets' scores with each other.

    A matcher such as a fingerprint system scores all non-mates alike, so that only the latter say anything.

    Attributes:
        mate_centre, mate_spread: of same-source scores, on the profiles' scale.
        rivals: how many of an object's best scores with the population count as its rivals'.
    """

    prepare: Transform
    profiles: Profiles
    ensemble: Ensemble
    mate_centre: float
    mate_spread: float
    rivals: int

    @classmethod
    def fit(
        cls, kernel: Kernel, kinds: Sequence[str], population: Objects, k: int, recipe: Recipe
    ) -> "ScoreView":
        scorer = kernel.fitted(population)
        rows = scorer.prepare(population.values)
        profiles, own, _ = fit_profiles(scorer.matrix, rows, population, recipe.landmarks)
        ensemble = Ensemble.fit(kinds, own, population, k, recipe)
        mates = np.column_stack(population.neighbours)
        mates = mates[np.linspace(0, len(mates) - 1, min(len(mates), recipe.sampled_scores)).astype(int)]
        likeness = profiles.likeness(scores_within(scorer, rows, mates)[:, 0, 1])
        centre, spread = float(np.median(likeness)), float(likeness.std()) + 1e-9
        return cls(scorer.prepare, profiles, ensemble, centre, spread, recipe.nearest_sources)

    def __call__(self, pairs: Pairs) -> list[np.ndarray]:
        rows = self.prepare(pairs.values)
        profiles = self.profiles(rows)
        direct = self.profiles.likeness(finite(pairs.between_objects(self.profiles.matrix, rows)))
        mean = direct.mean((1, 2))
        # Measured from the same-source scores, and compressed, a score no longer depends much on its scale.
        compressed = np.arcsinh((direct - self.mate_centre) / self.mate_spread).mean((1, 2))
        best = np.sort(profiles, axis=1)[:, -self.rivals :].mean(1)
        rivals = (best[pairs.known].mean(1)[pairs.first] + best[pairs.trace].mean(1)[pairs.second]) / 2
        return [*self.ensemble(profiles, pairs), mean, compressed, mean - rivals]

    @property
    def members(self) -> list[Member]:
        return [
            *self.ensemble.named("profiles", "the objects' scores against the population"),
            Member("score_mean", "The mean score of the known objects with the trace objects."),
            Member(
                "score_compressed", "The same, with scores far from those of true matches counting for less."
            ),
            Member(
                "score_lead", "How far that mean score is ahead of the sets' best scores with the population."
            ),
        ]
