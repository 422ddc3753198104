"""The sizes past which the core refuses input. All lie well above real text and real tag sets."""

import re
from collections.abc import Sequence

from geiton.errors import InvalidInputError, LimitError, quoted

MAX_WORD_CHARACTERS = 2_000
MAX_SENTENCE_WORDS = 2_000
MAX_TAG_CHARACTERS = 500
MAX_TAGS = 10_000
MAX_UNPACKED_MODEL_BYTES = 2 * 1024**3
MAX_UNPACKED_UPLOAD_BYTES = 256 * 1024**2
"""For all but a local file or pipe, which streams and may be of any size."""
MAX_HELD_WORDS = 3_000_000
"""For what a reader must hold in memory at once, again unless it is a local file."""
MAX_LINE_CHARACTERS = 5_000_000
"""For a line of a file that has words on its lines, and for a text with spans."""
MAX_RECORD_VALUES = 3_000_000
MAX_RECORD_CHARACTERS = 30_000_000
"""For what is parsed in one piece: a line, a cell, a web page, or JSON that is not in lines."""
_UNWRITABLE = re.compile("[\0\t\n\r\ud800-\udfff]")


def check_sentence(forms: Sequence[str]) -> None:
    """Refuse words that a corpus could not hold, or could not export and read again."""
    check_size(forms)
    joined = "/".join(forms)
    if all(forms) and " " not in joined and joined.isprintable():
        return
    for form in forms:
        if not form or form != form.strip() or _UNWRITABLE.search(form):
            raise InvalidInputError(
                f"{quoted(form)} cannot be a word. Give one with no space at either end, and no "
                "tab, line break, NUL or half of a surrogate pair."
            )


def check_size(forms: Sequence[str]) -> None:
    """Refuse a sentence that has too many words, or too long a word."""
    if len(forms) > MAX_SENTENCE_WORDS:
        raise LimitError(
            "The number of words in a sentence", len(forms), MAX_SENTENCE_WORDS, "Split it."
        )
    longest = max(map(len, forms), default=0)
    if longest > MAX_WORD_CHARACTERS:
        raise LimitError(
            "The number of characters in a word",
            longest,
            MAX_WORD_CHARACTERS,
            "Split or remove it.",
        )
