"""Request ids, the request log and Prometheus metrics."""

import os
import re
import secrets
import time
from collections.abc import Callable, Iterator

import prometheus_client
import structlog
from flask import Flask, Response, g, request
from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, multiprocess
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from geiton_server.job_kinds import QUEUES
from geiton_server.storage.connection import OUTAGES
from geiton_server.storage.store import Store
from geiton_worker.config import log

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


def install(app: Flask) -> None:
    app.before_request(_begin)
    app.after_request(_end)
    app.teardown_request(lambda _: structlog.contextvars.clear_contextvars())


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


def _begin() -> None:
    given = request.headers.get("X-Request-Id", "")
    g.request_id = given if REQUEST_ID.fullmatch(given) else secrets.token_hex(8)
    g.started = time.perf_counter()
    structlog.contextvars.bind_contextvars(request_id=g.request_id)


def _end(response: Response) -> Response:
    seconds = time.perf_counter() - g.started
    # The route, never the path: a path or its query can hold a token or someone's text.
    route, method = (
        (request.url_rule.rule, request.method) if request.url_rule else ("none", "none")
    )
    REQUEST_SECONDS.labels(method, route, response.status_code).observe(seconds)
    is_routine = method == "GET" and route in POLLED and response.status_code < 400
    (log.debug if is_routine else log.info)(
        "request",
        method=method,
        route=route,
        status=response.status_code,
        seconds=round(seconds, 4),
        caller=g.caller.name if "caller" in g else None,
    )
    response.headers["X-Request-Id"] = g.request_id
    return response
