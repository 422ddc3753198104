"""Stage 3: choose the words or sentences whose labels would teach the tagger most."""

from collections.abc import Collection, Iterator, Sequence
from itertools import islice

import numpy as np
from msgspec import Struct

from geiton.active import reasons
from geiton.active.selection import batch
from geiton.active.selection.acquisition import AcquisitionScore
from geiton.active.selection.pool import SAMPLE_WORDS, Pool
from geiton.active.selection.strategies import STRATEGIES, Ranking, cold_start
from geiton.active.selection.targets import doubtful_words, entity_widener
from geiton.active.selection.units import TAG_UNITS, UNITS, Unit, usual_unit, whole_spans
from geiton.active.words import Places, joint
from geiton.corpus import Sentence
from geiton.errors import InvalidInputError
from geiton.runtime.progress import Progress, portion, silent
from geiton.settings import Settings
from geiton.tagger import Tagger

__all__ = [
    "SAMPLE_WORDS",
    "STRATEGIES",
    "TAG_UNITS",
    "UNITS",
    "Question",
    "Unit",
    "check_choices",
    "select",
    "usual_unit",
    "whole_spans",
]


class Question(Struct, frozen=True):
    """The words of one sentence that a person should label. Indices count from 0."""

    sentence: int
    targets: tuple[int, ...]
    reason: str
    score: float
    """Higher means "ask sooner". Scores compare only within one batch."""
    note: str | None = None
    """The part of `reason` that stays true as the tagger learns, for `reasons.explain`.
    None if all of it does."""


def check_choices(strategy: str, unit: str) -> None:
    for kind, value, valid in (("strategy", strategy, STRATEGIES), ("unit", unit, UNITS)):
        if value not in valid:
            raise InvalidInputError(
                f"There is no {kind} {value!r}. Use one of: {', '.join(valid)}."
            )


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
    within: Collection[int] | None = None,
    sample_words: int = SAMPLE_WORDS,
    progress: Progress = silent,
) -> list[Question]:
    """Choose up to `count` questions, best first and with no near-duplicates among them.

    `sentences` is the training corpus. Its words without a whole label (or, for the unit `lemma`,
    without a lemma) are the pool, of which a sample of `sample_words` is searched. `exclude` names
    words that were asked about already, and `within` limits the questions to the sentences with
    those indices. With no tagger, every strategy but `random` picks common and varied words.
    `settings` are the tagger's unless given.
    """
    settings = settings or (tagger.settings if tagger else Settings())
    unit = unit or usual_unit(settings)
    check_choices(strategy, unit)
    if count < 0 or seed < 0:
        raise InvalidInputError(f"The count ({count}) and the seed ({seed}) must be 0 or more.")
    if sample_words < 1:
        raise InvalidInputError(f"The sample must have at least one word, not {sample_words}.")
    tagger = tagger.for_corpus() if tagger else None
    pool = Pool(
        tagger,
        sentences,
        settings,
        unit=unit,
        exclude=exclude or {},
        within=within,
        seed=seed,
        sample_words=sample_words,
        progress=portion(progress, 0, 0.9),
    )
    if not (count and len(pool.positions)):
        return []
    chosen = STRATEGIES[strategy]
    ranking = cold_start(pool) if chosen.uses_tagger and not tagger else chosen.rank(pool)
    ranking.acquisition.mark_asked(np.flatnonzero(pool.asked & ~pool.labelled))
    picks = list(islice(_picks(pool, ranking.acquisition), count))
    progress(0.9, "Choosing questions")
    return _questions(pool, picks, ranking, tagger if chosen.uses_tagger else None)


def _picks(pool: Pool, acquisition: AcquisitionScore) -> Iterator[batch.Pick]:
    words, positions = pool.words, pool.positions
    if pool.unit == "lemma":
        # One answer gives its lemma to every use of that form and tag.
        own = pool.predictions.labels()
        types = joint(words.form, np.where(own < 0, pool.predictions.candidates[:, 0], own) + 1)
        unasked = positions[~np.isin(types[positions], types[pool.asked])]
        return batch.best_words(unasked, types, acquisition, lambda targets: targets)
    widen = entity_widener(pool)
    if pool.unit == "word":
        return batch.best_words(positions, words.window(1), acquisition, widen)
    if pool.unit == "partial" and pool.tagger:
        return batch.best_sentences(
            words,
            positions,
            acquisition,
            lambda at: widen(doubtful_words(pool, at, acquisition)),
        )
    return batch.best_sentences(words, positions, acquisition, widen)


def _questions(
    pool: Pool, picks: Sequence[batch.Pick], ranking: Ranking, tagger: Tagger | None
) -> list[Question]:
    """Word each reason from the very tags and confidences that a person would be shown."""
    words = pool.words
    numbers = [int(words.sentence[targets[0]]) for targets, _ in picks]
    distinct = list(dict.fromkeys(numbers))
    forms = [words.sentences[number].forms for number in distinct]
    tagged = dict(zip(distinct, tagger.tag(forms, alternatives=1), strict=True)) if tagger else {}
    questions = []
    for number, (positions, score) in zip(numbers, picks, strict=True):
        sentence, note = pool.indices[number], ranking.note(positions)
        targets = tuple((positions - words.offsets[number]).tolist())
        if tagger:
            reason = reasons.explain(tagged[number], targets, note, unit=pool.unit)
            questions.append(Question(sentence, targets, reason, score, note))
        else:
            questions.append(Question(sentence, targets, note, score))
    return questions
