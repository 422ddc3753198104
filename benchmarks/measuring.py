"""Timing work, and printing what was found as a Markdown table."""

import sys
from resource import RUSAGE_CHILDREN, RUSAGE_SELF, getrusage
from time import process_time


def timed(work, *arguments, **options):
    """Give the result and its CPU seconds, those of child processes included."""

    def now():
        children = getrusage(RUSAGE_CHILDREN)
        return process_time() + children.ru_utime + children.ru_stime

    start = now()
    result = work(*arguments, **options)
    return result, now() - start


def peak_megabytes():
    return getrusage(RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


class Table:
    """Prints each row as it comes, since the next may be minutes away."""

    def __init__(self, *columns):
        self._width = len(columns)
        self.add(*columns)
        print("|---" * self._width + "|", flush=True)

    def add(self, *cells):
        print("|", " | ".join([*cells, *[""] * (self._width - len(cells))]), "|", flush=True)


def percent(share):
    return "" if share is None else f"{100 * share:.2f}"
