"""What software writes beside the measurements: errors, limits, backgrounds and other forms of a spectrum."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np

from kbf_jax.io.names import fold
from kbf_jax.io.propose import vocabulary
from kbf_jax.io.propose.proposal import Finding
from kbf_jax.io.units import ABSORBANCE, PERCENT, REFLECTANCE, TRANSMITTANCE, quantity
from kbf_jax.objects import Objects

_JOIN = re.compile(r"_|(?<=[a-z0-9])(?=[A-Z][A-Za-z])|(?=Err)")  # of the words in Sr_2SE and FeError
_UNITS = re.compile(r"(?i)\b(pp[mbt]|wt|[mµμun]?g|kg|cps|conc\w*|mean|avg|value)\b|\W")
_ELEMENTS = ("se", "u")  # as well as a standard error and an uncertainty
_SMALL, _LARGEST = 0.1, 0.5  # of its value: an error at most, and one whose name can mean nothing else
_WIDEST = 2  # times the usual difference of a source's repeats, a measurement's standard deviation is at most
_UNLIKE = 10  # times, in level or in range, a background differs from the sample's spectrum
_ROUNDING = 0.01  # of its transmittance: two forms of one measurement differ by less at most points


def errors_among(names: Sequence[str], objects: Objects) -> Iterator[Finding]:
    """Such as Sr88_2SE beside Sr88, and a bare ± after each value.

    The values confirm it if they are small. A deviation may also describe the object, as a voice's F0_sd does. So
    most features must have one, and it must be no larger than their repeatability.
    """
    families = _errors_by_their_mark(names)
    pairs = np.array([pair for family in families.values() for pair in family], int).reshape(-1, 2)
    is_general = 2 * len({*pairs[:, 1]}) > len(names) - len(pairs)
    for mark, family in families.items():
        errors, own = (objects.values[:, columns] for columns in np.transpose(family))
        size, (first, second) = _medians(errors), objects.neighbours
        places = [k for k, _ in family]
        is_plain = vocabulary.OF_NO_OBJECT.search(mark) or (is_general and may_be_errors([names[places[0]]]))
        is_small = (
            np.mean(size > (_LARGEST if is_plain else _SMALL) * _medians(own)) < 0.5
            and not (errors < 0).any()
        )
        is_repeatability = len(first) and np.mean(size > _WIDEST * _medians(own[first] - own[second])) <= 0.5
        if is_small and (is_plain or (is_general and is_repeatability)):
            yield Finding(places, "as errors or limits of the values beside them", is_certain=True)
        else:
            is_likely = is_plain or (is_general and len(family) > 1 and not re.search("sd|std|dev|cv", mark))
            text = "is named like an error or a limit, but its values do not confirm that"
            yield Finding(places, text, role="ignore" if is_likely else "measurement")
    if is_general and len({*pairs[:, 1]}) > 1:
        others = sorted({*range(len(names))} - {*pairs.ravel().tolist()})
        yield Finding(others, "has no error beside it, as the measurements have, so it may be a setting")


def _errors_by_their_mark(names: Sequence[str]) -> dict[str, list[tuple[int, int]]]:
    """The places of the errors, each with that of its value."""
    words = [_JOIN.sub(" ", name) for name in names]
    marks = {k: mark for k, name in enumerate(words) if (mark := vocabulary.ERROR.search(name))}
    stems = {_stem(name): k for k, name in enumerate(words) if marks and k not in marks}
    families = defaultdict(list)
    for k, mark in marks.items():
        stem = _stem(words[k][: mark.start()]) or _stem(words[k][mark.end() :])
        may_be_an_element = mark[0].lower() in _ELEMENTS and names.count(names[k]) == 1
        follows_most = not stem and not may_be_an_element and 2 * len(marks) > len(stems)
        previous = next((j for j in reversed(range(k)) if j not in marks), None)
        own = stems.get(
            stem or "?", previous if follows_most or vocabulary.OF_NO_OBJECT.search(mark[0]) else None
        )
        if own is not None:
            families[fold(mark[0])].append((k, own))
    return families


def may_be_errors(names: Sequence[str]) -> list[str]:
    """Names such as SD, which do not say of what."""
    return [name for name in names if vocabulary.ERROR.fullmatch(name) and name.lower() not in _ELEMENTS]


def _stem(name: str) -> str:
    return fold(_UNITS.sub("", name))


def _medians(values: np.ndarray) -> np.ndarray:
    """Of each column's sizes."""
    return np.ma.filled(np.ma.median(np.ma.masked_invalid(np.abs(values)), axis=0), np.nan)


def beside_the_sample(
    names: Sequence[str], quantities: Sequence[str | None], spectra: Sequence[np.ndarray]
) -> Iterator[Finding]:
    """A file's backgrounds, raw signals and further forms of its result.

    An examiner's reference is a sample. It is in doubt only beside a background or a result.
    """
    folded, every = [fold(name) for name in names], range(len(names))
    results = [
        k
        for k, each in enumerate(quantities)
        if str(each).removeprefix(PERCENT) in (ABSORBANCE, TRANSMITTANCE, REFLECTANCE)
    ]
    corrected = [k for k in every if vocabulary.CORRECTED.search(folded[k])]
    backgrounds = [k for k in every if vocabulary.BACKGROUND.search(folded[k]) and k not in corrected]
    backgrounds += [k for k in every if backgrounds and re.search(r"\bref(erence)?\b", folded[k])]
    if finals := [k for k in results + corrected if k not in backgrounds]:
        stages = [
            k
            for k in every
            if backgrounds or vocabulary.STAGE.search(folded[k]) or (quantities and quantities[k])
        ]
    else:
        stages = []
    suspects = sorted({*backgrounds, *stages} - {*finals})
    if (first := next(iter(finals or [k for k in every if k not in suspects]), None)) is None:
        return
    forms = [k for k in results if k not in suspects and quantities[k] != quantities[first]]
    yield Finding(
        [k for k in forms if _is_converted(spectra[k], spectra[first])],
        "as other forms of the spectrum",
        True,
    )
    yield Finding(
        [k for k in suspects if _is_unlike(spectra[k], spectra[first])], "as backgrounds or raw signals", True
    )
    suspects += [k for k in forms if not _names_differ(names[k], names[first])]
    is_alone = not finals and not any(re.search("sample|signal|ref|raw", name) for name in folded)
    colours = [k for k in suspects if (is_alone or k in results) and "dark" in folded[k] != "dark"]
    text = "is named like a background or another form of the spectrum, but its values do not confirm that"
    yield from (Finding(colours, text, role="measurement"), Finding(suspects, text))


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
