"""What the other models make of a case. The reported value uses none of it, so it is computed only on request."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from kbf_jax.device import computing
from kbf_jax.errors import KbfError
from kbf_jax.inference.sampler import Sampler
from kbf_jax.methods import METHODS, method_named
from kbf_jax.methods.scored import CaseScores, case_scores, default_kernel
from kbf_jax.objects import Objects
from kbf_jax.system.contents import Fitted, Reference, narrowed
from kbf_jax.system.fitting import fit_system
from kbf_jax.system.grid import Block, blocks, case_types
from kbf_jax.system.population import Prepared
from kbf_jax.system.weighing import weigh
from kbf_jax.validation.interface import Method, Pairs

if TYPE_CHECKING:
    import xarray as xr

_POSTERIOR_MODEL = "population"


@dataclass(frozen=True, eq=False)
class SecondOpinions:
    """On one pair of sets."""

    system: Fitted
    known: Objects
    trace: Objects
    sampler: Sampler
    seed: int
    device: str

    @cached_property
    def posterior(self) -> xr.DataTree:
        """That of the system's model if it has one, and otherwise the population model's."""
        with computing(self.device, needs_jax=True):
            draws = None if self._block.left_out else self._sample(self.system.whole)
            for method in (self.system.method, self._method(_POSTERIOR_MODEL)):
                if draws is None and (method.name == _POSTERIOR_MODEL or self._block.left_out):
                    columns = self.system.whole.columns
                    draws = self._sample(
                        Reference.of(method, self._others, narrowed(self._others, columns), columns)
                    )
        assert draws is not None
        draws["posterior"].attrs |= {"known": self.known.names[0], "trace": self.trace.names[0]}
        return draws

    @cached_property
    def scores(self) -> CaseScores:
        """Samples of the population's and the pair's kernel scores."""
        system, whole = self.system, self.system.whole
        population = narrowed(whole.effects.removed_from(self._others), whole.columns)
        with computing(self.device, needs_jax=system.method.needs_jax):
            scorer = (system.method.kernel or default_kernel(system.recipe)).fitted(population)
            return case_scores(scorer, population, self._pair(whole), system.recipe)

    @cached_property
    def alternatives(self) -> pd.DataFrame:
        """Every model's value and held-out Cllr."""
        methods = [self._method(name) for name in METHODS]
        with computing(self.device, needs_jax=True):
            table = pd.DataFrame(
                self._value(each) for each in methods if not each.obstacle(self.system.population)
            )
        return table.assign(chosen=table["model"] == self.system.method.name)

    @cached_property
    def _block(self) -> Block:
        return next(blocks(self.known, self.trace, self.system.screen))

    @cached_property
    def _others(self) -> Objects:
        """The population, less any source that holds one of the sets."""
        return self.system.population.without(np.array(sorted(self._block.left_out), int))

    def _method(self, name: str) -> Method:
        own = self.system.method
        return method_named(name, own.kernel, own.priors, self.system.recipe)

    def _pair(self, reference: Reference) -> Pairs:
        return reference.seen(self._block.given.without_effects(reference.effects, self._block.standing))

    def _sample(self, reference: Reference) -> xr.DataTree | None:
        return reference.fit.posterior(self._pair(reference), self.sampler, self.seed)

    def _value(self, method: Method) -> dict[str, Any]:
        """One that fails shows why, and no number."""
        system = self.system
        try:
            if method.name != system.method.name:
                prepared = Prepared(system.population, system.whole.columns, system.screen, [])
                only = case_types(self.known, self.trace, system.screen)
                system = fit_system(prepared, system.schema, [method], system.recipe, lambda _: only)
            weighed, _ = weigh(system, self.known, self.trace, self.seed)
        except KbfError as error:
            return {"model": method.name, "error": str(error)}
        basis = weighed.basis.item()
        return {
            "model": method.name,
            "log10_bf": weighed.reported.item(),
            "log10_bf_calibrated": weighed.calibrated.item(),
            "log10_bf_raw": weighed.raw.item(),
            "log10_bf_raw_error": weighed.raw_error.item(),
            "cllr": system.validated[basis].performance.figures["cllr"] if basis >= 0 else np.nan,
            "error": "",
        }
