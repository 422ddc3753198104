"""Working out what a file adds to a corpus, a batch of sentences at a time."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from msgspec import Struct, structs

from geiton.document import LEMMAS, SYNTAX, XPOS, Document, Role, Sentence, sentence_id_stem
from geiton.errors import LimitError
from geiton.layers import WordLabels, kind_of
from geiton.limits import MAX_TAGS
from geiton_server.corpus import changes
from geiton_server.corpus.changes import (
    ROLES,
    UPLOAD,
    DocumentRecord,
    Entry,
    LayerLabels,
    Step,
    new_id,
)
from geiton_server.corpus.details import (
    details_of,
    preamble,
)
from geiton_server.corpus.documents import unused_id, usable_id
from geiton_server.corpus.history import (
    given_labels,
    standing,
    words_labelled_by_people,
)
from geiton_server.corpus.ledger import Ledger


class ImportReport(Struct, kw_only=True):
    """What an upload held, and what became of it."""

    sentences: int = 0
    words: int = 0
    labelled: int = 0
    lemmas: int = 0
    layers: dict[str, int] = {}
    """The labelled words of each layer. `labelled` counts those of `task`."""
    documents: int = 0
    document_ids: list[str] = []
    """The first hundred documents' ids in the corpus."""
    added: int = 0
    """Sentences that were new to their document."""
    repeats: int = 0
    """Those of `added` whose words the corpus had already."""
    joined: int = 0
    """Known sentences that got labels, other than XPOS or syntax beside the main layer."""
    enriched: int = 0
    """Known sentences that got XPOS, syntax, other columns or comments."""
    revised: int = 0
    """Known sentences that came cut into other words, and were replaced."""
    duplicates: int = 0
    """Sentences that brought nothing new."""
    conflicts: int = 0
    """Words whose tag differs from one in the corpus; they go to review. Outside the main layer,
    only a person's label is defended so, and an earlier file's gives way."""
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


SPARE_CANDIDATES = 32
"""How many more duplicates are read than a document has sentences with their words."""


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
            name: [found[i] for i in ids if i in found and self._upload not in found[i].holders]
            for name, ids in candidates.items()
        }
        for by_id in (True, False):
            for incoming in (i for i in arriving if i.known is None):
                for duplicate in free[incoming.key, incoming.role]:
                    fits = self._has_its_id if by_id else self._could_be
                    if duplicate.id not in self.taken and fits(
                        incoming.sentence, duplicate, document
                    ):
                        incoming.known, incoming.is_certain = duplicate, by_id
                        self.taken.add(duplicate.id)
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
        """Decide a sentence's role. An export states it, so that no test is trained on."""
        key, ledger = sentence.key, self._ledger
        sentence = sentence.named(ledger.settings.task)
        if given := self._role or sentence.role:
            return Incoming(key, sentence, given)
        if not ledger.duplicate_ids(key, "train", 1):
            # One that was set aside, as a dev sample of the pool is, must stay aside.
            for role in ROLES[1:]:
                for known in ledger.fetch(
                    d.id for d in ledger.duplicate_ids(key, role, 1)
                ).values():
                    is_raw = all(item.source != UPLOAD for item in standing(known))
                    if is_raw or known.first_role == "train":
                        return Incoming(key, sentence, role)
        return Incoming(key, sentence, "train")

    def _candidates(
        self, copies: list[Incoming], document: Document, last: Entry | None
    ) -> list[str]:
        """Name the duplicates worth reading, those of the document's own earlier version first."""
        ledger, key, role = self._ledger, copies[0].key, copies[0].role
        listed = ledger.listed_duplicates(key, role)
        own = [duplicate for duplicate in listed if self._is_namesake(duplicate.document, document)]
        home, start = (last.document, f"{last.sort_key}!") if last else (document.id, "")
        if self._is_namesake(home, document):
            own += islice(ledger.repeats(key, role, home, start), len(copies) + SPARE_CANDIDATES)
        sentences = (incoming.sentence for incoming in copies)
        is_raw = not any(s.layers or s.sent_id for s in sentences)
        elsewhere = (
            [] if is_raw else ledger.duplicate_ids(key, role, len(copies) + SPARE_CANDIDATES)
        )
        return list(dict.fromkeys(duplicate.id for duplicate in (*own, *elsewhere)))

    def _is_namesake(self, document_id: str, document: Document) -> bool:
        if not document_id.startswith(document.id):
            return False
        record = self._ledger.tables.documents.get(document_id)
        if record is None or record.removed or record.added_by == self._upload:
            return False
        return document.id in (record.id, record.name)

    def _has_its_id(self, sentence: Sentence, duplicate: Entry, document: Document) -> bool:
        if sentence.sent_id not in (duplicate.id, duplicate.sentence.sent_id or duplicate.id):
            return False
        # Many files number each document's sentences from 1.
        is_plain_number = bool(re.fullmatch(r"s?\d{1,6}", sentence.sent_id or ""))
        return not (is_plain_number and document.has_own_id) or self._is_namesake(
            duplicate.document, document
        )

    def _could_be(self, sentence: Sentence, duplicate: Entry, document: Document) -> bool:
        """Outside its own document, a labelled duplicate with another id is another sentence."""
        own = duplicate.sentence
        home = self._ledger.tables.documents.get(duplicate.document)
        stem = home.stem if home and home.stem else duplicate.document
        is_numbered = not own.extras and (own.sent_id or "").startswith(f"{stem}-")
        has_other_id = sentence.sent_id and own.sent_id and not is_numbered
        # An export renames a sentence whose id another document has used.
        if self._is_namesake(duplicate.document, document):
            return not (has_other_id and own.layers) or document.has_own_id
        if has_other_id and own.layers:
            return False
        return bool(sentence.layers) and not (has_other_id and document.has_own_id)

    def _match_by_text(self, unmatched: list[Incoming], document: Document) -> None:
        """Find the sentences that one side has cut into other words."""
        found = self._ledger.with_text(incoming.sentence.text for incoming in unmatched)
        for incoming in unmatched:
            new, entry = incoming.sentence, found.get(incoming.sentence.text)
            if not entry or entry.key == incoming.key or entry.id in self.taken:
                continue
            if entry.role != incoming.role or not self._is_namesake(entry.document, document):
                continue
            if not (new.extras or new.layers):
                incoming.known = entry
            elif new.sent_id == entry.sentence.sent_id and _may_replace(entry, new):
                incoming.replaces = entry
            self.taken.add(entry.id)


