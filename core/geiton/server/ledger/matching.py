"""Tells which of an upload's sentences the corpus has already, and which only repeat its words."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from msgspec import structs

from geiton.corpus import Document, Sentence
from geiton.server.ledger import resolving
from geiton.server.ledger.changes import UPLOAD, Role
from geiton.server.ledger.entries import LAYERS, DocumentRecord, Entry
from geiton.server.ledger.rows import NEW_DOCUMENT
from geiton.server.ledger.state import Ledger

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
                    is_raw = all(item.source != UPLOAD for item in resolving.standing(twin))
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
        (old.forms[word], resolving.labels_of(old, layer)[word])
        in zip(new.forms, resolving.labels_of(new, layer), strict=True)
        for layer in LAYERS
        for word in resolving.words_labelled_by_people(entry, layer)
        if old.forms[word] in new.forms
    )
