"""Bounded parts of a pool, so that the cost of work on it does not grow with its size."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from geiton.errors import NotFoundError
from geiton.server.ledger.entries import Entry
from geiton.server.ledger.state import Ledger


def sample_pool(
    ledger: Ledger, words: int, seed: int, documents: Sequence[str] = ()
) -> list[Entry]:
    """Draw unfinished training sentences of about so many words, or all if there are fewer."""
    sentences, total = ledger.sizes["train", "sentences"], ledger.sizes["train", "words"]
    if not (total and words):
        return []
    return ledger.pool(math.ceil(words * sentences / total), seed, documents or None)


def existing(ledger: Ledger, documents: Iterable[str]) -> list[str]:
    """Leave out the documents that have been removed since they were chosen."""
    found = []
    for name in documents:
        with suppress(NotFoundError):
            found.append(ledger.document(name).id)
    return found


def in_chunks(entries: Iterable[Entry], words: int) -> Iterator[list[Entry]]:
    chunk: list[Entry] = []
    size = 0
    for entry in entries:
        chunk.append(entry)
        size += len(entry.sentence.forms)
        if size >= words:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
