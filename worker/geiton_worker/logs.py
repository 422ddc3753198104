"""Structured logs on standard error: ours and our libraries', with secrets blanked out."""

import logging
import re
from typing import Any

import structlog

from geiton_worker.config import Config

SECRETS = re.compile(
    r"geiton_[\w-]{43}|whsec_[\w+/=]+|(?<=/t/)[^/\s\"'\\]+(?=/)|(?<=://)[^/\s\"'@]*:[^/\s]*(?=@)"
)


class _Redacting(structlog.stdlib.ProcessorFormatter):
    admin_token: str | None = None

    def format(self, record: logging.LogRecord) -> str:
        line = SECRETS.sub("[secret]", super().format(record))
        return line.replace(self.admin_token, "[secret]") if self.admin_token else line


def configure_logs(config: Config) -> None:
    shared: list[Any] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        processors=[*shared, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.make_filtering_bound_logger(config.log_level),
    )
    # Both renderers quote values, so a user's line break cannot forge a line of the log.
    renderer = (
        structlog.processors.JSONRenderer(ensure_ascii=False)
        if config.log_format == "json"
        else structlog.processors.KeyValueRenderer(key_order=["timestamp", "level", "event"])
    )
    formatter = _Redacting(processor=renderer, foreign_pre_chain=shared)
    formatter.admin_token = config.admin_token
    handler = logging.StreamHandler()
    handler.setFormatter(formatter)
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("geiton").setLevel(config.log_level.upper())


log = structlog.get_logger("geiton")
