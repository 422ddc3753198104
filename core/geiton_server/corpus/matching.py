"""Which of the corpus's documents and sentences an upload's are.

A document is known by its id. Within it, a sentence is known by its id, or else by its order.
"""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import chain, count, groupby, zip_longest
from operator import attrgetter
from typing import Literal, NamedTuple

from more_itertools import consecutive_groups, consume, peekable, take
from msgspec import structs

from geiton.document import Document, Role, Sentence
from geiton.errors import ConflictError, cited, hinted, option
from geiton.formats.drafts import NEWPAR, is_heading
from geiton.text.tokenizer.cleaning import blanked
from geiton_server.corpus.changes import ROLES, UPLOAD, DocumentRecord, Entry
from geiton_server.corpus.details import has_id, other_comments
from geiton_server.corpus.documents import usable_id
from geiton_server.corpus.ledger import Ledger

Existing = Literal["update", "new"]
"""What to do with a document whose id is in use for other text."""
MatchKind = Literal["same", "kept", "recut", "revised"]
MIN_SIMILARITY = 0.5
"""A mended sentence or word that is less like the old one does not take over its labels."""
MIN_NUMBERED = 3
"""Many files number their sentences from 1, so fewer may have one id and text by chance."""
_PLAIN_NUMBER = re.compile(r"s?\d+(-\d+)?")


class SentenceMatch(NamedTuple):
    """The corpus's sentences that one of the upload's stands for."""

    kind: MatchKind
    """They have its words; or its text cut otherwise, and the corpus's cut or the file's wins; or
    other text, which it replaces."""
    entries: tuple[str, ...]
    offset: int = 0
    """The number of their letters that come before it."""


@dataclass
class Target:
    """The corpus's document that one of the upload's is."""

    id: str
    role: Role | None
    """That of its sentences, if they agree."""
    matches: dict[int, SentenceMatch] = field(default_factory=dict)
    """By the number of the upload's sentence in its document."""
    missing: int = 0
    """Its sentences that the upload lacks."""
    is_scattered: bool = False
    """Whether the upload's is no document, but suggestions for sentences wherever they are."""


class _Line(NamedTuple):
    """All that matching needs of a sentence, so that a long document fits in memory."""

    sent_id: str | None
    key: str
    letters: str
    layers: frozenset[str]
    may_cut: bool
    """Whether someone has vouched for its words, as nobody has for raw text or a tagger's."""
    entry: str = ""

    @classmethod
    def of(cls, sentence: Sentence, entry: str = "") -> "_Line":
        may_cut = bool(sentence.layers or (sentence.extras and not sentence.suggestions))
        layers, letters = frozenset(sentence.layers), _letters(blanked(sentence.text))
        return cls(sentence.sent_id or entry or None, sentence.key, letters, layers, may_cut, entry)


class UniqueIds:
    """Gives an upload's documents usable ids. The second with one id gets `-2`, every time."""

    def __init__(self) -> None:
        self._uses, self._current = Counter[str](), ""
        self.renamed = 0

    def given(self, part: Document) -> Document:
        if part.is_first_part:
            name = self._current = usable_id(part.id)
            self.renamed += name in self._uses
            while self._current in self._uses:
                self._uses[name] += 1
                self._current = f"{name}-{self._uses[name]}"
            self._uses[self._current] = 1
        return structs.replace(part, id=self._current)


def match_documents(
    ledger: Ledger, batches: Iterable[Sequence[Document]], existing: Existing | None
) -> dict[str, Target]:
    """Find an upload's documents that the corpus has, or refuse one whose id has other text."""

    def parts() -> Iterator[Document]:
        for batch in batches:
            for table in ledger.tables.all_tables():
                table.forget()
            ledger.tables.documents.load(part.id for part in batch)
            yield from batch

    if existing == "new":
        return {}
    targets, loose = dict[str, Target](), _LooseSuggestions(ledger)
    for name, own in groupby(parts(), attrgetter("id")):
        noted = peekable(map(loose.note, own))
        if target := _target(ledger, noted, existing):
            targets[name] = target
        consume(noted)
    return loose.targets(without=targets) | targets


