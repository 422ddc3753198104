"""What is live. Every move of that alias is decided here: after answers, a refit or an upload,
and when a person promotes or rolls back."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct, structs
from numpy.typing import NDArray

from geiton import catalog, evaluation, training
from geiton.bases import Base
from geiton.document import LEMMAS, Sentence
from geiton.settings import Layer
from geiton.tagger import Tagger
from geiton.voting import EngineVoter, Voter
from geiton_server import queue, refits
from geiton_server.corpus.ledger import Ledger
from geiton_server.questions import standing_renames
from geiton_server.refits import FitInputs
from geiton_server.storage.connection import Transaction
from geiton_server.storage.models import LoopState, Model, Ranges, StoredBase
from geiton_server.storage.store import Store
from geiton_server.storage.taggers import Served
from geiton_server.storage.versions import (
    LIVE,
    Amendment,
    FittedLayer,
    Measurement,
    Metric,
    Refit,
    Scores,
    TagRenaming,
    Version,
    replay,
    undone_renamings,
)

# How good a refit is.


def metric_of(layer: Layer) -> Metric:
    """Most words are outside any entity, so accuracy says little of a layer of spans."""
    return "f1" if layer.kind == "span" else "accuracy"


def fitted_layers(
    tagger: Tagger,
    digests: Mapping[str, str | None] | None = None,
    dev: Sequence[Sentence] = (),
    test: Sequence[Sentence] = (),
) -> dict[str, FittedLayer]:
    """Describe and score each layer of a tagger. Without `digests`, it was trained elsewhere."""
    on_dev, on_test, layers = _scores(tagger, dev), _scores(tagger, test), {}
    for name, predictor in tagger.predictors.items():
        metric, alone = metric_of(tagger.settings.layer(name)), tagger.only(name)
        held_out = alone.held_out_f1 if metric == "f1" else alone.held_out_accuracy
        dev_score, dev_seen = on_dev.get(name, (None, 0))
        test_score, test_seen = on_test.get(name, (None, 0))
        layers[name] = FittedLayer(
            tags=alone.tags if isinstance(predictor, Voter) else (),
            examples=predictor.examples,
            has_encoder=isinstance(predictor, EngineVoter),
            digest=digests.get(name) if digests else None,
            scores=Scores(
                dev=dev_score,
                held_out=held_out if dev_score is None and name != LEMMAS else None,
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
        if unseen and metric_of(tagger.settings.layer(name)) == "accuracy":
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
RESAMPLES = 200
MIN_COMPARED_WORDS = 200
"""On fewer words, even a large loss may pass for chance."""
MIN_HELD_OUT_DROP = 0.15
"""Refits on different labels hold out different sentences, so only a collapse is clear."""
MIN_HELD_OUT_EXAMPLES: dict[Metric, int] = {"accuracy": 2_000, "f1": 20_000}
"""Few words are entities, so their score needs more words to be as steady."""
_ENGINES_BY_ACCURACY = ("classic", "learned", "pretrained")


class Finding(NamedTuple):
    """One comparison, in one layer, of a refit with the live version."""

    figures: str
    is_worse: bool
    words: int = 0
    """The words that both were scored on."""


class Comparison(NamedTuple):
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
    teacher: str | None = None
    fit_without: Callable[[list[Sentence]], Tagger] | None = None
    """Fits the same again, with some training sentences held out."""
    compared: dict[int, Comparison] = field(default_factory=dict)
    """By the live version's refit. Answers reach both sides, so they call for no new one."""


def compare(store: Store, model: Model, contender: Contender) -> Comparison:
    """Compare a refit with what is live now. That is slow only the first time."""
    live = store.versions.live(model)
    if live and live.refit in contender.compared:
        return contender.compared[live.refit]
    if (served := store.taggers.live(model)) is None:
        return Comparison([], "")
    refit = store.versions.refit(model, served.version.refit)
    found = _compare(contender, in_present_names(store, served).for_corpus(), refit)
    contender.compared[served.version.refit] = found
    return found


