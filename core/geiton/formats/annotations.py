"""What the exports of doccano, Prodigy, Label Studio and spaCy say about a text's spans."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from geiton.errors import InvalidInputError, hinted, option, quoted
from geiton.formats import headings
from geiton.formats.drafts import ReadContext
from geiton.formats.jsontext import TASK_ANNOTATIONS, Record, listed

_SPAN_LISTS = ("spans", "entities", "ents", "label", "labels", "annotations", "annotation", "ner")
_STARTS = ("start", "start_offset", "start_char", "begin")
_ENDS = ("end", "end_offset", "end_char")
_LABELS = ("label", "labels", "type", "entity", "entity_group", "tag")
_DOCCANO_LISTS, _DOCCANO_FIELDS = ("label", "labels", "annotations"), ("comments", "relations")
_WHOLE_NUMBER = re.compile(r"(-?\d{1,12})(\.0)?")
_BINARY_VIEWS = ("ner", "spans", "pos")
_MANUAL_VIEWS = ("ner_manual", "spans_manual", "pos_manual")
_OTHER_VIEWS = ("classification", "choice", "text", "html", "text_input")

_FOR_OUTSIDE = hinted("read the file as checked labels.", option("as", "labels"))
_UNCHECKED = (
    "Records with an empty list of spans are unlabelled, as nobody may have looked at them. If "
    f"people found no entity in them, {_FOR_OUTSIDE}"
)
_BINARY = (
    "Prodigy's binary records label only the accepted span, and their other words are unlabelled. "
    f"To make those O, {_FOR_OUTSIDE}"
)
_NOT_ANNOTATED = "Records with no annotation, or one that was rejected or skipped, are unlabelled."


class StatedSpan(NamedTuple):
    start: int
    end: int
    label: str | None
    """None where the annotator chose no type."""
    text: str | None = None
    """What the file says that it covers."""


class SpanSet(NamedTuple):
    """What one person said of a text."""

    spans: list[StatedSpan]
    is_complete: bool = True
    """Whether the words under no span are outside any entity, and not just unlabelled."""
    prefers_utf16: bool = False


def span_fields(sample: Sequence[Record], context: ReadContext) -> list[str]:
    """Name the fields that hold spans, by their name or Label Studio's mark. None may."""
    items: dict[str, list[Any]] = {}
    for record in sample:
        for name, value in record.items():
            if name != TASK_ANNOTATIONS:
                found = listed(value)
                is_other = found is None and value not in (None, "")
                items.setdefault(name, []).extend([value] if is_other else found or ())
    items.pop("tokens", None)
    filled = [name for name, own in items.items() if any(map(_is_span, own))]
    column = headings.heading(context.tag_column or context.settings.column or "")
    chosen = [name for name in filled if headings.heading(name) == column] or [
        name
        for name in filled
        if headings.heading(name) in _SPAN_LISTS or any(map(_is_region, items[name]))
    ]
    for name in filled:
        if name not in chosen:
            way_out = hinted(
                "To read them, name it as the tag column.", option("tag_column", "NAME")
            )
            context.warn(f"The spans in {quoted(name)} are not read. {way_out}", None)
    results = [result for record in sample for result in _results(record)]
    is_empty = results and not any(results)
    is_task = is_empty or any(_is_region(value) for result in results for value in result)
    is_vouched = context.as_ is not None and any(map(_has_empty_list, sample))
    if chosen or is_task or is_vouched or any(map(_is_manual, sample)):
        usual = (name for name in (*_SPAN_LISTS, *items) if headings.heading(name) in _SPAN_LISTS)
        return [*chosen, *dict.fromkeys(name for name in usual if not items.get(name))]
    return []


def count_unread(record: Record, context: ReadContext) -> None:
    """Count the annotations of a record in a file that is read as texts alone."""
    if any(_results(record)) or any(map(_is_span, chain(*_usual_lists(record)))):
        context.warn("Annotations are left out, since the file's first records have no spans.")
    elif _has_empty_list(record):
        context.warn(_UNCHECKED)


