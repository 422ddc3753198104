"""Every kind of job: who may start it, the queue that runs it, and what it must wait for.

A worker's task and the API's schema each name their kind, and are found through this table.
"""

from typing import NamedTuple

from geiton_server.storage.access import Scope

QUEUES = ("answers", "short", "long")


class JobKind(NamedTuple):
    queue: str
    waits_for: tuple[str, ...] = ()
    """Earlier jobs of these kinds, for the same model, end before this one starts."""
    start: Scope = "admin"
    """The scope that starts or cancels one."""
    read: Scope = "annotate"
    """The scope that sees one. Results other than tags show the corpus's words."""
    listed: bool = True
    has_parts: bool = False
    """Whether it may share its work out, to jobs of the kind `part_of` it."""
    keeps_parts: bool = False
    """Whether the next job takes up the parts that a cancelled one had finished."""


def part_of(kind: str) -> str:
    return f"{kind}-part"


_IMPORTS = ("import", "backfill")
_CORPUS = (*_IMPORTS, "erase")
"""Jobs that read the corpus wait until it holds all that was sent before them, and no more."""
_VERSIONS = (*_CORPUS, "download", "base", "train", "teach")

KINDS = {
    "learn": JobKind("answers", ("learn",), listed=False),
    "import": JobKind("short", _CORPUS),
    "backfill": JobKind("short", _IMPORTS),
    "collect": JobKind("short", (*_CORPUS, "collect"), listed=False),
    "tag": JobKind("short", start="tag", read="tag", has_parts=True),
    "select": JobKind("short", (*_IMPORTS, "select", "base"), start="annotate", has_parts=True),
    "download": JobKind("long", ("download",)),
    "base": JobKind("long", (*_CORPUS, "download", "base", "train")),
    "train": JobKind("long", _VERSIONS),
    "teach": JobKind("long", _VERSIONS, has_parts=True, keeps_parts=True),
    "evaluate": JobKind("long", _VERSIONS),
    "diff": JobKind("short", _CORPUS, start="annotate"),
    "audit": JobKind("long", (*_CORPUS, "audit"), start="annotate"),
    "suggest-features": JobKind("long", _CORPUS),
    "simulate": JobKind("long", _CORPUS),
    "compare": JobKind("long", _CORPUS),
}
KINDS |= {part_of(name): JobKind(k.queue, listed=False) for name, k in KINDS.items() if k.has_parts}
# Any earlier job may end with erased text in its result.
KINDS["erase"] = JobKind("long", (*KINDS, "erase"), read="admin")
