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
from geiton.active.predictions import CorpusPredictions
from geiton.active.selection import batch, committee, uncertainty
from geiton.active.selection.acquisition import (
    BY_SENTENCE,
    BY_WORD,
    FIRST_BATCH,
    AcquisitionScore,
    ExpectedErrorScore,
    StaticScore,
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
    "least-confidence": uncertainty.least_confidence,
    "margin": uncertainty.margin,
    "entropy": uncertainty.entropy,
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
    acquisition: AcquisitionScore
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
    rng = np.random.default_rng([seed, len(pool)])
    predictions = None
    if strategy == "random":
        ranking = _at_random(words, unit, rng)
    elif tagger is None:
        ranking = _for_variety(words, labelled, rng)
    else:
        predictions = CorpusPredictions(words, _CANDIDATES)
        tagging = stage(progress, 0, 0.4 if strategy == "committee" else 0.9, "Tagging the pool")
        predictions.fill(tagger, np.unique(words.sentence[pool]), tagging)
        if strategy == "committee":
            ranking = _by_committee(
                predictions, labelled, settings, rng, portion(progress, 0.4, 0.9)
            )
        else:
            ranking = _by_uncertainty(predictions, labelled, strategy, unit, rng)
    progress(0.9, "Choosing questions")
    ranking.acquisition.mark_asked(np.flatnonzero(asked & ~labelled))
    if unit == "sentence":
        picks = batch.best_sentences(words, pool, ranking.acquisition)
    else:
        picks = batch.best_words(words, pool, ranking.acquisition, _widener(predictions))
    return [_question(words, *pick, ranking) for pick in islice(picks, count)]


def _question(words: FlatCorpus, targets: Positions, score: float, ranking: _Ranking) -> Question:
    sentence = int(words.sentence[targets[0]])
    indices = tuple((targets - words.offsets[sentence]).tolist())
    return Question(sentence, indices, ranking.explain(targets), score)


def _at_random(words: FlatCorpus, unit: Unit, rng: np.random.Generator) -> _Ranking:
    draws = rng.random(max(len(words), len(words.sentences)), np.float32)
    scores = draws[words.sentence] if unit == "sentence" else draws
    return _Ranking(StaticScore(scores), lambda _: reasons.AT_RANDOM)


def _for_variety(
    words: FlatCorpus, labelled: NDArray[np.bool_], rng: np.random.Generator
) -> _Ranking:
    uncertainties = _untied(np.ones(len(words), np.float32), rng)
    acquisition = ExpectedErrorScore(
        words, uncertainties, np.zeros(len(words), np.int64), labelled, FIRST_BATCH
    )
    return _Ranking(acquisition, partial(reasons.for_variety, words))


def _by_uncertainty(
    predictions: CorpusPredictions,
    labelled: NDArray[np.bool_],
    strategy: str,
    unit: Unit,
    rng: np.random.Generator,
) -> _Ranking:
    explain = partial(reasons.for_sentence, predictions)
    if strategy in _MEASURES:
        scores = _MEASURES[strategy](predictions.probabilities)
        return _Ranking(StaticScore(_untied(scores, rng)), explain)
    uncertainties = _untied(uncertainty.least_confidence(predictions.probabilities), rng)
    uncertainties[predictions.candidates[:, 0] < 0] = 0
    tags = np.where(labelled, predictions.labels(), predictions.candidates[:, 0]) + 1
    exponents = BY_WORD if unit == "word" else BY_SENTENCE
    return _Ranking(
        ExpectedErrorScore(predictions.words, uncertainties, tags, labelled, exponents), explain
    )


def _by_committee(
    predictions: CorpusPredictions,
    labelled: NDArray[np.bool_],
    settings: Settings,
    rng: np.random.Generator,
    progress: Progress,
) -> _Ranking:
    own_uncertainty = uncertainty.margin(predictions.probabilities)
    own_uncertainty[labelled | (predictions.candidates[:, 0] < 0)] = 0
    member_tags = committee.votes(predictions, own_uncertainty, settings, rng, progress)
    # So few voters tie often, and then the tagger's own doubt decides.
    scores = 0.9 * uncertainty.vote_entropy(member_tags) + 0.1 * own_uncertainty

    def explain(targets: Positions) -> str:
        dissent = reasons.for_committee(predictions.words, targets, member_tags)
        return dissent + reasons.for_sentence(predictions, targets)

    return _Ranking(StaticScore(_untied(scores, rng)), explain)


def _untied(scores: uncertainty.WordScores, rng: np.random.Generator) -> uncertainty.WordScores:
    """Settle ties by the seed, not by the order of the corpus."""
    return scores * (1 - _TIE_BREAK) + _TIE_BREAK * rng.random(len(scores), np.float32)


def _widener(predictions: CorpusPredictions | None) -> Callable[[int], range]:
    """With entity tags, a question about a word takes in the entity that it seems to be part of."""
    if predictions is None or not entities.is_iob(predictions.tags):
        return lambda position: range(position, position + 1)

    def widen(position: int) -> range:
        sentence = predictions.words.sentence[position]
        start, end = predictions.words.offsets[sentence : sentence + 2]
        suggested = [predictions.tag(other) or "O" for other in range(start, end)]
        spans = (range(start + first, start + last) for first, last, _ in entities.spans(suggested))
        return next((span for span in spans if position in span), range(position, position + 1))

    return widen
