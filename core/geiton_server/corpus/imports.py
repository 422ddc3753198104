"""Working out what a file adds to a corpus, a batch of sentences at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from msgspec import Struct

from geiton.document import (
    LEMMAS,
    SYNTAX,
    XPOS,
    Dispute,
    Document,
    Role,
    Sentence,
    sentence_id_stem,
)
from geiton.errors import ConflictError, LimitError, cited
from geiton.layers import WordLabels, kind_of, with_suggestions_of
from geiton.limits import MAX_TAGS
from geiton_server.corpus import changes
from geiton_server.corpus.changes import (
    ROLES,
    UPLOAD,
    Entry,
    LayerLabels,
    Step,
    new_id,
)
from geiton_server.corpus.details import (
    details_of,
    preamble,
)
from geiton_server.corpus.documents import unused_id
from geiton_server.corpus.history import (
    given_labels,
    moved,
    standing,
    standing_suggestions,
    words_labelled_by_people,
)
from geiton_server.corpus.ledger import Ledger
from geiton_server.corpus.matching import (
    Existing,
    SentenceMatch,
    Target,
    UniqueIds,
    match_documents,
    overlapping_words,
    same_words,
)


class ImportReport(Struct, kw_only=True):
    """What an upload held, and what became of it."""

    sentences: int = 0
    words: int = 0
    labelled: int = 0
    lemmas: int = 0
    layers: dict[str, int] = {}
    """The labelled words of each layer. `labelled` counts those of `task`."""
    suggestions: dict[str, int] = {}
    """The words of each layer that have a suggestion, which is no label."""
    source: str | None = None
    """The name that was given for where the annotations come from."""
    documents: int = 0
    document_ids: list[str] = []
    """The first hundred documents' ids in the corpus."""
    added: int = 0
    """Sentences that were new to their document."""
    repeats: int = 0
    """Those of `added` whose words the corpus had already."""
    repeats_of_suggested: int = 0
    """Those of `repeats` that are raw text, and whose other copy came with suggestions."""
    joined: int = 0
    """Known sentences that got labels, other than XPOS or syntax beside the main layer."""
    enriched: int = 0
    """Known sentences that got XPOS, syntax, other columns or comments."""
    suggested: int = 0
    """Known sentences that got new suggestions."""
    revised: int = 0
    """Sentences that replaced known ones, with other text or cut into other words."""
    answers_lost: int = 0
    """The words of those that people had labelled, and that the file no longer has."""
    labels_left_out: int = 0
    """Labels that were left out, because the corpus cuts their text into other words."""
    missing: int = 0
    """Sentences of known documents that the file lacks. They stay."""
    moved: int = 0
    """Known sentences that took the upload's role."""
    kept_aside: int = 0
    """Sentences that were sent for training, and keep the role of their document."""
    held_out: int = 0
    """New training sentences with the words of a dev or test sentence. They are never learned."""
    duplicates: int = 0
    """Sentences that brought nothing new."""
    conflicts: int = 0
    """Words whose label differs from one in the corpus, or on which the file's annotators differ;
    they go to review. In syntax, and in XPOS beside the main layer, only a person's label is
    defended so, and an earlier file's gives way."""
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


MAX_LISTED_DOCUMENTS = 100


class Conflict(Struct, frozen=True):
    entry: str
    layer: str
    word: int
    form: str
    held: str
    arrived: str
    holder: str
    """The sentence that has the label `held`: this one, or another with its words."""
    dispute: Dispute | None = None
    """Set where both labels are the file's, and the word has none."""


class ImportPosition(Struct):
    """Where an import stands in the document that it is reading."""

    home: str = ""
    """The corpus's document that takes its new sentences, once it has any."""
    after: str | None = None
    """The sentence that the next new one follows; "" for the start, and None for the end."""
    number: int = 0
    """How many of its sentences have been read."""


@dataclass
class ImportPlan:
    steps: list[Step] = field(default_factory=list)
    conflicts: list[Conflict] = field(default_factory=list)
    report: ImportReport = field(default_factory=ImportReport)
    position: ImportPosition = field(default_factory=ImportPosition)
    has_news: bool = False
    """Whether the steps change anything but the history."""
    last_added: str | None = None
    source: str = UPLOAD
    """The name that its suggestions go by."""


