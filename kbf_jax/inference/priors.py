"""The priors of the score models."""

import math
from dataclasses import asdict, dataclass

from kbf_jax.errors import InputError


@dataclass(frozen=True)
class Priors:
    """Hyperparameters, for scores standardised by the population's mean and standard deviation.

    Attributes:
        theta_mean, theta_sd: θ is normal.
        sigma_shape, sigma_scale: σ², over the observed variance of its type of score, is inverse-gamma.
        share_concentration: the variance shares are Dirichlet, or beta where there are two.
        putative_theta_sd: θ_kk is normal about θ_PP with this many σ_PP as its deviation; so θ_kP about θ_PP'.
        putative_sigma_shape: σ_kk² / σ_PP² is inverse-gamma with this shape and scale; so σ_kP² / σ_PP'².
            The specific-source model learns that prior from the population, and this is only its first guess.
        small_share_concentration: in that Dirichlet, of the effects d and e. For a distance their shares can be 1e-5.
    """

    theta_mean: float = 0.0
    theta_sd: float = 5.0
    sigma_shape: float = 1.0
    sigma_scale: float = 0.5
    share_concentration: float = 1.5
    putative_theta_sd: float = 1.0
    putative_sigma_shape: float = 3.0
    small_share_concentration: float = 0.3

    def checked(self) -> "Priors":
        """The same priors as floats, or an error that names the one that is out of range."""
        values = asdict(self)
        for name, value in values.items():
            if not isinstance(value, int | float) or not math.isfinite(value):
                raise InputError(f"The prior setting {name} must be a finite number, not {value!r}.")
            if value <= 0 and name != "theta_mean":
                raise InputError(f"The prior setting {name} must be positive, not {value!r}.")
        return Priors(**{name: float(value) for name, value in values.items()})
