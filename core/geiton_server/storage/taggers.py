"""Stored versions as taggers, cached in the process."""

import ctypes
import gc
import math
import os
import random
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from more_itertools import chunked
from msgspec import structs

from geiton.errors import ConflictError, NotFoundError, UnavailableError
from geiton.patterns import Patterns
from geiton.settings import BUILT_IN_LAYERS, Layer
from geiton.tagger import Tagger
from geiton_server.storage import keys
from geiton_server.storage import versions as amendments
from geiton_server.storage.blobs import Blobs
from geiton_server.storage.connection import OUTAGES, Connection
from geiton_server.storage.models import Model, Models, PatternLists, StoredPatterns
from geiton_server.storage.versions import LIVE, TagRenaming, Version, Versions, undone_renamings

# The taggers that a process keeps in memory, bounded by their bytes.


DEFAULT_BYTES = 1024**3
TIDY_SECONDS = 5.0
IDLE_SECONDS = 60.0
SPARE = -math.inf
"""When a refit counts as last used, if it is kept only in case it goes live."""

RefitId = tuple[str, int]
"""A model's id and a refit's number."""


@dataclass
class LoadedRefit:
    """A refit's tagger, and the last version that was built on it."""

    fitted: Tagger | None = None
    patterns: PatternLists = field(default_factory=dict)
    """Those that `fitted` has."""
    latest: tuple[Version, Tagger] | None = None
    nbytes: int = 0
    used_at: float = field(default_factory=time.monotonic)
    measured_at: float = -math.inf
    lock: threading.Lock = field(default_factory=threading.Lock)
    """Held while it loads, so that one model does not hold up the others."""

    def measure(self) -> None:
        # A version shares nearly all its arrays with its refit.
        taggers = [self.fitted, self.latest and self.latest[1]]
        self.nbytes = max((tagger.nbytes for tagger in taggers if tagger), default=0)
        self.measured_at = time.monotonic()


class TaggerCache:
    def __init__(
        self,
        max_bytes: int,
        max_refits: int,
        *,
        exists: Callable[[RefitId], bool],
        on_evict: Callable[[RefitId], None],
    ) -> None:
        self._max_bytes, self._max_refits = max_bytes, max_refits
        self._exists, self._on_evict = exists, on_evict
        self._loaded: dict[RefitId, LoadedRefit] = {}
        self._lock = threading.Lock()
        self._tidied_in: int | None = None
        self._has_garbage = False

    def __contains__(self, refit: RefitId) -> bool:
        return refit in self._loaded

    @property
    def nbytes(self) -> int:
        return sum(loaded.nbytes for loaded in list(self._loaded.values()))

    def has_room(self, *, evicting_spares: bool) -> bool:
        """Tell whether one more refit, as large as the largest here, would evict no other."""
        held = list(self._loaded.values())
        sizes = [each.nbytes for each in held if each.used_at != SPARE or not evicting_spares]
        fits = sum(sizes) + max(sizes, default=0) <= self._max_bytes
        return fits and len(sizes) < self._max_refits

    def slot(self, refit: RefitId) -> LoadedRefit:
        with self._lock:
            if self._tidied_in != os.getpid():  # A fork leaves threads behind.
                self._tidied_in = os.getpid()
                threading.Thread(
                    target=_tidy_forever, args=[weakref.ref(self)], daemon=True
                ).start()
            return self._loaded.setdefault(refit, LoadedRefit())

    def touch(self, refit: RefitId) -> None:
        if loaded := self._loaded.get(refit):
            loaded.used_at = time.monotonic()

    def set_aside(self, refit: RefitId) -> None:
        """Make a refit the first to be evicted, until it is used again."""
        if loaded := self._loaded.get(refit):
            loaded.used_at = SPARE

    def shrink(self, sparing: RefitId | None = None) -> None:
        """Evict refits until the rest fit. One always stays, however large."""
        with self._lock:
            while len(self._loaded) > 1 and (
                self.nbytes > self._max_bytes or len(self._loaded) > self._max_refits
            ):
                self._evict(self._victim(sparing))

    def tidy(self) -> None:
        """Drop removed refits, count what the taggers' own caches have grown to, and free."""
        for refit, loaded in list(self._loaded.items()):
            lately = time.monotonic() - IDLE_SECONDS
            if not self._exists(refit):
                with self._lock:
                    self._evict(refit)
            elif loaded.used_at > lately or loaded.measured_at < lately:
                loaded.measure()  # It holds requests up, so an idle one is measured seldom.
        loaded = LoadedRefit()  # Let go of the last one.
        self.shrink()
        if self._has_garbage:
            self._has_garbage = False
            _release_memory()

    def _victim(self, sparing: RefitId | None) -> RefitId:
        others = [refit for refit in self._loaded if refit != sparing]
        oldest = min(others, key=lambda refit: self._loaded[refit].used_at)
        is_idle = time.monotonic() - self._loaded[oldest].used_at > IDLE_SECONDS
        if is_idle or len(self._loaded) > self._max_refits:
            return oldest
        # With models used in turn, the least recently used is the one that is needed next.
        return random.choice(others)

    def _evict(self, refit: RefitId) -> None:
        self._loaded.pop(refit, None)
        self._on_evict(refit)
        self._has_garbage = True


