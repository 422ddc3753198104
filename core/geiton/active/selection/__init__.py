"""Stage 3: choose the words or sentences whose labels would teach the tagger most."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from typing import Literal, NamedTuple, get_args

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from geiton import labels
from geiton.active import reasons
from geiton.active.guesses import Guesses
from geiton.active.selection import batch, committee, doubt
from geiton.active.selection.acquisition import (
    BY_SENTENCE,
    BY_WORD,
    FIRST_BATCH,
    FixedWorth,
    SharedWorth,
    Worth,
)
from geiton.active.stages import stage
from geiton.active.words import FlatCorpus, Places, Positions
from geiton.corpus import Sentence
from geiton.engines.corpus_work import corpus_work
from geiton.errors import InvalidInputError
from geiton.labels import entities
from geiton.runtime.progress import Progress, portion, silent
from geiton.settings import Settings
from geiton.tagger import Tagger

Unit = Literal["word", "sentence"]
UNITS: tuple[Unit, ...] = get_args(Unit)
STRATEGIES = ("default", "random", "least-confidence", "margin", "entropy", "committee")

_MEASURES = {
    "least-confidence": doubt.least_confidence,
    "margin": doubt.margin,
    "entropy": doubt.entropy,
}
_CANDIDATES = 5
_TIE_BREAK = 1e-4


class Question(Struct, frozen=True):
    """The words of one sentence that a person should label. Indices count from 0."""

    sentence: int
    targets: tuple[int, ...]
    reason: str
    score: float
    """Higher means "ask sooner". Scores compare only within one batch."""


class _Ranking(NamedTuple):
    worth: Worth
    explain: Callable[[Positions], str]


def usual_unit(settings: Settings) -> Unit:
    """Entities are marked a sentence at a time: a lone word shows neither their ends nor a miss."""
    return "sentence" if settings.task == "entities" else "word"


def check_choices(strategy: str, unit: str) -> None:
    for kind, value, valid in (("strategy", strategy, STRATEGIES), ("unit", unit, UNITS)):
        if value not in valid:
            raise InvalidInputError(
                f"There is no {kind} {value!r}. Use one of: {', '.join(valid)}."
            )


@corpus_work()
def select(
    tagger: Tagger | None,
    sentences: Sequence[Sentence],
    *,
    count: int,
    unit: Unit | None = None,
    strategy: str = "default",
    seed: int = 0,
    settings: Settings | None = None,
    exclude: Places | None = None,
    progress: Progress = silent,
) -> list[Question]:
    """Choose up to `count` questions, best first and with no near-duplicates among them.

    `sentences` is the whole training corpus; its words without a whole label are the pool.
    `exclude` names words that were asked about already. With no tagger, every strategy but
    `random` picks common and varied words. `settings` are the tagger's unless given.
    """
    settings = settings or (tagger.settings if tagger else Settings())
    unit = unit or usual_unit(settings)
    check_choices(strategy, unit)
    if count < 0 or seed < 0:
        raise InvalidInputError(f"The count ({count}) and the seed ({seed}) must be 0 or more.")
    words = FlatCorpus(sentences, settings.language)
    labelled, asked = words.tagged(labels.is_whole), words.mark(exclude or {})
    pool = np.flatnonzero(~labelled & ~asked)
    if not (count and len(pool)):
        return []
    # A later batch with the same seed must not repeat the draws of an earlier one.
    chance = np.random.default_rng([seed, len(pool)])
    guesses = None
    if strategy == "random":
        ranking = _at_random(words, unit, chance)
    elif tagger is None:
        ranking = _for_variety(words, labelled, chance)
    else:
        guesses = Guesses(words, _CANDIDATES)
        tagging = stage(progress, 0, 0.4 if strategy == "committee" else 0.9, "Tagging the pool")
        guesses.fill(tagger, np.unique(words.sentence[pool]), tagging)
        if strategy == "committee":
            ranking = _by_committee(
                guesses, labelled, settings, chance, portion(progress, 0.4, 0.9)
            )
        else:
            ranking = _by_doubt(guesses, labelled, strategy, unit, chance)
    progress(0.9, "Choosing questions")
    ranking.worth.ask(np.flatnonzero(asked & ~labelled))
    if unit == "sentence":
        picks = batch.best_sentences(words, pool, ranking.worth)
    else:
        picks = batch.best_words(words, pool, ranking.worth, _widener(guesses))
    return [_question(words, *pick, ranking) for pick in islice(picks, count)]


def _question(words: FlatCorpus, targets: Positions, score: float, ranking: _Ranking) -> Question:
    sentence = int(words.sentence[targets[0]])
    indices = tuple((targets - words.offsets[sentence]).tolist())
    return Question(sentence, indices, ranking.explain(targets), score)


def _at_random(words: FlatCorpus, unit: Unit, chance: np.random.Generator) -> _Ranking:
    draws = chance.random(max(len(words), len(words.sentences)), np.float32)
    scores = draws[words.sentence] if unit == "sentence" else draws
    return _Ranking(FixedWorth(scores), lambda _: reasons.AT_RANDOM)


def _for_variety(
    words: FlatCorpus, labelled: NDArray[np.bool_], chance: np.random.Generator
) -> _Ranking:
    doubts = _untied(np.ones(len(words), np.float32), chance)
    worth = SharedWorth(words, doubts, np.zeros(len(words), np.int64), labelled, FIRST_BATCH)
    return _Ranking(worth, partial(reasons.for_variety, words))


def _by_doubt(
    guesses: Guesses,
    labelled: NDArray[np.bool_],
    strategy: str,
    unit: Unit,
    chance: np.random.Generator,
) -> _Ranking:
    explain = partial(reasons.for_sentence, guesses)
    if strategy in _MEASURES:
        scores = _MEASURES[strategy](guesses.probabilities)
        return _Ranking(FixedWorth(_untied(scores, chance)), explain)
    doubts = _untied(doubt.least_confidence(guesses.probabilities), chance)
    doubts[guesses.candidates[:, 0] < 0] = 0
    tags = np.where(labelled, guesses.labels(), guesses.candidates[:, 0]) + 1
    balance = BY_WORD if unit == "word" else BY_SENTENCE
    return _Ranking(SharedWorth(guesses.words, doubts, tags, labelled, balance), explain)


def _by_committee(
    guesses: Guesses,
    labelled: NDArray[np.bool_],
    settings: Settings,
    chance: np.random.Generator,
    progress: Progress,
) -> _Ranking:
    own_doubt = doubt.margin(guesses.probabilities)
    own_doubt[labelled | (guesses.candidates[:, 0] < 0)] = 0
    ballots = committee.votes(guesses, own_doubt, settings, chance, progress)
    # So few voters tie often, and then the tagger's own doubt decides.
    scores = 0.9 * doubt.vote_entropy(ballots) + 0.1 * own_doubt

    def explain(targets: Positions) -> str:
        dissent = reasons.for_committee(guesses.words, targets, ballots)
        return dissent + reasons.for_sentence(guesses, targets)

    return _Ranking(FixedWorth(_untied(scores, chance)), explain)


def _untied(scores: doubt.Scores, chance: np.random.Generator) -> doubt.Scores:
    """Settle ties by the seed, not by the order of the corpus."""
    return scores * (1 - _TIE_BREAK) + _TIE_BREAK * chance.random(len(scores), np.float32)


def _widener(guesses: Guesses | None) -> Callable[[int], range]:
    """With entity tags, a question about a word takes in the entity that it seems to be part of."""
    if guesses is None or not entities.is_iob(guesses.tags):
        return lambda position: range(position, position + 1)

    def widen(position: int) -> range:
        sentence = guesses.words.sentence[position]
        start, end = guesses.words.offsets[sentence : sentence + 2]
        suggested = [guesses.tag(other) or "O" for other in range(start, end)]
        spans = (range(start + first, start + last) for first, last, _ in entities.spans(suggested))
        return next((span for span in spans if position in span), range(position, position + 1))

    return widen
