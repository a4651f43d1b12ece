"""The failures that a user can act on. The commands print them without a traceback."""


class KbfError(Exception):
    """Base of every error whose message is written for the user."""


class InputError(KbfError, ValueError):
    """The data or a setting cannot be used as given."""


class ConvergenceError(KbfError, RuntimeError):
    """A sampler or an optimiser failed its checks, so there is no number to report."""


class DeviceError(KbfError, RuntimeError):
    """The requested device is absent."""
