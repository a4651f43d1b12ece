"""Each feature through the command and through Python, cold and warm, on a small and a large input."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

import kbf_jax
from experiments.accuracy import data_sets, paths
from experiments.benchmark.measure import child, in_process, seconds


class Feature(NamedTuple):
    command: str
    data: str | None = None
    cases: int | None = None  # the first so many known and trace sets; None for all
    model: str | None = None
    saved: bool = False  # whether it is given a saved system, in place of the population
    posterior: bool = False


FEATURES = {
    "help": Feature("--help"),
    "demo": Feature("demo"),
    "fit-glass": Feature("fit", "glass-nfi"),
    "fit-paint": Feature("fit", "paint-ftir"),
    "saved-case-glass": Feature("compare", "glass-nfi", 1, saved=True),
    "saved-case-paint": Feature("compare", "paint-ftir", 1, saved=True),
    "saved-grid-glass": Feature("compare", "glass-nfi", saved=True),
    "case-glass": Feature("compare", "glass-nfi", 1),
    "case-paint": Feature("compare", "paint-ftir", 1),
    "grid-glass": Feature("compare", "glass-nfi"),
    "grid-paint": Feature("compare", "paint-ftir"),
    "population-case": Feature("compare", "glass-nfi", 1, "population"),
    "population-grid": Feature("compare", "paint-ftir", 60, "population"),
    "posterior-case": Feature("compare", "glass-nfi", 1, saved=True, posterior=True),
    "posterior-grid": Feature("compare", "glass-nfi", saved=True, posterior=True),
    "mvkd-case": Feature("compare", "glass-nfi", 1, "mvkd"),
    "mvkd-grid": Feature("compare", "glass-nfi", None, "mvkd"),
    "classify-5": Feature("classify", "paint-ftir", 5),
    "classify-83": Feature("classify", "paint-ftir"),
    "two-stage-case": Feature("two-stage", "glass-nfi", 1),
    "two-stage-grid": Feature("two-stage", "paint-ftir"),
    "validate-mvkd": Feature("validate", "glass-nfi", None, "mvkd"),
    "validate-all": Feature("validate", "glass-nfi"),
}
_ROLES = {"classify": ("known", "trace"), "validate": ("population",), "fit": ("population",)}


def through_both(name: str, device: str, scratch: Path, baseline: Path | None) -> dict[str, float]:
    """Cold means with nothing compiled. The command's times are those of the whole process, report included."""
    feature = FEATURES[name]
    if feature.command == "--help":
        return {"command, warm": min(child(["-m", "kbf_jax", "--help"], scratch).seconds for _ in range(3))}
    if feature.data and feature.data not in data_sets():
        return {}
    scratch.mkdir()
    options: dict[str, Any] = _inputs(feature, scratch) | {"device": device}
    options |= {name: value for name in ("model", "posterior") if (value := getattr(feature, name))}
    figures = {}
    if baseline:
        theirs = dict(options)
        if feature.saved:
            fit = {"population": theirs.pop("population")}
            child(_command(Feature("fit"), fit, scratch / "theirs"), scratch / "baseline", baseline)
            theirs["system"] = str(scratch / "theirs/out/system.kbf")
        runs = [child(_command(feature, theirs, scratch), scratch / "baseline", baseline) for _ in range(2)]
        figures["baseline, warm"] = runs[-1].seconds
    if feature.saved:
        options["system"] = str(kbf_jax.fit(options.pop("population")).save(scratch / "system.kbf"))
    cold, warm = (child(_command(feature, options, scratch), scratch / "compiled") for _ in range(2))
    python = in_process(
        f"{__name__}:called_twice", device, scratch / "empty", feature.command, json.dumps(options)
    )
    if figures:
        figures["baseline / warm"] = figures["baseline, warm"] / warm.seconds
    times = {"command, cold": cold.seconds, "command, warm": warm.seconds, **json.loads(python.output)}
    return times | {"peak GB": cold.gigabytes} | figures


def _command(feature: Feature, options: dict[str, Any], scratch: Path) -> list[str]:
    flags = [part for key, value in options.items() for part in (f"--{key}", value) if part is not True]
    return ["-m", "kbf_jax", feature.command, *flags, "--out", str(scratch / "out"), "--overwrite"]


def called_twice(command: str, options: str) -> dict[str, float]:
    def call() -> Any:
        return getattr(kbf_jax, command.replace("-", "_"))(**json.loads(options))

    return {"Python, cold": seconds(call), "Python, warm": seconds(call)}


def _inputs(feature: Feature, scratch: Path) -> dict[str, str]:
    if not feature.data:
        return {}
    files = paths(feature.data)
    for role in ("known", "trace") if feature.cases else ():
        table = pd.read_csv(files[role])
        files[role] = scratch / f"{role}.csv"
        table[table["source"].isin(table["source"].unique()[: feature.cases])].to_csv(
            files[role], index=False
        )
    return {role: str(files[role].absolute()) for role in _ROLES.get(feature.command, files)}
