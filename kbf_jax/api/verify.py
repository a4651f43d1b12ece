"""Recompute a saved case from what its folder holds, and say what differs."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kbf_jax.api.comparison import CaseOptions, Comparison, weigh_case
from kbf_jax.api.frozen import Frozen
from kbf_jax.api.lists import ListSystem, WeighedList
from kbf_jax.api.system import System, load_system
from kbf_jax.errors import InputError
from kbf_jax.io.load import Dataset
from kbf_jax.io.results.case_files import read_inputs, read_list
from kbf_jax.io.results.output import MANIFEST
from kbf_jax.io.results.store import RECORD, RESULTS, PathLike, read_results, read_table, sha256
from kbf_jax.recipe import METHOD_VERSION

FILES = "files"
"""The entry of a case's record that has the checksums of its files. That of run.json is of all its other entries."""

TOLERANCE = 1e-5
"""In log10. Another processor or library rounds differently."""
# For a score model the raw factor hangs on an optimiser's last step, and the ledger's measures are rounded.
_ROUGH = {"log10_bf_raw", "log10_bf_raw_error", "measure", "limit"}
_ROUGH_TOLERANCE = 0.01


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
    cited = record["system"]
    if cited.get("method_version", 2) != METHOD_VERSION and cited["identity"] != system.about["identity"]:
        other = (
            f"The values cannot be recomputed: kbf_jax {record['versions']['kbf_jax']} weighed this case, by another "
            "version of the method. Install that release to verify it, or weigh its inputs again with this one."
        )
        return Verification([other], system.name, len(table))
    differences = []
    try:
        differences += _system_differences(record, system)
        differences += _input_differences(record, folder)
        again = _weighed_again(folder, record, system, device)
        differences += _value_differences(RESULTS, table, again.table)
        for name, further in again.further_tables.items():
            if FILES in record or (folder / name).exists():  # release 0.2.0 wrote no ledger
                differences += _value_differences(name, read_table(folder / name), further)
        differences = differences or _changed_files(folder, record)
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
    options = CaseOptions.of(record.get("interval_test"), seed=record["seed"], device=device, posterior=False)
    return weigh_case(system, Dataset(tables, [], record["inputs"], objects), options)


def _value_differences(name: str, saved: pd.DataFrame, again: pd.DataFrame) -> list[str]:
    """The first row that differs in each column. The wording of notes is no value, but their presence is."""
    if len(saved) != len(again):
        return [f"The values differ: {name} has {len(saved):,} rows, but the inputs give {len(again):,}."]
    differences = []
    for column in again.columns.drop(["guard", "notes", "reason"], errors="ignore"):
        if column not in saved:
            differences.append(f"A value differs: {name} lacks the column {column}.")
            continue
        if again[column].dtype.kind == "f":
            numbers = pd.to_numeric(saved[column], errors="coerce")
            tolerance = _ROUGH_TOLERANCE if column in _ROUGH else TOLERANCE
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


def checksums(folder: Path, record: dict[str, Any]) -> dict[str, str]:
    """Those of all the files in a case's folder, for its record."""
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): sha256(path) for path in paths} | {RECORD: _digest(record)}


def _digest(record: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps({**record, FILES: None}, sort_keys=True).encode()).hexdigest()


def _changed_files(folder: Path, record: dict[str, Any]) -> list[str]:
    """Any other file of the run, such as its report, that is no longer as it was written."""
    hidden = json.loads((folder / MANIFEST).read_bytes()) if (folder / MANIFEST).is_file() else {}
    if not (listed := {**hidden, **record.get(FILES, {})}):
        return [
            f"The report and the record cannot be checked: the list of their checksums, {MANIFEST}, is missing."
        ]
    found = {name: sha256(folder / name) for name in listed if (folder / name).is_file()}
    found |= {RECORD: _digest(record)} if FILES in record else {}
    return [
        f"A file differs: {name} is missing, or is not as it was written."
        for name, digest in listed.items()
        if found.get(name) != digest
    ]
