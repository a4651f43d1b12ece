"""The tidy table of all the units' rows, and its means with their standard errors."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from kbf_jax.runner.config import Summary, require_known
from kbf_jax.runner.outcome import Record
from kbf_jax.runner.unit import Unit

STATISTICS = ["quantity", "mean", "standard_error", "repetitions"]
"""The columns of a summary, after those that name its groups."""

_NUMERIC = {"floating", "integer", "mixed-integer-float", "boolean"}


def results_table(finished: Iterable[tuple[Unit, list[Record]]], swept: Sequence[str]) -> pd.DataFrame:
    """Every row, after the swept values, the repetition and the seed that gave it.

    A study's column with one of those names is dropped if it only repeats the runner's, and otherwise gets
    the suffix `_result`.
    """
    labels: list[dict[str, object]] = []
    rows: list[Record] = []
    for unit, own in finished:
        labels += [unit.point.labels | {"repetition": unit.repetition, "seed": unit.seed}] * len(own)
        rows += own
    left = pd.DataFrame(labels, columns=[*swept, "repetition", "seed"])
    right = pd.DataFrame(rows)
    for column in left.columns.intersection(right.columns):
        repeats = left[column].tolist() == right[column].tolist()
        right = right.drop(columns=column) if repeats else right.rename(columns={column: f"{column}_result"})
    return pd.concat([left, right], axis=1)


def summary_table(results: pd.DataFrame, swept: Sequence[str], summary: Summary) -> pd.DataFrame:
    """The mean of each quantity in each group, and its standard error over repetitions.

    The rows of one repetition share their data, so they are averaged first and count as one observation.
    """
    own = [column for column in results.columns if column not in (*swept, "repetition", "seed")]
    numeric = [column for column in own if infer_dtype(results[column], skipna=True) in _NUMERIC]
    values = summary.values or [column for column in numeric if column not in (summary.by or ())]
    text = [column for column in own if column not in numeric and results[column].notna().any()]
    by = text if summary.by is None else summary.by
    groups = list(dict.fromkeys([*swept, *by]))
    names = [f"{name}_group" if name in STATISTICS else name for name in groups]
    if results.empty or not values:
        return pd.DataFrame(columns=[*names, *STATISTICS])
    require_known(by, [*swept, *own], "summary.by names {}, which is no column of the results")
    require_known(values, numeric, "summary.values names {}, which is no numeric column of the results")

    keys = [results[name] for name in groups] or [pd.Series(0, index=results.index)]
    group = results.groupby(keys, sort=False, dropna=False).ngroup()
    labels = results.loc[~group.duplicated(), groups].set_axis(names, axis=1)
    labels.index = pd.Index(group.drop_duplicates())
    each = results[values].astype(float).groupby([group, results["repetition"]]).mean().groupby(level=0)
    with np.errstate(invalid="ignore"):
        mean, error, count = each.mean(), each.sem(), each.count()
    parts = [
        labels.assign(quantity=name, mean=mean[name], standard_error=error[name], repetitions=count[name])
        for name in values
    ]
    return pd.concat(parts).sort_index(kind="stable").reset_index(drop=True)
