"""Stored versions as taggers, cached in the process."""

import threading
import time
from dataclasses import dataclass, field

from geiton.errors import ConflictError, NotFoundError, UnavailableError
from geiton.server.storage.blobs import Blobs
from geiton.server.storage.cache import Slots
from geiton.server.storage.connection import OUTAGES, Connection
from geiton.server.storage.models import Model, Models
from geiton.server.storage.versions import LIVE, Version, Versions
from geiton.tagger import Tagger

OUTAGE_PAUSE_SECONDS = 1.0


@dataclass(frozen=True)
class Served:
    model: Model
    version: Version
    tagger: Tagger


@dataclass
class _Family:
    """A refit's tagger, and the last version that was built on it."""

    base: Tagger | None = None
    latest: tuple[Version, Tagger] | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)


@dataclass
class _Name:
    """What a model's name and a version or alias last stood for."""

    served: Served | None = None


class Taggers:
    def __init__(
        self, connection: Connection, blobs: Blobs, models: Models, versions: Versions, cached: int
    ) -> None:
        self._connection, self._blobs = connection, blobs
        self._models, self._versions = models, versions
        self._families = Slots(cached, _Family)
        self._names = Slots(cached, _Name)
        self._room = cached
        self._ask_again_at = 0.0

    def serving(self, name: str, wanted: int | str | None = None) -> Served:
        """Give a model's version, live by default. While Redis is down, the last one seen."""
        wanted = LIVE if wanted is None else wanted
        last = self._names.peek((name, wanted))
        known = last.served if last else None
        if known and time.monotonic() < self._ask_again_at:
            return known
        try:
            if known and self._still_current(known, wanted):
                return known
            served = self._find(name, wanted)
        except OUTAGES:
            if known is None:
                raise
            # Spare the next requests the wait for a timeout.
            self._ask_again_at = time.monotonic() + OUTAGE_PAUSE_SECONDS
            return known
        self._names.get((name, wanted)).served = served
        return served

    def live(self, model: Model) -> Served | None:
        try:
            return self.serving(model.name)
        except ConflictError:
            return None

    def worth_loading(self, names: list[str]) -> list[str]:
        """Choose the models to load ahead of requests: all if they fit, else none."""
        return names if len(names) <= self._room else []

    def load(self, model: Model, version: Version) -> Tagger:
        family = self._families.get((model.id, version.refit))
        with family.lock:
            if family.base is None:
                data = self._blobs.read(self._versions.refit(model, version.refit).blob)
                family.base = Tagger.from_bytes(data, f"version {version.refit}")
            tagger, held = family.base, 0
            if family.latest and family.latest[0].amendments <= version.amendments:
                tagger, held = family.latest[1], family.latest[0].amendments
            if held < version.amendments:
                tagger = tagger.amend(self._versions.amendments(model, version, held))
                family.latest = version, tagger
            return tagger

    def file(self, model: Model, version: Version) -> bytes:
        """Give a version as a model file."""
        if version.amendments:
            return self.load(model, version).to_bytes()
        return self._blobs.read(self._versions.refit(model, version.refit).blob)

    def _still_current(self, known: Served, wanted: int | str) -> bool:
        if isinstance(wanted, str):
            number = self._connection.peek(known.model.keys.aliases, wanted)
            return number == b"%d" % known.version.version
        return bool(self._connection.client.zcount(known.model.keys.versions, wanted, wanted))

    def _find(self, name: str, wanted: int | str) -> Served:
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
