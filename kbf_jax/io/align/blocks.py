"""Columns that fall into blocks: layers or techniques, each of its own kind and on its own grid.

A column named `block:feature` belongs to that block. A spectrum and named features in one table are two blocks.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from kbf_jax.errors import InputError
from kbf_jax.io.align.columns import align
from kbf_jax.io.align.conversion import SCHEMA, in_one_unit
from kbf_jax.io.axes import SHORTEST_SPECTRUM, as_point, is_grid
from kbf_jax.io.cells import limits_or_none
from kbf_jax.io.names import fold, listed
from kbf_jax.io.options import ReadOptions
from kbf_jax.io.part import Part, joint_units
from kbf_jax.objects import UNSTATED, Block
from kbf_jax.schema import FEATURES, SPECTRUM, Schema

MOST_BLOCKS = 32
_TEMPLATE = "the system's population"

Tables = Mapping[str, list[Part]]


def on_the_same_columns(
    tables: Tables, options: ReadOptions, notes: list[str], schema: Schema | None
) -> dict[str, list[Part]]:
    """All the parts in one unit, with the columns of the schema or, without one, of the first table."""
    first = next(iter(tables.values()))
    if schema is not None:
        names = [block.name for block in schema.blocks]
    else:
        names = [] if options.one_block else _block_names(first[0])
    if not names:
        aligned = _aligned(tables, options, notes, schema)
        _require_an_axis_if_cut([next(iter(aligned.values()))[0]], options)
        return aligned

    pieces = {role: [_pieces(part, names) for part in parts] for role, parts in tables.items()}
    placed: dict[Part, Part] = {}
    blocks = []
    for number, name in enumerate(names):
        having = {
            role: own for role in tables if (own := [each[name] for each in pieces[role] if name in each])
        }
        fixed = schema.blocks[number] if schema else None
        if fixed is not None and not having:
            blocks.append(fixed)
            continue
        model = fixed or next(iter(having.values()))[0]
        # Transmittance is a spectrum's, and says nothing of the features beside it.
        own_options = (
            options if model.axis is not None else replace(options, transmittance=False, absorbance=())
        )
        prefix = "" if name in (FEATURES, SPECTRUM) else f"{name}:"
        done = list(chain(*_aligned(having, own_options, notes, fixed, prefix).values()))
        placed |= dict(zip(chain(*having.values()), done, strict=True))
        units = joint_units(done[: len(next(iter(having.values())))])
        blocks.append(
            fixed or Block(name, done[0].values.shape[1], done[0].features, done[0].axis, None, units)
        )
    _require_an_axis_if_cut(blocks, options)
    return {
        role: [
            _side_by_side(part, {name: placed[piece] for name, piece in own.items()}, tuple(blocks))
            for part, own in zip(parts, pieces[role], strict=True)
        ]
        for role, parts in tables.items()
    }


def _aligned(
    tables: Tables, options: ReadOptions, notes: list[str], fixed: Schema | Block | None, prefix: str = ""
) -> dict[str, list[Part]]:
    """The same for the parts of one block."""
    template = {}
    if fixed is not None:
        template[SCHEMA] = [
            Part(
                _TEMPLATE,
                np.empty((0, fixed.width)),
                features=fixed.features,
                axis=fixed.axis,
                units=fixed.units,
            )
        ]
    reference, *others = in_one_unit({**template, **tables}, options, notes).values()
    aligned = iter(align(reference, list(chain(*others)), options, notes, prefix)[len(template) :])
    return {role: list(islice(aligned, len(parts))) for role, parts in tables.items()}


def _require_an_axis_if_cut(blocks: Sequence[Block | Part], options: ReadOptions) -> None:
    if options.axis_range and all(block.axis is None for block in blocks):
        raise InputError("--axis-range needs spectra whose columns are named by wavenumbers or wavelengths.")


def _block_names(part: Part) -> list[str]:
    """Those that a population's columns make, in order; none if they are all of a piece."""
    if part.blocks:
        return [block.name for block in part.blocks]
    prefixes = [_prefix(feature) for feature in part.features]
    named = [fold(prefix) for prefix in prefixes if prefix]
    if len(set(named)) == len(named):  # such as the ratios Mg:Ca and Sr:Ca
        prefixes = [""] * len(prefixes)
    points = [as_point(name) for name, prefix in zip(part.features, prefixes, strict=True) if not prefix]
    axis = np.array([point for point in points if point is not None])
    has_spectrum = len(axis) >= SHORTEST_SPECTRUM and (is_grid(axis) or np.ptp(axis) == len(axis) - 1)
    names: dict[str, str] = {}
    for feature, prefix in zip(part.features, prefixes, strict=True):
        name = prefix or (SPECTRUM if has_spectrum and as_point(feature) is not None else FEATURES)
        names.setdefault(fold(name), name)
    if len(names) > MOST_BLOCKS:
        raise InputError(
            f"The columns of {part.name} name {len(names):,} blocks, and the limit is {MOST_BLOCKS}. If the colons "
            "in their names mean something else, give --one-block."
        )
    return list(names.values()) if len(names) > 1 or any(prefixes) else []


