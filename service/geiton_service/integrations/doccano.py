"""doccano: auto-labelling, and its JSONL files in both directions."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, get_args

import msgspec
from flask import Response, g
from marshmallow import EXCLUDE, RAISE, Schema, fields, validate
from msgspec import Struct, structs

from geiton.document import Document, Sentence
from geiton.errors import FormatError, InvalidInputError, LimitError
from geiton.formats import write_documents
from geiton.formats.offsets import Offsets, Unit
from geiton.formats.reading import REGISTRY
from geiton.formats.source import TextSource
from geiton.formats.spans import WIDENED
from geiton_server.corpus.changes import Entry
from geiton_server.questions import refresh
from geiton_server.storage.blobs import File
from geiton_server.storage.connection import Transaction
from geiton_server.storage.models import Model
from geiton_server.storage.tools import AutoLabelMemory
from geiton_service.http import fields as common
from geiton_service.http import parsing
from geiton_service.http.access import author, may, needs
from geiton_service.http.context import store
from geiton_service.http.description import FILE_BODY, IDEMPOTENT, TEXT, documented
from geiton_service.http.fields import about, choice
from geiton_service.http.parsing import Blueprint
from geiton_service.http.replies import (
    JobStatus,
    Reply,
    accepted,
    commit,
    download,
    returns,
    status,
)
from geiton_service.integrations.intake import Received, ToolTexts, digest, live_in, tag_words
from geiton_service.integrations.spans import AlignedWords, Mark, Placed, Unplaced
from geiton_service.integrations.tagsets import Attribute, TagParts

blueprint = Blueprint(
    "doccano",
    __name__,
    url_prefix="/integrations/doccano/<name>",
    description="doccano's auto-labelling, and its JSONL files.",
)
MAX_FILE_WORDS = 2_000_000
"""The reply reports on every span, so the API process reads the file itself."""
MAX_EMPTY_LINES = 20
"""A longer file without a single span is an idle member's, and not a list of approvals."""
JSON_LINES = REGISTRY["jsonl"].media_type
SHAPE = 'Each line must be like {"text": "Η Μαρία", "label": [[2, 7, "PER"]]}.'

HOW_TO_APPROVE = (
    'Tick "Export only approved documents" in doccano, and send that with approved=true.'
)


class LabelledSpan(NamedTuple):
    start: int
    end: int
    label: str


class Exported(Struct):
    """What our export says of an example. doccano keeps it as metadata, and gives it back."""

    id: str
    label: list[LabelledSpan]


class Example(NamedTuple):
    """A line of doccano's JSONL."""

    line: int
    text: str
    spans: list[LabelledSpan]
    exported: Exported | None


class _NamedSpan(Struct):
    start_offset: int
    end_offset: int
    label: str


_Spans = list[LabelledSpan | _NamedSpan] | None


class _Line(Struct):
    """Projects with relations export `entities`, and older versions `data` and `labels`."""

    text: str | None = None
    data: object = None
    label: _Spans = None
    labels: _Spans = None
    entities: _Spans = None
    geiton: Exported | None = None


class LayerOptionsSchema(Schema):
    layer = fields.Str(
        load_default="pos",
        metadata=about(
            "What a span's label is. Of the main layer: `pos`, `tag`, `features`, or a feature's "
            "name. Or the name of a layer of tags or spans, such as `entities`."
        ),
    )
    offsets = choice(
        get_args(Unit),
        "doccano's editor counts in UTF-16, or in graphemes if the project says so.",
        load_default="utf-16",
    )


class AutoLabelSchema(Schema):
    text = fields.Str(required=True, metadata=about("The example's text.", "Πάω στην Πάτρα."))


class JsonlExportSchema(LayerOptionsSchema):
    role = common.role("Which sentences.", load_default="train")
    requests = fields.Int(
        validate=validate.Range(1, common.LARGEST),
        metadata=about("Only the sentences of the layer's first so many open requests, in order."),
    )


