"""What the annotation tools share: tokenizing and tagging texts, and recording annotations."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import TypeVar

import msgspec
from flask_smorest import Blueprint
from msgspec import Struct, structs

from geiton.document import Document, Sentence
from geiton.errors import InvalidInputError
from geiton.results import Word
from geiton.text.tokenizer import Tokenizer
from geiton_server import questions, queue
from geiton_server.answers import Recorded, record_sentences, tokenizer_of, withdraw
from geiton_server.corpus.changes import Entry
from geiton_server.storage.connection import Transaction
from geiton_server.storage.models import Model
from geiton_server.storage.taggers import Served
from geiton_server.storage.tools import Cuts, Stamp, Stamps
from geiton_service.http import parsing
from geiton_service.http.context import store
from geiton_service.http.parsing import View
from geiton_service.http.tagging import split_text, tag_documents
from geiton_service.integrations.spans import AlignedWords, Placed, Unplaced
from geiton_worker.config import log

T = TypeVar("T")
MAX_LISTED = 200


class ToolTexts:
    """Tokenizes one request's texts, so that annotations meet the words that a tool was shown.

    The corpus's words come first, since a person may have corrected them. Then come those stored
    for the text, since a refit may have changed the tokenizer while someone annotated.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        self._cuts = Cuts(store().connection, model)
        self._new: dict[str, list[Sentence]] = {}

    def words(self, text: str) -> AlignedWords:
        """Tokenize a text. Sentences that the corpus holds come with their labels."""
        return self.words_and_entries(text)[0]

    def words_and_entries(
        self, text: str, entry_id: str | None = None
    ) -> tuple[AlignedWords, list[Entry | None]]:
        """Also give each sentence's entry in the corpus. `entry_id` chooses among copies."""
        with store().corpora.open(self._model) as ledger:
            whole = ledger.entries.get(entry_id) if entry_id else None
            if not (whole and whole.sentence.text == text.strip()):
                whole = ledger.with_text([text.strip()]).get(text.strip())
            if whole:
                start = len(text) - len(text.lstrip())
                return AlignedWords(text, [replace(whole.sentence, start=start)]), [whole]
            sentences = self._cuts.get(text)
            if not sentences:
                sentences = self._new[text] = split_text(self._tokenizer, text)
            known = ledger.with_text(sentence.text for sentence in sentences)
        entries = [known.get(sentence.text) for sentence in sentences]
        pairs = zip(entries, sentences, strict=True)
        placed = [replace(entry.sentence, start=s.start) if entry else s for entry, s in pairs]
        return AlignedWords(text, placed), entries

    def remember(self) -> None:
        """Store the words of the texts that were new."""

        def keep(transaction: Transaction) -> None:
            store().models.hold(transaction, self._model)
            self._cuts.keep(transaction, self._new)

        if self._new:
            store().transact(keep)

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return tokenizer_of(store(), self._model)


def live_in(model: Model, layer: str) -> Served | None:
    """Give the live version reduced to one layer, or None while no version has learned that.

    It works out no other layer, and a word's `tag`, `confidence` and `neighbors` are of this one.
    """
    served = store().taggers.live(model)
    if served is None or layer not in served.tagger.layers:
        return None
    return replace(served, tagger=served.tagger.only(layer))


def tag_words(
    served: Served, words: AlignedWords, alternatives: int = 0, neighbors: int = 0
) -> list[Word]:
    """Tag a text's words, within a request's limits. A tool's own tasks are not live traffic."""
    document = Document(None, tuple(words.sentences))
    (tagged,) = tag_documents(served, [document], None, alternatives, neighbors, is_traffic=False)
    return tagged.words


class Received(Struct):
    """What became of a tool's annotations."""

    recorded: int = 0
    unchanged: int = 0
    """Those that had come before, in this state or a later one."""
    withdrawn: int = 0
    unplaced_count: int = 0
    unplaced: list[Unplaced] = []
    """The first spans that gave no label, or only part of one. The others were all taken."""
    widened: int = 0
    """The entities that began or ended inside a word, and were taken with the whole of it."""

    def report(self, placed: Placed) -> None:
        for span in placed.unplaced[: MAX_LISTED - len(self.unplaced)]:
            log.warning("span not placed", **structs.asdict(span))
            self.unplaced.append(span)
        self.unplaced_count += len(placed.unplaced)
        self.widened += placed.widened


@dataclass(frozen=True)
class Item:
    """Labels that a tool sends, changes and deletes as one."""

    reference: str
    stamp: Stamp
    by: str | None
    read: Callable[[], Placed]
    """Called only if the stamp shows that the item may have changed."""
    is_asked: bool = False
    """Whether it answers a request of ours. If not, it leaves the gold of dev and test alone."""


