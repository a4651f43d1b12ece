"""What software writes beside the measurements: errors, limits, backgrounds and other forms of a spectrum."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np

from kbf_jax.io.names import as_points, fold
from kbf_jax.io.propose.proposal import Finding
from kbf_jax.io.units import ABSORBANCE, PERCENT, REFLECTANCE, TRANSMITTANCE, quantity
from kbf_jax.objects import Objects

_ERROR = re.compile(
    r"(?i)(?<![a-z0-9])(?:(int|prop)?\d? ?(s\.?d|(?-i:SE|se)|sem|sigma|σ)|\d(s|-sigma|-σ)|r?std?(\.? ?(dev|err))?|"
    r"[er]sd|(standard|std\.?) deviation|stabw|standardabweichung|precision|cv|ci|err(or)?|fehler|unc(ert(ainty)?)?|"
    r"(?-i:u|^[Us](?=\([A-Z][a-z]?\d*\)))|lo[dq]|lld|(?<!/)m?dl|(det(ection|\.) ?)?limit)(?![a-z])|±|\+/-|\+-"
)
_OF_NO_FEATURE = re.compile(
    r"(?i)\d ?s[de]|lo[dq]|lld|±|\+"
)  # while an sd or an error may describe the object
_ELEMENTS = ("se", "u")  # as well as a standard error and an uncertainty
_JOIN = re.compile(r"_|(?<=[a-z0-9])(?=[A-Z][A-Za-z])|(?=Err)")  # of the words in Sr_2SE and FeError
_UNITS = re.compile(r"(?i)\b(pp[mbt]|wt|[mµμun]?g|kg|cps|conc|mean|avg|value)\b|\W")
_SMALL = 0.1  # of its value, an error is usually at most
_WIDEST = 2  # times the scatter of a source's repeats, a measurement's standard deviation is at most
_BACKGROUND = re.compile(r"(?<![a-z])(?<!for )(dark|background|bk?g|baseline|blank|phase)(?![a-z])")
_STAGE = re.compile(r"(?<![a-z])(ref(erence)?|white|raw|sample|signal)(?![a-z])")
_CORRECTED = re.compile(r"corrected|subtracted|processed|\bratio\b")
_UNLIKE = 10  # times, in level or in range, a background differs from the sample's spectrum
_ROUNDING = 0.01  # of its transmittance: two forms of one measurement differ by less at most points


def errors_among(
    names: Sequence[str], values: np.ndarray, sources: np.ndarray | None = None
) -> Iterator[Finding]:
    """Such as Sr88_2SE beside Sr88, and a bare ± after each value. `values` has a column for each name."""
    families = {} if as_points(names) is not None else _families(names)
    measured = len(names) - sum(map(len, families.values()))
    for mark, pairs in families.items():
        errors, own = np.array(pairs).T
        size, level = (_medians(np.abs(values[:, columns])) for columns in (errors, own))
        is_small = (
            np.nanmedian(np.append(size / np.where(level > 0, level, np.nan), [] if level.any() else 1))
            <= _SMALL
        )
        is_small = (is_small or np.isnan(size).all()) and not (values[:, errors] < 0).any()
        is_general = 2 * len(pairs) > measured
        if not mark.startswith("+") and mark.endswith("?"):
            if is_small and is_general and len(pairs) > 1:
                yield Finding(
                    errors.tolist(),
                    "may hold errors or limits: each is small, and repeats its neighbour's name",
                )
        elif is_small and (
            _OF_NO_FEATURE.search(mark) or (is_general and _is_repeatability(size, values[:, own], sources))
        ):
            yield Finding(errors.tolist(), "as errors or limits of the values beside them", is_certain=True)
            if (
                len(pairs) > 1
                and is_general
                and (
                    others := {*range(len(names))}
                    - {k for each in families.values() for pair in each for k in pair}
                )
            ):
                yield Finding(
                    sorted(others), "has no error beside it, as the measurements have, so it may be a setting"
                )
        else:
            text = "is named like an error or a limit, but its values do not confirm that"
            yield Finding(errors.tolist(), text, role="ignore" if is_general else "measurement")


def _families(names: Sequence[str]) -> dict[str, list[tuple[int, int]]]:
    """By their mark, the places of the errors and of their values. An addition that is not known ends in ?."""
    words = [_JOIN.sub(" ", name) for name in names]
    marks = {k: mark for k, name in enumerate(words) if (mark := _ERROR.search(name))}
    stems = {_stem(name): k for k, name in enumerate(words) if k not in marks}
    families, previous = defaultdict(list), None
    for k, mark in ((k, marks.get(k)) for k in range(len(names))):
        if mark is None:
            if (
                previous is not None
                and names[previous] in names[k]
                and len(names[k]) > len(names[previous])
                and not (addition := names[k].replace(names[previous], "", 1)).isdigit()
            ):
                families[f"{addition}?"].append((k, previous))
            else:
                previous = k
            continue
        stem = _stem(words[k][: mark.start()]) or _stem(words[k][mark.end() :])
        may_be_an_element = mark[0].lower() in _ELEMENTS and names.count(names[k]) == 1
        follows_most = not stem and not may_be_an_element and 2 * len(marks) > len(stems)
        own = stems.get(stem or "\0", previous if follows_most or _OF_NO_FEATURE.search(mark[0]) else None)
        if own is not None:
            families[fold(mark[0])].append((k, own))
    return families


def may_be_errors(names: Sequence[str]) -> list[str]:
    """Names such as SD, which have no value to belong to."""
    return [name for name in names if _ERROR.fullmatch(name) and name.lower() not in _ELEMENTS]


def _stem(name: str) -> str:
    return fold(_UNITS.sub("", name))


def _medians(values: np.ndarray) -> np.ndarray:
    return np.ma.filled(np.ma.median(np.ma.masked_invalid(values), axis=0), np.nan)


def _is_repeatability(size: np.ndarray, values: np.ndarray, sources: np.ndarray | None) -> bool:
    """Whether deviations are no larger than the differences between repeats, as a measurement's own would be."""
    first, second = Objects(values, np.zeros(len(values)) if sources is None else sources).neighbours
    return (
        len(first) > 0 and np.mean(size <= _WIDEST * _medians(np.abs(values[first] - values[second]))) >= 0.5
    )


