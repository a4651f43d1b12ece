"""The methods, one a file. Those that weigh known sets against trace sets are listed here."""

from kbf_jax.errors import InputError
from kbf_jax.inference.priors import Priors
from kbf_jax.kernels import Kernel
from kbf_jax.methods.common_source import CommonSource
from kbf_jax.methods.mvkd import Mvkd
from kbf_jax.methods.population import Population
from kbf_jax.methods.profile import Profile
from kbf_jax.methods.score_lr import ScoreLr
from kbf_jax.objects import Objects
from kbf_jax.validation.interface import Method

METHODS: tuple[type[Method], ...] = (Profile, Mvkd, ScoreLr, Population, CommonSource)
MODELS = ("auto", *(method.name for method in METHODS))


def applicable(population: Objects, kernel: Kernel | None, priors: Priors) -> dict[str, Method]:
    """Every method that applies to the data, by name."""
    methods = (kind(kernel, priors) for kind in METHODS)
    return {method.name: method for method in methods if not method.obstacle(population)}


def candidates(model: str, population: Objects, kernel: Kernel | None) -> list[str]:
    """The methods among which `model` chooses, the favourite first. Only `auto` has more than one.

    `auto` leaves out the score models, which cost the most and validate worse, and leaves out MVKD when a
    kernel was asked for, since MVKD would ignore it.
    """
    if model not in MODELS:
        raise InputError(f"Unknown model {model!r}. Choose from {', '.join(MODELS)}.")
    if model == "auto":
        return [Profile.name, ScoreLr.name] if kernel else [Profile.name, Mvkd.name, ScoreLr.name]
    if obstacle := METHODS[MODELS.index(model) - 1]().obstacle(population):
        raise InputError(f"The {model} model does not apply: {obstacle}.")
    return [model]
