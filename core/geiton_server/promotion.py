"""What is live. Every move of that alias is decided here: after answers, a refit or an upload,
and when a person promotes or rolls back."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from msgspec import Struct, structs
from numpy.typing import NDArray

from geiton import catalog, evaluation
from geiton.bases import Base
from geiton.document import LEMMAS, Sentence
from geiton.settings import Layer
from geiton.tagger import Tagger
from geiton.voting import EngineVoter, Voter
from geiton_server import queue, refits
from geiton_server.corpus.ledger import Ledger
from geiton_server.questions import standing_renames
from geiton_server.storage.connection import Transaction
from geiton_server.storage.models import Model, StoredBase
from geiton_server.storage.store import Store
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
    undone_renamings,
)

# How good a refit is, and whether it is clearly worse than the live version.


MIN_DROP = 0.005
MIN_STANDARD_ERRORS = 2.0
RESAMPLES = 200
MIN_HELD_OUT_DROP = 0.15
"""Two refits hold out different sentences, so without dev only a collapse is clear."""
MIN_HELD_OUT_EXAMPLES: dict[Metric, int] = {"accuracy": 2_000, "f1": 20_000}
"""Few words are entities, so their score needs more words to be as steady."""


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
        layers[name] = FittedLayer(
            tags=alone.tags if isinstance(predictor, Voter) else (),
            examples=predictor.examples,
            has_encoder=isinstance(predictor, EngineVoter),
            digest=digests.get(name) if digests else None,
            scores=Scores(
                dev=on_dev.get(name),
                held_out=held_out if on_dev.get(name) is None and name != LEMMAS else None,
                test=on_test.get(name),
                metric=metric,
            ),
        )
    return layers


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


def objection_on_dev(
    new: Tagger, live: Tagger, dev: Sequence[Sentence], layer: Layer
) -> str | None:
    """Say why a refit is clearly worse in a layer than the live version, if it is."""
    gold = [sentence.view(layer.name) for sentence in dev if layer.name in sentence.layers]
    guesses = [evaluation.guess(each, gold, [layer.name])[layer.name].tags for each in (new, live)]
    if metric_of(layer) == "f1":
        right = [sentence.tags for sentence in gold]
        return _objection_by_f1(*(evaluation.span_counts(right, tags) for tags in guesses))
    ours, theirs = (evaluation.hits(gold, tags, layer) for tags in guesses)
    lost, won = int((theirs & ~ours).sum()), int((ours & ~theirs).sum())
    # McNemar's test.
    if lost - won > max(MIN_DROP * len(ours), MIN_STANDARD_ERRORS * math.sqrt(lost + won)):
        return f"It scores {ours.mean():.1%} on dev, and the live version {theirs.mean():.1%}."
    return None


def objection_without_dev(new: Scores, live: FittedLayer) -> str | None:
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


def _scores(tagger: Tagger, gold: Sequence[Sentence]) -> dict[str, float]:
    """Give the headline score of each layer that both the tagger and the sentences have."""
    gold = [sentence for sentence in gold if not sentence.layers.keys().isdisjoint(tagger.layers)]
    scores = {}
    for name, found in evaluation.evaluate(tagger, gold).layers.items() if gold else ():
        if metric_of(tagger.settings.layer(name)) == "accuracy":
            scores[name] = found.accuracy
        elif found.spans and found.spans.gold:
            scores[name] = found.spans.f1
    return scores


def _objection_by_f1(new: NDArray[np.float64], live: NDArray[np.float64]) -> str | None:
    """Compare by the paired bootstrap over sentences (Berg-Kirkpatrick et al., EMNLP 2012)."""

    def f1(counts: NDArray[np.float64]) -> float:
        return float(counts[:, 0].sum() / max(counts[:, 1].sum(), 1))

    rng = np.random.default_rng(0)
    samples = (rng.integers(len(new), size=len(new)) for _ in range(RESAMPLES))
    error = float(np.std([f1(live[rows]) - f1(new[rows]) for rows in samples]))
    if f1(live) - f1(new) > max(MIN_DROP, MIN_STANDARD_ERRORS * error):
        return f"Its span F1 on dev is {f1(new):.1%}, and the live version's {f1(live):.1%}."
    return None


Policy = Literal["unless-worse", "always", "never", "if-first"]
Direction = Literal["live", "promotion", "rollback"]
KEPT_LEFT = 10


@dataclass(frozen=True)
class Contender:
    """A refit that is staged and has been compared with the live version."""

    refit: Refit
    objection: str | None
    agreement: float | None
    teacher: str | None = None


class TrainResult(Struct):
    version: int
    live: bool
    reason: str
    examples: int
    scores: ReportedScores


def objection(
    store: Store,
    model: Model,
    tagger: Tagger,
    layers: Mapping[str, FittedLayer],
    dev: Sequence[Sentence],
) -> str | None:
    """Say why a new tagger, with these `layers`, is clearly worse in one than the live version."""
    if (live := store.taggers.live(model)) is None:
        return None
    before = store.versions.refit(model, live.version.refit).layers
    for name in (name for name in layers if name in before and name in live.tagger.layers):
        scores, layer = layers[name].scores, tagger.settings.layer(name)
        if scores.dev is None:
            reason = objection_without_dev(scores, before[name])
        else:
            reason = objection_on_dev(tagger, live.tagger.for_corpus(), dev, layer)
        if reason:
            return reason if name == tagger.settings.task else f"It is worse at {name}. {reason}"
    return None


def publish(
    store: Store,
    transaction: Transaction,
    model: Model,
    contender: Contender,
    policy: Policy,
    alias: str | None = None,
) -> TrainResult:
    """Add a refit as a version, with the answers given meanwhile, and make it live if it may."""
    refit = contender.refit
    with store.corpora.open(model) as ledger:
        read_at, earlier = ledger.revision, _corrections(ledger, refit.revision)
    # An answer that reaches the old live version from here on moves the alias, and we go round
    # again. So the long read came first, or a busy team would never let us through.
    store.versions.hold(transaction, model)
    state = store.models.state(model)
    is_automatic = refit.origin == "automatic"
    goes_live, reason = _verdict(
        contender,
        policy,
        is_first=store.versions.alias(model, LIVE) is None,
        paused=state.paused and is_automatic,
    )
    with store.corpora.open(model) as ledger:
        revision = ledger.revision
        lacking = [*_renamings(ledger, refit, []), *earlier, *_corrections(ledger, read_at)]
        version = store.versions.add_refit(transaction, model, refit, lacking, revision)
        if goes_live:
            store.versions.point(transaction, model, LIVE, version)
            store.models.note(transaction, model, teacher=contender.teacher, exhausted_revision=-1)
            if store.requests.count_open(model):
                queue.top_up(store, transaction, model, ledger)
    if alias is not None:
        store.versions.point(transaction, model, alias, version)
    store.models.note(
        transaction,
        model,
        refit_revision=max(refit.revision, state.refit_revision),
        paused=state.paused and is_automatic,
    )
    point = Measurement(
        version=version.version,
        labelled=refit.examples,
        accuracy=refit.main.scores.dev,
        held_out=refit.main.scores.held_out,
        agreement=contender.agreement,
        metric=refit.main.scores.metric,
    )
    store.curves.extend(transaction, model, point)
    if is_automatic:
        # Pruning must see the alias where this transaction leaves it.
        transaction.afterwards.append(lambda: _prune(store, model))
    return TrainResult(version.version, goes_live, reason, refit.examples, reported_scores(refit))


def catch_up(
    store: Store, transaction: Transaction, model: Model, ledger: Ledger
) -> Version | None:
    """Make live a version that has the live encoder and people's newest labels."""
    store.versions.hold(transaction, model)
    live, revision = store.versions.live(model), ledger.revision
    if live is None:
        return None
    lacking = _corrections(ledger, live.revision)
    if ledger.renames_since(live.revision):
        refit = store.versions.refit(model, live.refit)
        lacking[:0] = _renamings(ledger, refit, store.versions.renamings(model, live.refit))
    elif not lacking:
        return live
    version = store.versions.add_corrections(transaction, model, live, lacking, revision)
    store.versions.point(transaction, model, LIVE, version)
    return version


