"""`python -m kbf_jax` is the `kbf` command."""

import sys

from kbf_jax.cli import main

sys.exit(main())