class _LooseSuggestions:
    """Finds the sentences of texts that have suggestions, but no id and no labels.

    Otherwise a tagger's output for the pool would come in as a second copy of the pool.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._has_text = any(ledger.sizes[role, "sentences"] for role in ROLES)
        self._texts: dict[str, list[tuple[_Line, SentenceMatch | None]]] = {}
        self._homes: dict[str, None] = {}

    def note(self, part: Document) -> Document:
        ledger, sentences = self._ledger, part.sentences
        if part.is_first_part and not part.has_own_id and self._has_text:
            self._texts |= {part.id: []} if any(s.suggestions for s in sentences) else {}
        if part.id in self._texts and any(s.layers for s in sentences):
            del self._texts[part.id]
        if part.id not in self._texts:
            return part
        ledger.tables.duplicates.load(sentence.key for sentence in sentences)
        copies = (ledger.duplicate_ids(s.key, role, 1) for s in sentences for role in ROLES[::-1])
        by_key = {entry.key: entry for entry in ledger.fetch(d.id for d in chain(*copies)).values()}
        by_text = ledger.with_text(s.text for s in sentences if s.key not in by_key)
        for sentence in sentences:
            entry = by_key.get(sentence.key) or by_text.get(sentence.text)
            match = SentenceMatch("same", (entry.id,)) if entry else None
            self._texts[part.id].append((_Line.of(sentence), match))
            self._homes |= {entry.document: None} if entry else {}
        return part

    def targets(self, without: Container[str]) -> dict[str, Target]:
        """Give the texts of which the corpus has every sentence."""
        texts = {name: own for name, own in self._texts.items() if name not in without}
        lines, recut = list(chain(*texts.values())), {}
        if self._homes and not all(match for _, match in lines):
            # A tool that reads line by line ends its sentences elsewhere, so go by their order.
            held = self._ledger.scan(documents=list(self._homes))
            old = [_Line.of(entry.sentence, entry.id) for entry in held]
            recut = _Alignment(old, [line for line, _ in lines], lambda *_: True).matches
        # A line that is a piece of a sentence here may also be a whole one elsewhere.
        pairs = ((exact, recut.get(number)) for number, (_, exact) in enumerate(lines))
        matches = (own if own and not (e and e.entries == own.entries) else e for e, own in pairs)
        found = {name: take(len(own), matches) for name, own in texts.items()}
        return {
            name: Target("", None, dict(enumerate(filter(None, own))), is_scattered=True)
            for name, own in found.items()
            if all(own)
        }


def _target(
    ledger: Ledger, parts: "peekable[Document]", existing: Existing | None
) -> Target | None:
    opening = parts.peek()
    is_nameless = not opening.has_own_id and opening.file == UPLOAD
    home = _with_id(ledger, opening.id)
    is_by_sentences = (
        not (opening.has_own_id or opening.is_declared)
        and (home is None or is_nameless)
        and 2 * len(_homes(ledger, opening.sentences)) > len(opening.sentences)
    )
    if not (home or is_by_sentences):
        return _only_document(ledger, opening, parts)
    new, homes = list[_Line](), dict.fromkeys([home.id] if home and not is_by_sentences else [])
    # An export runs such a document together with the next ones, as their files had no headings.
    may_go_on = is_by_sentences or (home and home.heading == "never")
    for part in parts:
        new += (_Line.of(sentence.named(ledger.settings.task)) for sentence in part.sentences)
        homes |= dict.fromkeys(_homes(ledger, part.sentences) if may_go_on else ())
    old, roles = list[_Line](), set[Role]()
    for entry in ledger.scan(documents=list(homes)):
        old.append(_Line.of(entry.sentence, entry.id))
        roles.add(entry.role)
    alignment = _Alignment(old, new, lambda old, new: _keeps_cut(ledger, old, new))
    target = Target(next(iter(homes)), roles.pop() if len(roles) == 1 else None, alignment.matches)
    other = [line for number, line in enumerate(new) if number not in target.matches]
    is_numbered = all(_PLAIN_NUMBER.fullmatch(line.sent_id or "") for line in new)
    is_chance = is_numbered and len(target.matches) < MIN_NUMBERED and (other or alignment.missing)
    if is_by_sentences and is_chance and existing is None:
        return None
    if old and other and existing is None:
        if is_nameless and not is_by_sentences:
            return None
        raise ConflictError(_refusal(opening, target, len(other), len(new), is_by_sentences))
    alignment.revise()
    target.missing = alignment.missing
    return target


def _only_document(ledger: Ledger, opening: Document, parts: Iterable[Document]) -> Target | None:
    """Know the two columns that a corpus of one document exports, which have no id of any kind."""
    first = opening.sentences
    if opening.is_declared or any(s.sent_id for s in first) or not any(s.layers for s in first):
        return None
    target = None
    sentences = chain.from_iterable(part.sentences for part in parts)
    for number, (entry, sentence) in enumerate(zip_longest(ledger.scan(), sentences)):
        if not (entry and sentence and entry.key == sentence.key):
            return None
        target = target or Target(entry.document, None)
        if entry.document != target.id:
            return None
        target.matches[number] = SentenceMatch("same", (entry.id,))
    return target


def _refusal(document: Document, target: Target, other: int, total: int, by_ids: bool) -> str:
    name, file = cited(target.id), document.file or "the file"
    cause = f"The corpus already has a document {name}, with other text"
    if by_ids:
        cause = f"The file's sentence ids are those of the document {name}, which has other text"
    return hinted(
        f"{cause}: it lacks {other:,} of the {total:,} sentence(s) in {file}. Nothing was added. "
        "Choose whether to update that document, or to add a new one.",
        option("existing", "update", "new"),
    )


def _with_id(ledger: Ledger, name: str) -> DocumentRecord | None:
    """Find the document of an id. While that is removed, the one that came in its place counts."""
    for number in count(1):
        found = _stored(ledger, f"{name}-{number}" if number > 1 else name)
        if found is None or (not found.removed and name in (found.id, found.name)):
            break
    return found


def _stored(ledger: Ledger, document_id: str) -> DocumentRecord | None:
    """Read a document, unless an earlier attempt at this very upload made it."""
    found, arriving = ledger.tables.documents.get(document_id), ledger.import_in_progress
    return None if found and arriving and found.added_by == arriving.change else found


def _homes(ledger: Ledger, sentences: Sequence[Sentence]) -> list[str]:
    """Name the document of each sentence that the corpus has with the same id and words."""
    named = [sentence for sentence in sentences if sentence.sent_id]
    ledger.tables.duplicates.load(sentence.key for sentence in named)
    copies = [
        [copy.id for role in ROLES for copy in ledger.listed_duplicates(sentence.key, role)]
        for sentence in named
    ]
    entries = ledger.fetch(chain(*copies))
    homes = []
    for sentence, ids in zip(named, copies, strict=True):
        same = (e for i in ids if (e := entries.get(i)) and _has_id_of(sentence, e))
        homes += [e.document for e in same if _stored(ledger, e.document)][:1]
    return homes


def _has_id_of(sentence: Sentence, entry: Entry) -> bool:
    own = entry.sentence.sent_id or entry.id
    if not has_id(sentence, own):
        return False
    notes = (c for c in other_comments(entry.sentence) if not (is_heading(c) or NEWPAR.match(c)))
    return not _PLAIN_NUMBER.fullmatch(own) or set(notes) <= set(sentence.comments)


def _keeps_cut(ledger: Ledger, old: Sequence[_Line], new: Sequence[_Line]) -> bool:
    """Tell whether the corpus's way of cutting some text into words wins over a file's."""
    held, given = (frozenset(chain(*(line.layers for line in side))) for side in (old, new))
    if not any(line.may_cut for line in new) or (given and ledger.settings.task in held - given):
        return True
    # A file from before someone split or joined the words does not undo their work.
    earlier, numbers = set[str](), {ledger.entry(line.entry).reshaped_by for line in old}
    while numbers := numbers - {None}:
        replaced = [entry for number in numbers for entry in ledger.record(number or 0).replaced]
        earlier.update(entry.key for entry in replaced)
        numbers = {entry.reshaped_by for entry in replaced}
    return all(line.key in earlier for line in new)


class _Alignment:
    """Pairs a document's sentences with a file's that have their text, in linear time."""

    def __init__(
        self,
        old: Sequence[_Line],
        new: Sequence[_Line],
        keeps_cut: Callable[[Sequence[_Line], Sequence[_Line]], bool],
    ) -> None:
        self._old, self._new, self._keeps_cut = old, new, keeps_cut
        self.matches: dict[int, SentenceMatch] = {}
        self._last: dict[int, int] = {}
        """For each matched sentence of the file, the last of the corpus's that it stands for."""
        self._taken: set[int] = set()
        is_renamed = Counter(line.sent_id for line in old) != Counter(line.sent_id for line in new)
        # Where only the ids differ, one that an export made up must not pull a sentence astray.
        if not (is_renamed and [line.key for line in old] == [line.key for line in new]):
            self._pair_by(lambda line: line.sent_id and (line.sent_id, line.key), "same")
        self._pair_by(attrgetter("key"), "same", only_unique=True)
        for old_gap, new_gap in self._gaps():
            self._pair_by(attrgetter("key"), "same", old_gap, new_gap)
        for direction in (1, -1):
            for old_gap, new_gap in self._gaps():
                self._pair_recut(old_gap, new_gap, direction)

    @property
    def missing(self) -> int:
        return len(self._old) - len(self._taken)

    def revise(self) -> None:
        """Let each other sentence replace the one with its id, or else the one in its place."""
        self._pair_by(attrgetter("sent_id"), "revised")
        known = {line.sent_id for line in self._old}
        if any(line.sent_id in known for line in self._new):
            return  # The file has the corpus's ids, so another id means another sentence.
        for old_gap, new_gap in self._gaps():
            for place, number in enumerate(new_gap[: len(old_gap)]):
                last = None if number == new_gap[-1] else place + 1
                self._pair("revised", old_gap[place:last], number)

    def _pair(self, kind: MatchKind, old: Sequence[int], number: int, offset: int = 0) -> None:
        entries = tuple(self._old[position].entry for position in old)
        self.matches[number] = SentenceMatch(kind, entries, offset)
        self._last[number] = old[-1]
        self._taken.update(old)

    def _pair_by(
        self,
        name_of: Callable[[_Line], object],
        kind: MatchKind,
        old: Iterable[int] | None = None,
        new: Iterable[int] | None = None,
        *,
        only_unique: bool = False,
    ) -> None:
        """Pair the sentences that are left and have one name, in order."""
        free: defaultdict[object, deque[int]] = defaultdict(deque)
        for position in range(len(self._old)) if old is None else old:
            if position not in self._taken and (name := name_of(self._old[position])):
                free[name].append(position)
        numbers = range(len(self._new)) if new is None else new
        names = {n: name_of(self._new[n]) for n in numbers if n not in self.matches}
        uses = Counter(names.values())
        for number, name in names.items():
            if (same := free.get(name)) and not (only_unique and uses[name] + len(same) > 2):
                self._pair(kind, [same.popleft()], number)

    def _gaps(self) -> Iterator[tuple[list[int], list[int]]]:
        """Give each run of the file's unmatched sentences, after the corpus's in the same place."""
        left = [number for number in range(len(self._new)) if number not in self.matches]
        for run in map(list, consecutive_groups(left)):
            start = end = self._last[run[0] - 1] + 1 if run[0] else 0
            while end < len(self._old) and end not in self._taken:
                end += 1
            yield list(range(start, end)), run

    def _pair_recut(self, old_gap: list[int], new_gap: list[int], direction: int) -> None:
        """From one end of a gap, pair the shortest runs of sentences that have the same letters."""
        olds, news = deque(old_gap[::direction]), deque(new_gap[::direction])
        old, new, lead = list[int](), list[int](), 0
        while side := olds if lead <= 0 else news:
            if side is olds:
                old.append(olds.popleft())
                lead += len(self._old[old[-1]].letters)
            else:
                new.append(news.popleft())
                lead -= len(self._new[new[-1]].letters)
            if lead == 0:
                held, given = (
                    [self._old[n] for n in sorted(old)],
                    [self._new[n] for n in sorted(new)],
                )
                if "".join(s.letters for s in held) != "".join(s.letters for s in given):
                    return
                kind: MatchKind = "kept" if self._keeps_cut(held, given) else "recut"
                offset = 0
                for number in sorted(new):
                    self._pair(kind, sorted(old), number, offset)
                    offset += len(self._new[number].letters)
                old, new = [], []


