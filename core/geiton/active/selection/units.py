"""What one question is about."""

from collections.abc import Iterable, Sequence
from typing import Literal

from geiton.labels import entities
from geiton.settings import Settings

Unit = Literal["word", "sentence", "partial", "lemma"]
UNITS: dict[Unit, str] = {
    "word": "Single words",
    "sentence": "Whole sentences",
    "partial": "The doubtful words of a sentence",
    "lemma": "Lemmas",
}
"""Each unit's title, by name."""
TAG_UNITS: tuple[Unit, ...] = ("word", "sentence", "partial")
"""The units whose answers are tags."""


def usual_unit(settings: Settings) -> Unit:
    """Give `partial`, which saves both labels and reading.

    Entities are marked a sentence at a time, since the tagger may be sure of one that it misses.
    """
    return "sentence" if settings.task == "entities" else "partial"


def whole_spans(tags: Sequence[str | None], targets: Iterable[int]) -> tuple[int, ...]:
    """Add to the targets every word of each entity that they touch in a sentence's IOB2 `tags`."""
    widened = set(targets)
    for start, end, _ in entities.spans(tags):
        if not widened.isdisjoint(range(start, end)):
            widened.update(range(start, end))
    return tuple(sorted(widened))
