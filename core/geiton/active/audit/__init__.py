"""Stage 1: rank the existing labels by how likely they are to be wrong."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from geiton import labels
from geiton.active.audit.noise_model import estimate_errors
from geiton.active.audit.variation import FRINGE, Variation, find_variations
from geiton.active.predictions import CorpusPredictions
from geiton.active.reasons import contrast, quoted
from geiton.active.stages import stage
from geiton.active.words import FlatCorpus, Places, encode
from geiton.corpus import Sentence
from geiton.errors import InvalidInputError
from geiton.results import Neighbor
from geiton.runtime.progress import Progress, silent
from geiton.settings import Settings
from geiton.tagger import Tagger

FOLDS = 5
LEAST_SCORE = 0.01
CONFLICT_SCORE = 0.25
"""The least score of a label that all the other occurrences of its phrase contradict."""
NEIGHBORS = 3

_CANDIDATES = 8
_SEARCHED_NEIGHBORS = 10


class Suspect(Struct, frozen=True):
    """A label that may be wrong. `sentence` and `word` count from 0."""

    sentence: int
    word: int
    tag: str
    suggestion: str
    score: float
    """An estimate of the chance that `tag` is wrong."""
    reason: str
    neighbors: tuple[Neighbor, ...]
    """Like examples from other sentences whose labels disagree with `tag`."""


def audit(
    sentences: Sequence[Sentence],
    settings: Settings,
    *,
    confirmed: Places | None = None,
    limit: int | None = None,
    progress: Progress = silent,
) -> list[Suspect]:
    """List every label that is in any doubt, or the first `limit`, the likeliest error first.

    A tagger memorises the errors that it learns from, so each label is judged by one that has
    not seen its sentence. Labels in `confirmed` count as evidence, but are not listed.
    """
    if limit is not None and limit < 0:
        raise InvalidInputError(f"The limit is {limit}; it must be 0 or more.")
    words = FlatCorpus(sentences, settings.language)
    settled = words.mark(confirmed or {})
    predictions = CorpusPredictions(words, _CANDIDATES)
    if len(predictions.tags) < 2:
        return []
    folds = _folds(sentences, settings.seed)
    taggers = _predict_out_of_fold(predictions, folds, settings, progress)
    progress(0.9, "Weighing the evidence")
    variations = find_variations(words)
    doubted = _doubted(predictions, variations)
    ranked = sorted(doubted, key=lambda position: (-doubted[position][0], position))
    ranked = [position for position in ranked if not settled[position]][:limit]
    nearest = _nearest(
        words, ranked, folds, taggers, stage(progress, 0.93, 1, "Finding neighbours")
    )
    return [
        _suspect(words, position, *doubted[position], nearest[position], variations.get(position))
        for position in ranked
    ]


def _folds(sentences: Sequence[Sentence], seed: int) -> NDArray[np.int64]:
    """Give each sentence a fold, or -1 if it has no label. Copies of a sentence stay together."""
    labelled = [index for index, sentence in enumerate(sentences) if sentence.labelled]
    copies, keys = encode(sentences[index].key for index in labelled)
    folds = np.full(len(sentences), -1)
    folds[labelled] = np.random.default_rng(seed).permutation(len(keys))[copies] % FOLDS
    return folds


def _predict_out_of_fold(
    predictions: CorpusPredictions, folds: NDArray[np.int64], settings: Settings, progress: Progress
) -> dict[int, Tagger]:
    count = int(folds.max()) + 1
    taggers = {}
    for fold in range(count if count > 1 else 0):
        rest = np.flatnonzero((folds >= 0) & (folds != fold))
        name = f"Training without part {fold + 1} of {count}"
        taggers[fold] = Tagger.fit(
            [predictions.words.sentences[index] for index in rest.tolist()],
            settings,
            progress=stage(progress, 0.9 * fold / count, 0.9 * (fold + 1) / count, name),
            quick=True,
        ).for_corpus()
        predictions.fill(taggers[fold], np.flatnonzero(folds == fold))
    return taggers


def _doubted(
    predictions: CorpusPredictions, variations: dict[int, Variation]
) -> dict[int, tuple[float, str]]:
    """Give each doubted label's score and suggestion, by position."""
    errors = estimate_errors(predictions)
    listed = errors.scores >= LEAST_SCORE
    doubted = {
        int(position): (float(score), predictions.tags[suggestion])
        for position, score, suggestion in zip(
            errors.positions[listed],
            errors.scores[listed],
            errors.suggestions[listed],
            strict=True,
        )
    }
    for position, variation in variations.items():
        score = max(doubted.get(position, (0.0,))[0], CONFLICT_SCORE * variation.share)
        doubted[position] = score, _example(predictions.words, variation.rivals[0]).tag
    return doubted


def _nearest(
    words: FlatCorpus,
    positions: Sequence[int],
    folds: NDArray[np.int64],
    taggers: dict[int, Tagger],
    progress: Progress,
) -> dict[int, tuple[Neighbor, ...]]:
    found: dict[int, tuple[Neighbor, ...]] = dict.fromkeys(positions, ())
    suspects = defaultdict(list)
    for sentence, index in map(words.place, positions):
        suspects[sentence].append(index)
    for fold, tagger in taggers.items():
        progress(fold / len(taggers), "")
        own = [sentence for sentence in suspects if folds[sentence] == fold]
        for first in range(0, len(own), 200):
            chunk = own[first : first + 200]
            forms = [words.sentences[sentence].forms for sentence in chunk]
            tagged = tagger.tag(forms, neighbors=_SEARCHED_NEIGHBORS)
            for sentence, row in zip(chunk, tagged, strict=True):
                for index in suspects[sentence]:
                    found[int(words.offsets[sentence]) + index] = row[index].neighbors
    return found


def _suspect(
    words: FlatCorpus,
    position: int,
    score: float,
    suggestion: str,
    nearest: Sequence[Neighbor],
    variation: Variation | None,
) -> Suspect:
    word = _example(words, position)
    given, better = contrast(word.tag, suggestion)
    against = [neighbor for neighbor in nearest if not labels.agree(neighbor.tag, word.tag)]
    reason = f"{quoted([word.form])} is labelled {given}, but "
    if variation:
        phrase = " ".join(word.words[max(word.index - FRINGE, 0) : word.index + FRINGE + 1])
        times = "once" if variation.times == 1 else f"{variation.times:,} times"
        reason += f"in the same phrase, {quoted([phrase])}, it is {better} {times}."
        against = [_example(words, rival) for rival in variation.rivals]
    elif (backers := sum(neighbor.tag == suggestion for neighbor in nearest)) > 1:
        reason += f"{backers} of its {len(nearest)} nearest examples are {better}."
    elif backers:
        reason += f"one of its nearest examples is {better}."
    else:
        reason += f"{better} suits its spelling and the labels around it."
    against.sort(key=lambda neighbor: neighbor.tag != suggestion)
    neighbors = tuple(against[:NEIGHBORS])
    return Suspect(*words.place(position), word.tag, suggestion, round(score, 6), reason, neighbors)


def _example(words: FlatCorpus, position: int) -> Neighbor:
    number, index = words.place(position)
    sentence = words.sentences[number]
    form, tag = sentence.forms[index], str(sentence.tags[index])
    return Neighbor(form, tag, 0.0, sentence.forms, index, sentence.text, sentence.sent_id)
