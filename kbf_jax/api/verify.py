"""Recompute a saved case from what its folder holds, and say what differs."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kbf_jax.api.compare import Comparison, weigh_case
from kbf_jax.api.fit import System, load_system
from kbf_jax.api.frozen import Frozen
from kbf_jax.api.interval_test import criterion_from
from kbf_jax.api.lists import ListSystem, WeighedList
from kbf_jax.errors import InputError
from kbf_jax.inference.sampler import Sampler
from kbf_jax.io.case_files import read_inputs, read_list
from kbf_jax.io.load import Dataset
from kbf_jax.io.output import MANIFEST
from kbf_jax.io.store import RESULTS, PathLike, read_results, read_table, sha256

TOLERANCE = 1e-5
"""In log10. Another processor or library rounds differently."""
_SAMPLED = {"log10_bf_raw", "log10_bf_raw_error"}  # for a score model these hang on an optimiser's last step
_SAMPLED_TOLERANCE = 0.01


@dataclass(frozen=True)
class Verification:
    """The result of `verify`. It is true if nothing differs.

    Attributes:
        differences: a sentence for each thing that does.
        system: the name of the system that was used.
        pairs: how many pairs the case has.
    """

    differences: list[str]
    system: str
    pairs: int

    def __bool__(self) -> bool:
        return not self.differences


def verify(case: PathLike, system: Frozen | PathLike, *, device: str = "auto") -> Verification:
    """Check a case's system and inputs against its record, and recompute its values.

    Args:
        case: a folder that `kbf compare` or `kbf_jax.save` wrote.
        system: the one that weighed it. For a case that was given a population, fit one on that population.
    """
    folder = Path(case).expanduser()
    system = system if isinstance(system, Frozen) else load_system(system)
    table, record = read_results(folder)
    if record.get("command") != "compare" or "system" not in record:
        raise InputError(
            f"{folder} is not a case that can be verified: it was not written by kbf compare, or was written by "
            "release 0.1.0, which kept neither its inputs nor a system."
        )
    differences = []
    try:
        differences += _system_differences(record, system)
        differences += _input_differences(record, folder)
        again = _weighed_again(folder, record, system, device)
        differences += _value_differences(RESULTS, table, again.table)
        for name, further in again.further_tables.items():
            differences += _value_differences(name, read_table(folder / name), further)
        differences = differences or _changed_files(folder)
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        differences.append(f"The case's files are damaged, or do not fit this system: {error}")
    return Verification(differences, system.name, len(table))


def _system_differences(record: dict[str, Any], system: Frozen) -> list[str]:
    cited = record["system"]
    if cited["identity"] != system.about["identity"]:
        return [
            f"The system differs: the case was weighed by {cited['name']}, and this one is {system.name}."
        ]
    if cited["checksum"] and system.checksum and cited["checksum"] != system.checksum:
        return [
            f"The system's file differs: its checksum is {system.checksum}, but the case records {cited['checksum']}."
        ]
    return []


def _input_differences(record: dict[str, Any], folder: Path) -> list[str]:
    return [
        f"An input differs: {name} "
        + ("is not as the case recorded it." if (folder / name).is_file() else "is missing.")
        for name, digest in record["weighed_inputs"].items()
        if not (folder / name).is_file() or sha256(folder / name) != digest
    ]


def _weighed_again(
    folder: Path, record: dict[str, Any], system: Frozen, device: str
) -> Comparison | WeighedList:
    if isinstance(system, ListSystem):
        return system.compare(read_list(folder, system.fitted.columns))
    assert isinstance(system, System)
    tables, objects = read_inputs(folder, system.fitted.schema, system.fitted.population.scores)
    data, criterion = (
        Dataset(tables, [], record["inputs"], objects),
        criterion_from(record.get("interval_test")),
    )
    return weigh_case(system, data, Sampler(), record["seed"], device, criterion)


def _value_differences(name: str, saved: pd.DataFrame, again: pd.DataFrame) -> list[str]:
    """The first row that differs in each column. The wording of notes is no value, but their presence is."""
    if len(saved) != len(again):
        return [f"The values differ: {name} has {len(saved):,} rows, but the inputs give {len(again):,}."]
    differences = []
    for column in again.columns.drop(["guard", "notes"], errors="ignore"):
        if column not in saved:
            differences.append(f"A value differs: {name} lacks the column {column}.")
            continue
        if again[column].dtype.kind == "f":
            numbers = pd.to_numeric(saved[column], errors="coerce")
            tolerance = _SAMPLED_TOLERANCE if column in _SAMPLED else TOLERANCE
            differs = ~np.isclose(numbers, again[column], rtol=1e-9, atol=tolerance, equal_nan=True)
        else:
            differs = _texts(saved[column]) != _texts(again[column])
        if differs.any():
            row, others = int(differs.argmax()), int(differs.sum()) - 1
            names = again.iloc[row].filter(["known", "trace"])
            pair = " and ".join(map(repr, names)) or f"row {row + 1:,}"
            differences.append(
                f"A value differs: {name} has {column} = {saved[column].iloc[row]} for {pair}, but it is recomputed "
                f"as {again[column].iloc[row]}." + f" So it is for {others:,} more pairs." * bool(others)
            )
    return differences


def _texts(column: pd.Series) -> np.ndarray:
    return np.where(column.isna(), "", column.to_numpy(object)).astype(str)


def _changed_files(folder: Path) -> list[str]:
    """Any other file of the run, such as its report, that is no longer as it was written."""
    if not (folder / MANIFEST).is_file():  # copying a folder can lose its hidden files
        return []
    return [
        f"A file differs: {name} is missing, or is not as it was written."
        for name, digest in json.loads((folder / MANIFEST).read_bytes()).items()
        if not (folder / name).is_file() or sha256(folder / name) != digest
    ]
