"""Save a result with its report."""

import json
from pathlib import Path
from typing import Any

from kbf_jax.api.comparison import Comparison
from kbf_jax.api.frozen import SYSTEM, Frozen
from kbf_jax.api.inspect import Inspection
from kbf_jax.api.lists import WeighedList
from kbf_jax.api.result import Result
from kbf_jax.api.verify import FILES, checksums
from kbf_jax.errors import InputError
from kbf_jax.io.results.case_files import write_inputs, write_list
from kbf_jax.io.results.output import mapping_name, output_folder
from kbf_jax.io.results.store import (
    POSTERIOR,
    RECORD,
    RESULTS,
    PathLike,
    sha256,
    write_record,
    write_table,
)
from kbf_jax.report.page import render
from kbf_jax.report.wording import DEFAULT_SCALE, VerbalScale
from kbf_jax.system.store import stored_checksum

REPORT, ALTERNATIVES = "report.html", "alternatives.csv"
CHANGES, SCORE_MODELS = "changes.csv", "score_models.csv"


def save(
    result: Result,
    out: PathLike,
    *,
    overwrite: bool = False,
    scale: VerbalScale | PathLike | None = None,
    command: str | None = None,
) -> Path:
    """Write a result's table, record, posterior and report to a folder: all of them, or none.

    Args:
        result: of `fit`, `compare`, `search`, `validate`, `classify`, `two_stage`, `outliers` or `inspect`.
        overwrite: whether to replace earlier results in `out`.
        scale: a laboratory's verbal scale, or its TOML file.
        command: the command line that made the result, recorded as `command_line`.

    Returns:
        The folder. The report is its report.html.
    """
    if not isinstance(result, Result):
        raise InputError(
            f"save takes one result, such as that of compare or validate, not a {type(result).__name__}."
        )
    if isinstance(result, Frozen):
        result = result.completed()
    if not isinstance(scale, VerbalScale):
        scale = DEFAULT_SCALE if scale is None else VerbalScale.read(scale)
    record = {
        **result.settings,
        "inputs": result.data.inputs,
        "mappings": {role: [each.plain() for each in own] for role, own in result.data.mappings.items()},
        "notes": result.notes,
        "verbal_scale": scale.record(),
    }
    if command is not None:
        record["command_line"] = command
    with output_folder(out, overwrite) as folder:
        write_table(result.table, folder / RESULTS)
        if isinstance(result, Comparison | WeighedList):
            record |= _save_case(result, folder)
        if isinstance(result, Frozen):
            record |= _save_system(result, folder)
        if isinstance(result, Inspection) and result.mapping:
            name = mapping_name(Path(out), result.toml, overwrite, result.settings["read"]["mapping"])
            (folder / name).write_bytes(result.toml.encode())
            record["mapping_file"] = name
        write_record(folder, record)
        if result.sampled is not None:
            result.sampled.to_netcdf(folder / POSTERIOR, engine="h5netcdf")
        record = json.loads((folder / RECORD).read_bytes())
        (folder / REPORT).write_text(render(result, record, scale, folder), encoding="utf-8")
        if isinstance(result, Comparison | WeighedList):
            write_record(folder, record | {FILES: checksums(folder, record)})
    return Path(out)


def _save_case(result: Comparison | WeighedList, folder: Path) -> dict[str, Any]:
    """Write what only a comparison has, and return what its record says of that."""
    for name, table in result.further_tables.items():
        write_table(table, folder / name)
    if isinstance(result, WeighedList):
        inputs = write_list(result.scores, result.system.fitted.columns, folder)
    else:
        inputs = write_inputs(result.data.tables, result.data.objects, result.system.fitted.schema, folder)
        for name, opinion in ((ALTERNATIVES, result.alternatives), (SCORE_MODELS, result.score_models)):
            if opinion is not None:
                write_table(opinion, folder / name)
    return {
        "members": dict(result.system.fitted.members),
        "weighed_inputs": {path.relative_to(folder).as_posix(): sha256(path) for path in inputs},
    }


def _save_system(system: Frozen, folder: Path) -> dict[str, Any]:
    if system.changes is not None:
        write_table(system.changes, folder / CHANGES)
    checksum = stored_checksum(system.save(folder / SYSTEM))
    return {"system": system.citation | {"path": SYSTEM, "checksum": checksum}}
