"""Where today's features fail: tags that get confused, and examples that look the same."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from geiton.corpus import Sentence
from geiton.engines.base import Examples
from geiton.engines.classic.folds import Folds
from geiton.engines.classic.training import Training, features_for, read
from geiton.features.extraction import EncodedWords, Extractor
from geiton.labels import agree
from geiton.settings import Settings
from geiton.settings.features import Feature

MOST_LISTED = 10
MOST_EXAMPLES = 3


class WordInContext(Struct, frozen=True):
    """A labelled word: the one at `index`, counted from 0, of the sentence `words`."""

    form: str
    tag: str
    words: tuple[str, ...]
    index: int
    sent_id: str | None
    predicted: str | None = None
    """The wrong tag that it gets, where that is the point."""
    text: str = ""
    """The sentence as it was written."""

    @classmethod
    def at(
        cls,
        sentences: Sequence[Sentence],
        words: EncodedWords,
        place: int,
        predicted: str | None = None,
    ) -> Self:
        sentence, index = sentences[words.sentence[place]], int(words.position[place])
        tag = sentence.tags[index] or ""
        form = sentence.forms[index]
        return cls(form, tag, sentence.forms, index, sentence.sent_id, predicted, sentence.text)


class ConfusedPair(Struct, frozen=True):
    """Words labelled `tag` were tagged `predicted`, `count` times."""

    tag: str
    predicted: str
    count: int
    examples: tuple[WordInContext, ...]


class Indistinguishable(Struct, frozen=True):
    """Words that have the same value for every feature, but different labels."""

    tags: dict[str, int]
    """How many have each label, commonest first."""
    examples: tuple[WordInContext, ...]
    """One for each of the commonest labels."""


def examples_of(
    folds: Folds, chosen: NDArray[np.bool_], predicted: NDArray[np.int32]
) -> tuple[WordInContext, ...]:
    """Show a few of the scored words, with different forms as far as possible."""
    found: dict[str, WordInContext] = {}
    first = 0
    for fold in folds.folds:
        for word in np.flatnonzero(chosen[first : first + len(fold.held_out)]):
            place, tag = fold.held_out.position[word], folds.names[predicted[first + word]]
            example = WordInContext.at(fold.held_out.sentences, fold.words, place, tag)
            found.setdefault(example.form, example)
            if len(found) == MOST_EXAMPLES:
                return tuple(found.values())
        first += len(fold.held_out)
    return tuple(found.values())


def confusions(folds: Folds, predicted: NDArray[np.int32]) -> tuple[ConfusedPair, ...]:
    wrong = ~folds.right(predicted)
    pairs = Counter(zip(folds.gold[wrong].tolist(), predicted[wrong].tolist(), strict=True))
    return tuple(
        ConfusedPair(
            folds.names[gold],
            folds.names[guess],
            count,
            examples_of(folds, (folds.gold == gold) & (predicted == guess), predicted),
        )
        for (gold, guess), count in pairs.most_common(MOST_LISTED)
    )


def indistinguishable(
    sentences: Sequence[Sentence], settings: Settings, features: Sequence[Feature]
) -> tuple[Indistinguishable, ...]:
    """List the groups that must cost the most errors. Every sentence has some label."""
    data = Training.of(Examples.of(sentences), Extractor(settings))
    # Ambitags are as tagging sees them: leaving a word's own label out would give it away.
    columns = [
        read(data.words, f, data.lexicon(f), data.tags) for f in features_for(features, True)
    ]
    groups: dict[tuple[int, ...], dict[int, list[int]]] = {}
    rows = np.array([data.label, *(codes for _, codes in columns)])[:, data.labelled].T.tolist()
    for place, (label, *values) in zip(data.labelled.tolist(), rows, strict=True):
        groups.setdefault(tuple(values), {}).setdefault(label, []).append(place)
    mixed = [
        sorted(group.values(), key=len, reverse=True)
        for group in groups.values()
        if not all(agree(data.names[a], data.names[b]) for a, b in combinations(group, 2))
    ]
    mixed.sort(key=lambda group: -sum(map(len, group[1:])))
    return tuple(
        Indistinguishable(
            {data.names[data.label[places[0]]]: len(places) for places in group[:MOST_LISTED]},
            tuple(
                WordInContext.at(sentences, data.words, places[0])
                for places in group[:MOST_EXAMPLES]
            ),
        )
        for group in mixed[:MOST_LISTED]
    )