def add_upload(
    store: Store, transaction: Transaction, model: Model, refit: Refit, *, live: bool
) -> tuple[Version, bool]:
    """Add a version that was trained elsewhere. Also tells whether it is live; the first is."""
    store.versions.hold(transaction, model)
    version = store.versions.add_refit(transaction, model, refit, [], refit.revision)
    if not live and store.versions.alias(model, LIVE) is not None:
        return version, False
    store.versions.point(transaction, model, LIVE, version)
    with store.corpora.open(model) as ledger:
        store.models.note(transaction, model, refit_revision=ledger.revision)
        if ledger.labels_since(refit.revision) or ledger.tag_history.renames:
            store.jobs.ensure(transaction, "learn", model)
    return version, True


def direction_of(version: Version, live: Version | None) -> Direction:
    """Name what making a version live would be. A later encoder counts before later answers."""
    if live is not None and version.version == live.version:
        return "live"
    is_older = live is not None and (version.refit, version.version) < (live.refit, live.version)
    return "rollback" if is_older else "promotion"


def make_live(store: Store, transaction: Transaction, model: Model, version: Version) -> None:
    """Promote or roll back, as a person has asked. A rollback pauses automatic refits."""
    live = store.versions.live(model)
    move = direction_of(version, live)
    if move == "live":
        return
    store.versions.point(transaction, model, LIVE, version)
    if move == "promotion":
        store.jobs.ensure(transaction, "learn", model)  # It may lack the answers given since.
    elif live is not None:
        left = [n for n in store.models.state(model, transaction).left if n != live.version]
        store.models.note(transaction, model, paused=True, left=[*left, live.version][-KEPT_LEFT:])


