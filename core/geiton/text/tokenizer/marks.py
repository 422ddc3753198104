"""A punctuation mark in its context, and the words that it attaches to."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from unicodedata import normalize

import regex

from geiton.corpus import Sentence
from geiton.text.spelling import APOSTROPHES
from geiton.text.tokenizer.atoms import ATOM, CHUNK

NEITHER, LEFT, RIGHT, BOTH = range(4)

_NEXT_VISIBLE = re.compile(r"\s{1,4}(\S)")
_SAME_MARK = dict.fromkeys(APOSTROPHES + "\u0384\u00b4", "'") | dict.fromkeys("\u2010\u2011", "-")
_LONGEST_CONTEXT = 24
_LONGEST_EXAMPLE = 200


class MarkContext(NamedTuple):
    """A mark and the words that touch it."""

    left: str
    mark: str
    right: str
    upcoming: str
    """For a dot: a comma that follows it, or else the class of the character after its space."""


def upcoming_class(text: str, position: int) -> str:
    """Class the first character after the spaces at `position`."""
    found = _NEXT_VISIBLE.match(text, position)
    return character_class(found[1]) if found else ""


def character_class(character: str) -> str:
    if character.isdigit():
        return "0"
    if character.isalpha():
        return "A" if character.isupper() else "a"
    return ""


def possible_attachments(context: MarkContext) -> int:
    return LEFT * bool(context.left) + RIGHT * bool(context.right)


def is_quoted(atoms: Sequence[regex.Match[str]], index: int) -> bool:
    """Tell whether the word after the mark at `index` is closed by an apostrophe."""
    return index + 2 < len(atoms) and atoms[index + 2][0] in APOSTROPHES


def mark_context(
    atoms: Sequence[regex.Match[str]], index: int, token_start: int, upcoming: str
) -> MarkContext:
    atom = atoms[index]
    left = right = ""
    if index and atoms[index - 1]["word"]:
        left = atom.string[max(token_start, atom.start() - _LONGEST_CONTEXT) : atom.start()]
    is_last = index + 1 == len(atoms)
    if not is_last and atoms[index + 1]["word"]:
        right = atoms[index + 1][0][:_LONGEST_CONTEXT]
    mark = _SAME_MARK.get(atom[0], atom[0])
    if mark == "'" and not right and atom.string[0] in "'‘":
        mark = '"'  # It closes the quotation that this stretch opened.
    if not is_last:
        upcoming = "," if atoms[index + 1][0] == "," else ""
    left, right = normalize("NFC", left), normalize("NFC", right)
    return MarkContext(left, mark, right, upcoming if mark == "." else "")


def attachments_in(sentence: Sentence) -> Iterator[tuple[MarkContext, int]]:
    """Give each mark of a sentence with the attachment that the sentence's tokens show."""
    text = sentence.text
    cuts = {position for span in sentence.spans for position in span}
    for chunk in CHUNK.finditer(text):
        if chunk[0].isalpha() or len(chunk[0]) > _LONGEST_EXAMPLE:
            continue
        atoms = list(ATOM.finditer(chunk[0]))
        is_last = chunk.end() == len(text)
        upcoming = "A" if is_last else upcoming_class(text, chunk.end())
        token_start = 0
        for index, atom in enumerate(atoms):
            start, end = chunk.start() + atom.start(), chunk.start() + atom.end()
            if not (atom["word"] or atom["unspaced"]):
                context = mark_context(atoms, index, token_start, upcoming)
                uncut = LEFT * (start not in cuts) + RIGHT * (end not in cuts)
                attachment = uncut & possible_attachments(context)
                # A dot that ends the sentence too, or numbers it, says little about other dots.
                is_at_edge = end == len(text) or (
                    context.left.isdigit() and start == len(context.left)
                )
                if possible_attachments(context) and not (
                    context.mark == "." and attachment and is_at_edge
                ):
                    yield context, attachment
            if start in cuts and (
                index == 0 or atoms[index - 1]["word"] is None or not atom["word"]
            ):
                token_start = atom.start()