def _compare(new: Contender, live: Tagger, live_refit: Refit) -> Comparison:
    """Compare in every layer of the live version, by the best evidence that there is."""
    trial, worse_at, figures = cache(partial(_trial, new, live)), [], []
    for name, predictor in live.predictors.items():
        if name not in new.tagger.layers:
            lost = f"It lacks {name}, in which the live version has {predictor.examples:,} labels."
            findings = [Finding(lost, is_worse=True)] if predictor.examples else []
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
    return Comparison(worse_at, " ".join(figures))


def _is_weak(findings: Sequence[Finding]) -> bool:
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
) -> list[Finding]:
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
    if metric_of(layer) == "f1":
        right = [sentence.tags for sentence in unseen]
        counts = [evaluation.span_counts(right, tags) for tags in guesses]
        if not any(each.any() for each in counts):
            return []
        metric, words = "span F1", sum(len(tags) for tags in right if None not in tags)
        ours, theirs, error = _paired_bootstrap(*counts)
    else:
        hits = [evaluation.hits(unseen, tags, layer) for tags in guesses]
        metric, words = "accuracy", len(hits[0])
        ours, theirs = (float(each.mean()) for each in hits)
        error = math.sqrt((hits[0] != hits[1]).sum()) / words  # McNemar's test.
    left = f"; {len(gold) - len(unseen):,} seen sentences left out" if unseen != gold else ""
    figures = (
        f"In {name}, its {metric} {where} is {ours:.1%}, and the live version's {theirs:.1%} "
        f"({words:,} words{left})."
    )
    return [Finding(figures, theirs - ours > max(MIN_DROP, MIN_STANDARD_ERRORS * error), words)]


def _paired_bootstrap(
    new: NDArray[np.float64], live: NDArray[np.float64]
) -> tuple[float, float, float]:
    """Give both F1s, and their difference's standard error (Berg-Kirkpatrick et al., 2012)."""

    def f1(counts: NDArray[np.float64]) -> float:
        return float(counts[:, 0].sum() / max(counts[:, 1].sum(), 1))

    rng = np.random.default_rng(0)
    samples = (rng.integers(len(new), size=len(new)) for _ in range(RESAMPLES))
    return f1(new), f1(live), float(np.std([f1(live[rows]) - f1(new[rows]) for rows in samples]))


def _by_knowledge(new: Contender, live: Tagger, live_refit: Refit, name: str) -> Finding:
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
        return Finding(f"{figures} Its {engine} engine cannot go on from a {before} one.", True)
    return Finding(figures, is_worse=ours < theirs and not has_all)


def _by_held_out(new: Contender, live: Tagger, live_refit: Refit, name: str) -> list[Finding]:
    """Compare the scores on the sentences that each fit set aside before it learned them."""
    after, before, voter = (
        new.refit.layers[name],
        live_refit.layers.get(name),
        live.predictors[name],
    )
    if before is None or before.digest is None or not isinstance(voter, Voter):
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
    return [Finding(figures, theirs - ours > drop)]


# Moving `live`.


Policy = Literal["unless-worse", "always", "never", "if-first"]
Direction = Literal["live", "promotion", "rollback"]
KEPT_LEFT = 10


class TrainResult(Struct):
    version: int
    live: bool
    reason: str
    examples: int
    scores: ReportedScores


