"""Limits each caller's requests per minute. It counts in the process, so it outlives Redis."""

import math
import threading
import time
from collections import Counter

from werkzeug.exceptions import TooManyRequests

DEFAULT_PER_MINUTE = 60_000


class RateLimit:
    def __init__(self, per_minute: int | None) -> None:
        self._per_minute = per_minute
        self._window_end = 0.0
        self._counts: Counter[str] = Counter()
        self._lock = threading.Lock()

    def count(self, client: str, *, tokens_on: bool) -> None:
        """Count a request. Someone alone on their own machine has no limit unless they set one."""
        limit = DEFAULT_PER_MINUTE * tokens_on if self._per_minute is None else self._per_minute
        if not limit:
            return
        now = time.monotonic()
        with self._lock:
            if now >= self._window_end:
                self._window_end = now + 60
                self._counts.clear()
            self._counts[client] += 1
            if self._counts[client] <= limit:
                return
        raise TooManyRequests(
            f"You are over the limit of {limit:,} requests a minute (GEITON_REQUESTS_PER_MINUTE). "
            "Send more sentences in each request, or wait.",
            retry_after=math.ceil(self._window_end - now),
        )
