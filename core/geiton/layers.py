"""The rules of each kind of layer: checking labels, combining them, and moving them to other words.

A tag layer gives each word a tag, whole or partial (see `geiton.labels`). A span layer marks runs
of words with IOB2 tags (see `geiton.entities`). A lemma is any text. An arc is a word's head,
counted from 1 with 0 for the root, and its relation, as in `3:nsubj`; `3:_` gives the head alone.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from msgspec import structs

from geiton import entities, labels
from geiton.document import ENTITIES, MORPHOLOGY, SYNTAX, UNNAMED, UPOS, XPOS, Labels, Sentence
from geiton.errors import InvalidInputError, LimitError, cited, quoted
from geiton.labels import NOTHING
from geiton.limits import MAX_WORD_CHARACTERS
from geiton.settings import BUILT_IN_LAYERS, KindName, Layer, Settings
from geiton.trees import ROOT, Arc, parse_arc

WordLabels = dict[int, str | None]
"""Some of a sentence's labels in one layer, by word. None clears a label."""
Origin = tuple[int, int]
"""An old sentence's position among those that were split or joined, and a word's index in it."""


@dataclass(frozen=True)
class Rearrangement:
    """A sentence that was made from others, by splitting or joining words or sentences."""

    old: Sequence[Sentence]
    origins: Sequence[Origin | None]
    """Where each of its words comes from; None for a new word."""

    @cached_property
    def replaced(self) -> list[Origin]:
        """The old words that gave way to new ones, if there are any new ones."""
        if None not in self.origins:
            return []
        words = ((part, w) for part, old in enumerate(self.old) for w in range(len(old.forms)))
        return sorted(set(words).difference(self.origins))

    @property
    def heir(self) -> int | None:
        """The first new word, which takes the place of the replaced ones in a tree."""
        return self.origins.index(None) if self.replaced else None

    @cached_property
    def moved(self) -> dict[Origin, int]:
        """The new index of each old word that is still in the sentence, or has an heir there."""
        kept = {origin: word for word, origin in enumerate(self.origins) if origin}
        return kept | dict.fromkeys(self.replaced, self.heir or 0)


class LayerKind:
    """Rules for labels that are plain values. Each kind overrides those that differ."""

    noun = "label"
    refers_to_words = False
    """Whether a label names other words, so that it must be rewritten when those move."""

    def check(self, label: str) -> str:
        """Give a label that came from outside in its one spelling, or refuse it."""
        raise NotImplementedError

    def is_whole(self, label: str) -> bool:
        """Tell whether a label leaves nothing about its word to ask."""
        return True

    def agree(self, first: str, second: str) -> bool:
        """Tell whether two labels can both be true of a word."""
        return first == second

    def combine(self, earlier: str | None, later: str) -> str:
        """Give a word's label after it has been given a later one."""
        return later

    def tag_in(self, label: str) -> str | None:
        """Give the part of a label that comes from the layer's tag set, if it has one."""
        return None

    def complete(self, forms: Sequence[str], held: Labels, edit: WordLabels) -> WordLabels:
        """Add to an edit what keeps the sentence's labels valid, or refuse it."""
        return edit

    def repair(self, column: Labels, ranks: Sequence[int] = ()) -> Labels:
        """Make labels valid again, once some have been taken away or mixed with others.

        Where labels exclude one another, those of a lower rank give way.
        """
        return column

    def spread(self, label: str, piece: int) -> str | None:
        """Give the label of one piece, counted from 0, of a labelled word that has been cut up."""
        return None

    def carry(self, layer: Layer, change: Rearrangement) -> tuple[Labels, list[str]]:
        """Give the labels of a rearranged sentence, and name in words those that are lost."""
        old = [sentence.labels(layer.name) for sentence in change.old]
        noun = {XPOS: "XPOS", ENTITIES: "entity tag"}.get(layer.name, self.noun)
        losses = [
            f"the {noun} {label} of {cited(change.old[part].forms[word])}"
            for part, word in change.replaced
            if (label := old[part][word])
        ]
        return tuple(at and old[at[0]][at[1]] for at in change.origins), losses


class TagKind(LayerKind):
    noun = "tag"

    def check(self, label: str) -> str:
        return labels.canonical(label)

    def is_whole(self, label: str) -> bool:
        return labels.is_whole(label)

    def agree(self, first: str, second: str) -> bool:
        return first == second or labels.agree(first, second)

    def combine(self, earlier: str | None, later: str) -> str:
        return labels.overlay(earlier, later)

    def tag_in(self, label: str) -> str | None:
        return label


