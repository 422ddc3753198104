"""Stage 1: rank the existing labels by how likely they are to be wrong."""

from collections.abc import Sequence

from geiton.active.audit.lemmas import lemma_suspects
from geiton.active.audit.suspects import SpanWord, Suspect
from geiton.active.audit.tags import tag_suspects
from geiton.active.words import FlatCorpus, Places
from geiton.corpus import Sentence
from geiton.errors import InvalidInputError
from geiton.runtime.progress import Progress, silent
from geiton.settings import Settings

__all__ = ["SpanWord", "Suspect", "audit"]


def audit(
    sentences: Sequence[Sentence],
    settings: Settings,
    *,
    confirmed: Places | None = None,
    confirmed_lemmas: Places | None = None,
    lemmas: bool = True,
    limit: int | None = None,
    progress: Progress = silent,
) -> list[Suspect]:
    """List every label that is in any doubt, or the first `limit`, the likeliest error first.

    Each tag is judged by a tagger that has not seen its sentence. With `lemmas`, forms that have
    conflicting lemmas are listed too. What is confirmed counts as evidence, but is not listed.
    """
    if limit is not None and limit < 0:
        raise InvalidInputError(f"The limit is {limit}; it must be 0 or more.")
    words = FlatCorpus(sentences, settings.language)
    settled_lemmas = words.mark(confirmed_lemmas or {})
    suspects = tag_suspects(words, settings, words.mark(confirmed or {}), limit, progress)
    if lemmas and settings.task != "entities":
        suspects += (
            suspect
            for suspect in lemma_suspects(words, settings.language)
            if not settled_lemmas[words.offsets[suspect.sentence] + suspect.word]
        )
    suspects.sort(key=lambda suspect: (-suspect.score, suspect.sentence, suspect.word))
    return suspects[:limit]
