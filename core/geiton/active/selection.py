"""Stage 3: choose the words or sentences whose labels would teach the tagger most.

A strategy scores the pool. The batch is then filled greedily, leaving out near-duplicates.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import islice

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from geiton.active import reasons
from geiton.active.corpus import Codes, FlatCorpus, Places, Positions, in_layer, joint, ranges
from geiton.active.strategies import (
    SAMPLE_WORDS,
    STRATEGIES,
    UNITS,
    AcquisitionScore,
    DisagreementFirst,
    Pool,
    Ranking,
    Unit,
    cold_start,
    span_targets,
    usual_unit,
)
from geiton.document import LEMMAS, SYNTAX, Sentence
from geiton.errors import InvalidInputError
from geiton.progress import Progress, portion, silent
from geiton.settings import Settings
from geiton.tagger import Tagger

SHORTLIST = 4_000
NEAR_DUPLICATE_OVERLAP = 0.7
CONFIDENT = 0.95
"""The unit `partial` asks about no word whose tag is this likely."""
MAX_ASKED_SHARE = 0.55
"""Nor about more than this share of a sentence: an early tagger is unsure of nearly every word."""
MAX_ASKED_SHARE_WITH_BASE = 0.35
"""A tagger with a base gets most words right from the start."""

Pick = tuple[Positions, float]
"""The words of one question, and its score."""
TargetChooser = Callable[[Positions], Positions]
"""Turns the words that were scored into those that are asked about, which may be none."""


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
    those indices. `settings` are the tagger's unless given, and their `task` names the layer to ask
    about. The `unit` is by default the layer's usual one. With no tagger, or one that lacks the
    layer, every `strategy` but `random` picks common and varied words. And every one but `random`
    asks first where the sentences' `suggestions` differ from the tagger's predictions.

        select(tagger, sentences, count=10, settings=tagger.settings.for_layer("entities"))
    """
    if settings and settings.layers == (SYNTAX,):
        raise InvalidInputError(
            "Selection does not ask for trees. Name a layer of tags, or audit the layer syntax."
        )
    settings = settings or (tagger.settings if tagger else Settings())
    # A layer that the tagger has is asked about even if the corpus has labels only in others.
    layer = settings.task if tagger and settings.task in tagger.layers else None
    sentences, settings = in_layer(sentences, settings, layer)
    unit = unit or usual_unit(settings.layer())
    check_choices(strategy, unit)
    if count < 0 or seed < 0:
        raise InvalidInputError(f"The count ({count}) and the seed ({seed}) must be 0 or more.")
    if sample_words < 1:
        raise InvalidInputError(f"The sample must have at least one word, not {sample_words}.")
    tagger = _tagger_for(tagger, settings.task, unit)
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
    acquisition = ranking.acquisition
    if chosen.uses_tagger and (pool.disagreements >= 0).any():
        acquisition = DisagreementFirst(acquisition, pool)
    acquisition.mark_asked(np.flatnonzero(pool.asked & ~pool.labelled))
    picks = list(islice(_picks(pool, acquisition, ranking.overhead), count))
    progress(0.9, "Choosing questions")
    return _questions(pool, picks, ranking, tagger if chosen.uses_tagger else None)


def check_choices(strategy: str, unit: str) -> None:
    """Refuse a `strategy` that is not in `STRATEGIES`, or a `unit` that is not in `UNITS`."""
    for kind, value, valid in (("strategy", strategy, STRATEGIES), ("unit", unit, UNITS)):
        if value not in valid:
            raise InvalidInputError(
                f"There is no {kind} {value!r}. Use one of: {', '.join(valid)}."
            )


def _tagger_for(tagger: Tagger | None, layer: str, unit: Unit) -> Tagger | None:
    """Give as much of a tagger as questions about a layer need. None if it has not learned that."""
    wanted = (layer, LEMMAS) if unit == "lemma" else (layer,)
    learned = [name for name in wanted if tagger and name in tagger.layers]
    return tagger.only(*learned).for_corpus() if tagger and learned else None


def _picks(pool: Pool, acquisition: AcquisitionScore, overhead: int) -> Iterator[Pick]:
    words, positions = pool.words, pool.positions
    if pool.unit == "lemma":
        # One answer gives its lemma to every use of that form and tag.
        own = pool.predictions.labels()
        types = joint(words.form, np.where(own < 0, pool.predictions.candidates[:, 0], own) + 1)
        unasked = positions[~np.isin(types[positions], types[pool.asked])]
        return best_words(unasked, types, acquisition, lambda targets: targets)
    widen = _span_widener(pool)
    if pool.unit == "word":
        return best_words(positions, words.window(1), acquisition, widen)
    if pool.unit == "partial" and pool.tagger:
        return best_sentences(
            words, positions, acquisition, lambda at: widen(_uncertain_words(pool, at, acquisition))
        )
    return best_sentences(words, positions, acquisition, widen, overhead)


def _uncertain_words(pool: Pool, positions: Positions, acquisition: AcquisitionScore) -> Positions:
    """Keep the words of a sentence that are worth a label, and at least one.

    This is partial annotation (Tomanek and Hahn, 2009; Zhang et al., 2023).
    """
    share = (
        MAX_ASKED_SHARE_WITH_BASE if pool.tagger and pool.tagger.base_examples else MAX_ASKED_SHARE
    )
    confidence = pool.confidence[positions]
    confident = confidence >= CONFIDENT
    is_agreed = pool.disagreements[positions] < 0
    order = np.lexsort((confidence, -acquisition.of(positions), confident, is_agreed))
    count = min(math.ceil(share * len(positions)), max(int((~confident).sum()), 1))
    return np.sort(positions[order[:count]])


