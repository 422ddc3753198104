"""Picks the doubtful sentences of live traffic, for a `collect` job to put in the pool.

A request only leaves its sentences in a buffer. A thread reads the model's setting afterwards, so
a change holds at once in every process, and no request waits for Redis or fails with it.
"""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from more_itertools import constrained_batches
from numpy.typing import NDArray
from prometheus_client import Counter, Metric
from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector

from geiton.document import Sentence, Span
from geiton.errors import LimitError, NotFoundError
from geiton.results import Analysis
from geiton_server.corpus import collecting
from geiton_server.storage.collections import MAX_WAITING
from geiton_server.storage.connection import OUTAGES, Transaction
from geiton_server.storage.models import Model
from geiton_server.storage.store import Store
from geiton_service.http import monitoring
from geiton_worker.config import log

PAUSE_SECONDS = 1.0
MAX_BUFFERED_CHARACTERS = 2_000_000
REQUEST_CHARACTERS = 200
"""What a request counts as beside its text, so that many tiny ones are limited too."""

DOUBTFUL_SENTENCES = Counter(
    "geiton_doubtful_sentences",
    "Sentences of live traffic below a model's `collect` setting, by what became of them.",
    ["model", "outcome"],
    registry=monitoring.REGISTRY,
)


class _Tagged(NamedTuple):
    """One request's sentences, without any labels, comments or metadata that they came with."""

    at: float
    sentences: list[tuple[tuple[str, ...], str, tuple[Span, ...]]]
    offsets: NDArray[np.int64]
    probabilities: NDArray[np.float32]
    foreign: list[bool]

    def doubtful(self, below: float) -> Iterator[tuple[float, Sentence, bool]]:
        """Give sentences with their least confidence, and whether they are foreign."""
        numbers = np.flatnonzero(np.diff(self.offsets))
        least = np.minimum.reduceat(self.probabilities[:, 0], self.offsets[numbers])
        for number, confidence in zip(numbers[least < below], least[least < below], strict=True):
            forms, text, spans = self.sentences[number]
            yield float(confidence), Sentence(forms, (), text, spans), self.foreign[number]


class TrafficBuffer:
    """A process's traffic of the last second. What does not fit, or meets an outage, is lost."""

    def __init__(self) -> None:
        self._lock, self._flushing = threading.Lock(), threading.Lock()
        self._waiting: dict[tuple[Store, str], tuple[Model, list[_Tagged]]] = {}
        self._characters = 0
        self._below: dict[str, float] = {}
        """The last setting that was read of each model that collects, to count what is lost."""
        self._started_in: int | None = None

    def add(self, store: Store, model: Model, analysis: Analysis) -> None:
        sentences = [(each.forms, each.text, each.spans) for each in analysis.sentences]
        size = REQUEST_CHARACTERS + sum([len(text) for _, text, _ in sentences])
        found, at = analysis.leading, time.monotonic()
        tagged = _Tagged(at, sentences, found.offsets, found.probabilities, analysis.foreign)
        with self._lock:
            if self._started_in != os.getpid():  # A fork leaves threads behind.
                with suppress(RuntimeError):  # With no thread to spare, a later request tries.
                    threading.Thread(target=self._flush_forever, daemon=True).start()
                    self._started_in = os.getpid()
            if self._characters + size <= MAX_BUFFERED_CHARACTERS:
                self._characters += size
                self._waiting.setdefault((store, model.id), (model, []))[1].append(tagged)
                return
        self._count_lost(model, [tagged])

    def flush(self) -> None:
        with self._flushing:
            with self._lock:
                waiting, self._waiting, self._characters = self._waiting, {}, 0
            for (store, _), (model, traffic) in waiting.items():
                try:
                    self._hand_over(store, model, traffic)
                except NotFoundError:
                    self._below.pop(model.id, None)
                except Exception as error:
                    self._count_lost(model, traffic)
                    if not isinstance(error, OUTAGES):
                        log.exception("collecting failed", model=model.name)

    def _flush_forever(self) -> None:
        while True:
            time.sleep(PAUSE_SECONDS)
            self.flush()

    def _hand_over(self, store: Store, served: Model, traffic: Sequence[_Tagged]) -> None:
        model = store.models.by_id(served.id)  # The one that is served may have older settings.
        if model.collect is None:
            self._below.pop(model.id, None)
            return
        self._below[model.id] = below = model.collect.below
        began = time.monotonic() - (store.requests.clock() - model.collect_since)
        doubtful = [each for own in traffic if own.at >= began for each in own.doubtful(below)]
        doubtful.sort(key=itemgetter(0))
        native = [sentence for _, sentence, is_foreign in doubtful if not is_foreign]
        outcomes = _offer(store, model, model.collect.limit, native) if native else {}
        for outcome, count in (outcomes | {"foreign": len(doubtful) - len(native)}).items():
            DOUBTFUL_SENTENCES.labels(model.name, outcome).inc(count)

    def _count_lost(self, model: Model, traffic: Sequence[_Tagged]) -> None:
        if below := self._below.get(model.id):
            count = sum(1 for own in traffic for _ in own.doubtful(below))
            DOUBTFUL_SENTENCES.labels(model.name, "lost").inc(count)


def _offer(store: Store, model: Model, limit: int, sentences: Sequence[Sentence]) -> dict[str, int]:
    """Queue the first sentences that the corpus may take, and count what became of all.

    The job decides. Looking first only spares Redis the writes, once the document is full.
    """
    with store.corpora.open(model) as ledger:
        room = store.collections.room(model, ledger.revision)
        fitting = [each for each in sentences if room is None or len(each.forms) <= room]
        suitable = list(filter(collecting.is_suitable, fitting))
        new = collecting.unknown(ledger, suitable)
    short = (sentence for sentence in new if len(sentence.forms) <= limit)
    queued: Sequence[Sentence] = next(
        constrained_batches(short, 2 * limit, get_len=lambda sentence: len(sentence.forms)), ()
    )

    def hand_over(transaction: Transaction) -> int:
        if store.models.hold(transaction, model).collect_since != model.collect_since:
            return 0
        if taken := queued[: MAX_WAITING - store.collections.count_waiting(model)]:
            store.quota.check(model.id, sum(len(each.text.encode()) for each in taken))
            store.collections.offer(transaction, model, taken)
        store.jobs.ensure(transaction, "collect", model)
        return len(taken)

    try:
        count = store.transact(hand_over) if queued else 0
    except LimitError:
        count = 0
    return {
        "queued": count,
        "known": len(suitable) - len(new),
        "unsuitable": len(fitting) - len(suitable),
        "full": len(sentences) - len(fitting) + len(new) - count,
    }


class _CollectionMetrics(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        try:
            collections = self._store.collections.all()
        except OUTAGES:
            return
        metric = CounterMetricFamily(
            "geiton_collected_sentences",
            "Sentences that `collect` jobs have added to the pool, replaced there or declined.",
            labels=["model", "outcome"],
        )
        for name, collection in sorted(collections.items()):
            for outcome in ("added", "replaced", "declined"):
                metric.add_metric([name, outcome], getattr(collection, outcome))
        yield metric


monitoring.STORE_COLLECTORS.append(_CollectionMetrics)
BUFFER = TrafficBuffer()
