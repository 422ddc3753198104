"""The REST API of UDPipe, so that its clients need only another address."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from urllib.parse import parse_qsl

import msgspec
from flask import Response, request
from more_itertools import split_at
from msgspec import Struct

from geiton import formats
from geiton.document import LEMMAS, MORPHOLOGY, SYNTAX, UPOS, XPOS, Document, Extras, Sentence
from geiton.errors import InvalidInputError, NotFoundError
from geiton.formats import conllu, replies
from geiton.formats.drafts import comments_of
from geiton.formats.source import numbered_lines
from geiton.text.tokenizer.cleaning import surface
from geiton_server.storage.taggers import Served
from geiton_server.storage.versions import LIVE
from geiton_service.http import parsing, problems
from geiton_service.http.access import caller, may, needs, require
from geiton_service.http.context import config, store
from geiton_service.http.description import TEXT
from geiton_service.http.parsing import Blueprint
from geiton_service.http.replies import returns
from geiton_service.http.tagging import count_words, split_text, tag_documents
from geiton_service.startup import DEMO

blueprint = Blueprint(
    "udpipe",
    __name__,
    url_prefix="/integrations/udpipe",
    description="UDPipe's REST API. Errors are plain text, as UDPipe's are.",
)
RAW = "generic_tokenizer"
INPUTS = ("conllu", "horizontal", "vertical", RAW)
OUTPUTS = ("conllu", "horizontal", "vertical", "plaintext")
OFF = "none"
MAX_PARAMETERS = 50
SHOWN_LAYERS = (MORPHOLOGY, UPOS, XPOS, LEMMAS)
"""What UDPipe's tagger gives. A model's main layer is shown too, whichever it is."""
NO_BREAK_SPACE = "\u00a0"
_ESCAPES = {" ": r"\s", "\t": r"\t", "\r": r"\r", "\n": r"\n", "|": r"\p", "\\": r"\\"}
_UNUSUAL_SPACE = re.compile(r"[^\S ]|  ")
NO_PARSER = (
    "has no parser, since it has not learned syntax. Train it on a treebank, or leave out the "
    "`parser` parameter; in udapi, pass parse=False."
)
_PARAMETERS = {
    "data": "The text.",
    "model": "A model's name or language; /models gives the default.",
    "tokenizer": "If present, `data` is raw text. Options: presegmented;ranges;normalized_spaces.",
    "input": f"Without `tokenizer`, one of: {', '.join(INPUTS)}.",
    "tagger": "If present, the words get tags, and XPOS and lemmas if the model has them.",
    "parser": "If present, the words get heads and relations. The model must have syntax.",
    "output": f"One of: {', '.join(OUTPUTS)}.",
    "placeholder_tree": "If present, a sentence without a tree gets one that is made up.",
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
    return UDPipeModels({name: _abilities(name) for name in names}, next(iter(names), None))


def _abilities(name: str) -> list[str]:
    live = store().versions.live_refit(store().models.get(name))
    return ["tokenizer", "tagger", *(["parser"] if live and SYNTAX in live.layers else [])]


@blueprint.get("/process")
@needs("tag", checks_model=True)
@blueprint.doc(
    parameters=[{"in": "query", "name": name, "schema": s} for name, s in _PROPERTIES.items()],
    responses=_REFUSAL,
)
@returns(UDPipeResult)
def process_query() -> UDPipeResult:
    """Tokenize, tag and parse, as UDPipe does"""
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
    """Tokenize, tag and parse a form's text, as UDPipe does"""
    asked = _decoded(request.query_string)
    if request.is_json:
        raise InvalidInputError("UDPipe's API takes a form, not JSON. With curl: -F data=@FILE.")
    if request.mimetype != "multipart/form-data":
        return _process(asked | _decoded(parsing.raw_body()))
    request.max_content_length = limit = config().max_body_bytes
    parts = {name: part for name, part in request.files.items() if name in _PARAMETERS}
    files = {name: formats.decode(part.read(), name, None, limit) for name, part in parts.items()}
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
    if "data" not in asked:
        raise InvalidInputError("The parameter `data` is missing. It holds the text.")
    data = asked["data"]
    given = f"{RAW}={asked['tokenizer']}" if "tokenizer" in asked else asked.get("input")
    source, options = _format("input", given, INPUTS)
    output, output_options = _format("output", asked.get("output"), OUTPUTS)
    served = _served(asked.get("model", ""))
    if asked.get("parser", OFF) != OFF and SYNTAX not in served.tagger.layers:
        raise InvalidInputError(f"The model {served.model.name!r} {NO_PARSER}")
    sentences = _read(data, source, served, presegmented="presegmented" in options)
    count_words(sentence.forms for sentence in sentences)
    keeps_spaces = source == RAW and "normalized_spaces" not in options
    if output == "conllu":
        if source != "conllu":
            notes = _space_notes(sentences, data) if keeps_spaces else {}
            sentences = list(_in_udpipe_style(sentences, notes, ranges="ranges" in options))
        result = _write_conllu(sentences, served, asked)
    elif output != "plaintext":
        result = _write_words(sentences, output, paragraphs="paragraphs" in output_options)
    elif keeps_spaces and "normalized_spaces" not in output_options:
        result = data
    else:
        result = "".join(" ".join(sentence.text.split()) + "\n" for sentence in sentences)
    return UDPipeResult(served.model.name, [], result)


def _format(parameter: str, value: str | None, names: Sequence[str]) -> tuple[str, set[str]]:
    """Split a value such as `horizontal=paragraphs` into a format's name and its options."""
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


