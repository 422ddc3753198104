"""The kinds of job: the queue that runs each, and what it must wait for."""

from typing import NamedTuple

QUEUES = ("answers", "short", "long")


class Kind(NamedTuple):
    queue: str
    waits_for: tuple[str, ...] = ()
    """Earlier jobs of these kinds, for the same model, end before this one starts."""
    listed: bool = True


_CORPUS = ("import", "settle")
"""Jobs that read the corpus wait until it holds all that was sent before them."""

KINDS = {
    "learn": Kind("answers", ("learn",), listed=False),
    "import": Kind("short", _CORPUS),
    "settle": Kind("short", _CORPUS, listed=False),
    "tag": Kind("short"),
    "tag-part": Kind("short", listed=False),
    "select": Kind("short", (*_CORPUS, "select", "base")),
    "select-part": Kind("short", listed=False),
    "download": Kind("long", ("download",)),
    "base": Kind("long", (*_CORPUS, "download", "base", "train")),
    "train": Kind("long", (*_CORPUS, "download", "base", "train", "teach")),
    "teach": Kind("long", (*_CORPUS, "download", "base", "train", "teach")),
    "teach-part": Kind("long", listed=False),
    "evaluate": Kind("long", (*_CORPUS, "download", "base", "train", "teach")),
    "audit": Kind("long", (*_CORPUS, "audit")),
    "suggest-features": Kind("long", _CORPUS),
    "simulate": Kind("long", _CORPUS),
    "compare": Kind("long", _CORPUS),
}