class SpanKind(TagKind):
    def check(self, label: str) -> str:
        tag = labels.canonical(label)
        if not entities.is_iob([tag]):
            raise InvalidInputError(f"{quoted(tag)} is not an entity tag like O, B-LOC or I-LOC.")
        return tag

    def complete(self, forms: Sequence[str], held: Labels, edit: WordLabels) -> WordLabels:
        completed = dict(edit)
        after = [edit.get(word, tag) for word, tag in enumerate(held)]
        while stray := entities.stray_continuations(after):
            word = stray[0]
            tag, before = str(after[word]), after[word - 1] if word else None
            if word in edit:
                follows = f"follows {before}" if word else "begins the sentence"
                raise InvalidInputError(
                    f"{cited(forms[word])} cannot be {tag}, since it {follows}. An entity "
                    f"begins with B{tag[1:]}, and all its words have one type."
                )
            # An entity whose type changed takes its other words along. One cut short begins anew.
            is_retyped = before is not None and before[:2] in ("B-", "I-")
            completed[word] = after[word] = f"I{str(before)[1:]}" if is_retyped else f"B{tag[1:]}"
        return completed

    def repair(self, column: Labels, ranks: Sequence[int] = ()) -> Labels:
        stray = set(entities.stray_continuations(column))
        return tuple(f"B{tag[1:]}" if tag and n in stray else tag for n, tag in enumerate(column))

    def spread(self, label: str, piece: int) -> str | None:
        return f"I{label[1:]}" if piece and label.startswith("B-") else label


class LemmaKind(LayerKind):
    noun = "lemma"

    def check(self, label: str) -> str:
        if len(label) > MAX_WORD_CHARACTERS:
            raise LimitError(
                "The length of a lemma", len(label), MAX_WORD_CHARACTERS, "Shorten it."
            )
        if not label.strip() or any(character < " " for character in label.strip()):
            raise InvalidInputError(f"The lemma {label!r} is empty, or holds a tab or line break.")
        return " ".join(label.split())


_ARC = re.compile(r"(0|[1-9][0-9]{0,8}):(\S{1,100})")
_MAX_NAMED = 5
_WAYS_OUT = {
    "range": "Heads count from 1, and 0 is the root.",
    "loop": "Heads count from 1, though words count from 0.",
    "cycle": "Give one of those words another head in the same edit.",
    "roots": "Give the old root a head in the same edit.",
}


class TreeFault(NamedTuple):
    """Arcs that no tree can have: those of `words`, counted from 0."""

    kind: Literal["range", "loop", "cycle", "roots"]
    words: tuple[int, ...]

    def describe(self, forms: Sequence[str], arcs: Labels) -> str:
        named = [f"{cited(forms[word])} ({arcs[word]})" for word in self.words[:_MAX_NAMED]]
        listed = ", ".join(named) + (" and more" if len(self.words) > _MAX_NAMED else "")
        return {
            "range": f"The head of {listed} is not among the sentence's {len(forms)} word(s).",
            "loop": f"{listed} is its own head.",
            "cycle": f"These arcs form a cycle: {listed}.",
            "roots": f"The sentence has more than one root: {listed}.",
        }[self.kind]


def tree_faults(arcs: Labels) -> Iterator[TreeFault]:
    """Find what keeps a sentence's arcs from being a tree, or part of one, in linear time.

    list(tree_faults(("2:det", "1:nsubj", None)))  # [TreeFault('cycle', (0, 1))]
    """
    heads = {word: parse_arc(arc)[0] - 1 for word, arc in enumerate(arcs) if arc}
    yield from (TreeFault("range", (word,)) for word, head in heads.items() if head >= len(arcs))
    if len(roots := tuple(word for word, head in heads.items() if head < 0)) > 1:
        yield TreeFault("roots", roots)
    for word in list(heads):
        path = []
        while word in heads:
            path.append(word)
            word = heads.pop(word)
        if word in path:
            cycle = tuple(path[path.index(word) :])
            yield TreeFault("cycle" if len(cycle) > 1 else "loop", cycle)


def tags_of_tree(sentence: Sentence) -> Labels:
    """Give the parts of speech that go with a sentence's tree."""
    return sentence.labels(next((n for n in (MORPHOLOGY, UPOS) if n in sentence.layers), XPOS))


def is_root_relation(relation: str) -> bool:
    return relation.partition(":")[0].lower() == "root"


