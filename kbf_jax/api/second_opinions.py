"""What the other models make of a case. The reported value uses none of it, so it is computed only on request."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from kbf_jax.device import POSTERIORS_WORTH_A_GPU, computing
from kbf_jax.errors import InputError, KbfError
from kbf_jax.inference.sampler import Sampler
from kbf_jax.io.names import listed
from kbf_jax.methods import METHODS, method_named
from kbf_jax.methods.scored import CaseScores, case_scores, default_kernel
from kbf_jax.objects import Objects
from kbf_jax.system.case import Outcome, measured_in, types_met, weigh
from kbf_jax.system.contents import FittedBlock, Reference, narrowed
from kbf_jax.system.fitted import Fitted
from kbf_jax.system.fitting import fit_system
from kbf_jax.system.grid import Tile, tiles
from kbf_jax.system.population import Population, Prepared
from kbf_jax.system.weighing import Manner
from kbf_jax.validation.folds import MIN_SOURCES
from kbf_jax.validation.interface import Method, Pairs

if TYPE_CHECKING:
    import xarray as xr

_POSTERIOR_MODEL = "specific-source"
_SCORE_MODELS = ("population", "specific-source", "common-source")
_MARGINAL_COLUMNS = ("model", "log10_marginal", "log10_marginal_error", "error")
_MOST_DRAWS = 10_000_000  # over all the posteriors of a run; they then take about 1.5 GB


@dataclass(frozen=True, eq=False)
class SecondOpinions:
    """On each known set with the first trace set. Posteriors and scores are those of leading groups, in one block."""

    system: Fitted
    known: Objects
    trace: Objects
    outcome: Outcome
    place: int  # of that block: the first that could weigh any of those pairs
    sampler: Sampler
    seed: int
    device: str

    @classmethod
    def of(
        cls,
        system: Fitted,
        known: Objects,
        trace: Objects,
        outcome: Outcome,
        sampler: Sampler,
        seed: int,
        device: str,
    ) -> SecondOpinions | None:
        """None if no block could weigh any of those pairs."""
        leading = outcome.leading[:: len(trace.sizes)]
        for place, own in enumerate(outcome.by_block):
            if (own.basis[leading] >= 0).any():
                return cls(
                    system.with_scores(known.scores), known, trace, outcome, place, sampler, seed, device
                )
        return None

    @property
    def block(self) -> FittedBlock:
        return self.system.blocks[self.place]

    @property
    def notes(self) -> list[str]:
        lacking = [name for number, name in enumerate(self.known.names) if number not in self._tiles]
        note = f"There is no posterior for {listed(lacking)}, which could not be weighed" if lacking else ""
        return [note + (f" in the block {self.block.name}." if self.block.name else ".")] if lacking else []

    @cached_property
    def posterior(self) -> xr.DataTree:
        """That of the system's model if it has one, and otherwise the specific-source model's."""
        names = [self.known.names[number] for number in self._tiles]
        if (total := len(names) * self.sampler.chains * self.sampler.draws) > _MOST_DRAWS:
            raise InputError(
                f"The posteriors of {len(names):,} known sets would have {total:,} draws, and the limit is "
                f"{_MOST_DRAWS:,}. Split the known sets, or ask for fewer draws or for no posterior."
            )
        with computing(self.device, worth_a_gpu=len(names) >= POSTERIORS_WORTH_A_GPU):
            for reference in self._candidates():
                pairs = [self._pairs(reference, tile) for tile in self._tiles.values()]
                if (draws := reference.fit.posteriors(pairs, names, self.sampler, self.seed)) is not None:
                    break
        assert draws is not None
        draws["posterior"].attrs["trace"] = self.trace.names[0]
        if "known" not in draws["posterior"].dims:
            draws["posterior"].attrs["known"] = names[0]
        return draws

    @cached_property
    def scores(self) -> CaseScores:
        """Samples of the population's and the first pair's kernel scores."""
        block, whole = self.block, self.block.whole
        population = narrowed(whole.effects.removed_from(self._others), whole.columns)
        with computing(self.device, needs_jax=block.method.needs_jax):
            scorer = (block.method.kernel or default_kernel(block.recipe)).fitted(population)
            return case_scores(scorer, population, self._first_pair(whole), block.recipe)

    @cached_property
    def score_models(self) -> pd.DataFrame:
        """Each score model's marginal likelihood of the scores among the population and the first known set."""
        with computing(self.device):
            table = pd.DataFrame(map(self._marginal_likelihood, _SCORE_MODELS), columns=_MARGINAL_COLUMNS)
        table["log10_behind_best"] = table["log10_marginal"].max() - table["log10_marginal"]
        return table

    @cached_property
    def alternatives(self) -> pd.DataFrame:
        """Every model's value and held-out Cllr."""
        methods = [self._method(name) for name in METHODS]
        with computing(self.device):
            table = pd.DataFrame(
                self._value(each) for each in methods if not each.obstacle(self.system.population)
            )
        return table.assign(chosen=table["model"] == self.system.model)

    @cached_property
    def _tiles(self) -> dict[int, Tile]:
        """By its number, each known set that the block could weigh, with the trace. Neither fills the other's gaps."""
        outcome, gaps = self.outcome, self.block.gaps
        leading = outcome.leading[:: len(self.trace.sizes)]
        found = {}
        for number in np.flatnonzero(outcome.by_block[self.place].basis[leading] >= 0).tolist():
            groups = divmod(leading[number], len(outcome.trace.owner))
            known, trace = (
                gaps.completed(
                    measured_in(self.system.roster.split(own.take(own.rows[group]))[self.place])[0]
                )
                for own, group in zip((outcome.known.objects, outcome.trace.objects), groups, strict=True)
            )
            found[number] = next(tiles(known, trace, self.block.screen))
        return found

    @cached_property
    def _others(self) -> Objects:
        """The population, less every source that holds one of the sets."""
        population = self.block.population
        left_out = sorted(frozenset[int]().union(*(tile.left_out for tile in self._tiles.values())))
        if len(population.sizes) - len(left_out) < MIN_SOURCES:
            raise InputError(
                "The known sets stand in the population, and too few of its sources are left without them. Ask for "
                "the posteriors of fewer sets."
            )
        return population.without(np.array(left_out, int)) if left_out else population

    def _candidates(self) -> Iterator[Reference]:
        """Fits that have seen none of the sets: the system's own model, and then the one that has a posterior."""
        yield self._fitted(self.block.method)
        yield self._fitted(self._method(_POSTERIOR_MODEL))

    def _fitted(self, method: Method) -> Reference:
        block = self.block
        if method.name == block.method.name and self._others is block.population:
            return block.whole
        return Reference.of(
            method, self._others, narrowed(self._others, block.whole.columns), block.whole.columns
        )

    def _method(self, name: str) -> Method:
        own = self.block.method
        return method_named(name, own.kernel, own.priors, self.system.recipe)

    def _pairs(self, reference: Reference, tile: Tile) -> Pairs:
        return reference.seen(tile.given.without_effects(reference.effects, tile.standing))

    def _first_pair(self, reference: Reference) -> Pairs:
        return self._pairs(reference, next(iter(self._tiles.values())))

    def _marginal_likelihood(self, model: str) -> dict[str, Any]:
        from kbf_jax.methods.score_model import ScoreModelFit

        try:
            reference = self._fitted(self._method(model))
            assert isinstance(reference.fit, ScoreModelFit)
            value, error = reference.fit.log10_marginal(self._first_pair(reference), self.seed)
        except KbfError as failure:
            return {"model": model, "error": str(failure)}
        return {"model": model, "log10_marginal": value, "log10_marginal_error": error, "error": ""}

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
