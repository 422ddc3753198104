"""Working out what a file adds to a corpus, a batch of sentences at a time."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from msgspec import Struct, structs

from geiton import labels
from geiton.document import Document, Sentence
from geiton.errors import LimitError
from geiton.limits import MAX_TAGS
from geiton_server.corpus import changes
from geiton_server.corpus.changes import (
    LAYERS,
    ROLES,
    UPLOAD,
    DocumentRecord,
    Entry,
    Labelling,
    Role,
    Step,
    WordLabels,
    new_id,
)
from geiton_server.corpus.details import DOCUMENT_COMMENT, NEW_DOCUMENT, brings_details, preamble
from geiton_server.corpus.documents import unused_id, usable_id
from geiton_server.corpus.history import (
    current_labels,
    given_labels,
    labels_of,
    standing,
    words_labelled_by_people,
)
from geiton_server.corpus.ledger import Ledger

# The result of an import job.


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


# Tells which of an upload's sentences the corpus has already, and which only repeat its words.


ROLE_COMMENTS: dict[Role, str] = {role: f"# geiton_role = {role}" for role in ("dev", "test")}
"""An export marks these, so that uploading it again does not train on them."""
SPARE_CANDIDATES = 32
"""How many more twins are read than a document has sentences of their wording."""


@dataclass
class Incoming:
    key: str
    sentence: Sentence
    role: Role
    known: Entry | None = None
    """The corpus's sentence that it may be."""
    is_certain: bool = False
    """Whether their ids say so. If not, the rest of its document decides."""
    replaces: Entry | None = None
    """The corpus's sentence of the same id and text, which is cut into other words."""


class Matcher:
    """Matches each of the corpus's sentences at most once in the upload numbered `upload`."""

    def __init__(self, ledger: Ledger, role: Role | None, upload: int | None) -> None:
        self._ledger, self._role, self._upload = ledger, role, upload
        self.taken: set[str] = set()

    def match(self, document: Document, after: str | None) -> list[Incoming]:
        """Match a document or, `after` the sentence with which its last part ended, a part."""
        arriving = [self._placed(sentence) for sentence in document.sentences]
        copies: dict[tuple[str, Role], list[Incoming]] = {}
        for incoming in arriving:
            copies.setdefault((incoming.key, incoming.role), []).append(incoming)
        last = self._ledger.entries.get(after) if after else None
        candidates = {name: self._candidates(all_, document, last) for name, all_ in copies.items()}
        found = self._ledger.fetch(i for ids in candidates.values() for i in ids)
        free = {
            wording: [found[i] for i in ids if i in found and self._upload not in found[i].holders]
            for wording, ids in candidates.items()
        }
        for by_id in (True, False):
            for incoming in (i for i in arriving if i.known is None):
                for twin in free[incoming.key, incoming.role]:
                    fits = self._has_its_id if by_id else self._could_be
                    if twin.id not in self.taken and fits(incoming.sentence, twin, document):
                        incoming.known, incoming.is_certain = twin, by_id
                        self.taken.add(twin.id)
                        break
        if self._ledger.tables.documents.get(document.id):
            self._match_by_text([i for i in arriving if i.known is None], document)
        return arriving

    def judge(
        self, document: Document, arriving: list[Incoming]
    ) -> tuple[bool, DocumentRecord | None]:
        """Tell whether a document is mostly known sentences, and which document it is anew."""
        known = [entry for i in arriving if (entry := i.known or i.replaces)]
        homes = Counter(e.document for e in known if self._is_namesake(e.document, document))
        if not arriving and self._is_namesake(document.id, document):
            homes[document.id] = 1
        for home, count in homes.most_common(1):
            (size,) = self._ledger.tables.progress.some([f"sentences {home}"])
            if 2 * count > min(size, len(arriving)) and (arriving or not size):
                return True, self._ledger.tables.documents.get(home)
        return 2 * len(known) > len(arriving), None

    def _placed(self, sentence: Sentence) -> Incoming:
        """Take an export's mark off a sentence, and decide its role."""
        key, ledger = sentence.key, self._ledger
        for marked, comment in ROLE_COMMENTS.items():
            if comment in sentence.comments:
                comments = tuple(line for line in sentence.comments if line != comment)
                plain = structs.replace(sentence, comments=comments)
                return Incoming(key, plain, self._role or marked)
        if self._role is None and not ledger.twin_ids(key, "train", 1):
            # One that was set aside, as a dev sample of the pool is, must stay aside.
            for role in ROLE_COMMENTS:
                for twin in ledger.fetch(t.id for t in ledger.twin_ids(key, role, 1)).values():
                    is_raw = all(item.source != UPLOAD for item in standing(twin))
                    if is_raw or twin.first_role == "train":
                        return Incoming(key, sentence, role)
        return Incoming(key, sentence, self._role or "train")

    def _candidates(
        self, copies: list[Incoming], document: Document, last: Entry | None
    ) -> list[str]:
        """Name the twins worth reading, those of the document's own earlier version first."""
        ledger, key, role = self._ledger, copies[0].key, copies[0].role
        listed = ledger.listed_twins(key, role)
        own = [twin for twin in listed if self._is_namesake(twin.document, document)]
        home, place = (last.document, f"{last.place}!") if last else (document.id, "")
        if self._is_namesake(home, document):
            own += islice(ledger.repeats(key, role, home, place), len(copies) + SPARE_CANDIDATES)
        sentences = (incoming.sentence for incoming in copies)
        is_raw = not any(s.labelled or s.lemmas or s.sent_id for s in sentences)
        elsewhere = [] if is_raw else ledger.twin_ids(key, role, len(copies) + SPARE_CANDIDATES)
        return list(dict.fromkeys(twin.id for twin in (*own, *elsewhere)))

    def _is_namesake(self, document_id: str, document: Document) -> bool:
        if not document_id.startswith(document.id):
            return False
        record = self._ledger.tables.documents.get(document_id)
        if record is None or record.removed or record.added_by == self._upload:
            return False
        return document.id in (record.id, record.name)

    def _has_its_id(self, sentence: Sentence, twin: Entry, document: Document) -> bool:
        if sentence.sent_id not in (twin.id, twin.sentence.sent_id or twin.id):
            return False
        # Many files number each document's sentences from 1.
        is_plain_number = bool(re.fullmatch(r"s?\d{1,6}", sentence.sent_id or ""))
        return not (is_plain_number and is_named(document)) or self._is_namesake(
            twin.document, document
        )

    def _could_be(self, sentence: Sentence, twin: Entry, document: Document) -> bool:
        """Outside its own document, a labelled twin with another id is another sentence."""
        own = twin.sentence
        is_numbered = not own.rows and (own.sent_id or "").startswith(self._stem(twin))
        has_other_id = sentence.sent_id and own.sent_id and not is_numbered
        # An export renames a sentence whose id another document has used.
        if self._is_namesake(twin.document, document):
            return not (has_other_id and own.labelled) or is_named(document)
        if has_other_id and own.labelled:
            return False
        return bool(sentence.labelled or sentence.lemmas) and not (
            has_other_id and is_named(document)
        )

    def _stem(self, twin: Entry) -> str:
        record = self._ledger.tables.documents.get(twin.document)
        return f"{record.stem if record else twin.document}-"

    def _match_by_text(self, unmatched: list[Incoming], document: Document) -> None:
        """Find the sentences that one side has cut into other words."""
        found = self._ledger.with_text(incoming.sentence.text for incoming in unmatched)
        for incoming in unmatched:
            new, entry = incoming.sentence, found.get(incoming.sentence.text)
            if not entry or entry.key == incoming.key or entry.id in self.taken:
                continue
            if entry.role != incoming.role or not self._is_namesake(entry.document, document):
                continue
            if not (new.rows or new.labelled or new.lemmas):
                incoming.known = entry
            elif new.sent_id == entry.sentence.sent_id and _keeps_peoples_work(entry, new):
                incoming.replaces = entry
            self.taken.add(entry.id)


