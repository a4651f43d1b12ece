"""The methods, a file or a folder each. Those that weigh known sets against trace sets are listed here."""

from importlib import import_module

from kbf_jax.errors import InputError
from kbf_jax.inference.priors import Priors
from kbf_jax.kernels import Kernel
from kbf_jax.recipe import Recipe
from kbf_jax.validation.interface import Method

METHODS = {
    "profile": "kbf_jax.methods.profile:Profile",
    "mvkd": "kbf_jax.methods.mvkd:Mvkd",
    "score-lr": "kbf_jax.methods.score_lr:ScoreLr",
    "population": "kbf_jax.methods.population:Population",
    "specific-source": "kbf_jax.methods.specific_source:SpecificSource",
    "common-source": "kbf_jax.methods.common_source:CommonSource",
}
"""Each is imported when it is asked for, since the last three bring NumPyro with them."""
MODELS = ("auto", *METHODS)


def method_named(name: str, kernel: Kernel | None, priors: Priors, recipe: Recipe) -> Method:
    if name not in METHODS:
        raise InputError(f"Unknown model {name!r}. Choose from {', '.join(MODELS)}.")
    module, kind = METHODS[name].split(":")
    return getattr(import_module(module), kind)(kernel, priors, recipe)


def candidates(model: str | Method, kernel: Kernel | None, priors: Priors, recipe: Recipe) -> list[Method]:
    """The methods among which `model` chooses, the favourite first. Only `auto` has more than one.

    `auto` leaves out the score models, which cost the most and validate worse, and leaves out MVKD when a
    kernel was asked for, since MVKD would ignore it.
    """
    if isinstance(model, Method):
        return [model]
    automatic = ["profile", "score-lr"] if kernel else ["profile", "mvkd", "score-lr"]
    return [
        method_named(name, kernel, priors, recipe) for name in (automatic if model == "auto" else [model])
    ]
