"""From a text's labelled spans to its words' tags, and back."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any, NamedTuple

from msgspec import structs

from geiton import entities
from geiton.document import (
    ENTITIES,
    MORPHOLOGY,
    UNNAMED,
    UPOS,
    Dispute,
    Document,
    Role,
    Sentence,
    Span,
)
from geiton.entities import OUTSIDE
from geiton.errors import InvalidInputError, LimitError, quoted
from geiton.formats import drafts
from geiton.formats.annotations import SpanSet, StatedSpan
from geiton.formats.drafts import Draft, ReadContext
from geiton.formats.offsets import Offsets
from geiton.labels import UPOS_TAGS, are_upos
from geiton.limits import MAX_LINE_CHARACTERS
from geiton.patterns import Patterns
from geiton.settings import Layer, Settings
from geiton.text.lazy import lazy_pattern
from geiton.text.tokenizer import cleaning

WIDENED = "Spans that began or ended inside a word were widened to whole words."
_UNTYPED = "Spans with no type, or with two, leave their words unlabelled."
_OVERLAPPING = "Entities that overlap an earlier or longer one are left out."
_DISPUTED = (
    "Words on which annotators differ are conflicts: they are unlabelled, and an upload sends "
    "them to review."
)
# A span may end at any letter of a script that puts no space between words, or before particles.
_UNSPACED = "".join(
    rf"\p{{scx={script}}}"
    for script in ("Hani", "Hira", "Kana", "Hang", "Thai", "Laoo", "Khmr", "Mymr", "Tibt")
)
_UNCUT = lazy_pattern(
    rf"(?V1)[\p{{L}}--[{_UNSPACED}]][\p{{M}}[\p{{L}}--[{_UNSPACED}]]]*|\d+", unicode=True
)
# Label Studio spells out a line break in a span's text.
_SPACES = lazy_pattern(r"\s|\\n", unicode=True)


class _Word(NamedTuple):
    start: int
    end: int
    form: str
    sentence: int


@dataclass
class AnnotatedText:
    """A text with its words, and with annotations whose spans have been fitted to those."""

    text: str
    line: int
    words: list[_Word]
    annotations: list[SpanSet]
    sent_id: str | None = None
    """Set where the text is not a document, but the next sentence of one."""
    role: Role | None = None


def annotated(
    text: str, tokens: Any, annotations: Sequence[SpanSet], line: int, context: ReadContext
) -> AnnotatedText:
    """Cut a text as its own `tokens` do, if it has any. Refuse a span that does not fit it."""
    if len(text) > MAX_LINE_CHARACTERS:
        subject = "The length of a text with spans"
        raise LimitError(subject, len(text), MAX_LINE_CHARACTERS, "Split it.")
    if not (words := _given_words(tokens, text)):
        note = "Records whose tokens do not spell their text were cut by the tokenizer."
        context.warn(note, isinstance(tokens, list) and any(tokens))
        words = [
            _Word(sentence.start + start, sentence.start + end, form, number)
            for number, sentence in enumerate(context.tokenizer().split(text))
            for form, (start, end) in zip(sentence.forms, sentence.spans, strict=True)
        ]
    elif any(isinstance(token, dict) and token.get("pos") for token in tokens):
        context.warn("Parts of speech are left out where a record's spans are read.")
    fitted = [each._replace(spans=_fitted(each, text, words, context)) for each in annotations]
    return AnnotatedText(text, line, words, fitted)


def widen(text: str, start: int, end: int, words: Sequence[Sequence[Any]]) -> Span:
    """Move each edge that cuts a run of letters or digits in one of the `words` to the run's end.

    Each of `words` begins with its start and end. `Bonn` in `Bonn-based` stays as it is.
    """

    def run_around(edge: int) -> Span:
        word = bisect_left(words, edge, key=itemgetter(0)) - 1
        if word < 0 or words[word][1] <= edge:
            return edge, edge
        runs = (run.span() for run in _UNCUT.finditer(text, *words[word][:2]))
        return next((run for run in runs if run[0] < edge < run[1]), (edge, edge))

    return run_around(start)[0], run_around(end)[1]


def _given_words(tokens: Any, text: str) -> list[_Word]:
    """Take the record's own tokens, if it has any and they spell its text."""
    words, end = list[_Word](), 0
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
            words += (_Word(end, end + len(form), own, 0) for own in _forms_of(token) or [form])
            end += len(form)
    return [] if text[end:].strip() else words


