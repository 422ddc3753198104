"""Works out what a file adds to a corpus, a batch of sentences at a time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec import Struct, structs

from geiton import labels
from geiton.corpus import Document, Sentence
from geiton.errors import LimitError
from geiton.runtime.limits import MAX_TAGS
from geiton.server.ledger import changes, resolving, rows
from geiton.server.ledger.changes import ROLES, UPLOAD, Role, Step, WordLabels, new_id
from geiton.server.ledger.documents import unused_id, usable_id
from geiton.server.ledger.entries import LAYERS, Entry, Labelling
from geiton.server.ledger.import_report import ImportReport
from geiton.server.ledger.matching import ROLE_COMMENTS, Incoming, Matcher
from geiton.server.ledger.state import Ledger

__all__ = ["ROLE_COMMENTS"]

MAX_LISTED_DOCUMENTS = 100


class Conflict(Struct, frozen=True):
    entry: str
    word: int
    form: str
    held: str
    arrived: str
    current: str
    """The word's label once the upload is in."""


class DocumentPart(NamedTuple):
    """A document, or a stretch of a long one."""

    document: Document
    continues: bool = False


class ImportPosition(Struct):
    """Where an import stands in the document that it is reading."""

    home: str | None = None
    """The corpus's document that takes its new sentences."""
    is_known: bool = False
    """Whether it is another version of sentences that the corpus has."""
    after: str | None = None


@dataclass
class ImportPlan:
    steps: list[Step] = field(default_factory=list)
    conflicts: list[Conflict] = field(default_factory=list)
    report: ImportReport = field(default_factory=ImportReport)
    position: ImportPosition = field(default_factory=ImportPosition)


def check_tag_count(tags: set[str]) -> None:
    if len(tags) > MAX_TAGS:
        raise LimitError(
            "The number of tags in the model",
            len(tags),
            MAX_TAGS,
            "Check that the labels come from the right column.",
        )


def plan_import(
    ledger: Ledger, content: Sequence[Document] | Sequence[Sentence], role: Role | None
) -> ImportPlan:
    """Plan a whole upload. Without a role, sentences are for training unless marked otherwise."""
    documents = [item for item in content if isinstance(item, Document)]
    if loose := tuple(item for item in content if isinstance(item, Sentence)):
        documents.append(Document(UPLOAD, loose, file=UPLOAD))
    return plan_batch(ledger, map(DocumentPart, documents), role, ImportPlan())


def plan_batch(
    ledger: Ledger,
    parts: Iterable[DocumentPart],
    role: Role | None,
    plan: ImportPlan,
    *,
    is_trial: bool = False,
) -> ImportPlan:
    """Add to a plan, whose report and position are those that the batches before left.

    In a trial, those batches were not stored.
    """
    parts = [
        DocumentPart(structs.replace(d, id=usable_id(d.id)), continues) for d, continues in parts
    ]
    sentences = [sentence for part in parts for sentence in part.document.sentences]
    check_tag_count({tag for s in sentences for tag in s.tags if tag} | ledger.tag_counts.keys())
    ledger.tables.twins.load(sentence.key for sentence in sentences)
    ledger.tables.documents.load(part.document.id for part in parts)
    planner = _Planner(ledger, plan, role)
    if is_trial and plan.position.home:
        planner.new_documents.add(plan.position.home)
    for part in parts:
        planner.take(part)
    plan.report.conflicts += len(plan.conflicts)
    return plan


