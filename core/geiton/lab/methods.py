"""The methods that can be compared."""

import importlib
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from typing import NamedTuple

from msgspec import structs

from geiton.errors import InvalidInputError, MissingExtraError
from geiton.lab import classifiers
from geiton.lab.trial import Trial
from geiton.runtime.progress import Progress, portion
from geiton.settings import EngineName

Run = Callable[[Trial, Progress], list[str]]
"""Learns from a trial's training set, and returns the tags of its test words, end to end."""


class ComparedMethod(NamedTuple):
    title: str
    run: Run
    package: str | None = None
    """The optional package that it needs."""


def _engine(engine: EngineName, trial: Trial, progress: Progress) -> list[str]:
    from geiton.tagger import Tagger

    settings = structs.replace(trial.settings, engine=engine)
    tagger = Tagger.fit(trial.train, settings, progress=portion(progress, 0, 0.95))
    return [word.tag for sentence in tagger.tag(trial.test) for word in sentence]


def _most_frequent(trial: Trial, progress: Progress) -> list[str]:
    return trial.named(trial.first_guess[len(trial.labels) :])


def _imported(module: str, function: str, **options: bool) -> Run:
    """Refer to a function whose module needs an optional package."""

    def run(trial: Trial, progress: Progress) -> list[str]:
        found = getattr(importlib.import_module(f"geiton.lab.{module}"), function)
        return list(found(trial, progress, **options))

    return run


def _classifier(learn: classifiers.Learn) -> Run:
    return partial(classifiers.tag_with, learn)


METHODS = {
    "learned": ComparedMethod("Geiton, learned", partial(_engine, "learned")),
    "classic": ComparedMethod("Geiton, classic", partial(_engine, "classic")),
    "pretrained": ComparedMethod(
        "Geiton, pretrained", partial(_engine, "pretrained"), "transformers"
    ),
    "most-frequent": ComparedMethod("Most frequent tag", _most_frequent),
    "brill": ComparedMethod("Brill's rules", _imported("baselines", "brill_rules"), "nltk"),
    "hmm": ComparedMethod(
        "Second-order HMM", _imported("baselines", "hidden_markov_model"), "nltk"
    ),
    "maxent": ComparedMethod(
        "Maximum entropy", _classifier(classifiers.maximum_entropy), "sklearn"
    ),
    "crf": ComparedMethod("CRF", _imported("crf", "conditional_random_field"), "pycrfsuite"),
    "crf-pairs": ComparedMethod(
        "CRF, paired features",
        _imported("crf", "conditional_random_field", paired=True),
        "pycrfsuite",
    ),
    "naive-bayes": ComparedMethod("Naive Bayes", _classifier(classifiers.naive_bayes), "sklearn"),
    "ibk": ComparedMethod("IBk", _classifier(classifiers.nearest_neighbor)),
    "tree": ComparedMethod(
        "Decision tree (CART)", _classifier(classifiers.decision_tree), "sklearn"
    ),
    "bagging": ComparedMethod("Bagged trees", _classifier(classifiers.bagging), "sklearn"),
}
FOR_TEXT = tuple(name for name in METHODS if name not in ("pretrained", "crf-pairs"))
FOR_GENERATED = ("crf", "naive-bayes", "ibk", "bagging", "tree", "crf-pairs")


def check_methods(names: Sequence[str]) -> list[str]:
    """Give the names in their one spelling, each once. Refuse any that could not run."""
    chosen = list(dict.fromkeys(name.strip().lower().replace("_", "-") for name in names))
    if not chosen:
        raise InvalidInputError(f"Choose at least one method from {', '.join(METHODS)}.")
    for name in chosen:
        if name not in METHODS:
            raise InvalidInputError(
                f"{name[:40]!r} is no method. Choose from {', '.join(METHODS)}."
            )
        package = METHODS[name].package
        if package and find_spec(package) is None:
            extra = "pretrained" if name == "pretrained" else "compare"
            raise MissingExtraError(f"The method {name!r}", extra)
    return chosen
