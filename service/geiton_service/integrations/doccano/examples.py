"""Tags as doccano's spans, and its examples as sentences for an import."""

from collections.abc import Iterator, Sequence

from msgspec import structs

from geiton.corpus import Sentence
from geiton.server.ledger.importing import ROLE_COMMENTS
from geiton.server.ledger.state import Ledger
from geiton_service.integrations.doccano.jsonl import Example, LabelledSpan
from geiton_service.integrations.offsets import Offsets, Unit
from geiton_service.integrations.spans import AlignedWords, Mark, Placed, Unplaced
from geiton_service.integrations.vocabulary import Layer


def spans_of(
    words: AlignedWords, tags: Sequence[str | None], layer: Layer, unit: Unit
) -> list[LabelledSpan]:
    """Give the layer's spans. doccano drops overlaps, so words that share a letter get none."""
    offsets, spans = Offsets(words.text, unit), []
    for start, end, tag, members in words.regions(tags, layer.vocabulary):
        value = layer.value(tag)
        if value and (layer.vocabulary.is_entities or words.touching(start, end) == members):
            spans.append(LabelledSpan(offsets.to_tool(start), offsets.to_tool(end), value))
    return spans


def current_spans(words: AlignedWords, layer: Layer, unit: Unit) -> list[LabelledSpan]:
    return spans_of(words, [tag for s in words.sentences for tag in s.tags], layer, unit)


def read(example: Example, words: AlignedWords, layer: Layer, unit: Unit, unmarked: str) -> Placed:
    where, offsets = f"line {example.line}", Offsets(example.text, unit)
    # A line whose spans are just those that we hold, or none, may never have been looked at.
    if unmarked != "outside" and sorted(example.spans) == current_spans(words, layer, unit):
        return Placed([sentence.unlabelled() for sentence in words.sentences])
    marks, misfits = [], []
    for span in example.spans:
        start, end = offsets.from_tool(span.start), offsets.from_tool(span.end)
        if start is None or end is None:
            reason = f"In {unit} it lies outside the text or splits a character. See `offsets`."
            misfits.append(Unplaced(where, span.start, span.end, "", reason))
        else:
            marks.append(Mark(start, end, layer.label(span.label)))
    complete = not misfits and unmarked != "unknown"
    placed = words.place(marks, layer.vocabulary, where, complete=complete)
    in_their_unit = (
        structs.replace(span, start=offsets.to_tool(span.start), end=offsets.to_tool(span.end))
        for span in placed.unplaced
    )
    return Placed(placed.sentences, [*misfits, *in_their_unit])


def for_import(sentences: Sequence[Sentence], ledger: Ledger) -> Iterator[Sentence]:
    """Name sentences so that an import finds those that it knows, dev and test ones included."""
    for sentence in sentences:
        key = sentence.key
        roles = () if ledger.twins(key, "train") else ROLE_COMMENTS
        mark = [ROLE_COMMENTS[role] for role in roles if ledger.twins(key, role)][:1]
        yield structs.replace(
            sentence,
            sent_id=sentence.sent_id or f"doccano-{key}",
            comments=(*sentence.comments, *mark),
        )
