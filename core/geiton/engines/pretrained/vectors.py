"""An encoder's vectors for sentences, made once for a corpus."""

import hashlib
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise

import msgspec
import numpy as np
from msgspec import structs

from geiton.engines.base import Words, batches
from geiton.engines.pretrained import environment, registry
from geiton.engines.pretrained.cache import VectorCache
from geiton.engines.pretrained.transformer import Halves
from geiton.runtime.progress import Progress, silent
from geiton.settings.pretrained import PretrainedOptions

RECIPE = 1
"""Part of every key. Raise it when the same encoder and words would give other vectors."""
_STEP_WORDS = 1_500
"""Done between reports of progress, and kept if the work is cancelled."""

_cache = lru_cache(maxsize=4)(VectorCache)


def vectors_of(
    sentences: Words, pinned: PretrainedOptions, progress: Progress = silent, *, cached: bool
) -> Halves:
    """Give (words, width). Only a corpus is `cached`: text that is just tagged leaves no trace."""
    transformer = registry.transformer(pinned)
    if not cached:
        return transformer.encode(sentences)
    cache = _cache(environment.cache_folder(), environment.cache_bytes())
    pinned = structs.replace(pinned, quantised=transformer.quantised)  # As it is on this machine.
    keys = [_key(pinned, forms) for forms in sentences]
    distinct = dict(zip(keys, sentences, strict=True))
    found = cache.get(distinct)
    # Sentences of like length waste least on padding.
    missing = sorted((forms for key, forms in distinct.items() if key not in found), key=len)
    done, words = 0, sum(map(len, missing))
    for step in batches(missing, _STEP_WORDS):
        progress(done / words, "encoding")
        parts = by_sentence(transformer.encode(step), step)
        fresh = {_key(pinned, f): part.tobytes() for f, part in zip(step, parts, strict=True)}
        cache.put(fresh)
        found |= fresh
        done += sum(map(len, step))
    joined = b"".join(found[key] for key in keys)
    return np.frombuffer(joined, np.float16).reshape(-1, transformer.width)


def by_sentence(vectors: Halves, sentences: Words) -> list[Halves]:
    return [vectors[first:end] for first, end in pairwise([0, *accumulate(map(len, sentences))])]


def _key(pinned: PretrainedOptions, forms: Sequence[str]) -> bytes:
    # A stranger's repository can claim any commit, so the name is part of the key too.
    origin = msgspec.json.encode([RECIPE, pinned])
    return hashlib.blake2b(origin + ascii(tuple(forms)).encode(), digest_size=16).digest()
