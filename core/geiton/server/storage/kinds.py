"""The kinds of job: the queue that runs each, and what it must wait for."""

from typing import NamedTuple

QUEUES = ("answers", "short", "long")


class Kind(NamedTuple):
    queue: str
    waits_for: tuple[str, ...] = ()
    """Earlier jobs of these kinds, for the same model, end before this one starts."""
    listed: bool = True


KINDS = {
    "learn": Kind("answers", ("learn",), listed=False),
    "import": Kind("short", ("import",)),
    "tag": Kind("short"),
    "tag-part": Kind("short", listed=False),
    "select": Kind("short", ("import", "select")),
    "train": Kind("long", ("import", "train")),
    "evaluate": Kind("long", ("import", "train")),
    "audit": Kind("long", ("import", "audit")),
    "suggest-features": Kind("long", ("import",)),
    "simulate": Kind("long", ("import",)),
    "compare": Kind("long", ("import",)),
}
