"""Formats that we know but do not read, so that they are refused by name and never misread."""

import re

from geiton.formats import grid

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
    rows = [line.split() for line in grid.sample_lines(text)[:2]]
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