def is_named(document: Document) -> bool:
    """Tell whether a document's id is its own, and not made from its file's name."""
    comments = document.sentences[0].comments if document.sentences else ()
    if any(NEW_DOCUMENT.match(line) and "=" in line for line in comments):
        return True
    return not (document.file or "").startswith(re.sub(r"-\d+$", "", document.id))


def _keeps_peoples_work(entry: Entry, new: Sentence) -> bool:
    """Tell whether a file has every tag and lemma that people gave the words that it keeps."""
    old = entry.sentence
    return entry.reshaped_by is None and all(
        (old.forms[word], labels_of(old, layer)[word])
        in zip(new.forms, labels_of(new, layer), strict=True)
        for layer in LAYERS
        for word in words_labelled_by_people(entry, layer)
        if old.forms[word] in new.forms
    )


# Works out what a file adds to a corpus, a batch of sentences at a time.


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
                    preamble=preamble(document.sentences[0]) if document.sentences else (),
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
        own = tuple(line for line in sentence.comments if not DOCUMENT_COMMENT.match(line))
        details = structs.replace(sentence, comments=own)
        bare = structs.replace(details, tags=(), lemmas=())
        has_details = brings_details(known.sentence, details)
        plan.steps.append(changes.Join(known.id, bare if has_details else None))
        report.enriched += has_details
        # All its labels are recorded, so that they stand if an earlier upload is taken back.
        tags, own_lemmas = (given_labels(sentence, layer) for layer in LAYERS)
        step = changes.SetLabels(known.id, tags, own_lemmas)
        plan.steps += [step] if step.tags or step.lemmas else []
        given = Labelling(10**18, UPLOAD, None, step.tags, step.lemmas)
        history, length = [*standing(known), given], len(sentence.forms)
        renames = [rename for rename in self._ledger.renames if rename.undone_by is None]
        lemmas = current_labels(length, history, "lemmas")
        news = _news(known, step.tags)
        if news or tuple(lemmas) != known.sentence.word_lemmas:
            report.joined += 1
            outcome = current_labels(length, history, "tags", renames)
            self._note_conflicts(known.id, known, news, outcome)
        elif not has_details:
            report.duplicates += 1
        report.lemma_conflicts += sum(lemmas[word] != new for word, new in step.lemmas.items())

    def _fill_gaps(self, twin: Entry, sentence: Sentence) -> None:
        """Share a repeat's labels, or people would be asked what the file has just answered."""
        tags, lemmas = (
            {
                word: value
                for word, value in given_labels(sentence, layer).items()
                if labels_of(twin.sentence, layer)[word] is None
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
    for item in standing(known):
        uploaded.update(item.tags if item.source == UPLOAD else {})
    return {
        w: tag for w, tag in tags.items() if tag not in (uploaded.get(w), known.sentence.tags[w])
    }
