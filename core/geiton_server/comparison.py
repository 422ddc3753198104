"""Scoring a version, and comparing a refit with the version that is live."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from geiton import evaluation, training
from geiton.active.stopping import Metric
from geiton.document import LEMMAS, Sentence
from geiton.layers import kind_of
from geiton.ruler import Unfitted
from geiton.settings import Layer
from geiton.tagger import Tagger
from geiton.voting import EngineVoter, Voter
from geiton_server import refits
from geiton_server.refits import FitInputs
from geiton_server.storage.models import Model
from geiton_server.storage.store import Store
from geiton_server.storage.versions import (
    FittedLayer,
    Refit,
    Scores,
)

# How good a refit is.


METRIC_NAMES: dict[Metric, str] = {"accuracy": "accuracy", "f1": "span F1", "las": "LAS"}


def metric_of(layer: Layer) -> Metric:
    """Most words are outside any entity, so accuracy says little of a layer of spans."""
    return "f1" if layer.kind == "span" else "las" if layer.kind == "arc" else "accuracy"


def fitted_layers(
    tagger: Tagger,
    digests: Mapping[str, str | None] | None = None,
    dev: Sequence[Sentence] = (),
    test: Sequence[Sentence] = (),
) -> dict[str, FittedLayer]:
    """Describe and score each layer of a tagger. Without `digests`, it was trained elsewhere."""
    on_dev, on_test, layers = _scores(tagger, dev), _scores(tagger, test), {}
    for name, predictor in tagger.predictors.items():
        if isinstance(predictor, Unfitted):
            continue
        metric = metric_of(tagger.settings.layer(name))
        fitted = predictor.fitted if isinstance(predictor, EngineVoter) else None
        held_out = fitted and (fitted.held_out_f1 if metric == "f1" else fitted.held_out_accuracy)
        dev_score, dev_seen = on_dev.get(name, (None, 0))
        test_score, test_seen = on_test.get(name, (None, 0))
        layers[name] = FittedLayer(
            tags=predictor.tagset.tags if isinstance(predictor, Voter) else (),
            examples=predictor.examples,
            has_encoder=fitted is not None,
            digest=digests.get(name) if digests else None,
            scores=Scores(
                dev=dev_score,
                held_out=held_out if dev_score is None else None,
                test=test_score,
                metric=metric,
                dev_seen=dev_seen,
                test_seen=test_seen,
            ),
        )
    return layers


def _scores(tagger: Tagger, gold: Sequence[Sentence]) -> dict[str, tuple[float | None, int]]:
    """Give each layer's headline score on the unseen sentences, and count the others."""
    gold = [sentence for sentence in gold if not sentence.layers.keys().isdisjoint(tagger.layers)]
    scores = {}
    for name, found in evaluation.evaluate(tagger, gold).layers.items() if gold else ():
        unseen, score = found.unseen if found.seen else found, None
        if unseen and metric_of(tagger.settings.layer(name)) != "f1":
            score = unseen.accuracy
        elif unseen and unseen.spans and unseen.spans.gold:
            score = unseen.spans.f1
        scores[name] = score, found.seen
    return scores


def scored_upload(store: Store, model: Model, tagger: Tagger) -> dict[str, FittedLayer]:
    """Describe a tagger that was trained elsewhere, and score it on a model's sentences."""
    with store.corpora.snapshot(model) as ledger:
        dev, test = ledger.taught("dev"), ledger.taught("test")
        renamings = ledger.tag_history.standing_renames()
    scored = fitted_layers(refits.renamed(tagger, renamings), None, dev, test)
    layers = fitted_layers(tagger).items()  # Its tags are recorded as its file spells them.
    return {name: structs.replace(own, scores=scored[name].scores) for name, own in layers}


class ReportedScores(Scores, frozen=True, kw_only=True):
    """A version's scores in its main layer, and in every layer. They run from 0 to 1."""

    lemmas_dev: float | None
    lemmas_test: float | None
    layers: dict[str, Scores]


def reported_scores(refit: Refit) -> ReportedScores:
    layers = {name: layer.scores for name, layer in refit.layers.items()}
    lemmas = layers.get(LEMMAS, Scores())
    main = structs.asdict(refit.main.scores)
    return ReportedScores(**main, lemmas_dev=lemmas.dev, lemmas_test=lemmas.test, layers=layers)


# Whether a refit is worse than the live version.


MIN_DROP = 0.005
MIN_STANDARD_ERRORS = 2.0
MIN_DISCORDANT = 6
"""Fewer differences than this all fall one way by chance more than one time in twenty."""
RESAMPLES = 200
MIN_COMPARED_WORDS = 200
"""On fewer words, even a large loss may pass for chance."""
MIN_HELD_OUT_DROP = 0.15
"""Refits on different labels hold out different sentences, so only a collapse is clear."""
MIN_HELD_OUT_EXAMPLES: dict[Metric, int] = {"accuracy": 2_000, "las": 10_000, "f1": 20_000}
"""Few words are entities, and a tree's errors come together, so those need more to be as steady."""
_ENGINES_BY_ACCURACY = ("classic", "learned", "pretrained")


