"""What differs between two versions: their scores on the same sentences, and the changed words."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import compress, islice
from typing import Literal, NamedTuple

from more_itertools import flatten, interleave_longest
from msgspec import Struct, structs

from geiton import evaluation
from geiton.active.stopping import Metric
from geiton.document import Role, Sentence
from geiton.errors import ConflictError, counted
from geiton.labels import NOTHING
from geiton.layers import kind_of, with_named_tags
from geiton.progress import Progress, portion, silent
from geiton.settings import Layer, Settings
from geiton.tagger import Tagger
from geiton.training import up_to
from geiton.trees import ROOT, parse_arc
from geiton_server.comparison import MIN_COMPARED_WORDS, metric_of, paired_scores
from geiton_server.corpus.ledger import Ledger
from geiton_server.queue import sample_pool

MOST_SCORED_WORDS = 100_000
MOST_UNSCORED_WORDS = 20_000
"""Of more words than these, a sample is taken, so that a person can wait for the result."""
CONTEXT_CHARACTERS = 300
"""How much of a long sentence is quoted on each side of a word."""
COMMONEST = 10
_MOST_CUT_WORDS = 30

Source = Role | Literal["pool", "file"]
Outcome = Literal["fixed", "broken", "right", "wrong"]
_OUTCOMES: dict[tuple[bool, ...], Outcome] = {
    (False, True): "fixed",
    (True, False): "broken",
    (True, True): "right",
    (False, False): "wrong",
}


class VersionTagger(NamedTuple):
    version: int
    tagger: Tagger


# The result. Each pair has the first version's value, and then the second's.


class ChangedWord(Struct, frozen=True, kw_only=True):
    form: str
    before: str
    word: str
    after: str
    """These three make up its sentence. `word` is the whole token, if it has several words."""
    sent_id: str | None
    source: Source
    values: tuple[str, str]
    heads: tuple[str | None, str | None] | None
    """For syntax, the form of each head, or null for the root."""
    label: str | None
    outcome: Outcome | None
    """By the label, if there is one. With `right` or `wrong`, both versions are so."""
    seen_by: list[int]
    """The versions that have learned its sentence."""


class CommonChange(Struct, frozen=True):
    values: tuple[str, str]
    count: int


class LayerDiff(Struct, frozen=True, kw_only=True):
    versions: list[int]
    """Those that have this layer. Unless both do, no word counts as changed."""
    metric: Metric
    on: Source | None = None
    sentences: int = 0
    words: int = 0
    """The labelled sentences and words behind `scores`. Neither version has learned them."""
    seen: int = 0
    """The labelled sentences that were left out, because a version has learned them."""
    scores: tuple[float | None, float | None] = (None, None)
    gap: float | None = None
    standard_error: float | None = None
    beyond_noise: bool | None = None
    compared: dict[Source, int] = {}
    """The words that both versions tagged, by where they are from."""
    changed: int = 0
    fixed: int = 0
    broken: int = 0
    commonest: list[CommonChange] = []
    changes: list[ChangedWord] = []


class ChangedCut(Struct, frozen=True):
    words: tuple[tuple[str, ...], tuple[str, ...]]
    """The first stretch of a sentence in which the versions' words differ."""


class TokenizationDiff(Struct, frozen=True):
    sentences: int
    changed: int
    changes: list[ChangedCut]


class Diff(Struct, frozen=True):
    versions: tuple[int, int]
    layers: dict[str, LayerDiff]
    tokenization: TokenizationDiff
    notes: list[str]


# Choosing the sentences


class Gold(NamedTuple):
    """One source's sentences that have labels in a layer."""

    source: Source
    unseen: list[Sentence]
    seen: list[Sentence]
    seen_by: list[int]

    @property
    def words(self) -> int:
        return sum(sentence.labelled for sentence in self.unseen)


class Sample(NamedTuple):
    gold: dict[str, Gold]
    unscored: list[Sentence]
    source: Source
    """Where the unscored sentences are from."""


