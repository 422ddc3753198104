"""The labelled forms as arrays: how they are derived from entries, stored and checked."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, compress, count, pairwise
from typing import Annotated, Any, NamedTuple, Self, TypeVar

import numpy as np
from msgspec import Meta, Struct, structs
from numpy.typing import NDArray

from geiton.kernels import lemmas as kernels
from geiton.kernels.lemmas import (
    BEFORE_CHANGE,
    CAPITALISED,
    CAPITALS,
    CHANGE,
    ENDING,
    FIRST_CAPITAL,
    GROUP,
    HAS_GENDER,
    IS_ENDING,
    IS_LEMMA,
    LEMMA,
    LOWER,
    NO_CAPITAL,
    ROW,
    RULE,
    SHAPES,
    STYLES,
    FactIndex,
    Integers,
    Records,
    Spelled,
    TableArrays,
    index_key,
    records,
)
from geiton.kernels.lexicon import PARADIGM_WORDS
from geiton.labels import parse
from geiton.lemmas.entries import LemmaEntry, as_ending, class_of, without_acute
from geiton.lemmas.stems import final_changes, inner_changes
from geiton.modelfile import Contents, Parts
from geiton.text.lazy import lazy_pattern
from geiton.text.lexicon import Lexicon

T = TypeVar("T")
_Text = Annotated[str, Meta(min_length=1)]
HYPHEN = lazy_pattern(r"(?<=[^\W\d_]{2})-(?=[^\W\d_]{2})")
"""Between the parts of a compound."""

_SOME_CHANGES = 0.05
"""A change before the stem is tried where so many of a tag's forms have one."""
_SOME_NAMES = 0.02
_SAMPLED_ROWS = 2_000


class Names(Struct, frozen=True, forbid_unknown_fields=True):
    """What a table's numbers stand for, and what only Python code needs of it."""

    forms: list[str]
    """By row."""
    lemmas: list[_Text]
    tags: list[str]
    heads: list[str | None]
    genders: list[str | None]
    """The first is None."""
    in_capitals: list[str]
    inflect_each_part: list[str | None]
    """The heads whose compounds mostly do so, as κράτη-μέλη does."""

    def groups(self, tags: tuple[str, ...]) -> Integers:
        """Give (2, tags): the number of each one's group, and of its gender. It may be new."""
        of_tag, genders = dict(zip(self.tags, count())), dict(zip(self.genders, count()))
        of_head = dict(zip(self.heads, count(len(self.tags))))
        heads = (of_head.get(class_of(tag).head, len(self.tags) + len(self.heads)) for tag in tags)
        gender = [genders.get(class_of(tag).gender, len(self.genders)) for tag in tags]
        return np.array([list(map(of_tag.get, tags, heads)), gender])


class _Figures(Struct, frozen=True, forbid_unknown_fields=True):
    inflections: Annotated[int, Meta(ge=0, lt=2**40)]
    coverage: Annotated[float, Meta(gt=0, lt=1)]
    is_accented: bool