def _forms_of(token: object) -> list[str]:
    """Give the words that an export says a token has, as σ and την in στην."""
    forms = token.get("forms") if isinstance(token, dict) else None
    is_usable = isinstance(forms, list) and all(isinstance(f, str) and f.strip() for f in forms)
    return list(forms or ()) if is_usable else []


def _fitted(
    annotation: SpanSet, text: str, words: Sequence[_Word], context: ReadContext
) -> list[StatedSpan]:
    """Tools in the browser count an emoji as two. Take the count under which the spans fit best."""
    readings = [annotation.spans]
    if annotation.spans and max(text, default="") > "\uffff":
        ours = Offsets(text, "utf-16").from_tool
        edges = [(span, ours(span.start), ours(span.end)) for span in annotation.spans]
        spans = [s._replace(start=a, end=b) for s, a, b in edges if not (a is None or b is None)]
        if len(spans) == len(edges):
            readings.insert(0 if annotation.prefers_utf16 else 1, spans)
    fits, errors = [], []
    for spans in readings:
        try:
            whole = [_whole(span, text, words) for span in spans]
        except InvalidInputError as error:
            errors.append(error)
            continue
        moved = [(old, new) for old, new in zip(spans, whole, strict=True) if old != new]
        widened = sum(new.start < old.start or new.end > old.end for old, new in moved)
        fits.append((widened, len(moved), whole))
    if not fits:
        raise errors[0]
    widened, _, whole = min(fits, key=itemgetter(0, 1))
    context.warn(WIDENED, widened)
    return whole


def _whole(span: StatedSpan, text: str, words: Sequence[_Word]) -> StatedSpan:
    """Take the spaces off a span's ends, and widen it to whole words."""
    covered = text[span.start : span.end]
    if not (0 <= span.start < span.end <= len(text) and covered.strip()):
        raise InvalidInputError(
            f"The span {span.start}..{span.end} covers no word, or lies outside the text's "
            f"{len(text):,} characters. Offsets count characters from 0, and the end is the first "
            "character after the span."
        )
    start = span.end - len(covered.lstrip())
    start, end = widen(text, start, start + len(covered.strip()), words)
    if span.text and _letters(span.text) not in map(_letters, (covered, text[start:end])):
        raise InvalidInputError(
            f"The span {span.start}..{span.end} covers {quoted(covered)}, but says that it covers "
            f"{quoted(span.text)}. Was the text changed after it was annotated?"
        )
    if (
        not span.text
        and start < span.start
        and span.end < end
        and _has_scrap(text, span, start, end)
    ):
        raise InvalidInputError(
            f"The span {span.start}..{span.end} ({quoted(covered)}) begins inside one word and "
            "ends inside another, so its offsets are probably shifted. They must count the "
            "characters of this very text, from 0."
        )
    return span._replace(start=start, end=end)


def _has_scrap(text: str, span: StatedSpan, start: int, end: int) -> bool:
    """Tell whether a span of several words has less than half of its first or last one."""
    own = text[span.start : span.end].split()
    return len(own) > 1 and (len(own[0]) < span.start - start or len(own[-1]) < end - span.end)


def _letters(text: str) -> str:
    return unicodedata.normalize("NFC", _SPACES.sub("", text))


def labelled(texts: Iterable[tuple[Document, AnnotatedText]], context: ReadContext) -> list[Draft]:
    """Give a file's sentences, with the labels on which each text's annotations agree."""
    documents = [(document, text, list(_sentences(text, context))) for document, text in texts]
    every = [draft for *_, sentences in documents for readings in sentences for draft in readings]
    if _are_plain_tags(every, context):
        for draft in every:
            draft.layers[UNNAMED] = [(tag or "")[2:] or None for tag in draft.layers[UNNAMED]]
    drafts.assign_layers(every, context)
    found, current = [], None
    for document, text, sentences in documents:
        disputes = [each for readings in sentences for each in _reconcile(readings, context)]
        own = [readings[0] for readings in sentences] or [Draft()]
        if text.sent_id is None or document.id != current:
            own[0].document = structs.replace(document, disputes=tuple(disputes))
        if text.sent_id is not None:
            own = [replace(draft, role=text.role, start=None) for draft in own]
            own[0].sent_id, own[0].start = text.sent_id, None if document.id == current else 0
        found += own
        current = document.id
    return found


