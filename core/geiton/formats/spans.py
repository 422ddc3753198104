"""Texts with labelled spans, as Prodigy, doccano, spaCy and Label Studio write them."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from geiton.corpus import Sentence, Span
from geiton.errors import InvalidInputError, LimitError
from geiton.formats.drafts import Draft
from geiton.formats.passages import ReadContext
from geiton.formats.source import quoted
from geiton.labels import entities

_LISTS = ("spans", "entities", "ents", "label", "labels", "annotations", "annotation", "ner")
FIELDS = (*_LISTS, "tokens", "answer")
"""What a record's spans are read from. Its other fields are metadata."""
_STARTS = ("start", "start_offset", "start_char", "begin")
_ENDS = ("end", "end_offset", "end_char")
_LABELS = ("label", "labels", "type", "entity", "entity_group", "tag")
_FIRST_IDEOGRAPH = "\u0e00"  # Thai, and the later scripts that put no spaces between words.


class _Entity(NamedTuple):
    start: int
    end: int
    label: str
    text: str | None = None


class _PlacedWord(NamedTuple):
    form: str
    start: int
    end: int
    sentence: int


def has_spans(record: Mapping[str, Any], context: ReadContext) -> bool:
    """Tell spans, which come with a text, from a text's classes or its words' tags."""
    match record.get("tokens"):
        case [{"pos": str()} | {"tag": str()}, *_] if context.settings.task != "entities":
            return False
        case list() if not isinstance(record.get(context.text_field or "text"), str):
            return False
    has_tags = any(
        isinstance(tags := record.get(name), list) and tags and isinstance(tags[0], str)
        for name in ("ner_tags", "tags")
    )
    is_cut = has_tags and "tokens" in record
    return not is_cut and "words" not in record and any(True for _ in _stated(record))