class JsonlImportSchema(LayerOptionsSchema):
    role = common.role("By default a known sentence stays where it is, and a new one trains.")
    approved = fields.Bool(
        load_default=False,
        metadata=about(
            "Whether the file was exported with `Export only approved documents`. Then every line "
            "counts, also one with no spans or with only auto-labels."
        ),
    )
    unmarked = choice(
        ["auto", "outside", "unknown"],
        "For entities, what a word under no span is. `auto`: outside, in a line that counts.",
        load_default="auto",
    )
    new_tags = common.new_tags()
    encoding = fields.Str(validate=validate.Length(1, 40), metadata=about("UTF-8 by default."))
    name = fields.Str(metadata=about("The file's name, when the body is the file itself."))


class DoccanoSpan(Struct):
    start: int
    end: int
    label: str


class AutoLabels(Struct):
    version: int | None
    """The live refit; null, with no spans, while none has learned the layer."""
    spans: list[DoccanoSpan]


class JsonlImport(Struct):
    """The import job, and the first spans that gave no label or only part of one."""

    job: JobStatus
    unplaced_count: int
    unplaced: list[Unplaced]
    unchecked: int
    """The lines that gave no labels, because nobody may have looked at them."""
    warnings: list[str]


@blueprint.post("")
@needs("tag")
@blueprint.arguments(LayerOptionsSchema, location="query", unknown=RAISE)
@blueprint.arguments(AutoLabelSchema, unknown=EXCLUDE)
@returns(AutoLabels)
def auto_label(options: dict[str, Any], body: dict[str, Any], name: str) -> AutoLabels:
    """Label a text for doccano's auto-labelling

    It remembers the spans, so that an import does not take them for a person's. With the scope
    `annotate`, it also remembers how the text was cut.
    """
    model = store().models.get(name)
    attribute, texts = _attribute(model, options["layer"]), ToolTexts(model)
    if (served := live_in(model, attribute.tagset.layer)) is None:
        return AutoLabels(None, [])
    words = texts.words(body["text"])
    tags = [word.tag for word in tag_words(served, words)]
    if may("annotate", name):
        texts.remember()
    spans = _spans(words, tags, attribute, options["offsets"])

    def remember(transaction: Transaction) -> None:
        store().models.hold(transaction, model)
        AutoLabelMemory(store().connection, model).add(transaction, body["text"], spans)

    if spans:
        store().transact(remember)
    return AutoLabels(served.version.refit, [DoccanoSpan(*span) for span in spans])


@blueprint.get("/corpus")
@needs("annotate")
@blueprint.arguments(JsonlExportSchema, location="query", unknown=RAISE)
@documented({JSON_LINES: TEXT})
def export(options: dict[str, Any], name: str) -> Response:
    """Export sentences and their labels as doccano's JSONL"""
    model = store().models.get(name)
    attribute = _attribute(model, options["layer"])
    layer = attribute.tagset.layer

    def line(entry: Entry) -> bytes:
        text, sent_id = entry.sentence.text, entry.sentence.sent_id or entry.id
        words = AlignedWords(text, [replace(entry.sentence, start=0)])
        spans = _spans(words, words.labels(layer), attribute, options["offsets"])
        # doccano keeps any further key as the example's metadata.
        notes = {"sent_id": sent_id, "geiton": structs.asdict(Exported(entry.id, spans))}
        # In ASCII, since doccano guesses a file's encoding, and can be wrong about Greek in UTF-8.
        return json.dumps({"text": text, "label": spans, **notes}).encode() + b"\n"

    return download(map(line, _entries(model, layer, options)), f"{name}.jsonl", JSON_LINES)


@blueprint.post("/corpus")
@needs("admin")
@blueprint.doc(requestBody=FILE_BODY, **{IDEMPOTENT: True})
@blueprint.arguments(JsonlImportSchema, location="query", unknown=RAISE)
@returns(JsonlImport, 202)
def upload(options: dict[str, Any], name: str) -> Response:
    """Add doccano's JSONL export to the corpus

    It becomes an upload like any other: an `import` job adds it, conflicts go to review, and
    sending it twice changes nothing.
    """
    model = store().models.get(name)
    reader = _ExportReader(model, options)
    documents = reader.read(*parsing.upload())
    data = "".join(write_documents(documents, model.settings, "jsonl")).encode()
    file = g.staged = File(parsing.upload().name, store().blobs.stage(data))
    parameters = {"format": "jsonl", "role": options.get("role"), "by": author()}

    def submit(transaction: Transaction) -> Reply:
        store().models.hold(transaction, model)
        job = store().jobs.submit(transaction, "import", model, parameters, file=file)
        found, unchecked = reader.received, reader.unchecked
        note = f"{unchecked:,} line(s) gave no labels, as nobody may have checked them."
        warnings = [f"{note} {HOW_TO_APPROVE}"] if unchecked else []
        warnings += [f"{WIDENED} (count: {found.widened:,})"] if found.widened else []
        report = JsonlImport(status(job), found.unplaced_count, found.unplaced, unchecked, warnings)
        return Reply(report, headers=accepted(job).headers)

    return commit(submit, 202)


