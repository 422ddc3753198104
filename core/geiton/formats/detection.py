"""Telling a file's format: by a signature, by its ending, or by what a table's first rows say."""

import re

from geiton.errors import FormatError, hinted, option
from geiton.formats import columns
from geiton.formats.drafts import ReadContext
from geiton.formats.preview import DECLARATION, STRUCTURE, Preview, sample_lines

# Prose from the web often has some HTML left in it, which the tokenizer passes over.
_MARKUP = re.compile(
    r"</(?!(?i:[abipsu]|br|em|strong|span|div|li|[ou]l|h\d|su[bp]|font)>)\w[\w:.-]*>"
)
_ELEMENT = re.compile(r"\s*(<\?xml|<!--|<!DOCTYPE|<[A-Za-z][\w:.-]*(>|/>|\s+[\w:.-]+=))")
_ROOT = re.compile(r"<(?:\w+:)?(TEI|FoLiA|XMI|ENAMEX)\b")
# Formats that are refused by name, so that they are never misread. Each matches a file's start.
_OPENINGS = {
    "RTF": r"\s*\{\\rtf",
    "LaTeX": r"\s*(%.*\n\s*)*+\\(documentclass|begin\{|section\b|chapter\b)",
    "WebAnno TSV 1 or 2": r"\s*#FORMAT=WebAnno TSV [12]|\s*# [\w.]+\.\w+ \| \w",
    "brat's standoff format": r"\s*([REAMN#*]\d*\t.*\n)*+T\d+\t\S+ \d+ \d+(;\d+ \d+)*\t",
    "spaCy's JSON training format": r'(?s)(?=\s*[\[{])(?=.*"paragraphs").*"orth"',
    "CoNLL-2009": r"(#.*\n|\s)*+(?=.*\t_)1(\t[^\t\n]+){7}\t\d+(\t[^\t\n]+){3}",
    "CoNLL-2012": r"\s*#begin document",
    "a file of bracketed trees": r"\s*(\(\s*)?\([A-Z][\w-]*\s*\([A-Z][\w$-]*[\s(]",
    "a Praat TextGrid": r'\s*File type = "ooTextFile"',
    "a file of subtitles": r"\s*(WEBVTT|\d+\s+\d\d:\d\d:\d\d[,.]\d+ -->)",
    "a CHAT transcript": r"\s*@(UTF8|Begin)\b",
    "a Toolbox file": r"\s*\\(_sh|ref|tx|id) ",
    "Constraint Grammar output": r'\s*"<[^\n]+>"\s*\n\s+"',
    "Apertium's stream format": r"\s*\^[^/$\n]+/[^$\n]*<\w+>",
    "an ARFF table": r"(?i:\s*(%.*\n\s*)*+@relation )",
    "SQL": r"\s*(--.*\n\s*)*+(CREATE TABLE|INSERT INTO) ",
    "YAML": r"\s*(%YAML|---\s*\n)?- \w+: .*\n +\w+:",
    "Python's notation": r"\s*(\w+ = )?[\[{(][\s\[({]*('[^'\n]*'\s*[,:]|\(\")",
}
_INLINE_LABEL = re.compile(r"\]\([A-Z]{3,}\)|\[[A-Z]{3,} [^\[\]\n]{1,80}\]|(?<=\w)<[A-Z]{2,}>")
_BY_ENDING = {
    **dict.fromkeys([".yaml", ".yml", ".toml", ".ini"], "a file of settings"),
    **dict.fromkeys([".css", ".js", ".py", ".sql"], "a program"),
    **{".xml": "XML", ".ann": "brat's standoff format (.ann)", ".tex": "LaTeX"},
}
_PROLOGUE = r"\s*(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)?"
_HTML = re.compile(_PROLOGUE + r"<(!doctype\s+html|html|head|body|meta)\b", re.I | re.DOTALL)
_HTML_FRAGMENT = re.compile(r"\s*<(p|div|h[1-6]|ul|table|section)[ >]", re.IGNORECASE)
_JSON = re.compile(r'\s*(\{\s*("[^"\n]*"\s*:|\})|\[[\s\[]*(\{\s*"|"[^\n]*"\s*[,\]]|\]\s*$))')
_JSON_LINE = re.compile(r'^\{\s*"[^"\n]*"\s*:.*\}\s*$', re.MULTILINE)
_WEBANNO = re.compile(r"\s*#FORMAT=WebAnno TSV 3|(#.*\n|\s)*+1-1\t\d+-\d+\t")
_CONLLU_ROW = re.compile(r"1(-\d+)?(\t[^\t]*){9}\s*|1(-\d+)?(\s+\S+){8}\s+(_|\S+=\S+)\s*")
_CONLLU_PLUS = re.compile(r"#\s*global\.columns\s*=\s*ID\s", re.IGNORECASE)


