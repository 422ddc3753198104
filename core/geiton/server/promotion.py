"""What is live. Every move of that alias is decided here: after answers, a refit or an upload,
and when a person promotes or rolls back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from geiton.corpus import Sentence
from geiton.server import scoring
from geiton.server.annotation import asking
from geiton.server.annotation.questions import standing_renames
from geiton.server.ledger.state import Ledger
from geiton.server.storage.amendments import Amendment, TagRenaming, undone_renamings
from geiton.server.storage.connection import Transaction
from geiton.server.storage.curves import Measurement
from geiton.server.storage.models import Model
from geiton.server.storage.store import Store
from geiton.server.storage.versions import LIVE, Refit, Scores, Version
from geiton.tagger import Tagger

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
    scores: Scores


def objection(
    store: Store, model: Model, tagger: Tagger, scores: Scores, dev: Sequence[Sentence]
) -> str | None:
    """Say why a new tagger is clearly worse than the live one, if it is."""
    live = store.taggers.live(model)
    if live is None:
        return None
    if scores.dev is not None:
        return scoring.objection_on_dev(tagger, live.tagger.for_corpus(), dev)
    return scoring.objection_without_dev(scores, store.versions.refit(model, live.version.refit))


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
                asking.top_up(store, transaction, model, ledger)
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
        accuracy=refit.scores.dev,
        held_out=refit.scores.held_out,
        agreement=contender.agreement,
        metric=refit.scores.metric,
    )
    store.curves.extend(transaction, model, point)
    if is_automatic:
        # Pruning must see the alias where this transaction leaves it.
        transaction.afterwards.append(lambda: _prune(store, model))
    return TrainResult(version.version, goes_live, reason, refit.examples, refit.scores)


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
        if ledger.labels_since(refit.revision) or ledger.renames:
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
        TagRenaming(number, names, undone=number not in standing)
        for number, names, _ in ledger.renames
        if (number in standing and number not in done and number not in refit.renames)
        or (number not in standing and number in done - undone)
    ]


def _prune(store: Store, model: Model) -> None:
    if store.jobs.has_open(model, "tag"):
        return  # That job's parts name a version; the next refit will tidy up.
    keep = model.loop.keep_refits
    store.transact(lambda t: store.versions.prune(t, model, keep, "automatic"))
