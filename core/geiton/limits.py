"""The sizes past which the core refuses input. All lie well above real text and real tag sets."""

from collections.abc import Sequence

from geiton.errors import LimitError

MAX_WORD_CHARACTERS = 2_000
MAX_SENTENCE_WORDS = 2_000
MAX_TAG_CHARACTERS = 500
MAX_TAGS = 10_000
MAX_UNPACKED_MODEL_BYTES = 2 * 1024**3
MAX_UNPACKED_UPLOAD_BYTES = 256 * 1024**2
"""For compressed data that is handed over in memory. A file that streams may be of any size."""
MAX_RECORD_CHARACTERS = 30_000_000
"""For what is parsed in one piece: a line, a cell, a web page, or JSON that is not in lines."""


def check_sentence(forms: Sequence[str]) -> None:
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
