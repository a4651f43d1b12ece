"""The sampler's settings."""

from dataclasses import dataclass

from kbf_jax.errors import InputError


@dataclass(frozen=True)
class Sampler:
    """Settings of NUTS.

    Attributes:
        draws, warmup: for each chain.
        vectorise: run the chains as one batch. By default they are on a GPU, and run in turn on a CPU.
    """

    chains: int = 4
    draws: int = 1000
    warmup: int = 500
    target_accept: float = 0.9
    vectorise: bool | None = None

    def __post_init__(self) -> None:
        for name, least in (("chains", 2), ("draws", 10), ("warmup", 10)):
            if not isinstance(getattr(self, name), int) or getattr(self, name) < least:
                raise InputError(f"The sampler's {name} must be a whole number of at least {least}.")
        if not isinstance(self.target_accept, float) or not 0 < self.target_accept < 1:
            raise InputError("The sampler's target_accept must lie between 0 and 1.")