def publish(
    store: Store,
    transaction: Transaction,
    model: Model,
    contender: Contender,
    policy: Policy,
    alias: str | None = None,
) -> TrainResult:
    """Add a refit as a version, with the answers given meanwhile, and make it live if it may."""
    refit, left_out = contender.refit, contender.inputs.left_out
    compare(store, model, contender)
    with store.corpora.open(model) as ledger:
        read_at, earlier = ledger.revision, refits.corrections(ledger, refit.revision, left_out)
    # An answer that reaches the old live version from here on moves the alias, and we go round
    # again. So the slow work came first, or a busy team would never let us through.
    store.versions.hold(transaction, model)
    model, state = store.models.hold(transaction, model), store.models.state(model)
    comparison = compare(store, model, contender)
    is_next, reason = _verdict(store, model, state, contender, policy, comparison.worse_at)
    with store.corpora.open(model) as ledger:
        later = refits.corrections(ledger, read_at, left_out)
        lacking = [*_renamings(ledger, refit, []), *earlier, *later]
        version = store.versions.add_refit(
            transaction, model, refit, lacking, ledger.revision, left_out
        )
        goes_live = is_next and _advance(store, transaction, model, version, policy == "always")
        if is_next:
            store.models.note(transaction, model, teacher=contender.teacher, exhausted_revision=-1)
        if is_next and contender.ends_rollback:
            store.models.note(transaction, model, paused=False, left_out=())
        if goes_live and store.requests.count_open(model):
            queue.top_up(store, transaction, model, ledger)
    if is_next and not goes_live:
        reason = "Promotion is manual. To serve it, point `live` at it."
    if alias is not None:
        store.versions.point(transaction, model, alias, version)
    store.models.note(transaction, model, refit_revision=max(refit.revision, state.refit_revision))
    point = Measurement(
        version=version.version,
        labelled=refit.examples,
        accuracy=refit.main.scores.dev,
        held_out=refit.main.scores.held_out,
        agreement=contender.agreement,
        metric=refit.main.scores.metric,
        seen=refit.main.scores.dev_seen,
    )
    store.curves.extend(transaction, model, point)
    if refit.origin == "automatic":
        # Pruning must see the alias where this transaction leaves it.
        transaction.afterwards.append(lambda: _prune(store, model))
    reason = f"{reason} {comparison.figures}".strip()
    return TrainResult(version.version, goes_live, reason, refit.examples, reported_scores(refit))


def _verdict(
    store: Store,
    model: Model,
    state: LoopState,
    contender: Contender,
    policy: Policy,
    worse_at: Sequence[str],
) -> tuple[bool, str]:
    if policy == "never":
        return False, "It was trained with `promote: never`."
    if removed := refits.removed_bases(model, contender.refit):
        return False, f"Its base {removed[0]} was removed while it was being trained."
    if policy == "always":
        return True, "It was trained with `promote: always`."
    if refits.head(store, model) is None:
        return True, "It is the first to go live."
    if policy == "if-first":
        return False, "Another version went live first."
    if state.left != contender.inputs.left:
        return False, "Someone rolled back while it was being trained."
    if state.paused and contender.refit.origin == "automatic":
        return False, "A rollback has paused automatic refits."
    live = store.versions.live_refit(model)
    if live and (removed := refits.removed_bases(model, live)):
        return True, f"The version before learned from the base {removed[0]}, which was removed."
    if worse_at:
        way_out = "To serve it all the same, point `live` at it."
        return False, f"It is worse at {', '.join(worse_at)}. {way_out}"
    return True, "It is not clearly worse than the version before."


def _advance(
    store: Store, transaction: Transaction, model: Model, version: Version, by_person: bool = False
) -> bool:
    """Make a version the one that later ones build on, and tell whether it is live too."""
    store.models.note(transaction, model, head=version.version)
    if goes_live := by_person or model.promotion == "auto":
        store.versions.point(transaction, model, LIVE, version)
    return goes_live


def catch_up(
    store: Store, transaction: Transaction, model: Model, ledger: Ledger
) -> Version | None:
    """Give the version that has the present encoder and people's newest labels, made if need be."""
    store.versions.hold(transaction, model)
    model = store.models.hold(transaction, model)
    if (last := refits.head(store, model)) is None:
        return None
    left_out = store.models.state(model).left_out
    lacking = [
        *_lacking_renamings(store, model, ledger, last),
        *refits.corrections(ledger, last.revision, left_out),
    ]
    if not lacking:
        return last
    version = store.versions.add_corrections(
        transaction, model, last, lacking, ledger.revision, left_out
    )
    _advance(store, transaction, model, version)
    return version


