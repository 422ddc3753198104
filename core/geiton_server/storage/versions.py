"""Immutable, numbered versions, and the aliases that name them.

A refit stores a whole model file. The versions that answers make share it: each is the refit
plus some of its list of amendments, with the patterns that it names.
"""

import hashlib
import zlib
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Literal

import msgspec
from msgspec import Struct, field, structs

from geiton.active.stopping import Metric
from geiton.document import Sentence
from geiton.errors import ConflictError, NotFoundError, hinted
from geiton.settings import Settings
from geiton.tagger import Tagger
from geiton_server.corpus.changes import now
from geiton_server.storage import keys
from geiton_server.storage.blobs import Blob, Blobs
from geiton_server.storage.connection import Connection, Transaction
from geiton_server.storage.models import Model, Models, PatternLists, Ranges, blobs_of, check_name
from geiton_server.storage.webhooks import announce

# What the versions of a refit add to it: corrected sentences and renamed tags, in order.


class TagRenaming(Struct, frozen=True, omit_defaults=True):
    """New names for tags, from the corpus change of this number; or that change's undoing."""

    change: int
    layer: str
    names: dict[str, str]
    undone: bool = False


Amendment = Sequence[Sentence] | TagRenaming
"""A sentence with its repeats, as they are now labelled, or a renaming."""

_decoder = msgspec.json.Decoder(list[Sentence] | TagRenaming)


def pack(amendment: Amendment) -> bytes:
    if not isinstance(amendment, TagRenaming):
        amendment = [sentence.bare() for sentence in amendment]
    return zlib.compress(msgspec.json.encode(amendment))


def unpack(item: bytes) -> Amendment:
    amendment: Amendment = _decoder.decode(zlib.decompress(item))
    return amendment


def within(index: int, ranges: Ranges) -> bool:
    return any(start <= index < end for start, end in ranges)


def undone_renamings(amendments: Iterable[Amendment]) -> set[int]:
    return {a.change for a in amendments if isinstance(a, TagRenaming) and a.undone}


def replay(tagger: Tagger, amendments: Sequence[Amendment]) -> Tagger:
    """Apply amendments in as few steps as their order allows."""
    undone = undone_renamings(amendments)
    latest: dict[str, Sequence[Sentence]] = {}
    for amendment in amendments:
        if not isinstance(amendment, TagRenaming):
            latest[amendment[0].key] = amendment
        elif amendment.change not in undone:
            tagger = _amended(tagger, latest.values()).renamed(amendment.names, amendment.layer)
            latest = {}
    return _amended(tagger, latest.values())


def _amended(tagger: Tagger, groups: Iterable[Sequence[Sentence]]) -> Tagger:
    return tagger.amend([sentence for group in groups for sentence in group])


# Refits, versions and aliases


LIVE = "live"
Origin = Literal["train", "automatic", "upload"]


class Scores(Struct, frozen=True, kw_only=True):
    """A refit's scores in one layer, from 0 to 1; null where there was nothing to measure."""

    dev: float | None = None
    held_out: float | None = None
    """On training sentences that were set aside at first, for want of dev sentences."""
    test: float | None = None
    metric: Metric = "accuracy"
    """What those three measure: the accuracy of whole tags, span F1, or LAS for syntax."""
    dev_seen: int = 0
    test_seen: int = 0
    """The sentences that it had learned from, which `dev` and `test` leave out."""


class FittedLayer(Struct, frozen=True, kw_only=True):
    """One layer of a refit."""

    tags: tuple[str, ...] = ()
    examples: int = 0
    """The labelled words that it learned from, a base's included."""
    has_encoder: bool = False
    """False for a layer that follows another, and costs next to nothing to fit."""
    digest: str | None
    """A hash of those labels and the settings. None if they were not this corpus's."""
    scores: Scores


