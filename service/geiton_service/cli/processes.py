"""Working through batches in several processes, in order and in bounded memory."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.connection import wait
from typing import Any, TypeVar

from geiton.errors import GeitonError, InvalidInputError

_Batch = TypeVar("_Batch")
_Result = TypeVar("_Result")
_BATCHES_PER_PROCESS = 3
_work: list[Callable[[Any], Any]] = []
"""What this process does with a batch, if it is a worker."""


def in_processes(
    work: Callable[[_Batch], _Result], batches: Iterable[_Batch], jobs: int, *, fork: bool
) -> Iterator[_Result]:
    """Do as `map` does. Each batch goes to the first process that is free."""
    context = multiprocessing.get_context("fork" if fork else "spawn")
    pool = ProcessPoolExecutor(jobs, context, _start, (work,))
    waiting: deque[Future[_Result]] = deque()
    try:
        try:
            for batch in batches:
                waiting.append(pool.submit(_do, batch))
                while waiting and (waiting[0].done() or len(waiting) > _BATCHES_PER_PROCESS * jobs):
                    yield _result(waiting)
        except InvalidInputError:
            while waiting:  # What came before a bad record is written, as with one process.
                yield _result(waiting)
            raise
        while waiting:
            yield _result(waiting)
    except BrokenProcessPool as error:
        raise GeitonError("A worker was killed, perhaps for memory. Try fewer --jobs.") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _result(waiting: deque[Future[_Result]]) -> _Result:
    if waiting[0].exception() is None:
        return waiting.popleft().result()
    failed = waiting[0]
    waiting.clear()
    return failed.result()


def _start(work: Callable[[Any], Any]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _work.append(work)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        wait([parent.sentinel])
        os._exit(1)


def _do(batch: object) -> Any:
    return _work[0](batch)