def check_tag_count(tags: set[str]) -> None:
    if len(tags) > MAX_TAGS:
        raise LimitError(
            "The number of tags in the model",
            len(tags),
            MAX_TAGS,
            "Check that the labels come from the right column.",
        )


def plan_import(
    ledger: Ledger,
    documents: Sequence[Document],
    role: Role | None = None,
    existing: Existing | None = None,
) -> ImportPlan:
    """Plan a whole upload. Without a role, sentences are for training unless marked otherwise."""
    parts = list(map(UniqueIds().given, documents))
    return plan_batch(ledger, parts, match_documents(ledger, [parts], existing), role, ImportPlan())


def plan_batch(
    ledger: Ledger,
    parts: Sequence[Document],
    targets: Mapping[str, Target],
    role: Role | None,
    plan: ImportPlan,
) -> ImportPlan:
    """Add to a plan, whose report and position are those that the batches before left."""
    sentences = [sentence for part in parts for sentence in part.sentences]
    columns = [own for sentence in sentences for own in (sentence.layers, sentence.suggestions)]
    for name in {name for own in columns for name in own}:
        given = {label for own in columns for label in own.get(name, ()) if label}
        if tags := set(filter(None, map(kind_of(ledger.settings.layer(name)).tag_in, given))):
            check_tag_count({*tags, *ledger.tag_counts(name), *+ledger.tags_ever_suggested(name)})
    for note in _unknown_types(ledger, sentences):
        plan.report.warnings += [] if note in plan.report.warnings else [note]
    ledger.tables.duplicates.load(sentence.key for sentence in sentences)
    ledger.tables.documents.load(part.id for part in parts)
    planner = _Planner(ledger, plan, role)
    for part in parts:
        planner.take(part, targets.get(part.id))
    plan.report.held_out += sum(ledger.are_held_out(planner.taught))
    plan.report.conflicts += len(plan.conflicts)
    return plan


def _unknown_types(ledger: Ledger, sentences: Sequence[Sentence]) -> Iterator[str]:
    """Warn of a source that has other names for the entity types, as PER for PERSON."""
    for name in sorted({name for sentence in sentences for name in sentence.suggestions}):
        if ledger.settings.layer(name).kind != "span":
            continue
        known = {tag[2:] for tag in (*ledger.declared_tags(name), *ledger.tag_counts(name))} - {""}
        seen = {tag[2:] for tag in +ledger.tags_ever_suggested(name)} | known | {""}
        given = {tag[2:] for s in sentences for tag in s.suggestions.get(name, ()) if tag}
        if known and (new := sorted(given - seen)):
            listed = ", ".join(map(cited, new[:10]))
            yield (
                f"The suggestions have types that the corpus lacks: {listed}. If they are other "
                "names for yours, rename them before anyone accepts one."
            )