def _sentences(found: AnnotatedText, context: ReadContext) -> Iterator[list[Draft]]:
    """Cut the text so that every span is whole words of one sentence.

    Gives each sentence once for each annotation.
    """
    text = found.text
    kept = [(outermost(each.spans, context), each.is_complete) for each in found.annotations]
    edges = sorted({edge for spans, _ in kept for span in spans for edge in span[:2]})
    words = list(_split_at(found.words, edges, text))
    places = [word.start for word in words]
    readings = [tags_of(spans, places, is_complete) for spans, is_complete in kept or [([], False)]]
    starts = [
        n
        for n, word in enumerate(words)
        if n == 0 or word.sentence != words[n - 1].sentence
        if not any((tags[n] or "").startswith("I-") for tags in readings)
    ]
    for first, stop in pairwise([*starts, len(words)]):
        own = words[first:stop]
        draft = Draft(
            lines=[found.line] * len(own),
            forms=[drafts.one_line(word.form) for word in own],
            tokens=[
                (text[start:end], len(list(shared)), not text[end : end + 1].strip())
                for (start, end), shared in groupby(own, itemgetter(0, 1))
            ],
            text=text[own[0].start : own[-1].end],
            spans=[(word.start - own[0].start, word.end - own[0].start) for word in own],
            start=own[0].start,
        )
        yield [replace(draft, layers={UNNAMED: tags[first:stop]}) for tags in readings]


def outermost(spans: Iterable[StatedSpan], context: ReadContext) -> list[StatedSpan]:
    """Keep the first and longest of overlapping spans, since a word has one tag."""
    kept: list[StatedSpan] = []
    ordered = sorted(spans, key=lambda span: (span.start, -span.end))
    for (start, end), alike in groupby(ordered, itemgetter(0, 1)):
        labels = {span.label for span in alike} - {None}
        if kept and start < kept[-1].end:
            context.warn(_OVERLAPPING)
        else:
            context.warn(_UNTYPED, len(labels) != 1)
            kept.append(StatedSpan(start, end, labels.pop() if len(labels) == 1 else None))
    return kept


def _split_at(words: Sequence[_Word], edges: Sequence[int], text: str) -> Iterator[_Word]:
    done = 0
    for word in words:
        inside = edges[bisect_right(edges, word.start) : bisect_left(edges, word.end)]
        if not inside:
            yield word
        elif word.end > done:  # The words of a multiword token share their span.
            cleaned = cleaning.as_spelled(text[word.start : word.end], [word.form])
            letters = cleaned.original([(n, n + 1) for n in range(len(cleaned.text))])
            places = [word.start + start for start, _ in letters]
            for a, b in pairwise([word.start, *inside, word.end]):
                if (form := cleaned.text[bisect_left(places, a) : bisect_left(places, b)]).strip():
                    yield _Word(a, b, form, word.sentence)
            done = word.end


def tags_of(
    spans: Iterable[StatedSpan], starts: Sequence[int], is_complete: bool = True
) -> list[str | None]:
    """Give IOB2 tags to the words that begin at `starts`."""
    tags: list[str | None] = [OUTSIDE if is_complete else None] * len(starts)
    for span in spans:
        first, stop = bisect_left(starts, span.start), bisect_left(starts, span.end)
        for word in range(first, stop):
            tags[word] = span.label and f"{'B' if word == first else 'I'}-{span.label}"
    return tags


Found = Mapping[str, str] | Iterable[tuple[str, str] | tuple[int, int, str]]
"""A sentence's entities: names with their types, or starts and ends in its text with theirs."""


def tags_of_found(sentence: Sentence, found: Found) -> list[str | None]:
    """Give IOB2 tags to a sentence from a machine's entities, which may be careless.

    A name is found wherever a pattern would find it, or nowhere. A span is widened to whole words.

        tags_of_found(Sentence.of(["Στην", "Αθήνα"]), {"Αθηνα": "LOC"})  # ['O', 'B-LOC']
    """
    names, edges = [], []
    starts, ends = zip(*sentence.entity_edges(), strict=True)
    is_listed = isinstance(found, Iterable) and not isinstance(found, str)
    for item in found.items() if isinstance(found, Mapping) else found if is_listed else [found]:
        match item:
            case (str(name), str(label)) if label.strip():
                names += [(name, label)] if name.strip() else []
            case (int(start), int(end), str(label)) if (
                label.strip() and 0 <= start < end <= ends[-1]
            ):
                edges.append((bisect_right(ends, start), bisect_left(starts, end), label))
            case _:
                raise InvalidInputError(
                    f"{quoted(repr(item))} is no entity of {quoted(sentence.text)}. Give a name "
                    "and a type, or a start and an end in that text and a type."
                )
    patterns = Patterns.of(names)
    edges += ((m.start, m.end, patterns[m.pattern].label) for m in patterns.find([sentence]))
    tags: list[str | None] = [OUTSIDE] * len(starts)
    for first, stop, label in sorted(edges, key=lambda edge: edge[0] - edge[1]):
        if set(tags[first:stop]) == {OUTSIDE}:  # Of those that overlap, the longest wins.
            tags[first:stop] = [f"B-{label.strip()}", *[f"I-{label.strip()}"] * (stop - first - 1)]
    return tags