class Refit(Struct, frozen=True, kw_only=True):
    """A trained encoder and its memory, with all that the versions built on it share."""

    origin: Origin
    settings: Settings
    revision: int
    """The corpus revision that it was trained on."""
    renames: tuple[int, ...] = ()
    """The corpus's renames, by change number, that stood then."""
    examples: int
    """The user's labelled words."""
    base_examples: int = 0
    bases: tuple[str, ...] = ()
    """The names of the model's bases that it learned from."""
    upload: Blob | None = None
    """The uploaded model file that it is, or builds on. Its own refits take that as a base."""
    layers: dict[str, FittedLayer]
    """Those that it has learned. One that only has patterns is not among them."""
    patterns: PatternLists = {}
    """Those that its file holds."""
    blob: Blob
    checksum: str
    """The SHA-256 of `blob`."""

    @property
    def main(self) -> FittedLayer:
        """The main layer, or an empty one if it lacks that."""
        return self.layers.get(self.settings.task) or FittedLayer(digest="", scores=Scores())

    @property
    def blobs(self) -> set[Blob]:
        return {self.blob, self.upload or self.blob}


class Version(Struct, frozen=True, kw_only=True):
    version: int
    refit: int
    """The number of the version that brought this one's encoder."""
    revision: int
    """The corpus revision up to which it holds people's labels."""
    left_out: Ranges = ()
    """The revisions before that whose labels it lacks, because a rollback went back past them."""
    amendments: int = 0
    """It has the first so many of its refit's amendments, but for those `skipped`."""
    skipped: Ranges = ()
    patterns: PatternLists = {}
    """They take the place of any in its refit's file."""
    changes_patterns: bool = False
    created: datetime = field(default_factory=now)

    def is_stored(self, refit: Refit) -> bool:
        """Tell whether its file is its refit's. Any other is built when it is asked for."""
        return not self.amendments and self.patterns == refit.patterns

    def extends(self, other: "Version") -> bool:
        """Tell whether it is another version of its refit, with any further amendments."""
        is_later = other.amendments <= self.amendments and other.skipped == self.skipped
        # A layer that patterns have just brought must be given the earlier amendments too.
        return is_later and self.patterns.keys() <= other.patterns.keys()