class Intake:
    """Records a tool's items in the corpus: each once, and only its latest state."""

    def __init__(self, model: Model, source: str) -> None:
        self._model, self._source = model, source
        self.stamps = Stamps(store().connection, model)
        self.received = Received()

    def record(self, item: Item, then: Callable[[Transaction], None] = lambda _: None) -> None:
        """Record an item in place of its earlier state. If it has changed, `then` commits too."""
        has_changed, placed = store().transact(lambda t: self._record(t, item, then))
        if has_changed:
            self.received.recorded += 1
        else:
            self.received.unchanged += 1
        self.received.report(placed)

    def stamp(self, reference: str, stamp: Stamp) -> None:
        """Stamp something that has no labels of its own."""

        def work(transaction: Transaction) -> None:
            store().models.hold(transaction, self._model)
            self.stamps.put(transaction, reference, stamp)

        store().transact(work)

    def delete(self, references: Iterable[str]) -> None:
        """Withdraw items and those that they own. Later events about them are ignored."""
        named = set(references)

        def work(transaction: Transaction) -> int:
            store().models.hold(transaction, self._model)
            stamps = self.stamps.with_owned(named, transaction)
            held = [reference for reference, stamp in stamps.items() if not stamp.deleted]
            withdraw(store(), transaction, self._model, held, source=self._source, by=None)
            for reference in named.union(held):
                self.stamps.put(transaction, reference, Stamp(deleted=True))
            return len(held)

        self.received.withdrawn += store().transact(work)

    def _record(
        self, transaction: Transaction, item: Item, then: Callable[[Transaction], None]
    ) -> tuple[bool, Placed]:
        store().models.hold(transaction, self._model)
        last = self.stamps.get(item.reference, transaction) or Stamp()
        owner = self.stamps.get(item.stamp.owner) if item.stamp.owner else None
        if last.deleted or (owner and owner.deleted) or _is_before(item.stamp.at, last.at):
            return False, Placed()
        is_repeat = item.stamp.digest == last.digest
        # A repeat is read again only in case the tag set now has what it lacked. Otherwise it
        # would overrule whatever has been undone, renamed or corrected in Geiton since.
        placed = Placed() if is_repeat and not last.unplaced else item.read()
        if is_repeat and len(placed.unplaced) >= last.unplaced:
            if item.stamp.at != last.at:
                newer = structs.replace(last, at=item.stamp.at)
                self.stamps.put(transaction, item.reference, newer)
            return False, placed
        recorded = record_sentences(
            store(),
            transaction,
            self._model,
            [sentence for sentence in placed.sentences if sentence.layers],
            source=self._source,
            by=item.by,
            reference=item.reference,
            new_tags=True,  # `TagParts` has checked them.
            may_change_gold=item.is_asked,
        )
        self._review_differences(transaction, recorded)
        stamp = structs.replace(item.stamp, unplaced=len(placed.unplaced))
        self.stamps.put(transaction, item.reference, stamp)
        then(transaction)
        return True, placed

    def _review_differences(self, transaction: Transaction, recorded: Recorded) -> None:
        if recorded.change is None:
            return
        with store().corpora.open(self._model, transaction) as ledger:
            reviews = [
                review
                for entry in ledger.fetch(recorded.sentences).values()
                for review in questions.tool_reviews(self._model, ledger, entry, recorded.change)
            ]
            if reviews:
                queue.enqueue(store(), transaction, self._model, ledger, reviews)


def digest(*content: object) -> str:
    """Hash content for a stamp. Stamps are stored, so the same content must keep its hash."""
    encoded = msgspec.json.encode(content, order="deterministic")
    return hashlib.blake2b(encoded, digest_size=12).hexdigest()


def message(shape: type[T], tool: str) -> T:
    """Read the request's body as one of a tool's messages, ignoring fields that we don't use."""
    try:
        return msgspec.convert(parsing.json_body(large=True), shape)
    except msgspec.ValidationError as error:
        raise InvalidInputError(f"This is not what {tool} sends here: {error}.") from error


def message_body(**example: object) -> Callable[[View], View]:
    """Describe a body whose shape is the tool's to define."""
    content = {"application/json": {"schema": {"type": "object"}, "example": example}}
    described: Callable[[View], View] = Blueprint.doc(requestBody={"content": content})
    return described


def _is_before(one: datetime | None, other: datetime | None) -> bool:
    return one is not None and other is not None and one < other
