"""How large one model's corpus may grow, so that it cannot fill Redis for everyone."""

from typing import NamedTuple

from geiton.errors import LimitError


class CorpusLimits(NamedTuple):
    """The most that one model's corpus may hold."""

    words: int = 50_000_000
    labelled_words: int = 3_000_000
    bytes: int = 4 * 1024**3

    def check(self, words: int = 0, labelled: int = 0, size: int = 0) -> None:
        less = "Remove documents, or use another model"
        for subject, found, limit, setting in (
            ("number of words in the corpus", words, self.words, "CORPUS_WORDS"),
            ("number of labelled words", labelled, self.labelled_words, "LABELLED_WORDS"),
            ("size of the stored corpus in bytes", size, self.bytes, "CORPUS_BYTES"),
        ):
            if found > limit:
                raise LimitError(f"The {subject}", None, limit, f"{less} (GEITON_MAX_{setting}).")


DEFAULT_LIMITS = CorpusLimits()