def sample_corpus(
    ledger: Ledger, old: VersionTagger, new: VersionTagger, role: Role | None = None
) -> Sample:
    """Choose each layer's labelled sentences, and some of the pool."""

    def labelled(role: Role) -> list[Sentence]:
        return with_named_tags(ledger.taught(role), ledger.settings)

    roles: list[Role] = [role] if role else ["dev", "test", "train"]
    read = cache(labelled)
    gold = _choose({each: partial(read, each) for each in roles}, old, new)
    if role and not gold:
        raise ConflictError(
            f"The corpus has no {role} sentences with labels in a layer of these versions. "
            "Upload some, or leave the role out."
        )
    pool = [entry.sentence for entry in sample_pool(ledger, MOST_UNSCORED_WORDS, seed=0)]
    # Without a pool, a layer that has no labels is compared on the other layers' sentences.
    others = (each for each in roles if not pool and read(each))
    source = next(others, None)
    return Sample(gold, read(source), source) if source else Sample(gold, pool, "pool")


def sample_file(
    sentences: Sequence[Sentence], settings: Settings, old: VersionTagger, new: VersionTagger
) -> Sample:
    given = with_named_tags(sentences, settings)
    return Sample(_choose({"file": lambda: given}, old, new), given, "file")


def _choose(
    sources: Mapping[Source, Callable[[], list[Sentence]]], old: VersionTagger, new: VersionTagger
) -> dict[str, Gold]:
    """Give each layer the first source with enough unseen labels, or else the one with most."""
    chosen = {}
    for name, sides in _layers(old, new).items():
        found = []
        for source, read in sources.items():
            if own := [each.view(name) for each in read() if name in each.layers]:
                seen_by = _seen_by(own, name, sides)
                unseen = [each for each, by in zip(own, seen_by, strict=True) if not by]
                learners = sorted(set(flatten(seen_by)))
                found.append(Gold(source, unseen, list(compress(own, seen_by)), learners))
                if found[-1].words >= MIN_COMPARED_WORDS:
                    break
        if found:
            chosen[name] = max(found, key=lambda gold: gold.words)
    return chosen


def _layers(*sides: VersionTagger) -> dict[str, list[VersionTagger]]:
    names = (name for side in reversed(sides) for name in side.tagger.layers)
    return {name: [side for side in sides if name in side.tagger.layers] for name in names}


def _seen_by(
    sentences: Sequence[Sentence], name: str, sides: Sequence[VersionTagger]
) -> list[list[int]]:
    """Name, for each sentence, the versions that have learned it in a layer."""
    rows = zip(*(side.tagger.seen(sentences, name) for side in sides), strict=True)
    return [sorted({side.version for side in compress(sides, row)}) for row in rows]


# Comparing


def diff(
    old: VersionTagger, new: VersionTagger, sample: Sample, limit: int, progress: Progress = silent
) -> Diff:
    """Compare two versions in every layer of either, and list up to `limit` changes in each."""
    layers, found = _layers(old, new), {}
    noted: dict[str, list[str]] = {}
    progress(0, "comparing the tokenizers")
    unscored = up_to(sample.unscored, MOST_UNSCORED_WORDS, 0)
    cuts = [(old.tagger.tokenizer.recut(s), new.tagger.tokenizer.recut(s)) for s in unscored]
    if sample.source == "pool":  # It may have been cut before the model had these tokenizers.
        unscored = [
            a if a.forms == b.forms else s for s, (a, b) in zip(unscored, cuts, strict=True)
        ]
    for number, (name, sides) in enumerate(layers.items()):
        share = portion(progress, number / len(layers), (number + 1) / len(layers))
        rest = [each.unlabelled() for each in unscored if name not in each.layers]
        comparing = _LayerComparison(name, sides, sample.gold.get(name), share)
        found[name] = comparing.run(old, new, rest, sample.source, limit)
        for note in comparing.notes:
            noted.setdefault(note, []).append(name)
    notes = [note.format(layers=", ".join(names)) for note, names in noted.items()]
    if not (sample.gold or unscored):
        notes = [
            "There is no sentence to compare them on. Add text to the corpus, collect some from "
            "live traffic, or give a file."
        ]
    elif not any(each.on for each in found.values()):
        notes.append("For scores, add dev sentences to the corpus, or give a labelled file.")
    changed = [(a, b) for a, b in cuts if a.forms != b.forms]
    listed = [_changed_cut(*pair) for pair in changed[:limit]]
    tokenization = TokenizationDiff(len(cuts), len(changed), listed)
    return Diff((old.version, new.version), found, tokenization, notes)


