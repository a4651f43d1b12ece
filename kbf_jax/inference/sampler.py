"""The sampler's settings."""

from dataclasses import dataclass

from kbf_jax.errors import InputError


@dataclass(frozen=True)
class Sampler:
    """Settings of the sampler.

    Attributes:
        draws, warmup: for each chain.
        target_accept: of NUTS.
        vectorise: run the chains of NUTS as one batch. By default they are on a GPU, and run in turn on a CPU.
        algorithm: `nuts`; or `hmc`, which tries HMC with fixed steps first; or `auto`, which is `hmc` for
            the models of `compare` and `nuts` for that of `classify`.
    """

    chains: int = 4
    draws: int = 1000
    warmup: int = 500
    target_accept: float = 0.9
    vectorise: bool | None = None
    algorithm: str = "auto"

    def __post_init__(self) -> None:
        for name, least in (("chains", 2), ("draws", 10), ("warmup", 10)):
            if not isinstance(getattr(self, name), int) or getattr(self, name) < least:
                raise InputError(f"The sampler's {name} must be a whole number of at least {least}.")
        if not isinstance(self.target_accept, float) or not 0 < self.target_accept < 1:
            raise InputError("The sampler's target_accept must lie between 0 and 1.")
        if self.algorithm not in ("auto", "hmc", "nuts"):
            raise InputError(f"The sampler's algorithm must be auto, hmc or nuts, not {self.algorithm!r}.")
