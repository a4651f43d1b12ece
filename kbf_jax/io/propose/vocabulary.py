"""The names that software gives to what is no measurement. A name raises a suspicion; only values confirm it."""

import re
from functools import lru_cache

from kbf_jax.io.axes import is_axis_name
from kbf_jax.io.names import MOST_REMEMBERED, fold

# These take a name's `words`.
_GROUPS = "source|item|sample|specimen|exhibit|case|class|label|group|set|subject|speaker|writer|name"
_MEMBERS = (
    "piece|replicate|replication|rep|repeat|repetition|fragment|particle|chip|spot|scan|run|trial|batch|"
    "measurement|reading|observation|obs|object|token|record|row|index|idx|serial|file|frame|pair|comparison"
)
_NUMBER = "id|no|nr|num|number|name|code|index|#"
GROUP = re.compile(rf"({_GROUPS}) ?({_NUMBER})?")
ID = re.compile(r"(.* )?(id|uid|identifier|serial( \w+)?)|id .*")
_ID_OR_REPLICATE = re.compile(
    rf"({_GROUPS}|{_MEMBERS}) ?({_NUMBER})?|no|nr|num(ber)?|#|unnamed \d+||{ID.pattern}"
)
MAY_BE_MEASURED = re.compile(r"index|measurement|reading|observation|obs|no")  # such as a refractive index
DATE_OR_LOT = re.compile(rf"(.* )?(date|day|week|month|year|lot|type)( ?({_NUMBER}))?|date .*")
_TIMES = "live|real|dead|dwell|acquisition|exposure|integration|elapsed"
ACQUISITION = re.compile(rf"(.* )?(({_TIMES}) ?time|timestamp|latitude|longitude)( .*)?")
MAY_BE_ACQUISITION = re.compile(
    r"(.* )?(duration|time|exposure|voltage|current|temp(erature)?|pressure)( .*)?"
)
_POSITION = re.compile(
    r"(t|(elapsed )?time|frame|temp(erature)?|depth|position|(stage |map |pos )?[xyz])( .*)?|nan|0|"
)
_FEATURES = "element|analyte|isotope|compound|metabolite|feature|variable|protein|gene|m ?z(med)?|mass"
_NAMES_FEATURES = re.compile(rf"(row |average )?({_FEATURES})s?( name| id)?")
ABOUT_A_FEATURE = re.compile(
    r"row .*|(.* )?((rt|m ?z)(min|max|med)?|retention|mass|charge|npeaks|score|id)( .*)?"
)
COMPARED = re.compile(
    r"(gun|barrel|firearm|weapon|bullet|cartridge|shoe|finger|tool|spk|donor|person|user)s?( .*)?"
)
TRUTH = re.compile(
    r"(is )?(same( ?\w+)?|match(ed)?|mated?|target|genuine|label|(ground ?)?truth|key|class|y)"
)

# These take it as it is written.
ISOTOPE = re.compile(
    r"\d{0,3}(Li|Na|Mg|Al|Si|K|Ca|Ti|Cr|Mn|Fe|Co|Ni|Cu|Zn|Rb|Sr|Zr|Sn|Ba|La|Ce|Nd|Hf|Pb)\d{0,3}"
)
OTHER_UNIT = re.compile(r"(?i)[(\[].*[)\]]|a\.?u\.?|cm\W*[1¹]|1/cm|k?ev|% ?[tr]|abs|°c?")
NUMBER_OF_POINTS = "npoints|number of (data ?)?(points|pixels)( in spectrum)?"
ERROR = re.compile(
    r"(?i)(?<![a-z0-9])(?:(int|prop)?\d? ?(s\.?d|(?-i:SE|se)|sem|sigma|σ)|\d(s|-sigma|-σ)|r?std?(\.? ?(dev|err))?|"
    r"[er]sd|(standard|std\.?) deviation|stabw|standardabweichung|precision|cv|ci|err(or)?(\ds)?|"
    r"fehler|unc(ert(ainty)?)?|(?-i:u|^[Us](?=\([A-Z][a-z]?\d*\)))|lo[dq]|lld|(?<!/)m?dl|"
    r"(det(ection|\.) ?)?limit)(?![a-z])|±|\+/-|\+-"
)
OF_NO_OBJECT = re.compile(r"(?i)\d ?s[de]|lo[dq]|lld|±|\+")  # while an sd or an error may describe the object
BACKGROUND = re.compile(r"(?<![a-z])(dark|background|bk?g|baseline|blank|phase)(?![a-z])")
STAGE = re.compile(r"(?<![a-z])(ref(erence)?|white|raw|sample|signal|target)(?![a-z])")
CORRECTED = re.compile(r"corrected|subtracted|processed|\bratio\b")
STATISTIC = re.compile(
    r"(?i)(?:(?P<of>.*)[ _-])?((?P<centre>mean|average|avg\.?|median|mittelwert|moyenne|x̄)|"
    r"st(an)?d(ard)?\.? ?(dev(iation)?|err(or)?|abw(eichung)?)\.?|stdev(\.[sp])?|[eé]cart.type|stabw|desv\.? ?est\.?|"
    r"%? ?rsd|variance|lo[dq]|limit|totals?|sum|"
    # Each of these may also be a source: a person's initials, a brand, a standard or a layer.
    r"(?P<doubtful>\d? ?(s\.?[de]\.?m?|sigma|σ)|std\.?|%? ?co?v|ci|min(imum)?|max(imum)?|range|count|n|statistics|"
    r"\d\d%|mw|media|(?-i:s)|lower|upper))( values?| of .*| ?[(\[].*[)\]]| ?%|[ _]\w{1,3})?:?"
)


@lru_cache(maxsize=MOST_REMEMBERED)
def words(name: str) -> str:
    """SampleID and sample_id are both "sample id"."""
    return fold(re.sub(r"(?<=[a-z]{2})(?=I[dD]$)|[^\w#]|_", " ", name)) or name


def is_id(name: str) -> bool:
    """Whether a name is that of an id or a replicate number, or none at all."""
    return _ID_OR_REPLICATE.fullmatch(words(name)) is not None


def is_position(name: str) -> bool:
    """Whether a column that stands before spectra may be their time or their place in a map."""
    return _POSITION.fullmatch(words(name)) is not None


def names_features(name: str) -> bool:
    """Whether a column of that name says which feature each row holds."""
    return _NAMES_FEATURES.fullmatch(words(name)) is not None


def is_mass_to_charge(name: str) -> bool:
    return names_features(name) and re.search(r"\bm ?z(med)?$", words(name)) is not None


def is_corner(cell: str) -> bool:
    """Whether a cell names a column of names or an axis, and so begins a header."""
    return bool(cell) and (is_axis_name(cell) or is_id(cell) or names_features(cell))
