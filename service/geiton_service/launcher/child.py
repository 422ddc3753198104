"""A child process that cannot outlive its parent, however the parent ends."""

import os
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

# `read` returns when the parent's end of the pipe closes, which even kill -9 brings about.
_WATCHDOG = 'read _; kill -s KILL -- "-$0"'


class Child:
    """A running command in a process group of its own, so that Ctrl-C reaches only its parent."""

    def __init__(self, command: Sequence[str], **options: Any) -> None:
        options.setdefault("stdin", subprocess.DEVNULL)
        self.process: subprocess.Popen[bytes] = subprocess.Popen(
            command, start_new_session=True, **options
        )
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, str(self.process.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def ask_to_stop(self) -> None:
        """Signal the group's leader alone: it knows how to wind down the rest."""
        self.process.terminate()

    def wait(self, seconds: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)

    def kill(self) -> None:
        """End whatever is left of the group. Calling this again does nothing."""
        if self._watchdog.returncode is not None:
            return
        self._watchdog.kill()
        self._watchdog.communicate()
        # macOS answers "not permitted" for a group that holds only exited processes.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
