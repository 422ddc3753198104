"""Keeps an API process's models loaded and warm, and knows when it is ready.

A new version is then loaded before anyone waits for it, and when Redis goes down every process can
go on tagging, not only those that happened to get requests.
"""

import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress

from geiton import formats
from geiton.errors import GeitonError
from geiton.tagger import Tagger
from geiton_server.storage.connection import OUTAGES
from geiton_server.storage.store import Store
from geiton_service.http.access import Gate
from geiton_worker.config import log

PAUSE_SECONDS = 0.25
RETRY_SECONDS = 30.0
"""How often a model that failed to load, or found no room, is tried again."""
PATIENCE_SECONDS = 300.0
"""How long one model may keep a process from being ready. Its load then goes on beside the rest."""
PATIENCE_ONCE_WARM_SECONDS = 5.0

SENTENCE = "Η Άννα πήγε στην Πάτρα, σε 2,5 ώρες."
TEXT = (
    f"{SENTENCE} Dr. O'Neil didn't say: \"See example.org/a (3rd ed.)!\" Ο κ. Ξζώφτης τό 'πε;\n\n"
    "Well-known re-\nsults, 12/03/2020… ΝΑΙ. Она пришла. 東京へ行く。\n"
)
"""Words that are known and unknown, in several scripts, so that tagging takes each of its paths."""


def warm_up(tagger: Tagger) -> None:
    """Load or compile the kernels of every layer, and build the tables that wait for first use."""
    for text in (SENTENCE, TEXT * 4):
        document = tagger.annotate(text)
        tagger.tag([word.form for word in sentence.words] for sentence in document.sentences)
        "".join(formats.write([document], "conllu"))
    # Neighbours, answers and a sentence that the model has learned all need its sentences decoded.
    tagger.tag([SENTENCE.split()], neighbors=1)
    tagger.holds([SENTENCE.split()])


class Warmer:
    def __init__(self, store: Store, gate: Gate) -> None:
        self._taggers, self._gate = store.taggers, gate
        self.is_warm = False
        """Whether each live model that fits in the cache has been loaded, or has failed to.

        It stays true. Every replica meets a later version, a damaged one or an outage at the same
        moment, and none of those may take them all out of service.
        """
        self.others_are_warm: Callable[[], bool] = lambda: True
        """Tells of the other processes that take this one's connections."""
        self._heads: dict[str, object] = {}
        self._retry_at = 0.0
        self._loads: dict[str, threading.Thread] = {}
        self._faults: dict[str, str] = {}
        self._warmed = weakref.WeakSet[Tagger]()

    @property
    def is_ready(self) -> bool:
        return self.is_warm and self.others_are_warm()

    def start(self, on_warm: Callable[[], None]) -> None:
        """Call it in each process that serves, after any fork."""
        threading.Thread(target=self._run, args=[on_warm], daemon=True).start()

    def refresh(self, on_warm: Callable[[], None] = lambda: None) -> None:
        """Bring the tokens and the models up to date. It raises if Redis is down."""
        self._gate.recheck_tokens()
        heads = self._taggers.heads()
        if time.monotonic() >= self._retry_at:
            self._heads, self._retry_at = {}, time.monotonic() + RETRY_SECONDS
        changed = [name for name in sorted(heads) if heads[name] != self._heads.get(name)]
        done = [name for name in changed if self._load(name, self._taggers.preload_live)]
        self._heads |= {name: heads[name] for name in done}
        if len(done) < len(changed):
            return
        if not self.is_warm:
            self.is_warm = True
            on_warm()
        for name in changed:
            self._load(name, self._taggers.preload_next)

    def _run(self, on_warm: Callable[[], None]) -> None:
        while True:
            try:
                with suppress(*OUTAGES):
                    self.refresh(on_warm)
            except Exception:
                log.exception("warming failed")
                time.sleep(RETRY_SECONDS)
            time.sleep(PAUSE_SECONDS)

    def _load(self, name: str, preload: Callable[[str], Tagger | None]) -> bool:
        """Warm a model on a thread of its own. False if Redis was lost on the way."""
        lost = threading.Event()

        def load() -> None:
            try:
                if (tagger := preload(name)) is not None and tagger not in self._warmed:
                    warm_up(tagger)
                    self._warmed.add(tagger)
            except OUTAGES:
                lost.set()
            except Exception as error:
                self._report(name, error)

        self._loads = {other: thread for other, thread in self._loads.items() if thread.is_alive()}
        if name not in self._loads:
            thread = self._loads[name] = threading.Thread(target=load, daemon=True)
            thread.start()
            thread.join(PATIENCE_ONCE_WARM_SECONDS if self.is_warm else PATIENCE_SECONDS)
            if thread.is_alive():
                log.warning("model is slow to load", model=name)
        return not lost.is_set()

    def _report(self, name: str, error: Exception) -> None:
        """Log a fault once. A request for the model is told of it each time."""
        if self._faults.get(name) != str(error):
            self._faults[name] = str(error)
            trace = None if isinstance(error, GeitonError) else error
            log.error("model does not load", model=name, error=str(error), exc_info=trace)
