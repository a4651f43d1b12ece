"""Save a result with its report."""

import json
from pathlib import Path

from kbf_jax.api.result import Result
from kbf_jax.errors import InputError
from kbf_jax.io.store import RECORD, RESULTS, PathLike, output_folder, write_record, write_table
from kbf_jax.report.page import render
from kbf_jax.report.wording import DEFAULT_SCALE, VerbalScale

REPORT, POSTERIOR, ALTERNATIVES = "report.html", "posterior.nc", "alternatives.csv"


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
        result: of `compare`, `validate`, `classify`, `two_stage` or `outliers`.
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
    if not isinstance(scale, VerbalScale):
        scale = DEFAULT_SCALE if scale is None else VerbalScale.read(scale)
    record = {
        **result.settings,
        "inputs": result.data.inputs,
        "notes": result.notes,
        "verbal_scale": scale.record(),
    }
    if command is not None:
        record["command_line"] = command
    with output_folder(out, overwrite) as folder:
        write_table(result.table, folder / RESULTS)
        write_record(folder, record)
        if result.posterior is not None:
            result.posterior.to_netcdf(folder / POSTERIOR, engine="h5netcdf")
        if (alternatives := getattr(result, "alternatives", None)) is not None:
            write_table(alternatives, folder / ALTERNATIVES)
        page = render(result, json.loads((folder / RECORD).read_bytes()), scale, folder)
        (folder / REPORT).write_text(page, encoding="utf-8")
    return Path(out)
