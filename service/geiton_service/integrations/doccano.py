"""doccano: auto-labelling, and its JSONL files in both directions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, get_args

import msgspec
from flask import Response, g
from marshmallow import EXCLUDE, RAISE, Schema, fields, validate
from msgspec import Struct, structs

from geiton.document import Sentence
from geiton.errors import FormatError, InvalidInputError, LimitError
from geiton.formats import conllu, source
from geiton.formats.reading import REGISTRY
from geiton_server.corpus.changes import ROLES, Entry
from geiton_server.corpus.ledger import Ledger
from geiton_server.questions import refresh
from geiton_server.storage.blobs import File
from geiton_server.storage.connection import Transaction
from geiton_server.storage.models import Model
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
from geiton_service.integrations.intake import Received, ToolTexts, live_in, tag_words
from geiton_service.integrations.spans import AlignedWords, Mark, Offsets, Placed, Unit, Unplaced
from geiton_service.integrations.tagsets import Attribute, TagParts

blueprint = Blueprint(
    "doccano",
    __name__,
    url_prefix="/integrations/doccano/<name>",
    description="doccano's auto-labelling, and its JSONL files.",
)
MAX_FILE_WORDS = 2_000_000
"""The reply reports on every span, so the API process reads the file itself."""
JSON_LINES = REGISTRY["jsonl"].media_type
SHAPE = 'Each line must be like {"text": "Η Μαρία", "label": [[2, 7, "PER"]]}.'


class LabelledSpan(NamedTuple):
    start: int
    end: int
    label: str


class Example(NamedTuple):
    """A line of doccano's JSONL."""

    line: int
    text: str
    spans: list[LabelledSpan]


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
    unmarked = choice(
        ["auto", "outside", "unknown"],
        "For entities, what a word under no span is. `auto`: outside, if the line's spans are new.",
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


@blueprint.post("")
@needs("tag")
@blueprint.arguments(LayerOptionsSchema, location="query", unknown=RAISE)
@blueprint.arguments(AutoLabelSchema, unknown=EXCLUDE)
@returns(AutoLabels)
def auto_label(options: dict[str, Any], body: dict[str, Any], name: str) -> AutoLabels:
    """Label a text for doccano's auto-labelling

    With the scope `annotate`, it remembers how the text was cut, for the import that follows.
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
        return msgspec.json.encode({"text": text, "label": spans, "sent_id": sent_id}) + b"\n"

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
    model, received = store().models.get(name), Received()
    sentences = _read_upload(model, options, received)
    with store().corpora.open(model) as ledger:
        named = [_identified(sentence, ledger) for sentence in sentences]
    data = "".join(conllu.write(named, model.settings)).encode()
    file = g.staged = File(parsing.upload().name, store().blobs.stage(data))
    parameters = {"format": "conllu", "role": options.get("role"), "by": author()}

    def submit(transaction: Transaction) -> Reply:
        store().models.hold(transaction, model)
        job = store().jobs.submit(transaction, "import", model, parameters, file=file)
        report = JsonlImport(status(job), received.unplaced_count, received.unplaced)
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
    with store().corpora.open(model) as ledger:
        if "requests" not in options:
            return ledger.in_role(options["role"])
        requests = [
            request
            for request in store().requests.queue(model)
            if request.tag_layer == layer and refresh(store(), model, ledger, request)
        ]
        wanted = dict.fromkeys(request.entry for request in requests[: options["requests"]])
        return [ledger.entries[entry_id] for entry_id in wanted]


def _read_upload(model: Model, options: dict[str, Any], received: Received) -> list[Sentence]:
    name, data = parsing.upload()
    if data.startswith(b"PK\x03\x04"):
        raise FormatError(name, None, "This is a zip file. Unpack it, and send the .jsonl in it.")
    attribute = _attribute(model, options["layer"], new_tags=options["new_tags"])
    texts, sentences, count = ToolTexts(model), [], 0
    for example in _examples(source.decode(data, name, options.get("encoding")), name):
        try:
            words = texts.words(example.text)
        except LimitError as error:
            raise FormatError(name, example.line, str(error)) from error
        if (count := count + len(words.spans)) > MAX_FILE_WORDS:
            raise LimitError("The number of words in the file", None, MAX_FILE_WORDS, "Split it.")
        placed = _place(example, words, attribute, options["offsets"], options["unmarked"])
        sentences += placed.sentences
        received.report(placed.unplaced)
    if not sentences:
        raise FormatError(name, None, "The file holds no words.")
    return sentences


def _examples(content: str, name: str) -> Iterator[Example]:
    # Numbers in quotes, as a spreadsheet or script leaves them, are still numbers.
    decoder = msgspec.json.Decoder(_Line, strict=False)
    for number, line in source.numbered_lines(content):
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
        yield Example(number, text, list(map(_plain, spans)))


def _plain(span: LabelledSpan | _NamedSpan) -> LabelledSpan:
    if isinstance(span, _NamedSpan):
        return LabelledSpan(span.start_offset, span.end_offset, span.label)
    return span


def _place(
    example: Example, words: AlignedWords, attribute: Attribute, unit: Unit, unmarked: str
) -> Placed:
    """Turn an example's spans into its words' labels."""
    where, offsets = f"line {example.line}", Offsets(example.text, unit)
    in_corpus = _spans(words, words.labels(attribute.tagset.layer), attribute, unit)
    # A line whose spans are just those that we hold, or none, may never have been looked at.
    if unmarked != "outside" and sorted(example.spans) == in_corpus:
        return Placed([sentence.unlabelled() for sentence in words.sentences])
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
    return Placed(placed.sentences, [*misfits, *in_their_unit])


def _identified(sentence: Sentence, ledger: Ledger) -> Sentence:
    """Give a sentence the id and role by which an import finds it, even among dev and test."""
    key = sentence.key
    role = next((role for role in ROLES if ledger.duplicate_ids(key, role, 1)), None)
    return replace(sentence, sent_id=sentence.sent_id or f"doccano-{key}", role=role)
