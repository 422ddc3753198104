"""doccano: auto-labelling, and its JSONL files in both directions."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, get_args

import msgspec
from flask import Response, g
from marshmallow import EXCLUDE, RAISE, Schema, fields, validate
from msgspec import Struct, structs

from geiton.document import Sentence
from geiton.errors import FormatError, LimitError
from geiton.formats import conllu, source
from geiton.formats.reading import REGISTRY
from geiton.formats.source import numbered_lines
from geiton_server.corpus.changes import Entry
from geiton_server.corpus.imports import ROLE_COMMENTS
from geiton_server.corpus.ledger import Ledger
from geiton_server.questions import refresh
from geiton_server.storage.blobs import File
from geiton_server.storage.connection import Transaction
from geiton_server.storage.models import Model
from geiton_service.http import bodies
from geiton_service.http import fields as common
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
from geiton_service.http.tagging import tag_sentences
from geiton_service.integrations.intake import Received, ToolTexts
from geiton_service.integrations.spans import AlignedWords, Mark, Offsets, Placed, Unit, Unplaced
from geiton_service.integrations.tagsets import Layer, TagParts

# doccano's JSONL: a text and its labelled spans on each line.


SHAPE = 'Each line must be like {"text": "Η Μαρία", "label": [[2, 7, "PER"]]}.'


class LabelledSpan(NamedTuple):
    start: int
    end: int
    label: str


class Example(NamedTuple):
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


def read_examples(content: str, name: str) -> Iterator[Example]:
    # Numbers in quotes, as a spreadsheet or script leaves them, are still numbers.
    decoder = msgspec.json.Decoder(_Line, strict=False)
    for number, line in numbered_lines(content):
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


def write(text: str, spans: list[LabelledSpan], sent_id: str) -> bytes:
    """doccano keeps the further key as the example's metadata."""
    return msgspec.json.encode({"text": text, "label": spans, "sent_id": sent_id}) + b"\n"


def _plain(span: LabelledSpan | _NamedSpan) -> LabelledSpan:
    if isinstance(span, _NamedSpan):
        return LabelledSpan(span.start_offset, span.end_offset, span.label)
    return span


# Tags as doccano's spans, and its examples as sentences for an import.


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


JSON_LINES = REGISTRY["jsonl"].media_type
blueprint = Blueprint(
    "doccano",
    __name__,
    url_prefix="/integrations/doccano/<name>",
    description="doccano's auto-labelling, and its JSONL files.",
)
MAX_FILE_WORDS = 2_000_000
"""The reply reports on every span, so the API process reads the file itself."""


class LayerOptionsSchema(Schema):
    layer = fields.Str(
        load_default="pos",
        metadata=about("What a span's label is: `pos`, `tag`, `features`, or a feature's name."),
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
        metadata=about("Only the sentences of the first so many open requests, in their order."),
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
    """The live refit; null, with no spans, while there is none."""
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
    layer, texts = Layer(options["layer"], TagParts.of(model)), ToolTexts(model)
    if (served := store().taggers.live(model)) is None:
        return AutoLabels(None, [])
    words = texts.words(body["text"])
    tags = [word.tag for sentence in tag_sentences(served, words.sentences) for word in sentence]
    if may("annotate", name):
        texts.remember()
    spans = spans_of(words, tags, layer, options["offsets"])
    return AutoLabels(served.version.refit, [DoccanoSpan(*span) for span in spans])


@blueprint.get("/corpus")
@needs("annotate")
@blueprint.arguments(JsonlExportSchema, location="query", unknown=RAISE)
@documented({JSON_LINES: TEXT})
def export(options: dict[str, Any], name: str) -> Response:
    """Export sentences and their labels as doccano's JSONL"""
    model = store().models.get(name)
    layer = Layer(options["layer"], TagParts.of(model))

    def line(entry: Entry) -> bytes:
        text = entry.sentence.text
        words = AlignedWords(text, [structs.replace(entry.sentence, start=0)])
        spans = current_spans(words, layer, options["offsets"])
        return write(text, spans, entry.sentence.sent_id or entry.id)

    return download(map(line, _entries(model, options)), f"{name}.jsonl", JSON_LINES)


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
        named = list(for_import(sentences, ledger))
    data = "".join(conllu.write(named, model.settings)).encode()
    file = g.staged = File(bodies.upload().name, store().blobs.stage(data))
    parameters = {"format": "conllu", "role": options.get("role"), "by": author()}

    def submit(transaction: Transaction) -> Reply:
        store().models.hold(transaction, model)
        job = store().jobs.submit(transaction, "import", model, parameters, file=file)
        report = JsonlImport(status(job), received.unplaced_count, received.unplaced)
        return Reply(report, headers=accepted(job).headers)

    return commit(submit, 202)


def _entries(model: Model, options: dict[str, Any]) -> list[Entry]:
    with store().corpora.open(model) as ledger:
        if "requests" not in options:
            return ledger.in_role(options["role"])
        fresh = [r for r in store().requests.queue(model) if refresh(store(), model, ledger, r)]
        wanted = dict.fromkeys(request.entry for request in fresh[: options["requests"]])
        return [ledger.entries[entry_id] for entry_id in wanted]


def _read_upload(model: Model, options: dict[str, Any], received: Received) -> list[Sentence]:
    name, data = bodies.upload()
    if data.startswith(b"PK\x03\x04"):
        raise FormatError(name, None, "This is a zip file. Unpack it, and send the .jsonl in it.")
    layer = Layer(options["layer"], TagParts.of(model, new_tags=options["new_tags"]))
    texts, sentences, count = ToolTexts(model), [], 0
    for example in read_examples(source.decode(data, name, options.get("encoding")), name):
        try:
            words = texts.words(example.text)
        except LimitError as error:
            raise FormatError(name, example.line, str(error)) from error
        if (count := count + len(words.spans)) > MAX_FILE_WORDS:
            raise LimitError("The number of words in the file", None, MAX_FILE_WORDS, "Split it.")
        placed = read(example, words, layer, options["offsets"], options["unmarked"])
        sentences += placed.sentences
        received.report(placed.unplaced)
    if not sentences:
        raise FormatError(name, None, "The file holds no words.")
    return sentences
