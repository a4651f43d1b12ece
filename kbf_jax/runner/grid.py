"""The grid: every combination of the swept values, and the seed of each repetition."""

import copy
import hashlib
import itertools
import json
from dataclasses import dataclass
from typing import Any

from kbf_jax.errors import InputError
from kbf_jax.runner.config import Config, require_known

SECTIONS = ("model", "kernel", "data", "priors", "sampler", "settings")
"""The parts of a config that reach the study, and so may be swept."""


@dataclass(frozen=True)
class Point:
    """One combination of the swept values.

    Attributes:
        number: from 1. It is the place in the grid, unless an earlier run in the folder gave the point another.
        values: the swept values, by their keys in the grid.
        sections: the config's `SECTIONS`, with those values in place.
    """

    number: int
    values: dict[str, Any]
    sections: dict[str, Any]

    @property
    def labels(self) -> dict[str, Any]:
        """The swept values as cells of a table: lists and tables become text."""
        return {
            key: value if isinstance(value, str | int | float) else json.dumps(value, default=str)
            for key, value in self.values.items()
        }

    def seed(self, base: int, repetition: int) -> int:
        """A 31-bit seed that depends on the point's values, but not on its place or its neighbours."""
        digest = hashlib.sha256(canonical([base, self.values, repetition]).encode()).digest()
        return int.from_bytes(digest[:4]) >> 1


def grid_points(config: Config) -> list[Point]:
    """Every combination, the last key changing fastest. An empty grid has one point."""
    grid = {key.removeprefix("settings."): values for key, values in config.grid.items()}
    if len(grid) < len(config.grid):
        raise InputError("[grid] sweeps a setting twice, with and without 'settings.' before its name.")
    for key, values in grid.items():
        if not values or len({canonical(value) for value in values}) < len(values):
            raise InputError(f"grid.{key} must list at least one value, and none twice.")
    points = []
    for number, combination in enumerate(itertools.product(*grid.values()), start=1):
        swept = dict(zip(grid, combination, strict=True))
        sections = config.model_dump(include=set(SECTIONS))
        # A swept kernel must be in place before a swept parameter of it.
        for key in sorted(swept, key=lambda key: (key.count("."), not key.endswith(".name"))):
            _assign(sections, key, copy.deepcopy(swept[key]))
        points.append(Point(number, swept, sections))
    return points


def canonical(value: object) -> str:
    """One text for equal values, whatever the order of their tables' keys."""
    return json.dumps(value, sort_keys=True, default=str)


def _assign(sections: dict[str, Any], key: str, value: Any) -> None:
    path = key.split(".")
    if path[0] not in SECTIONS:
        if len(path) > 1 and path[0] not in sections["settings"]:
            require_known(path[:1], SECTIONS, f"The grid's key {key!r} starts with the unknown table {{}}")
        path.insert(0, "settings")
    if (named := path[0]) in ("kernel", "model") and len(path) > 1:
        if sections[named] is None and path[1] != "name":
            raise InputError(f"The grid sweeps {key!r}, so the config must name a {named}.")
        if not isinstance(sections[named], dict):
            sections[named] = {"name": sections[named]}
    table = sections
    for part in path[:-1]:
        table = table.setdefault(part, {})
        if not isinstance(table, dict):
            raise InputError(f"The grid cannot sweep {key!r}, because {part!r} is not a table.")
    if table is sections and path[0] not in ("model", "kernel") and not isinstance(value, dict):
        raise InputError(f"Each value of grid.{key} must be a table; or sweep one key, as '{key}.NAME'.")
    table[path[-1]] = value
