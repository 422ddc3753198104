"""The connection to Redis, and the one way in which Geiton writes to it."""

import os
import random
import re
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, urlsplit

import redis
from more_itertools import chunked
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from geiton.errors import InvalidInputError, UnavailableError

# What a Redis URL says, read once for the store and for Celery's broker alike.


T = TypeVar("T")
READ_ONLY = "it is a read-only replica"
_IDENTITIES = ((("INFO", "server"), rb"run_id:\w+"), (("CLIENT", "INFO"), rb"laddr=\S+"))
"""What tells one server from another: its run's id or, where INFO is denied, its own address."""
_HGET = b"*3\r\n$4\r\nHGET\r\n$%d\r\n%b\r\n$%d\r\n%b\r\n"
_NILS = (b"_\r\n", b"$-1\r\n")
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
        server = b""
        """The one that the newest connection reached."""
        epoch = 0
        """Rises when that changes or is demoted. Connections of an earlier epoch open again."""
        opened_in = -1

        def connect(self) -> None:
            """The pool calls this each time that it lends the connection."""
            if self.is_connected and self.opened_in == Following.epoch:
                return
            self.disconnect()
            super().connect()
            if (reached := self._identity()) != Following.server:
                Following.server, Following.epoch = reached, Following.epoch + 1
            self.opened_in = Following.epoch

        def _identity(self) -> bytes:
            for command, pattern in _IDENTITIES:
                with suppress(redis.ResponseError):
                    self.send_command(*command)
                    if found := re.search(pattern, self.read_response()):
                        return found[0]
            return b""

        def send_hget(self, key: bytes, field: bytes) -> None:
            """With `read_hget`, read a short value in two system calls."""
            self.connect()
            self._exchange(self._sock.sendall, _HGET % (len(key), key, len(field), field))

        def _exchange(self, call: Callable[[Any], T], argument: object) -> T:
            try:
                return call(argument)
            except OSError as error:
                self.disconnect()
                is_late = isinstance(error, TimeoutError)
                raise (redis.TimeoutError if is_late else redis.ConnectionError)(error) from error

        def read_hget(self) -> bytes | None:
            reply = self._exchange(self._sock.recv, 4096)
            if reply in _NILS:
                return None
            size, _, rest = reply.partition(b"\r\n")
            if size == b"$%d" % (len(rest) - 2):
                return bytes(rest[:-2])
            self.disconnect()
            raise redis.ConnectionError("The reply is an error, a notice or a part of a value.")

        def read_response(self, *arguments: Any, **options: Any) -> Any:
            try:
                return super().read_response(*arguments, **options)
            except redis.ReadOnlyError as error:
                Following.epoch += 1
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


Client = Any
"""redis-py types each reply as "a value or an awaitable", which says nothing here."""

TIMEOUT_SECONDS = 3.0
OLDEST_REDIS = 7
"""Our scripts declare flags, as in `#!lua flags=allow-oom`, which came in Redis 7.0."""
MAX_CONTENTION_SECONDS = 20.0
OUTAGES = (UnavailableError, redis.RedisError)
"""Catch these to ride out a Redis that is down, loading or full."""
ResponseError = redis.ResponseError
FULL = (
    "Delete models, versions or jobs' outputs, or raise its `maxmemory` "
    "(GEITON_REDIS_MAX_BYTES, if Geiton started it)."
)
_EVEN_IF_FULL = """#!lua flags=allow-oom
local functions, at = {%s}, 1
while at <= #ARGV do  -- Each call: its function, how many keys and how many values, and the values.
    local split, stop = at + 2 + ARGV[at + 1], at + 2 + ARGV[at + 2]
    functions[tonumber(ARGV[at])]({unpack(ARGV, at + 3, split)}, {unpack(ARGV, split + 1, stop)})
    at = stop + 1
end
"""


