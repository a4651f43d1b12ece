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
from kbf_jax.system.case import Outcome, measured_in, types_met, weigh
from kbf_jax.system.contents import FittedBlock, Reference, narrowed
from kbf_jax.system.filling import filled
from kbf_jax.system.fitted import Fitted
from kbf_jax.system.fitting import fit_system
from kbf_jax.system.grid import Tile, tiles
from kbf_jax.system.population import Population, Prepared
from kbf_jax.system.weighing import Manner
from kbf_jax.validation.interface import Method, Pairs

if TYPE_CHECKING:
    import xarray as xr

_POSTERIOR_MODEL = "population"


@dataclass(frozen=True, eq=False)
class SecondOpinions:
    """On one pair of sets. The posterior and the scores are those of its leading groups, in one block."""

    system: Fitted
    known: Objects
    trace: Objects
    block: FittedBlock
    groups: tuple[Objects, Objects]
    sampler: Sampler
    seed: int
    device: str

    @classmethod
    def on_the_first_pair(
        cls,
        system: Fitted,
        known: Objects,
        trace: Objects,
        outcome: Outcome,
        sampler: Sampler,
        seed: int,
        device: str,
    ) -> SecondOpinions | None:
        """None if no block could weigh it."""
        row, system = int(outcome.leading[0]), system.with_scores(known.scores)
        weighed = [j for j, own in enumerate(outcome.by_block) if own.basis[row] >= 0]
        if not weighed:
            return None
        of_known, of_trace = (
            groups.objects.take(groups.objects.rows[number]).in_blocks()[weighed[0]]
            for groups, number in zip(
                (outcome.known, outcome.trace), divmod(row, len(outcome.trace.owner)), strict=True
            )
        )
        sets = known.take(known.rows[0]), trace.take(trace.rows[0])
        return cls(system, *sets, system.blocks[weighed[0]], (of_known, of_trace), sampler, seed, device)

    @cached_property
    def posterior(self) -> xr.DataTree:
        """That of the system's model if it has one, and otherwise the population model's."""
        with computing(self.device, needs_jax=True):
            draws = None if self._tile.left_out else self._sample(self.block.whole)
            for method in (self.block.method, self._method(_POSTERIOR_MODEL)):
                if draws is None and (method.name == _POSTERIOR_MODEL or self._tile.left_out):
                    columns = self.block.whole.columns
                    draws = self._sample(
                        Reference.of(method, self._others, narrowed(self._others, columns), columns)
                    )
        assert draws is not None
        draws["posterior"].attrs |= {"known": self.known.names[0], "trace": self.trace.names[0]}
        return draws

    @cached_property
    def scores(self) -> CaseScores:
        """Samples of the population's and the pair's kernel scores."""
        block, whole = self.block, self.block.whole
        population = narrowed(whole.effects.removed_from(self._others), whole.columns)
        with computing(self.device, needs_jax=block.method.needs_jax):
            scorer = (block.method.kernel or default_kernel(block.recipe)).fitted(population)
            return case_scores(scorer, population, self._pair(whole), block.recipe)

    @cached_property
    def alternatives(self) -> pd.DataFrame:
        """Every model's value and held-out Cllr."""
        methods = [self._method(name) for name in METHODS]
        with computing(self.device, needs_jax=True):
            table = pd.DataFrame(
                self._value(each) for each in methods if not each.obstacle(self.system.population)
            )
        return table.assign(chosen=table["model"] == self.system.model)

    @cached_property
    def _tile(self) -> Tile:
        known, trace = (self.block.gaps.completed(measured_in(side)[0]) for side in self.groups)
        tile = next(tiles(known.objects, trace.objects, self.block.screen))
        return next(filled(tile, known, trace, self.block.gaps))[0]

    @cached_property
    def _others(self) -> Objects:
        """The population, less any source that holds one of the sets."""
        return self.block.population.without(np.array(sorted(self._tile.left_out), int))

    def _method(self, name: str) -> Method:
        own = self.block.method
        return method_named(name, own.kernel, own.priors, self.system.recipe)

    def _pair(self, reference: Reference) -> Pairs:
        return reference.seen(self._tile.given.without_effects(reference.effects, self._tile.standing))

    def _sample(self, reference: Reference) -> xr.DataTree | None:
        return reference.fit.posterior(self._pair(reference), self.sampler, self.seed)

    def _value(self, method: Method) -> dict[str, Any]:
        """One that fails shows why, and no number."""
        system = self.system
        try:
            if method.name != system.model:
                blocks = tuple(
                    Prepared(own.population, own.whole.columns, own.screen, []) for own in system.blocks
                )
                gaps = tuple(own.gaps for own in system.blocks)
                population = Population(system.population, system.roster, blocks, gaps, system.grouping, [])
                only, _ = types_met(population, self.known, self.trace)
                system = fit_system(population, system.schema, [method], system.recipe, lambda _: only)
            weighed = weigh(system, self.known, self.trace, Manner(self.seed)).sets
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