def _may_replace(entry: Entry, new: Sentence) -> bool:
    """Tell whether a file has every label that people gave the words that it keeps.

    One that has only other layers than the main one has no say in how the sentence is cut.
    """
    old = entry.sentence
    if entry.reshaped_by or (old.labelled and new.layers and old.main not in new.layers):
        return False
    return all(
        (old.forms[word], column[word]) in zip(new.forms, new.labels(layer), strict=True)
        for layer, column in old.layers.items()
        for word in words_labelled_by_people(entry, layer)
        if old.forms[word] in new.forms
    )


# Works out what a file adds to a corpus, a batch of sentences at a time.


MAX_LISTED_DOCUMENTS = 100


class Conflict(Struct, frozen=True):
    entry: str
    layer: str
    word: int
    form: str
    held: str
    arrived: str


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
        documents.append(Document(UPLOAD, loose, file=UPLOAD, has_own_id=False))
    return plan_batch(ledger, documents, role, ImportPlan())


def plan_batch(
    ledger: Ledger,
    parts: Iterable[Document],
    role: Role | None,
    plan: ImportPlan,
    *,
    is_trial: bool = False,
) -> ImportPlan:
    """Add to a plan, whose report and position are those that the batches before left.

    In a trial, those batches were not stored.
    """
    parts = [structs.replace(part, id=usable_id(part.id)) for part in parts]
    sentences = [sentence for part in parts for sentence in part.sentences]
    for name in {name for sentence in sentences for name in sentence.layers}:
        if ledger.settings.layer(name).is_tagged:
            tags = {tag for sentence in sentences for tag in sentence.layers.get(name, ()) if tag}
            check_tag_count(tags | ledger.tag_counts(name).keys())
    ledger.tables.duplicates.load(sentence.key for sentence in sentences)
    ledger.tables.documents.load(part.id for part in parts)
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
        self._new_keys: set[tuple[str, Role]] = set()

    def take(self, document: Document) -> None:
        """Plan a document, or the next part of a long one."""
        plan, is_first = self._plan, document.is_first_part
        arriving = self._matcher.match(document, None if is_first else plan.position.after)
        if is_first:
            plan.position = self._begin(document, arriving)
        for incoming in arriving:
            if incoming.known and (incoming.is_certain or plan.position.is_known):
                self._join(incoming, incoming.known)
            else:
                self._add(incoming, document)
            self._count(incoming)
        if is_first and not (arriving or plan.position.home):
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
            opening = next(iter(document.sentences), None)
            self._plan.steps.append(
                changes.AddDocument(
                    id=position.home,
                    name=document.id,
                    stem=sentence_id_stem(position.home),
                    file=document.file,
                    first_metadata=document.metadata,
                    preamble=preamble(opening) if opening else (),
                    textless=opening is None,
                    heading="unless-alone" if opening and opening.extras else "always",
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
        home, duplicate_ids = (
            self._home(document),
            ledger.duplicate_ids(incoming.key, incoming.role, 1),
        )
        duplicate = ledger.entries.get(duplicate_ids[0].id) if duplicate_ids else None
        after = position.after
        if after and after not in ledger.entries and after not in self._matcher.taken:
            after = None  # It was split or removed while the upload was arriving.
        is_raw = not sentence.layers
        repeats = duplicate.id if duplicate and is_raw and duplicate.history else None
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
                bool(duplicate) or (incoming.key, incoming.role) in self._new_keys
            )
        self._new_keys.add((incoming.key, incoming.role))
        if duplicate and not is_raw:
            self._note_conflicts(step.id, duplicate, given_labels(sentence, ledger.settings))
            self._fill_gaps(incoming.known or duplicate, sentence)

    def _join(self, incoming: Incoming, known: Entry) -> None:
        plan, report, sentence = self._plan, self._report, incoming.sentence
        if known.document == plan.position.home:
            plan.position.after = known.id
        if sentence.key != known.key:  # Raw text, whose words someone has since cut otherwise.
            plan.steps.append(changes.Join(known.id))
            report.duplicates += 1
            return
        settings = self._ledger.settings
        details = details_of(known.sentence, sentence, settings)
        plan.steps.append(changes.Join(known.id, details))
        # All its labels are recorded, so that they stand if an earlier upload is taken back.
        if labels := given_labels(sentence, settings):
            plan.steps.append(changes.SetLabels(known.id, labels))
        news = {layer: own for layer in labels if (own := _news(known, layer, labels[layer]))}
        self._note_conflicts(known.id, known, news)
        aside = {XPOS, SYNTAX} - {settings.task}
        if news.keys() - aside:
            report.joined += 1
        if details or news.keys() & aside:
            report.enriched += 1
        if not (details or news):
            report.duplicates += 1
        people, held = words_labelled_by_people(known, LEMMAS), known.sentence.labels(LEMMAS)
        lemmas = labels.get(LEMMAS, {})
        report.lemma_conflicts += sum(
            held[w] not in (None, lemmas[w]) for w in people & lemmas.keys()
        )

    def _fill_gaps(self, duplicate: Entry, sentence: Sentence) -> None:
        """Share a repeat's labels, or people would be asked what the file has just answered."""
        labels: LayerLabels = {}
        for layer, given in given_labels(sentence, self._ledger.settings).items():
            held = duplicate.sentence.labels(layer)
            is_tree = kind_of(self._ledger.settings.layer(layer)).refers_to_words
            if not is_tree and (gaps := {w: given[w] for w in given if held[w] is None}):
                labels[layer] = gaps
        if labels:
            self._plan.steps.append(changes.SetLabels(duplicate.id, labels, copied=True))

    def _count(self, incoming: Incoming) -> None:
        report, sentence = self._report, incoming.sentence
        report.sentences += 1
        report.words += len(sentence.forms)
        for layer in sentence.layers:
            report.layers[layer] = report.layers.get(layer, 0) + sentence.count(layer)
        report.labelled = report.layers.get(report.task or self._ledger.settings.task, 0)
        report.lemmas = report.layers.get(LEMMAS, 0)
        report.test_overlap += any(
            self._ledger.duplicate_ids(incoming.key, other, 1)
            or (incoming.key, other) in self._new_keys
            for other in ROLES
            if (other == "test") != (incoming.role == "test")
        )

    def _note_conflicts(self, entry_id: str, known: Entry, arrived: LayerLabels) -> None:
        settings, forms = self._ledger.settings, known.sentence.forms
        for layer in (layer for layer in map(settings.layer, arrived) if layer.is_tagged):
            given, present = arrived[layer.name], known.sentence.labels(layer.name)
            words = set(given)
            if layer.name != settings.task:
                words &= words_labelled_by_people(known, layer.name)
            for word in sorted(words):
                held, tag = present[word], given[word]
                if tag and held and not kind_of(layer).agree(held, tag):
                    conflict = Conflict(entry_id, layer.name, word, forms[word], held, tag)
                    self._plan.conflicts.append(conflict)


def _differs(metadata: dict[str, Any], key: str, value: object) -> bool:
    """A number that has been through a CoNLL-U comment comes back as text, and is no news."""
    return key not in metadata or value not in (metadata[key], str(metadata[key]))


def _news(known: Entry, layer: str, given: WordLabels) -> WordLabels:
    """Keep the labels that are neither current nor what the last upload already said."""
    uploaded: WordLabels = {}
    for item in standing(known):
        uploaded.update(item.of(layer) if item.source == UPLOAD else {})
    held = known.sentence.labels(layer)
    return {w: label for w, label in given.items() if label not in (uploaded.get(w), held[w])}
