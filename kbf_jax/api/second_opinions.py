"""What the other models make of a case. The reported value uses none of it, so it is computed only on request."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from kbf_jax.api.frozen import OfObjects
from kbf_jax.device import POSTERIORS_WORTH_A_GPU, computing
from kbf_jax.errors import InputError, KbfError
from kbf_jax.inference.sampler import Sampler
from kbf_jax.io.names import listed
from kbf_jax.methods import METHODS, method_named
from kbf_jax.methods.scored import CaseScores, case_scores
from kbf_jax.objects import Objects
from kbf_jax.system.batches import Batch, batches
from kbf_jax.system.fitted import Fitted, FittedBlock, ModelFit, narrowed
from kbf_jax.system.over_groups import Outcome
from kbf_jax.system.preparation import prepared
from kbf_jax.system.record import Record
from kbf_jax.system.weighing import weigh
from kbf_jax.validation.folds import MIN_SOURCES
from kbf_jax.validation.interface import Method, Pairs

if TYPE_CHECKING:
    import xarray as xr

    from kbf_jax.methods.score_model import ScoreModel, ScoreModelFit

_POSTERIOR_MODEL = "specific-source"
_SCORE_MODELS = ("population", "specific-source", "common-source")
_MARGINAL_COLUMNS = ("model", "log10_marginal", "log10_marginal_error", "error")
_MOST_DRAWS = 10_000_000  # over all the posteriors of a run; they then take about 1.5 GB


@dataclass(frozen=True, eq=False)
class SecondOpinions:
    """On each known set with the first trace set. Posteriors and scores are those of leading groups, in one block."""

    record: Record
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
        system: OfObjects,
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
                    system.record,
                    system.fitted.with_scores(known.scores),
                    known,
                    trace,
                    outcome,
                    place,
                    sampler,
                    seed,
                    device,
                )
        return None

    @property
    def block(self) -> FittedBlock:
        return self.system.blocks[self.place]

    @property
    def notes(self) -> list[str]:
        lacking = [name for number, name in enumerate(self.known.names) if number not in self._batches]
        note = f"There is no posterior for {listed(lacking)}, which could not be weighed" if lacking else ""
        return [note + (f" in the block {self.block.name}." if self.block.name else ".")] if lacking else []

    @cached_property
    def posterior(self) -> xr.DataTree:
        """That of the system's model if it has one, and otherwise the specific-source model's."""
        names = [self.known.names[number] for number in self._batches]
        if (total := len(names) * self.sampler.chains * self.sampler.draws) > _MOST_DRAWS:
            raise InputError(
                f"The posteriors of {len(names):,} known sets would have {total:,} draws, and the limit is "
                f"{_MOST_DRAWS:,}. Split the known sets, or ask for fewer draws or for no posterior."
            )
        with computing(self.device, worth_a_gpu=len(names) >= POSTERIORS_WORTH_A_GPU):
            fitted = self._fitted(self.block.method)
            pairs = [self._pairs(fitted, batch) for batch in self._batches.values()]
            draws = fitted.fit.posteriors(pairs, names, self.sampler, self.seed)
            if draws is None:
                draws = self._score_model.posteriors(pairs, names, self.sampler, self.seed)
        draws["posterior"].attrs["trace"] = self.trace.names[0]
        if "known" not in draws["posterior"].dims:
            draws["posterior"].attrs["known"] = names[0]
        return draws

    @cached_property
    def scores(self) -> CaseScores:
        """Samples of the population's and the first pair's kernel scores."""
        with computing(self.device):
            scorer, pair = self._score_model.scored.scorer, self._first_pair(self.block.whole)
            return case_scores(scorer, self._narrowed_others, pair, self.system.recipe)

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
    def _batches(self) -> dict[int, Batch]:
        """By its number, each known set that the block could weigh, with the trace. Neither fills the other's gaps."""
        outcome, sides = self.outcome, (("known", self.known), ("trace", self.trace))
        known, trace = (prepared(self.system, sets, role)[1][self.place] for role, sets in sides)
        assert known and trace
        found = {}
        for number, row in enumerate(outcome.leading[:: len(self.trace.sizes)]):
            if outcome.by_block[self.place].basis[row] >= 0:
                one = known.screened[known.number[outcome.groups.first[row]]]
                other = trace.screened[trace.number[outcome.groups.second[row]]]
                found[number] = next(
                    batches([one], [other], (np.zeros(1, int),) * 2, self.block.screen.copies)
                )
        return found

    @cached_property
    def _others(self) -> Objects:
        """The population, less every source that holds one of the sets."""
        population = self.block.population
        left_out = sorted(frozenset[int]().union(*(batch.left_out for batch in self._batches.values())))
        if len(population.sizes) - len(left_out) < MIN_SOURCES:
            raise InputError(
                "The known sets stand in the population, and too few of its sources are left without them. Ask for "
                "the posteriors of fewer sets."
            )
        return population.without(np.array(left_out, int)) if left_out else population

    @cached_property
    def _score_model(self) -> ScoreModelFit:
        """A fit that has seen none of the sets: the system's own model, if that is a score model."""
        own = self.block.method
        return cast(
            "ScoreModelFit",
            self._fitted(own if own.name in _SCORE_MODELS else self._method(_POSTERIOR_MODEL)).fit,
        )

    @property
    def _narrowed_others(self) -> Objects:
        return narrowed(self._others, self.block.whole.columns)

    def _fitted(self, method: Method) -> ModelFit:
        block = self.block
        if method.name == block.method.name and self._others is block.population:
            return block.whole
        others = self._narrowed_others
        return ModelFit(block.whole.columns, method.fit(others, others), method.whole_sets)

    def _method(self, name: str) -> Method:
        """With the kernel that the user gave, and not one that a score model chose."""
        own = self.block.method
        kernel = None if getattr(own, "kernel_choice", "") else own.kernel
        return method_named(name, kernel, own.priors, self.system.recipe)

    def _pairs(self, fitted: ModelFit, batch: Batch) -> Pairs:
        return fitted.narrowed(batch.given)

    def _first_pair(self, fitted: ModelFit) -> Pairs:
        return self._pairs(fitted, next(iter(self._batches.values())))

    def _marginal_likelihood(self, model: str) -> dict[str, Any]:
        try:
            fit = self._score_model
            if model != fit.method.name:
                method = method_named(model, fit.method.kernel, fit.method.priors, self.system.recipe)
                fit = fit.under(cast("ScoreModel", method).settled_on(self._narrowed_others))
            value, error = fit.log10_marginal(self._first_pair(self.block.whole), self.seed)
        except KbfError as failure:
            return {"model": model, "error": str(failure)}
        return {"model": model, "log10_marginal": value, "log10_marginal_error": error, "error": ""}

    def _value(self, method: Method) -> dict[str, Any]:
        """One that fails shows why, and no number."""
        system = self.system
        try:
            if method.name != system.model:
                system, _ = self.record.fit([method])
            weighed = weigh(system, self.known, self.trace, seed=self.seed).sets
        except KbfError as error:
            return {"model": method.name, "error": str(error)}
        basis = weighed.basis.item()
        return {
            "model": method.name,
            "log10_bf": weighed.reported.item(),
            "log10_bf_calibrated": weighed.calibrated.item(),
            "log10_bf_raw": weighed.raw.item(),
            "log10_bf_raw_error": weighed.raw_error.item(),
            "cllr": system.basis(basis).performance.figures["cllr"] if basis >= 0 else np.nan,
            "error": "",
        }