def same_words(
    old: Sequence[Sentence], new: Sentence, match: SentenceMatch
) -> Iterator[tuple[int, int, int]]:
    """Pair words: which of the `old` sentences, a word of that, and the same word of `new`."""
    if match.kind != "revised":
        wanted = {place: word for word, place in enumerate(_places(new, match.offset))}
        offset = 0
        for part, sentence in enumerate(old):
            places = enumerate(_places(sentence, offset))
            yield from ((part, word, wanted[at]) for word, at in places if at in wanted)
            offset += len(_letters(blanked(sentence.text)))
        return
    words = [(part, word) for part, each in enumerate(old[:2]) for word in range(len(each.forms))]
    forms = [old[part].forms[word] for part, word in words]
    difference, pairs = SequenceMatcher(None, forms, new.forms), []
    for _, start, end, first, last in difference.get_opcodes():
        if end - start == last - first:
            for before, word in zip(range(start, end), range(first, last), strict=True):
                spellings = SequenceMatcher(None, forms[before], new.forms[word])
                if spellings.ratio() >= MIN_SIMILARITY:
                    pairs.append((*words[before], word))
    if 2 * len(pairs) >= MIN_SIMILARITY * (len(old[0].forms) + len(new.forms)):
        yield from pairs


def overlapping_words(
    old: Sequence[Sentence], new: Sentence, match: SentenceMatch
) -> Iterator[tuple[int, int, int, bool]]:
    """Pair each old word with the word of `new` that it begins in, and mark the later pieces."""
    starts = [start for start, _ in _places(new, match.offset)]
    end, offset, last = match.offset + len(_letters(blanked(new.text))), 0, -1
    for part, sentence in enumerate(old):
        for before, (start, _) in enumerate(_places(sentence, offset)):
            if match.offset <= start < end:
                word = bisect_left(starts, starts[max(bisect_right(starts, start) - 1, 0)])
                yield part, before, word, word == last
                last = word
        offset += len(_letters(blanked(sentence.text)))


def _places(sentence: Sentence, offset: int) -> Iterator[tuple[int, str]]:
    """Give each word with the number of letters before its token."""
    text, done = blanked(sentence.text), 0
    for start, _, words in sentence.tokens():
        offset, done = offset + len(_letters(text[done:start])), start
        yield from ((offset, _letters(sentence.forms[word])) for word in words)


def _letters(text: str) -> str:
    return unicodedata.normalize("NFC", "".join(text.split()))
