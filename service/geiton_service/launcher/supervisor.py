"""Keeping a set of processes running until a signal says to stop."""

import logging
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Self

from geiton.errors import GeitonError, UnavailableError

TICK_SECONDS = 0.05
LONGEST_PAUSE_SECONDS = 10.0
# `read` returns when the parent's end of the pipe closes, which even kill -9 brings about.
_WATCHDOG = 'read _; kill -s KILL -- "-$0"'

log = logging.getLogger("geiton.launcher")


class Child:
    """A running command that cannot outlive its parent, however the parent ends.

    It has a process group of its own, so that Ctrl-C reaches only its parent.
    """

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


class Stop(BaseException):
    """Unwinds the main thread after Ctrl-C, SIGTERM or SIGHUP."""


@dataclass
class SupervisedProcess:
    """One process of the service, and how to start it again."""

    name: str
    start: Callable[[], Child]
    child: Child
    started: float
    is_last: bool
    pause: float = 0.0
    restart_at: float | None = None


class Supervisor:
    """Restarts the processes that die. On leaving, gives them `grace` seconds to finish their work.

    One that is `last` is stopped after the others, which rely on it.
    """

    def __init__(self, grace: int) -> None:
        self.grace = grace
        self._processes: list[SupervisedProcess] = []
        self._signals = 0
        self._interruptible = False

    def __enter__(self) -> Self:
        stop_signals = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Respect nohup.
            stop_signals.append(signal.SIGHUP)
        self._handlers = {number: signal.signal(number, self._on_signal) for number in stop_signals}
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        self._stop([process for process in self._processes if not process.is_last])
        self._stop([process for process in self._processes if process.is_last])
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        return isinstance(error, Stop)

    def add(self, name: str, start: Callable[[], Child], *, last: bool = False) -> None:
        """Start a process by calling `start`, which is called again whenever it dies."""
        self._processes.append(SupervisedProcess(name, start, start(), time.monotonic(), last))

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Let a signal break off slow work. Elsewhere it waits, so no start is left half done."""
        self._interruptible = True
        try:
            if self._signals:
                raise Stop
            yield
        finally:
            self._interruptible = False

    def wait_until(self, ready: Callable[[], bool]) -> None:
        """Wait for a first start to finish. A process that dies now would only die again."""
        with self.interruptible():
            while not ready():
                for process in self._processes:
                    if not process.child.running:
                        raise UnavailableError(
                            f"{_exit_message(process)} while starting; see above."
                        )
                time.sleep(TICK_SECONDS)

    def watch(self) -> None:
        """Return when a signal has come."""
        while not self._signals:
            for process in self._processes:
                if not process.child.running:
                    self._restart(process)
            time.sleep(2 * TICK_SECONDS)
        log.info("Stopping. Unfinished jobs will run again; press Ctrl-C to stop at once.")

    def _on_signal(self, number: int, frame: object) -> None:
        self._signals += 1
        if self._interruptible:
            self._interruptible = False
            raise Stop

    def _restart(self, process: SupervisedProcess) -> None:
        now = time.monotonic()
        if process.restart_at is None:
            log.warning("%s; starting it again.", _exit_message(process))
            process.child.kill()
            self._schedule_restart(process, now)
        elif now >= process.restart_at:
            process.started, process.restart_at = now, None
            try:
                process.child = process.start()
            except (GeitonError, OSError) as error:
                log.warning("%s did not start: %s", process.name, error)
                self._schedule_restart(process, now)

    @staticmethod
    def _schedule_restart(process: SupervisedProcess, now: float) -> None:
        """Back off exponentially while a process keeps dying soon after its start."""
        died_early = now - process.started < 3
        process.pause = min(max(2 * process.pause, 0.2), LONGEST_PAUSE_SECONDS) if died_early else 0
        process.restart_at = now + process.pause

    def _stop(self, processes: list[SupervisedProcess]) -> None:
        for process in processes:
            process.child.ask_to_stop()
        deadline = time.monotonic() + self.grace
        while any(process.child.running for process in processes):
            if time.monotonic() > deadline or self._signals > 1:
                break
            time.sleep(TICK_SECONDS)
        for process in processes:
            process.child.kill()


def _exit_message(process: SupervisedProcess) -> str:
    code = process.child.process.returncode
    return f"{process.name} " + (f"got signal {-code}" if code < 0 else f"ended with status {code}")
