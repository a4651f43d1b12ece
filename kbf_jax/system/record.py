"""A system's record: all that its fit is made from, and its plain form in a saved system.

docs/systems.md lists the entries. They are the stored format, so a later release may only add to them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from kbf_jax.inference.priors import Priors
from kbf_jax.kernels import KERNELS, Kernel
from kbf_jax.kernels.base import Combination
from kbf_jax.methods import candidates, method_named
from kbf_jax.objects import Block, Objects, Units
from kbf_jax.recipe import Recipe
from kbf_jax.records import field_names, fields_of
from kbf_jax.schema import Schema
from kbf_jax.system.fitted import Fitted
from kbf_jax.system.fitting import fit_system
from kbf_jax.system.population import prepare_for_a_system
from kbf_jax.validation.interface import Method


@dataclass(frozen=True, eq=False)
class Record:
    """Of a system for objects.

    Attributes:
        population: as it was read.
        subgroup: in words, the part of it that says what is rare; empty if all of it does.
    """

    population: Objects
    schema: Schema
    subgroup: str
    model: str | Method
    kernel: Kernel | None
    priors: Priors
    recipe: Recipe

    @property
    def methods(self) -> list[Method]:
        """Those among which the fit chooses."""
        return candidates(self.model, self.kernel, self.priors, self.recipe)

    def fit(self, methods: Sequence[Method] = ()) -> tuple[Fitted, list[str]]:
        """The system, and notes on its population. Other methods may take the place of its own."""
        methods = methods or self.methods
        population = prepare_for_a_system(self.population, self.kernel, self.recipe, methods[0].costly)
        return fit_system(population, self.schema, methods, self.recipe, self.subgroup), population.notes

    def entries(self) -> dict[str, Any]:
        asked, options = self, {}
        if isinstance(self.model, Method):
            shared = {field.name for field in fields(Method)}
            options = {name: value for name, value in vars(self.model).items() if name not in shared}
            asked = Record(
                self.population,
                self.schema,
                "",
                self.model.name,
                self.model.kernel,
                self.model.priors,
                self.model.recipe,
            )
        return {
            "population": plain(self.population),
            "schema": plain(self.schema),
            "subgroup": self.subgroup,
            "model": asked.model,
            "model_options": options,
            "kernel": _plain_kernel(asked.kernel),
            "priors": plain(asked.priors),
            "recipe": asked.recipe.changes,
        }

    @classmethod
    def of(cls, entries: Mapping[str, Any]) -> "Record":
        recipe, priors, model = recipe_of(entries), _known(Priors, entries["priors"]), entries["model"]
        kernel = _kernel_of(entries["kernel"], recipe)
        if entries["model_options"]:
            model = type(method_named(model, kernel, priors, recipe))(
                kernel, priors, recipe, **entries["model_options"]
            )
        population, schema = (
            _with_columns(Objects, entries["population"]),
            _with_columns(Schema, entries["schema"]),
        )
        return cls(population, schema, entries["subgroup"], model, kernel, priors, recipe)


def plain(value: Any) -> Any:
    """Records as dicts of their fields."""
    if (own := fields_of(value)) is not None:
        return {name: plain(item) for name, item in own.items()}
    return tuple(map(plain, value)) if isinstance(value, tuple) else value


def recipe_of(entries: Mapping[str, Any]) -> Recipe:
    """With those of the changed constants that this release still has."""
    return _known(Recipe, entries["recipe"])


def _known(kind: Any, entries: Mapping[str, Any]) -> Any:
    """A record from the entries that it has fields for. Any other field takes its default."""
    return kind(**{name: entries[name] for name in field_names(kind) if name in entries})


def _with_columns(kind: Any, entries: Mapping[str, Any]) -> Any:
    """Objects, a schema or a block, with the units and the blocks in them."""
    blocks = tuple(_with_columns(Block, own) for own in entries.get("blocks", ()))
    return _known(kind, {**entries, "blocks": blocks, "units": _known(Units, entries["units"])})


def _plain_kernel(kernel: Kernel | float | None) -> Any:
    """Its name and its settings. One of the user's own stays as it is, and cannot be saved."""
    if isinstance(kernel, Combination):
        return {"sign": kernel.sign, "left": _plain_kernel(kernel.left), "right": _plain_kernel(kernel.right)}
    if name := next((name for name, kind in KERNELS.items() if type(kernel) is kind), None):
        return {"name": name, **{key: value for key, value in vars(kernel).items() if key != "recipe"}}
    return kernel


def _kernel_of(entries: Any, recipe: Recipe) -> Any:
    if not isinstance(entries, Mapping):
        return entries
    if "sign" in entries:
        return Combination(
            entries["sign"], _kernel_of(entries["left"], recipe), _kernel_of(entries["right"], recipe)
        )
    return _known(KERNELS[entries["name"]], {**entries, "recipe": recipe})
