"""Running a config from start to end."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from kbf_jax import progress
from kbf_jax.errors import InputError
from kbf_jax.io.results.output import claimed, writing
from kbf_jax.io.results.store import write_record
from kbf_jax.runner import builtin
from kbf_jax.runner.arguments import Signature, study_arguments
from kbf_jax.runner.config import Config, Summary, read_config
from kbf_jax.runner.folder import Inputs, RunFolder, fingerprint
from kbf_jax.runner.grid import Point, grid_points
from kbf_jax.runner.outcome import png, release
from kbf_jax.runner.own_code import OwnCode
from kbf_jax.runner.study import Study, find_study
from kbf_jax.runner.tables import results_table, summary_table
from kbf_jax.runner.unit import Unit, file_name
from kbf_jax.runner.workers import performing


def run(
    config: str | Path,
    out: str | Path,
    *,
    repetitions: int | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    device: str | None = None,
) -> pd.DataFrame:
    """Run the study that a TOML file describes, or finish a run of it that was cut short.

    Args:
        config: the file.
        out: a folder that is new, empty, or holds an earlier run of the same config. Its swept values may differ.
        repetitions, jobs, cluster, device: replace the file's keys of those names.

    Returns:
        The table that is written to `results.csv`.
    """
    path, out = Path(config), Path(out).resolve()
    resolved = read_config(path, repetitions=repetitions, jobs=jobs, cluster=cluster, device=device)
    home = path.resolve().parent
    study = find_study(resolved.study, home)
    signature = Signature(study.function(), repr(study.name))
    plan = [(point, study_arguments(point, home, signature)) for point in grid_points(resolved)]
    code = [study, *(each.code for _, given in plan for each in given.values() if isinstance(each, OwnCode))]

    inputs = Inputs(dict(_data_paths(plan)), out)
    identity, swept = fingerprint(resolved, code, inputs), list(plan[0][0].values)
    with claimed(out):
        folder = RunFolder(out, identity)
        points = folder.numbered([point for point, _ in plan])
        units = [
            Unit(resolved, study, point, repetition, arguments, signature.offered)
            for point, (_, arguments) in zip(points, plan, strict=True)
            for repetition in range(1, resolved.repetitions + 1)
        ]
        _record(folder, resolved, path, inputs)
        _complete(folder, units, resolved, inputs)
        results = results_table(((unit, folder.rows(unit.key)) for unit in units), swept)
        folder.write_table("results.csv", results)
        _summarise(folder, results, swept, resolved, study)
    return results


def _data_paths(plan: Sequence[tuple[Point, Mapping[str, Any]]]) -> Iterator[tuple[str, Path]]:
    """Each data file or folder, as the config writes it and as it was found."""
    for point, arguments in plan:
        for key, written in point.sections["data"].items():
            found = arguments.get(key)
            if key == "mapping" and isinstance(written, str):
                yield written, Path(arguments["read"].mapping)
            elif isinstance(found, Path):
                yield written, found
            elif isinstance(found, list) and key not in point.sections["settings"]:
                yield from zip(written, found, strict=True)


def _record(folder: RunFolder, config: Config, path: Path, inputs: Inputs) -> None:
    folder.write("config.json", config.model_dump_json(indent=1).encode())
    record = {
        "command": "run",
        "config": str(path.resolve()),
        "seed": config.seed,
        "data": {name: str(found) for name, found in inputs.files.items()},
    }
    with writing(folder.path):
        write_record(folder.path, record)


def _complete(folder: RunFolder, units: Sequence[Unit], config: Config, inputs: Inputs) -> None:
    """Run and store the units that the folder lacks."""
    stored = folder.finished()
    pending = [unit for unit in units if unit.key not in stored]
    step, done = f"Running {units[0].study.name}", len(units) - len(pending)
    progress.report(step, done, len(units))
    if not pending:
        return
    with performing(pending, config) as finished:
        for count, unit in enumerate(finished, start=done + 1):
            inputs.require_unchanged()
            folder.store(unit)
            progress.report(step, count, len(units))


def _summarise(
    folder: RunFolder, results: pd.DataFrame, swept: Sequence[str], config: Config, study: Study
) -> None:
    from matplotlib.figure import Figure

    from kbf_jax.runner.plot import summary_figure

    usual = builtin.SUMMARIES.get(config.study, Summary())
    summary = summary_table(
        results, swept, usual.model_copy(update=config.summary.model_dump(exclude_none=True))
    )
    folder.write_table("summary.csv", summary)

    summariser = study.summariser()
    if summariser is None:
        if not summary.empty:
            folder.write("figures/summary.png", png(summary_figure(summary, swept)))
        return
    with study.importable():
        made = summariser(results.copy())
    if not isinstance(made, Mapping) or not all(isinstance(x, Figure | pd.DataFrame) for x in made.values()):
        raise InputError(f"{summariser.__name__} must return a dict of figures and data frames, by name.")
    for name, item in made.items():
        stem = f"summary_{file_name(name)}"
        if isinstance(item, Figure):
            folder.write(f"figures/{stem}.png", png(item))
            release(item)
        else:
            folder.write_table(f"{stem}.csv", item.reset_index() if any(item.index.names) else item)