def _read(data: str, source: str, served: Served, *, presegmented: bool) -> list[Sentence]:
    if source == RAW:
        return split_text(served.tagger.tokenizer, data, presegmented=presegmented)
    if source == "horizontal":
        return _read_horizontal(data)
    if source == "vertical":
        return _read_vertical(data)
    settings = served.tagger.settings
    try:
        # Without `labels`, every cell stays as it was sent until the tagger overwrites it.
        return formats.read(
            data.encode(), "data", settings, format="conllu", encoding="utf-8", labels=False
        )
    except InvalidInputError as error:
        raise InvalidInputError(f"{error} For raw text, add the parameter `tokenizer`.") from error


def _read_horizontal(data: str) -> list[Sentence]:
    """A sentence on each line. A no-break space stands for a space inside a word."""
    lines = (line.replace("\t", " ").split(" ") for _, line in numbered_lines(data))
    words = ([w.replace(NO_BREAK_SPACE, " ") for w in line if w.strip()] for line in lines)
    return replies.of_words(filter(None, words))


def _read_vertical(data: str) -> list[Sentence]:
    """A word on each line, before any tab, and an empty line after each sentence."""
    words = (line.partition("\t")[0].strip() for _, line in numbered_lines(data))
    return replies.of_words(filter(None, split_at(words, lambda word: not word)))


def _write_words(sentences: Sequence[Sentence], output: str, *, paragraphs: bool) -> str:
    """With `paragraphs`, an empty line stands before each new paragraph or document."""
    written: list[str] = []
    for sentence in sentences:
        if paragraphs and sentence.opens_paragraph and written:
            written.append("\n")
        if output == "vertical":
            written.append("\n".join(sentence.forms) + "\n\n")
        else:
            written.append(" ".join(f.replace(" ", NO_BREAK_SPACE) for f in sentence.forms) + "\n")
    return "".join(written)


def _write_conllu(sentences: Sequence[Sentence], served: Served, asked: dict[str, str]) -> str:
    settings = served.tagger.settings
    has_tree = asked.get("placeholder_tree", OFF).lower() not in (OFF, "false")
    steps = {"tagger": (settings.task, *SHOWN_LAYERS), "parser": (SYNTAX,)}
    wanted = {name for step, own in steps.items() if asked.get(step, OFF) != OFF for name in own}
    # Layers that are named replace the input's own, as UDPipe overwrites its columns.
    if not (layers := [name for name in served.tagger.layers if name in wanted]):
        return "".join(conllu.write(sentences, settings, placeholder_tree=has_tree))
    tagged = tag_documents(served, [Document(None, tuple(sentences), is_declared=False)], layers)
    origin = {"model": served.model.name, "version": served.version.version}
    return "".join(formats.write(tagged, "conllu", placeholder_tree=has_tree, **origin))


def _space_notes(sentences: Sequence[Sentence], text: str) -> dict[int, list[str]]:
    """Give MISC's entries for each token that has unusual spaces in or around it, by its start.

    A gap is given as the tokenizer saw it: without HTML's tags, and with a space for `&nbsp;`.
    """
    spans = [(s.start + t.start, s.start + t.end) for s in sentences for t in s.tokens()]
    notes: dict[int, list[str]] = {}
    if spans and (before := surface(text[: spans[0][0]])):
        notes[spans[0][0]] = [f"SpacesBefore={_escaped(before)}"]
    for (start, end), (following, _) in pairwise([*spans, (len(text), 0)]):
        if (after := surface(text[end:following])) not in ("", " "):
            notes.setdefault(start, []).append(f"SpacesAfter={_escaped(after)}")
        if _UNUSUAL_SPACE.search(token := text[start:end]):
            spelled = _escaped(unicodedata.normalize("NFC", token))
            notes.setdefault(start, []).append(f"SpacesInToken={spelled}")
    return notes


def _escaped(text: str) -> str:
    r"""Escape as UDPipe does, and other spaces like `\u00A0`: UD's validator refuses them bare."""
    return "".join(
        _ESCAPES.get(c) or (c if c.isprintable() or c > "\uffff" else f"\\u{ord(c):04X}")
        for c in text
    )


def _in_udpipe_style(
    sentences: Sequence[Sentence], notes: dict[int, list[str]], *, ranges: bool
) -> Iterator[Sentence]:
    """Make the sentences one document, numbered from 1, with UDPipe's entries in MISC."""
    for number, sentence in enumerate(sentences, start=1):
        yield replace(
            sentence,
            # The writer normalises forms only in a sentence that has no extras.
            forms=tuple(unicodedata.normalize("NFC", " ".join(f.split())) for f in sentence.forms),
            sent_id=str(number),
            comments=("# newdoc", *comments_of(sentence)) if number == 1 else (),
            extras=_extras(sentence, notes, ranges=ranges),
        )


def _extras(sentence: Sentence, notes: dict[int, list[str]], *, ranges: bool) -> Extras:
    """Add each token's entries to its row. A multiword token has a row of its own."""
    spacing = conllu.spacing(sentence)
    misc, multiword_rows, nodes = list(spacing.columns["MISC"]), iter(spacing.nodes), []
    for token in sentence.tokens():
        start, end = sentence.start + token.start, sentence.start + token.end
        entries = notes.get(start, [])
        if ranges:
            entries = [*entries, f"TokenRange={start}:{end}"]
        if len(token.words) == 1:
            misc[token.words.start] = _with_entries(misc[token.words.start], entries)
        else:
            *cells, own = next(multiword_rows)
            nodes.append((*cells, _with_entries(own, entries)))
    return Extras({"MISC": tuple(misc)}, tuple(nodes))


def _with_entries(misc: str, entries: list[str]) -> str:
    # `conllu.with_misc` would escape the backslashes of UDPipe's own escapes.
    return "|".join([*conllu.misc_entries(misc).values(), *entries]) if entries else misc
