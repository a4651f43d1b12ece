"""Fill a report's template."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from kbf_jax.api.result import Result
from kbf_jax.report.wording import VerbalScale


def render(result: Result, record: dict[str, Any], scale: VerbalScale, folder: Path) -> str:
    """The report, as one HTML page."""
    environment = Environment(
        loader=PackageLoader("kbf_jax.report"), autoescape=True, undefined=StrictUndefined
    )
    return environment.get_template("base.html").render(result=result, record=record)