def _are_plain_tags(found: Sequence[Draft], context: ReadContext) -> bool:
    """Tell whether a file's spans are tags, such as parts of speech, rather than entities."""
    counts = Counter(tag or OUTSIDE for draft in found for tag in draft.layers[UNNAMED])
    kinds, layer = {tag[2:] for tag in counts if tag != OUTSIDE}, context.tag_layer
    if layer.name == UPOS:
        return are_upos(kinds)
    if len(kinds) > 1 and kinds <= set(UPOS_TAGS):
        return True
    if layer.kind != "tag" or layer.name == MORPHOLOGY:
        return False
    covers_most = 2 * counts[OUTSIDE] < counts.total()
    return covers_most or bool(context.layer) or not kinds.isdisjoint(context.tagset)


def _reconcile(readings: Sequence[Draft], context: ReadContext) -> Iterator[Dispute]:
    """Leave in a sentence's first reading the labels that no other contradicts."""
    first = readings[0]
    for layer in first.layers if len(readings) > 1 else ():
        given = tuple(tuple(draft.layers[layer]) for draft in readings)
        said = [set(labels) - {None} for labels in zip(*given, strict=True)]
        words = tuple(word for word, labels in enumerate(said) if len(labels) > 1)
        first.layers[layer] = [labels.pop() if len(labels) == 1 else None for labels in said]
        context.warn(_DISPUTED, len(words))
        if words and context.as_ != "suggestions":
            yield Dispute(first.start or 0, layer, words, given)


def span_layer(settings: Settings, name: str | None = None) -> Layer:
    """Give the layer whose spans are exported: the one named, the main one, or `entities`."""
    is_main = name is None and settings.layer().kind == "span"
    layer = settings.layer(name or (None if is_main else ENTITIES))
    if layer.kind != "span":
        raise InvalidInputError(f"The layer {layer.name} holds no spans. Choose another format.")
    return layer


def records(document: Document, layer: str) -> Iterator[dict[str, Any]]:
    """Give a document's sentences in Prodigy's shape, with offsets in code points.

    Other tools take a word under no span to be outside any entity, so a sentence with an
    unlabelled word is left out.
    """
    for sentence in document.sentences:
        if None not in sentence.labels(layer):
            line = _record(sentence, layer) | {"answer": "accept", "layer": layer}
            line |= {"document": document.id, "sent_id": sentence.sent_id or sentence.key}
            further = {"role": sentence.role, "metadata": document.metadata}
            yield line | {name: value for name, value in further.items() if value}


def _record(sentence: Sentence, layer: str) -> dict[str, Any]:
    text, labels = sentence.text, sentence.labels(layer)
    sentence = replace(sentence, spans=sentence.entity_edges())
    tokens: list[dict[str, Any]] = []
    tags = []
    for number, (start, end, words) in enumerate(sentence.tokens()):
        token = {"text": text[start:end], "start": start, "end": end, "id": number}
        tokens.append(token | {"ws": text[end : end + 1].isspace()})
        if (forms := sentence.forms[words.start : words.stop]) != (token["text"],):
            tokens[-1]["forms"] = forms
        # Offsets cannot part these words, so an entity takes in the whole token.
        tags.append(next((labels[word] for word in words if labels[word] != OUTSIDE), OUTSIDE))
    spans = [
        {
            "start": (start := tokens[first]["start"]),
            "end": (end := tokens[stop - 1]["end"]),
            "label": label,
            "text": text[start:end],
            "token_start": first,
            "token_end": stop - 1,
        }
        for first, stop, label in entities.spans(tags)
    ]
    return {"text": text, "spans": spans, "tokens": tokens}
