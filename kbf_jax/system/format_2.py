"""The record in a system of release 0.2.0, whose file held only a fit. Its classes are read as plain dicts."""

import re
from typing import Any

import numpy as np

Tree = dict[str, Any]


def record_of_format_2(content: Tree) -> Tree:
    fitted, settings = content["fitted"], content["settings"]
    record = {name: content[name] for name in ("release", "notes", "settings", "inputs")}
    record |= {"method_version": 2, "identity": fitted["identity"], "recipe": settings["recipe"], "lost": ()}
    if fitted["record"] == "FittedList":
        return record | {"comparisons": None, "calibration": fitted}
    blocks, method = fitted["blocks"], fitted["blocks"][0]["method"]
    if lent := fitted["lent_sources"]:
        record["lost"] = (
            f"Its file did not hold the {lent:,} sources outside the subgroup. To use them, fit the population again.",
        )
    return record | {
        "population": _population(blocks[: len(fitted["roster"]["names"])], fitted["schema"]),
        "schema": fitted["schema"],
        "subgroup": fitted["subgroup"],
        "model": settings["model"],
        "model_options": {},
        "kernel": _kernel(method["kernel"]),
        "priors": method["priors"],
        "validation": _validation(fitted, settings["model"]),
    }


def _population(blocks: tuple[Tree, ...], schema: Tree) -> Tree:
    """It was stored with its empty cells filled, and its non-detects at their feature's floor."""
    values = np.hstack([block["population"]["values"] for block in blocks])
    floor = np.concatenate([block["gaps"]["floors"]["floor"] for block in blocks])
    population = blocks[0]["population"] | {
        name: schema[name] for name in ("features", "axis", "kind", "blocks")
    }
    if (undetected := values <= floor).any():
        values, population["limits"] = (
            np.where(undetected, np.nan, values),
            np.where(undetected, floor, np.nan),
        )
    return population | {"values": values, "relevant": None}


def _kernel(kernel: Any) -> Any:
    """A class such as LogDistance was the kernel log-distance."""
    if not isinstance(kernel, dict):
        return kernel
    if kernel["record"] == "Combination":
        return {"sign": kernel["sign"], "left": _kernel(kernel["left"]), "right": _kernel(kernel["right"])}
    return kernel | {"name": re.sub("(?<=.)(?=[A-Z])", "-", kernel["record"]).lower()}


def _validation(fitted: Tree, model: str) -> tuple[Tree, ...]:
    """The rows of the fit's results.csv."""
    names = [block["name"] for block in fitted["blocks"]]
    of_joints = [
        (each, ", ".join(names[j] for j in each["line_up"]["blocks"]) or f"any {each['line_up']['size']}")
        for each in fitted["joints"]
    ]
    of_blocks = [(each, block["name"]) for block in fitted["blocks"] for each in block["validated"]]
    return tuple(
        {
            "model": model,
            **each["performance"]["figures"],
            "test": "cross-validation",
            **dict(zip(("known_size", "trace_size"), each["case_type"]["sizes"], strict=True)),
            **{name: text for name, text in each["case_type"]["standing"].items() if name != "record"},
            "log10_lower_bound": each["calibration"]["map"]["lower"],
            "log10_upper_bound": each["calibration"]["map"]["upper"],
            **({"blocks": blocks} if blocks else {}),
        }
        for each, blocks in of_joints + of_blocks
    )
