"""Factors in figures and in words, for the report and the terminal. Every rounding weakens the evidence."""

import math
import os
import re
import tomllib
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kbf_jax.errors import InputError

SPECIFIC_SOURCE = ("population", "specific-source")
"""The models that ask about a specific source. The others ask about a common source."""

NO_SUPPORT = "no support for either proposition"

_NEUTRAL = 2  # a factor from its reciprocal to it supports neither proposition, on any verbal scale
_SLACK = 1e-11  # in log10, so that log10(20) counts as 20 and not as 19.999...
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def _two_figures(log10_bf: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The factor or its reciprocal, whichever is above 1, rounded down to (10 to 99) × 10^power."""
    size = np.abs(np.asarray(log10_bf)) + _SLACK
    power = np.floor(size) - 1
    return np.floor(10 ** (size - power)), power


def format_factor(log10_bf: float) -> str:
    """Two significant figures, such as 480 or 1/79.

    It rounds toward 1, so the result passes no bound and enters no stronger band of any verbal scale.
    """
    if math.isnan(log10_bf):
        return "no factor"
    if math.isinf(log10_bf):
        return "infinite" if log10_bf > 0 else "0"
    digits, power = map(int, _two_figures(log10_bf))
    if (digits, power) == (10, -1):
        return "1"
    if power > 7:
        return ("{}" if log10_bf > 0 else "1/({})").format(f"{digits / 10:.1f} × 10^{power + 1}")
    return "1/" * bool(log10_bf < 0) + (f"{digits / 10:.1f}" if power < 0 else f"{digits * 10**power:,}")


def format_reported(log10_bf: float, bound: str = "") -> str:
    """A reported factor. One that a bound holds back is "at least 300", or "at most 1/80"."""
    held_back = "" if not bound or is_neutral(log10_bf) else "at least " if log10_bf > 0 else "at most "
    return held_back + format_factor(log10_bf)


def is_neutral(log10_bf: float) -> bool:
    """It goes by the printed figure, so that the two always agree."""
    digits, power = _two_figures(log10_bf)
    return bool(np.log10(digits) + power <= np.log10(_NEUTRAL) + _SLACK)


def format_probability(probability: float, *, up: bool = False) -> str:
    """Two significant figures, rounded down so that 0.999 is no certainty, or `up` where small is strong."""
    if probability <= 0 or not math.isfinite(probability):
        return f"{probability:g}"
    power = math.floor(math.log10(probability) + _SLACK) - 1
    digits = 10 ** (math.log10(probability) - power)
    digits = math.ceil(digits - 1e-9) if up else math.floor(digits + 1e-9)
    if probability < 1 and not up and power == -1:
        return "0.99"
    return f"{digits * 10.0**power:#.2g}"


class Band(NamedTuple):
    """Factors above the band before, up to and including `up_to`. The last band has no end."""

    up_to: float | None
    words: str


@dataclass(frozen=True)
class VerbalScale:
    """Words for the strength of a factor. A factor below 1 gets those of its reciprocal."""

    name: str = "kbf_jax default"
    bands: tuple[Band, ...] = (
        Band(2, NO_SUPPORT),
        Band(10, "weak support"),
        Band(100, "moderate support"),
        Band(1000, "moderately strong support"),
        Band(10_000, "strong support"),
        Band(1_000_000, "very strong support"),
        Band(None, "extremely strong support"),
    )

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise InputError("The scale's name must be text.")
        if len(self.bands) < 2:
            raise InputError("A verbal scale needs at least two bands.")
        for number, (up_to, words) in enumerate(self.bands, start=1):
            if not isinstance(words, str) or not words.strip():
                raise InputError(f'Band {number} needs its words, such as words = "weak support".')
            if number == len(self.bands):
                if up_to is not None:
                    raise InputError("The last band has no end, so it must have no up_to.")
            elif not isinstance(up_to, int | float) or not 1 < up_to < 1e300:
                raise InputError(f"Band {number} needs an up_to that is a number above 1, such as 100.")
        for number, (before, after) in enumerate(pairwise(self._ends), start=2):
            if after <= before:
                raise InputError(
                    f"The bands must rise, but band {number} ends no higher than the one before."
                )

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "VerbalScale":
        """A laboratory's scale, from TOML: a `name`, and `[[band]]` tables of `up_to` and `words`."""
        path = Path(path).expanduser()
        try:
            content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise InputError(f"The verbal scale {path} cannot be read: {error.strerror}.") from error
        except ValueError as error:
            raise InputError(f"The verbal scale {path} is not TOML in UTF-8: {error}.") from error
        try:
            bands = content.get("band")
            if not isinstance(bands, list) or not all(isinstance(band, dict) for band in bands):
                raise InputError("It needs a [[band]] table for each band.")
            unknown = set(content) - {"name", "band"} | set().union(*bands) - set(Band._fields)
            if unknown:
                raise InputError(
                    f"{min(unknown)!r} is unknown. A scale has a name, and each [[band]] has up_to and words."
                )
            return cls(
                content.get("name", path.stem), tuple(Band(b.get("up_to"), b.get("words")) for b in bands)
            )
        except InputError as error:
            raise InputError(f"The verbal scale {path} cannot be used. {error}") from None

    @property
    def _ends(self) -> list[float]:
        return [band.up_to for band in self.bands if band.up_to is not None]

    def band(self, log10_bf: ArrayLike) -> np.ndarray:
        """The position of each factor's band. It goes by the printed figure, so that the two always agree."""
        digits, power = _two_figures(log10_bf)
        return np.asarray(
            np.searchsorted(np.log10(np.array(self._ends, float)), np.log10(digits) + power - _SLACK)
        )

    def words(self, log10_bf: float) -> str:
        """Such as "weak support", for whichever proposition the factor favours."""
        return self.bands[int(self.band(log10_bf))].words

    def ranges(self) -> list[str]:
        """Each band's factors, such as "above 10, up to 100"."""
        ends = [f"{end:,.12g}" for end in self._ends]
        return [f"1 to {ends[0]}", *(f"above {a}, up to {b}" for a, b in pairwise(ends)), f"above {ends[-1]}"]

    def record(self) -> dict[str, Any]:
        """The scale as run.json holds it."""
        return {"name": self.name, "bands": [band._asdict() for band in self.bands]}


DEFAULT_SCALE = VerbalScale()


def printable(text: str) -> str:
    """Text without the control characters that could hide or reorder the words around it."""
    return _UNPRINTABLE.sub(lambda match: " " if match[0].isspace() else "\ufffd", text)


def shorten(label: str, most: int = 80) -> str:
    """A printable label. A long one loses its middle, since labels often differ only at an end."""
    label = printable(str(label))
    return label if len(label) <= most else f"{label[: most // 2]}…{label[most // 2 + 1 - most :]}"


def _set(role: str, label: str | None) -> str:
    # A file without a source column is one set, named after its role.
    return f"the {role} set" if label in (None, role) else f"the {role} set “{shorten(str(label))}”"


def propositions(
    model: str, known: str | None = None, trace: str | None = None, mixed: bool = False
) -> tuple[str, str]:
    """The two propositions that the model weighs. A factor above 1 favours the first.

    Args:
        mixed: whether the trace falls into groups.
    """
    known, trace = _set("known", known), _set("trace", trace)
    if mixed:
        return (
            f"At least one group of {trace} came from the source of {known}.",
            f"Every group of {trace} came from another source in the relevant population.",
        )
    if model in SPECIFIC_SOURCE:
        return (
            f"T{trace[1:]} came from the specific source of {known}.",
            f"T{trace[1:]} came from another source, taken at random from the relevant population.",
        )
    return (
        f"T{known[1:]} and {trace} came from one and the same source in the relevant population.",
        f"T{known[1:]} and {trace} came from two different sources in the relevant population.",
    )


def sides(model: str) -> tuple[str, str]:
    """Short names of the two propositions."""
    if model in SPECIFIC_SOURCE:
        return "the known source", "another source"
    return "a common source", "different sources"


def support(log10_bf: float, model: str, scale: VerbalScale = DEFAULT_SCALE, *, brief: bool = False) -> str:
    """Such as "weak support for a common source over different sources". `brief` stops before "over"."""
    if is_neutral(log10_bf):
        return NO_SUPPORT + " over the other" * (not brief)
    favoured, other = sides(model)[:: 1 if log10_bf > 0 else -1]
    return f"{scale.words(log10_bf)} for {favoured}" + f" over {other}" * (not brief)


def finding(
    log10_bf: float, model: str, scale: VerbalScale = DEFAULT_SCALE, bound: str = "", mixed: bool = False
) -> str:
    """What the findings say: their probability under each proposition, never that of a proposition."""
    if math.isnan(log10_bf):
        return "This case cannot be weighed. That is not a finding that the evidence is neutral."
    first, second = _conditions(model, mixed, supported=log10_bf > 0 or is_neutral(log10_bf))
    if is_neutral(log10_bf):
        return (
            f"The findings are about as probable if {first} as if {second}. They support neither proposition."
        )
    times = f"{'at least' if bound else 'about'} {format_factor(abs(log10_bf))} times"
    return (
        f"The findings are {times} as probable if {first} as they are if {second}. On the verbal scale, that is "
        f"{support(log10_bf, model, scale)}."
    )


def _conditions(model: str, mixed: bool, supported: bool) -> tuple[str, str]:
    """The favoured proposition and then the other, each to follow an "if"."""
    if mixed:
        one, none = "at least one group", "no group"
        first, second = (one, none) if supported else (none, one)
        return f"{first} of the trace came from the known source", f"{second} did"
    if model in SPECIFIC_SOURCE:
        known, another = "the known source", "another source in the population"
        first, second = (known, another) if supported else (another, known)
        return f"the trace came from {first}", f"it came from {second}"
    same, different = "have a common source", "have different sources"
    first, second = (same, different) if supported else (different, same)
    return f"the two sets {first}", f"they {second}"


def difference(distinguishable: bool, times: float, where: str, mixed: bool = False) -> str:
    """The finding of the mismatch check. `times` is in units of the usual difference within a source."""
    if math.isnan(times):
        return ""
    size = f"{times:.1f}" if times < 10 else f"{float(f'{times:.2g}'):,.0f}"
    amount = f"{size} times as much as two sets from one source usually do"
    if not distinguishable:
        sets = "The known set and the closest group of the trace" if mixed else "The two sets"
        return f"{sets} were not distinguished. They differ {amount}."
    verdict = (
        "Every group of the trace is distinguishable from the known set"
        if mixed
        else "The two sets are distinguishable"
    )
    subject = "The closest and the known set" if mixed else "Overall they"
    return (
        f"{verdict}{f', most clearly at {shorten(where, 120)}' if where else ''}. {subject} differ {amount}."
    )


def disagreement(distinguishable: bool, log10_bf: float, bound: str = "") -> str:
    """How that finding stands to the factor; empty where nothing needs saying."""
    if math.isnan(log10_bf):
        return "Without a factor, that difference is no exclusion: see the reason below." * distinguishable
    if is_neutral(log10_bf):
        return ""
    if distinguishable and log10_bf > 0:
        return (
            "This finding and the factor disagree. The sets are far more alike than those of two random sources, yet "
            "differ more than those of one do. Near relatives, such as two batches of one product, give that."
        )
    if not distinguishable and log10_bf < 0:
        return (
            "This finding and the factor disagree. The difference is too small to tell the sets apart by itself, but "
            "is more usual between two sources than within one."
        )
    limited = (
        "The factor below is limited by the population's size, and not by any doubt about this difference."
    )
    return limited * bool(distinguishable and bound)


def interval_test(verdict: str, disagrees: bool) -> str:
    """The laboratories' criterion, beside the factor."""
    if verdict == "not tested":
        return (
            "The interval test could not be applied: the sets have too few measured features in common, or the known "
            "set's groups disagree."
        )
    sentence = f"By the interval test, the sets are {verdict}."
    if not disagrees:
        return sentence
    if verdict == "distinguishable":
        return (
            f"{sentence} The test and the factor disagree: one feature outside its interval decides the test, while "
            "the factor weighs all the features together, against how much true matches differ."
        )
    return (
        f"{sentence} The test and the factor disagree: every feature is within its interval, but taken together "
        "they differ more than those of one source usually do."
    )
