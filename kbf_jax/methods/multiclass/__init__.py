"""The model of many classes (Parts II and III), and the calibrated classifier of sets."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kbf_jax.methods.multiclass.model import ClassData, multiclass_model

__all__ = ["ClassData", "multiclass_model"]


def __getattr__(name: str) -> Any:
    """NumPyro is slow to import, and the default classifier does without it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from kbf_jax.methods.multiclass import model

    return getattr(model, name)