class ArcKind(LayerKind):
    noun = "link"
    refers_to_words = True

    def check(self, label: str) -> str:
        if not _ARC.fullmatch(label):
            raise InvalidInputError(f"{quoted(label)} is not a head and a relation, like 3:nsubj.")
        return label

    def is_whole(self, label: str) -> bool:
        return self.tag_in(label) is not None

    def agree(self, first: str, second: str) -> bool:
        (head, _, relation), (other_head, _, other) = first.partition(":"), second.partition(":")
        return head == other_head and (relation == other or NOTHING in (relation, other))

    def combine(self, earlier: str | None, later: str) -> str:
        is_vaguer = earlier and not self.is_whole(later) and self.agree(earlier, later)
        return str(earlier) if is_vaguer else later

    def tag_in(self, label: str) -> str | None:
        relation = label.partition(":")[2]
        return None if relation == NOTHING else relation

    def complete(self, forms: Sequence[str], held: Labels, edit: WordLabels) -> WordLabels:
        # Outside UD, a root may have any relation, such as Prague's Pred.
        roots = [self.tag_in(arc) for arc in held if arc and parse_arc(arc)[0] == ROOT]
        is_ud = all(map(is_root_relation, filter(None, roots)))
        for word, arc in edit.items():
            if is_ud and arc and arc != held[word] and self.is_whole(arc):
                head, relation = parse_arc(arc)
                if (head == ROOT) != is_root_relation(relation):
                    raise InvalidInputError(
                        f"{cited(forms[word])} cannot be {arc}. The head 0 and the relation root "
                        "go together, so give both or neither."
                    )
        after = tuple(edit.get(word, arc) for word, arc in enumerate(held))
        for fault in tree_faults(after):
            if not edit.keys().isdisjoint(fault.words):
                raise InvalidInputError(f"{fault.describe(forms, after)} {_WAYS_OUT[fault.kind]}")
        return edit

    def repair(self, column: Labels, ranks: Sequence[int] = ()) -> Labels:
        """A fault among arcs of one rank stays, so that a file's tree is kept as it came."""
        losers = set[int]()
        for kind, words in tree_faults(column) if len(set(ranks)) > 1 else ():
            highest = max(ranks[word] for word in words)
            lower = sorted((w for w in words if ranks[w] < highest), key=ranks.__getitem__)
            losers.update(lower[:1] if kind == "cycle" else lower)
        return tuple(None if word in losers else arc for word, arc in enumerate(column))

    def carry(self, layer: Layer, change: Rearrangement) -> tuple[Labels, list[str]]:
        """Renumber the tree. A whole one keeps one root, on which it hangs words without a head."""
        trees = [
            {word: parse_arc(arc) for word, arc in enumerate(old.labels(layer.name)) if arc}
            for old in change.old
        ]
        sources = {word: origin for word, origin in enumerate(change.origins) if origin}
        cut: list[Origin] = []
        if change.heir is not None:
            sources[change.heir], cut = _topmost(trees[change.replaced[0][0]], change.replaced)
        arcs = {n: trees[part][word] for n, (part, word) in sources.items() if word in trees[part]}
        heads = {n: change.moved.get((sources[n][0], arcs[n][0] - 1)) for n in sorted(arcs)}
        orphans = [word for word, head in heads.items() if head is None]

        def unfitness(word: int) -> tuple[bool, bool, int]:
            """Rank an old root first, and else the word with the most dependents."""
            if arcs[word][0] == ROOT:
                return False, False, word
            return True, arcs[word][1] == "punct", -list(heads.values()).count(word)

        cut += [sources[word] for word in orphans if arcs[word][0] != ROOT]
        if len(arcs) < len(sources):  # A word without an arc may be the root, or the new head.
            heads = {n: head for n, head in heads.items() if head is not None or arcs[n][0] == ROOT}
            orphans = [word for word in orphans if word in heads]
        root = min(orphans, key=unfitness, default=0)
        column: list[str | None] = [None] * len(change.origins)
        for word, head in heads.items():
            relation = "parataxis" if arcs[word][0] == ROOT else arcs[word][1]
            column[word] = f"{(root if head is None else head) + 1}:{relation}"
        if root in orphans:
            column[root] = f"{ROOT}:root"
        for word, origin in enumerate(change.origins):
            if origin is None and change.heir in arcs and word != change.heir:
                column[word] = f"{(change.heir or 0) + 1}:dep"
        losses = [_lost_link(change.old[part], trees[part][word], word) for part, word in cut]
        return tuple(column), losses


def _topmost(tree: Mapping[int, Arc], words: Sequence[Origin]) -> tuple[Origin, list[Origin]]:
    """Find which of some words is nearest the root, and the others whose links say something."""

    def depth(origin: Origin) -> int:
        word, steps = origin[1], 0
        while word in tree and steps <= len(tree):
            word, steps = tree[word][0] - 1, steps + 1
        return steps

    top = min(words, key=depth)
    # A split links its pieces by `dep`, so joining them again loses nothing.
    idle = {(word + 1, "dep") for _, word in words}
    return top, [at for at in words if at != top and at[1] in tree and tree[at[1]] not in idle]


