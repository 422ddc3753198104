"""An estimate of the memory that an object holds, for caches that are bounded by bytes."""

import sys
from collections.abc import Collection
from itertools import islice

import numpy as np
from msgspec import Struct, structs

_SAMPLE = 64
"""Of a larger collection, only about so many items are measured."""


def estimate_bytes(root: object) -> int:
    """Add up the arrays, collections and Geiton's own objects that can be reached from `root`."""
    return round(_measure(root, set()))


def _measure(value: object, met: set[int]) -> float:
    if id(value) in met:
        return 0
    met.add(id(value))
    size = sys.getsizeof(value)
    if isinstance(value, np.ndarray):
        return size + _measure(value.base, met)
    if isinstance(value, dict):
        # Copies, since another thread may be filling a cache.
        return size + _measure_all(list(value), met) + _measure_all(list(value.values()), met)
    if isinstance(value, list | tuple | set | frozenset):
        return size + _measure_all(value, met)
    if isinstance(value, memoryview):
        return size + _measure(value.obj, met)
    if isinstance(value, Struct):
        return size + _measure_all(structs.astuple(value), met)
    if type(value).__module__.startswith("geiton.") and hasattr(value, "__dict__"):
        return size + _measure(vars(value), met)
    return size


def _measure_all(items: Collection[object], met: set[int]) -> float:
    sample = list(islice(items, 0, None, len(items) // _SAMPLE + 1))
    return sum(_measure(item, met) for item in sample) * len(items) / max(len(sample), 1)
