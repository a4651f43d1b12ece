"""The mapping of a table of objects, step by step."""

from kbf_jax.io.mapping import LABELS
from kbf_jax.io.names import fold
from kbf_jax.io.propose import in_columns, in_rows, labels
from kbf_jax.io.propose.dialect import with_decimal_mark
from kbf_jax.io.propose.layout import find_layout
from kbf_jax.io.propose.proposal import Proposal
from kbf_jax.io.propose.stated_units import find_units
from kbf_jax.io.table import Table

_KEPT_BY_A_KIND = ("source_pattern", "file_pattern", "axis_pattern", "merge_labels", "axis_ends")


def find_roles(table: Table, proposal: Proposal, needs_sources: bool) -> None:
    layout = find_layout(table, proposal)
    for key in _KEPT_BY_A_KIND:
        proposal.settle(key, getattr(proposal.kind, key, None))
    if layout != "columns":
        labels.by_their_names(proposal, "source", *LABELS)
    text = labels.text_columns(proposal)
    proposal.assign([j for j in text if fold(table.title(j)) in ("unit", "units")][:1], "unit")
    numeric, text = sorted({*proposal.measured} - {*text}), [j for j in text if j not in proposal.columns]
    proposal.table = with_decimal_mark(table, numeric + proposal.having("axis"), proposal)
    labels.find_rows_without_numbers(numeric, proposal)
    if layout == "columns":
        in_columns.find_objects(text, proposal)
    elif layout == "long":
        in_columns.find_the_value(text, proposal, needs_sources)
    elif layout == "rows":
        in_rows.find_features(text, proposal, needs_sources)
    find_units(proposal)
    proposal.finish()
