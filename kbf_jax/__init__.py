"""Calibrated kernel Bayes factors for forensic evidence.

Names are imported when first used, since JAX alone takes longer to import than `kbf --help` may.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

if TYPE_CHECKING:
    from kbf_jax.api.baselines import multivar_kernel_lr, score_lr
    from kbf_jax.api.classify import classify
    from kbf_jax.api.compare import compare
    from kbf_jax.api.demo import demo
    from kbf_jax.api.estimator import KernelBayesClassifier
    from kbf_jax.api.fit import fit
    from kbf_jax.api.inspect import inspect
    from kbf_jax.api.outliers import outliers
    from kbf_jax.api.search import search
    from kbf_jax.api.system import System, load_system
    from kbf_jax.api.two_stage import two_stage
    from kbf_jax.api.validate import validate
    from kbf_jax.api.verify import verify
    from kbf_jax.device import use_device
    from kbf_jax.errors import ConvergenceError, DeviceError, InputError, KbfError, MappingError
    from kbf_jax.inference.diagnostics import diagnose
    from kbf_jax.inference.distribution import ScoreNormal
    from kbf_jax.inference.own_model import to_arviz
    from kbf_jax.inference.priors import Priors
    from kbf_jax.inference.sampler import Sampler
    from kbf_jax.inference.score_data import observe
    from kbf_jax.io.downloads.datasets import fetch as data
    from kbf_jax.io.options import ReadOptions
    from kbf_jax.io.results.store import read_results
    from kbf_jax.methods.own_scores import score_data
    from kbf_jax.recipe import Recipe
    from kbf_jax.report.save import save
    from kbf_jax.runner.run import run

_MODULES = {
    "api.baselines": "multivar_kernel_lr score_lr",
    "api.classify": "classify",
    "api.compare": "compare",
    "api.estimator": "KernelBayesClassifier",
    "api.fit": "fit",
    "api.system": "System load_system",
    "api.inspect": "inspect",
    "api.verify": "verify",
    "recipe": "Recipe",
    "api.outliers": "outliers",
    "api.search": "search",
    "api.two_stage": "two_stage",
    "api.validate": "validate",
    "device": "use_device",
    "errors": "ConvergenceError DeviceError InputError KbfError MappingError",
    "inference.diagnostics": "diagnose",
    "inference.distribution": "ScoreNormal",
    "inference.own_model": "to_arviz",
    "inference.score_data": "observe",
    "methods.own_scores": "score_data",
    "inference.sampler": "Sampler",
    "inference.priors": "Priors",
    "io.downloads.datasets": "data",
    "io.options": "ReadOptions",
    "io.results.store": "read_results",
    "report.save": "save",
    "runner.run": "run",
    "api.demo": "demo",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}
__all__ = [
    "ConvergenceError", "DeviceError", "InputError", "KbfError", "KernelBayesClassifier", "MappingError", "Priors",
    "ReadOptions", "Recipe", "Sampler", "ScoreNormal", "System", "classify", "compare", "data", "demo", "diagnose",
    "fit", "inspect", "load_system", "multivar_kernel_lr", "observe", "outliers", "read_results", "run", "save",
    "score_data", "score_lr", "search", "to_arviz", "two_stage", "use_device", "validate", "verify",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'kbf_jax' has no attribute {name!r}")
    return getattr(import_module(f"kbf_jax.{_HOMES[name]}"), "fetch" if name == "data" else name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
