from collections.abc import Iterable, Sequence
from typing import Any

from flask import Response, request
from marshmallow import Schema, ValidationError, fields, validate, validates_schema
from msgspec import Struct

from geiton import formats
from geiton.corpus import Sentence
from geiton.errors import LimitError
from geiton.formats import conllu, replies
from geiton.results import TaggedWord
from geiton.server.storage.taggers import Served
from geiton.text.tokenizer import Tokenizer
from geiton_service.api.fields import SentencesField, VersionField, about, choice
from geiton_service.http import bodies, monitoring
from geiton_service.http.access import needs, require
from geiton_service.http.context import config, store
from geiton_service.http.description import TEXT, documented
from geiton_service.http.parsing import Blueprint, load
from geiton_service.http.replies import returns

blueprint = Blueprint("tagging", __name__, url_prefix="/v1", description="Text in, tags out.")

CONLLU = "text/x-conllu"
CHARACTERS_PER_WORD = 12
MAX_NEIGHBORS_PER_REPLY = 20_000
USE_A_JOB = "Send less at once, or use a `tag` job (GEITON_MAX_REQUEST_WORDS)."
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


class TagOptionsSchema(Schema):
    version = VersionField()
    alternatives = Count(100, "Runner-up tags for each word; there are seven at most.")
    neighbors = Count(100, "Training examples for each word. Needs the scope `annotate`.")
    presegmented = fields.Bool(metadata=about("Whether each line of the text is one sentence."))
    output = choice(["json", "conllu"], f"`conllu` is the same as `Accept: {CONLLU}`.")


class TagRequestSchema(TagOptionsSchema):
    text = fields.Str(metadata=about("Raw text. Give this or `sentences`."))
    sentences = SentencesField()

    @validates_schema
    def has_one_input(self, values: dict[str, Any], **_: Any) -> None:
        if ("text" in values) == ("sentences" in values):
            raise ValidationError("Give either `text` or `sentences`.")


class TagReply(Struct):
    model: str
    version: int
    sentences: list[replies.TaggedSentence]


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
    sentences = _read(served, asked)
    tagged = tag_sentences(
        served, sentences, asked.get("alternatives", 0), asked.get("neighbors", 0)
    )
    if not _wants_conllu(asked):
        return TagReply(name, served.version.version, replies.describe(sentences, tagged))
    blocks = conllu.write(sentences, served.tagger.settings, tagged=tagged)
    headers = {"Geiton-Version": str(served.version.version)}
    return Response("".join(blocks), headers=headers, mimetype=CONLLU)


def split_text(tokenizer: Tokenizer, text: str, *, presegmented: bool = False) -> list[Sentence]:
    """Cut a request's text, after a quick look at its size."""
    limit = CHARACTERS_PER_WORD * config().max_request_words
    if len(text) > limit:
        raise LimitError("The number of characters in the text", len(text), limit, USE_A_JOB)
    return tokenizer.split(text, presegmented=presegmented)


def count_words(sentences: Iterable[Sequence[str]]) -> int:
    """Count a request's words, and refuse too many."""
    words, limit = sum(map(len, sentences)), config().max_request_words
    if words > limit:
        raise LimitError("The number of words in the request", words, limit, USE_A_JOB)
    return words


def tag_sentences(
    served: Served, sentences: Sequence[Sentence], alternatives: int = 0, neighbors: int = 0
) -> list[list[TaggedWord]]:
    """Tag for a request: within its limits, and counted in the metrics."""
    forms = [sentence.forms for sentence in sentences]
    words = count_words(forms)
    if words * neighbors > MAX_NEIGHBORS_PER_REPLY:
        raise LimitError(
            "The number of neighbours in the reply",
            words * neighbors,
            MAX_NEIGHBORS_PER_REPLY,
            "Send fewer words, or ask for fewer neighbours.",
        )
    monitoring.WORDS_TAGGED.labels(served.model.name).inc(words)
    return served.tagger.tag(forms, alternatives=alternatives, neighbors=neighbors)


def _read(served: Served, asked: dict[str, Any]) -> list[Sentence]:
    if "sentences" in asked:
        count_words(asked["sentences"])
        return replies.of_words(asked["sentences"])
    text = asked.get("text")
    if text is None:
        text = formats.decode(bodies.raw_body(), "the body", request.mimetype_params.get("charset"))
    if request.mimetype == CONLLU:
        return conllu.read(text, "the body", served.tagger.settings, labels=False)
    return split_text(served.tagger.tokenizer, text, presegmented=asked.get("presegmented", False))


def _wants_conllu(asked: dict[str, Any]) -> bool:
    if "output" in asked or "text/" not in request.headers.get("Accept", ""):
        return asked.get("output") == "conllu"
    offers = ("application/json", CONLLU, "text/conllu", "text/plain")
    return request.accept_mimetypes.best_match(offers) in offers[1:]