def add_upload(
    store: Store,
    transaction: Transaction,
    model: Model,
    refit: Refit,
    *,
    live: bool,
    by_person: bool = True,
) -> tuple[Version, bool]:
    """Add a version that no job here trained. Also tells whether it is live; the first may be."""
    store.versions.hold(transaction, model)
    version = store.versions.add_refit(transaction, model, refit, [], refit.revision)
    if not live and refits.head(store, model) is not None:
        return version, False
    with store.corpora.open(model) as ledger:
        store.models.note(transaction, model, refit_revision=ledger.revision)
        if ledger.tag_history.renames or ledger.corrections_since(refit.revision):
            store.jobs.ensure(transaction, "learn", model)
    return version, _advance(store, transaction, model, version, live and by_person)


def direction_of(version: Version, live: Version | None) -> Direction:
    """Name what making a version live would be. A later encoder counts before later answers."""
    if live is not None and version.version == live.version:
        return "live"
    is_older = live is not None and (version.refit, version.version) < (live.refit, live.version)
    return "rollback" if is_older else "promotion"


def make_live(store: Store, transaction: Transaction, model: Model, version: Version) -> Version:
    """Promote or roll back, as a person has asked, and give the version that is then live.

    That is a new one if tags have been renamed since `version`, for they keep their new names.
    """
    live, state = store.versions.live(model), store.models.state(model, transaction)
    move = direction_of(version, live)
    if move == "live":
        return version
    passed, left = list(state.left_out), state.left
    if live and move == "rollback":
        passed.append((version.revision, live.revision))
        left = [*(number for number in left if number != live.version), live.version][-KEPT_LEFT:]
    # Up to its own revision, a version has the labels that it has.
    later = ((max(start, version.revision), end) for start, end in passed)
    left_out: Ranges = tuple(sorted({*version.left_out, *((a, b) for a, b in later if a < b)}))
    paused = move == "rollback" or bool(left_out)
    store.models.note(transaction, model, paused=paused, left=left, left_out=left_out)
    with store.corpora.open(model) as ledger:
        if renamings := _lacking_renamings(store, model, ledger, version):
            lacking = [*renamings, *refits.corrections(ledger, version.revision, left_out)]
            version = store.versions.add_corrections(
                transaction, model, version, lacking, ledger.revision, left_out
            )
    _advance(store, transaction, model, version, by_person=True)
    store.jobs.ensure(transaction, "learn", model)  # It may lack what has been done since.
    return version


def drop_live(store: Store, transaction: Transaction, model: Model) -> None:
    """Leave a model with no live version."""
    store.versions.hold(transaction, model)
    store.models.note(transaction, model, head=None)
    if store.versions.alias(model, LIVE) is not None:
        store.versions.drop_live(transaction, model)


def drop_removed_base(store: Store, transaction: Transaction, model: Model) -> bool:
    """Stop serving a removed base, in a model that has nothing else to learn from."""
    store.versions.hold(transaction, model)
    live = store.versions.live_refit(model)
    if is_dropped := bool(live and refits.removed_bases(model, live) and model.promotion == "auto"):
        drop_live(store, transaction, model)
    return is_dropped


def resume(store: Store, transaction: Transaction, model: Model) -> None:
    """Have `live` follow what it has missed while promotion was manual."""
    store.jobs.ensure(transaction, "learn", model)
    if (live := store.versions.live_refit(model)) and refits.removed_bases(model, live):
        store.jobs.ensure(transaction, "base", model)


def in_present_names(store: Store, served: Served) -> Tagger:
    """Give a version's tagger with the renames that it lacks, as under manual promotion it may."""
    with store.corpora.open(served.model) as ledger:
        lacking = _lacking_renamings(store, served.model, ledger, served.version)
    if not lacking:
        return served.tagger
    fitted = store.taggers.load(served.model, structs.replace(served.version, amendments=0))
    return replay(fitted, [*store.versions.amendments(served.model, served.version, 0), *lacking])


