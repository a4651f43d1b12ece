"""How names are compared, matched with patterns and quoted."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

ANY = "{any}"
"""In a pattern, any text."""
MOST_REMEMBERED = 2**15
"""Names whose meaning is kept, since a series of cases brings the same thousands of them each time."""


@lru_cache(maxsize=MOST_REMEMBERED)
def fold(name: str) -> str:
    """A name without regard to case, the kind of space or how its accents are encoded."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def listed(names: Sequence[str], most: int = 6) -> str:
    """The first few names, quoted for a message."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(repr(str(name)) for name in names[:most]) + more


def parts_of(name: str, pattern: str) -> dict[str, str] | None:
    """What stands for each {field} of a pattern, such as {source}_rep{any}; None if the name does not match."""
    expression = re.escape(pattern).replace(re.escape(ANY), ".*")
    match = re.fullmatch(re.sub(r"\\{(\w+)\\}", r"(?P<\1>.+)", expression), name, re.IGNORECASE)
    return match.groupdict() if match else None
