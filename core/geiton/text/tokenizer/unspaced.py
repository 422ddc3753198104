"""Scripts that are written without spaces: Chinese, Japanese, Thai, Lao, Khmer and Burmese."""

import re
import unicodedata
from collections.abc import Container, Iterator

import regex

from geiton.corpus import Span

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
UNSPACED_RUN = regex.compile(rf"(?V1)[[{UNSPACED}]&&[\p{{L}}\p{{M}}]]+")

_CHARACTER = regex.compile(r".\p{M}*")
_KANA_OR_CHARACTER = re.compile(r"[\u30a0-\u30ff]+|[\u0e00-\u109f\u1780-\u17ff]{1,4}|.")
_LONGEST_WORD = 12


def is_unspaced(token: str) -> bool:
    return token >= "\u0e00" and bool(UNSPACED_RUN.fullmatch(token))


def characters(run: str) -> Iterator[Span]:
    """Cut a run into characters, each with its vowel signs and tone marks."""
    return (found.span() for found in _CHARACTER.finditer(run))


def longest_matches(run: str, words: Container[str]) -> Iterator[Span]:
    """Cut a run by forward maximum matching, which serves until a segmenter can be trained."""
    start = 0
    while unknown := _KANA_OR_CHARACTER.match(run, start):
        ends = range(min(len(run), start + _LONGEST_WORD), start, -1)
        end = next((end for end in ends if run[start:end] in words), unknown.end())
        while end < len(run) and unicodedata.category(run[end]).startswith("M"):
            end += 1
        yield start, end
        start = end
