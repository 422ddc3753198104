"""What is live. Every move of that alias is decided here: after answers, patterns, a refit or an
upload, and when a person promotes or rolls back."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from msgspec import Struct, structs

from geiton import catalog
from geiton.bases import Base
from geiton.errors import ConflictError, appended, hinted
from geiton.tagger import Tagger
from geiton_server import patterns, queue, refits
from geiton_server.comparison import (
    Contender,
    ReportedScores,
    compare,
    reported_scores,
    scored_upload,
)
from geiton_server.corpus.ledger import Ledger
from geiton_server.storage.connection import Transaction
from geiton_server.storage.models import (
    LoopState,
    Model,
    PatternLists,
    Ranges,
    StoredBase,
    StoredPatterns,
    blobs_of,
)
from geiton_server.storage.store import Store
from geiton_server.storage.versions import (
    LIVE,
    Measurement,
    Refit,
    Version,
)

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
        lacking = [*refits.renamings_for(ledger, refit, []), *earlier, *later]
        lists = refits.next_patterns(store, model, ledger, ends_rollback=contender.ends_rollback)
        if not (lists or refit.layers):
            raise ConflictError("The patterns were removed meanwhile, and there is no label yet.")
        version = store.versions.add_refit(
            transaction, model, refit, lacking, ledger.revision, left_out, lists
        )
        goes_live = is_next and _advance(store, transaction, model, version, policy == "always")
        if is_next:
            store.models.note(
                transaction, model, teacher=contender.teacher_id, exhausted_revision=-1
            )
        if is_next and contender.ends_rollback:
            store.models.note(transaction, model, paused=False, left_out=())
        if goes_live and store.requests.count_open(model):
            queue.top_up(store, transaction, model, ledger)
    if is_next and not goes_live:
        reason = _to_promote("Promotion is manual. To serve it, promote it.")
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
    reason = appended(reason, comparison.figures) if comparison.figures else reason
    return TrainResult(version.version, goes_live, reason, refit.examples, reported_scores(refit))


def _to_promote(reason: str) -> str:
    return hinted(reason, "PUT /v1/models/{name}/aliases/live points `live` at it.")


def _verdict(
    store: Store,
    model: Model,
    state: LoopState,
    contender: Contender,
    policy: Policy,
    worse_at: Sequence[str],
) -> tuple[bool, str]:
    if policy == "never":
        return False, "It was trained not to go live."
    if removed := refits.removed_bases(model, contender.refit):
        return False, f"Its base {removed[0]} was removed while it was being trained."
    if policy == "always":
        return True, "It was trained to go live whatever its scores."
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
        way_out = _to_promote("To serve it all the same, promote it.")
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
    lists = refits.next_patterns(store, model, ledger)
    return _updated(store, transaction, model, ledger, last, lists)


def _updated(
    store: Store,
    transaction: Transaction,
    model: Model,
    ledger: Ledger,
    last: Version,
    lists: PatternLists,
) -> Version:
    """Go on from a version with these patterns, and with the labels and renames that it lacks."""
    if last.patterns and not (lists or store.versions.refit(model, last.refit).layers):
        lists = last.patterns  # They are all that it has.
    left_out = store.models.state(model).left_out
    lacking = [
        *refits.lacking_renamings(store, model, ledger, last),
        *refits.corrections(ledger, last.revision, left_out),
    ]
    if not lacking and lists == last.patterns:
        return last
    version = store.versions.add_corrections(
        transaction, model, last, lacking, ledger.revision, left_out, lists
    )
    _advance(store, transaction, model, version)
    return version


def set_patterns(
    store: Store, transaction: Transaction, model: Model, layer: str, new: StoredPatterns | None
) -> Version | None:
    """Give a layer a list of patterns, or none, and give the version that shows it at once."""

    def changed(lists: PatternLists) -> PatternLists:
        return lists | {layer: new} if new else {n: own for n, own in lists.items() if n != layer}

    store.versions.hold(transaction, model)
    state, last = store.models.state(model, transaction), refits.head(store, model)
    model = patterns.save(store, transaction, model, changed(model.patterns))
    learned = store.versions.refit(model, last.refit).layers if last else {}
    with store.corpora.open(model) as ledger:
        lists = patterns.in_present_names(
            ledger, changed(refits.next_patterns(store, model, ledger))
        )
        if not (lists or learned):
            if model.promotion == "auto":
                drop_live(store, transaction, model)
            return None
        if last:
            version = _updated(store, transaction, model, ledger, last, lists)
        else:
            version = _of_patterns_alone(store, transaction, model, lists)
        has_unlearned_labels = new and layer not in learned and ledger.labelled_words(layer).total
    if has_unlearned_labels and not state.paused and model.loop.refit_after != 0:
        store.jobs.ensure(transaction, "train", model)  # So that they win over the patterns.
    if version != last and model.promotion == "auto" and store.requests.count_open(model):
        queue.select_anew(store, transaction, model)
    return version


def _of_patterns_alone(
    store: Store, transaction: Transaction, model: Model, lists: PatternLists
) -> Version:
    given = {name: store.taggers.patterns(stored) for name, stored in lists.items()}
    tagger = replace(Tagger.fit([], model.settings, patterns=given), settings=model.settings)
    refit = structs.replace(store.versions.stage(tagger, "automatic", 0, {}), patterns=lists)
    version = store.versions.add_refit(transaction, model, refit, [], 0, patterns=lists)
    _advance(store, transaction, model, version)
    store.jobs.ensure(transaction, "learn", model)
    return version


def add_upload(
    store: Store,
    transaction: Transaction,
    model: Model,
    refit: Refit,
    *,
    live: bool,
    by_person: bool = True,
    earlier: Version | None = None,
) -> tuple[Version, bool]:
    """Add a version that no job here trained. Also tells whether it is live; the first may be.

    `earlier` is the version that has this refit already. It is used in place of a new one.
    """
    store.versions.hold(transaction, model)
    if earlier and (serving := store.versions.live(model)) and serving.refit == earlier.refit:
        return earlier, serving == earlier  # Going back to it would only drop the answers since.
    with store.corpora.open(model) as ledger:
        lists = refits.next_patterns(store, model, ledger) | refit.patterns
    version = earlier or store.versions.add_refit(
        transaction, model, refit, [], refit.revision, (), lists
    )
    if not live and refits.head(store, model) is not None:
        return version, False
    _adopt_patterns(store, transaction, model, refit)
    with store.corpora.open(model) as ledger:
        store.models.note(transaction, model, refit_revision=ledger.revision)
        if earlier or ledger.tag_history.renames or ledger.corrections_since(refit.revision):
            store.jobs.ensure(transaction, "learn", model)
    return version, _advance(store, transaction, model, version, live and by_person)


def _adopt_patterns(store: Store, transaction: Transaction, model: Model, refit: Refit) -> Model:
    """Make an uploaded file's patterns the model's, in each layer where none have come since."""
    newer = {
        name: stored
        for name, stored in refit.patterns.items()
        if name not in model.patterns or model.patterns[name].created < stored.created
    }
    return patterns.save(store, transaction, model, model.patterns | newer)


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
    refit = store.versions.refit(model, version.refit)
    if move == "promotion" and refit.origin == "upload" and version.version == version.refit:
        model = _adopt_patterns(store, transaction, model, refit)
    lacks_patterns = state.paused and blobs_of(version.patterns) != blobs_of(model.patterns)
    paused = move == "rollback" or bool(left_out) or lacks_patterns
    store.models.note(transaction, model, paused=paused, left=left, left_out=left_out)
    with store.corpora.open(model) as ledger:
        if renamings := refits.lacking_renamings(store, model, ledger, version):
            lacking = [*renamings, *refits.corrections(ledger, version.revision, left_out)]
            lists = patterns.in_present_names(ledger, version.patterns)
            version = store.versions.add_corrections(
                transaction, model, version, lacking, ledger.revision, left_out, lists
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


def _prune(store: Store, model: Model) -> None:
    if store.jobs.has_open(model, "tag") or store.jobs.has_open(model, "diff"):
        return  # Those name their versions; the next refit will tidy up.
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
        model = refits.set_bases(
            store, transaction, model, [self._base, *others], refit=needs_refit
        )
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
