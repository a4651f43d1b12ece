"""Tables that go with precomputed scores, and name objects in place of measuring them."""

import unicodedata
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kbf_jax.errors import InputError
from kbf_jax.io import files
from kbf_jax.io.apply import Mapped
from kbf_jax.io.cut import cut
from kbf_jax.io.formats import arrays
from kbf_jax.io.mapping import LABELS
from kbf_jax.io.memory import unpacked
from kbf_jax.io.names import fold, listed
from kbf_jax.io.part import Part
from kbf_jax.io.propose import labels
from kbf_jax.io.propose.proposal import Proposal
from kbf_jax.io.reading import Reading
from kbf_jax.io.table import FrameTable, Table
from kbf_jax.preprocess.missing_scores import Scores

_MOST_TITLES = 100


def read_positions(role: str, source: Any, scores: Scores, reading: Reading) -> tuple[list[Part], str | None]:
    """A part whose values are its objects' places in the matrix, and the checksum of its file."""
    (values, given), parts = unpacked(f"the {role} table", source), []
    with files.proposing_for(values, role, reading) as proposal:
        table = _table(values, given, proposal)
        if (
            not table.header and table.typed_columns
        ):  # an array holds positions, whatever the objects are called
            scores = replace(scores, objects=[*map(str, range(len(scores.objects)))])
        proposal.find_kind(lambda _: table.header, table.width)
        proposal.take_stated_roles(table)
        proposal.assign([0] * (table.width == 1 and not table.header), "object")
        labels.by_their_names(proposal, "object", "source", *LABELS)
        labels.ask_for_alike_labels(proposal.having("source"), proposal)
        proposal.assign(proposal.undecided, "ignore", "as neither the object nor its source")
        proposal.finish()
        mapped = Mapped(proposal.table, proposal.mapping, reading)
        if (j := mapped.only("object")) is None or not len(table):
            raise InputError(f"{table.name} needs an 'object' column that names objects of {scores.name}.")
        parts = [Part(table.name, _positions(mapped.table, j, scores), labels=mapped.labels() | given)]
    return parts, proposal.mapping.sha256


def _table(source: Any, given: dict[str, np.ndarray], proposal: Proposal) -> Table:
    """The header is the first row that names the object column. An array file's sources are added to `given`."""
    name, path = proposal.mapping.file, files.given_path(source)
    if isinstance(source, pd.DataFrame):
        return FrameTable.of(name, source)
    if path is None:
        return FrameTable.of_array(name, source, vector_is_column=True)
    if path.suffix.lower() in arrays.ENDINGS:
        variables = arrays.read_variables(path)
        sources = variables.pop(proposal.reading.options.source_column or "source", None)
        objects, named = unpacked(
            name, (variables.get("object", next(iter(variables.values()), ())), sources)
        )
        given |= named
        return FrameTable.of_array(name, objects, vector_is_column=True)
    cells = files.cells_of(source, proposal)[0]
    header = [
        line for i, line in enumerate(cells.lines[:_MOST_TITLES]) if "object" in map(fold, cells.cells(i))
    ]
    proposal.settle("first_row", max(proposal.settle("header_rows", tuple(header[:1])) or [0]) + 1)
    return cut(cells, proposal.mapping)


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