def beside_the_sample(
    names: Sequence[str], quantities: Sequence[str | None], spectra: Sequence[np.ndarray]
) -> Iterator[Finding]:
    """A file's backgrounds, raw signals and further forms of its result.

    An examiner's reference is a sample. It is in doubt only beside a background or a corrected result.
    """
    every, folded = range(len(names)), [fold(name) for name in names]
    results = [
        k
        for k in every
        if str(quantities[k]).removeprefix(PERCENT) in (ABSORBANCE, TRANSMITTANCE, REFLECTANCE)
    ]
    suspects = {k for k in every if _BACKGROUND.search(folded[k]) and not _CORRECTED.search(folded[k])}
    finals = {k for k in every if k not in suspects and (k in results or _CORRECTED.search(folded[k]))}
    if finals:
        suspects |= {k for k in every if k not in finals and (suspects or _STAGE.search(folded[k]))}
    elif suspects:
        suspects |= {k for k in every if re.search(r"\bref", folded[k])}
    if not (sample := [k for k in every if k not in suspects]):
        return
    first = next((k for k in sample if k in results), sample[0])
    forms = [k for k in sample if k in results and quantities[k] != quantities[first]]
    yield Finding(
        [k for k in forms if _is_converted(spectra[k], spectra[first])],
        "as other forms of the spectrum",
        True,
    )
    yield Finding(
        [k for k in forms if not _names_differ(names[k], names[first])],
        "may be another form of the first spectrum, but its values do not confirm that",
    )
    unlike = [
        k
        for k in sorted(suspects)
        if _is_unlike(spectra[k], spectra[first]) or (quantities[k] == "counts" and first in results)
    ]
    yield Finding(unlike, "as backgrounds or raw signals", is_certain=True)
    text = "is named like a background or a raw signal, but its values are like the sample's"
    is_colour = {
        k
        for k in suspects
        if not finals and "dark" in folded[k] and folded[k] != "dark" and not any(map(_STAGE.search, folded))
    }
    yield Finding(sorted(suspects - is_colour), text)
    yield Finding(sorted(is_colour), text, role="measurement")


def _is_unlike(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether two spectra differ in level or in range as two samples' do not."""
    sizes = np.array([(np.abs(y).mean(), np.ptp(y)) for y in (np.nan_to_num(one), np.nan_to_num(other))])
    return bool((sizes.max(0) > _UNLIKE * sizes.min(0)).any())


def _names_differ(*names: str) -> bool:
    """Whether each of two names has a word of its own, apart from those for its quantity."""
    words = (re.findall(r"%?[^\W_]+%?", name) for name in names)
    one, other = ({word for word in own if not quantity(word, abbreviated=False)} for own in words)
    return bool(one - other and other - one)


def _is_converted(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether either spectrum is the absorbance of the other, which may be in percent."""
    return len(one) == len(other) and any(
        np.isclose(10.0 ** -absorbance.clip(min=-1), light / scale, rtol=_ROUNDING, atol=0).mean() > 0.5
        for absorbance, light in permutations((one, other))
        for scale in (1, 100)
    )