class _Planner:
    def __init__(self, ledger: Ledger, plan: ImportPlan, role: Role | None) -> None:
        self._ledger, self._plan, self._report, self._role = ledger, plan, plan.report, role
        self._new_documents: set[str] = set()
        self._new_keys: set[tuple[str, Role]] = set()
        self.taught: list[tuple[str, ...]] = []
        """The words of the new training sentences."""

    def take(self, document: Document, target: Target | None) -> None:
        """Plan a document, or the next part of a long one."""
        plan, ledger = self._plan, self._ledger
        self._report.documents += document.is_first_part
        if target and target.is_scattered:
            self._attach(document, target)
            return
        if document.is_first_part:
            plan.position = self._reopen(document, target) if target else self._open(document)
            if len(self._report.document_ids) < MAX_LISTED_DOCUMENTS:
                self._report.document_ids.append(plan.position.home)
        numbers = range(plan.position.number, plan.position.number + len(document.sentences))
        matches = [target.matches.get(number) if target else None for number in numbers]
        ledger.tables.entries.load(i for match in matches if match for i in match.entries)
        plan.position.number = numbers.stop
        disputes = {dispute.start: dispute for dispute in document.disputes}
        for given, match in zip(document.sentences, matches, strict=True):
            sentence = given.named(ledger.settings.task)
            known = self._entries(match) if match else []
            role = self._role_of(sentence, known, target)
            if match is None:
                self._add(sentence, role)
                entry_id = plan.last_added
            elif match.kind in ("same", "kept"):
                is_news = self._join(sentence, known, match, role)
                entry_id = known[0].id if is_news and match.kind == "same" else None
            else:
                self._replace(sentence, known, match, role)
                entry_id = plan.last_added
            if entry_id and sentence.start in disputes:
                self._note_dispute(entry_id, sentence, disputes[sentence.start])
            self._count(sentence, role)

    def _attach(self, document: Document, target: Target) -> None:
        """Give a text's suggestions to the corpus's sentences, and add no document."""
        ledger, start = self._ledger, 0 if document.is_first_part else self._plan.position.number
        self._plan.position = ImportPosition(number=start + len(document.sentences))
        matches = [target.matches[number] for number in range(start, self._plan.position.number)]
        entries = ledger.fetch(i for match in matches for i in match.entries)
        for given, match in zip(document.sentences, matches, strict=True):
            if not entries.keys() >= set(match.entries):
                raise self._overtaken(document.id)
            known, sentence = [entries[i] for i in match.entries], given
            if match.kind == "same":
                held = known[0].sentence.unlabelled()
                sentence = with_suggestions_of(given, held, ledger.settings)
            role = self._role_of(sentence, known, None)
            self._join(sentence, known, match, role)
            self._count(sentence, role)

    def _open(self, document: Document) -> ImportPosition:
        documents = self._ledger.tables.documents
        home = unused_id(document.id, lambda i: not (i in self._new_documents or documents.get(i)))
        self._new_documents.add(home)
        opening = next(iter(document.sentences), None)
        is_treebank = opening and opening.extras and not document.is_declared
        self._plan.steps.append(
            changes.AddDocument(
                id=home,
                name=document.id,
                stem=sentence_id_stem(home),
                file=document.file,
                first_metadata=document.metadata,
                preamble=preamble(opening) if opening else (),
                textless=opening is None,
                heading="unless-alone" if is_treebank else "always",
            )
        )
        self._plan.has_news = True
        return ImportPosition(home)

    def _reopen(self, document: Document, target: Target) -> ImportPosition:
        """Take the metadata that is neither the document's nor what the last file said."""
        home = self._ledger.document(target.id)
        uploaded = dict(home.first_metadata)
        for number, edit in home.edits:
            uploaded |= edit.metadata if self._ledger.record(number).source == UPLOAD else {}
        news = {
            key: value
            for key, value in document.metadata.items()
            if _differs(uploaded, key, value) and _differs(home.metadata, key, value)
        }
        if news:
            self._plan.steps.append(changes.EditDocument(home.id, news))
            self._plan.has_news = True
        self._report.missing += target.missing
        return ImportPosition(home.id, after="")

    def _entries(self, match: SentenceMatch) -> list[Entry]:
        """Read the sentences of a match, and go to their end. This upload may have removed them."""
        entries = list(filter(None, map(self._ledger.tables.entries.get, match.entries)))
        position, is_first = self._plan.position, match.offset == 0
        if len(entries) < len(match.entries) or (is_first and any(e.removed for e in entries)):
            raise self._overtaken(position.home)
        if is_first:
            position.home, position.after = entries[-1].document, entries[-1].id
        return entries

    def _overtaken(self, document: str) -> ConflictError:
        return ConflictError(
            f"Someone split, joined or removed a sentence of {cited(document)} "
            "while the file was being read. Nothing was added; send it again."
        )

    def _role_of(self, sentence: Sentence, known: list[Entry], target: Target | None) -> Role:
        """A file can set a sentence aside, but never brings one back into training."""
        if self._role in ("dev", "test"):
            return self._role
        if role := known[0].role if known else target and target.role != "train" and target.role:
            self._report.kept_aside += self._role == "train" and role != "train"
            return role
        if role := self._role or sentence.role:
            return role
        ledger, key = self._ledger, sentence.key
        for aside in () if ledger.duplicate_ids(key, "train", 1) else ROLES[1:]:
            # A dev sample of the pool stays aside when a file brings its labels.
            for entry in ledger.fetch(d.id for d in ledger.duplicate_ids(key, aside, 1)).values():
                if entry.first_role == "train" or all(i.source != UPLOAD for i in standing(entry)):
                    return aside
        return "train"

    def _add(self, sentence: Sentence, role: Role) -> None:
        ledger, key = self._ledger, sentence.key
        listed = ledger.duplicate_ids(key, role, 1)
        duplicate = ledger.entries.get(listed[0].id) if listed else None
        self._report.added += 1
        self._report.repeats += bool(duplicate) or (key, role) in self._new_keys
        if duplicate and not (sentence.layers or sentence.suggestions):
            uploads = {item.change for item in standing_suggestions(duplicate, ledger.tag_history)}
            self._report.repeats_of_suggested += duplicate.added_by in uploads
        is_shared = duplicate and duplicate.history and not sentence.layers
        words = {word: word for word in range(len(sentence.forms))} if is_shared else {}
        added = self._insert(sentence, role, {listed[0].id: words} if words else {})
        if duplicate and sentence.layers:
            self._note_conflicts(added, duplicate, given_labels(sentence, ledger.settings))
            self._fill_gaps(duplicate, sentence)

    def _replace(
        self, sentence: Sentence, known: list[Entry], match: SentenceMatch, role: Role
    ) -> None:
        """Put a mended sentence in the place of others. The words that stay keep their history."""
        words: dict[str, dict[int, int]] = {}
        for part, before, word in same_words([entry.sentence for entry in known], sentence, match):
            words.setdefault(known[part].id, {})[before] = word
        if match.offset == 0:
            self._plan.steps += [changes.Remove(entry.id) for entry in known]
            sentence = replace(sentence, sent_id=sentence.sent_id or known[0].sentence.sent_id)
        for entry in known:
            answered = {
                w for n in entry.sentence.layers for w in words_labelled_by_people(entry, n)
            }
            # Each piece of a sentence that is cut in several takes its share off the count.
            self._report.answers_lost += len(answered) if match.offset == 0 else 0
            self._report.answers_lost -= len(answered & words.get(entry.id, {}).keys())
        self._insert(sentence, role, words)
        self._report.revised += 1

    def _insert(self, sentence: Sentence, role: Role, inherits: dict[str, dict[int, int]]) -> str:
        position = self._plan.position
        is_ours = position.after == self._plan.last_added
        if position.after and not (is_ours or self._ledger.tables.entries.get(position.after)):
            raise self._overtaken(position.home)
        step = changes.Add(new_id(), sentence, role, position.home, position.after, inherits)
        self._plan.steps.append(step)
        self._plan.has_news, self._plan.last_added = True, step.id
        position.after = None if position.after is None else step.id
        self._new_keys.add((sentence.key, role))
        if role == "train":
            self.taught.append(sentence.forms)
        return step.id

    def _join(
        self, sentence: Sentence, known: list[Entry], match: SentenceMatch, role: Role
    ) -> bool:
        """Give known sentences what the file says of their words, and tell whether it is news."""
        settings, report, steps = self._ledger.settings, self._report, self._plan.steps
        labels = given_labels(sentence, settings)
        suggestions = given_labels(replace(sentence, layers=sentence.suggestions), settings)
        details, is_enriched = None, False
        if match.kind == "same":
            shares = [(labels, suggestions)]
            if sentence.layers or not suggestions:
                held = known[0].sentence  # One without an id is exported with its entry's.
                held = replace(held, sent_id=held.sent_id or known[0].id)
                details, is_enriched = details_of(held, sentence, settings)
        else:
            words: list[dict[int, int]] = [{} for _ in known]
            for part, before, word in same_words([e.sentence for e in known], sentence, match):
                words[part][word] = before
            # In a sentence that was joined to the one before, the file's root is none.
            move = partial(moved, with_root=match.offset == 0)
            shares = [(move(labels, w), move(suggestions, w)) for w in words]
            self._stretch(sentence, known, match, [suggested for _, suggested in shares])
            report.labels_left_out += _size(labels) - sum(_size(own) for own, _ in shares)
        news: set[str] = set()
        is_suggested = any(map(self._are_new, known, (suggested for _, suggested in shares)))
        for entry, (own, suggested) in zip(known, shares, strict=True):
            if match.offset == 0:
                steps.append(changes.Join(entry.id, details))
            if match.offset == 0 and entry.role != role:
                steps.append(changes.Move(entry.id, role))
                report.moved += 1
                self._plan.has_news = True
            news.update(self._label(entry, own, suggested))
        aside = {XPOS, SYNTAX} - {settings.task}
        report.joined += bool(news - aside)
        report.enriched += bool(is_enriched or news & aside)
        report.suggested += is_suggested
        report.duplicates += not (is_enriched or news or is_suggested)
        self._plan.has_news |= bool(is_enriched or news or is_suggested)
        return bool(news)

    def _stretch(
        self,
        sentence: Sentence,
        known: list[Entry],
        match: SentenceMatch,
        shares: list[LayerLabels],
    ) -> None:
        """Unlike a label, a suggested span also reaches words that the corpus cuts otherwise."""
        layers = map(self._ledger.settings.layer, sentence.suggestions)
        for layer in (layer for layer in layers if layer.kind == "span"):
            pairs = overlapping_words([entry.sentence for entry in known], sentence, match)
            for part, before, word, is_later in pairs:
                if tag := sentence.suggestions[layer.name][word]:
                    own = shares[part].setdefault(layer.name, {})
                    own.setdefault(before, kind_of(layer).spread(tag, is_later))

    def _label(self, known: Entry, labels: LayerLabels, suggestions: LayerLabels) -> list[str]:
        """Record labels and suggestions, and name the layers in which the labels are news."""
        # All its labels are recorded, so that they stand if an earlier upload is taken back.
        if labels:
            self._plan.steps.append(changes.SetLabels(known.id, labels))
        if suggestions:
            self._plan.steps.append(changes.SetLabels(known.id, suggestions, is_suggestion=True))
        news = {layer: own for layer in labels if (own := _news(known, layer, labels[layer]))}
        self._note_conflicts(known.id, known, news)
        people, held = words_labelled_by_people(known, LEMMAS), known.sentence.labels(LEMMAS)
        lemmas = labels.get(LEMMAS, {})
        self._report.lemma_conflicts += sum(
            held[w] not in (None, lemmas[w]) for w in people & lemmas.keys()
        )
        return list(news)

    def _are_new(self, known: Entry, suggestions: LayerLabels) -> bool:
        """Tell whether suggestions differ from those that their source has made."""
        held = standing_suggestions(known, self._ledger.tag_history)
        own = [item for item in held if (item.suggested_by or item.source) == self._plan.source]
        return any(
            not given.items() <= {w: v for item in own for w, v in item.of(layer).items()}.items()
            for layer, given in suggestions.items()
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

    def _count(self, sentence: Sentence, role: Role) -> None:
        report, key = self._report, sentence.key
        report.sentences += 1
        report.words += len(sentence.forms)
        for layer in sentence.layers:
            report.layers[layer] = report.layers.get(layer, 0) + sentence.count(layer)
        for layer, column in sentence.suggestions.items():
            found = len(column) - column.count(None)
            report.suggestions[layer] = report.suggestions.get(layer, 0) + found
        report.labelled = report.layers.get(report.task or self._ledger.settings.task, 0)
        report.lemmas = report.layers.get(LEMMAS, 0)
        report.test_overlap += any(
            self._ledger.duplicate_ids(key, other, 1) or (key, other) in self._new_keys
            for other in ROLES
            if (other == "test") != (role == "test")
        )

    def _note_dispute(self, entry_id: str, sentence: Sentence, dispute: Dispute) -> None:
        for word in dispute.words:
            one, other, *_ = dict.fromkeys(filter(None, (own[word] for own in dispute.readings)))
            self._plan.conflicts.append(
                Conflict(
                    entry_id,
                    dispute.layer,
                    word,
                    sentence.forms[word],
                    one,
                    other,
                    entry_id,
                    dispute,
                )
            )

    def _note_conflicts(self, entry_id: str, known: Entry, arrived: LayerLabels) -> None:
        settings, forms = self._ledger.settings, known.sentence.forms
        for layer in (layer for layer in map(settings.layer, arrived) if layer.name != LEMMAS):
            given, present = arrived[layer.name], known.sentence.labels(layer.name)
            words = set(given)
            # Other tools rewrite these wholesale.
            if layer.name in (XPOS, SYNTAX) and layer.name != settings.task:
                words &= words_labelled_by_people(known, layer.name)
            for word in sorted(words):
                held, tag = present[word], given[word]
                if tag and held and not kind_of(layer).agree(held, tag):
                    conflict = Conflict(
                        entry_id, layer.name, word, forms[word], held, tag, known.id
                    )
                    self._plan.conflicts.append(conflict)


def _size(labels: LayerLabels) -> int:
    return sum(map(len, labels.values()))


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