def _stated(record: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name in _LISTS:
        for span in found if isinstance(found := record.get(name), list) else ():
            is_triple = isinstance(span, list) and len(span) in (3, 4)
            if is_triple or (isinstance(span, dict) and not span.keys().isdisjoint(_STARTS)):
                yield name, span


def drafts_of(text: str, record: Mapping[str, Any], line: int, context: ReadContext) -> list[Draft]:
    """Cut the text so that every span is whole words of one sentence, and label those."""
    stated = list(_stated(record))
    is_accepted = record.get("answer", "accept") == "accept"
    counts_units = any(name in ("label", "labels") or "start_offset" in s for name, s in stated)
    found = _in_code_points([_entity(span) for _, span in stated], text, counts_units)
    found = _outermost(found if is_accepted else [], text, context)
    try:
        words = _given_words(record.get("tokens"), text) or _cut(context.tokenizer().split(text))
    except LimitError as error:
        raise InvalidInputError(str(error)) from error
    words = list(_split_at(words, sorted({edge for span in found for edge in span[:2]}), text))
    is_labelled = is_accepted and any(isinstance(record.get(name), list) for name in _LISTS)
    tags: list[str | None] = [entities.OUTSIDE if is_labelled else None] * len(words)
    starts = [word.start for word in words]
    for span in found:
        first = bisect_left(starts, span.start)
        for index in range(first, bisect_left(starts, span.end)):
            tags[index] = f"{'B' if index == first else 'I'}-{span.label}"
    return list(_sentences(words, tags, text, line))


def _entity(span: Any) -> _Entity:
    if isinstance(span, dict):
        keys = (_STARTS, _ENDS, _LABELS)
        start, end, label = (next((span[k] for k in names if k in span), None) for names in keys)
        text = span.get("text")
    else:
        (start, end, label), text = span[:3], None
    label = label[0] if isinstance(label, list) and label else label
    start, end = (int(n[:12]) if isinstance(n, str) and n.isdecimal() else n for n in (start, end))
    if not (type(start) is type(end) is int and isinstance(label, str) and label.strip()):
        raise InvalidInputError(
            f'{quoted(str(span))} is not a span like [2, 7, "PER"] or '
            '{"start": 2, "end": 7, "label": "PER"}.'
        )
    return _Entity(start, end, label.strip(), text if isinstance(text, str) else None)


def _in_code_points(spans: list[_Entity], text: str, counts_units: bool) -> list[_Entity]:
    """Tools in the browser count an emoji as two. Take the count under which the spans fit."""
    readings = [spans]
    if spans and max(text, default="") > "\uffff":
        units = list(accumulate((1 + (character > "\uffff") for character in text), initial=0))
        converted = [
            span._replace(start=bisect_left(units, span.start), end=bisect_left(units, span.end))
            for span in spans
        ]
        readings.insert(0 if counts_units else 1, converted)
    chosen = min(readings, key=lambda reading: sum(_misfit(span, text) for span in reading))
    for span in chosen:
        if _misfit(span, text) > 1:
            raise InvalidInputError(
                f"The span {span.start}..{span.end} ({quoted(text[span.start : span.end])}) does "
                "not cover whole words of the text. Offsets count characters from 0, and the end "
                "is the first character after the span."
            )
    return chosen


def _misfit(span: _Entity, text: str) -> int:
    """Give 0 for a span that fits, 1 for one with a space at its edge, and more if it is wrong."""
    covered = text[span.start : span.end]
    is_inside = 0 <= span.start < span.end <= len(text) and covered.strip()
    if not is_inside or (span.text is not None and span.text.strip() != covered.strip()):
        return 1_000
    cuts = [text[edge - 1 : edge + 1] for edge in span[:2] if 0 < edge < len(text)]
    cuts_a_word = any(
        (pair.isalpha() or pair.isdigit()) and max(pair) < _FIRST_IDEOGRAPH for pair in cuts
    )
    return 1_000 if cuts_a_word and span.text is None else int(covered != covered.strip())


def _outermost(spans: list[_Entity], text: str, context: ReadContext) -> list[_Entity]:
    kept: list[_Entity] = []
    for span in sorted(set(spans), key=lambda span: (span.start, -span.end, span.label)):
        covered = text[span.start : span.end]
        start = span.end - len(covered.lstrip())
        trimmed = span._replace(start=start, end=start + len(covered.strip()))
        if kept and trimmed.start < kept[-1].end:
            context.warn("Where entities overlap, only the first and longest is kept.")
        else:
            kept.append(trimmed)
    return kept


def _cut(sentences: Sequence[Sentence]) -> list[_PlacedWord]:
    return [
        _PlacedWord(form, sentence.start + start, sentence.start + end, number)
        for number, sentence in enumerate(sentences)
        for form, (start, end) in zip(sentence.forms, sentence.spans, strict=True)
    ]


def _given_words(tokens: Any, text: str) -> list[_PlacedWord]:
    """Take the record's own tokens, if it has any and they spell its text."""
    words, end = [], 0
    for token in tokens if isinstance(tokens, list) else ():
        form = token
        if isinstance(token, dict):
            has_span = type(token.get("start")) is type(token.get("end")) is int
            form = token.get("text", text[token["start"] : token["end"]] if has_span else None)
        if not isinstance(form, str):
            return []
        if form := form.strip():
            while text[end : end + 1].isspace():
                end += 1
            if not text.startswith(form, end):
                return []
            words.append(_PlacedWord(form, end, end + len(form), 0))
            end += len(form)
    return [] if text[end:].strip() else words


def _split_at(
    words: Sequence[_PlacedWord], edges: Sequence[int], text: str
) -> Iterator[_PlacedWord]:
    done = 0
    for word in words:
        inside = edges[bisect_right(edges, word.start) : bisect_left(edges, word.end)]
        if not inside:
            yield word
        elif word.end > done:  # The words of a multiword token share their span.
            pieces: Iterator[Span] = pairwise([word.start, *inside, word.end])
            yield from (_PlacedWord(text[a:b], a, b, word.sentence) for a, b in pieces)
            done = word.end


def _sentences(
    words: Sequence[_PlacedWord], tags: Sequence[str | None], text: str, line: int
) -> Iterator[Draft]:
    draft, first, before = Draft(), 0, None
    for word, tag in zip(words, tags, strict=True):
        if before and word.sentence != before.sentence and not (tag or "").startswith("I-"):
            yield draft
            draft = Draft()
        if not draft.forms:
            draft.start = first = word.start
        draft.add(line, word.form, tag)
        draft.tokens.pop()
        shared = draft.tokens.pop()[1] if before and before[1:3] == word[1:3] else 0
        is_spaced = not text[word.end : word.end + 1].strip()
        draft.tokens.append((text[word.start : word.end], shared + 1, is_spaced))
        draft.text, before = text[first : word.end], word
    if draft.forms:
        yield draft
