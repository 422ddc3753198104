"""The GEITON_* settings that API processes and workers share. docs/settings.md describes each."""

import logging
import os
import re
import sys
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import msgspec
import structlog
from msgspec import Meta, Struct
from structlog.typing import EventDict

from geiton.errors import InvalidInputError
from geiton_server.storage.connection import OUTAGES
from geiton_server.storage.corpora import DEFAULT_LIMITS, CorpusLimits

Positive = Annotated[int, Meta(ge=1)]


class Config(Struct, frozen=True, kw_only=True):
    redis_url: str | None = None
    redis_folder: str | None = None
    redis_max_bytes: Annotated[int, Meta(ge=0)] | None = None
    admin_token: str | None = None
    allowed_hosts: str = ""
    webhook_hosts: str = ""
    max_upload_bytes: Positive = 256 * 1024**2
    max_body_bytes: Positive = 8 * 1024**2
    max_request_words: Positive = 100_000
    client_seconds: Annotated[float, Meta(ge=1)] = 30
    max_corpus_words: Positive = DEFAULT_LIMITS.words
    max_labelled_words: Positive = DEFAULT_LIMITS.labelled_words
    max_corpus_bytes: Positive = DEFAULT_LIMITS.bytes
    max_queued_jobs: Positive = 1_000
    requests_per_minute: Annotated[int, Meta(ge=0)] | None = None
    cached_models: Positive = 100
    cached_model_bytes: Positive = 1024**3
    job_seconds: Positive = 7 * 24 * 3600
    lease_seconds: Annotated[float, Meta(ge=2)] = 15
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["json", "text"] = "json"

    def __repr__(self) -> str:
        return "Config(...)"  # It holds secrets, and a repr can end up in a log.

    @classmethod
    def from_environment(cls, environment: Mapping[str, str] = os.environ) -> Self:
        values = {}
        for field in msgspec.structs.fields(cls):
            variable = f"GEITON_{field.name.upper()}"
            if text := environment.get(variable, "").strip():
                text = text.lower() if field.name.startswith("log_") else text
                try:
                    values[field.name] = msgspec.convert(text, field.type, strict=False)
                except msgspec.ValidationError as error:
                    raise InvalidInputError(f"{variable} cannot be {text!r}: {error}.") from error
        return cls(**values)

    @property
    def corpus_limits(self) -> CorpusLimits:
        return CorpusLimits(self.max_corpus_words, self.max_labelled_words, self.max_corpus_bytes)

    def required_redis_url(self) -> str:
        if self.redis_url is None:
            raise InvalidInputError(
                "Set GEITON_REDIS_URL to the Redis to use, such as redis://127.0.0.1:6379/0, or "
                "run `geiton serve`, which starts its own."
            )
        return self.redis_url


def host_names(setting: str) -> frozenset[str]:
    """Read a list of hosts, separated by commas or spaces."""
    return frozenset(setting.lower().replace(",", " ").split())


# Structured logs on standard error: ours and our libraries', with secrets blanked out.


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