class Versions:
    def __init__(self, connection: Connection, blobs: Blobs, models: Models) -> None:
        self._client, self._blobs, self._models = connection.client, blobs, models

    def hold(self, transaction: Transaction, model: Model) -> None:
        """Make the transaction depend on the model's versions and aliases staying as they are."""
        transaction.watch(model.keys.aliases, model.keys.versions)

    def aliases(self, model: Model) -> dict[str, int]:
        stored = self._client.hgetall(model.keys.aliases)
        return {alias.decode(): int(number) for alias, number in sorted(stored.items())}

    def alias(self, model: Model, alias: str) -> int | None:
        number = self._client.hget(model.keys.aliases, alias)
        return None if number is None else int(number)

    def live(self, model: Model) -> Version | None:
        number = self.alias(model, LIVE)
        return None if number is None else self.get(model, number)

    def live_refit(self, model: Model) -> Refit | None:
        with suppress(NotFoundError):  # It may be replaced and removed as we read.
            if live := self.live(model):
                return self.refit(model, live.refit)
        return None

    def get(self, model: Model, number: int) -> Version:
        found = self._client.zrangebyscore(model.keys.versions, number, number)
        if not found:
            latest = self._client.zrange(model.keys.versions, -1, -1, withscores=True)
            hint = f"its latest is {latest[0][1]:.0f}" if latest else "it has none yet"
            raise NotFoundError(f"Model {model.name!r} has no version {number}; {hint}.")
        return msgspec.json.decode(found[0], type=Version)

    def resolve(self, model: Model, wanted: int | str | None) -> Version:
        """Find a version by number or alias; None means the live one."""
        if isinstance(wanted, int):
            return self.get(model, wanted)
        number = self.alias(model, wanted or LIVE)
        if number is not None:
            return self.get(model, number)
        if wanted in (None, LIVE):
            advice = hinted(
                "Add a labelled corpus and train it, or answer some requests.",
                "A `train` job trains it.",
            )
            if self._client.exists(model.keys.versions):
                advice = hinted("Promote one of its versions.", "`geiton versions promote` does.")
            raise ConflictError(f"Model {model.name!r} has no live version yet. {advice}")
        known = ", ".join(self.aliases(model)) or "none"
        raise NotFoundError(f"Model {model.name!r} has no alias {wanted!r}; it has: {known}.")

    def after(self, model: Model, number: int, limit: int) -> list[Version]:
        found = self._client.zrangebyscore(model.keys.versions, f"({number}", "+inf", 0, limit)
        return [msgspec.json.decode(item, type=Version) for item in found]

    def refit_numbers(self, model: Model) -> list[int]:
        return sorted(map(int, self._client.hkeys(model.keys.refits)))

    def refit(self, model: Model, number: int) -> Refit:
        stored = self._client.hget(model.keys.refits, number)
        if stored is None:
            raise NotFoundError(f"Version {number} of model {model.name!r} has been removed.")
        return msgspec.json.decode(stored, type=Refit)

    def with_file(self, model: Model, checksum: str) -> Version | None:
        """Find the newest version that was pushed as this file, or is downloaded as it."""
        for number, refit in reversed(self._refits(model).items()):
            if refit.checksum == checksum:
                with suppress(NotFoundError):  # It may be removed as we read.
                    version = self.get(model, number)
                    if refit.origin == "upload" or version.is_stored(refit):
                        return version
        return None

    def has_refit(self, refit: tuple[str, int]) -> bool:
        model_id, number = refit
        return bool(self._client.hexists(keys.ModelKeys(model_id).refits, number))

    def amendments(self, model: Model, version: Version, first: int) -> list[Amendment]:
        """Give a version's amendments from `first` on."""
        key = model.keys.amendments(version.refit)
        items = self._client.lrange(key, first, version.amendments - 1)
        if len(items) < version.amendments - first:
            raise NotFoundError(f"Version {version.version} of {model.name!r} has been removed.")
        return [
            unpack(item)
            for index, item in enumerate(items, first)
            if index < version.amendments and not within(index, version.skipped)
        ]

    def stage(
        self,
        tagger: Tagger,
        origin: Origin,
        revision: int,
        layers: dict[str, FittedLayer],
        file: bytes | None = None,
    ) -> Refit:
        """Write a tagger aside, where no reader sees it until `add_refit` commits."""
        data = file or tagger.to_bytes()
        return Refit(
            origin=origin,
            settings=tagger.settings,
            revision=revision,
            examples=tagger.examples,
            base_examples=tagger.base_examples,
            layers=layers,
            blob=self._blobs.stage(data),
            checksum=hashlib.sha256(data).hexdigest(),
        )

    def add_refit(
        self,
        transaction: Transaction,
        model: Model,
        refit: Refit,
        corrections: Sequence[Amendment],
        revision: int,
        left_out: Ranges = (),
        patterns: PatternLists | None = None,
    ) -> Version:
        """Publish a refit whose blob is staged, with the corrections made since it began."""
        transaction.watch(model.keys.refits)
        number = self._next_number(transaction, model)
        others = self._refits(model).values()
        same = next((r for r in others if r.checksum == refit.checksum), None)
        if same is not None:
            self._blobs.delete(transaction, refit.blob)
            upload = same.blob if refit.upload == refit.blob else refit.upload
            refit = structs.replace(refit, blob=same.blob, upload=upload)
        for blob in refit.blobs.difference(*(other.blobs for other in others)):
            self._blobs.keep(transaction, blob)
            transaction.write.sadd(model.keys.blobs, blob.id)
        transaction.write.hset(model.keys.refits, number, msgspec.json.encode(refit))
        self._keep_lists(transaction, model, patterns := patterns or {})
        version = Version(
            version=number, refit=number, revision=revision, left_out=left_out, patterns=patterns
        )
        return self._add(transaction, model, version, corrections)

    def add_corrections(
        self,
        transaction: Transaction,
        model: Model,
        base: Version,
        corrections: Sequence[Amendment],
        revision: int,
        left_out: Ranges,
        patterns: PatternLists | None = None,
    ) -> Version:
        """Publish a version that is `base` with these further corrections, and any other lists."""
        patterns = base.patterns if patterns is None else patterns
        version = structs.replace(
            base,
            version=self._next_number(transaction, model),
            revision=revision,
            left_out=left_out,
            patterns=patterns,
            changes_patterns=blobs_of(patterns) != blobs_of(base.patterns),
            created=now(),
        )
        return self._add(transaction, model, version, corrections)

    def swap_lists(self, transaction: Transaction, model: Model, lists: PatternLists) -> None:
        """Keep a model's new lists of patterns, and delete those that nothing will use."""
        self._keep_lists(transaction, model, lists)
        self._drop_lists(transaction, model, blobs_of(model.patterns) - blobs_of(lists))

    def point(self, transaction: Transaction, model: Model, alias: str, version: Version) -> None:
        check_name("an alias", alias)
        if alias.isdigit():
            raise ConflictError(
                f"The alias {alias!r} would read as a version number. Add a letter."
            )
        transaction.write.hset(model.keys.aliases, alias, version.version)
        if alias == LIVE:
            data = {"version": version.version, "refit": version.refit}
            announce(transaction, "version.live", model.name, data)

    def drop_live(self, transaction: Transaction, model: Model) -> None:
        transaction.write.hdel(model.keys.aliases, LIVE)
        announce(transaction, "version.live", model.name, {"version": None, "refit": None})

    def drop_alias(self, transaction: Transaction, model: Model, alias: str) -> None:
        if alias == LIVE:
            raise ConflictError("The alias 'live' cannot be removed. Point it at another version.")
        transaction.watch(model.keys.aliases)
        self.resolve(model, alias)
        transaction.write.hdel(model.keys.aliases, alias)

    def remove(self, transaction: Transaction, model: Model, number: int) -> list[int]:
        """Remove a version; a refit goes with all the versions built on it."""
        self.hold(transaction, model)
        version = self.get(model, number)
        for alias, named in self._aliased(model).items():
            if number in (named.version, named.refit):
                raise ConflictError(
                    f"Version {number} is needed by the alias {alias!r}. Move the alias first."
                )
        if version.refit == number:
            return self._remove_refits(transaction, model, {number})
        transaction.write.zremrangebyscore(model.keys.versions, number, number)
        self._release_lists(transaction, model, [version])
        return [number]

    def prune(
        self,
        transaction: Transaction,
        model: Model,
        keep: int,
        origin: Origin | None = None,
    ) -> list[int]:
        """Remove all but the newest `keep` refits (of one origin, if given) and those in use."""
        self.hold(transaction, model)
        numbers = [n for n, refit in self._refits(model).items() if origin in (None, refit.origin)]
        in_use = {version.refit for version in self._aliased(model).values()}
        old = set(numbers[: max(len(numbers) - keep, 0)]) - in_use
        return self._remove_refits(transaction, model, old) if old else []

    def _refits(self, model: Model) -> dict[int, Refit]:
        stored = {int(n): item for n, item in self._client.hgetall(model.keys.refits).items()}
        return {n: msgspec.json.decode(stored[n], type=Refit) for n in sorted(stored)}

    def _aliased(self, model: Model) -> dict[str, Version]:
        return {alias: self.get(model, number) for alias, number in self.aliases(model).items()}

    def _remove_refits(
        self, transaction: Transaction, model: Model, numbers: Collection[int]
    ) -> list[int]:
        refits = self._refits(model)
        shared = {
            b for number, refit in refits.items() if number not in numbers for b in refit.blobs
        }
        for number in numbers:
            transaction.write.hdel(model.keys.refits, number)
            transaction.write.unlink(model.keys.amendments(number))
            for blob in refits[number].blobs - shared:
                self._blobs.delete(transaction, blob)
                transaction.write.srem(model.keys.blobs, blob.id)
        stored = self._client.zrangebyscore(model.keys.versions, min(numbers), "+inf")
        versions = {item: msgspec.json.decode(item, type=Version) for item in stored}
        leaving = {item: v for item, v in versions.items() if v.refit in numbers}
        transaction.write.zrem(model.keys.versions, *leaving)
        self._release_lists(transaction, model, leaving.values())
        return [version.version for version in leaving.values()]

    def _keep_lists(self, transaction: Transaction, model: Model, lists: PatternLists) -> None:
        for blob in blobs_of(lists) - blobs_of(model.patterns):
            if not self._client.sismember(model.keys.blobs, blob.id):
                self._blobs.keep(transaction, blob)
                self._models.adopt(transaction, model, blob)

    def _release_lists(
        self, transaction: Transaction, model: Model, leaving: Collection[Version]
    ) -> None:
        if blobs := blobs_of(*(version.patterns for version in leaving)):
            blobs -= blobs_of(self._models.hold(transaction, model).patterns)
            self._drop_lists(transaction, model, blobs, {version.version for version in leaving})

    def _drop_lists(
        self,
        transaction: Transaction,
        model: Model,
        blobs: set[Blob],
        leaving: Collection[int] = (),
    ) -> None:
        """Delete those of these lists that no version uses, but for those that are leaving."""
        self.hold(transaction, model)
        staying = (v for v in self.after(model, 0, -1) if v.version not in leaving) if blobs else ()
        for blob in blobs - blobs_of(*(version.patterns for version in staying)):
            self._models.drop_blob(transaction, model, blob)

    def _next_number(self, transaction: Transaction, model: Model) -> int:
        counter = model.keys.version_counter
        number = int(transaction.watch(counter).get(counter) or 0) + 1
        transaction.write.set(counter, number)
        return number

    def _add(
        self,
        transaction: Transaction,
        model: Model,
        version: Version,
        corrections: Sequence[Amendment],
    ) -> Version:
        key = model.keys.amendments(version.refit)
        stored, skipped = transaction.watch(key).llen(key), version.skipped
        if version.amendments < stored:  # Those are of versions that it does not follow from.
            skipped = (*skipped, (version.amendments, stored))
        if corrections:
            transaction.write.rpush(key, *map(pack, corrections))
        version = structs.replace(version, amendments=stored + len(corrections), skipped=skipped)
        transaction.write.zadd(model.keys.versions, {msgspec.json.encode(version): version.version})
        return version


# Each model's learning curve: a point for every refit, kept after the refit is removed.


class Measurement(Struct, frozen=True, kw_only=True):
    """How good a refit was, and how far it agreed with the one before on unlabelled words."""

    version: int
    labelled: int
    accuracy: float | None
    """On the dev sentences; null without any. For entities, it is the span F1."""
    held_out: float | None
    """On training sentences set aside. Selection picks hard words, so this runs low."""
    agreement: float | None
    metric: Metric = "accuracy"
    seen: int = 0
    """The dev sentences that it had learned from, which `accuracy` leaves out."""


class Curves:
    def __init__(self, connection: Connection) -> None:
        self._client = connection.client

    def get(self, model: Model) -> list[Measurement]:
        stored = self._client.lrange(model.keys.curve, 0, -1)
        return [msgspec.json.decode(item, type=Measurement) for item in stored]

    def extend(self, transaction: Transaction, model: Model, point: Measurement) -> None:
        transaction.write.rpush(model.keys.curve, msgspec.json.encode(point))
