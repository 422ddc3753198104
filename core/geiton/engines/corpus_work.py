"""Tells work on a corpus, which reads the same sentences again and again, from tagging new text.

An engine may cache what it makes of a corpus. Text that is only tagged leaves no trace, and cannot
crowd the corpus out of a cache.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_inside = ContextVar("corpus_work", default=False)


@contextmanager
def corpus_work() -> Iterator[None]:
    """Mark a block, or decorate a function, whose sentences will be wanted again."""
    token = _inside.set(True)
    try:
        yield
    finally:
        _inside.reset(token)


def is_corpus_work() -> bool:
    return _inside.get()
