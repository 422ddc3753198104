"""What a Redis URL says, read once for the store and for Celery's broker alike."""

import re
import shutil
from pathlib import Path
from typing import Any
from urllib.parse import quote

import redis
from redis.connection import parse_url

from geiton.errors import InvalidInputError

READ_ONLY = "it is a read-only replica"
_RUN_ID = re.compile(rb"run_id:\w+")
_FULL_BYTES = 1 << 20


def connection_options(url: str) -> dict[str, Any]:
    """Give redis-py's options. With `rediss://`, the certificate and its host name are checked."""
    try:
        options: dict[str, Any] = parse_url(url)  # type: ignore[no-untyped-call]
        kind = options.pop("connection_class", redis.Connection)
        if kind is redis.SSLConnection:
            options.setdefault("ssl_cert_reqs", "required")
            options.setdefault("ssl_check_hostname", options["ssl_cert_reqs"] != "none")
        kind(**options)  # It connects to nothing yet, but refuses an option that it does not know.
    except (ValueError, TypeError, redis.RedisError) as error:
        unknown = str(error).partition("unexpected keyword argument ")[2]
        fault = f"has an unknown option, {unknown}" if unknown else "is not valid"
        raise InvalidInputError(
            f"The Redis address {fault}. Write it as redis://:PASSWORD@HOST:PORT/0."
        ) from error
    return options | {"connection_class": kind}


def following_failovers(kind: type[Any]) -> type[Any]:
    """Make a kind of connection for one pool, all of which lead to the same, writable server.

    After a failover the address leads to a new primary, but open connections stay with the old one.
    They would refuse every write, and give a transaction on the new server stale reads.
    """

    class Following(kind):  # type: ignore[misc]
        latest: Any = None
        """The server that the newest connection reached, or None if that was demoted."""
        reached: Any = None

        def connect(self) -> None:
            """The pool calls this each time that it lends the connection."""
            if self.is_connected and self.reached is not None and self.reached == Following.latest:
                return
            self.disconnect()
            super().connect()
            try:
                self.send_command("INFO", "server")
                found = _RUN_ID.search(self.read_response())
            except redis.ResponseError:  # Some hosts forbid INFO.
                found = None
            self.reached = Following.latest = found[0] if found else b""

        def read_response(self, *arguments: Any, **options: Any) -> Any:
            try:
                return super().read_response(*arguments, **options)
            except redis.ReadOnlyError as error:
                Following.latest = None
                self.disconnect()
                raise redis.ConnectionError(READ_ONLY) from error

    return Following


def broker_options(url: str) -> tuple[str, dict[str, Any] | None]:
    """Give the URL and the TLS options for kombu, which reads a query in a way of its own."""
    options = connection_options(url)
    user, password = (quote(options.get(name, ""), safe="") for name in ("username", "password"))
    login, database = f"{user}:{password}@" if user or password else "", options.get("db", 0)
    if "path" in options:
        return f"redis+socket://{login}{quote(options['path'])}?virtual_host={database}", None
    host = options.get("host", "localhost")
    place = f"{f'[{host}]' if ':' in host else host}:{options.get('port', 6379)}"
    tls = {name: value for name, value in options.items() if name.startswith("ssl_")}
    return f"redis://{login}{place}/{database}", tls or None


def full_disk(folder: str | Path | None) -> str | None:
    """Say so if the disk under a Redis's data folder is full."""
    if folder and Path(folder).exists() and shutil.disk_usage(folder).free < _FULL_BYTES:
        return f"The disk that holds {folder} is full, so nothing can be stored. Free some space."
    return None
