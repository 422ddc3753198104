"""Celery, set up so that a message is only a wake-up call, and the store that sends such calls."""

from typing import Any

from celery import Celery
from kombu.exceptions import OperationalError

from geiton_server.storage.connection import OUTAGES, TIMEOUT_SECONDS, broker_options
from geiton_server.storage.keys import BROKER_PREFIX
from geiton_server.storage.store import Store
from geiton_worker.config import Config, log

WAKE_TASK = "geiton.wake"


def make_celery(config: Config) -> Celery:
    url, tls = broker_options(config.required_redis_url())
    celery = Celery("geiton", broker=url, set_as_current=False)
    celery.conf.update(
        imports=["geiton_worker.runner"],
        broker_use_ssl=tls,
        task_acks_late=True,
        task_ignore_result=True,
        task_publish_retry=False,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_proc_alive_timeout=60,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        broker_transport_options={
            "global_keyprefix": BROKER_PREFIX,
            # The sweeper repeats lost calls. With kombu's own bookkeeping, an acknowledgement that
            # meets a Redis outage fails, keeps its prefetch slot, and leaves the worker deaf.
            "ack_emulation": False,
            "socket_connect_timeout": 1,
            "socket_timeout": TIMEOUT_SECONDS,
        },
    )
    return celery


def _disconnect(producer: Any) -> None:
    """After a failover the connection is still open, but leads to a read-only replica."""
    if producer.connection.connected:
        producer.connection.default_channel.pool.disconnect()


def open_store(config: Config, celery: Celery | None = None) -> Store:
    sender = celery or make_celery(config)

    def wake(queue: str) -> None:
        try:
            with sender.producer_or_acquire() as producer:
                try:
                    producer.connection.ensure_connection(max_retries=0)
                    sender.send_task(WAKE_TASK, args=[queue], queue=queue, producer=producer)
                except (OperationalError, *OUTAGES):
                    _disconnect(producer)
                    raise
        except (OperationalError, *OUTAGES):
            log.warning("wake-up call lost; the sweeper will repeat it", queue=queue)

    store = Store(
        config.required_redis_url(),
        wake=wake,
        cached_models=config.cached_models,
        cached_model_bytes=config.cached_model_bytes,
        max_queued_jobs=config.max_queued_jobs,
        job_seconds=config.job_seconds,
        lease_seconds=config.lease_seconds,
        corpus_limits=config.corpus_limits,
    )
    store.quota.stated_memory = config.redis_max_bytes or 0
    return store
