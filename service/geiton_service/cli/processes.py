"""Tagging in several processes, in order and in bounded memory."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from multiprocessing.connection import wait

from geiton.errors import GeitonError, InvalidInputError
from geiton.formats import tagged
from geiton.formats.passages import Passage
from geiton.formats.tagged import OutputOptions, Rendered
from geiton.tagger import Tagger

_BATCHES_PER_PROCESS = 3
_work: list["partial[list[Rendered]]"] = []
"""What this process does with a batch, if it is a worker."""


def render(
    batches: Iterable[list[Passage]], tagger: Tagger, options: OutputOptions, jobs: int
) -> Iterator[list[Rendered]]:
    # Forked workers share the loaded model and compiled code. PyTorch does not survive a fork.
    can_fork = sys.platform == "linux" and tagger.settings.engine != "pretrained"
    if can_fork:
        tagged.render([Passage("", "", text="a")], tagger, options)
    context = multiprocessing.get_context("fork" if can_fork else "spawn")
    pool = ProcessPoolExecutor(jobs, context, _start, (tagger, options))
    waiting: deque[Future[list[Rendered]]] = deque()
    try:
        try:
            for batch in batches:
                waiting.append(pool.submit(_render, batch))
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


def _result(waiting: deque[Future[list[Rendered]]]) -> list[Rendered]:
    if waiting[0].exception() is None:
        return waiting.popleft().result()
    failed = waiting[0]
    waiting.clear()
    return failed.result()


def _start(tagger: Tagger, options: OutputOptions) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _work.append(partial(tagged.render, tagger=tagger, options=options))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        wait([parent.sentinel])
        os._exit(1)


def _render(batch: list[Passage]) -> list[Rendered]:
    try:
        return _work[0](batch)
    except InvalidInputError as error:
        raise InvalidInputError(str(error)) from None  # Its subclasses cannot be unpickled.