class LemmaTable(NamedTuple):
    names: Names
    arrays: TableArrays

    @classmethod
    def of(cls, entries: Sequence[LemmaEntry], counts: Integers, lexicon: Lexicon | None) -> Self:
        """Derive a table from the entries that stand for any words. There must be some."""
        keys = without_acute([entry.lower_form for entry in entries])
        order = sorted(np.flatnonzero(counts).tolist(), key=keys.__getitem__)
        return cls(*_Builder(list(map(entries.__getitem__, order)), counts[order]).build(lexicon))

    def save(self) -> Contents:
        arrays = self.arrays._asdict() | self.arrays.facts._asdict()
        figures = _Figures(*map(arrays.pop, _Figures.__struct_fields__))
        del arrays["plain"], arrays["facts"]
        flat = {part: _columns(own) if own.dtype.names else own for part, own in arrays.items()}
        return {"names": self.names, "figures": figures, **flat}

    @classmethod
    def load(cls, parts: Parts, lexicon: Lexicon | None) -> Self:
        """Check every number that a kernel uses as an index."""

        def numbers(part: str, kind: Any, size: int | None, high: int, low: int = 0) -> Any:
            return parts.array(part, kind, (size,), within=(low, high))

        def taken(part: str, kind: Any, size: int | None, /, *runs: str, **counts: int) -> Records:
            """Each run names columns that rise. Those in `counts` stay below theirs."""
            flat = parts.array(part, np.int32, (size, len(kind.names)), within=(0, 2**31))
            own: Records = flat.view(kind)[:, 0]
            pairs = chain.from_iterable(pairwise(run.split()) for run in runs)
            is_sound = all((own[a] <= own[b]).all() for a, b in pairs) and all(
                (own[name] < most).all() for name, most in counts.items()
            )
            parts.require(is_sound, f"{part} holds values out of range")
            return own

        names, figures = parts.json("names", Names), parts.json("figures", _Figures)
        letters = numbers("letters", np.uint32, None, 0x110000)
        text, rows, lemmas = len(letters), len(names.forms), len(names.lemmas)
        rules = taken("rules", RULE, None, "cut added end", end=text)
        changes = taken("changes", CHANGE, None, "cut added end", end=text, row=rows)
        endings = taken("endings", ENDING, None, row=rows, rule=len(rules), whole=len(rules))
        sizes = dict.fromkeys(["tag", "head", "all"], len(endings))
        sizes |= {"lemmas": lemmas, "inner": len(changes), "final": len(changes)}
        runs = [f"{name}_first {name}_end" for name in sizes]
        ends = {f"{name}_end": size + 1 for name, size in sizes.items()}
        groups = taken("groups", GROUP, len(names.tags) + len(names.heads) + 1, *runs, **ends)
        keys = parts.array("keys", np.int64, (None,))
        arrays = TableArrays(
            letters,
            kernels.plain_letters(letters),
            taken("rows", ROW, rows, "start end", end=text, lemma=lemmas, tag=len(names.tags)),
            taken("lemmas", LEMMA, lemmas, "start end", end=text),
            *(rules, changes, groups, endings),
            numbers("ending_keys", np.int64, len(endings), 2**63),
            numbers("lemma_order", np.int32, lemmas, lemmas),
            numbers("lemma_keys", np.int64, lemmas, 2**63),
            parts.array("paradigms", np.uint32, (lemmas if lexicon else 0, PARADIGM_WORDS)),
            FactIndex(
                keys,
                numbers("values", np.int32, len(keys), 2**31, low=1),
                numbers("buckets", np.int32, len(keys) + 2, len(keys) + 1),
            ),
            *structs.astuple(figures),
        )
        return cls(names, arrays)


