"""Stage 2: where the features fail, and which others would help.

The search uses the classic engine, by cross-validation: it is quick to refit, and its features have
names. What it finds is then confirmed with the model's own engine.
"""

from collections.abc import Sequence

from msgspec import Struct, structs

from geiton.active.features.confirmation import confirm
from geiton.active.features.error_analysis import (
    ConfusedPair,
    Indistinguishable,
    confusions,
    indistinguishable,
)
from geiton.active.features.search import (
    CrossValidation,
    FeatureChange,
    backward_elimination,
    forward_selection,
)
from geiton.corpus import Sentence
from geiton.engines.classic.defaults import DEFAULT_FEATURES, features_of
from geiton.engines.classic.folds import Folds, first_words, shuffled_runs
from geiton.errors import InvalidInputError, LimitError, NotFoundError
from geiton.features.extraction import added_features
from geiton.runtime.limits import check_sentence
from geiton.runtime.progress import Progress, portion, silent
from geiton.settings import MAX_FEATURES, EngineName, Settings
from geiton.settings.features import Feature

__all__ = ["FeatureChange", "FeatureReport", "accept_feature", "remove_feature", "suggest_features"]

MOST_WORDS = 50_000
"""Of a corpus with more labelled words, a random sample is studied."""
FEWEST_TO_DOUBT_DEFAULTS = 2_000
_FOLDS = 5
_PRUNING = 0.5


class FeatureReport(Struct, frozen=True):
    """Accuracies are cross-validated, of the whole tag, and run from 0 to 1."""

    words: int
    """The labelled words that were scored. A single sentence cannot be cross-validated."""
    accuracy: float | None
    """Of the classic engine, with today's features."""
    features: tuple[Feature, ...]
    """Today's features."""
    confusions: tuple[ConfusedPair, ...]
    indistinguishable: tuple[Indistinguishable, ...]
    suggestions: tuple[FeatureChange, ...]
    """Features that help the model's engine. Each one's gain comes on top of those before it."""
    removable: tuple[FeatureChange, ...]
    """Today's features that can all go at no loss."""
    word_lists: tuple[FeatureChange, ...]
    """What each of the settings' word lists is worth today."""
    engine: EngineName = "classic"
    """The model's engine."""
    unconfirmed: tuple[FeatureChange, ...] = ()
    """Features that help the classic engine, but were not shown to help the model's."""


def suggest_features(
    sentences: Sequence[Sentence], settings: Settings, *, progress: Progress = silent
) -> FeatureReport:
    """Study the labelled words of a corpus, which may be only partly labelled."""
    sample = _sample(sentences, settings.seed)
    features = features_of(settings)
    progress(0, "cross-validating today's features")
    twins = indistinguishable(sample, settings, features)
    hasty = structs.replace(settings.classic, pruning=max(settings.classic.pruning, _PRUNING))
    trials = CrossValidation(Folds(sample, structs.replace(settings, classic=hasty), _FOLDS))
    if not trials.words:
        return FeatureReport(0, None, features, (), twins, (), (), (), settings.engine)
    today = trials.run(features)
    lists = (Feature("word_list", word_list=name) for name in settings.word_lists)
    searching = progress if settings.engine == "classic" else portion(progress, 0, 0.4)
    suggestions = forward_selection(trials, today, portion(searching, 0.1, 0.75))
    doubted = _in_doubt(settings, trials.words)
    removable = backward_elimination(trials, today, doubted, portion(searching, 0.75, 1))
    unconfirmed: tuple[FeatureChange, ...] = ()
    if settings.engine != "classic":
        suggestions, unconfirmed = confirm(
            suggestions, trials, sample, settings, accept_feature, portion(progress, 0.4, 1)
        )
    return FeatureReport(
        trials.words,
        today.accuracy,
        features,
        confusions(trials.folds, today.predicted),
        twins,
        suggestions,
        removable,
        tuple(trials.change(f, trials.run(_without(features, f)), today) for f in lists),
        settings.engine,
        unconfirmed,
    )


def accept_feature(settings: Settings, feature: Feature) -> Settings:
    """Give settings under which every engine uses the feature. Accepting twice changes nothing."""
    if feature in (*(settings.features or ()), *added_features(settings)):
        return settings
    if (count := len(settings.extra_features) + 1) > MAX_FEATURES:
        raise LimitError("The number of extra features", count, MAX_FEATURES, "Remove one first.")
    return structs.replace(settings, extra_features=(*settings.extra_features, feature))


def remove_feature(settings: Settings, feature: Feature) -> Settings:
    """Give settings without the feature. A word list goes with the feature that it stands for."""
    if feature not in _removable(settings):
        names = "; ".join(f.name for f in _removable(settings)) or "none"
        raise NotFoundError(f"The settings have no feature “{feature.name}”. They have: {names}.")
    own = settings.features
    if own is None and settings.engine == "classic" and feature in DEFAULT_FEATURES:
        own = DEFAULT_FEATURES
    changed = structs.replace(
        settings,
        features=None if own is None else _without(own, feature),
        extra_features=_without(settings.extra_features, feature),
    )
    if feature not in added_features(changed):
        return changed
    others = _without(features_of(changed), feature)
    if users := [other for other in others if other.word_list == feature.word_list]:
        raise InvalidInputError(
            f"The word list {feature.word_list!r} would go with this feature, but "
            f"“{users[0].name}” uses it too. Remove that first."
        )
    kept = {name: words for name, words in changed.word_lists.items() if name != feature.word_list}
    return structs.replace(changed, word_lists=kept)


def _sample(sentences: Sequence[Sentence], seed: int) -> Sequence[Sentence]:
    labelled = [sentence for sentence in sentences if sentence.labelled]
    if not labelled:
        raise InvalidInputError(
            "There is no labelled word to study. Label some words, or check that `task` and "
            "`column` name the column that holds the labels."
        )
    for sentence in labelled:
        check_sentence(sentence.forms)
    if sum(sentence.labelled for sentence in labelled) <= MOST_WORDS:
        return labelled
    return first_words([s for run in shuffled_runs(labelled, seed) for s in run], MOST_WORDS)


def _removable(settings: Settings) -> tuple[Feature, ...]:
    """Other engines have no use for the classic one's defaults, so cannot lose them."""
    return features_of(settings) if settings.engine == "classic" else _declared(settings)


def _declared(settings: Settings) -> tuple[Feature, ...]:
    return tuple(dict.fromkeys([*(settings.features or ()), *added_features(settings)]))


def _in_doubt(settings: Settings, words: int) -> tuple[Feature, ...]:
    """A small corpus shows no use for features that a larger one will need."""
    return _removable(settings) if words >= FEWEST_TO_DOUBT_DEFAULTS else _declared(settings)


def _without(features: Sequence[Feature], unwanted: Feature) -> tuple[Feature, ...]:
    return tuple(feature for feature in features if feature != unwanted)
