"""Ranking and explaining the tags that may be wrong."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geiton import labels
from geiton.active.audit.columns import column_cues
from geiton.active.audit.cross_validation import OutOfFold
from geiton.active.audit.noise_model import estimate_errors
from geiton.active.audit.spans import mended_span
from geiton.active.audit.suspects import MAX_NEIGHBORS, SpanWord, Suspect, example_at
from geiton.active.audit.variation import FRINGE, Variation, find_variations
from geiton.active.predictions import CorpusPredictions
from geiton.active.reasons import contrast, quoted, times
from geiton.active.stages import stage
from geiton.active.words import FlatCorpus
from geiton.labels import entities
from geiton.results import Neighbor
from geiton.runtime.progress import Progress, portion
from geiton.settings import Settings

LEAST_SCORE = 0.01


class _Doubt(NamedTuple):
    position: int
    score: float
    suggestion: str
    variation: Variation | None = None
    span: tuple[SpanWord, ...] = ()


def tag_suspects(
    words: FlatCorpus,
    settings: Settings,
    confirmed: NDArray[np.bool_],
    limit: int | None,
    progress: Progress,
) -> list[Suspect]:
    """List the doubted tags that are not `confirmed`, the likeliest error first."""
    if sum(tag is not None for tag in words.tags[1]) < 2:
        return []
    out_of_fold = OutOfFold(words, settings, portion(progress, 0, 0.9))
    progress(0.9, "Weighing the evidence")
    doubts = (doubt for doubt in _doubts(out_of_fold, settings) if not confirmed[doubt.position])
    if entities.is_iob(words.tags[1]):
        listed = list(islice(_by_entity(list(doubts), out_of_fold.predictions), limit))
    else:
        listed = list(islice(doubts, limit))
    searching = stage(progress, 0.93, 1, "Finding neighbours")
    nearest = out_of_fold.neighbors([doubt.position for doubt in listed], searching)
    return [_suspect(words, doubt, nearest[doubt.position]) for doubt in listed]


def _doubts(out_of_fold: OutOfFold, settings: Settings) -> list[_Doubt]:
    words, predictions = out_of_fold.words, out_of_fold.predictions
    unseen = out_of_fold.unseen_label_probabilities()
    errors = estimate_errors(predictions, unseen, column_cues(words, settings))
    rows = zip(errors.positions.tolist(), errors.scores.tolist(), errors.suggestions, strict=True)
    doubts = {
        position: _Doubt(position, score, predictions.tags[suggestion])
        for position, score, suggestion in rows
        if score >= LEAST_SCORE
    }
    for position, variation in find_variations(words).items():
        score = max(doubts[position].score if position in doubts else LEAST_SCORE, variation.score)
        suggestion = example_at(words, variation.rivals[0]).tag
        doubts[position] = _Doubt(position, score, suggestion, variation)
    return sorted(doubts.values(), key=lambda doubt: (-doubt.score, doubt.position))


def _by_entity(doubts: Sequence[_Doubt], predictions: CorpusPredictions) -> Iterator[_Doubt]:
    """Keep the strongest doubt about each entity, widened to all of its words."""
    words = predictions.words
    covered: set[int] = set()
    for doubt in doubts:
        number, index = words.place(doubt.position)
        given, start = words.sentences[number].tags, doubt.position - index
        predicted = [predictions.tag(start + other) for other in range(len(given))]
        span = mended_span(given, predicted, index, doubt.suggestion)
        positions = [start + word.word for word in span]
        suggestion = span[index - span[0].word].suggestion
        if suggestion != given[index] and covered.isdisjoint(positions):
            covered.update(positions)
            yield doubt._replace(suggestion=suggestion, span=span)


def _suspect(words: FlatCorpus, doubt: _Doubt, nearest: Sequence[Neighbor]) -> Suspect:
    word, suggestion = example_at(words, doubt.position), doubt.suggestion
    given, better = contrast(word.tag, suggestion)
    against = [neighbor for neighbor in nearest if not labels.agree(neighbor.tag, word.tag)]
    reason = f"{quoted([word.form])} is labelled {given}, but "
    if variation := doubt.variation:
        phrase = " ".join(word.words[max(word.index - FRINGE, 0) : word.index + FRINGE + 1])
        against = [example_at(words, rival) for rival in variation.rivals]
        reason += (
            f"in the same phrase, {quoted([phrase])}, it is {better} {times(variation.times)}."
        )
    elif (backers := sum(neighbor.tag == suggestion for neighbor in nearest)) > 1:
        reason += f"{backers} of its {len(nearest)} nearest examples are {better}."
    elif backers:
        reason += f"one of its nearest examples is {better}."
    else:
        reason += f"{better} suits its spelling and the annotation around it."
    against.sort(key=lambda neighbor: neighbor.tag != suggestion)
    place, neighbors = words.place(doubt.position), tuple(against[:MAX_NEIGHBORS])
    score = round(doubt.score, 6)
    return Suspect(*place, word.tag, suggestion, score, reason, neighbors, span=doubt.span)
