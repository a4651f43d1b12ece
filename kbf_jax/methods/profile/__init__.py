"""The profile model: two-level models of a few views of the objects, which calibration combines.

A score model fails by taking each population source for an independent look at the trace. This one learns
how an object's features, or its scores against the population, move together.
"""

from dataclasses import dataclass, replace

import numpy as np

from kbf_jax.methods.profile.sliding_view import SlidingView, lags_if_it_helps
from kbf_jax.methods.profile.views import DISTANCES, FeatureView, ScoreView
from kbf_jax.objects import Objects
from kbf_jax.preprocess.whitening import dimension
from kbf_jax.schema import SPECTRUM, kind_of
from kbf_jax.validation.interface import Fit, Member, Method, Pairs

# The members of each view: twelve at most in all. Of the line-ups that were tried, these validated best.
# Where curves slide, the three sliding members take the place of the views that follow the heights.
_FOR_FEATURES = {
    "power": ("main", "whole", "broad", "closest", "angle"),
    "power-rank": ("main", "broad", "closest", "local", "angle"),
    DISTANCES: ("main", "local"),
}
_FOR_SPECTRA = {
    "weighted-derivative": ("main", "local", "shape"),
    "derivative-of-root": ("main", "local"),
    "root-derivative": ("broad", "closest", "local", "shape", "angle"),
    DISTANCES: ("broad", "local"),
}
_BESIDE_SLIDING = ("weighted-derivative", "root-derivative")
_FOR_SCORES = ("main", "broad", "closest", "local")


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

    def fit(self, population: Objects, whole: Objects) -> "ProfileFit":
        recipe, k = self.recipe, dimension(whole, self.recipe)
        population = replace(population, kind=kind_of(whole))
        if self.kernel is not None:
            return ProfileFit((ScoreView.fit(self.kernel, _FOR_SCORES, population, k, recipe),))
        line_up = _FOR_SPECTRA if population.kind == SPECTRUM else _FOR_FEATURES
        sliding = []
        if lags := self.settled_on(whole).lags:
            line_up = {step: kinds for step, kinds in line_up.items() if step in _BESIDE_SLIDING}
            sliding.append(SlidingView.fit(lags, population, recipe))
        return ProfileFit(
            (*(FeatureView.fit(*view, population, k, recipe) for view in line_up.items()), *sliding)
        )


@dataclass(frozen=True, eq=False)
class ProfileFit(Fit):
    views: tuple[FeatureView | ScoreView | SlidingView, ...]

    @property
    def notes(self) -> list[str]:
        return [
            f"The population's curves slide along their axis, so the model also compares them at shifts of up to "
            f"{view.lags:,} points."
            for view in self.views
            if isinstance(view, SlidingView)
        ]

    @property
    def members(self) -> list[Member]:
        return [member for view in self.views for member in view.members]

    def evidence(self, pairs: Pairs) -> np.ndarray:
        return np.column_stack([column for view in self.views for column in view(pairs)])