def _lost_link(sentence: Sentence, arc: Arc, word: int) -> str:
    head = sentence.forms[arc[0] - 1] if ROOT < arc[0] <= len(sentence.forms) else "the root"
    return f"the link {arc[1]} from {cited(head)} to {cited(sentence.forms[word])}"


_KINDS: dict[KindName, LayerKind] = {
    "tag": TagKind(),
    "span": SpanKind(),
    "lemma": LemmaKind(),
    "arc": ArcKind(),
}


def kind_of(layer: Layer) -> LayerKind:
    return _KINDS[layer.kind]


def renamed_label(layer: str, label: str, names: Mapping[str, str]) -> str:
    """Give a label with the new name of its tag or, for an arc, of its relation."""
    head, colon, tag = label.partition(":") if layer == SYNTAX else ("", "", label)
    return head + colon + names.get(tag, tag)


def alignment(source: Sentence, target: Sentence) -> list[tuple[int, int | None]]:
    """Find the word of `source` that each word of `target` starts in, in the text of both.

    With it comes which piece of that word it is, counted from 0, or None if it has all of it.
    """
    tokens = list(source.tokens())
    ends = [token.end for token in tokens]
    origins: list[tuple[int, int | None]] = []
    for start, end, words in target.tokens():
        old = tokens[min(bisect_right(ends, start), len(tokens) - 1)]
        if start <= old.start and end >= old.end and len(words) in (1, len(old.words)):
            origins += [(word, None) for word in old.words[: len(words)]]
        else:
            first = int(start > old.start)
            origins += [(old.words.start, first + piece) for piece in range(len(words))]
    return origins


def realigned(source: Sentence, target: Sentence, settings: Settings) -> Sentence:
    """Give the words of `target` the labels that `source` has at the same offsets of their text.

    A word that covers several takes the label of the first. The pieces of a word that was cut up
    get what the layer's kind says. Layers that refer to other words are left out.
    """
    if target.spans == source.spans:
        return replace(target, layers=source.layers, main=source.main)
    origins, layers = alignment(source, target), {}
    for name, old_labels in source.layers.items():
        kind = kind_of(settings.layer(name))
        if not kind.refers_to_words:
            pieces = ((old_labels[word], piece) for word, piece in origins)
            column = (own if not own or n is None else kind.spread(own, n) for own, n in pieces)
            layers[name] = kind.repair(tuple(column))
    return replace(target, layers=layers, main=source.main)


def with_suggestions_of(source: Sentence, target: Sentence, settings: Settings) -> Sentence:
    """Give `target` the suggestions of a sentence that has the same words, or the same text."""
    guessed = replace(source, layers=source.suggestions)
    if source.key != target.key:
        guessed = realigned(guessed, target, settings)
    return replace(target, suggestions=guessed.layers)


def with_named_tags(sentences: Iterable[Sentence], settings: Settings) -> list[Sentence]:
    """Decide, for all the sentences at once, the layer of tags that were given without one."""
    given, layer = list(sentences), settings.task
    tags = {tag for sentence in given for tag in sentence.layers.get(UNNAMED, ()) if tag}
    if layer in BUILT_IN_LAYERS and entities.is_iob(tags) and tags != {entities.OUTSIDE}:
        layer = ENTITIES
    elif layer == ENTITIES and labels.are_upos(tags):
        layer = MORPHOLOGY
    named = [sentence.named(layer) if sentence.layers else sentence for sentence in given]
    return list(map(_with_upos, named)) if settings.task == UPOS else named


def _with_upos(sentence: Sentence) -> Sentence:
    """Give a sentence that was read for its morphology the layer `upos`, which is part of that."""
    if UPOS in sentence.layers or MORPHOLOGY not in sentence.layers:
        return sentence
    heads = (tag and labels.parse(tag).head for tag in sentence.layers[MORPHOLOGY])
    return sentence.with_labels(UPOS, heads).view(UPOS)


def in_main_layer(
    sentences: Iterable[Sentence], settings: Settings
) -> tuple[list[Sentence], Settings]:
    """Give sentences whose `tags` are of one layer, and the settings for a model of only that one.

    It is the layer of the task or, if no sentence has the default task's, that of their tags.
    """
    given, layer = with_named_tags(sentences, settings), settings.task
    is_default = layer == MORPHOLOGY and layer not in settings.layers
    if is_default and not any(layer in sentence.layers for sentence in given):
        layer = next((sentence.main for sentence in given if sentence.labelled), layer)
    alone = structs.replace(settings, task=layer).for_layer(layer)
    return [sentence.view(layer) for sentence in given], alone