class Transaction:
    """Reads and writes that take effect together, and only if nothing watched has changed."""

    def __init__(self, client: Client, watcher: Client, *, is_forced: bool = False) -> None:
        self._watcher = watcher
        self._client = client
        self.write: Client = client.pipeline()
        self.afterwards: list[Callable[[], None]] = []
        self.is_forced = is_forced
        """Whether it commits although Redis is full."""
        self.kept_bytes = 0
        """The size of the blobs that it keeps for good."""

    def watch(self, *watched: str) -> Client:
        """Watch keys, and give the client with which to read them."""
        self._watcher.watch(*watched)
        return self._client

    def commit(self) -> None:
        if not self.write.command_stack:
            return
        self._watcher.multi()
        if self.is_forced:
            # Redis 7.0 queues nothing in a MULTI when full, so an empty one checks the watched
            # keys. Hardly any write can come between it and the script, since Redis refuses them.
            self._watcher.execute()
            self._client.eval(*_as_one_script(command for command, _ in self.write.command_stack))
            return
        for arguments, options in self.write.command_stack:
            self._watcher.execute_command(*arguments, **options)
        self._watcher.execute()


def _as_one_script(commands: Iterable[Sequence[Any]]) -> list[Any]:
    """Give EVAL's arguments for writes that Redis is to make together, even though it is full."""
    bodies: dict[str, int] = {"redis.call(unpack(ARGV))": 1}
    values: list[Any] = []
    for command in commands:
        if command[0] == "EVAL":
            number = bodies.setdefault(re.sub(r"\A#!.*", "", command[1]), len(bodies) + 1)
            values += [number, command[2], len(command) - 3, *command[3:]]
        else:
            values += [1, 0, len(command), *command]
    functions = ", ".join(f"function(KEYS, ARGV) {body} end" for body in bodies)
    return [_EVEN_IF_FULL % functions, 0, *values]