def _lacking_renamings(
    store: Store, model: Model, ledger: Ledger, version: Version
) -> list[Amendment]:
    if not (ledger.tag_history.renames and ledger.renames_since(version.revision)):
        return []
    refit = store.versions.refit(model, version.refit)
    return _renamings(ledger, refit, store.versions.amendments(model, version, 0))


def _renamings(ledger: Ledger, refit: Refit, applied: Sequence[Amendment]) -> list[Amendment]:
    """List the renames, and the undoings of renames, that a refit with some amendments lacks."""
    done = {each.change for each in applied if isinstance(each, TagRenaming)}
    standing, undone = set(standing_renames(ledger)), undone_renamings(applied)
    return [
        TagRenaming(number, layer, names, undone=number not in standing)
        for number, layer, names, _ in ledger.tag_history.renames
        if (number in standing and number not in done and number not in refit.renames)
        or (number not in standing and number in done - undone)
    ]


def _prune(store: Store, model: Model) -> None:
    if store.jobs.has_open(model, "tag"):
        return  # That job's parts name a version; the next refit will tidy up.
    keep = model.loop.keep_refits
    store.transact(lambda t: store.versions.prune(t, model, keep, "automatic"))


# Models that serve before they have a label: ready ones such as `el`, and those with a base.


class StagedModel:
    """A ready model's file, written aside. It serves as it is, and as the base of later refits."""

    def __init__(self, store: Store, name: str, data: bytes) -> None:
        self._store = store
        self.tagger = tagger = Tagger.from_bytes(data, f"the ready model {name}")
        self._base: StoredBase = refits.stage_tagger(store, name, data, tagger, "model")
        refit = store.versions.stage(tagger, "upload", 0, {}, data)
        words = self._base.words
        self._refit: Refit = structs.replace(refit, examples=0, base_examples=words, bases=(name,))

    def install(self, transaction: Transaction, model: Model) -> Version | None:
        """Add it to a model. One with labels of its own gets its version from a refit."""
        store = self._store
        with store.corpora.open(model) as ledger:
            has_labels = bool(ledger.training_labels)
        language = model.settings.language or self.tagger.settings.language
        model = structs.replace(model, settings=structs.replace(model.settings, language=language))
        others = [base for base in model.base if base.name != self._base.name]
        needs_refit = has_labels or bool(others)
        refits.set_bases(store, transaction, model, [self._base, *others], refit=needs_refit)
        if needs_refit:
            return None
        refit = structs.replace(self._refit, layers=scored_upload(store, model, self.tagger))
        return add_upload(store, transaction, model, refit, live=True, by_person=False)[0]


def serve_base(store: Store, transaction: Transaction, model: Model) -> Version | None:
    """Give a new model a live version now, if its base needs no training. A job does the rest."""
    if [base.content for base in model.base] != ["tagger"] or refits.head(store, model):
        return None
    tagger = refits.load_tagger(store, model.base[0].blob)
    with store.corpora.open(model) as ledger:
        has_seen = any(tagger.seen(refits.held_out_of(ledger)))
    if has_seen or not tagger.settings.engine == model.settings.engine == "learned":
        return None
    name = model.base[0].name
    first = Tagger.fit([], model.settings, base=[Base(name, tagger)], quick=True)
    refit = store.versions.stage(first, "automatic", 0, scored_upload(store, model, first))
    refit = structs.replace(refit, bases=(name,))
    version, is_live = add_upload(store, transaction, model, refit, live=False)
    return version if is_live else None


def provide(store: Store, name: str) -> None:
    """Make a model of this name, if a ready model so named has been built on this machine."""
    if (path := catalog.cached(name)) is None:
        return
    staged = StagedModel(store, name, path.read_bytes())

    def create(transaction: Transaction) -> None:
        if not store.models.exists(name, transaction):
            task = {"task": staged.tagger.settings.task}
            staged.install(transaction, store.models.configure(transaction, name, task)[0])

    store.transact(create)
