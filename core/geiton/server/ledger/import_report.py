"""The result of an import job."""

from typing import Any

from msgspec import Struct


class ImportReport(Struct, kw_only=True):
    """What an upload held, and what became of it."""

    sentences: int = 0
    words: int = 0
    labelled: int = 0
    lemmas: int = 0
    documents: int = 0
    document_ids: list[str] = []
    """The first hundred documents' ids in the corpus."""
    added: int = 0
    """Sentences that were new to their document."""
    repeats: int = 0
    """Those of `added` whose words the corpus had already."""
    joined: int = 0
    """Known sentences that got tags or lemmas."""
    enriched: int = 0
    """Known sentences that got other columns, such as syntax, or comments."""
    revised: int = 0
    """Known sentences that came cut into other words, and were replaced."""
    duplicates: int = 0
    """Sentences that brought nothing new."""
    conflicts: int = 0
    """Words whose tag differs from one in the corpus; they go to review."""
    lemma_conflicts: int = 0
    """Words whose lemma differs from a person's, which stays."""
    test_overlap: int = 0
    """Sentences that are both among the test sentences and outside them."""
    upload: int | None = None
    """The change's number, for taking it back. None if nothing changed."""
    task: str | None = None
    task_set: bool = False
    """Whether it made `task` the model's task."""
    dry_run: bool = False
    skipped: int = 0
    """Bad records that were left out."""
    warnings: list[str] = []
    files: list[dict[str, Any]] = []
    """How each of the first hundred files was read."""
    sample: list[dict[str, Any]] = []