def _attribute(model: Model, name: str, *, new_tags: bool = False) -> Attribute:
    """Read the parameter `layer`: an attribute of the main layer, or else a layer's name."""
    main = TagParts.of(model, new_tags=new_tags)
    if name in main.attributes:
        return Attribute(name, main)
    layers = [layer.name for layer in model.settings.stored_layers if layer.is_tagged]
    if name not in layers:
        choices = ", ".join([*main.attributes, *layers])
        raise InvalidInputError(f"The model has no layer {name!r:.60}. Choose from: {choices}.")
    return Attribute("tag", TagParts.of(model, name, new_tags=new_tags))


def _spans(
    words: AlignedWords, tags: Sequence[str | None], attribute: Attribute, unit: Unit
) -> list[LabelledSpan]:
    """Give tags as spans. doccano drops overlaps, so words that share a letter get none."""
    offsets, spans = Offsets(words.text, unit), []
    for start, end, tag, members in words.regions(tags, attribute.tagset):
        value = attribute.value(tag)
        if value and (attribute.tagset.has_spans or words.touching(start, end) == members):
            spans.append(LabelledSpan(offsets.to_tool(start), offsets.to_tool(end), value))
    return spans


def _entries(model: Model, layer: str, options: dict[str, Any]) -> list[Entry]:
    with store().corpora.snapshot(model) as ledger:
        if "requests" not in options:
            return ledger.in_role(options["role"])
        requests = [
            request
            for request in store().requests.queue(model)
            if request.tag_layer == layer and refresh(store(), model, ledger, request)
        ]
        wanted = dict.fromkeys(request.entry for request in requests[: options["requests"]])
        return [ledger.entries[entry_id] for entry_id in wanted]


class _ExportReader:
    """Reads one of doccano's exports, which does not say who made a span or looked at a line."""

    def __init__(self, model: Model, options: dict[str, Any]) -> None:
        self._model, self._options = model, options
        self._attribute = _attribute(model, options["layer"], new_tags=options["new_tags"])
        self._texts, self._guesses = ToolTexts(model), AutoLabelMemory(store().connection, model)
        self.received, self.unchecked = Received(), 0

    def read(self, name: str, data: bytes) -> list[Document]:
        if data.startswith(b"PK\x03\x04"):
            raise FormatError(
                name, None, "This is a zip file. Unpack it, and send the .jsonl in it."
            )
        found: list[tuple[Entry | None, Sentence]] = []
        count = lines = spans = 0
        for example in _examples(TextSource(data, name, self._options.get("encoding"))):
            try:
                words, entries = self._texts.words_and_entries(
                    example.text, example.exported.id if example.exported else None
                )
            except LimitError as error:
                raise FormatError(name, example.line, str(error)) from error
            if (count := count + max(len(words.spans), 1)) > MAX_FILE_WORDS:
                raise LimitError(
                    "The number of words in the file", None, MAX_FILE_WORDS, "Split it."
                )
            placed = self._placed(example, words)
            found += zip(entries, placed.sentences, strict=True)
            self.received.report(placed)
            lines, spans = lines + 1, spans + len(example.spans)
        if not found:
            raise FormatError(name, None, "The file holds no words.")
        is_vouched = self._options["approved"] and self._options["unmarked"] != "outside"
        if is_vouched and lines > MAX_EMPTY_LINES and not spans:
            cause = (
                f"None of its {lines:,} lines has a span, as in a full export for a member who did "
                f"nothing. {HOW_TO_APPROVE} If these really have none, add unmarked=outside."
            )
            raise FormatError(name, None, cause)
        return _documents(found)

    def _placed(self, example: Example, words: AlignedWords) -> Placed:
        attribute, unit, unmarked = (
            self._attribute,
            self._options["offsets"],
            self._options["unmarked"],
        )
        held = set(_spans(words, words.labels(attribute.tagset.layer), attribute, unit))
        spans, nothing = set(example.spans), Placed([s.unlabelled() for s in words.sentences])
        if not (self._options["approved"] or self._is_checked(example, held)):
            self.unchecked += spans != held or not spans
            return nothing
        if held and not spans and unmarked != "outside" and attribute.tagset.has_spans:
            reason = "The line has no spans, and the corpus's stay. unmarked=outside removes them."
            nothing.unplaced.append(
                words.unplaced(f"line {example.line}", 0, len(words.text), reason)
            )
            return nothing
        return _place(example, words, attribute, unit, unmarked)

    def _is_checked(self, example: Example, held: set[LabelledSpan]) -> bool:
        """Tell whether importing and opening an example cannot have given it these very spans."""
        spans, shown = set(example.spans), set(example.exported.label) if example.exported else held
        if not spans or spans in (held, shown):
            return bool(self._options["unmarked"] == "outside")
        return not self._guesses.has_all(example.text, spans - shown if shown < spans else spans)


