"""The profile model: many two-level views of the objects, which calibration combines.

A score model fails by taking each population source for an independent look at the trace. This one learns
how an object's scores against the population move together, by working in their leading eigenvectors.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kbf_jax.kernels import Kernel, Scorer, preprocess
from kbf_jax.kernels.pairwise import distances
from kbf_jax.kernels.profiles import Profiles, finite
from kbf_jax.kernels.twolevel import principal_axes
from kbf_jax.methods.profile.members import Member, feature_members, full_space_members, two_level_members
from kbf_jax.objects import Objects
from kbf_jax.validation.interface import Fit, Method, Pairs

View = Callable[[Pairs], list[np.ndarray]]
_FEW_FEATURES = 64


@dataclass(frozen=True)
class Profile(Method):
    """With features it chooses its own views. With a kernel or a score matrix it uses those scores alone."""

    name = "profile"
    whole_sets = True

    def fit(self, population: Objects, whole: Objects) -> Fit:
        k = preprocess.dimension(whole)
        if self.kernel is not None:
            return _ProfileFit([_score_view(self.kernel, population, k)])
        if preprocess.is_spectral(whole):
            steps = [
                preprocess.standardise,
                preprocess.root,
                preprocess.derivative,
                preprocess.root_derivative,
            ]
        else:
            steps = [preprocess.standardise, preprocess.rank]
            if whole.values[:, preprocess.varying(whole.values)].min() >= 0:
                steps.append(preprocess.root)
        features = int(preprocess.varying(whole.values).sum())
        return _ProfileFit([_feature_view(step(population), population, k, features) for step in steps])


class _ProfileFit(Fit):
    def __init__(self, views: list[View]) -> None:
        self.views = views

    def evidence(self, pairs: Pairs) -> np.ndarray:
        return np.column_stack([column for view in self.views for column in view(pairs)])


def _feature_view(transform: preprocess.Transform, population: Objects, k: int, features: int) -> View:
    """Members on one preprocessing of the features, under the linear kernel and under minus the distance."""
    rows = transform(population.values)
    centre = rows.mean(0)
    rows = rows - centre
    profiles = Profiles(Scorer(np.asarray, distances), population, rows)
    by_distance = _embedded(profiles.reference, profiles.axes(2 * k), population, k, 2 * k)
    del profiles.reference  # the largest array, which scoring does not need
    members = [_embedded(rows, principal_axes(rows, 2 * k), population, k, features)]
    if features <= _FEW_FEATURES:
        members.append(feature_members(rows, population))
    if features > 2 * k:
        members.append(full_space_members(rows, population, 2 * k))

    def view(pairs: Pairs) -> list[np.ndarray]:
        rows = transform(pairs.values) - centre
        return by_distance(profiles(rows), pairs) + [
            column for member in members for column in member(rows, pairs)
        ]

    return view


def _score_view(kernel: Kernel, population: Objects, k: int) -> View:
    """Members on a kernel's profiles, and on the sets' scores with each other.

    A matcher such as a fingerprint system scores all non-mates alike, so that only the latter say anything.
    """
    scorer = kernel.fit(population)
    profiles = Profiles(scorer, population)
    embedded = _embedded(profiles.reference, profiles.axes(2 * k), population, k, 2 * k)
    first, second = population.neighbours
    # Measured from the same-source scores, and compressed, a score no longer depends much on its scale.
    rows, sample = scorer.prepare(population.values), slice(None, None, -(-len(first) // 500))
    mates = profiles.likeness(np.diagonal(scorer.matrix(rows[first[sample]], rows[second[sample]])))
    centre, spread = np.median(mates), mates.std() + 1e-9

    def view(pairs: Pairs) -> list[np.ndarray]:
        rows = scorer.prepare(pairs.values)
        own = profiles(rows)
        direct = profiles.likeness(finite(pairs.between_objects(scorer.matrix, rows)))
        nearest = np.sort(own, axis=1)[:, -5:].mean(1)
        rivals = nearest[pairs.known].mean(1)[pairs.first] + nearest[pairs.trace].mean(1)[pairs.second]
        mean = direct.mean((1, 2))
        return [
            *embedded(own, pairs),
            mean,
            np.arcsinh((direct - centre) / spread).mean((1, 2)),
            mean - rivals / 2,
        ]

    return view


def _embedded(rows: np.ndarray, axes: np.ndarray, population: Objects, k: int, most: int) -> Member:
    """Two-level members in the leading k / 2, k and 2k coordinates, of which there are at most `most`."""
    coordinates = rows @ axes
    sizes = sorted({min(size, most) for size in (k // 2, k, 2 * k)})
    members = [two_level_members(coordinates[:, :size], population, size == min(k, most)) for size in sizes]

    def member(rows: np.ndarray, pairs: Pairs) -> list[np.ndarray]:
        z = rows @ axes
        return [
            column for size, each in zip(sizes, members, strict=True) for column in each(z[:, :size], pairs)
        ]

    return member
