"""The log of `geiton serve`: everything goes to a file, and only trouble reaches the terminal."""

import logging
import os
import queue
import re
import threading
import time
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Self

FILE = "geiton.log"
FILE_BYTES = 10 * 1024**2
OLD_FILES = 2

_ROUTINE = re.compile(
    r'^\{.*"level": "(info|debug)"|^timestamp=\S+ level=\'(info|debug)\''
    r"|^(worker: Warm shutdown.*)?$"
)
_CHANGING = re.compile(r"\d+")
REPEAT_SECONDS = 60


class _LogFile(RotatingFileHandler):
    def handleError(self, record: logging.LogRecord) -> None:  # noqa: N802
        """On a full disk the line is lost, rather than a traceback shown for it."""


class Journal:
    """Collects what child processes write to `descriptor`, and the launcher's own messages.

    A terminal that is paused, or a pipe that nobody reads, loses lines and holds nothing up.
    """

    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._shown: dict[str, float] = {}
        self._file = _LogFile(folder / FILE, "a", FILE_BYTES, OLD_FILES, "utf-8")
        self._source, self.descriptor = os.pipe()
        self._unshown: queue.Queue[str] = queue.Queue(1_000)
        self._threads = [
            threading.Thread(target=job, daemon=True) for job in (self._read, self._show)
        ]
        self._log = logging.getLogger("geiton.launcher")
        self._handler = logging.StreamHandler(self)

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        self._log.addHandler(self._handler)
        self._log.propagate = False
        return self

    def __exit__(self, *exception: object) -> None:
        self._log.removeHandler(self._handler)
        self._log.propagate = True
        os.close(self.descriptor)
        for thread in self._threads:
            thread.join(1)
        with suppress(OSError):
            self._file.close()

    def write(self, line: str) -> None:
        self._file.handle(logging.makeLogRecord({"msg": line.rstrip("\n")}))
        if not _ROUTINE.match(line) and self._is_news(line):
            with suppress(queue.Full):
                self._unshown.put_nowait(line)

    def _is_news(self, line: str) -> bool:
        """Show an outage's repeated lines once a minute. The file has them all."""
        now, kind = time.monotonic(), _CHANGING.sub("", line)
        self._shown = {k: at for k, at in self._shown.copy().items() if now - at < REPEAT_SECONDS}
        return self._shown.setdefault(kind, now) == now

    def _read(self) -> None:
        with os.fdopen(self._source, encoding="utf-8", errors="replace") as lines:
            for line in lines:
                self.write(line)
        self._unshown.put("")

    def _show(self) -> None:
        # Not sys.stderr, whose lock a blocked write would hold against the program's exit.
        while line := self._unshown.get():
            with suppress(OSError):
                os.write(2, line.encode(errors="replace"))
