"""The REST API of UDPipe, so that its clients need only another address."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby, pairwise
from urllib.parse import parse_qsl

import msgspec
from flask import Response, request
from msgspec import Struct, structs

from geiton.document import Sentence
from geiton.errors import InvalidInputError, NotFoundError
from geiton.formats import conllu, replies
from geiton.formats import source as formats
from geiton.formats.conllu import DEPREL, HEAD, ID, MISC, put_misc
from geiton.formats.source import numbered_lines
from geiton.labels import NOTHING
from geiton.results import TaggedWord
from geiton.settings import Settings
from geiton_server.storage.taggers import Served
from geiton_server.storage.versions import LIVE
from geiton_service.http import bodies, problems
from geiton_service.http.access import caller, may, needs, require
from geiton_service.http.context import config, store
from geiton_service.http.description import TEXT
from geiton_service.http.parsing import Blueprint
from geiton_service.http.replies import returns
from geiton_service.http.tagging import count_words, split_text, tag_sentences
from geiton_service.startup import DEMO

# UDPipe's input and output formats.


NO_BREAK_SPACE = "\u00a0"
_SPACES = str.maketrans({" ": r"\s", "\t": r"\t", "\r": r"\r", "\n": r"\n"})


def read_horizontal(data: str) -> list[Sentence]:
    """A sentence on each line. A no-break space stands for a space inside a word."""
    lines = (line.replace("\t", " ").split(" ") for _, line in numbered_lines(data))
    words = ([w.replace(NO_BREAK_SPACE, " ") for w in line if w.strip()] for line in lines)
    return replies.of_words(filter(None, words))


def read_vertical(data: str) -> list[Sentence]:
    """A word on each line, before any tab, and an empty line after each sentence."""
    words = (line.partition("\t")[0].strip() for _, line in numbered_lines(data))
    return replies.of_words([list(group) for is_word, group in groupby(words, bool) if is_word])


def write_words(sentences: Sequence[Sentence], *, vertical: bool, paragraphs: bool) -> str:
    """With `paragraphs`, an empty line stands before each new paragraph or document."""
    written = []
    for number, sentence in enumerate(sentences):
        opens = any(line.startswith(("# newdoc", "# newpar")) for line in sentence.comments)
        written.append("\n" * (paragraphs and opens and number > 0))
        if vertical:
            written.append("\n".join(sentence.forms) + "\n\n")
        else:
            written.append(" ".join(f.replace(" ", NO_BREAK_SPACE) for f in sentence.forms) + "\n")
    return "".join(written)


def write_plain(sentences: Sequence[Sentence]) -> str:
    return "".join(" ".join(sentence.text.split()) + "\n" for sentence in sentences)


def write_conllu(
    sentences: Sequence[Sentence],
    settings: Settings,
    tagged: Sequence[Sequence[TaggedWord]] | None,
    *,
    spaces_of: str | None,
    ranges: bool,
) -> str:
    """Write as UDPipe does without its parser. `spaces_of` is a raw text whose spacing to note."""
    numbered = [
        sentence
        if sentence.rows
        else structs.replace(
            sentence,
            sent_id=str(number),
            comments=("# newdoc",) * (number == 1) + sentence.comments,
        )
        for number, sentence in enumerate(sentences, start=1)
    ]
    # UDPipe's tagger overwrites the lemmas that it is given, as it does the tags.
    written = conllu.write(numbered, settings, tagged=tagged, replace_lemmas=True)
    gaps = _gaps(sentences, spaces_of)
    blocks = zip(sentences, written, strict=True)
    return "".join(
        block if sentence.rows else _restyled(block, sentence, gaps, ranges)
        for sentence, block in blocks
    )


def _gaps(sentences: Sequence[Sentence], text: str | None) -> dict[int, list[str]]:
    """Give MISC's notes on each token that has unusual spaces around it, by its start."""
    spans = [(s.start + t.start, s.start + t.end) for s in sentences for t in s.tokens()]
    if text is None or not spans:
        return {}
    notes = {
        start: [f"SpacesAfter={gap.translate(_SPACES)}"]
        for (start, end), (following, _) in pairwise([*spans, (len(text), 0)])
        if (gap := text[end:following]) not in ("", " ") and not gap.strip(" \t\r\n")
    }
    if (lead := text[: spans[0][0]]) and not lead.strip(" \t\r\n"):
        notes.setdefault(spans[0][0], []).insert(0, f"SpacesBefore={lead.translate(_SPACES)}")
    return notes


def _restyled(block: str, sentence: Sentence, gaps: dict[int, list[str]], ranges: bool) -> str:
    """Take out the placeholder tree, which a client would take for a parse, and add the notes."""
    lines = block.rstrip("\n").split("\n")
    comments = [line for line in lines if line.startswith("#")]
    rows = [line.split("\t") for line in lines[len(comments) :]]
    for cells in rows:
        cells[HEAD] = cells[DEPREL] = NOTHING
    for cells, token in zip(_token_rows(rows), sentence.tokens(), strict=True):
        start, end = sentence.start + token.start, sentence.start + token.end
        if start in gaps:
            cells[MISC] = "|".join([cells[MISC]] * (cells[MISC] != NOTHING) + gaps[start])
        if ranges:
            put_misc(cells, "TokenRange", f"{start}:{end}")
    return "\n".join([*comments, *map("\t".join, rows), "", ""])


def _token_rows(rows: list[list[str]]) -> Iterator[list[str]]:
    covered = 0
    for cells in rows:
        first, _, last = cells[ID].partition("-")
        if int(first) > covered:
            covered = int(last or first)
            yield cells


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
        result = write_conllu(
            sentences,
            served.tagger.settings,
            tagged,
            spaces_of=spaces_of,
            ranges="ranges" in options,
        )
    elif output != "plaintext":
        result = write_words(
            sentences, vertical=output == "vertical", paragraphs="paragraphs" in output_options
        )
    elif spaces_of is None or "normalized_spaces" in output_options:
        result = write_plain(sentences)
    else:
        result = data
    return UDPipeResult(served.model.name, [], result)


def _read(
    data: str, source: str, options: set[str], served: Served, *, keep_labels: bool
) -> list[Sentence]:
    if source == RAW:
        return split_text(served.tagger.tokenizer, data, presegmented="presegmented" in options)
    if source == "horizontal":
        return read_horizontal(data)
    if source == "vertical":
        return read_vertical(data)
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
