"""Doubts about an entity's words, as one doubt about the entity."""

from collections.abc import Sequence

from geiton.active.audit.suspects import SpanWord
from geiton.labels import entities


def mended_span(
    given: Sequence[str | None], predicted: Sequence[str | None], word: int, suggestion: str
) -> tuple[SpanWord, ...]:
    """Give the words that must change along with `word` for a sentence to stay valid IOB2."""
    proposed = predicted if predicted[word] == suggestion else _edited(given, word, suggestion)
    mended = entities.to_iob2(proposed)
    spans = [*entities.spans(given), *entities.spans(mended)]
    start, end = word, word + 1
    # Labelled and proposed entities may overlap in a chain, to the right or to the left.
    for first, last, _ in (*sorted(spans), *sorted(spans, key=lambda span: -span[1])):
        if first < end and start < last:
            start, end = min(start, first), max(end, last)
    tags = entities.to_iob2([tag or entities.OUTSIDE for tag in mended[start:end]])
    return tuple(
        SpanWord(index, given[index], str(tag)) for index, tag in enumerate(tags, start=start)
    )


def _edited(given: Sequence[str | None], word: int, suggestion: str) -> list[str | None]:
    """Change one tag. A new type goes to the whole entity that the word is then part of."""
    tags = [*given[:word], suggestion, *given[word + 1 :]]
    if suggestion != entities.OUTSIDE:
        untyped = [tag and tag[:2] for tag in tags]
        for start, end, _ in entities.spans(untyped):
            if start <= word < end:
                tags[start:end] = [f"{prefix}{suggestion[2:]}" for prefix in untyped[start:end]]
    return tags
