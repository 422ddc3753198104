"""A bounded store of vectors on disk, which all the processes of a machine share.

It only ever saves time: when it cannot be used, work goes on without it.
"""

import logging
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

FILE_NAME = "vectors-1.sqlite"
"""The number is the format's."""

_PATIENCE_SECONDS = 30
# Times of use have a table of their own, because SQLite rewrites a whole row to change a part.
_SCHEMA = """
    PRAGMA auto_vacuum = FULL;
    CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, value BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS uses (key BLOB PRIMARY KEY, time REAL NOT NULL);
    CREATE INDEX IF NOT EXISTS uses_by_time ON uses (time);
"""
_SIZE = """
    SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""

_log = logging.getLogger(__name__)


class VectorCache:
    """Bytes by key. Past `limit` bytes, those unused for longest go."""

    def __init__(self, folder: Path, limit: int) -> None:
        self.path, self._limit = folder / FILE_NAME, limit
        self._complained = False

    def get(self, keys: Iterable[bytes]) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        if self._limit:
            with self._forgiving(), self._transaction() as database:
                for key in keys:
                    found.update(database.execute("SELECT * FROM vectors WHERE key = ?", [key]))
                _touch(database, found)
        return found

    def put(self, values: Mapping[bytes, bytes]) -> None:
        if self._limit and values:
            with self._forgiving(), self._transaction() as database:
                database.executemany("REPLACE INTO vectors VALUES (?, ?)", values.items())
                _touch(database, values)
                self._make_room(database)

    def _make_room(self, database: sqlite3.Connection) -> None:
        while database.execute(_SIZE).fetchone()[0] > self._limit and (
            oldest := database.execute("SELECT key FROM uses ORDER BY time LIMIT 1").fetchone()
        ):
            database.execute("DELETE FROM vectors WHERE key = ?", oldest)
            database.execute("DELETE FROM uses WHERE key = ?", oldest)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        """Connect anew each time: a connection survives neither a fork nor a change of thread."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.path, _PATIENCE_SECONDS)) as database, database:
            database.executescript(f"{_SCHEMA} BEGIN IMMEDIATE;")
            yield database

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            if not self._complained:
                _log.warning("Cannot use the vector cache %s: %s", self.path, error)
            self._complained = True
            if getattr(error, "sqlite_errorname", "") in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
                with suppress(OSError):
                    self.path.unlink()


def _touch(database: sqlite3.Connection, keys: Iterable[bytes]) -> None:
    now = time.time()
    database.executemany("REPLACE INTO uses VALUES (?, ?)", ((key, now) for key in keys))