class _Tagged(NamedTuple):
    sentence: Sentence
    source: Source
    guesses: tuple[list[str], ...]
    """For each version that has the layer."""


class _LayerComparison:
    def __init__(
        self, name: str, sides: list[VersionTagger], gold: Gold | None, progress: Progress
    ) -> None:
        self._name, self._sides, self._gold, self._progress = name, sides, gold, progress
        self._layer: Layer = sides[-1].tagger.settings.layer(name)
        self.notes: list[str] = []
        """Each has `{layers}` for the name, so that layers can share a note."""

    def run(
        self,
        old: VersionTagger,
        new: VersionTagger,
        unscored: list[Sentence],
        source: Source,
        limit: int,
    ) -> LayerDiff:
        name, gold, versions = self._name, self._gold, [side.version for side in self._sides]
        result = LayerDiff(versions=versions, metric=metric_of(self._layer))
        if any(side.tagger.settings.layer(name).kind != self._layer.kind for side in self._sides):
            self.notes.append("In {layers}, the versions have different kinds of label.")
            return result
        if len(versions) == 1:
            lacking = new if versions == [old.version] else old
            self.notes.append(f"Version {lacking.version} lacks {{layers}}.")
        tagged = self._tag(up_to(gold.unseen, MOST_SCORED_WORDS, 0), gold.source) if gold else []
        result = self._with_scores(
            result, tagged, is_in=[s.version in versions for s in (old, new)]
        )
        if len(versions) == 1:
            return result
        if gold and not tagged:
            self.notes.append(
                "In {layers}, the fixed and broken words are from those learned sentences, so "
                "they do not show which version is better."
            )
            tagged = self._tag(up_to(gold.seen, MOST_UNSCORED_WORDS, 0), gold.source)
        return self._with_changes(result, tagged + self._tag(unscored, source), limit)

    def _tag(self, sentences: list[Sentence], source: Source) -> list[_Tagged]:
        name = self._name
        guesses = [
            evaluation.guess(side.tagger, sentences, [name], self._progress)[name].tags
            for side in self._sides
        ]
        return [_Tagged(s, source, tuple(own)) for s, *own in zip(sentences, *guesses, strict=True)]

    def _with_scores(
        self, result: LayerDiff, tagged: list[_Tagged], is_in: list[bool]
    ) -> LayerDiff:
        gold = self._gold
        if gold is None:
            self.notes.append("There are no labels to score {layers} on.")
            return result
        result = structs.replace(result, seen=len(gold.seen))
        sentences = [each.sentence for each in tagged]
        first, second = ([each.guesses[side] for each in tagged] for side in (0, -1))
        paired = paired_scores(sentences, first, second, self._layer) if tagged else None
        if gold.seen:
            seen = counted(len(gold.seen), f"{gold.source} sentence").replace("file ", "")
            who = " or ".join(map(str, gold.seen_by))
            outcome = "The scores leave those out." if tagged else "No other is left to score on."
            self.notes.append(f"In {{layers}}, version {who} has learned {seen}. {outcome}")
        if paired is None:
            self.notes += ["In {layers}, the labels are too few to score on."] if tagged else []
            return result
        if len(tagged) < len(gold.unseen):
            total = counted(len(gold.unseen), "sentence")
            self.notes.append(f"In {{layers}}, the scores are of a sample of {total}.")
        if paired.words < MIN_COMPARED_WORDS:
            self.notes.append(
                f"In {{layers}}, the scores rest on {counted(paired.words, 'word')}, so even a "
                "large gap may pass for noise."
            )
        scores = paired.first if is_in[0] else None, paired.second if is_in[1] else None
        result = structs.replace(
            result, on=gold.source, sentences=len(tagged), words=paired.words, scores=scores
        )
        if not all(is_in):
            return result
        gap, error = paired.second - paired.first, paired.error
        return structs.replace(
            result, gap=gap, standard_error=error, beyond_noise=paired.is_beyond_noise
        )

    def _with_changes(self, result: LayerDiff, tagged: list[_Tagged], limit: int) -> LayerDiff:
        compared, pairs = Counter[Source](), Counter[tuple[str, str]]()
        groups: dict[Outcome | None, list[tuple[_Tagged, int]]] = {"broken": [], "fixed": []}
        for each in tagged:
            compared[each.source] += len(each.sentence.forms)
            for word, outcome in self._changes(each):
                groups.setdefault(outcome, []).append((each, word))
                pairs[each.guesses[0][word], each.guesses[1][word]] += 1
        # In turn, so that a short list shows some of each outcome.
        turns = interleave_longest(*([(o, *at) for at in own] for o, own in groups.items()))
        listed = list(islice(turns, limit))
        seen = _seen_by([each.sentence for _, each, _ in listed], self._name, self._sides)
        commonest = pairs.most_common(COMMONEST if self._layer.kind != "arc" else 0)
        return structs.replace(
            result,
            compared=dict(compared),
            changed=pairs.total(),
            fixed=len(groups["fixed"]),
            broken=len(groups["broken"]),
            commonest=[CommonChange(*each) for each in commonest],
            changes=[self._describe(*change, by) for change, by in zip(listed, seen, strict=True)],
        )

    def _changes(self, tagged: _Tagged) -> Iterator[tuple[int, Outcome | None]]:
        agree = evaluation.agreement(self._layer)
        for word, (label, *values) in enumerate(
            zip(tagged.sentence.tags, *tagged.guesses, strict=True)
        ):
            if values[0] != values[1]:
                yield word, _OUTCOMES[tuple(agree(label, v) for v in values)] if label else None

    def _describe(
        self, outcome: Outcome | None, tagged: _Tagged, word: int, seen_by: list[int]
    ) -> ChangedWord:
        sentence, (first, second) = tagged.sentence, (own[word] for own in tagged.guesses)
        (start, end), text = sentence.spans[word], sentence.text
        low, high = max(start - CONTEXT_CHARACTERS, 0), end + CONTEXT_CHARACTERS
        has_heads = kind_of(self._layer).refers_to_words
        return ChangedWord(
            form=sentence.forms[word],
            before=("…" if low else "") + text[low:start],
            word=text[start:end],
            after=text[end:high] + ("…" if high < len(text) else ""),
            sent_id=sentence.sent_id,
            source=tagged.source,
            values=(first, second),
            heads=(_head(sentence, first), _head(sentence, second)) if has_heads else None,
            label=sentence.tags[word],
            outcome=outcome,
            seen_by=seen_by,
        )


def _head(sentence: Sentence, arc: str) -> str | None:
    head = ROOT if arc == NOTHING else parse_arc(arc)[0]
    return None if head == ROOT else sentence.forms[head - 1]


def _changed_cut(first: Sentence, second: Sentence) -> ChangedCut:
    """Give the words from the first that differ to where both have a boundary again."""
    pairs = enumerate(zip(first.forms, second.forms, strict=False))
    start = next((word for word, (a, b) in pairs if a != b), 0)
    ends = [{end for _, end in each.spans[start:]} for each in (first, second)]
    last = min(ends[0] & ends[1], default=len(first.text))

    def stretch(cut: Sentence) -> tuple[str, ...]:
        words = zip(cut.forms[start:], cut.spans[start:], strict=True)
        return tuple(form for form, (_, end) in words if end <= last)[:_MOST_CUT_WORDS]

    return ChangedCut((stretch(first), stretch(second)))
