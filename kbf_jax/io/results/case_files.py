"""A case's inputs as they were weighed, kept in its folder so that its values can be recomputed."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from kbf_jax.io.cells import limits_or_none
from kbf_jax.io.part import labels_of
from kbf_jax.io.results.store import escape, unescape, write_table
from kbf_jax.objects import Objects
from kbf_jax.schema import SCORES, Schema

FOLDER = "inputs"
ROLES = ("known", "trace")
_LIST = "comparisons.csv"
_BELOW = "<"  # and the limit, which is inf where none was stated


def write_inputs(
    sets: Mapping[str, Objects], objects: Sequence[str], schema: Schema, folder: Path
) -> list[Path]:
    """A table for each role. With a score matrix, its cells are each object's scores against all of `objects`."""
    (folder / FOLDER).mkdir()
    paths = [folder / FOLDER / f"{role}.csv" for role in ROLES]
    for role, path in zip(ROLES, paths, strict=True):
        table = sets[role]
        labels = labels_of(table)
        names: Sequence[str] = schema.features or [f"feature {j + 1}" for j in range(schema.width)]
        values = table.values
        if table.scores is not None:
            labels["object"] = np.array(objects)[values[:, 0]]
            names, values = objects, table.scores[values[:, 0]]
        cells = values.tolist()
        if table.limits is not None:
            for i, j in np.argwhere(~np.isnan(table.limits)).tolist():
                cells[i][j] = f"{_BELOW}{table.limits[i, j].item()}"
        text = {name: column.tolist() for name, column in labels.items()}
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(map(escape, [*text, *names]))
            for *words, numbers in zip(*text.values(), cells, strict=True):
                writer.writerow([*map(escape, words), *numbers])
    return paths


def write_list(scores: np.ndarray, columns: Sequence[str], folder: Path) -> list[Path]:
    """The scores of a list of comparisons, numbered by their rows so that one without any is no blank line."""
    (folder / FOLDER).mkdir()
    write_table(pd.DataFrame(scores, columns=list(columns)).reset_index(names=""), folder / FOLDER / _LIST)
    return [folder / FOLDER / _LIST]


def read_list(folder: Path, columns: Sequence[str]) -> pd.DataFrame:
    """What `write_list` wrote."""
    cells = pd.read_csv(folder / FOLDER / _LIST, dtype=str, index_col=0).to_numpy(float)
    return pd.DataFrame(cells, columns=list(columns))


def read_inputs(
    folder: Path, schema: Schema, own_scores: np.ndarray | None
) -> tuple[dict[str, Objects], list[str]]:
    """What `write_inputs` wrote, and the names of its columns. `own_scores` are the population's."""
    cells = {
        role: pd.read_csv(folder / FOLDER / f"{role}.csv", dtype=str, keep_default_na=False, header=None)
        for role in ROLES
    }
    labels, numbers, limits = {}, {}, {}
    for role, table in cells.items():
        header, body = [unescape(name) for name in table.iloc[0]], table.to_numpy(str)[1:]
        start = header.index("object") + 1 if schema.kind == SCORES else len(header) - schema.width
        labels[role] = {header[j]: np.array([unescape(cell) for cell in body[:, j]]) for j in range(start)}
        below, columns = np.strings.startswith(body[:, start:], _BELOW), header[start:]
        stated = np.strings.lstrip(body[:, start:], _BELOW).astype(float)
        numbers[role], limits[role] = (
            np.where(below, np.nan, stated),
            limits_or_none(np.where(below, stated, np.nan)),
        )

    matrix = None
    if own_scores is not None:
        position = {name: i for i, name in enumerate(columns)}
        matrix = np.full((len(columns), len(columns)), np.nan)
        for role in ROLES:
            rows = np.array([position[name] for name in labels[role]["object"]])
            matrix[rows], matrix[:, rows] = numbers[role], numbers[role].T
            numbers[role] = rows[:, None]
        matrix[: len(own_scores), : len(own_scores)] = own_scores
    tables = {
        role: Objects(
            numbers[role],
            text["source"],
            schema.features,
            schema.axis,
            matrix,
            schema.kind,
            text.get("session"),
            text.get("condition"),
            text.get("fragment"),
            limits[role],
            blocks=schema.blocks,
        )
        for role, text in labels.items()
    }
    return tables, columns
