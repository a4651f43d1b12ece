"""The failures that a user can act on. The commands print them without a traceback."""

from collections.abc import Sequence
from typing import Any


class KbfError(Exception):
    """Base of every error whose message is written for the user."""


class InputError(KbfError, ValueError):
    """The data or a setting cannot be used as given."""


class MappingError(InputError):
    """Files could not be read by the mappings that were proposed for them, or those have open questions.

    Attributes:
        questions: all of them, in sentences.
        mapping: the proposal, to correct and give as `ReadOptions(mapping=...)`.
        toml: the same as the text of a mapping.toml, with the questions as comments.
    """

    questions: Sequence[str] = ()
    mapping: Sequence[dict[str, Any]] = ()
    toml: str = ""


class ConvergenceError(KbfError, RuntimeError):
    """A sampler or an optimiser failed its checks, so there is no number to report."""


class DeviceError(KbfError, RuntimeError):
    """The requested device is absent."""