class Connection:
    """A pool of connections that opens on first use and is safe across threads and forks."""

    def __init__(self, url: str, timeout_seconds: float = TIMEOUT_SECONDS) -> None:
        # A command that timed out may have been applied, so the client must not send it again.
        options: dict[str, Any] = {"socket_timeout": timeout_seconds, "socket_connect_timeout": 1.0}
        options |= connection_options(url) | {"retry": Retry(NoBackoff(), 0)}
        options["connection_class"] = following_failovers(options["connection_class"])
        self.client: Client = redis.Redis(connection_pool=redis.ConnectionPool(**options))
        parts = urlsplit(url)
        self.address = parts.netloc.rpartition("@")[2] or parts.path
        self._idle: dict[int, list[Any]] = {}
        """The connections of `peek`, by process: a fork must not use its parent's."""

    def peek(
        self, key: str, field: str, meanwhile: Callable[[], object] | None = None
    ) -> bytes | None:
        """HGET for the tagging path, where redis-py's pool and parser would take most of the time.

        `meanwhile` is called while Redis answers, unless the command could not be sent.
        """
        idle = self._idle.setdefault(os.getpid(), [])
        try:
            connection = idle.pop()
        except IndexError:
            pool = self.client.connection_pool
            connection = pool.connection_class(**pool.connection_kwargs)
        try:
            connection.send_hget(key.encode(), field.encode())
            try:
                if meanwhile:
                    meanwhile()
            finally:  # An answer that was left unread would pass for the next command's.
                value: bytes | None = connection.read_hget()
        except redis.ConnectionError:  # It may only have gone stale, and a read is safe to repeat.
            value = self.client.hget(key, field)
        finally:
            idle.append(connection)  # After an error it is closed, and opens again.
        return value

    def transact(self, work: Callable[[Transaction], T], *, frees_space: bool = False) -> T:
        """Run `work` until it commits with no watched key changed. It may run several times.

        One that `frees_space` commits even when Redis is full.
        """
        deadline, is_forced = time.monotonic() + MAX_CONTENTION_SECONDS, False
        while time.monotonic() < deadline:
            with self.client.pipeline() as watcher:
                transaction = Transaction(self.client, watcher, is_forced=is_forced)
                try:
                    result = work(transaction)
                    transaction.commit()
                except redis.OutOfMemoryError:
                    if is_forced or not frees_space:
                        raise
                    is_forced = True  # Redis has refused the transaction whole.
                    continue
                except redis.WatchError as error:
                    # redis-py reports a lost connection this way too, when EXEC may have run.
                    if error.__context__ is not None:
                        raise self.unavailable(error.__context__) from error
                    time.sleep(random.uniform(0, 0.01))
                    continue
            for action in transaction.afterwards:
                action()
            return result
        raise UnavailableError("Too many others are changing the same thing. Try again.")

    def unavailable(self, cause: BaseException) -> UnavailableError:
        if isinstance(cause, UnavailableError):
            return cause
        if isinstance(cause, redis.AuthenticationError):
            return UnavailableError(f"Redis at {self.address} refused the password.")
        if isinstance(cause, redis.OutOfMemoryError):
            return UnavailableError(f"Redis is out of memory. {FULL}")
        if READ_ONLY in str(cause):
            return UnavailableError(
                f"Redis at {self.address} takes no writes: {READ_ONLY}. During a failover, try "
                "again; otherwise point GEITON_REDIS_URL at the primary."
            )
        if "CERTIFICATE_VERIFY_FAILED" in str(cause):
            return UnavailableError(
                f"The certificate of Redis at {self.address} is not trusted, or is for another "
                "host. Name its authority's file with ?ssl_ca_certs=FILE in GEITON_REDIS_URL."
            )
        if "No space left on device" in str(cause):
            return UnavailableError(
                f"The disk of Redis at {self.address} is full. Free some space."
            )
        if isinstance(cause, redis.ResponseError):
            return UnavailableError(f"Redis at {self.address} refused a command: {cause}")
        return UnavailableError(f"Redis at {self.address} does not answer. Check that it runs.")

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn redis-py's errors into one for the user."""
        try:
            yield
        except redis.RedisError as error:
            raise self.unavailable(error) from error

    def check_server(self) -> None:
        """Refuse a server that cannot run our scripts: an old one, or one that denies them."""
        with self.explained():
            try:
                self.client.eval("#!lua flags=no-writes,allow-oom\nreturn 1", 0)
            except redis.ResponseError as error:
                version = self._version()
                if version and int(version.partition(".")[0]) >= OLDEST_REDIS:
                    raise
                raise InvalidInputError(
                    f"Redis at {self.address} is {f'version {version}' if version else 'too old'}, "
                    f"and Geiton needs Redis {OLDEST_REDIS}.0 or later, or Valkey. Upgrade it: a "
                    "later Redis opens its data files."
                ) from error

    def _version(self) -> str | None:
        """Ask HELLO, which every user may send. Redis 5 lacks it."""
        with suppress(redis.ResponseError):
            protocol = self.client.connection_pool.connection_kwargs.get("protocol") or 3
            said = self.client.execute_command("HELLO", protocol)
            fields = said if isinstance(said, dict) else dict(chunked(said, 2))
            return str(fields[b"version"].decode())
        return None

    def risks(self) -> list[str]:
        """Name the server's settings that could lose annotations, and refuse one that will."""
        with self.explained():
            try:
                info = self.client.info()  # Hosted servers often forbid CONFIG, but allow INFO.
            except redis.ResponseError:
                return [
                    "Redis denies INFO to this user, so its settings are not checked. It needs "
                    "`appendonly yes`, `appendfsync always`, `maxmemory-policy noeviction` and a "
                    "`maxmemory`. Give that in GEITON_REDIS_MAX_BYTES too, or allow `+info`."
                ]
        found = []
        if not info.get("aof_enabled"):
            found.append(
                "Redis has no append-only file, so a crash loses recent annotations. "
                "Set `appendonly yes` and `appendfsync always`."
            )
        if (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
            evicts_any = policy.startswith("allkeys")  # The others evict only keys that expire.
            risk = (
                f"Redis evicts keys when full ({policy}), which deletes "
                f"{'annotations and models' if evicts_any else 'the files of jobs'}. "
                "Set `maxmemory-policy noeviction`."
            )
            if evicts_any and info.get("maxmemory"):
                raise InvalidInputError(risk)
            found.append(risk)
        if info.get("maxmemory") == 0:
            found.append(
                "Redis has no memory limit, so uploads can fill the machine until it is killed. "
                "Set `maxmemory` to half of the machine's memory."
            )
        return found
