"""A kernel or a method of the user's, which a config names as `path.py:Name`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kbf_jax.errors import InputError
from kbf_jax.runner.study import Study, find_in_a_file, names_a_file


@dataclass(frozen=True)
class OwnCode:
    """By name, so that every worker builds its own.

    Attributes:
        key: `kernel` or `model`.
        settings: the arguments of its class.
    """

    key: str
    code: Study
    settings: Mapping[str, Any]

    @classmethod
    def named_by(cls, key: str, value: object, folder: Path) -> "OwnCode | None":
        """None unless the key's value is `path.py:Name`, or a table with that as its `name`."""
        settings = dict(value) if isinstance(value, dict) else {"name": value}
        if not names_a_file(name := settings.pop("name", None)):
            return None
        return cls(key, find_in_a_file(str(name), folder, key), settings)

    def build(self) -> Any:
        """A `Kernel` or a `Method`."""
        from kbf_jax.kernels import Function, Kernel
        from kbf_jax.validation.interface import Method

        found, wanted = self.code.function(), Kernel if self.key == "kernel" else Method
        if wanted is Kernel and not isinstance(found, type) and not self.settings:
            return Function(found)
        if not (isinstance(found, type) and issubclass(found, wanted)):
            also = ", or a function of two vectors, which takes no settings" * (wanted is Kernel)
            raise InputError(
                f"The {self.key} {self.code.name} must be a subclass of {wanted.__name__}{also}."
            )
        try:
            return found(**self.settings)
        except TypeError as error:
            raise InputError(f"The {self.key} {self.code.name} cannot be made: {error}.") from error


def built(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A study's arguments, with the user's code in place of its names.

    A method is given the config's kernel and priors.
    """
    ready = {key: value.build() if isinstance(value, OwnCode) else value for key, value in arguments.items()}
    if isinstance(arguments.get("model"), OwnCode):
        from kbf_jax.inference.priors import Priors
        from kbf_jax.kernels import make_kernel

        given = {"kernel": make_kernel, "priors": lambda table: Priors(**table).checked()}
        ready["model"] = replace(
            ready["model"], **{key: make(ready[key]) for key, make in given.items() if key in ready}
        )
    return ready