class _Planner:
    def __init__(self, ledger: Ledger, plan: ImportPlan, role: Role | None) -> None:
        self._ledger, self._plan, self._report = ledger, plan, plan.report
        self._matcher = Matcher(ledger, role, plan.report.upload)
        self.new_documents: set[str] = set()
        self._new_wordings: set[tuple[str, Role]] = set()

    def take(self, part: DocumentPart) -> None:
        plan, document = self._plan, part.document
        arriving = self._matcher.match(document, plan.position.after if part.continues else None)
        if not part.continues:
            plan.position = self._begin(document, arriving)
        for incoming in arriving:
            if incoming.known and (incoming.is_certain or plan.position.is_known):
                self._join(incoming, incoming.known)
            else:
                self._add(incoming, document)
            self._count(incoming)
        if not (arriving or plan.position.home or part.continues):
            self._home(document)

    def _begin(self, document: Document, arriving: list[Incoming]) -> ImportPosition:
        self._report.documents += 1
        is_known, home = self._matcher.judge(document, arriving)
        if home is None:
            return ImportPosition(is_known=is_known)
        self._list(home.id)
        news = {k: v for k, v in document.metadata.items() if home.first_metadata.get(k) != v}
        if news := {
            key: value for key, value in news.items() if _differs(home.metadata, key, value)
        }:
            self._plan.steps.append(changes.EditDocument(home.id, news))
        return ImportPosition(home.id, is_known=True, after="")

    def _home(self, document: Document) -> str:
        """Give the document that takes new sentences, and make it if this is the first."""
        position = self._plan.position
        if position.home is None or self._is_gone(position.home):
            position.home, position.after = unused_id(document.id, self._is_gone), None
            self.new_documents.add(position.home)
            self._list(position.home)
            self._plan.steps.append(
                changes.AddDocument(
                    position.home,
                    document.id,
                    document.file,
                    document.metadata,
                    preamble=rows.preamble(document.sentences[0]) if document.sentences else (),
                    textless=not document.sentences,
                    verbatim=any(sentence.rows for sentence in document.sentences[:1]),
                )
            )
        return position.home

    def _is_gone(self, document_id: str) -> bool:
        is_ours = document_id in self.new_documents
        return not is_ours and self._ledger.tables.documents.get(document_id) is None

    def _list(self, document_id: str) -> None:
        if len(self._report.document_ids) < MAX_LISTED_DOCUMENTS:
            self._report.document_ids.append(document_id)

    def _add(self, incoming: Incoming, document: Document) -> None:
        ledger, position, sentence = self._ledger, self._plan.position, incoming.sentence
        home, twin_ids = self._home(document), ledger.twin_ids(incoming.key, incoming.role, 1)
        twin = ledger.entries.get(twin_ids[0].id) if twin_ids else None
        after = position.after
        if after and after not in ledger.entries and after not in self._matcher.taken:
            after = None  # It was split or removed while the upload was arriving.
        is_raw = not (sentence.labelled or sentence.lemmas)
        repeats = twin.id if twin and is_raw and twin.history else None
        step = changes.Add(new_id(), sentence, incoming.role, home, after, repeats)
        self._plan.steps.append(step)
        self._matcher.taken.add(step.id)
        position.after = None if after is None else step.id
        if incoming.replaces:
            self._plan.steps.append(changes.Remove(incoming.replaces.id))
            self._report.revised += 1
        else:
            self._report.added += 1
            self._report.repeats += (
                bool(twin) or (incoming.key, incoming.role) in self._new_wordings
            )
        self._new_wordings.add((incoming.key, incoming.role))
        if twin and not is_raw:
            self._note_conflicts(step.id, twin, dict(enumerate(sentence.tags)), sentence.tags)
            self._fill_gaps(incoming.known or twin, sentence)

    def _join(self, incoming: Incoming, known: Entry) -> None:
        plan, report, sentence = self._plan, self._report, incoming.sentence
        if known.document == plan.position.home:
            plan.position.after = known.id
        if sentence.key != known.key:  # Raw text, whose words someone has since cut otherwise.
            plan.steps.append(changes.Join(known.id))
            report.duplicates += 1
            return
        # The document that it stays in keeps its own header.
        own = tuple(line for line in sentence.comments if not rows.DOCUMENT_COMMENT.match(line))
        details = structs.replace(sentence, comments=own)
        bare = structs.replace(details, tags=(), lemmas=())
        has_details = rows.brings_details(known.sentence, details)
        plan.steps.append(changes.Join(known.id, bare if has_details else None))
        report.enriched += has_details
        # All its labels are recorded, so that they stand if an earlier upload is taken back.
        tags, own_lemmas = (resolving.given_labels(sentence, layer) for layer in LAYERS)
        step = changes.SetLabels(known.id, tags, own_lemmas)
        plan.steps += [step] if step.tags or step.lemmas else []
        given = Labelling(10**18, UPLOAD, None, step.tags, step.lemmas)
        history, length = [*resolving.standing(known), given], len(sentence.forms)
        renames = [rename for rename in self._ledger.renames if rename.undone_by is None]
        lemmas = resolving.current_labels(length, history, "lemmas")
        news = _news(known, step.tags)
        if news or tuple(lemmas) != known.sentence.word_lemmas:
            report.joined += 1
            outcome = resolving.current_labels(length, history, "tags", renames)
            self._note_conflicts(known.id, known, news, outcome)
        elif not has_details:
            report.duplicates += 1
        report.lemma_conflicts += sum(lemmas[word] != new for word, new in step.lemmas.items())

    def _fill_gaps(self, twin: Entry, sentence: Sentence) -> None:
        """Share a repeat's labels, or people would be asked what the file has just answered."""
        tags, lemmas = (
            {
                word: value
                for word, value in resolving.given_labels(sentence, layer).items()
                if resolving.labels_of(twin.sentence, layer)[word] is None
            }
            for layer in LAYERS
        )
        if tags or lemmas:
            self._plan.steps.append(changes.SetLabels(twin.id, tags, lemmas, copied=True))

    def _count(self, incoming: Incoming) -> None:
        report, sentence = self._report, incoming.sentence
        report.sentences += 1
        report.words += len(sentence.forms)
        report.labelled += sentence.labelled
        report.lemmas += len(sentence.lemmas) - sentence.lemmas.count(None)
        report.test_overlap += any(
            self._ledger.twin_ids(incoming.key, other, 1)
            or (incoming.key, other) in self._new_wordings
            for other in ROLES
            if (other == "test") != (incoming.role == "test")
        )

    def _note_conflicts(
        self, entry_id: str, known: Entry, arrived: WordLabels, outcome: Sequence[str | None]
    ) -> None:
        for word, tag in arrived.items():
            held, form = known.sentence.tags[word], known.sentence.forms[word]
            if tag and held and not labels.agree(held, tag):
                conflict = Conflict(entry_id, word, form, held, tag, outcome[word] or tag)
                self._plan.conflicts.append(conflict)


def _differs(metadata: dict[str, Any], key: str, value: object) -> bool:
    """A number that has been through a CoNLL-U comment comes back as text, and is no news."""
    return key not in metadata or value not in (metadata[key], str(metadata[key]))


def _news(known: Entry, tags: WordLabels) -> WordLabels:
    """Keep the tags that are neither current nor what the last upload already said."""
    uploaded: WordLabels = {}
    for item in resolving.standing(known):
        uploaded.update(item.tags if item.source == UPLOAD else {})
    return {
        w: tag for w, tag in tags.items() if tag not in (uploaded.get(w), known.sentence.tags[w])
    }
