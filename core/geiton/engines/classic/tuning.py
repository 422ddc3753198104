"""Choosing k and the rest of the method by cross-validation."""

from collections.abc import Sequence
from typing import Any

from msgspec import structs

from geiton.corpus import Sentence
from geiton.engines.classic.defaults import features_of
from geiton.engines.classic.folds import Folds
from geiton.runtime.progress import Progress
from geiton.settings import Settings
from geiton.settings.classic import ClassicOptions

_K = ("k", (1, 3, 5, 7, 9, 15, 25))
_CHOICES: dict[str, tuple[tuple[str, tuple[Any, ...]], ...]] = {
    "none": (),
    "k": (_K,),
    "all": (
        ("metric", ("overlap", "mvdm")),
        ("weights", ("none", "information_gain", "gain_ratio")),
        ("votes", ("majority", "inverse", "linear", "exponential")),
        _K,
    ),
}


def tune(sentences: Sequence[Sentence], settings: Settings, progress: Progress) -> ClassicOptions:
    """Choose one option after another. A given value stays unless another is strictly better."""
    best = settings.classic
    trials = [(name, value) for name, values in _CHOICES[best.tune] for value in values]
    if not trials:
        return best
    folds, features = Folds(sentences, settings, best.folds), features_of(settings)
    most = folds.right(folds.predict(features, best)).sum()
    for done, (name, value) in enumerate(trials):
        progress(done / len(trials), "cross-validating")
        options = structs.replace(best, **{name: value})
        if (
            options != best
            and (right := folds.right(folds.predict(features, options)).sum()) > most
        ):
            best, most = options, right
    return best
