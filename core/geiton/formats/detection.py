"""Telling a file's format from its name or its first lines, and its task from its tags."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from geiton.corpus import Sentence
from geiton.formats import grid
from geiton.labels import UPOS_TAGS, entities, parse
from geiton.settings import Settings, Task

_BY_ENDING = (
    dict.fromkeys([".conllu", ".conllup"], "conllu")
    | dict.fromkeys([".iob", ".iob2", ".bio", ".bioes", ".csv", ".tsv", ".tab"], "columns")
    | dict.fromkeys([".html", ".htm", ".xhtml"], "html")
)
_HTML = re.compile(r"\s*<(!doctype\s+html|html|head|body)\b", re.IGNORECASE)
_CONLLU_ROW = re.compile(r"1(-\d+)?(\t[^\t]*){9}\s*|1(-\d+)?(\s+\S+){8}\s+(_|\S+=\S+)\s*")


def format_by_name(name: str) -> str | None:
    return _BY_ENDING.get(PurePath(name).suffix.lower())


def format_by_content(text: str) -> str:
    if _HTML.match(text):
        return "html"
    sample = [line for line in grid.sample_lines(text) if not line.startswith("# ")]
    if not sample:
        return "text"
    if _CONLLU_ROW.fullmatch(sample[0][:5000]) or text.startswith("# global.columns"):
        return "conllu"
    return "columns" if _look_like_columns(text, sample) else "text"


def evident_task(settings: Settings, sentences: Sequence[Sentence]) -> Task:
    """Name the task of a column file whose tags would not be valid in CoNLL-U's UPOS column."""
    tags = {tag for sentence in sentences for tag in sentence.tags if tag is not None}
    if settings.task != "morphology" or not tags or any(sentence.rows for sentence in sentences):
        return settings.task
    heads = {parse(tag).head or "X" for tag in tags}
    if 2 * len(heads.intersection(UPOS_TAGS)) > len(heads):
        return settings.task
    return "entities" if entities.is_iob(tags) else "xpos"


def _look_like_columns(text: str, sample: list[str]) -> bool:
    """Short lines of prose can have two words each, so the last ones must look like tags."""
    separator, width = grid.find_separator(text)
    if width < 2:
        return False
    rows = [cells for line in sample if len(cells := grid.splitter(separator)(line)) == width]
    if len(rows) < 0.7 * len(sample):
        return False
    if separator == "\t":
        # Prose has tabs too, as indents or after a line's number.
        return sum(
            bool(row[0]) and max(cell.count(" ") for cell in row) < 3 for row in rows
        ) >= 0.7 * len(rows)
    tags = [row[-1] for row in rows]
    familiar = sum(tag.split("|")[0] in UPOS_TAGS or entities.is_iob([tag]) for tag in tags)
    in_capitals = sum(tag.isupper() and tag.isascii() for tag in tags)
    repeats = len(tags) >= 8 and len(set(tags)) <= 0.7 * len(tags)
    return 2 * familiar > len(tags) or (repeats and 2 * in_capitals > len(tags)) or "<utt>" in text
