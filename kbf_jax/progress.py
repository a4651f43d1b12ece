"""Progress of long work. The library is silent unless a caller listens."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Listener = Callable[[str, int, int], None]
"""Called with a step's description, the parts done, and the parts in all."""

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send the progress of all work inside the block to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(step: str, done: int = 0, total: int = 1) -> None:
    """Tell the listener, if there is one, how far `step` has come."""
    if listener := _listener.get():
        listener(step, done, total)


def track(items: Sequence[T], step: str) -> Iterator[T]:
    """Yield the items, reporting after each."""
    for done, item in enumerate(items):
        report(step, done, len(items))
        yield item
    report(step, len(items), len(items))
