"""The taggers that a process keeps in memory, bounded by their bytes."""

import ctypes
import gc
import os
import random
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from geiton.server.storage.connection import OUTAGES
from geiton.server.storage.versions import Version
from geiton.tagger import Tagger

DEFAULT_BYTES = 1024**3
TIDY_SECONDS = 5.0
IDLE_SECONDS = 60.0

RefitId = tuple[str, int]
"""A model's id and a refit's number."""


@dataclass
class LoadedRefit:
    """A refit's tagger, and the last version that was built on it."""

    fitted: Tagger | None = None
    latest: tuple[Version, Tagger] | None = None
    nbytes: int = 0
    used_at: float = field(default_factory=time.monotonic)
    lock: threading.Lock = field(default_factory=threading.Lock)
    """Held while it loads, so that one model does not hold up the others."""

    def measure(self) -> None:
        # A version shares nearly all its arrays with its refit.
        taggers = [self.fitted, self.latest and self.latest[1]]
        self.nbytes = max((tagger.nbytes for tagger in taggers if tagger), default=0)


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

    def has_room(self) -> bool:
        """Tell whether one more refit, as large as the largest here, would evict none."""
        sizes = [loaded.nbytes for loaded in list(self._loaded.values())]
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
            if self._exists(refit):
                loaded.measure()
            else:
                with self._lock:
                    self._evict(refit)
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
