from typing import Any, get_args

from flask import Response, g
from marshmallow import EXCLUDE, RAISE, Schema, fields, validate
from msgspec import Struct, structs

from geiton import formats
from geiton.corpus import Sentence
from geiton.errors import FormatError, LimitError
from geiton.formats import conllu
from geiton.formats.registry import REGISTRY
from geiton.server.annotation.freshness import refresh
from geiton.server.ledger.entries import Entry
from geiton.server.storage.connection import Transaction
from geiton.server.storage.files import File
from geiton.server.storage.models import Model
from geiton_service.http import bodies
from geiton_service.http import fields as common
from geiton_service.http.access import author, may, needs
from geiton_service.http.context import store
from geiton_service.http.description import FILE_BODY, IDEMPOTENT, TEXT, documented
from geiton_service.http.fields import about, choice
from geiton_service.http.jobs import JobStatus, accepted, status
from geiton_service.http.parsing import Blueprint
from geiton_service.http.replies import Reply, commit, download, returns
from geiton_service.http.tagging import tag_sentences
from geiton_service.integrations.doccano import examples, jsonl
from geiton_service.integrations.intake import Received
from geiton_service.integrations.offsets import Unit
from geiton_service.integrations.spans import AlignedWords, Unplaced
from geiton_service.integrations.texts import ToolTexts
from geiton_service.integrations.vocabulary import Layer, TagParts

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
    spans = examples.spans_of(words, tags, layer, options["offsets"])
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
        spans = examples.current_spans(words, layer, options["offsets"])
        return jsonl.write(text, spans, entry.sentence.sent_id or entry.id)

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
        named = list(examples.for_import(sentences, ledger))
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
    for example in jsonl.read(formats.decode(data, name, options.get("encoding")), name):
        try:
            words = texts.words(example.text)
        except LimitError as error:
            raise FormatError(name, example.line, str(error)) from error
        if (count := count + len(words.spans)) > MAX_FILE_WORDS:
            raise LimitError("The number of words in the file", None, MAX_FILE_WORDS, "Split it.")
        placed = examples.read(example, words, layer, options["offsets"], options["unmarked"])
        sentences += placed.sentences
        received.report(placed.unplaced)
    if not sentences:
        raise FormatError(name, None, "The file holds no words.")
    return sentences
