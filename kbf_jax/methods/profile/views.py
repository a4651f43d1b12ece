"""A view is one way to see the objects, with the members that judge a pair in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kbf_jax.kernels import Kernel
from kbf_jax.kernels.base import finite
from kbf_jax.kernels.profiles import Euclidean, Profiles, fit_profiles, profile_components
from kbf_jax.methods.profile.members import Angle, Broad, Closest, Local, Main, Seen, Shape, Whitened, Whole
from kbf_jax.methods.scored import scores_within
from kbf_jax.objects import Objects
from kbf_jax.preprocess.transforms import PREPROCESSORS, Chain, Transform, root, standardise
from kbf_jax.preprocess.whitening import Damping, Projection, coarse, principal_components
from kbf_jax.recipe import Recipe
from kbf_jax.schema import SPECTRUM
from kbf_jax.validation.interface import Member, Pairs

DISTANCES = "distances"
_VIEWS = {
    "power": ("values", "the values, on a scale that evens out their noise"),
    "power-rank": ("ranks", "the values' ranks in the population"),
    "weighted-derivative": ("slopes", "the spectra's slopes, each point weighted by how well it repeats"),
    "root-derivative": (
        "root_slopes",
        "the square roots of the spectra's slopes, which gives small peaks a say",
    ),
    "derivative-of-root": (
        "slopes_of_roots",
        "the slopes of the spectra's square roots, which evens out their noise",
    ),
    DISTANCES: ("distances", "the objects' distances to the population's objects"),
}
_SENTENCES = {
    "main": "How alike and how rare the sets and their spreads are, in the main patterns of {}.",
    "whole": "How alike and how rare the sets and their spreads are, in all of {}.",
    "broad": "How alike and how rare the sets' means are, in the broadest patterns of {}.",
    "closest": "How close the closest known and trace objects are, in {}.",
    "local": "How much closer the sets are to each other than to the nearest sources, in {}.",
    "angle": "How much more nearly the sets point to one source than to the nearest others, in all of {}.",
    "shape": "How nearly the sets depart from the population's average in one direction, in all of {}.",
}


@dataclass(frozen=True, eq=False)
class Judges:
    """The members of one view, by their kinds, and what they share."""

    projection: Projection
    damping: Damping
    kinds: tuple[str, ...]
    members: tuple[Callable[[Seen, Pairs], np.ndarray], ...]

    @classmethod
    def fit(
        cls,
        kinds: Sequence[str],
        rows: np.ndarray,
        projection: Projection,
        population: Objects,
        k: int,
        recipe: Recipe,
    ) -> "Judges":
        damping = Damping.fit(rows, population, recipe.damped_per_component * k, recipe)
        seen = Seen(rows, projection(rows), damping)
        whitened = Whitened.fit(seen.components, population, recipe)
        few = max(round(k * recipe.broad_share), recipe.least_components)
        fits: dict[str, Callable[[], Callable[[Seen, Pairs], np.ndarray]]] = {
            "main": lambda: Main.fit(whitened, seen, population, recipe),
            "whole": lambda: Whole.fit(seen, population, recipe),
            "broad": lambda: Broad(
                Whitened.fit(seen.components[:, :few], population, recipe), recipe.soften_knee
            ),
            "closest": lambda: Closest.fit(whitened.level, recipe),
            "local": lambda: Local.fit(seen, population, recipe),
            "angle": lambda: Angle.fit(seen, population, recipe),
            "shape": lambda: Shape(recipe.shape_floor),
        }
        return cls(projection, damping, tuple(kinds), tuple(fits[kind]() for kind in kinds))

    def __call__(self, rows: np.ndarray, pairs: Pairs) -> list[np.ndarray]:
        seen = Seen(rows, self.projection(rows), self.damping)
        return [member(seen, pairs) for member in self.members]

    def named(self, view: str, seen_as: str) -> list[Member]:
        return [Member(f"{view}_{kind}", _SENTENCES[kind].format(seen_as)) for kind in self.kinds]


@dataclass(frozen=True, eq=False)
class FeatureView:
    """The features after one step of `kbf_jax.preprocess.transforms`; or their profile of distances."""

    step: str
    transform: Transform
    judges: Judges

    @classmethod
    def fit(
        cls, step: str, kinds: Sequence[str], population: Objects, k: int, recipe: Recipe
    ) -> "FeatureView":
        if step == DISTANCES:
            return cls._of_distances(kinds, population, k, recipe)
        transform = PREPROCESSORS[step](population, recipe)
        rows = transform(population.values)
        return cls(
            step, transform, Judges.fit(kinds, rows, principal_components(rows, k), population, k, recipe)
        )

    @classmethod
    def _of_distances(
        cls, kinds: Sequence[str], population: Objects, k: int, recipe: Recipe
    ) -> "FeatureView":
        """A profile bends with the population, which no straight axis does."""
        first = (root if population.kind == SPECTRUM else standardise)(population, recipe)
        profiles, own, landmarks = fit_profiles(
            Euclidean(), first(population.values), population, recipe.distance_landmarks
        )
        profiles = replace(profiles, landmarks=coarse(profiles.landmarks))
        judges = Judges.fit(kinds, own, profile_components(own, landmarks, k), population, k, recipe)
        return cls(DISTANCES, Chain((first, profiles)), judges)

    def __call__(self, pairs: Pairs) -> list[np.ndarray]:
        return self.judges(self.transform(pairs.values), pairs)

    @property
    def members(self) -> list[Member]:
        return self.judges.named(*_VIEWS[self.step])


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
    judges: Judges
    mate_centre: float
    mate_spread: float
    rivals: int

    @classmethod
    def fit(
        cls, kernel: Kernel, kinds: Sequence[str], population: Objects, k: int, recipe: Recipe
    ) -> "ScoreView":
        scorer = kernel.fitted(population)
        rows = scorer.prepare(population.values)
        profiles, own, landmarks = fit_profiles(scorer.matrix, rows, population, recipe.landmarks)
        judges = Judges.fit(kinds, own, profile_components(own, landmarks, k), population, k, recipe)
        mates = np.column_stack(population.neighbours)
        mates = mates[np.linspace(0, len(mates) - 1, min(len(mates), recipe.sampled_scores)).astype(int)]
        likeness = profiles.likeness(scores_within(scorer, rows, mates)[:, 0, 1])
        centre, spread = float(np.median(likeness)), float(likeness.std()) + 1e-9
        return cls(scorer.prepare, profiles, judges, centre, spread, recipe.rival_scores)

    def __call__(self, pairs: Pairs) -> list[np.ndarray]:
        rows = self.prepare(pairs.values)
        profiles = self.profiles(rows)
        direct = self.profiles.likeness(finite(pairs.between_objects(self.profiles.matrix, rows)))
        mean = direct.mean((1, 2))
        # Measured from the same-source scores, and compressed, a score no longer depends much on its scale.
        compressed = np.arcsinh((direct - self.mate_centre) / self.mate_spread).mean((1, 2))
        best = np.sort(profiles, axis=1)[:, -self.rivals :].mean(1)
        rivals = (best[pairs.known].mean(1)[pairs.first] + best[pairs.trace].mean(1)[pairs.second]) / 2
        return [*self.judges(profiles, pairs), mean, compressed, mean - rivals]

    @property
    def members(self) -> list[Member]:
        return [
            *self.judges.named("profiles", "the objects' scores against the population"),
            Member("score_mean", "The mean score of the known objects with the trace objects."),
            Member(
                "score_compressed", "The same, with scores far from those of true matches counting for less."
            ),
            Member(
                "score_lead", "How far that mean score is ahead of the sets' best scores with the population."
            ),
        ]
