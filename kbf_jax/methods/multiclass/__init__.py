"""The model of many classes (Parts II and III), and the calibrated classifier that is built on it."""

from kbf_jax.methods.multiclass.model import multiclass_model

__all__ = ["multiclass_model"]
