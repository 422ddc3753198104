from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import parse_qsl

import msgspec
from flask import Response, request
from msgspec import Struct

from geiton import formats
from geiton.corpus import Sentence
from geiton.errors import InvalidInputError, NotFoundError
from geiton.formats import conllu
from geiton.server.storage.taggers import Served
from geiton.server.storage.versions import LIVE
from geiton_service.http import bodies, problems
from geiton_service.http.access import caller, may, needs, require
from geiton_service.http.context import config, store
from geiton_service.http.description import TEXT
from geiton_service.http.parsing import Blueprint
from geiton_service.http.replies import returns
from geiton_service.http.tagging import count_words, split_text, tag_sentences
from geiton_service.integrations.udpipe import documents
from geiton_service.startup import DEMO

blueprint = Blueprint(
    "udpipe",
    __name__,
    url_prefix="/integrations/udpipe",
    description="UDPipe's REST API, without the parser. Errors are plain text, as UDPipe's are.",
)
RAW = "generic_tokenizer"
INPUTS = ("conllu", "horizontal", "vertical", RAW)
OUTPUTS = ("conllu", "horizontal", "vertical", "plaintext")
OFF = "none"
MAX_PARAMETERS = 50
NO_PARSER = (
    "Geiton tags but has no parser. Leave out the `parser` parameter; in udapi, pass parse=False."
)
_PARAMETERS = {
    "data": "The text.",
    "model": "A model's name or language; /models gives the default.",
    "tokenizer": "If present, `data` is raw text. Options: presegmented;ranges;normalized_spaces.",
    "input": f"Without `tokenizer`, one of: {', '.join(INPUTS)}.",
    "tagger": "If present, the words get tags, and lemmas if the model has them.",
    "output": f"One of: {', '.join(OUTPUTS)}.",
}
_PROPERTIES = {name: {"type": "string", "description": text} for name, text in _PARAMETERS.items()}
_FORM = {"schema": {"type": "object", "properties": _PROPERTIES}}
_REFUSAL = {"4XX": {"description": "The cause.", "content": {"text/plain": TEXT}}}


class UDPipeModels(Struct):
    models: dict[str, list[str]]
    default_model: str | None


class UDPipeResult(Struct):
    model: str
    acknowledgements: list[str]
    result: str


@blueprint.route("/models", methods=["GET", "POST"])
@needs("tag", checks_model=True)
@blueprint.doc(responses=_REFUSAL)
@returns(UDPipeModels)
def list_models() -> UDPipeModels:
    """List the models that can tag, as UDPipe does"""
    names = list(_languages())
    return UDPipeModels({name: ["tokenizer", "tagger"] for name in names}, next(iter(names), None))


@blueprint.get("/process")
@needs("tag", checks_model=True)
@blueprint.doc(
    parameters=[{"in": "query", "name": name, "schema": s} for name, s in _PROPERTIES.items()],
    responses=_REFUSAL,
)
@returns(UDPipeResult)
def process_query() -> UDPipeResult:
    """Tokenize and tag, as UDPipe does"""
    return _process(_decoded(request.query_string))


@blueprint.post("/process")
@needs("tag", checks_model=True)
@blueprint.doc(
    requestBody={
        "content": {"application/x-www-form-urlencoded": _FORM, "multipart/form-data": _FORM}
    },
    responses=_REFUSAL,
)
@returns(UDPipeResult)
def process_form() -> UDPipeResult:
    """Tokenize and tag a form's text, as UDPipe does"""
    asked = _decoded(request.query_string)
    if request.is_json:
        raise InvalidInputError("UDPipe's API takes a form, not JSON. With curl: -F data=@FILE.")
    if request.mimetype != "multipart/form-data":
        return _process(asked | _decoded(bodies.raw_body()))
    request.max_content_length = config().max_body_bytes
    files = {name: formats.decode(part.read(), name) for name, part in request.files.items()}
    return _process(asked | request.form.to_dict() | files)