def _tidy_forever(reference: weakref.ref[TaggerCache]) -> None:
    while True:
        time.sleep(TIDY_SECONDS)
        if (cache := reference()) is None:
            return
        with suppress(*OUTAGES):
            cache.tidy()
        del cache


def _release_memory() -> None:
    gc.collect()
    # glibc keeps freed memory for the process unless it is told otherwise.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


OUTAGE_PAUSE_SECONDS = 1.0
MAX_OTHER_VERSIONS = 16
"""How many versions that are not live stay ready to serve. Each holds its own amendments."""


@dataclass(frozen=True)
class Served:
    model: Model
    version: Version
    tagger: Tagger

    @property
    def refit_id(self) -> RefitId:
        return self.model.id, self.version.refit


Meanwhile = Callable[[Served], object] | None


def _with_room_for(tagger: Tagger, layer: Layer) -> Tagger:
    """Add a layer to the settings of a tagger that was fitted before its model had that layer."""
    settings = tagger.settings
    names = [each.name for each in settings.learned_layers]
    if layer.name in names:
        return tagger
    added = (*names, layer.name) if layer.name in BUILT_IN_LAYERS else (layer,)
    layers = tuple(dict.fromkeys([*settings.layers, *added]))
    return replace(tagger, settings=structs.replace(settings, layers=layers))


