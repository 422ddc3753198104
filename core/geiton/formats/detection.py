"""Telling a file's format from its name and its first lines."""

import re
from collections.abc import Mapping

from geiton import entities
from geiton.errors import FormatError
from geiton.formats import columns, headings, tables
from geiton.formats.drafts import are_entities
from geiton.formats.separators import Dialect, sniff
from geiton.formats.source import TextSource, numbered_lines, unpacked_name
from geiton.labels import UPOS_TAGS, are_upos

_CONVERT = "Convert it to CoNLL-U, to columns of words and tags, or to plain text."
_EXPORT = "Export it as CoNLL-U, CoNLL 2002 or WebAnno TSV 3."
_MARKUP = re.compile(r"</[A-Za-z][\w:.-]*>|<[A-Za-z][\w:.-]*(?: [^<>\n]{0,500})?/>")
_ELEMENT = re.compile(r"\s*(<\?xml|<!--|<!DOCTYPE|<[A-Za-z][\w:.-]*(>|/>|\s+[\w:.-]+=))")
_XML_KINDS = {
    r"<(TEI|teiCorpus|teiHeader)\b": "TEI XML",
    r"<FoLiA\b": "FoLiA XML",
    r"<xmi:XMI\b": "UIMA's XMI",
    r"<ANNOTATION_DOCUMENT\b": "an ELAN file",
    r"<terminals>": "TIGER XML",
    r"<ENAMEX\b": "MUC's entity markup",
}
# Formats that are refused by name, so that they are never misread. Each matches a file's start.
_OPENINGS = {
    r"\s*\{\\rtf": ("RTF", "Save it as plain text."),
    r"\s*(%.*\n\s*)*+\\(documentclass|begin\{|section\b|chapter\b)": ("LaTeX", _CONVERT),
    r"\s*#FORMAT=WebAnno TSV [12]|\s*# [\w.]+\.\w+ \| \w": ("WebAnno TSV 1 or 2", _EXPORT),
    r"\s*([REAMN#*]\d*\t.*\n)*+T\d+\t\S+ \d+ \d+(;\d+ \d+)*\t": (
        "brat's standoff format (.ann)",
        _CONVERT,
    ),
    r"\s*#begin document": ("CoNLL-2012", _CONVERT),
    r"\s*(\(\s*)?\([A-Z][\w-]*\s*\([A-Z][\w$-]*[\s(]": ("a file of bracketed trees", _CONVERT),
    r'\s*File type = "ooTextFile"': ("a Praat TextGrid", _CONVERT),
    r"\s*(WEBVTT|\d+\s+\d\d:\d\d:\d\d[,.]\d+ -->)": ("a file of subtitles", _CONVERT),
    r"\s*@(UTF8|Begin)\b": ("a CHAT transcript", _CONVERT),
    r"\s*\\(_sh|ref|tx|id) ": ("a Toolbox file", _CONVERT),
    r'\s*"<[^\n]+>"\s*\n\s+"': ("Constraint Grammar output", _CONVERT),
    r"\s*\^[^/$\n]+/[^$\n]*<\w+>": ("Apertium's stream format", _CONVERT),
    r"(?i:\s*(%.*\n\s*)*+@relation )": ("an ARFF table", "`geiton classify` reads those."),
    r"\s*(--.*\n\s*)*+(CREATE TABLE|INSERT INTO) ": ("SQL", "Export the texts as CSV."),
    r"\s*(%YAML|---\s*\n)?- \w+: .*\n +\w+:": ("YAML", "Convert it to JSON Lines."),
    r"\s*(\w+ = )?[\[{(][\s\[({]*('[^'\n]*'\s*[,:]|\(\")": (
        "Python's notation",
        "Write it as JSON.",
    ),
}
_INLINE_LABEL = re.compile(r"\]\([A-Z]{3,}\)|\[[A-Z]{3,} [^\[\]\n]{1,80}\]|(?<=\w)<[A-Z]{2,}>")
_BY_ENDING = {
    **dict.fromkeys([".yaml", ".yml", ".toml", ".ini"], "a file of settings"),
    **dict.fromkeys([".css", ".js", ".py", ".sql"], "a program"),
    **{".xml": "XML", ".ann": "brat's standoff format (.ann)", ".tex": "LaTeX"},
}
_PROLOGUE = r"\s*(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)?"
_HTML = re.compile(_PROLOGUE + r"<(!doctype\s+html|html|head|body)\b", re.IGNORECASE | re.DOTALL)
_HTML_FRAGMENT = re.compile(r"\s*<(p|div|h[1-6]|ul|table|section)[ >]", re.IGNORECASE)
_JSON = re.compile(r'\s*(\{\s*("[^"\n]*"\s*:|\})|\[[\s\[]*(\{\s*"|"[^\n]*"\s*[,\]]|\]\s*$))')
_JSON_LINE = re.compile(r'^\{\s*"[^"\n]*"\s*:.*\}\s*$', re.MULTILINE)
_WEBANNO = re.compile(r"\s*#FORMAT=WebAnno TSV 3|(#.*\n|\s)*+1-1\t\d+-\d+\t")
_CONLLU_ROW = re.compile(r"1(-\d+)?(\t[^\t]*){9}\s*|1(-\d+)?(\s+\S+){8}\s+(_|\S+=\S+)\s*")
_CONLLU_PLUS = re.compile(r"# global\.columns\s*=\s*ID\s")
_TABLE_ENDINGS = (".csv", ".tsv", ".tab")


