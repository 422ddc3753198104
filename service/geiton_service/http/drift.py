"""Metrics of live traffic by model, which move when the text becomes unlike the corpus."""

from functools import cache
from typing import NamedTuple

import numpy as np
from prometheus_client import Counter

from geiton.results import Analysis
from geiton_service.http.monitoring import REGISTRY

DOUBTFUL = 0.8


def _counter(name: str, description: str) -> Counter:
    return Counter(f"geiton_traffic_{name}", description, ["model", "layer"], registry=REGISTRY)


class _Counters(NamedTuple):
    """A histogram would take a call for each word, where these take one for each request."""

    words: Counter
    confidence: Counter
    doubtful: Counter
    unknown: Counter
    sentences: Counter
    foreign: Counter


_ALL = _Counters(
    _counter("words", "Words of live traffic."),
    _counter("confidence", "The sum of those words' confidences."),
    _counter("doubtful_words", f"Words with a confidence below {DOUBTFUL}."),
    _counter("unknown_words", "Words whose form no labelled example has."),
    _counter("sentences", "Sentences of live traffic."),
    _counter("foreign_sentences", "Sentences that are unlike the corpus."),
)


@cache
def _counters(model: str, layer: str) -> _Counters:
    return _Counters(*(counter.labels(model, layer) for counter in _ALL))


def observe(model: str, analysis: Analysis) -> None:
    """Count the words of the main layer or, if that was not asked for, of the first that was."""
    found = analysis.leading
    own = _counters(model, next(name for name, each in analysis.layers.items() if each is found))
    confidences = found.probabilities[:, 0]
    own.words.inc(len(confidences))
    own.confidence.inc(float(np.add.reduce(confidences)))
    own.sentences.inc(len(analysis.sentences))
    if doubtful := np.count_nonzero(confidences < DOUBTFUL):
        own.doubtful.inc(int(doubtful))
    if unknown := len(confidences) - np.count_nonzero(found.known):
        own.unknown.inc(int(unknown))
    if foreign := sum(analysis.foreign):
        own.foreign.inc(foreign)