class Taggers:
    def __init__(
        self,
        connection: Connection,
        blobs: Blobs,
        models: Models,
        versions: Versions,
        cached: int,
        cached_bytes: int = DEFAULT_BYTES,
    ) -> None:
        self._connection, self._blobs = connection, blobs
        self._models, self._versions = models, versions
        self.cache = TaggerCache(
            cached_bytes, cached, exists=versions.has_refit, on_evict=self._forget
        )
        self.provide: Callable[[str], object] = lambda name: None
        """Is given the name of a model that is asked for and does not exist, and may make it."""
        self._last_served: dict[tuple[str, int | str], Served] = {}
        self._ask_again_at = 0.0
        self._lists = weakref.WeakValueDictionary[object, Patterns]()

    def serving(
        self, name: str, wanted: int | str | None = None, *, meanwhile: Meanwhile = None
    ) -> Served:
        """Give a model's version, live by default. While Redis is down, the last one seen.

        `meanwhile` may be given the last one seen, while Redis is asked whether it still serves.
        """
        served = self._current(name, LIVE if wanted is None else wanted, meanwhile)
        self.cache.touch(served.refit_id)
        return served

    def live(self, model: Model) -> Served | None:
        try:
            return self.serving(model.name)
        except ConflictError:
            return None

    def heads(self) -> dict[str, object]:
        """Give for each model a value that changes when it gets a version, or another goes live."""
        client = self._connection.client
        ids = client.hgetall(keys.MODEL_IDS)
        with client.pipeline(transaction=False) as reads:
            for own in (keys.ModelKeys(model_id.decode()) for model_id in ids.values()):
                reads.hget(own.aliases, LIVE).get(own.version_counter)
            numbers = chunked(reads.execute(), 2)
        return {name.decode(): (ids[name], *own) for name, own in zip(ids, numbers, strict=True)}

    def preload_live(self, name: str) -> Tagger | None:
        """Load a live version ahead of requests, unless it would push out another model's."""
        if (name, LIVE) in self._last_served or self.cache.has_room(evicting_spares=True):
            try:
                with suppress(ConflictError):
                    return self._current(name, LIVE, may_provide=False).tagger
            except NotFoundError:
                if self._models.exists(name):
                    raise
        return None

    def preload_next(self, name: str) -> Tagger | None:
        """Load a refit that waits to be promoted, if there is room to spare."""
        live = self._last_served.get((name, LIVE))
        if live is None or not self.cache.has_room(evicting_spares=False):
            return None
        newest = max(self._versions.refit_numbers(live.model), default=0)
        if newest <= live.version.refit or (live.model.id, newest) in self.cache:
            return None
        try:
            return self.load(live.model, self._versions.get(live.model, newest))
        finally:
            self.cache.set_aside((live.model.id, newest))

    def load(self, model: Model, version: Version) -> Tagger:
        loaded = self.cache.slot((model.id, version.refit))
        with loaded.lock:
            if loaded.fitted is None:
                refit = self._versions.refit(model, version.refit)
                data, loaded.patterns = self._blobs.read(refit.blob), refit.patterns
                loaded.fitted = Tagger.from_bytes(data, f"version {version.refit}")
                loaded.measure()
                self.cache.shrink(sparing=(model.id, version.refit))
            tagger, held, lists = loaded.fitted, 0, loaded.patterns
            if (last := loaded.latest) and version.extends(last[0]):
                tagger, held, lists = last[1], last[0].amendments, last[0].patterns
            is_behind = held < version.amendments
            if not is_behind and lists == version.patterns:
                return tagger
            lacking = self._versions.amendments(model, version, held) if is_behind else []
            if held and undone_renamings(lacking):
                # Tags that were merged cannot be told apart again, so start over.
                tagger, lists = loaded.fitted, loaded.patterns
                lacking = self._versions.amendments(model, version, 0)
            if lists != version.patterns:
                tagger = self.with_patterns(tagger, version.patterns)
            tagger = amendments.replay(tagger, lacking)
            if any(isinstance(amendment, TagRenaming) for amendment in lacking):
                tagger = self.with_patterns(tagger, version.patterns)  # A list may be newer.
            loaded.latest = version, tagger
            return tagger

    def patterns(self, stored: StoredPatterns) -> Patterns:
        """Give a list. While a tagger holds it, that is the same one, with its indexes built."""
        key = stored.blob.id, tuple(stored.names.items())
        if (found := self._lists.get(key)) is None:
            found = Patterns.from_bytes(self._blobs.read(stored.blob)).relabelled(stored.names)
            self._lists[key] = found
        return found

    def with_patterns(self, tagger: Tagger, lists: PatternLists) -> Tagger:
        """Give a tagger these patterns, and no others."""
        for name, stored in lists.items():
            if (patterns := self.patterns(stored)) != tagger.patterns.get(name):
                tagger = _with_room_for(tagger, stored.layer).with_patterns(patterns, name)
        for name in tagger.patterns.keys() - lists.keys():
            tagger = tagger.with_patterns(None, name)
        return tagger

    def file(self, model: Model, version: Version) -> bytes:
        """Give a version as a model file, the same whichever versions this process has served."""
        refit = self._versions.refit(model, version.refit)
        data = self._blobs.read(refit.blob)
        if version.is_stored(refit):
            return data
        tagger = self.with_patterns(Tagger.from_bytes(data), version.patterns)
        if version.amendments:
            tagger = amendments.replay(tagger, self._versions.amendments(model, version, 0))
        return self.with_patterns(tagger, version.patterns).to_bytes()  # A list may be newer.

    def _current(
        self, name: str, wanted: int | str, meanwhile: Meanwhile = None, *, may_provide: bool = True
    ) -> Served:
        known = self._last_served.get((name, wanted))
        if known and time.monotonic() < self._ask_again_at:
            return known
        try:
            if known and self._still_current(known, wanted, meanwhile):
                return known
            if known:  # If the new version needs room, it takes that of the old.
                self.cache.set_aside(known.refit_id)
            served = self._find(name, wanted, may_provide=may_provide)
            self.cache.touch(served.refit_id)
        except (ConflictError, NotFoundError):
            self._last_served.pop((name, wanted), None)  # Or an outage would bring it back.
            raise
        except OUTAGES:
            if known is None:
                raise
            # Spare the next requests the wait for a timeout.
            self._ask_again_at = time.monotonic() + OUTAGE_PAUSE_SECONDS
            return known
        others = [key for key in self._last_served.copy() if key[1] != LIVE]
        for key in others[:-MAX_OTHER_VERSIONS]:
            self._last_served.pop(key, None)
        self._last_served[name, wanted] = served
        if served.refit_id not in self.cache:  # It was evicted as we built on it.
            self._forget(served.refit_id)
        return served

    def _forget(self, refit: RefitId) -> None:
        for key, served in self._last_served.copy().items():
            if served.refit_id == refit:
                self._last_served.pop(key, None)

    def _still_current(self, known: Served, wanted: int | str, meanwhile: Meanwhile) -> bool:
        if isinstance(wanted, str):
            work = partial(meanwhile, known) if meanwhile else None
            number = self._connection.peek(known.model.keys.aliases, wanted, work)
            return number == b"%d" % known.version.version
        return bool(self._connection.client.zcount(known.model.keys.versions, wanted, wanted))

    def _find(self, name: str, wanted: int | str, *, may_provide: bool) -> Served:
        if may_provide and not self._models.exists(name):
            self.provide(name)
        for _ in range(3):
            model = self._models.get(name)
            before = self._versions.alias(model, wanted) if isinstance(wanted, str) else None
            try:
                version = self._versions.resolve(model, wanted)
                return Served(model, version, self.load(model, version))
            except NotFoundError:
                # The alias may have moved on, and its old version been removed, while we read.
                if before is None or self._versions.alias(model, str(wanted)) == before:
                    raise
        raise UnavailableError(f"The versions of {name!r} are changing too fast. Try again.")
