"""Tables that go with precomputed scores, and name objects in place of measuring them."""

import unicodedata
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kbf_jax.errors import InputError
from kbf_jax.io import apply, files, limits
from kbf_jax.io.cut import cut
from kbf_jax.io.formats import arrays
from kbf_jax.io.mapping import LABELS
from kbf_jax.io.memory import unpacked
from kbf_jax.io.names import fold, listed
from kbf_jax.io.part import Part
from kbf_jax.io.propose import labels
from kbf_jax.io.reading import Reading
from kbf_jax.io.table import FrameTable, Table
from kbf_jax.preprocess.missing_scores import Scores

_MOST_TITLES = 100


def read_positions(role: str, source: Any, scores: Scores, reading: Reading) -> tuple[list[Part], str | None]:
    """A part whose values are its objects' places in the matrix, and the checksum of its file."""
    name, path, parts = f"the {role} table", files.given_path(source), []
    values, given = unpacked(name, source)
    with files.proposing_for(values, role, reading) as proposal:
        if path and path.suffix.lower() in arrays.ENDINGS:
            with limits.opening(path):
                variables = arrays.read_variables(path)
            sources = variables.pop(reading.options.source_column or "source", None)
            values, given = unpacked(
                name := str(path), (variables.get("object", next(iter(variables.values()), ())), sources)
            )
        if files.given_path(values) or isinstance(values, pd.DataFrame):
            table = files.cells_of(values, proposal)[0]
        else:  # an array holds positions, whatever the objects are called, unless it holds text
            table = FrameTable.of_array(name, values, vector_is_column=True)
            scores = (
                replace(scores, objects=[*map(str, range(len(scores.objects)))])
                if table.typed_columns
                else scores
            )
        if files.given_path(values):
            named = [
                table.lines[i]
                for i in range(len(table))[:_MOST_TITLES]
                if "object" in map(fold, table.cells(i))
            ]
            proposal.settle("first_row", max(proposal.settle("header_rows", tuple(named[:1])) or [0]) + 1)
            table = cut(table, proposal.mapping)
        proposal.find_kind(lambda _: table.header, table.width)
        proposal.take_stated_roles(table)
        proposal.assign([0] * (table.width == 1 and not table.header), "object")
        labels.by_their_names(proposal, "object", "source", *LABELS)
        proposal.assign(proposal.undecided, "ignore", "as neither the object nor its source")
        proposal.finish()
        mapped = apply.Mapped(proposal.table, proposal.mapping, reading)
        if (j := mapped.only("object")) is None or not len(table):
            raise InputError(f"{table.name} needs an 'object' column that names objects of {scores.name}.")
        parts = [Part(table.name, _positions(mapped.table, j, scores), labels=mapped.labels() | given)]
    return parts, proposal.mapping.sha256


def _positions(table: Table, j: int, scores: Scores) -> np.ndarray:
    """(n, 1) the places in the matrix of the objects that a column names."""
    names = table.labels(j)
    place = {unicodedata.normalize("NFC", name): k for k, name in enumerate(scores.objects)}
    found = np.array([place.get(unicodedata.normalize("NFC", name), -1) for name in names])
    if (found < 0).any():
        i = int(found.argmin())
        raise InputError(
            f"{table.where(i, j)}: {scores.name} has no object {names[i]!r}. "
            f"Its objects are {listed(scores.objects, 3)}."
        )
    if (twice := pd.Index(found).duplicated()).any():
        i = int(twice.argmax())
        raise InputError(f"{table.where(i, j)}: the object {names[i]!r} is listed twice.")
    return found.astype(np.int64)[:, None]