def _documents(found: Iterable[tuple[Entry | None, Sentence]]) -> list[Document]:
    """Put known sentences under the ids by which an upload finds them, and the rest together."""
    known: dict[str, dict[str, Sentence]] = {}
    new: list[Sentence] = []
    for entry, sentence in found:
        if entry is None:
            new.append(sentence)
            continue
        own = known.setdefault(entry.document, {})
        if entry.id not in own or not own[entry.id].layers:
            own[entry.id] = replace(sentence, sent_id=sentence.sent_id or entry.id)
        elif sentence.layers not in ({}, own[entry.id].layers):
            # The text comes twice with different spans. As a repeat, it goes to review.
            new.append(replace(sentence, sent_id=None, comments=()))
    added = Document(f"doccano-{digest([s.text for s in new])[:12]}", tuple(new))
    return [*(Document(name, tuple(own.values())) for name, own in known.items()), added]


def _examples(source: TextSource) -> Iterator[Example]:
    # Numbers in quotes, as a spreadsheet or script leaves them, are still numbers.
    decoder, name = msgspec.json.Decoder(_Line, strict=False), source.name
    for number, line in source.lines():
        if not line.strip():
            continue
        try:
            found = decoder.decode(line)
        except msgspec.DecodeError as error:
            raise FormatError(name, number, f"{error}. {SHAPE}") from error
        except RecursionError:
            raise FormatError(name, number, f"The JSON is nested too deeply. {SHAPE}") from None
        text = found.data if found.text is None else found.text
        if not isinstance(text, str):
            raise FormatError(name, number, f"There is no `text`. {SHAPE}")
        spans = found.label or found.entities or found.labels or []
        yield Example(number, text, list(map(_plain, spans)), found.geiton)


def _plain(span: LabelledSpan | _NamedSpan) -> LabelledSpan:
    if isinstance(span, _NamedSpan):
        return LabelledSpan(span.start_offset, span.end_offset, span.label)
    return span


def _place(
    example: Example, words: AlignedWords, attribute: Attribute, unit: Unit, unmarked: str
) -> Placed:
    """Turn an example's spans into its words' labels."""
    where, offsets = f"line {example.line}", Offsets(example.text, unit)
    marks, misfits = [], []
    for span in example.spans:
        start, end = offsets.from_tool(span.start), offsets.from_tool(span.end)
        if start is None or end is None:
            reason = f"In {unit} it lies outside the text or splits a character. See `offsets`."
            misfits.append(Unplaced(where, span.start, span.end, "", reason))
        else:
            marks.append(Mark(start, end, attribute.label(span.label)))
    complete = not misfits and unmarked != "unknown"
    placed = words.place(marks, attribute.tagset, where, complete=complete)
    in_their_unit = (
        structs.replace(span, start=offsets.to_tool(span.start), end=offsets.to_tool(span.end))
        for span in placed.unplaced
    )
    return Placed(placed.sentences, [*misfits, *in_their_unit], placed.widened)