def _prefix(feature: str) -> str:
    """A number before a colon is a time or a chain length, and no block."""
    prefix, _, rest = (text.strip() for text in feature.partition(":"))
    return prefix if rest and as_point(prefix) is None else ""


def _pieces(part: Part, names: Sequence[str]) -> dict[str, Part]:
    """A part's columns, by the population's block. It may lack some of them."""
    if part.blocks:
        ends = np.cumsum([block.width for block in part.blocks])
        whole = replace(part, blocks=())
        return {
            name: replace(
                whole.columns(np.arange(end - width, end)), features=features, axis=axis, units=units
            )
            for (name, width, features, axis, _, units), end in zip(part.blocks, ends, strict=True)
        }
    known = {fold(name): name for name in names}
    if not part.features and part.axis is not None and SPECTRUM in known:
        return {known[SPECTRUM]: part}
    if not part.features:
        raise InputError(f"The columns of {part.name} need names that tell their blocks: {listed(names)}.")
    columns: dict[str, dict[int, str]] = {}
    for j, feature in enumerate(part.features):
        if fold(prefix := _prefix(feature)) in known:
            key, feature = fold(prefix), feature.partition(":")[2].strip()
        else:
            key = SPECTRUM if SPECTRUM in known and as_point(feature) is not None else FEATURES
        if key not in known:
            raise InputError(
                f"{part.name}, column {feature!r}, is in none of the population's blocks: {listed(names)}. Name it "
                f"as block:feature, or give --exclude {feature!r}."
            )
        columns.setdefault(known[key], {})[j] = feature
    bare = replace(part, features=(), axis=None)
    pieces = {name: bare.columns(list(own)).named(list(own.values())) for name, own in columns.items()}
    return {
        name: replace(piece, units=UNSTATED) if piece.axis is None else piece
        for name, piece in pieces.items()
    }


def _side_by_side(part: Part, pieces: Mapping[str, Part], blocks: tuple[Block, ...]) -> Part:
    """A block that the part lacks is left empty. So is one of which a row has no number at all."""
    values, limits = np.full((2, len(part.values), sum(block.width for block in blocks)), np.nan)
    features: list[str] = []
    for block in blocks:
        if (piece := pieces.get(block.name)) is not None:
            columns = slice(len(features), len(features) + block.width)
            values[:, columns] = piece.values
            if piece.limits is not None:
                is_blank = np.isinf(piece.limits).all(1, keepdims=True) & (block.width > 1)
                limits[:, columns] = np.where(is_blank, np.nan, piece.limits)
        features += [f"{block.name}:{name}" for name in block.features or range(1, block.width + 1)]
    return replace(
        part, values=values, limits=limits_or_none(limits), features=tuple(features), axis=None, blocks=blocks
    )
