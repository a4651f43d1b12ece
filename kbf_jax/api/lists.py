"""Fit, weigh and validate on a list of comparisons."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from kbf_jax.api.frozen import Frozen
from kbf_jax.api.modelling import ReadLike, RecipeLike
from kbf_jax.api.result import Result, Validation, recorded
from kbf_jax.api.tables import CROSS_VALIDATION, OUTSIDE, factor_columns, members_table, steps_table
from kbf_jax.comparisons import Comparisons
from kbf_jax.errors import InputError
from kbf_jax.guards.score_range import wild
from kbf_jax.io.case_info import CaseInfoLike, read_case_info
from kbf_jax.io.comparisons import ComparisonsLike, Listed, read_labelled, read_unlabelled
from kbf_jax.io.load import Dataset
from kbf_jax.io.names import listed
from kbf_jax.io.options import ReadOptions
from kbf_jax.recipe import Recipe
from kbf_jax.settings import settings_from
from kbf_jax.system.ledger import Ledger
from kbf_jax.system.listed import MODEL, FittedList, carried_over, fit_list, in_order
from kbf_jax.system.record import plain, recipe_of
from kbf_jax.validation.bounds import elub
from kbf_jax.validation.metrics import cross_entropy
from kbf_jax.validation.performance import Performance

UNNAMED_SOURCES = (
    "The list does not name its sources, so every row was taken to be independent of the others. If rows share a "
    "source, the bounds are too wide and the validation too kind. Add the columns first and second."
)
_LARGEST_RATIO = 300  # in log10; an infinite ratio counts as this
_UNLIKE_A_LOGARITHM = 50
_COLUMNS = (
    "log10_bf", "log10_bf_calibrated", "log10_lower_bound", "log10_upper_bound", "log10_bf_low", "log10_bf_high",
    "bound_reached", "withheld", "guard", "notes",
)  # fmt: skip


@dataclass(frozen=True, kw_only=True, eq=False)
class ListSystem(Frozen):
    """A system that was fitted on a list of comparisons, and weighs such lists.

    Attributes:
        comparisons: the rows that it was fitted on; None if release 0.2.0 fitted it, which did not keep them.
        mappings: by which they were read, as their TOML reads.
    """

    fitted: FittedList = field(repr=False)
    comparisons: Comparisons | None = field(repr=False)
    mappings: tuple[dict[str, Any], ...] = field(default=(), repr=False)

    @classmethod
    def of(
        cls,
        fitted: FittedList,
        notes: list[str],
        settings: dict[str, Any],
        inputs: dict[str, Any],
        **more: Any,
    ) -> "ListSystem":
        bounds = fitted.calibration.map
        table = _figures(MODEL, CROSS_VALIDATION, fitted.performance, bounds.lower, bounds.upper)
        return cls(
            table=table, notes=notes, settings=settings, data=Dataset({}, [], inputs), fitted=fitted, **more
        )

    @property
    def about(self) -> dict[str, str]:
        data = f"a list of comparisons, with the scores {listed(self.fitted.columns)}"
        return {"identity": self.fitted.identity, "model": MODEL, "data": data, "relevant": ""}

    def stored(self) -> tuple[dict[str, Any], FittedList]:
        carried = {} if self.comparisons else {"calibration": plain(replace(self.fitted, recipe=None))}  # type: ignore[arg-type]
        return {
            "comparisons": plain(self.comparisons),
            "mappings": self.mappings,
            "recipe": self.settings["recipe"],
            **carried,
        }, self.fitted

    @classmethod
    def from_stored(cls, entries: Mapping[str, Any], fit: FittedList | None) -> "ListSystem":
        recipe, rows = recipe_of(entries), entries["comparisons"] and Comparisons(**entries["comparisons"])
        fit = fit or (fit_list(rows, recipe) if rows else carried_over(entries["calibration"], recipe))
        kept = {"comparisons": rows, "mappings": entries.get("mappings", ())}
        return cls.of(fit, [], {"recipe": recipe.changes}, entries["inputs"], **kept)

    def compare(
        self, comparisons: ComparisonsLike, *, case_info: CaseInfoLike = None, read: ReadLike = None
    ) -> "WeighedList":
        """Weigh each row of a table that has the system's columns of scores."""
        read, entries = settings_from(ReadOptions, read), read_case_info(case_info)
        given = read_unlabelled(comparisons, read, self.fitted.columns, self.mappings)
        weighed = self.fitted.weigh(given.comparisons.scores)
        columns = factor_columns(weighed)
        own = given.cells.rename(columns=lambda name: f"given_{name}" if name in _COLUMNS else name)
        settings = {"command": "compare", "system": self.citation, "recipe": self.settings["recipe"]}
        inputs = {"population": self.data.inputs["comparisons"], "comparisons": given.origin}
        return WeighedList(
            table=own.assign(**{name: columns[name] for name in _COLUMNS}),  # type: ignore[arg-type]
            notes=[*given.notes, *self.notes],
            settings=settings | recorded(read=read, case_info=entries),
            data=Dataset({}, given.notes, inputs, mappings={"comparisons": [given.mapping]}),
            system=self,
            scores=given.comparisons.scores,
            weighed=weighed,
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class WeighedList(Result):
    """The result of `compare` on a list. `table` has the list's rows in their order, each with its factor.

    Attributes:
        scores: (rows, columns) as they were read.
    """

    system: ListSystem = field(repr=False)
    scores: np.ndarray = field(repr=False)
    weighed: Ledger = field(repr=False)

    @cached_property
    def members(self) -> pd.DataFrame:
        """What each member added to each row's `log10_bf_calibrated`. With `constant`, they sum to it."""
        return members_table([member.name for member in self.system.fitted.members], self.weighed)

    @cached_property
    def steps(self) -> pd.DataFrame:
        """The ledger: each step that moved the value of each `row`, counted from 1."""
        return steps_table(pd.DataFrame({"row": np.arange(len(self.table)) + 1}), self.weighed)

    @property
    def further_tables(self) -> dict[str, pd.DataFrame]:
        return {"members.csv": self.members, "steps.csv": self.steps}


def fit_on_list(comparisons: ComparisonsLike, recipe: RecipeLike, read: ReadLike) -> ListSystem:
    read, recipe = settings_from(ReadOptions, read), settings_from(Recipe, recipe)
    given = read_labelled(comparisons, read)
    usable, notes = _usable(given)
    if len(usable) and (faulty := wild(usable.scores, np.asarray(usable.same), recipe)).any():
        example = ", ".join(f"{score:g}" for score in usable.scores[faulty][0])
        notes.append(
            f"{faulty.sum():,} of the list's rows have a score far from nearly all the others, such as {example}, and "
            "were left out. If such scores are sound, give their logarithms."
        )
        usable = usable.take(~faulty)
    settings = recorded(command="fit", model=MODEL, recipe=recipe.changes, read=read)
    kept = {"comparisons": usable, "mappings": (given.mapping.plain(),)}
    return ListSystem.of(fit_list(usable, recipe), notes, settings, {"comparisons": given.origin}, **kept)


def validate_on_list(
    comparisons: ComparisonsLike, log10_ratios: str | None, recipe: RecipeLike, read: ReadLike
) -> Validation:
    """Cross-validate a system on the scores or, given their column, judge another system's ratios as they stand."""
    if log10_ratios is None:
        system = fit_on_list(comparisons, recipe, read)
        return Validation(
            table=system.table,
            notes=system.notes,
            settings=system.settings | {"command": "validate"},
            data=system.data,
            outcomes={(CROSS_VALIDATION, MODEL): system.fitted.performance.tally},
        )
    read, recipe = settings_from(ReadOptions, read), settings_from(Recipe, recipe)
    given = read_labelled(comparisons, read, only=log10_ratios)
    usable, notes = _usable(given)
    if (np.abs(usable.scores) > _LARGEST_RATIO).any():
        notes.append(
            f"Ratios beyond 10^{_LARGEST_RATIO} either way, and infinite ones, were counted as that."
        )
    if usable.scores.min() >= 0 and usable.scores.max() > _UNLIKE_A_LOGARITHM:
        notes.append(
            f"No value of {log10_ratios!r} is negative. If they are the ratios themselves, give their log10."
        )
    clipped = Comparisons(
        usable.scores.clip(-_LARGEST_RATIO, _LARGEST_RATIO), usable.columns, usable.same, usable.sources
    )
    scores, truth = in_order(clipped)
    ratios = scores[:, 0]
    # The figures are those of the rows, as others quote them. Only the bounds and the intervals count sources.
    performance = Performance.of(ratios, ratios, truth, np.ones(len(ratios)), truth, recipe.resamples)
    lower, upper = elub(ratios, truth.same, truth.weights())
    table = _figures(log10_ratios, OUTSIDE, performance, lower, upper).assign(
        cllr_bounded=cross_entropy(ratios.clip(lower, upper), truth.same),
        beyond_bounds=np.mean((ratios < lower) | (ratios > upper)),
    )
    return Validation(
        table=table,
        notes=notes,
        settings=recorded(command="validate", log10_ratios=log10_ratios, recipe=recipe.changes, read=read),
        data=Dataset(
            {}, given.notes, {"comparisons": given.origin}, mappings={"comparisons": [given.mapping]}
        ),
        outcomes={(OUTSIDE, log10_ratios): performance.tally},
    )


def require_only_a_list(**others: object) -> None:
    """A list has no objects, so the settings that are about objects must not pass unheeded."""
    if given := [name for name, value in others.items() if not _is_unset(value)]:
        raise InputError(f"A list of comparisons cannot go with {', '.join(given)}.")


def _is_unset(value: object) -> bool:
    return value is None or (isinstance(value, str | bool | dict | list) and value in ("auto", False, {}, []))


def _usable(given: Listed) -> tuple[Comparisons, list[str]]:
    """The rows that have all their scores, and notes."""
    comparisons, notes = given.comparisons, list(given.notes)
    scored = ~np.isnan(comparisons.scores).any(1)
    if not scored.all():
        notes.append(
            f"{(~scored).sum():,} of the list's {len(scored):,} rows lack a score, and were left out."
        )
    return comparisons.take(scored), notes + [UNNAMED_SOURCES] * (comparisons.sources is None)


def _figures(model: str, test: str, performance: Performance, lower: float, upper: float) -> pd.DataFrame:
    bounds = {"log10_lower_bound": lower, "log10_upper_bound": upper}
    return pd.DataFrame([{"model": model, **performance.figures, "test": test, **bounds}])
