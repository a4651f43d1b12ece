"""A folder with a file or a subfolder for each source."""

import hashlib
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from kbf_jax import progress
from kbf_jax.errors import InputError
from kbf_jax.io import files, limits
from kbf_jax.io.apply import labels_by_pattern
from kbf_jax.io.formats import arrays, workbook
from kbf_jax.io.names import listed, parts_of
from kbf_jax.io.part import Part
from kbf_jax.io.propose.labels import ask_for_sources_in
from kbf_jax.io.propose.proposal import Proposal
from kbf_jax.io.reading import Reading

_OTHERS = re.compile(
    r"\.(csv|tsv|tab|txt|dat|asc|asp|dpt|prn|xy|e?msa|j?dx|jcm|jcamp|sp[acg]?|srs|wdf|jws|[bd]sw|\d+)"
)
"""The endings of text files and instruments' files that are read in a folder. OPUS numbers its files."""


def read_folder(folder: Path, role: str, reading: Reading) -> tuple[list[Part], str]:
    """Its objects, and a checksum of the files read."""
    with limits.opening(folder):
        found = _sources(folder, reading.notes)
    parts, names, digests, values, notes = list[Part](), list[str](), {}, 0, reading.notes
    for name, path in progress.track(found, f"Reading {folder.name}"):
        said = len(notes)
        own, digests[path] = files.read_objects(path, role, reading, needs_sources=False)
        notes[said:] = [
            note.replace(str(path), f"Files in {folder}") for note in notes[said:]
        ]  # to be said once
        sources = {label for part in own for label in part.labels.get("source", ())}
        if len(sources) > 1 and not reading.is_in_doubt:
            raise InputError(
                f"{path} holds several sources, but a folder's file must hold one. Give it by itself."
            )
        parts += own
        names += [name] * len(own)
        if (values := values + sum(part.values.size for part in own)) > limits.MAX_VALUES:
            raise InputError(f"{folder} has more than {limits.MAX_VALUES:,} values, the limit for one table.")
    pattern = _pattern(folder, names, sum(len(part.values) for part in parts), role, reading)
    labels = {"source": np.array(names, object)} | labels_by_pattern(str(folder), names, pattern)
    for k, part in enumerate(parts):
        of_its_name = {key: column[[k] * len(part.values)] for key, column in labels.items()}
        parts[k] = replace(part, labels={**part.labels, **of_its_name})
    return parts, _checksum(folder, digests)


def _pattern(folder: Path, names: list[str], objects: int, role: str, reading: Reading) -> str | None:
    """That of the files' names. It is in the first file's mapping. A case's files need not be named by it."""
    mapping, is_one_object_each = reading.mappings[role][0], len({*names}) == objects > 1
    if is_one_object_each:
        ask_for_sources_in(names, "file_pattern", Proposal(mapping, role, reading))
    if role == "population" or any(parts_of(name, mapping.file_pattern or "") for name in names):
        return mapping.file_pattern
    if is_one_object_each and role in ("known", "trace"):
        reading.notes.append(
            f"Each file in {folder} was taken as a set of its own. If they are objects of one exhibit, put them "
            "together in a subfolder."
        )
    return None


def _checksum(folder: Path, digests: dict[Path, str]) -> str:
    in_order = sorted((path.relative_to(folder) for path in digests), key=lambda path: path.parts)
    lines = "".join(f"{digests[folder / path]}  {path.as_posix()}\n" for path in in_order)
    return hashlib.sha256(lines.encode(errors="replace")).hexdigest()


def _sources(folder: Path, notes: list[str]) -> list[tuple[str, Path]]:
    files, passed, entries = [], [], dict[str, Path]()
    for entry in _visible([*folder.iterdir()], folder):
        inside = [path for path in entry.rglob("*") if not path.is_dir()] if entry.is_dir() else [entry]
        label = entry.name if entry.is_dir() else _unpacked(entry).stem
        for path in _visible(inside, folder):
            ending = _unpacked(path).suffix.lower()
            readable = ending in arrays.ENDINGS | workbook.ENDINGS or _OTHERS.fullmatch(ending)
            if not readable or re.match("(?i)readme|licen[cs]e", path.name):
                passed.append(path.relative_to(folder).as_posix())
            elif (other := entries.setdefault(label, entry)) != entry and not (
                other.suffix[1:] + ending[1:]
            ).isdigit():
                raise InputError(f"{other} and {entry} both name the source {label!r}. Keep one.")
            else:
                files.append((label, path))
    if not files:
        raise InputError(f"{folder} holds no tables or spectra in a format that can be read.")
    if passed:
        notes.append(f"{folder}: passed over {listed(passed)}, as not in a format for tables or spectra.")
    return files


def _visible(paths: list[Path], folder: Path) -> list[Path]:
    """Without hidden files and Excel's lock files. chip2 comes before chip10, as it was measured."""
    named = [(path.relative_to(folder).parts, path) for path in paths]
    named.sort(key=lambda each: ([_with_numbers(name) for name in each[0]], each[0]))
    return [path for names, path in named if not any(n.startswith((".", "~$", "__MACOSX")) for n in names)]


def _with_numbers(name: str) -> list[str | int]:
    return [int(piece) if place % 2 else piece for place, piece in enumerate(re.split(r"([0-9]+)", name))]


def _unpacked(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path
