"""Runs the real `geiton` command in the background, and looks at the processes under it."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.fixtures import eventually

GEITON = str(Path(sys.executable).with_name("geiton"))


def environment(**variables):
    kept = {name: value for name, value in os.environ.items() if not name.startswith("GEITON_")}
    return kept | variables


def processes():
    """Map each living process to its parent and its command line."""
    listing = subprocess.check_output(["ps", "-Aww", "-o", "pid=,ppid=,stat=,args="], text=True)
    rows = [line.split(maxsplit=3) for line in listing.splitlines()]
    return {int(pid): (int(parent), args) for pid, parent, state, args in rows if "Z" not in state}


class Running:
    def __init__(self, process, log):
        self.process, self._log = process, log

    @property
    def output(self):
        return self._log.read_text(encoding="utf-8")

    def url(self):
        """Wait for the command to say that it is ready."""

        def announced():
            assert self.process.poll() is None, self.output
            return re.search(r"is ready at (\S+)", self.output)

        return eventually(announced, 300)[1]

    def child(self, word):
        family = [(pid, *rest) for pid, rest in processes().items() if rest[0] == self.process.pid]
        return next((pid for pid, _, args in family if word in args), None)

    def descendants(self):
        table, found = processes(), {self.process.pid}
        while more := {pid for pid, (parent, _) in table.items() if parent in found} - found:
            found |= more
        return found - {self.process.pid}


@contextmanager
def running(log, *arguments, cwd=None, **variables):
    with log.open("wb") as file:
        process = subprocess.Popen(
            [GEITON, *map(str, arguments)],
            env=environment(**variables),
            cwd=cwd,
            stdout=file,
            stderr=file,
        )
    try:
        yield Running(process, log)
    finally:
        process.terminate()
        process.wait(60)
