"""INCEpTION's Lemma layer. A multiword token's lemmas are joined, as its tags are: `σε+ο`."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from math import prod

from geiton.errors import InvalidInputError
from geiton.results import TaggedWord
from geiton.server.ledger.editing import check_lemma
from geiton_service.integrations.inception.documents import CasAnnotation, Suggestion
from geiton_service.integrations.inception.suggestions import JOINER
from geiton_service.integrations.spans import AlignedWords, Placed


def suggest(words: AlignedWords, tagged: Sequence[Sequence[TaggedWord]]) -> Iterator[Suggestion]:
    for sentence, found in zip(words.sentences, tagged, strict=True):
        for start, end, members in sentence.tokens():
            parts = [found[word] for word in members]
            if all(part.lemma for part in parts):
                value = JOINER.join(part.lemma or "" for part in parts)
                score = prod(part.lemma_confidence or 0 for part in parts)
                voters = min(parts, key=lambda part: part.lemma_confidence or 0).lemma_neighbors
                examples = "; ".join(f"{voter.form} → {voter.lemma}" for voter in voters)
                reason = "".join(filter(str.isprintable, f"Nearest examples: {examples}"))
                place = sentence.start + start, sentence.start + end
                yield Suggestion(*place, value, score, reason if voters else None)


def place(words: AlignedWords, annotations: Iterable[CasAnnotation], where: str) -> Placed:
    """Turn annotations into the lemmas of their tokens' words."""
    tokens = {
        (sentence.start + start, sentence.start + end): range(first + own.start, first + own.stop)
        for sentence, first in zip(words.sentences, words.bounds, strict=False)
        for start, end, own in sentence.tokens()
    }
    lemmas: list[str | None] = [None] * len(words.spans)
    unplaced = []
    for start, end, value in (found for found in annotations if found.value.strip()):
        members = tokens.get((start, end), range(0))
        parts = value.split(JOINER) if len(members) > 1 else [value]
        try:
            if not members:
                raise InvalidInputError("A lemma must cover exactly one token.")
            if len(parts) != len(members):
                raise InvalidInputError(
                    f"The token has {len(members)} words. Join their lemmas with {JOINER}."
                )
            lemmas[members.start : members.stop] = [check_lemma(part) for part in parts]
        except InvalidInputError as error:
            unplaced.append(words.unplaced(where, start, end, str(error)))
    bounded = zip(words.sentences, pairwise(words.bounds), strict=True)
    return Placed([s.unlabelled().with_lemmas(lemmas[a:b]) for s, (a, b) in bounded], unplaced)
