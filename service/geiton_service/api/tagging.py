"""Tagging text within a request."""

from functools import lru_cache, partial
from typing import Any, cast

import msgspec
from flask import Response
from marshmallow import Schema, ValidationError, fields, validate, validates_schema
from msgspec import UNSET, Struct, UnsetType

from geiton import formats
from geiton.document import Document
from geiton.errors import InvalidInputError, LimitError, quoted
from geiton.formats import output, replies, source
from geiton.formats.drafts import with_sentences
from geiton.formats.reading import Reading, whole_documents
from geiton_server.storage.taggers import Served
from geiton_service.http import parsing
from geiton_service.http.access import hidden_sources, needs, require
from geiton_service.http.context import config, current_request, store
from geiton_service.http.description import TEXT, documented
from geiton_service.http.fields import (
    LayersField,
    NamesField,
    SentencesField,
    VersionField,
    about,
    choice,
    placeholder_tree,
)
from geiton_service.http.parsing import Blueprint, load
from geiton_service.http.replies import returns
from geiton_service.http.tagging import (
    CHARACTERS_PER_WORD,
    CONLLU,
    check_length,
    count_words,
    tag_documents,
)

blueprint = Blueprint("tagging", __name__, url_prefix="/v1", description="Text in, tags out.")

_EXAMPLE_WORD = {
    **{"form": "σ", "token": "στην", "start": 4, "end": 8, "tag": "ADP", "upos": "ADP"},
    **{"feats": {}, "lemma": "σε", "confidence": 0.999, "uncertainty": 0.002, "known": True},
}
_EXAMPLE_SENTENCE = {"text": "Πάω στην Πάτρα.", "start": 0, "end": 15, "uncertainty": 0.08}
EXAMPLE = {
    "model": "el",
    "version": 3,
    "sentences": [_EXAMPLE_SENTENCE | {"words": [_EXAMPLE_WORD]}],
}


class Count(fields.Int):
    """How many to give; `true` asks for the usual three."""

    def __init__(self, most: int, description: str) -> None:
        super().__init__(validate=validate.Range(0, most), metadata=about(description))

    def _deserialize(self, value: Any, *arguments: Any, **options: Any) -> int:
        if isinstance(value, bool) or value in ("true", "false"):
            return 3 if value in (True, "true") else 0
        if isinstance(value, float):
            raise self.make_error("invalid")
        return super()._deserialize(value, *arguments, **options)


class _SentText(Struct):
    id: str | int
    text: str | None


class DocumentsField(fields.Field[list[Document]]):
    """Texts with their ids, and whatever other fields the client wants back."""

    def __init__(self) -> None:
        properties = {"id": {"type": ["string", "integer"]}, "text": {"type": ["string", "null"]}}
        items = {"type": "object", "properties": properties, "required": ["id", "text"]}
        described = "Several texts. Other fields of each come back as its `metadata`."
        super().__init__(metadata=about(described, type="array", items=items))

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> list[Document]:
        try:
            msgspec.convert(value, list[_SentText])
        except msgspec.ValidationError as error:
            raise ValidationError(
                f'{error}. Give a list like [{{"id": 1, "text": "Ναι."}}].'
            ) from error
        records = [dict(sent) for sent in value]
        return [
            Document(own.pop("id"), text=own.pop("text") or "", metadata=own) for own in records
        ]


class TagOptionsSchema(Schema):
    version = VersionField()
    layers = LayersField(
        "The layers to work out; all by default. They replace those that a CoNLL-U body has."
    )
    alternatives = Count(100, "Runner-up tags for each word; there are seven at most.")
    neighbors = Count(100, "Training examples for each word. Needs the scope `annotate`.")
    presegmented = fields.Bool(metadata=about("Whether each line of the text is one sentence."))
    replace_lemmas = fields.Bool(metadata=about("Also replace the lemmas of a CoNLL-U body."))
    placeholder_tree = placeholder_tree()
    offsets = choice(
        ["code-points", "utf-16"],
        "What the JSON's offsets count. JavaScript and Java use `utf-16`.",
    )
    output = choice(["json", "conllu"], f"`conllu` is the same as `Accept: {CONLLU}`.")
    is_traffic = fields.Bool(
        data_key="traffic",
        metadata=about("With false, the text is neither counted towards drift nor collected."),
    )
    # A schema has an attribute `fields` of its own.
    word_fields = NamesField(
        fields.Str(),
        200,
        "The fields that each word keeps in the JSON. It lacks the others, even required ones.",
        data_key="fields",
    )


class TagRequestSchema(TagOptionsSchema):
    text = fields.Str(metadata=about("Raw text. Give this, `sentences` or `documents`."))
    sentences = SentencesField()
    documents = DocumentsField()

    @validates_schema
    def has_one_input(self, values: dict[str, Any], **_: Any) -> None:
        if len(values.keys() & {"text", "sentences", "documents"}) != 1:
            raise ValidationError("Give either `text` or `sentences`, or else `documents`.")


class TagReply(Struct):
    """Has `documents` if the request had, and otherwise `sentences`."""

    model: str
    version: int
    generator: str | UnsetType = UNSET
    """With `fields`. It marks the words as a tagger's output, should they be uploaded."""
    sentences: list[replies.TaggedSentence] | UnsetType = UNSET
    documents: list[replies.TaggedText] | UnsetType = UNSET
    warnings: list[str] | UnsetType = UNSET


# No field is required or has a default, and `partial` has marshmallow pass over absent ones.
_options, _request = TagOptionsSchema(partial=True), TagRequestSchema(partial=True)
_PASSED_ON = frozenset({"layers", "alternatives", "neighbors", "is_traffic"})
_CACHED_OPTIONS_BYTES = 1000
_BODY = {
    "application/json": {"schema": TagRequestSchema, "example": {"text": "Πάω στην Πάτρα."}},
    "text/plain": TEXT,
    CONLLU: TEXT,
}