class _Builder:
    """Works a table out of entries that are in the order of their plain letters."""

    def __init__(self, entries: list[LemmaEntry], counts: Integers) -> None:
        self.entries = entries
        self.forms, tags, spellings, priority, forms, lower_lemmas, rules, shape, self.styles = zip(
            *map(structs.astuple, entries), strict=True
        )
        self.tags, tag = numbered(tags)
        self.heads, self.head_of_tag = numbered(parse(name).head for name in self.tags)
        head = self.head_of_tag[tag]
        self.edits, both = numbered([*rules, *map(as_ending, entries)])
        self.rule, self.whole = both.reshape(2, -1)
        lemmas, lemma = numbered(zip(spellings, lower_lemmas, head.tolist(), strict=True))
        spellings, lower_lemmas, lemma_head = zip(*lemmas, strict=True)

        ruled = list(zip(range(len(entries)), head.tolist(), rules, strict=True))
        self.is_inner = np.array([bool(edit.cut_start or edit.new_start) for edit in self.edits])
        self.inner = inner_changes(compress(ruled, self.is_inner[self.rule]))
        of_each_rule = np.unique(self.rule * len(self.heads) + head, return_index=True)[1]
        self.final, self.cut_endings = final_changes(map(ruled.__getitem__, of_each_rule.tolist()))
        pairs = [(edit.cut_end, edit.new_end) for edit in self.edits]
        pairs += [(change.old, change.new) for change in (*self.inner, *self.final)]
        # The last space lets a check on loading keep every place short of the end.
        self.texts = Spelled.of([*forms, *lower_lemmas, *chain.from_iterable(pairs), " "])
        self.of_forms, of_lemmas, self.of_pairs = np.split(
            self.texts.about[:-1], [len(forms), len(forms) + len(lemmas)]
        )

        by_hash = np.lexsort((-np.bincount(lemma, counts), of_lemmas["hash"]))
        self.of_lemmas, self.lemma_head = of_lemmas[by_hash], np.array(lemma_head)[by_hash]
        self.spellings: list[str] = list(map(spellings.__getitem__, by_hash.tolist()))
        self.lower_lemmas: list[str] = list(map(lower_lemmas.__getitem__, by_hash.tolist()))
        places, lemma = (self.of_forms["start"], self.of_forms["end"]), np.argsort(by_hash)[lemma]
        self.rows = records(ROW, *places, lemma, tag, head, priority, counts, shape)

    def build(self, lexicon: Lexicon | None) -> tuple[Names, TableArrays]:
        rows, of_lemmas = self.rows, self.of_lemmas
        genders, of_tag = numbered([None, *(class_of(tag).gender for tag in self.tags)])
        named = rows[rows["shape"] > LOWER]
        gender = of_tag[1:][named["tag"]]
        has_gender = np.zeros(len(of_lemmas), np.bool_)
        has_gender[named["lemma"]] = True
        has_gender[named["lemma"][gender == 0]] = False
        alike = np.searchsorted(of_lemmas["hash"], of_lemmas["hash"])
        lemmas = records(
            *(LEMMA, of_lemmas["start"], of_lemmas["end"], self.lemma_head, of_lemmas["accent"]),
            alike,
            [lemma[:1].isupper() for lemma in self.spellings],
            [len(lemma) > 1 and lemma.isupper() for lemma in self.spellings],
            has_gender,
        )
        inflections = kernels.inflections(rows, self.of_forms["hash"], lemmas, self.texts.plain)
        keys, values = zip(
            np.unique(inflections, return_counts=True),
            (index_key(IS_LEMMA, of_lemmas["hash"][firsts := np.unique(alike)], 0), firsts + 1),
            np.unique(index_key(HAS_GENDER, np.int64(named["lemma"]), gender), return_counts=True),
            *self._facts_of_changes(),
            strict=True,
        )
        cut, added, edits = self.of_pairs[::2], self.of_pairs[1::2], len(self.edits)
        places = np.array([cut["start"], added["start"], added["end"]])
        endings, ending_keys, bounds = self._endings()
        lemma_order = np.lexsort((of_lemmas["key"], self.lemma_head))
        no_paradigms = np.zeros((0, PARADIGM_WORDS), np.uint32)
        arrays = TableArrays(
            *(self.texts.letters, self.texts.plain, rows, lemmas),
            records(RULE, *places[:, :edits], [edit.accent for edit in self.edits], self.is_inner),
            records(CHANGE, *places[:, edits:], [0] * len(self.inner) + [*self.final.values()]),
            *(self._groups(bounds), endings, ending_keys),
            *(lemma_order.astype(np.int32), of_lemmas["key"][lemma_order]),
            lexicon.packed_paradigms(self.lower_lemmas) if lexicon else no_paradigms,
            FactIndex.of(np.concatenate(keys), np.concatenate(values)),
            len(inflections),
            _coverage(self.entries, lexicon),
            bool(np.mean(of_lemmas["accent"] > 0) > 0.5),
        )
        names = Names(
            *(list(self.forms), self.spellings, list(self.tags), list(self.heads), list(genders)),
            sorted(set(compress(self.forms, rows["shape"] == CAPITALS))),
            _heads_that_inflect_each_part(self.entries),
        )
        return names, arrays

    def _facts_of_changes(self) -> Iterable[tuple[Integers, Integers]]:
        contexts = [
            (text, change, forms)
            for change, counted in enumerate(self.inner.values())
            for text, forms in counted.items()
        ]
        endings = [(text, head, 1) for text, head in self.cut_endings]
        for kind, facts in ((BEFORE_CHANGE, contexts), (IS_ENDING, endings)):
            if facts:
                texts, numbers, values = zip(*facts, strict=True)
                hashes = Spelled.of(texts).about["hash"]
                yield index_key(kind, hashes, np.array(numbers)), np.array(values)

    def _endings(self) -> tuple[Records, Integers, Integers]:
        """Put each row in three groups: its tag's, its head's and that of all.

        Gives the endings, their keys, and where each group starts.
        """
        rows, tags, heads = self.rows, len(self.tags), len(self.heads)
        keys, rule = self.of_forms["key"], self.rule
        group = np.concatenate([rows["tag"], tags + rows["head"], np.full(len(rows), tags + heads)])
        row = np.tile(np.lexsort((rule, keys)), 3)
        group = group[row + np.repeat(np.arange(3) * len(rows), len(rows))]
        order = np.argsort(group.astype(np.min_scalar_type(tags + heads)), kind="stable")
        row, group = row[order], group[order]
        # Forms of one ending and rule count once in a group, however many tags they have had.
        fresh = np.append(True, np.diff([group, keys[row], rule[row]]).any(axis=0))
        row = row[fresh]
        endings = records(ENDING, row, rule[row], self.whole[row], self.of_forms["accent"][row])
        return endings, keys[row], np.searchsorted(group[fresh], np.arange(tags + heads + 2))

    def _groups(self, bounds: Integers) -> Records:
        tags, heads = len(self.tags), len(self.heads)
        head = np.append(self.head_of_tag, np.arange(heads + 1))
        tag = np.minimum(np.arange(len(head)), tags)

        def of_each(head_of_item: Sequence[int] | Integers) -> Integers:
            """Give (2, groups): the bounds of each one's head, once the items are sorted by it."""
            return np.searchsorted(np.sort(head_of_item), [head, head + 1])

        of_head = bounds[tags + np.minimum([head, head + 1], heads)]
        of_tag = np.hstack([[bounds[:tags], bounds[1 : tags + 1]], of_head[:, tags:]])
        inner, final = (of_each([c.head for c in own]) for own in (self.inner, self.final))
        changed = np.bincount(self.rows["tag"], self.is_inner[self.rule]) + 1
        inner[:, :tags] *= changed / np.bincount(self.rows["tag"]) > _SOME_CHANGES
        styles, has_names = self._casing()
        of_endings, of_changes = (
            (*of_tag, *of_head, *bounds[-2:]),
            (*inner, *final + len(self.inner)),
        )
        ranges = *of_endings, *of_each(self.lemma_head), *of_changes
        return records(GROUP, tag, head, *ranges, styles[head], has_names[head])

    def _casing(self) -> tuple[Integers, NDArray[np.bool_]]:
        """By head: the style that fits the most lemmas of each shape, and whether it has names."""
        rows, styles = self.rows, np.array(self.styles)
        cells, size = rows["head"] * SHAPES + rows["shape"], (len(self.heads) + 1) * SHAPES
        counts = [np.bincount(cells, styles >> style & 1, size) for style in range(STYLES)]
        fits = np.stack(counts, axis=1).reshape(-1, SHAPES, STYLES)
        fits += fits.sum(axis=0) / (len(rows) + 1)  # Where a head lacks a shape, all heads decide.
        kept, lost = fits[:, CAPITALISED, FIRST_CAPITAL], fits[:, CAPITALISED, NO_CAPITAL]
        packed = (fits.argmax(axis=2) << 2 * np.arange(SHAPES)).sum(axis=1)
        return packed, kept > _SOME_NAMES * (kept + lost)


