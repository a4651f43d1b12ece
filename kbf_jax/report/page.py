"""Fill a report's template."""

import math
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from kbf_jax.api.result import Result
from kbf_jax.errors import InputError
from kbf_jax.recipe import Recipe
from kbf_jax.report import lists, sections, wording
from kbf_jax.report.comparison import comparison
from kbf_jax.report.figures import style
from kbf_jax.report.inspection import inspection
from kbf_jax.report.wording import VerbalScale


def render(result: Result, record: dict[str, Any], scale: VerbalScale, folder: Path) -> str:
    """The report, as one HTML page that needs no other file.

    Args:
        record: what run.json holds.
        folder: where plots that are also files of their own go.
    """
    command = record["command"] + "-list" * ("comparisons" in record["inputs"])
    build: dict[str, Any] = {
        "compare": lambda result: comparison(result, scale),
        "search": sections.search,
        "validate": lambda result: sections.validation(result, folder),
        "fit": lambda result: sections.system(result, folder),
        "compare-list": lambda result: lists.weighed(result, scale),
        "validate-list": lambda result: sections.validation(result, folder),
        "fit-list": lambda result: lists.system(result, folder),
        "classify": sections.classification,
        "two-stage": sections.two_stage,
        "outliers": sections.outliers,
        "inspect": inspection,
    }
    if command not in build:
        raise InputError(f"There is no report for the result of {command!r}.")
    with style():
        context = build[command](result)
    template = _environment().get_template(f"{command}.html")
    return template.render(context, result=result, record=record, scale=scale, written=datetime.now(UTC))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("kbf_jax.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_printable,
    )
    environment.globals |= {"wording": wording, "reasons": Recipe.reasons()}
    environment.filters |= {
        "factor": wording.format_factor,
        "probability": wording.format_probability,
        "label": wording.shorten,
        "number": _number,
        "signed": lambda value: f"{round(value, 2) + 0:+.2f}".replace("-", "−"),
        "figure": lambda value: f"{value:,.0f}".replace("-", "−") if value % 1 == 0 else _number(value),
        "count": lambda n: f"{int(n):,}",
        # A metric of perfectly separated pairs is 0 but for rounding.
        "bits": lambda cost, figures=2: _number(round(cost, 9), figures),
        "percent": _percent,
    }
    return environment


def _printable(value: Any) -> Any:
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return wording.printable(value) if is_text else value


def _percent(share: float) -> str:
    """Nearly all is never rounded up to all."""
    rounded = _number(round(100 * share, 7), 2)
    return "over 99%" if rounded == "100" and share < 1 - 1e-9 else f"{rounded}%"


def _number(value: float, figures: int = 3) -> str:
    if math.isnan(value):
        return "–"
    rounded = float(f"{value:.{figures}g}")
    text = (
        f"{rounded:,.0f}"
        if rounded == 0 or 10 ** (figures - 1) <= abs(rounded) < 1e7
        else f"{rounded:#.{figures}g}"
    )
    return text.replace("-", "−")