class LayerFinding(NamedTuple):
    """One comparison, in one layer, of a refit with the live version."""

    figures: str
    is_worse: bool
    words: int = 0
    """The words that both were scored on."""


class VersionComparison(NamedTuple):
    worse_at: list[str]
    figures: str


@dataclass(frozen=True)
class Contender:
    """A refit that is staged, and may go live."""

    refit: Refit
    tagger: Tagger
    inputs: FitInputs
    ends_rollback: bool
    agreement: float | None
    teacher_id: str | None = None
    fit_without: Callable[[list[Sentence]], Tagger] | None = None
    """Fits the same again, with some training sentences held out."""
    compared: dict[int, VersionComparison] = field(default_factory=dict)
    """By the live version's refit. Answers reach both sides, so they call for no new one."""


def compare(store: Store, model: Model, contender: Contender) -> VersionComparison:
    """Compare a refit with what is live now. That is slow only the first time."""
    live = store.versions.live(model)
    if live and live.refit in contender.compared:
        return contender.compared[live.refit]
    if (served := store.taggers.live(model)) is None:
        return VersionComparison([], "")
    refit = store.versions.refit(model, served.version.refit)
    found = _compare(contender, refits.in_present_names(store, served).for_corpus(), refit)
    contender.compared[served.version.refit] = found
    return found


def _compare(new: Contender, live: Tagger, live_refit: Refit) -> VersionComparison:
    """Compare in every layer of the live version, by the best evidence that there is."""
    trial, worse_at, figures = cache(partial(_trial, new, live)), [], []
    for name, predictor in live.predictors.items():
        if name not in new.tagger.layers:
            lost = f"It lacks {name}, in which the live version has {predictor.examples:,} labels."
            findings = [LayerFinding(lost, is_worse=True)] if predictor.examples else []
        else:
            findings = _paired(new.tagger, live, new.inputs.dev, name, "on dev")
            # Lemmas alone are not worth a second fit, but are compared if there has been one.
            may_fit = trial.cache_info().currsize or name != LEMMAS
            if _is_weak(findings) and may_fit and (tried := trial()):
                findings += _paired(tried[0], live, tried[1], name, "on new training sentences")
            if _is_weak(findings):
                findings.append(_by_knowledge(new, live, live_refit, name))
                findings += _by_held_out(new, live, live_refit, name)
        worse_at += [name] * any(finding.is_worse for finding in findings)
        figures += [finding.figures for finding in findings]
    return VersionComparison(worse_at, " ".join(figures))


def _is_weak(findings: Sequence[LayerFinding]) -> bool:
    return all(finding.words < MIN_COMPARED_WORDS for finding in findings)