def _coverage(entries: list[LemmaEntry], lexicon: Lexicon | None) -> float:
    if not lexicon:
        return 0.5
    sample = entries[:: 1 + len(entries) // _SAMPLED_ROWS]
    inflected = [entry for entry in sample if entry.lower_form != entry.lower_lemma]
    listed = compress(inflected, lexicon.has([entry.lower_form for entry in inflected]))
    has_lemma = lexicon.has([entry.lower_lemma for entry in listed])
    return float((has_lemma.sum() + 1) / (len(has_lemma) + 2))


def _heads_that_inflect_each_part(entries: list[LemmaEntry]) -> list[str | None]:
    votes: Counter[str | None] = Counter()
    for entry in entries:
        if "-" in entry.form and entry.lower_form != entry.lower_lemma:
            forms, lemmas = HYPHEN.split(entry.lower_form), HYPHEN.split(entry.lower_lemma)
            if len(forms) == len(lemmas) > 1:
                votes[parse(entry.tag).head] += 1 if forms[0] != lemmas[0] else -1
    return list(+votes)


def _columns(own: Records) -> NDArray[np.int32]:
    return own.view(np.int32).reshape(len(own), len(own.dtype.names or ()))


def numbered(values: Iterable[T]) -> tuple[dict[T, int], Integers]:
    listed = list(values)
    numbers = {value: number for number, value in enumerate(dict.fromkeys(listed))}
    return numbers, np.fromiter(map(numbers.__getitem__, listed), np.int64, len(listed))