def prepare(context: ReadContext, by_ending: str | None, encoding: str | None) -> str:
    """Get a file's text ready to be read, and name its format, or refuse it."""
    source = context.source
    if source.container:
        from geiton.formats import containers

        source.replace(map(str.encode, containers.text_of(context)))
        if source.container == "parquet" and source.sample[:1] in "{":
            return "parquet"
        found = context.format or Preview.of(context).format()
        return source.container if found == "csv" else found
    named = context.format or by_ending
    if named == "html" or (not context.format and _HTML.match(source.head.decode("latin-1"))):
        if encoding is None:
            from geiton.formats import html

            source.replace([html.as_declared(context)])
        return "html"
    return context.format or _detect(context, by_ending)


def _detect(context: ReadContext, by_ending: str | None) -> str:
    text = context.source.sample
    if DECLARATION.match(text):
        return "columns"
    for name, pattern in _OPENINGS.items():
        if re.match(pattern, text):
            raise _unread(context, name)
    if _ELEMENT.match(text) and (root := _ROOT.search(text)):
        raise _unread(context, f"{root[1]} XML")
    found = by_ending if by_ending == "conllu" else _by_signature(text) or by_ending
    if found and found not in ("text", "columns", "csv", "xlsx", "parquet"):
        return found
    table = Preview.of(context)
    if _is_vertical(text, table):
        return "vertical"
    if not (table.is_named or "\t" in text or context.word_column) and columns.is_slashed(text):
        return "slashed"
    if not (table.is_named or table.holds_words()):
        if _HTML_FRAGMENT.match(text) and not re.search(r"<(w|s|tok|token|seg)[ >]", text):
            return "html"
        _refuse_markup(context)
    return table.format()


def _by_signature(text: str) -> str | None:
    if _JSON.match(text) or 2 * len(_JSON_LINE.findall(text)) >= text.strip().count("\n") + 1:
        return "jsonl"
    if _HTML.match(text):
        return "html"
    if _WEBANNO.match(text):
        return "webanno"
    first = next((line for _, line in sample_lines(text) if line[0] != "#"), "")
    return "conllu" if _CONLLU_ROW.fullmatch(first[:5000]) or _CONLLU_PLUS.match(text) else None


def _is_vertical(text: str, table: Preview) -> bool:
    """Markup on lines of its own, around lines that each hold a word."""
    elements = (STRUCTURE.fullmatch(line.strip()) for line in text[:20_000].split("\n"))
    if all(element is None or element["name"] == "utt" for element in elements):
        return False
    words = [line.split("\t")[0] for _, line in sample_lines(text)]
    if not words or re.search("<[/A-Za-z]", words[0]):
        return False
    return table.holds_words() or sum(" " not in word for word in words) > 0.8 * len(words)


def _refuse_markup(context: ReadContext) -> None:
    text = context.source.sample
    if 50 * len(labels := _INLINE_LABEL.findall(text)) > text.count(" ") and len(labels) > 1:
        raise _unread(context, "text with labels in brackets")
    tags = _MARKUP.findall(text)
    opens_with_one = _ELEMENT.match(text) and (tags or text.lstrip()[1] in "?!")
    if opens_with_one or (len(tags) > 1 and 50 * sum(map(len, tags)) > len(text)):
        raise _unread(context, "XML or other markup")
    if text.strip() and context.source.ending in _BY_ENDING:
        raise _unread(context, _BY_ENDING[context.source.ending])


def _unread(context: ReadContext, name: str) -> FormatError:
    cause = (
        f"This is {name}, which Geiton does not read. Convert it to CoNLL-U, JSON Lines, CSV or "
        "plain text. To take it as prose all the same, choose the format text."
    )
    return FormatError(context.name, None, hinted(cause, option("format", "text")))
