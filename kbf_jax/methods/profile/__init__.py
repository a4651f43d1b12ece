"""The profile model: two-level models of a few views of the objects, which calibration combines.

A score model fails by taking each population source for an independent look at the trace. This one learns
how an object's features, or its scores against the population, move together.
"""

from dataclasses import dataclass, replace

import numpy as np

from kbf_jax.methods.profile.sliding_view import STEPS, SlidingView, lags_if_it_helps
from kbf_jax.methods.profile.views import FeatureView, ScoreView
from kbf_jax.objects import Objects
from kbf_jax.preprocess.registration import Registration
from kbf_jax.preprocess.whitening import dimension
from kbf_jax.schema import SPECTRUM, kind_of
from kbf_jax.validation.interface import Fit, Member, Method, Pairs

# Every view has every member: twelve in all.
FEATURE_VIEWS = ("power", "power-rank")
FEATURE_MEMBERS = ("main", "broad", "ratio", "closest", "local", "angle")
SPECTRUM_VIEWS = ("weighted-derivative", "none", "root-unit-length")
SPECTRUM_MEMBERS = ("main", "broad", "ratio", "closest")
_SCORE_MEMBERS = ("main", "broad", "closest", "local")


@dataclass(frozen=True)
class Profile(Method):
    """With features it chooses its own views. With a kernel or a score matrix it uses those scores alone.

    Attributes:
        lags: how far curves may slide, 0 for not at all. By default the population decides.
    """

    lags: int | None = None

    name = "profile"
    whole_sets = True
    borrows = True
    uses_jax = False

    def settled_on(self, whole: Objects) -> "Profile":
        if self.lags is not None:
            return self
        may_slide = self.kernel is None and kind_of(whole) == SPECTRUM
        return replace(self, lags=lags_if_it_helps(whole, self.recipe) if may_slide else 0)

    def fit(self, population: Objects, whole: Objects) -> "ProfileFit | SlidingFit":
        recipe, k = self.recipe, dimension(whole, self.recipe)
        population = replace(population, kind=kind_of(whole))
        if self.kernel is not None:
            return ProfileFit((ScoreView.fit(self.kernel, _SCORE_MEMBERS, population, k, recipe),))
        if lags := self.settled_on(whole).lags:
            registration = Registration.of(population, lags, recipe)
            registered = replace(population, values=registration(population.values))
            views = (FeatureView.fit(SPECTRUM_VIEWS[0], FEATURE_MEMBERS, registered, k, recipe),)
            return SlidingFit(
                registration,
                ProfileFit(views),
                tuple(SlidingView.fit(step, lags, population, recipe) for step in STEPS),
            )
        is_spectrum = population.kind == SPECTRUM
        steps, members = (
            (SPECTRUM_VIEWS, SPECTRUM_MEMBERS) if is_spectrum else (FEATURE_VIEWS, FEATURE_MEMBERS)
        )
        return ProfileFit(tuple(FeatureView.fit(step, members, population, k, recipe) for step in steps))


@dataclass(frozen=True, eq=False)
class ProfileFit(Fit):
    views: tuple[FeatureView | ScoreView, ...]

    @property
    def members(self) -> list[Member]:
        return [member for view in self.views for member in view.members]

    def evidence(self, pairs: Pairs) -> np.ndarray:
        return np.column_stack([column for view in self.views for column in view(pairs)])


@dataclass(frozen=True, eq=False)
class SlidingFit(Fit):
    """For curves that slide. Spectra share their peaks, and can each be lined up with the population's average.

    Striations share nothing but with their own source, and must be slid pair by pair. Calibration finds which it is.
    """

    registration: Registration
    registered: ProfileFit
    views: tuple[SlidingView, ...]

    @property
    def notes(self) -> list[str]:
        lags = self.registration.lags
        return [
            f"The population's curves slide along their axis, so the model shifts them by up to {lags:,} points."
        ]

    @property
    def members(self) -> list[Member]:
        return [*self.registered.members, *(member for view in self.views for member in view.members)]

    def evidence(self, pairs: Pairs) -> np.ndarray:
        lined_up = self.registered.evidence(pairs._replace(values=self.registration(pairs.values)))
        return np.column_stack([lined_up, *(column for view in self.views for column in view(pairs))])
