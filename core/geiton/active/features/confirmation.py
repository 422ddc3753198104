"""Checking the classic engine's suggestions with the engine that the model really uses."""

from collections.abc import Callable, Sequence

import numpy as np
from msgspec import structs

from geiton.active.features.search import CrossValidation, FeatureChange, FeatureTrial, is_gain
from geiton.active.stages import stage
from geiton.corpus import Sentence
from geiton.labels import agree
from geiton.runtime.progress import Progress, portion
from geiton.settings import Settings
from geiton.settings.features import Feature
from geiton.tagger import Tagger

MOST_CONFIRMATIONS = 4
"""Each costs a fit for every fold."""
DEVIATIONS = 2
"""Two fits of a neural encoder differ by chance, so it takes more to show a gain."""


def confirm(
    suggestions: Sequence[FeatureChange],
    trials: CrossValidation,
    sentences: Sequence[Sentence],
    settings: Settings,
    accept: Callable[[Settings, Feature], Settings],
    progress: Progress,
) -> tuple[tuple[FeatureChange, ...], tuple[FeatureChange, ...]]:
    """Sort suggestions into those that help the settings' engine, and the rest.

    Those that are tried get that engine's figures, on the same folds.
    """
    tried, untried = suggestions[:MOST_CONFIRMATIONS], suggestions[MOST_CONFIRMATIONS:]
    if not tried:
        return (), ()

    def run(candidate: Settings, number: int) -> FeatureTrial:
        name = f"checking gains with the {settings.engine} engine"
        part = stage(progress, number / (len(tried) + 1), (number + 1) / (len(tried) + 1), name)
        return _cross_validate(trials, sentences, candidate, part)

    best, confirmed, unconfirmed = run(settings, 0), [], []
    for number, suggestion in enumerate(tried, start=1):
        candidate = accept(settings, suggestion.feature)
        trial = run(candidate, number)
        change = structs.replace(
            trials.change(suggestion.feature, best, trial),
            engine=settings.engine,
            classic_gain=suggestion.gain,
        )
        if is_gain(change, DEVIATIONS):
            confirmed.append(change)
            best, settings = trial, candidate
        else:
            unconfirmed.append(change)
    return tuple(confirmed), (*unconfirmed, *untried)


def _cross_validate(
    trials: CrossValidation, sentences: Sequence[Sentence], settings: Settings, progress: Progress
) -> FeatureTrial:
    folds, names = trials.folds.folds, trials.folds.names
    predicted = []
    for number, fold in enumerate(folds):
        held_out = set(fold.held_out.words)
        tagger = Tagger.fit(
            [sentence.with_lemmas(()) for sentence in sentences if sentence.forms not in held_out],
            settings,
            progress=portion(progress, number / len(folds), (number + 1) / len(folds)),
            quick=True,
        )
        found = tagger.for_corpus().predict(fold.held_out.words)
        numbers = np.array([_label_number(tag, names) for tag in found.tags], np.int32)
        predicted.append(numbers[found.candidates[fold.held_out.position, 0]])
    return trials.score(settings.extra_features, np.concatenate(predicted))


def _label_number(tag: str, labels: Sequence[str]) -> int:
    """Find a tag among the labels, or else the partial label that it was made from."""
    if tag in labels:
        return labels.index(tag)
    return next(number for number, label in enumerate(labels) if agree(label, tag))
