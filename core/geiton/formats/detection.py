"""Telling a file's format from its name and its first lines."""

import re
from collections import Counter

from geiton import entities
from geiton.errors import FormatError
from geiton.formats import columns, headings, reading, tables
from geiton.formats.drafts import are_entities, are_upos
from geiton.formats.source import TextSource, numbered_lines, unpacked_name
from geiton.labels import UPOS_TAGS

# Formats that we know but do not read, so that they are refused by name and never misread.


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
# Each pattern is matched at the start of the file.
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


def by_ending(ending: str) -> tuple[str, str] | None:
    return (_BY_ENDING[ending], _CONVERT) if ending in _BY_ENDING else None


def named(text: str) -> tuple[str, str] | None:
    """Give the name of the unread format that a file starts like, and what to do about it."""
    for pattern, kind in _OPENINGS.items():
        if re.match(pattern, text):
            return kind
    if re.match(r"\s*[\[{]", text) and '"paragraphs"' in text and '"orth"' in text:
        return "spaCy's JSON training format", _CONVERT
    if _ELEMENT.match(text):
        for pattern, name in _XML_KINDS.items():
            if re.search(pattern, text):
                return name, _CONVERT
    rows = [line.split() for line in columns.sample_lines(text)[:2]]
    if rows and all(_is_conll_2009(row, number) for number, row in enumerate(rows, start=1)):
        return "CoNLL-2009", "Convert it to CoNLL-U."
    return None


def markup(text: str) -> tuple[str, str] | None:
    """Name the markup of a file that is neither a web page nor a vertical file, if it has any."""
    if 50 * len(labels := _INLINE_LABEL.findall(text)) > text.count(" ") and len(labels) > 1:
        return "text with labels in brackets", _CONVERT
    tags = _MARKUP.findall(text)
    opens_with_one = _ELEMENT.match(text) and (tags or text.lstrip()[1] in "?!")
    if not opens_with_one and (len(tags) < 2 or 50 * sum(map(len, tags)) <= len(text)):
        return None
    kinds = (kind for pattern, kind in _XML_KINDS.items() if re.search(pattern, text))
    return next(kinds, "XML or other markup"), _CONVERT


def _is_conll_2009(row: list[str], number: int) -> bool:
    return len(row) >= 12 and row[0] in ("1", str(number)) and row[8].isdecimal() and "_" in row


_PROLOGUE = r"\s*(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)?"
_HTML = re.compile(_PROLOGUE + r"<(!doctype\s+html|html|head|body)\b", re.IGNORECASE | re.DOTALL)
_HTML_FRAGMENT = re.compile(r"\s*<(p|div|h[1-6]|ul|table|section)[ >]", re.IGNORECASE)
_JSON = re.compile(r'\s*(\{\s*("[^"\n]*"\s*:|\})|\[[\s\[]*(\{\s*"|"[^\n]*"\s*[,\]]|\]\s*$))')
_JSON_LINE = re.compile(r'^\{\s*"[^"\n]*"\s*:.*\}\s*$', re.MULTILINE)
_WEBANNO = re.compile(r"\s*#FORMAT=WebAnno TSV 3|(#.*\n|\s)*+1-1\t\d+-\d+\t")
_CONLLU_ROW = re.compile(r"1(-\d+)?(\t[^\t]*){9}\s*|1(-\d+)?(\s+\S+){8}\s+(_|\S+=\S+)\s*")
_TABLE_ENDINGS = (".csv", ".tsv", ".tab")


def detect(source: TextSource, text_field: str | None = None) -> str:
    """Name the format to read a file in, or refuse one that we do not read."""
    text, by_name = source.sample, format_by_name(source.name)
    if by_name in ("conllu", "html") and not named(text):
        return by_name
    ending = unpacked_name(source.name).suffix.lower()
    is_table = ending in _TABLE_ENDINGS
    try:
        found = _by_content(text, text_field, is_table=is_table or text_field is not None)
        if found == "text" and text.strip() and (kind := by_ending(ending)):
            raise _UnreadError(*kind)
    except _UnreadError as error:
        name, way_out = error.args
        cause = (
            f"This is {name}, which Geiton does not read. {way_out} To take it as prose all the "
            "same, choose the format text."
        )
        raise FormatError(source.name, None, cause) from None
    if found != "text" or not text.strip():
        return found
    return "columns" if is_table else by_name or found


def format_by_name(name: str) -> str | None:
    ending = unpacked_name(name).suffix.lower()
    if ending in _TABLE_ENDINGS:
        return "columns"
    known = (format for format in reading.REGISTRY.values() if ending in format.endings)
    return next((format.name for format in known if format.name != "text"), None)


class _UnreadError(Exception):
    """Its arguments are a format's name, and what to do about it."""


def _by_content(text: str, text_field: str | None, *, is_table: bool) -> str:
    if kind := named(text):
        raise _UnreadError(*kind)
    if _JSON.match(text) or 2 * len(_JSON_LINE.findall(text)) >= text.strip().count("\n") + 1:
        return "jsonl"
    if _HTML.match(text):
        return "html"
    if _WEBANNO.match(text):
        return "webanno"
    sample = [line for line in columns.sample_lines(text) if not line.startswith("# ")]
    if sample and (_CONLLU_ROW.fullmatch(sample[0][:5000]) or _declares_conllu(text)):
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
    if kind := markup(text):
        raise _UnreadError(*kind)
    if not is_table and _looks_like_data(sample):
        if tables.looks_like_texts(text, text_field, is_table=True):
            return "csv"
        raise _UnreadError(
            "a table, or other data", "Give it a header such as id,text or word,tag."
        )
    return "text"


def _declares_conllu(text: str) -> bool:
    return bool(re.match(r"# global\.columns\s*=\s*ID\s", text))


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
    separator, width = columns.find_separator(text)
    if width < 2:
        return False
    rows = [cells for line in sample if len(cells := columns.splitter(separator)(line)) == width]
    is_headed = len(rows) > 1 and headings.find(rows[0], headings.WORD) is not None
    if separator != " " and is_headed and columns.is_header(rows[0], None):
        return f"{separator} " not in sample[0] or _has_tags(rows)
    if len(rows) < 0.7 * len(sample):
        return False
    if separator == "\t":
        cells = [cell for row in rows for cell in row[1:]]
        if len(rows) < 3 and not any(c == c.upper() or "=" in c or are_upos({c}) for c in cells):
            return False
        # Prose has tabs too, as indents or after a line's number.
        filled = [row[1:] for row in rows] if width > 2 and not any(r[0] for r in rows) else rows
        return sum(
            bool(row[0]) and max(cell.count(" ") for cell in row) < 3 for row in filled
        ) >= 0.7 * len(rows)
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
        rows = [columns.splitter(separator)(line) for line in lines if tight.search(line)]
        has_keys = all(row and row[0].isascii() and " " not in row[0] for row in rows)
        even = max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)
        if len(lines) >= (2 if has_keys else 4) and even >= 0.9 * len(lines):
            return True
    return False
