"""How good a refit is, and whether it is clearly worse than the live version."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from geiton import evaluation
from geiton.corpus import Sentence
from geiton.labels import entities
from geiton.server.storage.versions import Metric, Refit, Scores
from geiton.settings import Settings
from geiton.tagger import Tagger

MIN_DROP = 0.005
MIN_STANDARD_ERRORS = 2.0
RESAMPLES = 200
MIN_HELD_OUT_DROP = 0.15
"""Two refits hold out different sentences, so without dev only a collapse is clear."""
MIN_HELD_OUT_EXAMPLES: dict[Metric, int] = {"accuracy": 2_000, "f1": 20_000}
"""Few words are entities, so their score needs more words to be as steady."""


def metric_of(settings: Settings) -> Metric:
    """Most words are outside any entity, so accuracy says little of an entity model."""
    return "f1" if settings.task == "entities" else "accuracy"


def scores_of(
    tagger: Tagger, dev: Sequence[Sentence] = (), test: Sequence[Sentence] = ()
) -> Scores:
    metric = metric_of(tagger.settings)
    (on_dev, lemmas_dev), (on_test, lemmas_test) = _score(tagger, dev), _score(tagger, test)
    held_out = tagger.held_out_f1 if metric == "f1" else tagger.held_out_accuracy
    return Scores(
        dev=on_dev,
        held_out=held_out if on_dev is None else None,
        test=on_test,
        metric=metric,
        lemmas_dev=lemmas_dev,
        lemmas_test=lemmas_test,
    )


def objection_on_dev(new: Tagger, live: Tagger, dev: Sequence[Sentence]) -> str | None:
    """Say why a refit is clearly worse than the live version on the same sentences, if it is."""
    if metric_of(new.settings) == "f1":
        complete = [sentence for sentence in dev if None not in sentence.tags]
        return _objection_by_f1(_span_counts(new, complete), _span_counts(live, complete))
    forms = [sentence.forms for sentence in dev]
    ours, theirs = (evaluation.hits(dev, tagger.predict(forms)) for tagger in (new, live))
    lost, won = int((theirs & ~ours).sum()), int((ours & ~theirs).sum())
    # McNemar's test.
    if lost - won > max(MIN_DROP * len(ours), MIN_STANDARD_ERRORS * math.sqrt(lost + won)):
        return f"It scores {ours.mean():.1%} on dev, and the live version {theirs.mean():.1%}."
    return None


def objection_without_dev(new: Scores, live: Refit) -> str | None:
    before = live.scores
    if new.held_out is None or before.held_out is None or new.metric != before.metric:
        return None
    if live.examples < MIN_HELD_OUT_EXAMPLES[new.metric]:
        return None
    if before.held_out - new.held_out > MIN_HELD_OUT_DROP:
        return (
            f"It scores {new.held_out:.1%} on held-out sentences, and the live version scored "
            f"{before.held_out:.1%}. Dev sentences would compare them better."
        )
    return None


def _score(tagger: Tagger, gold: Sequence[Sentence]) -> tuple[float | None, float | None]:
    """Give the headline score and the lemma accuracy."""
    if not any(sentence.labelled for sentence in gold):
        return None, None
    found = evaluation.evaluate(tagger, gold)
    lemmas = found.lemmas.accuracy if found.lemmas else None
    if metric_of(tagger.settings) == "accuracy":
        return found.accuracy, lemmas
    return (found.spans.f1 if found.spans and found.spans.gold else None), lemmas


def _span_counts(tagger: Tagger, gold: Sequence[Sentence]) -> NDArray[np.int64]:
    """Give each sentence's share of F1's numerator and denominator: (sentences, 2)."""
    counts = []
    for sentence, words in zip(gold, tagger.tag([s.forms for s in gold]), strict=True):
        wanted = set(entities.spans(sentence.tags))
        found = set(entities.spans([word.tag for word in words]))
        counts.append((2 * len(wanted & found), len(wanted) + len(found)))
    return np.array(counts, np.int64)


def _objection_by_f1(new: NDArray[np.int64], live: NDArray[np.int64]) -> str | None:
    """Compare by the paired bootstrap over sentences (Berg-Kirkpatrick et al., EMNLP 2012)."""

    def f1(counts: NDArray[np.int64]) -> float:
        return float(counts[:, 0].sum() / max(counts[:, 1].sum(), 1))

    rng = np.random.default_rng(0)
    samples = (rng.integers(len(new), size=len(new)) for _ in range(RESAMPLES))
    error = float(np.std([f1(live[rows]) - f1(new[rows]) for rows in samples]))
    if f1(live) - f1(new) > max(MIN_DROP, MIN_STANDARD_ERRORS * error):
        return f"Its span F1 on dev is {f1(new):.1%}, and the live version's {f1(live):.1%}."
    return None
