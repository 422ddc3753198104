"""Making removals final: which text is gone for good, and taking it out of a corpus's tables.

A taken-back upload leaves no sentences behind, only traces of them. So this works as a garbage
collector does: a survey marks all that is in use, and sweeps take out what it did not mark. A sweep
may be cut into batches, and repeated.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain

from more_itertools import chunked
from msgspec import structs

from geiton.document import Sentence, sentence_key
from geiton.errors import cited
from geiton_server.corpus.changes import COLLECT, UPLOAD, ChangeRecord, Entry, JournalItem
from geiton_server.corpus.indexes import Indexer, search_term
from geiton_server.corpus.ledger import Ledger
from geiton_server.corpus.tables import LAST, PAGE, CorpusTables
from geiton_server.corpus.writing import DOCUMENT, HEADER, SENTENCE

EVERY = "*"
"""With a pattern, a table is read a page at a time."""
ERASED = "Changed text that has since been erased"
Sweep = Callable[[CorpusTables, Sequence[str]], None]
"""Changes a batch of a table's fields or of an index's members, as it now finds them."""


def removals(tables: CorpusTables, through: int) -> list[str]:
    """Number the changes, up to `through`, that removed sentences or documents."""
    numbers = {r.number for _, r in tables.records.values(EVERY) if "remove" in r.actions}
    for _, document in tables.documents.values(EVERY):
        numbers.update(number for number, edit in document.edits if edit.removed)
    return [str(number) for number in sorted(numbers) if number <= through]


def seal(tables: CorpusTables, numbers: Sequence[str], *, undone: bool = False) -> None:
    """Mark as erased those that stand, which makes them final; or else those that are `undone`."""
    tables.records.load(numbers)
    for record in filter(None, map(tables.records.get, numbers)):
        if record.undone == undone and not record.erased:
            tables.records.put(str(record.number), structs.replace(record, erased=True))


class Survey:
    """What a corpus has or can get back, as against what is gone for good.

    It holds ids, hashes and distinct words, but no sentences. No upload may run while it is in use.
    """

    def __init__(self, ledger: Ledger, reopen: Callable[[], Ledger]) -> None:
        self._tables, self._revision = ledger.tables, ledger.revision
        # The marks: the ids, documents, content hashes and search terms of the sentences in use.
        self._ids: set[str] = set()
        self._documents: set[str] = set()
        self._keys: set[str] = set()
        self._terms: set[str] = set()
        self._successors: dict[str, Sequence[str]] = {}
        """The sentences that have the words of one that a split, a join or their undoing took."""
        self._reshapes: list[str] = []
        self._sealed: set[int] = set()
        self._collected: set[int] = set()
        self._taken_back: list[ChangeRecord] = []
        self._erased_documents: dict[str, set[int]] = {}
        """Each with the changes that removed it."""
        self._erased_entries: list[str] = []
        self._erased_keys: set[str] = set()
        self._untidy_entries: list[str] = []
        self._stays: set[tuple[int, int]] = set()
        """The changes that brought and took training text that is now gone."""
        self._read_records()
        self._read_sentences()
        self._stale_terms = {term for term, _ in self._tables.postings.values(EVERY)}
        self.follow(ledger := reopen())
        self.periods = self._read_history(ledger)
        """The revisions at which the corpus may have had training words that it now lacks."""

    def follow(self, ledger: Ledger) -> None:
        """Mark all that has come, or come back, since the last look."""
        tables = ledger.tables
        for item in ledger.journal(self._revision):
            for key in item.retaught.keys() - self._erased_keys:
                self._mark_words(key, item.retaught[key])
            ids = _linked_sentences(tables, item.change)
            for record in tables.records.peek([str(n) for n in (item.change, *item.undoes)]):
                self._ids.update(record.made if record else ())
                for replaced in record.replaced if record else ():
                    self._mark(replaced)
            for entry in tables.entries.peek(ids):
                if entry and not self._removers(entry):
                    self._mark(entry)
        self._revision = ledger.revision

    @property
    def counts(self) -> dict[str, int]:
        """Count the removed sentences and documents, and the taken-back uploads."""
        return {
            "sentences": len(self._erased_entries),
            "documents": len(self._erased_documents),
            "uploads": sum(record.source == UPLOAD for record in self._taken_back),
        }

    @property
    def found_any(self) -> bool:
        return any(self.counts.values()) or bool(self._erased_keys or self._stale_terms)

    @property
    def taken_back_files(self) -> set[str | None]:
        return {record.name for record in self._taken_back}

    def has_sentence(self, entry_id: str) -> bool:
        """Tell whether all of a sentence's words are still there, in it or in its successors."""
        successors = self._successors.get(entry_id)
        return entry_id in self._ids or bool(successors and all(map(self.has_sentence, successors)))

    def has_words(self, key: str) -> bool:
        return key in self._keys

    def is_erased(self, forms: Sequence[str]) -> bool:
        """Tell whether words from anywhere are an erased sentence, or `mention` one."""
        key = sentence_key(forms)
        return key not in self._keys and (key in self._erased_keys or self.mentions(forms))

    def mentions(self, forms: Iterable[str]) -> bool:
        """Tell whether any of these words was in erased text, and is nowhere else in the corpus."""
        terms = map(search_term, forms)
        return any(term in self._stale_terms and term not in self._terms for term in terms)

    def erased_sentences(self, ledger: Ledger, *, with_pool: bool) -> Iterator[Sentence]:
        """Read the erased sentences of which the sweeps have yet to take the last copy.

        Those that never had a label come only `with_pool`.
        """
        entries, records = ledger.tables.entries, ledger.tables.records
        removed = chain.from_iterable(map(entries.peek, chunked(self._erased_entries, PAGE)))
        reshapes = chain.from_iterable(map(records.peek, chunked(self._reshapes, PAGE)))
        stored = chain(removed, (entry for r in reshapes if r for entry in r.replaced))
        wanted = (entry for entry in stored if entry and (with_pool or entry.history))
        yield from (entry.sentence for entry in wanted if entry.key not in self._keys)
        for item in ledger.journal():
            yield from (
                Sentence.of(item.retaught[key]) for key in item.retaught.keys() - self._keys
            )

    def sweeps(self) -> Iterator[tuple[Sweep, Iterable[str]]]:
        """Give each sweep with all that it must go through. None takes what a later one needs."""
        tables = self._tables
        yield self._scrub_records, (number for number, _ in tables.records.values(EVERY))
        yield self._scrub_entries, [*self._erased_entries, *self._untidy_entries]
        yield self._drop_documents, list(self._erased_documents)
        yield self._drop_links, tables.links.between()
        yield self._drop_counts, list(tables.progress.all())
        yield self._drop_tags, [name for name, count in tables.tags.all().items() if not count]
        yield self._drop_sources, [EVERY]
        texts = tables.texts.values(EVERY)
        yield self._drop_texts, (name for name, key in texts if key not in self._keys)
        # Until an upload's words have left the corpus, the versions that read them have stayed.
        done = [str(record.number) for record in self._taken_back if self._stale_terms]
        yield partial(seal, undone=True), done
        yield self._drop_postings, sorted(self._stale_terms)

    def scrubbed(self, item: JournalItem) -> JournalItem:
        kept = {key: forms for key, forms in item.retaught.items() if key in self._keys}
        return structs.replace(item, retaught=kept)

    # Marking

    def _read_records(self) -> None:
        for number, record in self._tables.records.values(EVERY):
            self._collected.update([record.number] if record.source == COLLECT else ())
            if record.undone_by is None:
                self._sealed.update([record.number] if record.erased else ())
            elif not record.erased and (record.source == UPLOAD or "add" in record.actions):
                self._taken_back.append(record)
                self._stays.add((record.number, record.undone_by))
            if record.replaced:
                self._reshapes.append(number)
                old = [entry.id for entry in record.replaced]
                before, after = (record.made, old) if record.undone else (old, record.made)
                self._successors.update(dict.fromkeys(before, after))

    def _read_sentences(self) -> None:
        for name, document in self._tables.documents.values(EVERY):
            if removers := self._sealed.intersection(n for n, e in document.edits if e.removed):
                self._erased_documents[name] = removers
        for entry_id, entry in self._tables.entries.values(EVERY):
            if removers := self._removers(entry):
                self._erased_entries.append(entry_id)
                self._erased_keys.add(entry.key)
                # No refit reads a collected sentence before someone labels or uploads it.
                is_read = entry.history or not self._collected.issuperset(entry.holders)
                if is_read and "train" in (entry.role, entry.first_role):
                    self._stays.add((entry.added_by, min(removers)))
            else:
                self._mark(entry)
                self._untidy_entries += [entry_id] if _tidied(entry) != entry else []

    def _read_history(self, ledger: Ledger) -> list[range]:
        whole: set[int | None] = set()
        for page in chunked(self._reshapes, PAGE):
            for record in filter(None, self._tables.records.peek(page)):
                if self._is_whole(record):
                    whole |= {record.number, record.undone_by}
                    for entry in record.replaced:
                        self._mark(entry)
                else:
                    self._erased_keys.update(entry.key for entry in record.replaced)
        for name, document in self._tables.documents.values(EVERY):
            if document.serial and name not in self._documents:  # Its last sentence has gone.
                self._erased_documents.setdefault(name, set())
        first: dict[int, int] = {}
        last: dict[int, int] = {}
        reshapes, worked_on = set(map(int, self._reshapes)) - whole, []
        for revision, item in enumerate(ledger.journal(), 1):
            first.setdefault(item.change, revision)
            last[item.change] = revision
            if item.change in reshapes or not self._ids.issuperset(item.touched):
                worked_on.append(revision)
            for key, forms in item.retaught.items():
                if item.change in whole:
                    self._mark_words(key, forms)
                elif key not in self._keys:
                    self._erased_keys.add(key)
        self._erased_keys -= self._keys
        self._stale_terms -= self._terms
        rounds = {(r.number, r.undone_by) for r in self._taken_back if r.source == COLLECT}
        periods = []
        for came, left in self._stays if self._stale_terms else ():
            period = range(first.get(came, 0), last.get(left, 0))
            # Refits pass over a round of collecting, but for what people label, split or join.
            is_round = (came, left) in rounds
            if period and (not is_round or any(revision in period for revision in worked_on)):
                periods.append(period)
        return periods

    def _removers(self, entry: Entry) -> set[int]:
        """Number the sealed changes that removed a sentence or its document."""
        own = self._sealed.intersection(each.change for each in entry.amendments if each.removed)
        return own | self._erased_documents.get(entry.document, set())

    def _is_whole(self, record: ChangeRecord) -> bool:
        """Tell whether all the text that a split or a join replaced is still there."""
        return all(self.has_sentence(e.id) and not self._removers(e) for e in record.replaced)

    def _mark(self, entry: Entry) -> None:
        sentence = entry.sentence
        self._ids.add(entry.id)
        self._documents.add(entry.document)
        self._mark_words(entry.key, sentence.forms)
        tokens = sentence.multiword_tokens()
        self._terms.update(search_term(sentence.text[each.start : each.end]) for each in tokens)

    def _mark_words(self, key: str, forms: Sequence[str]) -> None:
        self._keys.add(key)
        self._terms.update(map(search_term, forms))

    # Sweeping

    def _scrub_records(self, tables: CorpusTables, numbers: Sequence[str]) -> None:
        tables.records.load(numbers)
        for number in numbers:
            record = tables.records.get(number)
            if record and (scrubbed := self._scrubbed_record(tables, record)) != record:
                tables.records.put(number, scrubbed)
                undo = tables.records.get(str(record.undone_by))
                if undo and undo.note:  # It quotes what it undid.
                    note = f"Undid change {', '.join(map(str, undo.undoes))}"
                    tables.records.put(str(undo.number), structs.replace(undo, note=note))

    def _scrubbed_record(self, tables: CorpusTables, record: ChangeRecord) -> ChangeRecord:
        tables.documents.load(record.documents)
        new = structs.replace(
            record,
            documents=[name for name in record.documents if self._has_document(tables, name)],
            edits=[edit for edit in record.edits if self.has_sentence(edit.sentence)],
            replaced=tuple(map(_tidied, record.replaced)),
        )
        lost_documents = new.documents != record.documents
        if record.source == UPLOAD:
            new.name = None if record.undone or (lost_documents and not new.documents) else new.name
            return new
        if not self._is_whole(record):
            new.replaced, new.origins, new.erased, new.note = (), (), True, ERASED
        elif "remove" in record.actions:
            if not all(map(self.has_sentence, _linked_sentences(tables, record.number))):
                new.note = "Removed a sentence that has since been erased"
        elif "withdraw" in record.actions:
            if any(cited(name) in str(record.note) for name in filter(None, self.taken_back_files)):
                new.note = "Removed the suggestions of a file that has since been erased"
        elif (lost_documents and "document" in record.actions) or (record.edits and not new.edits):
            new.note = ERASED
        return new

    def _has_document(self, tables: CorpusTables, name: str) -> bool:
        is_kept = name in self._documents or name not in self._erased_documents
        return is_kept and tables.documents.get(name) is not None

    def _scrub_entries(self, tables: CorpusTables, ids: Sequence[str]) -> None:
        tables.entries.load(ids)
        indexer = Indexer(tables)
        for entry in filter(None, map(tables.entries.get, ids)):
            indexer.replace(entry, None if self._removers(entry) else _tidied(entry))
        indexer.finish()

    def _drop_documents(self, tables: CorpusTables, names: Sequence[str]) -> None:
        for document in filter(None, map(tables.documents.get, names)):
            bounds = document.prefix, document.prefix + LAST
            if not any(any(tables.indexes[n].between(*bounds)) for n in ("order", "removed")):
                tables.documents.put(document.id, None)
                tables.document_order.set(f"{document.prefix} {document.id}", present=False)

    def _drop_links(self, tables: CorpusTables, links: Sequence[str]) -> None:
        targets = {link: link.partition(" ")[2] for link in links}
        documents = {link: t[1:] for link, t in targets.items() if t[0] in (DOCUMENT, HEADER)}
        tables.documents.load(documents.values())
        for link, target in targets.items():
            if (link in documents and tables.documents.get(documents[link]) is None) or (
                target[0] == SENTENCE and not self.has_sentence(target[1:])
            ):
                tables.links.set(link, present=False)

    def _drop_counts(self, tables: CorpusTables, names: Sequence[str]) -> None:
        documents = {name: name.partition(" ")[2] for name in names}
        tables.documents.load(documents.values())
        tables.progress.dropped.update(n for n in names if not tables.documents.get(documents[n]))

    def _drop_tags(self, tables: CorpusTables, names: Sequence[str]) -> None:
        """An upload that was read by the wrong column leaves its words among the tags."""
        unused = (n for n, count in zip(names, tables.tags.some(names), strict=True) if not count)
        tables.tags.dropped.update(n for n in unused if self.mentions([n.partition(" ")[2]]))

    def _drop_sources(self, tables: CorpusTables, _: Sequence[str]) -> None:
        """The counts of suggestions name files, and any words that were read as tags."""
        counts, tags = tables.suggestions.all(), tables.suggested_tags.all()
        in_use = {name.split(" ", 3)[3] for name in +counts}
        tables.suggestions.dropped.update(n for n in counts if n.split(" ", 3)[3] not in in_use)
        unused = (name for name, count in tags.items() if not count)
        tables.suggested_tags.dropped.update(
            n for n in unused if self.mentions(n.split(" ", 1)[1:])
        )

    def _drop_texts(self, tables: CorpusTables, names: Sequence[str]) -> None:
        for name, key in zip(names, tables.texts.peek(names), strict=True):
            if key not in self._keys:
                tables.texts.put(name, None)

    def _drop_postings(self, tables: CorpusTables, terms: Sequence[str]) -> None:
        tables.postings.load(terms)
        for term in set(terms) - self._terms:
            tables.postings.put(term, None)


def _linked_sentences(tables: CorpusTables, number: int) -> list[str]:
    start = f"{number:010d} {SENTENCE}"
    return [link.removeprefix(start) for link in tables.links.between(start, start + LAST)]


def _tidied(entry: Entry) -> Entry:
    """Take out what taken-back uploads said of a sentence. Requests count its history's items."""
    history = tuple(
        structs.replace(item, labels={}, suggested_by=None)
        if item.undone and item.source == UPLOAD
        else item
        for item in entry.history
    )
    return structs.replace(entry, history=history)