def _span_widener(pool: Pool) -> Callable[[Positions], Positions]:
    """Make a function that widens one sentence's targets to whole spans, suggested or predicted.

    It drops a span of which a part is being asked about already.
    """
    words, layer = pool.words, pool.layer
    if layer.kind != "span":
        return lambda positions: positions

    def widen(positions: Positions) -> Positions:
        number = int(words.sentence[positions[0]])
        start = int(words.offsets[number])
        sentence, here = words.sentences[number], slice(start, words.offsets[number + 1])
        guesses = pool.predictions.guesses[here].tolist(), sentence.suggestions.get(layer.name, ())
        taken = span_targets(sentence.tags, guesses, np.flatnonzero(pool.asked[here]).tolist())
        wanted = set((positions - start).tolist()).difference(taken)
        return start + np.array(span_targets(sentence.tags, guesses, wanted), np.int64)

    return widen


def _questions(
    pool: Pool, picks: Sequence[Pick], ranking: Ranking, tagger: Tagger | None
) -> list[Question]:
    """Explain each pick by the very tags and confidences that a person would be shown."""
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
            if suggested := words.sentences[number].suggestions.get(pool.layer.name):
                guessed = pool.predictions.guesses[slice(*words.offsets[number : number + 2])]
                sides = ("The suggestion", suggested), ("the model", guessed.tolist())
                dissent = reasons.dissent(
                    words.sentences[number].forms, pool.layer, targets, *sides
                )
                reason = f"{dissent} {reason}".strip()
            questions.append(Question(sentence, targets, reason, score, note))
        else:
            questions.append(Question(sentence, targets, note, score))
    return questions


def best_words(
    pool: Positions, contexts: Codes, acquisition: AcquisitionScore, targets_of: TargetChooser
) -> Iterator[Pick]:
    """Yield words, best first, but never two that have the same code in `contexts`."""
    ranked = pool[np.argsort(-acquisition.of(pool), kind="stable")]
    distinct = ranked[np.sort(np.unique(contexts[ranked], return_index=True)[1])]
    taken = np.zeros(len(contexts), bool)
    for word, score in _lazy_greedy(distinct, np.arange(len(distinct) + 1), acquisition):
        if not taken[word[0]] and len(targets := targets_of(word)):
            taken[targets] = True
            acquisition.mark_asked(targets)
            yield targets, score


def best_sentences(
    words: FlatCorpus,
    pool: Positions,
    acquisition: AcquisitionScore,
    targets_of: TargetChooser,
    overhead: int = 0,
) -> Iterator[Pick]:
    """Yield sentences by their words in the pool, best first, but no near-duplicate of another."""
    starts = np.unique(words.sentence[pool], return_index=True)[1]
    chosen = _ChosenSentences(words)
    for unlabelled, score in _lazy_greedy(
        pool, np.append(starts, len(pool)), acquisition, overhead
    ):
        targets = targets_of(unlabelled)
        if len(targets) and chosen.add_if_new(words.sentence[targets[0]]):
            acquisition.mark_asked(targets)
            yield targets, score


def _lazy_greedy(
    positions: Positions,
    bounds: NDArray[np.int64],
    acquisition: AcquisitionScore,
    overhead: int = 0,
) -> Iterator[Pick]:
    """Yield the items `positions[bounds[i]:bounds[i + 1]]` by their mean score at the time.

    The mean takes in `overhead` further words that score nothing.

    Scores only fall, so an item is scored again only when it comes to the top (lazy greedy;
    Minoux, 1978). Only a shortlist goes through the heap; the rest is rescored all at once.
    """
    waiting = np.ones(len(bounds) - 1, bool)
    size = SHORTLIST
    while len(items := np.flatnonzero(waiting)):
        starts, ends = bounds[items], bounds[items + 1]
        sizes = ends - starts
        values = acquisition.of(positions[ranges(starts, ends)]).astype(float)
        scores = np.add.reduceat(values, np.cumsum(sizes) - sizes) / (sizes + overhead)
        order = np.argsort(-scores, kind="stable")
        best_left_out = scores[order[size]] if size < len(order) else -np.inf
        heap = list(
            zip((-scores[order[:size]]).tolist(), items[order[:size]].tolist(), strict=True)
        )
        while heap and -heap[0][0] >= best_left_out:
            earlier, item = heapq.heappop(heap)
            targets = positions[bounds[item] : bounds[item + 1]]
            score = float(acquisition.of(targets).sum(dtype=float)) / (len(targets) + overhead)
            if score < -earlier * (1 - 1e-4):
                heapq.heappush(heap, (-score, item))
            else:
                waiting[item] = False
                yield targets, -earlier
        size += size // 4


class _ChosenSentences:
    """Tells whether a sentence shares most of its forms (Jaccard's index) with a chosen one."""

    def __init__(self, words: FlatCorpus) -> None:
        self._words = words
        self._by_rare_form: defaultdict[int, list[frozenset[int]]] = defaultdict(list)

    def add_if_new(self, sentence: int) -> bool:
        start, end = self._words.offsets[sentence : sentence + 2]
        distinct = np.unique(self._words.form[start:end])
        by_rarity = distinct[np.argsort(self._words.frequency[distinct], kind="stable")].tolist()
        forms = frozenset(by_rarity)
        # Two sets cannot overlap that much unless their rarest members do.
        rarest = by_rarity[: len(forms) - int(NEAR_DUPLICATE_OVERLAP * len(forms)) + 1]
        if any(
            len(forms & other) >= NEAR_DUPLICATE_OVERLAP * len(forms | other)
            for form in rarest
            for other in self._by_rare_form.get(form, ())
        ):
            return False
        for form in rarest:
            self._by_rare_form[form].append(forms)
        return True
