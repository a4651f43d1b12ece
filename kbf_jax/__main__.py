"""`python -m kbf_jax` is the `kbf` command."""

from kbf_jax.cli import script

script()