def _trial(new: Contender, live: Tagger) -> tuple[Tagger, list[Sentence]] | None:
    """Fit the refit again without half of the sentences that are new to the live version."""
    if new.fit_without is None:
        return None
    labelled = [s for s in new.inputs.sentences if not s.layers.keys().isdisjoint(live.layers)]
    fresh = [s for s, seen in zip(labelled, live.seen(labelled), strict=True) if not seen]
    words = min(sum(len(s.forms) for s in fresh) // 2, training.MOST_HELD_OUT_WORDS)
    probe = training.up_to(fresh, words, new.refit.settings.seed)
    if all(sum(s.count(name) for s in probe) < MIN_COMPARED_WORDS for name in live.layers):
        return None
    return new.fit_without(probe), probe


def _paired(
    new: Tagger, live: Tagger, sentences: Sequence[Sentence], name: str, where: str
) -> list[LayerFinding]:
    """Score both on those of the sentences that neither has learned."""
    gold = [sentence.view(name) for sentence in sentences if name in sentence.layers]
    if not gold or name not in new.layers:
        return []
    seen = zip(gold, new.seen(gold, name), live.seen(gold, name), strict=True)
    unseen = [sentence for sentence, *by in seen if not any(by)]
    if not unseen:
        return []
    layer = new.settings.layer(name)
    guesses = [evaluation.guess(each, unseen, [name])[name].tags for each in (new, live)]
    if (paired := paired_scores(unseen, guesses[0], guesses[1], layer)) is None:
        return []
    ours, theirs, error, words, _ = paired
    left = f"; {len(gold) - len(unseen):,} seen sentences left out" if unseen != gold else ""
    figures = (
        f"In {name}, its {METRIC_NAMES[metric_of(layer)]} {where} is {ours:.1%}, and the live "
        f"version's {theirs:.1%} ({words:,} words{left})."
    )
    return [
        LayerFinding(figures, theirs - ours > max(MIN_DROP, MIN_STANDARD_ERRORS * error), words)
    ]


class PairedScores(NamedTuple):
    """Two taggers' scores on the same labels."""

    first: float
    second: float
    error: float
    """The standard error of their difference."""
    words: int
    discordant: int
    """The words that they score differently on or, for F1 and LAS, the sentences."""

    @property
    def is_beyond_noise(self) -> bool:
        gap = abs(self.first - self.second)
        return self.discordant >= MIN_DISCORDANT and gap > MIN_STANDARD_ERRORS * self.error


def paired_scores(
    gold: Sequence[Sentence],
    first: Sequence[Sequence[str]],
    second: Sequence[Sequence[str]],
    layer: Layer,
) -> PairedScores | None:
    """Score two taggers' labels against the sentences' `tags`. None if nothing can be scored."""
    if metric_of(layer) == "accuracy":
        hits = [evaluation.hits(gold, tags, layer) for tags in (first, second)]
        words, discordant = len(hits[0]), int((hits[0] != hits[1]).sum())
        error = math.sqrt(discordant) / words  # McNemar's test.
        return PairedScores(float(hits[0].mean()), float(hits[1].mean()), error, words, discordant)
    if metric_of(layer) == "f1":
        right = [sentence.tags for sentence in gold]
        counts = [evaluation.span_counts(right, tags) for tags in (first, second)]
        words = sum(len(tags) for tags in right if None not in tags)
    else:
        counts = [_arc_counts(gold, arcs, layer) for arcs in (first, second)]
        words = int(counts[0][:, 1].sum())
    if not any(each.any() for each in counts):
        return None
    discordant = int((counts[0] != counts[1]).any(axis=1).sum())
    return PairedScores(*_paired_bootstrap(*counts), words, discordant)


def _arc_counts(
    gold: Sequence[Sentence], predicted: Sequence[Sequence[str]], layer: Layer
) -> NDArray[np.float64]:
    """Give (sentences, 2): the right arcs, and all. One error brings others in its sentence."""
    is_whole = kind_of(layer).is_whole
    hits = (
        evaluation.hits([sentence], [arcs], layer)
        for sentence, arcs in zip(gold, predicted, strict=True)
        if any(map(is_whole, filter(None, sentence.tags)))
    )
    return np.array([(each.sum(), len(each)) for each in hits] or [(0, 0)], np.float64)


def _paired_bootstrap(
    new: NDArray[np.float64], live: NDArray[np.float64]
) -> tuple[float, float, float]:
    """Give both ratios, and their difference's standard error (Berg-Kirkpatrick et al., 2012)."""

    def ratio(counts: NDArray[np.float64]) -> float:
        return float(counts[:, 0].sum() / max(counts[:, 1].sum(), 1))

    rng = np.random.default_rng(0)
    samples = (rng.integers(len(new), size=len(new)) for _ in range(RESAMPLES))
    error = np.std([ratio(live[rows]) - ratio(new[rows]) for rows in samples])
    return ratio(new), ratio(live), float(error)


def _by_knowledge(new: Contender, live: Tagger, live_refit: Refit, name: str) -> LayerFinding:
    """Tell whether the refit knows less. Labels that people took out of the corpus are no loss."""
    ours, theirs = (each.predictors[name].examples for each in (new.tagger, live))
    figures = (
        f"In {name}, too few sentences are new to both to score them; it has {ours:,} labels, and "
        f"the live version {theirs:,}."
    )
    has_all = live_refit.upload in (None, new.refit.upload)
    has_all &= set(live_refit.bases) <= set(new.refit.bases)
    engine, before = new.refit.settings.engine, live_refit.settings.engine
    is_weaker = _ENGINES_BY_ACCURACY.index(engine) < _ENGINES_BY_ACCURACY.index(before)
    if is_weaker and live_refit.origin == "upload" and name != LEMMAS:
        return LayerFinding(
            f"{figures} Its {engine} engine cannot go on from a {before} one.", True
        )
    return LayerFinding(figures, is_worse=ours < theirs and not has_all)


def _by_held_out(new: Contender, live: Tagger, live_refit: Refit, name: str) -> list[LayerFinding]:
    """Compare the scores on the sentences that each fit set aside before it learned them."""
    after, before = new.refit.layers.get(name), live_refit.layers.get(name)
    voter = live.predictors[name]
    if after is None or before is None or before.digest is None or not isinstance(voter, Voter):
        return []
    ours, theirs, metric = after.scores.held_out, before.scores.held_out, after.scores.metric
    own = before.examples - voter.memory.base_examples
    if ours is None or theirs is None or own < MIN_HELD_OUT_EXAMPLES[metric]:
        return []
    drop, which = MIN_HELD_OUT_DROP, "its own"
    is_same = (after.examples, new.refit.settings.seed) == (before.examples, live.settings.seed)
    if is_same and metric == "accuracy":
        words = min(training.HELD_OUT_SHARE * own, training.MOST_HELD_OUT_WORDS)
        error = math.sqrt((ours * (1 - ours) + theirs * (1 - theirs)) / words)
        drop, which = max(MIN_DROP, MIN_STANDARD_ERRORS * error), "the same"
    figures = (
        f"It scores {ours:.1%} on held-out sentences, and the live one {theirs:.1%} on {which}."
    )
    return [LayerFinding(figures, theirs - ours > drop)]
