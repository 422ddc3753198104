"""How a corpus treats each of its tokens: whole, or as which words."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from geiton.corpus import Sentence
from geiton.text.spelling import APOSTROPHES
from geiton.text.tokenizer.languages import GREEK_ARTICLES_AFTER_SIGMA, Language
from geiton.text.tokenizer.multiword import LONGEST_TOKEN, WHOLE, Expansion
from geiton.text.tokenizer.unspaced import UNSPACED_RUN

_CLITIC = re.compile(f"(?i)n?[{APOSTROPHES}][a-z]{{1,2}}")


def count_expansions(
    language: Language, sentences: Sequence[Sentence], real: Sequence[bool]
) -> dict[str, Counter[Expansion]]:
    """Count the corpus's treatments of each token."""
    counts: Counter[tuple[str, tuple[str, ...], bool]] = Counter()
    for sentence, is_real in zip(sentences, real, strict=True):
        counts.update(_tokens(sentence, is_real))
    votes: defaultdict[str, Counter[Expansion]] = defaultdict(Counter)
    for (token, words, shared), count in counts.items():
        if len(token) <= LONGEST_TOKEN and not UNSPACED_RUN.search(token):
            votes[language.fold(token)][_expansion(language, words, shared)] += count
    return votes


def expansions(
    language: Language, sentence: Sentence, is_real: bool
) -> list[tuple[str, Expansion]]:
    """Give a sentence's tokens, each with its treatment there."""
    return [
        (token, _expansion(language, words, shared))
        for token, words, shared in _tokens(sentence, is_real)
    ]


def _expansion(language: Language, words: Sequence[str], shared: bool) -> Expansion:
    return Expansion(tuple(map(language.speller.lower, words)), shared) if len(words) > 1 else WHOLE


def _tokens(sentence: Sentence, is_real: bool) -> Iterator[tuple[str, tuple[str, ...], bool]]:
    """Give each token with its words, putting together those that were cut inside a word."""
    token, previous_end, shared = "", -1, True
    words: tuple[str, ...] = ()
    for start, end, indices in sentence.tokens():
        surface, own = sentence.text[start:end], sentence.forms[indices.start : indices.stop]
        goes_on = surface[:1].isalpha() or _CLITIC.fullmatch(surface)
        cut_inside = start == previous_end and token[-1:].isalpha() and goes_on
        if len(token) <= LONGEST_TOKEN and (cut_inside or _leans(token, surface, is_real)):
            token, words, shared = token + surface, words + own, not is_real
        else:
            if token:
                yield token, words, shared
            token, words, shared = surface, own, True
        previous_end = end
    if token:
        yield token, words, shared


def _leans(before: str, word: str, is_real: bool) -> bool:
    """Tell whether two words with a space between them can only have been written as one."""
    if before in ("σ", "Σ"):
        return word.lower() in GREEK_ARTICLES_AFTER_SIGMA
    return not is_real and before.isalpha() and bool(_CLITIC.fullmatch(word))
