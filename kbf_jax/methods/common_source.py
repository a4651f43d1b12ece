"""Armstrong's common-source model (§2.3.1): do two sets share a source, whichever it is?"""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
import numpyro
from jax import Array

from kbf_jax.core import published
from kbf_jax.core.design import Parameters
from kbf_jax.inference.predictive import Types
from kbf_jax.inference.score_data import ScoreData, observe
from kbf_jax.inference.target import Target
from kbf_jax.methods.score_model import ScoreModel
from kbf_jax.methods.score_priors import sample_shares_and_scales


def common_source_model(data: ScoreData) -> None:
    """Every source is random. It records `theta` and `sigma` within and between sources."""
    share, theta, sigma = sample_shares_and_scales(data, 5)
    sites = {"theta": theta, "sigma": sigma, "share": share}
    for name, value in sites.items():
        numpyro.deterministic(name, value)
    observe(data, CommonSource.parameters(data.putative, sites))  # type: ignore[arg-type]


@dataclass(frozen=True)
class CommonSource(ScoreModel):
    """The common-source kernel Bayes factor (2.8)."""

    name = "common-source"
    comparisons = ("within", "between")
    effects = ("b", "g", "a", "d", "e")
    target = Target(common_source_model, (("shares", (4,)), ("location", (2,)), ("error_variance", (2,))))

    @staticmethod
    def parameters(putative: Array, sites: dict[str, Array]) -> Parameters:
        b, g, a, d, e = sites["share"] / np.array([2, 1, 2, 4, 1])
        return published.common_source(
            len(putative), sites["theta"], sites["sigma"], jnp.array([a, b, d, g, e])
        )

    def types(self, putative: np.ndarray) -> Types:
        return Types.within_and_between(len(putative))