@blueprint.post("/models/<name>/tag")
@needs("tag")
@blueprint.doc(
    parameters=[{"in": "query", "schema": TagOptionsSchema}],
    requestBody={"required": True, "content": _BODY},
)
@documented({CONLLU: TEXT})
@returns(TagReply, example=EXAMPLE)
def tag(name: str) -> TagReply | Response:
    """Tag text

    Takes JSON, raw text as `text/plain`, or a CoNLL-U file's words as `text/x-conllu`.
    Options go in the JSON or in the query. Offsets count in the text as sent.
    """
    request = current_request()
    asked = load(_options, parsing.query(_options)) if request.query_string else {}
    if request.mimetype not in ("text/plain", CONLLU):
        asked |= _load_json(parsing.json_body())
    if asked.get("neighbors"):
        require("annotate", name, "Neighbours show training sentences, so asking for them")
    served, documents = _serve_and_read(name, asked)
    if "word_fields" in asked:
        replies.check_fields(asked["word_fields"], served.tagger.layers)
    options = {name: asked[name] for name in asked.keys() & _PASSED_ON}
    tagged = tag_documents(served, documents, **options)
    reply = TagReply(name, served.version.version)
    foreign = sum(document.foreign_sentences for document in tagged)
    unsure = sum(document.unsure_sentences for document in tagged)
    if foreign or unsure:
        sentences = sum(len(document.sentences) for document in documents)
        reply.warnings = replies.warnings_of(sentences, foreign, unsure)
    if _wants_conllu(asked):
        flags = {name: asked.get(name, False) for name in ("replace_lemmas", "placeholder_tree")}
        text = "".join(formats.write(tagged, "conllu", model=name, version=reply.version, **flags))
        headers = [("Geiton-Version", str(reply.version))]
        headers += [("Geiton-Warning", " ".join(text.split())) for text in reply.warnings or ()]
        return Response(text, headers=headers, mimetype=CONLLU)
    if asked.get("neighbors") and (hidden := hidden_sources(served.model)):
        note = (
            f"Your token is for {name!r} alone, so a neighbour from {', '.join(sorted(hidden))} "
            "shows its word without its sentence."
        )
        reply.warnings = [*(reply.warnings or ()), note]
    form = asked.get("word_fields"), asked.get("offsets", "code-points")
    if "word_fields" in asked:
        reply.generator = output.origin_of(name, reply.version).generator
    if "documents" in asked:
        reply.documents = [
            replies.TaggedText(each.id, each.shown(*form), each.metadata or UNSET)
            for each in tagged
        ]
    else:
        reply.sentences = [sentence for document in tagged for sentence in document.shown(*form)]
    return reply


def _load_json(body: Any) -> dict[str, Any]:
    """Check a JSON body. Clients send one text after another with the same options, and checking
    those takes as long as tokenising a sentence, so the result is cached."""
    if type(body) is dict and type(text := body.get("text")) is str:
        options = msgspec.json.encode(body | {"text": ""})
        if len(options) <= _CACHED_OPTIONS_BYTES:
            return _load_options(options) | {"text": text}
    return cast(dict[str, Any], load(_request, body))


@lru_cache(maxsize=256)
def _load_options(options: bytes) -> dict[str, Any]:
    return cast(dict[str, Any], load(_request, msgspec.json.decode(options)))


def _serve_and_read(name: str, asked: dict[str, Any]) -> tuple[Served, list[Document]]:
    """Cut a text while Redis confirms the version, and again should that have changed."""
    early: list[tuple[Served, list[Document]]] = []

    def read(known: Served) -> None:
        early.append((known, _read(known, asked)))

    meanwhile = read if "text" in asked else None  # Another body may be slow to come.
    served = store().taggers.serving(name, asked.get("version"), meanwhile=meanwhile)
    return early[0] if early and early[0][0] is served else (served, _read(served, asked))


def _read(served: Served, asked: dict[str, Any]) -> list[Document]:
    """Give what was sent as documents that are cut into sentences, after a look at its size."""
    if "sentences" in asked:
        count_words(asked["sentences"])
        return [Document(None, tuple(replies.of_words(asked["sentences"])), is_declared=False)]
    tokenizer = served.tagger.tokenizer
    cut = partial(
        with_sentences, tokenizer=tokenizer.by_line() if asked.get("presegmented") else tokenizer
    )
    if "documents" in asked:
        check_length(sum(len(each.text) + CHARACTERS_PER_WORD for each in asked["documents"]))
        documents = []
        for document in asked["documents"]:
            try:
                documents.append(cut(document))
            except LimitError as error:
                raise InvalidInputError(
                    f"In the document {quoted(str(document.id))}: {error}"
                ) from error
        return documents
    if (text := asked.get("text")) is None:
        request, body, limit = current_request(), parsing.raw_body(), config().max_body_bytes
        charset = request.mimetype_params.get("charset")
        if request.mimetype == CONLLU:
            reading = Reading(
                body,
                "the body",
                served.tagger.settings,
                format="conllu",
                encoding=charset,
                labels=False,
                max_bytes=limit,
            )
            return list(whole_documents(reading.uncut_parts()))
        text = source.decode(body, "the body", charset, limit)
    check_length(len(text))
    return [cut(Document(None, text=text, is_declared=False))]


def _wants_conllu(asked: dict[str, Any]) -> bool:
    request = current_request()
    if "output" in asked or "text/" not in request.environ.get("HTTP_ACCEPT", ""):
        return asked.get("output") == "conllu"
    offers = ("application/json", CONLLU, "text/conllu", "text/plain")
    return request.accept_mimetypes.best_match(offers) in offers[1:]
