"""Request ids, the request log and Prometheus metrics."""

import os
import re
import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import prometheus_client
import structlog
from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, multiprocess
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector
from werkzeug.wsgi import ClosingIterator

from geiton_server.job_kinds import QUEUES
from geiton_server.storage.connection import OUTAGES
from geiton_server.storage.store import Store
from geiton_service.http.access import CALLER
from geiton_service.http.context import current_request
from geiton_worker.config import log

REQUEST_ID_KEY, _AFTERWARDS = "geiton.request_id", "geiton.afterwards"
REQUEST_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
PROBES = ("/health", "/ready", "/ready/tagging")
POLLED = (*PROBES, "/metrics", "/v1/jobs/<job_id>")

REGISTRY = CollectorRegistry()
REQUEST_SECONDS = Histogram(
    "geiton_request_seconds",
    "Time taken to answer a request.",
    ["method", "route", "status"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10),
    registry=REGISTRY,
)
WORDS_TAGGED = Counter(
    "geiton_words_tagged", "Words tagged by the API itself.", ["model"], registry=REGISTRY
)


def exposition(store: Store) -> bytes:
    """Give the metrics of all the API processes that one command started, and those in Redis."""
    registry = CollectorRegistry()
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    else:
        registry.register(REGISTRY)
    for collector in STORE_COLLECTORS:
        registry.register(collector(store))
    return prometheus_client.generate_latest(registry)


class _JobMetrics(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        up = "geiton_redis_up", "Whether Redis answers."
        try:
            depths, outcomes = self._store.jobs.depths(), self._store.jobs.outcomes()
        except OUTAGES:
            yield GaugeMetricFamily(*up, value=0)
            return
        depth = GaugeMetricFamily("geiton_queue_depth", "Jobs queued or running.", labels=["queue"])
        for queue in QUEUES:
            depth.add_metric([queue], depths[queue])
        ended = CounterMetricFamily(
            "geiton_jobs", "Jobs that have ended.", labels=["kind", "state"]
        )
        for labels, count in sorted(outcomes.items()):
            ended.add_metric(labels, count)
        yield from (GaugeMetricFamily(*up, value=1), depth, ended)


STORE_COLLECTORS: list[Callable[[Store], Collector]] = [_JobMetrics]
"""They read their metrics from Redis at each scrape."""


def observed(app: WSGIApplication) -> WSGIApplication:
    """Give each request an id, and log and count it once its reply is on its way."""

    def serve(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        started, given = time.perf_counter(), environ.get("HTTP_X_REQUEST_ID")
        request_id = given if given and REQUEST_ID.fullmatch(given) else secrets.token_hex(8)
        environ[REQUEST_ID_KEY] = request_id
        # The route, never the path: a path or its query can hold a token or someone's text.
        method, route, code = "none", "none", 500

        def start(status: str, headers: list[tuple[str, str]], *error: Any) -> Any:
            nonlocal method, route, code
            if rule := environ["werkzeug.request"].url_rule:
                method, route = environ["REQUEST_METHOD"], rule.rule
            code = int(status[:3])
            return start_response(status, [*headers, ("X-Request-Id", request_id)], *error)

        def record() -> None:
            _histogram(method, route, code).observe(seconds)
            is_routine = method == "GET" and route in POLLED and code < 400
            (log.debug if is_routine else log.info)(
                "request",
                method=method,
                route=route,
                status=code,
                seconds=round(seconds, 4),
                caller=environ[CALLER].name if CALLER in environ else None,
                request_id=request_id,
            )

        actions = environ[_AFTERWARDS] = [record]
        bound = structlog.contextvars.bind_contextvars(request_id=request_id)
        try:
            body = app(environ, start)
        finally:
            structlog.contextvars.reset_contextvars(**bound)
        seconds = time.perf_counter() - started
        return ClosingIterator(body, actions)

    return serve


def afterwards(action: Callable[[], object]) -> None:
    """Put off bookkeeping until the reply has been sent. It then runs without Flask's context."""
    current_request().environ[_AFTERWARDS].append(action)


_histogram = cache(REQUEST_SECONDS.labels)