@blueprint.errorhandler(Exception)
def in_plain_text(error: Exception) -> Response:
    response = problems.explain(error)
    response.set_data(msgspec.json.decode(response.get_data())["detail"] + "\n")
    response.content_type = "text/plain; charset=utf-8"
    if response.status_code in (404, 409, 422):
        response.status_code = 400
    return response


def _process(asked: dict[str, str]) -> UDPipeResult:
    if asked.get("parser", OFF) != OFF:
        raise InvalidInputError(NO_PARSER)
    if "data" not in asked:
        raise InvalidInputError("The parameter `data` is missing. It holds the text.")
    data, is_tagging = asked["data"], asked.get("tagger", OFF) != OFF
    given = f"{RAW}={asked['tokenizer']}" if "tokenizer" in asked else asked.get("input")
    source, options = _format("input", given, INPUTS)
    output, output_options = _format("output", asked.get("output"), OUTPUTS)
    served = _served(asked.get("model", ""))
    sentences = _read(data, source, options, served, keep_labels=not is_tagging)
    count_words(sentence.forms for sentence in sentences)
    spaces_of = data if source == RAW and "normalized_spaces" not in options else None
    if output == "conllu":
        tagged = tag_sentences(served, sentences) if is_tagging else None
        result = documents.write_conllu(
            sentences,
            served.tagger.settings,
            tagged,
            spaces_of=spaces_of,
            ranges="ranges" in options,
        )
    elif output != "plaintext":
        result = documents.write_words(
            sentences, vertical=output == "vertical", paragraphs="paragraphs" in output_options
        )
    elif spaces_of is None or "normalized_spaces" in output_options:
        result = documents.write_plain(sentences)
    else:
        result = data
    return UDPipeResult(served.model.name, [], result)


def _read(
    data: str, source: str, options: set[str], served: Served, *, keep_labels: bool
) -> list[Sentence]:
    if source == RAW:
        return split_text(served.tagger.tokenizer, data, presegmented="presegmented" in options)
    if source == "horizontal":
        return documents.read_horizontal(data)
    if source == "vertical":
        return documents.read_vertical(data)
    try:
        return conllu.read(data, "data", served.tagger.settings, labels=keep_labels)
    except InvalidInputError as error:
        raise InvalidInputError(f"{error} For raw text, add the parameter `tokenizer`.") from error


def _format(parameter: str, value: str | None, names: Sequence[str]) -> tuple[str, set[str]]:
    name, _, options = (value or names[0]).partition("=")
    if name not in names:
        raise InvalidInputError(
            f"Geiton has no {parameter} format {name!r:.60}. Choose from: {', '.join(names)}."
        )
    return name, {option.partition("=")[0].strip() for option in options.split(";")}


def _decoded(form: bytes) -> dict[str, str]:
    try:
        pairs = parse_qsl(
            form.decode(), keep_blank_values=True, errors="strict", max_num_fields=MAX_PARAMETERS
        )
    except ValueError as error:
        raise InvalidInputError(
            f"The parameters must be at most {MAX_PARAMETERS}, in URL-encoded UTF-8. With curl, "
            "use --data-urlencode or -F."
        ) from error
    return dict(pairs)


def _served(wanted: str) -> Served:
    """Find a model by its name, the part of its name before a hyphen, or its language."""
    wanted = wanted or caller().model or ""
    require("tag", wanted)
    with suppress(NotFoundError):
        return store().taggers.serving(wanted)
    languages = _languages()
    for name, language in languages.items():
        if wanted in ("", language) or name.startswith(f"{wanted}-"):
            return store().taggers.serving(name)
    known = f"These can tag: {', '.join(languages)}." if languages else "None can tag yet."
    raise NotFoundError(f"There is no model {wanted!r:.80}. {known}" if wanted else known)


def _languages() -> dict[str, str | None]:
    """Give each model that the caller can tag with, and its language. The default comes first."""
    names = sorted(store().models.names(), key=lambda name: name == DEMO)
    models = (store().models.get(name) for name in names if may("tag", name))
    return {m.name: m.settings.language for m in models if store().versions.alias(m, LIVE)}
