"""The names that software gives to what is no measurement. A name raises a suspicion; only values confirm it."""

import re
from functools import lru_cache

from kbf_jax.io.names import fold, is_axis_name

_GROUPS = "source|item|sample|specimen|exhibit|case|class|label|group|set|subject|speaker|writer|name"
_MEMBERS = (
    "piece|replicate|replication|rep|repeat|repetition|fragment|particle|chip|spot|scan|run|trial|batch|"
    "measurement|reading|observation|obs|object|token|record|row|index|idx|serial|file|frame|pixel"
)
_NUMBER = "id|no|nr|num|number|name|code|index|#"
GROUP = re.compile(rf"({_GROUPS}) ?({_NUMBER})?")
ID = re.compile(r"(.* )?(id|uid|identifier)|id .*")
ID_OR_REPLICATE = re.compile(
    rf"({_GROUPS}|{_MEMBERS}) ?({_NUMBER})?|no|nr|num|number|#|unnamed \d+||{ID.pattern}"
)
MAY_BE_MEASURED = re.compile(r"index|measurement|reading|observation|obs|no")
"""Such as a refractive index."""
DATE_OR_LOT = re.compile(rf"(.* )?(date|day|week|month|year|lot|type)( ?({_NUMBER}))?|date .*")
ACQUISITION = re.compile(
    r"(.* )?((live|real|dead|dwell|acquisition|exposure|integration|elapsed) ?time|timestamp|latitude|longitude)( .*)?"
)
MAY_BE_ACQUISITION = re.compile(
    r"(.* )?(duration|time|exposure|voltage|kv|current|power|temp(erature)?|pressure|dilution|sequence|[xz] ?pos\w*)( .*)?"
)
POSITION = re.compile(
    r"(nan|t|(elapsed )?time|frame|temp(erature)?|depth|position|((stage|map|pos) ?)?[xyz])( .*)?|0|"
)
FEATURE = re.compile(
    r"(row |average )?(element|analyte|isotope|compound|metabolite|feature|variable|protein|gene|peak|m ?z|mass)s?( name| id)?"
)
"""Over a column that says which feature each row holds."""
ABOUT_A_FEATURE = re.compile(
    r"row .*|(.* )?(rt|retention|m ?z|mz(min|max|med)|rt(min|max|med)|mass|charge|npeaks|score|id)( .*)?"
)
ISOTOPE = re.compile(
    r"(\d{1,3})?(?P<element>Li|Na|Mg|Al|Si|K|Ca|Ti|Cr|Mn|Fe|Co|Ni|Cu|Zn|Rb|Sr|Zr|Sn|Ba|La|Ce|Nd|Hf|Pb)\d{0,3}"
)
OTHER_UNIT = re.compile(r"(?i)[(\[].*[)\]]|a\.?u\.?|cm\W*[1¹]|1/cm|k?ev|% ?[tr]|abs|°c?|k|\w+/\w+")
NUMBER_OF_POINTS = "npoints|number of (data ?)?(points|pixels)( in spectrum)?"


@lru_cache(maxsize=2**15)
def words(name: str) -> str:
    """A name as these patterns take it: SampleID and sample_id are "sample id"."""
    return fold(re.sub(r"(?<=[a-z]{2})(?=I[dD]$)|[^\w#]|_", " ", name)) or name


def is_id(name: str) -> bool:
    """Whether a name is that of an id or a replicate number, or none at all."""
    return ID_OR_REPLICATE.fullmatch(words(name)) is not None


def is_corner(cell: str) -> bool:
    """Whether a cell names a column of names or an axis, and so begins a header."""
    return is_axis_name(cell) or bool(cell and (is_id(cell) or FEATURE.fullmatch(words(cell))))
