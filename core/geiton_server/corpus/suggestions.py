"""What machines have suggested for a corpus's sentences, and how often each has been right."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from math import ceil, sqrt

from msgspec import Struct

from geiton.document import Labels, Role, Sentence
from geiton.errors import InvalidInputError, cited
from geiton.layers import WordLabels, kind_of
from geiton.settings import Layer
from geiton_server.corpus.changes import ANSWER, ROLES, Contest, Entry, SetLabels, SuggestedLabels
from geiton_server.corpus.imports import check_tag_count
from geiton_server.corpus.indexes import text_key
from geiton_server.corpus.ledger import Ledger

STEERING: tuple[Role, ...] = ("train", "dev")
"""The sentences by which sources are ranked. Test sentences only report."""
UNTRIED = 0.5
"""The expected accuracy of a source that no label has checked."""
RECENT_ANSWERS = 100
"""The model learns, so only so many answers tell whether it is now better than a source."""


class SourceScore(Struct, frozen=True):
    """How one source's suggestions in one layer compare with the labels given so far."""

    source: str
    layer: str
    words: int
    """The words for which it suggests something."""
    checked: int
    """How many of its claims have been decided: entities in a layer of spans, and else words."""
    right: int
    missed: int
    """The labelled entities at whose words it suggested none."""
    accuracy: float | None
    """The share of `checked` that is `right`."""

    @property
    def expected_accuracy(self) -> float:
        """Estimate it from few checks too, by Laplace's rule. A missed entity is an error."""
        return (self.right + 1) / (self.checked + self.missed + 2)


def plan(
    ledger: Ledger, layer: Layer, given: Mapping[str, Sequence[str | None]]
) -> list[SetLabels]:
    """Check suggestions for sentences, by id, and pass over those that are no longer there."""
    kind, steps = kind_of(layer), []
    tags = {*ledger.tag_counts(layer.name), *+ledger.tags_ever_suggested(layer.name)}
    for entry in ledger.fetch(given).values():
        forms, labels = entry.sentence.forms, given[entry.id]
        if len(labels) != len(forms):
            raise InvalidInputError(
                f"{cited(entry.sentence.text)} has {len(forms)} word(s), and {len(labels)} "
                f"{kind.noun}(s) are suggested. Give one or null for each."
            )
        column = kind.repair(tuple(label and kind.check(label) for label in labels))
        if own := {word: label for word, label in enumerate(column) if label}:
            tags.update(filter(None, map(kind.tag_in, own.values())))
            steps.append(SetLabels(entry.id, {layer.name: dict(own)}, is_suggestion=True))
    check_tag_count(tags)
    return steps


def scores(ledger: Ledger, roles: Sequence[Role] = ROLES) -> list[SourceScore]:
    """Score each source in each layer, from counts that every write keeps up to date."""
    counts: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for name, count in ledger.tables.suggestions.all().items():
        role, measure, layer, source = name.split(" ", 3)
        counts[source, layer][measure] += count * (role in roles)
    return [
        SourceScore(
            *(source, layer, own["words"], own["checked"], own["right"], own["missed"]),
            accuracy=own["right"] / own["checked"] if own["checked"] else None,
        )
        for (source, layer), own in sorted(counts.items())
        if own["words"]
    ]


def reliabilities(ledger: Ledger) -> dict[tuple[str, str], float]:
    """Give the expected accuracy of each source and layer."""
    return {(s.source, s.layer): s.expected_accuracy for s in scores(ledger, STEERING)}


def contests(
    layer: Layer, given: WordLabels, guess: WordLabels, suggestions: Iterable[SuggestedLabels]
) -> Iterator[Contest]:
    """Tell of each source whether an answer is nearer to the model's guess, unless they tie."""
    agree = kind_of(layer).agree
    for each in (each for each in suggestions if each.layer == layer.name):
        triples = ((label, guess.get(word), each.labels[word]) for word, label in given.items())
        if lead := sum(agree(a, b) - agree(a, c) for a, b, c in triples if a and b and c):
            yield Contest(layer.name, text_key(each.source), model_won=lead > 0)


def outranked(ledger: Ledger, suggestions: Iterable[SuggestedLabels]) -> set[tuple[str, str]]:
    """Find the sources, each with a layer, that the model has beaten in the latest answers.

    Both are judged on the same words, by a sign test at one standard error. The sources' own scores
    would not do: people are asked where those are likeliest to be wrong.
    """
    sources = {(each.source, each.layer) for each in suggestions}
    records = ledger.latest_changes(f"source {ANSWER}", 0, RECENT_ANSWERS) if sources else []
    results = Counter(contest for each in records if not each.undone for contest in each.contests)

    def is_beaten(source: str, layer: str) -> bool:
        won, lost = (results[Contest(layer, text_key(source), each)] for each in (True, False))
        return won - lost > sqrt(won + lost)

    return {pair for pair in sources if is_beaten(*pair)}


def suggestions_for(ledger: Ledger, entries: Iterable[Entry]) -> dict[str, list[SuggestedLabels]]:
    """Give each sentence's suggestions by its id, from the most accurate source first.

    Duplicates share theirs, so a file of suggestions need not name the documents of the text.
    """
    found = {entry.id: entry for entry in entries}
    if not +ledger.tables.suggestions.all():
        return {entry_id: [] for entry_id in found}
    ledger.tables.duplicates.load(entry.key for entry in found.values())
    copies = {
        entry.id: [d.id for d in ledger.listed_duplicates(entry.key, entry.role)]
        for entry in found.values()
    }
    unread = dict.fromkeys(i for ids in copies.values() for i in ids if i not in found)
    known = found | {entry.id: entry for entry in ledger.read(f" {i}" for i in unread)}
    reliability = reliabilities(ledger)

    def ranked(entry_id: str) -> list[SuggestedLabels]:
        holders = (known[i] for i in (*copies[entry_id], entry_id) if i in known)
        own = {(s.source, s.layer): s for holder in holders for s in holder.suggestions}
        return [
            own[key] for key in sorted(own, key=lambda key: (-reliability.get(key, UNTRIED), key))
        ]

    return {entry_id: ranked(entry_id) for entry_id in found}


def with_suggestions(ledger: Ledger, entries: Sequence[Entry]) -> list[Sentence]:
    """Give sentences in which each word has the suggestion of the best source that makes one."""
    suggested = suggestions_for(ledger, entries)
    sentences = []
    for entry in entries:
        columns: dict[str, Labels] = {}
        for each in suggested[entry.id]:
            better = columns.setdefault(each.layer, each.labels)
            merged = tuple(a or b for a, b in zip(better, each.labels, strict=True))
            ranks = [label is not None for label in better]
            columns[each.layer] = kind_of(ledger.settings.layer(each.layer)).repair(merged, ranks)
        sentences.append(
            replace(entry.sentence, suggestions=columns) if columns else entry.sentence
        )
    return sentences


def sample_suggested(
    ledger: Ledger, words: int, seed: int = 0, documents: Sequence[str] | None = None
) -> list[Entry]:
    """Draw training sentences that have suggestions, of about so many words. None is held out."""
    sentences, total = ledger.sizes["train", "sentences"], ledger.sizes["train", "words"]
    if not (total and words):
        return []
    return ledger.pool(ceil(words * sentences / total), seed, documents, among="suggested")


def suggested_sentences(ledger: Ledger, words: int, seed: int = 0) -> list[Sentence]:
    """Give such a sample as a tagger takes it."""
    return with_suggestions(ledger, sample_suggested(ledger, words, seed))
