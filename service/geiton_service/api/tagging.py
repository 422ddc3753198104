from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import msgspec
from flask import Response, request
from marshmallow import Schema, ValidationError, fields, validate, validates_schema
from msgspec import UNSET, Struct, UnsetType, structs

from geiton.document import Document, Sentence
from geiton.errors import InvalidInputError, LimitError
from geiton.formats import conllu, drafts, replies, source
from geiton.formats.source import quoted
from geiton_server.storage.taggers import Served
from geiton_service.http import bodies
from geiton_service.http.access import needs, require
from geiton_service.http.context import store
from geiton_service.http.description import TEXT, documented
from geiton_service.http.fields import SentencesField, VersionField, about, choice
from geiton_service.http.parsing import Blueprint, load
from geiton_service.http.replies import returns
from geiton_service.http.tagging import (
    CHARACTERS_PER_WORD,
    CONLLU,
    check_length,
    count_words,
    split_text,
    tag_sentences,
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


class _Text(NamedTuple):
    id: str | int
    text: str | None
    metadata: dict[str, Any]


class _SentText(Struct):
    id: str | int
    text: str | None


class DocumentsField(fields.Field[list[_Text]]):
    """Texts with their ids, and whatever other fields the client wants back."""

    def __init__(self) -> None:
        properties = {"id": {"type": ["string", "integer"]}, "text": {"type": ["string", "null"]}}
        items = {"type": "object", "properties": properties, "required": ["id", "text"]}
        described = "Several texts. Other fields of each come back as its `metadata`."
        super().__init__(metadata=about(described, type="array", items=items))

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> list[_Text]:
        try:
            msgspec.convert(value, list[_SentText])
        except msgspec.ValidationError as error:
            raise ValidationError(
                f'{error}. Give a list like [{{"id": 1, "text": "Ναι."}}].'
            ) from error
        return [
            _Text(
                sent["id"], sent["text"], {k: v for k, v in sent.items() if k not in ("id", "text")}
            )
            for sent in value
        ]


class TagOptionsSchema(Schema):
    version = VersionField()
    alternatives = Count(100, "Runner-up tags for each word; there are seven at most.")
    neighbors = Count(100, "Training examples for each word. Needs the scope `annotate`.")
    presegmented = fields.Bool(metadata=about("Whether each line of the text is one sentence."))
    replace_lemmas = fields.Bool(metadata=about("Also replace the lemmas of a CoNLL-U body."))
    output = choice(["json", "conllu"], f"`conllu` is the same as `Accept: {CONLLU}`.")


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
    sentences: list[replies.TaggedSentence] | UnsetType = UNSET
    documents: list[replies.TaggedText] | UnsetType = UNSET
    warnings: list[str] | UnsetType = UNSET


_options, _request = TagOptionsSchema(), TagRequestSchema()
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
    Options go in the JSON or in the query. Offsets are code points in the text as sent.
    """
    asked = load(_options, request.args.to_dict()) if request.query_string else {}
    if request.mimetype not in ("text/plain", CONLLU):
        asked |= load(_request, bodies.json_body())
    if asked.get("neighbors"):
        require("annotate", name, "Neighbours show training sentences, so asking for them")
    served = store().taggers.serving(name, asked.get("version"))
    documents = _split_documents(served, asked) if "documents" in asked else None
    if documents is None:
        sentences = _read(served, asked)
    else:
        sentences = [sentence for document in documents for sentence in document.sentences]
    tagged = tag_sentences(
        served, sentences, asked.get("alternatives", 0), asked.get("neighbors", 0)
    )
    reply = TagReply(name, served.version.version)
    if foreign := sum(words[0].foreign for words in tagged):
        reply.warnings = [replies.foreign_warning(foreign, len(sentences))]
    if _wants_conllu(asked):
        blocks = conllu.write(
            sentences if documents is None else list(_with_headings(documents)),
            served.tagger.settings,
            tagged=tagged,
            replace_lemmas=asked.get("replace_lemmas", False),
        )
        headers = [("Geiton-Version", str(reply.version))]
        headers += [("Geiton-Warning", warning) for warning in reply.warnings or ()]
        return Response("".join(blocks), headers=headers, mimetype=CONLLU)
    described = iter(replies.describe(sentences, tagged))
    if documents is None:
        return structs.replace(reply, sentences=list(described))
    reply.documents = [
        replies.TaggedText(
            sent.id, list(islice(described, len(cut.sentences))), cut.metadata or UNSET
        )
        for sent, cut in zip(asked["documents"], documents, strict=True)
    ]
    return reply


def _split_documents(served: Served, asked: dict[str, Any]) -> list[Document]:
    records, presegmented = asked["documents"], asked.get("presegmented", False)
    check_length(sum(len(record.text or "") + CHARACTERS_PER_WORD for record in records))
    documents = []
    for record in records:
        try:
            sentences = served.tagger.tokenizer.split(record.text or "", presegmented=presegmented)
        except LimitError as error:
            raise InvalidInputError(f"In the document {quoted(str(record.id))}: {error}") from error
        documents.append(Document(str(record.id), tuple(sentences), record.metadata))
    return documents


def _with_headings(documents: Sequence[Document]) -> Iterator[Sentence]:
    for document in documents:
        stem, heading = (
            "-".join(document.id.split()),
            drafts.heading_of(document.id, document.metadata),
        )
        for number, sentence in enumerate(document.sentences, start=1):
            lines = (*(heading if number == 1 else ()), *sentence.comments)
            yield structs.replace(sentence, sent_id=f"{stem}-{number}", comments=lines)


def _read(served: Served, asked: dict[str, Any]) -> list[Sentence]:
    if "sentences" in asked:
        count_words(asked["sentences"])
        return replies.of_words(asked["sentences"])
    text = asked.get("text")
    if text is None:
        text = source.decode(bodies.raw_body(), "the body", request.mimetype_params.get("charset"))
    if request.mimetype == CONLLU:
        return conllu.read(text, "the body", served.tagger.settings, labels=False)
    return split_text(served.tagger.tokenizer, text, presegmented=asked.get("presegmented", False))


def _wants_conllu(asked: dict[str, Any]) -> bool:
    if "output" in asked or "text/" not in request.headers.get("Accept", ""):
        return asked.get("output") == "conllu"
    offers = ("application/json", CONLLU, "text/conllu", "text/plain")
    return request.accept_mimetypes.best_match(offers) in offers[1:]
