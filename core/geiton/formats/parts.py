"""Cuts a large file into parts that read, one by one, as the whole would."""

import re
from collections.abc import Iterable
from itertools import islice

from msgspec import Struct, structs

from geiton import formats
from geiton.corpus import Sentence
from geiton.formats.source import LINE_BREAK
from geiton.settings import Settings
from geiton.text.tokenizer import Tokenizer
from geiton.text.tokenizer.layout import blocks

_EMPTY_LINE = re.compile(r"\n\r?\n")


class PartPlace(Struct, frozen=True):
    """Where a part stood in its file."""

    number: int = 0
    is_last: bool = True
    offset: int = 0
    lines_before: int = 0
    opens_paragraph: bool = True

    def read(
        self, text: str, name: str, format: str, settings: Settings, tokenizer: Tokenizer
    ) -> list[Sentence]:
        """Read the part, with the offsets and line numbers of the whole."""
        padding = "\n" * self.lines_before if format == "conllu" else ""
        sentences = formats.read(
            (padding + text).encode(),
            name,
            settings,
            format=format,
            tokenizer=tokenizer,
            labels=False,
        )
        if sentences and not self.opens_paragraph:
            sentences[0] = structs.replace(sentences[0], comments=())
        if self.offset and format == "text":
            sentences = [structs.replace(s, start=s.start + self.offset) for s in sentences]
        return sentences

    def named(self, sentences: list[Sentence]) -> list[Sentence]:
        """Give sentences ids that no other part will give."""
        if self.number == 0 and self.is_last:
            return sentences
        return [
            s if s.sent_id else structs.replace(s, sent_id=f"p{self.number + 1}s{position}")
            for position, s in enumerate(sentences, start=1)
        ]


def cut(text: str, format: str | None, size: int) -> list[tuple[str, PartPlace]]:
    """Cut raw text or CoNLL-U into parts of about `size` characters. Other formats stay whole."""
    starts = [(0, True)]
    if format == "conllu":
        size *= 8  # Its lines hold far more than the words.
    for start, opens_paragraph in _seams(text, format):
        if start - starts[-1][0] >= size and len(text) - start >= size // 2:
            starts.append((start, opens_paragraph))
    parts, lines = [], 0
    ends = [start for start, _ in starts[1:]] + [len(text)]
    for number, ((start, opens_paragraph), end) in enumerate(zip(starts, ends, strict=True)):
        parts.append(
            (text[start:end], PartPlace(number, end == len(text), start, lines, opens_paragraph))
        )
        lines += len(LINE_BREAK.findall(text, start, end)) if format == "conllu" else 0
    return parts


def _seams(text: str, format: str | None) -> Iterable[tuple[int, bool]]:
    """Give the places that no sentence runs across, and whether a paragraph opens there."""
    if format == "text":
        later = islice(blocks(text, each_line=False), 1, None)
        return ((block.start, block.opens_paragraph) for block in later)
    if format == "conllu" and not text.startswith("# global.columns"):
        last = len(text.rstrip())
        return ((found.end(), True) for found in _EMPTY_LINE.finditer(text, 0, last))
    return ()
