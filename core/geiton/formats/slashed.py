"""Text whose words carry their tags: `Dogs/NNS bark/VBP ./.`, or with another mark."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from geiton.errors import FormatError
from geiton.formats import columns, grid, schemes
from geiton.formats.grid import Grid, Line
from geiton.formats.passages import Passage, ReadContext
from geiton.formats.source import quoted
from geiton.labels import UPOS_TAGS

_MARKS = "/_|\\#:"
_BREAK = re.compile(r"<utt>|</?s>|={5,}")
_CHUNK_BRACKETS = ("[", "]")
_TAG = re.compile(r"[^\W\d_][\w$*+:.=|,-]*|[^\w\s]{1,2}|\$.|-[A-Z]{3,4}-")
_SAMPLE_WORDS = 5_000


class _Style(NamedTuple):
    mark: str
    width: int
    share: float
    """Of the words that have a tag when the text is read in this way."""


def looks_slashed(text: str) -> bool:
    """Tell tags from paths, dates and `και/ή`: nearly all words have one, and they are few."""
    tokens = _sample(text)
    style = _style(tokens)
    if style.share < 0.75:
        return False
    rows = [cells for token in tokens if (cells := _cells(token, style))]
    if len(tokens) == 1:
        return rows[0][-1] in UPOS_TAGS
    for column in range(1, style.width):
        tags = [row[column] for row in rows]
        lettered = [tag for tag in tags if any(map(str.isalpha, tag))]
        in_capitals = sum(map(_is_code, lettered))
        repeat = len(tags) >= 8 and len(set(lettered)) <= 0.7 * len(lettered)
        has_stop = any(row[0] == "." for row in rows)
        is_prose = 2 * len(grid.sample_lines(text)) < len(tokens)
        if lettered and (
            2 * in_capitals > len(lettered)
            or schemes.are_upos(set(tags))
            or (is_prose and (repeat or has_stop))
        ):
            return True
    return False


def read(context: ReadContext) -> Iterator[Passage]:
    style = _style(_sample(context.source.sample))
    rest = _lines(context, style)
    lines = list(islice(rest, None if context.labels else _SAMPLE_WORDS))
    return columns.of_grid(Grid((), lines, style.width, rest), context)


def _is_code(tag: str) -> bool:
    """Tell NNS, or NoCm, from a word."""
    head = tag.split("|")[0]
    return head.isupper() or (
        head[:1].isupper() and sum(map(str.isupper, head)) > 1 and len(head) < 9
    )


def _sample(text: str) -> list[str]:
    tokens = chain.from_iterable(line.split() for line in grid.sample_lines(text))
    return list(islice(filter(_is_word, tokens), _SAMPLE_WORDS))


def _is_word(token: str) -> bool:
    return token not in _CHUNK_BRACKETS and not _BREAK.fullmatch(token)


def _style(tokens: list[str]) -> _Style:
    best = _Style("/", 2, 0.0)
    for mark in _MARKS:
        [(marks, count)] = Counter(t.count(mark) for t in tokens).most_common(1) or [(0, 0)]
        # MBT doubles the slash of an unknown word, and | also parts a tag's features.
        has_lemmas = 1 < marks < 5 and count > 0.8 * len(tokens)
        is_plain = any(2 * mark in t.strip(mark) or "=" in t for t in tokens[:3] if t[0].isalpha())
        style = _Style(mark, marks + 1 if has_lemmas and not is_plain else 2, 0.0)
        rows = filter(None, (_cells(token, style) for token in tokens))
        tagged = sum(any(map(_TAG.fullmatch, row[1:])) for row in rows)
        if (share := tagged / max(len(tokens), 1)) > best.share:
            best = style._replace(share=share)
    return best


def _cells(token: str, style: _Style) -> list[str] | None:
    if style.mark == "|" and style.width == 2:
        cells = [token[0] + token[1:].partition("|")[0], token[1:].partition("|")[2]]
    else:
        cells = token.rsplit(style.mark, style.width - 1)
    if len(cells) < style.width or not all(cells):
        return None
    if len(cells[0]) > 1 and style.mark == "/":
        cells[0] = cells[0].replace("\\/", "\0").removesuffix("/").replace("\0", "/")
    return cells


def _lines(context: ReadContext, style: _Style) -> Iterator[Line]:
    """A line is a sentence, unless the file marks sentences itself or has a word to a line."""
    sample = context.source.sample
    lines = grid.sample_lines(sample)
    runs_on = "<utt>" in sample or "\n[ " in sample or len(_sample(sample)) < 1.2 * len(lines)
    for number, line in context.source.lines():
        if line.startswith("# "):
            yield from (Line(number), Line(number, comment=line.rstrip()))
            continue
        for token in line.split():
            if _BREAK.fullmatch(token):
                yield Line(number)
            elif cells := _cells(token, style):
                yield Line(number, cells)
            elif token not in _CHUNK_BRACKETS:
                cause = f"{quoted(token)} has no tag. Write each word as word{style.mark}TAG."
                raise FormatError(context.name, number, cause)
        if not (runs_on and line.strip()):
            yield Line(number)