def read(record: Record, fields: Sequence[str], context: ReadContext) -> list[SpanSet]:
    """Give a record's annotations: none if nobody is known to have looked at it."""
    stated = {name: _items(record, name) for name in fields if record.get(name) not in (None, "")}
    items = [item for own in stated.values() for item in own]
    is_vouched, found = context.as_ is not None, []
    if TASK_ANNOTATIONS in record and not items:
        for result in _results(record):
            regions = list(filter(_is_region, result))
            note = "Label Studio's choices, relations and other results that are not spans are left"
            context.warn(f"{note} out.", len(result) - len(regions))
            found.append(SpanSet(_spans(regions)))
    elif id_field := annotation_id(record):
        if items or record[id_field] not in (None, ""):
            found.append(SpanSet(_spans(items)))
    elif record.get("answer") in ("accept", "reject", "ignore"):
        if record["answer"] == "accept" and is_binary(record):
            context.warn(_BINARY, not is_vouched)
            found.append(SpanSet(_spans(items), is_vouched))
        elif record["answer"] == "accept" and (items or _view(record) not in _OTHER_VIEWS):
            found.append(SpanSet(_spans(items)))
    elif stated:
        is_doccano = any(
            (headings.named(stated, _DOCCANO_LISTS), headings.named(record, _DOCCANO_FIELDS))
        )
        if is_doccano and not (items or is_vouched):
            context.warn(_UNCHECKED)
            return []
        in_utf16 = is_doccano or any("start_offset" in item for item in items if _is_span(item))
        found.append(SpanSet(_spans(items), prefers_utf16=in_utf16))
    context.warn(_NOT_ANNOTATED, not found)
    return found


def annotation_id(record: Record) -> str | None:
    """Name the field that marks Label Studio's CSV and JSON-MIN, with a row for each annotation."""
    return headings.named(record, ["annotationid"])


def is_binary(record: Record) -> bool:
    """Tell Prodigy's yes or no to one span. Before it named the view, a score showed that."""
    match record:
        case {"answer": str()} if _view(record):
            return _view(record) in _BINARY_VIEWS
        case {"answer": str(), "spans": [_], "meta": {"score": _}}:
            return True
    return False


def _is_manual(record: Record) -> bool:
    """Tell a record in which Prodigy asked for all the spans. It omits an empty list of them."""
    is_unnamed = "tokens" in record and record.keys().isdisjoint(["_view_id", "label", "accept"])
    return record.get("answer") == "accept" and (_view(record) in _MANUAL_VIEWS or is_unnamed)


def _view(record: Record) -> object:
    return record.get("view_id") or record.get("_view_id")  # A review names what it reviews.


def _results(record: Record) -> Iterator[list[Any]]:
    """Give the values in each of a Label Studio task's annotations that a person submitted."""
    submitted = []
    for annotation in listed(record.get(TASK_ANNOTATIONS)) or ():
        match annotation:
            case {"was_cancelled": True} | {"skipped": True}:
                pass
            case {"parent_prediction": int(), "lead_time": None}:
                pass  # It was copied from a prediction, and nobody has saved it since.
            case {"result": list()}:
                submitted.append(annotation)
    for annotation in [each for each in submitted if each.get("ground_truth")] or submitted:
        yield [item.get("value") for item in annotation["result"] if isinstance(item, dict)]


def _has_empty_list(record: Record) -> bool:
    return bool(lists := _usual_lists(record)) and not any(lists)


def _usual_lists(record: Record) -> list[list[Any]]:
    own = (listed(value) for name, value in record.items() if headings.heading(name) in _SPAN_LISTS)
    return [items for items in own if items is not None]


def _is_span(item: object) -> bool:
    match item:
        case [start, _, _] | [start, _, _, _]:
            return _offset(start) is not None
        case dict():
            return not (item.keys().isdisjoint(_STARTS) or item.keys().isdisjoint(_LABELS))
    return False


def _offset(value: object) -> int | None:
    """Read a whole number, also as a data frame or a spreadsheet leaves it: 2.0 or "2"."""
    found = _WHOLE_NUMBER.fullmatch(str(value)) if isinstance(value, int | float | str) else None
    return int(found[1]) if found else None


def _is_region(item: object) -> bool:
    """Tell a span as Label Studio writes it, in a field that may have any name."""
    return isinstance(item, dict) and item.keys() >= {"start", "end", "labels"}


def _items(record: Record, name: str) -> list[Any]:
    if (items := listed(record[name])) is None:
        raise InvalidInputError(f"{quoted(name)} does not hold a whole list of spans.")
    return items


def _spans(items: list[Any]) -> list[StatedSpan]:
    return [span for item in items for span in _parse(item)]


def _parse(item: Any) -> list[StatedSpan]:
    """Give a span once for each of its labels."""
    start = end = label = text = None
    if isinstance(item, dict):
        keys = (_STARTS, _ENDS, _LABELS)
        start, end, label = (next((item[k] for k in names if k in item), None) for names in keys)
        text = item["text"] if isinstance(item.get("text"), str) else None
    elif _is_span(item):
        start, end, label = item[:3]
    labels = (label or [None]) if isinstance(label, list) else [label]
    start, end = _offset(start), _offset(end)
    if start is None or end is None or not all(isinstance(name, str | None) for name in labels):
        raise InvalidInputError(
            f'{quoted(str(item))} is not a span like [2, 7, "PER"] or '
            '{"start": 2, "end": 7, "label": "PER"}.'
        )
    return [StatedSpan(start, end, (name or "").strip() or None, text) for name in labels]