def detect(source: TextSource, endings: Mapping[str, str], text_field: str | None = None) -> str:
    """Name the format to read a file in, or refuse one that we do not read.

    `endings` gives the format that each ending suggests. Mostly the content overrules it.
    """
    text, ending = source.sample, unpacked_name(source.name).suffix.lower()
    is_table = ending in _TABLE_ENDINGS
    by_name = "columns" if is_table else endings.get(ending, "text")
    if columns.DECLARATION.match(text):
        return "columns"
    try:
        _refuse_by_opening(text)
        if by_name in ("conllu", "html"):
            return by_name
        found = _by_content(text, text_field, is_table=is_table or text_field is not None)
        if found != "text" or not text.strip():
            return found
        if ending in _BY_ENDING:
            raise _UnsupportedError(_BY_ENDING[ending], _CONVERT)
    except _UnsupportedError as error:
        name, way_out = error.args
        cause = (
            f"This is {name}, which Geiton does not read. {way_out} To take it as prose all the "
            "same, choose the format text."
        )
        raise FormatError(source.name, None, cause) from None
    return by_name


class _UnsupportedError(Exception):
    """Its arguments are a format's name, and what to do about it."""


def _refuse_by_opening(text: str) -> None:
    for pattern, (name, way_out) in _OPENINGS.items():
        if re.match(pattern, text):
            raise _UnsupportedError(name, way_out)
    if re.match(r"\s*[\[{]", text) and '"paragraphs"' in text and '"orth"' in text:
        raise _UnsupportedError("spaCy's JSON training format", _CONVERT)
    if _ELEMENT.match(text) and (kind := _xml_kind(text)):
        raise _UnsupportedError(kind, _CONVERT)
    rows = [line.split() for line in columns.sample_lines(text)[:2]]
    if rows and all(_is_conll_2009(row, number) for number, row in enumerate(rows, start=1)):
        raise _UnsupportedError("CoNLL-2009", "Convert it to CoNLL-U.")


def _refuse_markup(text: str) -> None:
    if 50 * len(labels := _INLINE_LABEL.findall(text)) > text.count(" ") and len(labels) > 1:
        raise _UnsupportedError("text with labels in brackets", _CONVERT)
    tags = _MARKUP.findall(text)
    opens_with_one = _ELEMENT.match(text) and (tags or text.lstrip()[1] in "?!")
    if opens_with_one or (len(tags) > 1 and 50 * sum(map(len, tags)) > len(text)):
        raise _UnsupportedError(_xml_kind(text) or "XML or other markup", _CONVERT)


def _xml_kind(text: str) -> str | None:
    return next((kind for pattern, kind in _XML_KINDS.items() if re.search(pattern, text)), None)


def _is_conll_2009(row: list[str], number: int) -> bool:
    return len(row) >= 12 and row[0] in ("1", str(number)) and row[8].isdecimal() and "_" in row