def _verdict(
    contender: Contender, policy: Policy, *, is_first: bool, paused: bool
) -> tuple[bool, str]:
    if policy == "never":
        return False, "It was trained with `promote: never`."
    if is_first:
        return True, "It is the first to go live."
    if policy == "always":
        return True, "It was trained with `promote: always`."
    if policy == "if-first":
        return False, "Another version went live first."
    if paused:
        return False, "A rollback has paused automatic refits."
    if contender.objection:
        return False, f"{contender.objection} To serve it all the same, point `live` at it."
    return True, "It is not clearly worse than the version before."


def _corrections(ledger: Ledger, revision: int) -> list[Amendment]:
    return list(ledger.corrections_since(revision, renames=False))


def _renamings(ledger: Ledger, refit: Refit, applied: Sequence[TagRenaming]) -> list[Amendment]:
    """List the renames, and the undoings of renames, that a refit and its versions lack."""
    done, undone = {renaming.change for renaming in applied}, undone_renamings(applied)
    standing = set(standing_renames(ledger))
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
        refit = store.versions.stage(tagger, "upload", 0, fitted_layers(tagger), data)
        self._refit: Refit = structs.replace(refit, examples=0, base_examples=self._base.words)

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
        return add_upload(store, transaction, model, self._refit, live=True)[0]


def serve_base(store: Store, transaction: Transaction, model: Model) -> Version | None:
    """Give a new model a live version now, if its base needs no training. A job does the rest."""
    if [base.content for base in model.base] != ["tagger"] or store.versions.aliases(model):
        return None
    tagger = refits.load_tagger(store, model.base[0].blob)
    if not tagger.settings.engine == model.settings.engine == "learned":
        return None
    first = Tagger.fit([], model.settings, base=[Base(model.base[0].name, tagger)], quick=True)
    refit = store.versions.stage(first, "automatic", 0, fitted_layers(first))
    return add_upload(store, transaction, model, refit, live=True)[0]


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
