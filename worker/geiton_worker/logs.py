"""Structured logs on standard error: ours and our libraries', with secrets blanked out."""

import logging
import re
import sys
from typing import Any

import structlog
from structlog.typing import EventDict

from geiton.server.storage.connection import OUTAGES
from geiton_worker.config import Config

SECRETS = re.compile(
    r"geiton_[\w-]{43}|whsec_[\w+/=]+|(?<=/t/)[^/\s\"'\\]+(?=/)|(?<=://)[^/\s\"'@]*:[^/\s]*(?=@)"
)


def configure_logs(config: Config) -> None:
    # Both renderers quote values, so a user's line break cannot forge a line of the log.
    renderer = (
        structlog.processors.JSONRenderer(ensure_ascii=False)
        if config.log_format == "json"
        else structlog.processors.KeyValueRenderer(key_order=["timestamp", "level", "event"])
    )

    def render(logger: Any, method: str, event: EventDict) -> str:
        line = SECRETS.sub("[secret]", str(renderer(logger, method, event)))
        return line.replace(config.admin_token, "[secret]") if config.admin_token else line

    shared: list[Any] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    # Our own lines bypass `logging`, which would cost a short request a tenth of its time.
    stream = structlog.WriteLogger(sys.stderr)
    structlog.configure(
        processors=[*shared, render],
        logger_factory=lambda *_: stream,
        wrapper_class=structlog.make_filtering_bound_logger(config.log_level),
    )
    handler = logging.StreamHandler(sys.stderr)
    formatter = structlog.stdlib.ProcessorFormatter(processor=render, foreign_pre_chain=shared)
    handler.setFormatter(formatter)
    handler.addFilter(_shorten_outages)
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("geiton").setLevel(config.log_level.upper())


def _shorten_outages(record: logging.LogRecord) -> bool:
    """Celery logs each lost connection with tracebacks, which say no more than its first line."""
    error = record.exc_info[1] if record.exc_info else None
    if record.name.startswith(("celery", "kombu")) and isinstance(error, (OSError, *OUTAGES)):
        record.msg, record.args, record.exc_info = f"{record.getMessage()} ({error})", (), None
    return True


log = structlog.get_logger("geiton")