def _by_content(text: str, text_field: str | None, *, is_table: bool) -> str:
    if _JSON.match(text) or 2 * len(_JSON_LINE.findall(text)) >= text.strip().count("\n") + 1:
        return "jsonl"
    if _HTML.match(text):
        return "html"
    if _WEBANNO.match(text):
        return "webanno"
    sample = [line for line in columns.sample_lines(text) if not line.startswith("# ")]
    if sample and (_CONLLU_ROW.fullmatch(sample[0][:5000]) or _CONLLU_PLUS.match(text)):
        return "conllu"
    if _looks_vertical(text, sample):
        return "vertical"
    are_columns = bool(sample) and _look_like_columns(text, sample)
    is_slashed = not (are_columns and "\t" in text) and columns.looks_slashed(text)
    has_tags = is_slashed or (are_columns and "\t" not in text)
    if tables.looks_like_texts(text, text_field, is_table=is_table and not has_tags):
        return "csv"
    if is_slashed:
        return "slashed"
    if are_columns:
        return "columns"
    if _HTML_FRAGMENT.match(text) and not re.search(r"<(w|s|tok|token|seg)[ >]", text):
        return "html"
    _refuse_markup(text)
    if not is_table and _looks_like_data(sample):
        if tables.looks_like_texts(text, text_field, is_table=True):
            return "csv"
        way_out = "Give it a header such as id,text or word,tag."
        raise _UnsupportedError("a table, or other data", way_out)
    return "text"


def _looks_vertical(text: str, sample: list[str]) -> bool:
    """Markup on lines of its own, around lines that each hold one word."""
    lines = (line.strip() for _, line in numbered_lines(text[:20_000]))
    elements = {
        found["name"].lower() for line in lines if (found := columns.STRUCTURE.fullmatch(line))
    }
    words = [line.split("\t")[0] for line in sample if not line.startswith("<?xml")]
    single = sum(len(word.split()) == 1 and not re.search("<[/A-Za-z]", word) for word in words)
    if not (elements - {"utt"} and words) or re.search("<[/A-Za-z]", words[0]):
        return False
    rows = [word.split() for word in words]
    is_spaced = len(set(map(len, rows))) == 1 and 1 < len(rows[0]) < 6
    has_codes = is_spaced and any(
        all(c == c.upper() for c in cells) for cells in zip(*rows, strict=True)
    )
    return single > 0.8 * len(words) or has_codes


def _look_like_columns(text: str, sample: list[str]) -> bool:
    """Short lines of prose can have two words each, so some column must look like tags."""
    dialect, width = columns.find_dialect(text)
    if width < 2:
        return False
    separator = dialect.separator
    rows = [cells for line in sample if len(cells := columns.cells_of(line, dialect)) == width]
    is_headed = len(rows) > 1 and headings.find(rows[0], headings.WORD) is not None
    if separator != " " and is_headed and columns.is_header(rows[0]):
        return f"{separator} " not in sample[0] or _has_tags(rows)
    if len(rows) < 0.7 * len(sample):
        return False
    if separator == "\t":
        cells = [cell for row in rows for cell in row[1:]]
        if len(rows) < 3 and not any(c == c.upper() or "=" in c or are_upos({c}) for c in cells):
            return False
        # Prose has tabs too, as indents or after a line's number.
        filled = [row[1:] for row in rows] if width > 2 and not any(r[0] for r in rows) else rows
        short = [row for row in filled if row[0] and all(cell.count(" ") < 3 for cell in row)]
        return len(short) >= 0.7 * len(rows)
    return "<utt>" in text or _has_tags(rows)


def _has_tags(rows: list[list[str]]) -> bool:
    width = len(rows[0])
    inner = range(1, width) if len(rows) > 1 else [width - 1]
    return any(_look_like_tags([row[column] for row in rows]) for column in inner)


def _look_like_tags(tags: list[str]) -> bool:
    familiar = sum(tag.split("|")[0] in UPOS_TAGS or entities.is_iob([tag]) for tag in tags)
    in_capitals = sum(tag.isupper() and tag.isascii() for tag in tags)
    repeats = len(tags) >= 8 and len(set(tags)) <= 0.7 * len(tags)
    if 2 * familiar > len(tags) or (repeats and 2 * in_capitals > len(tags)):
        return True
    return len(tags) > 2 and are_entities(set(tags))


def _looks_like_data(sample: list[str]) -> bool:
    """Prose puts a space after a comma, and seldom has as many in every line."""
    lines = sample[:-1] if len(sample) > 5 else sample
    for separator in ",;|":
        tight = re.compile(rf"[{separator}](?=[^\s\d])|(?<=\D)[{separator}](?=\d)")
        [found] = sniff(list(filter(tight.search, lines)), [Dialect(separator)])
        has_keys = all(row and row[0].isascii() and len(row[0].split()) < 2 for row in found.rows)
        if len(lines) >= (2 if has_keys else 4) and found.fitting >= 0.9 * len(lines):
            return True
    return False
