"""A sentence's comments and CoNLL-U columns, through uploads, splits and joins."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import dropwhile, takewhile

from msgspec import structs

from geiton.document import Sentence
from geiton.formats.conllu import (
    DEPREL,
    DEPS,
    FEATS,
    FORM,
    HEAD,
    ID,
    LEMMA,
    MISC,
    UPOS,
    XPOS,
    get_misc,
    has_syntax,
    put_misc,
)
from geiton.labels import NOTHING
from geiton_server.corpus.changes import Piece
from geiton_server.corpus.history import quoted

# Merges the CoNLL-U columns and comments that two uploads gave for one sentence.


OWN_COMMENT = re.compile(r"#\s*(sent_id|text)\s*=")
NEW_DOCUMENT = re.compile(r"#\s*newdoc\b")
DOCUMENT_COMMENT = re.compile(r"#\s*(newdoc\b|meta::)")
NEW_PARAGRAPH = re.compile(r"#\s*newpar\b")
TREE = (HEAD, DEPREL, DEPS)
_LABEL_MARKS = ("SpaceAfter", "Unknown", "Lacks", "NER")
"""Keys of MISC that an export writes from what the corpus holds anyway."""

Cells = list[str]


def cells_of(sentence: Sentence) -> list[Cells]:
    return [row.split("\t") for row in sentence.rows]


def word_cells(sentence: Sentence) -> list[Cells]:
    return [cells for cells in cells_of(sentence) if cells[ID].isdigit()]


def misc_of(cells: Cells) -> dict[str, str]:
    """Give the entries of MISC by their keys."""
    return {item.partition("=")[0]: item for item in cells[MISC].split("|") if item != NOTHING}


def notes_in(cells: Cells) -> list[str]:
    """Give the entries of MISC that are somebody's own."""
    return [item for key, item in misc_of(cells).items() if key not in _LABEL_MARKS]


def preamble(opening: Sentence) -> tuple[str, ...]:
    """Give the comments, such as a speaker, between `# newdoc` and the sentence's own."""
    lines = dropwhile(lambda line: not NEW_DOCUMENT.match(line), opening.comments)
    above = takewhile(
        lambda line: not (OWN_COMMENT.match(line) or NEW_PARAGRAPH.match(line)), lines
    )
    return tuple(line for line in above if not DOCUMENT_COMMENT.match(line))


def enriched(old: Sentence, new: Sentence) -> Sentence:
    """Add what a later upload brings. Where both say something, the later one decides."""
    sent_id = new.sent_id or old.sent_id
    restated = {_comment_key(line) for line in new.comments}
    kept = [line for line in old.comments if _comment_key(line) not in restated]
    if new.rows:
        kept = [line for line in kept if not OWN_COMMENT.match(line)]
    leading = [line for line in kept if DOCUMENT_COMMENT.match(line) or NEW_PARAGRAPH.match(line)]
    comments = (*leading, *new.comments, *(line for line in kept if line not in leading))
    if not new.rows:
        return structs.replace(old, sent_id=sent_id, comments=comments)
    return structs.replace(
        new,
        tags=old.tags,
        lemmas=old.lemmas,
        start=old.start,
        sent_id=sent_id,
        comments=comments,
        rows=_merged_rows(old, new),
    )


def brings_details(old: Sentence, new: Sentence) -> bool:
    """Tell whether a later upload has comments or columns, labels aside, that would be news."""
    merged, words = enriched(old, new), list(zip(word_cells(new), new.tags, strict=False))
    columns = [
        column
        for column in (UPOS, XPOS, FEATS)
        if any(
            cells[column] != NOTHING and cells[column] not in (tag or "") for cells, tag in words
        )
    ]
    is_renamed = not old.rows and merged.sent_id != old.sent_id
    return is_renamed or _details(merged, columns) != _details(old, columns)


def _details(sentence: Sentence, columns: list[int]) -> tuple[set[str], set[tuple[str, int, str]]]:
    comments = {
        line
        for line in sentence.comments
        if not (OWN_COMMENT.match(line) or DOCUMENT_COMMENT.match(line))
    }
    columns = [*columns, *(TREE if has_syntax(sentence.rows) else ())]
    rows = cells_of(sentence)
    values = {(cells[ID], c, cells[c]) for cells in rows for c in columns if cells[c] != NOTHING}
    return comments, values | {
        (cells[ID], MISC, note) for cells in rows for note in notes_in(cells)
    }


def _comment_key(line: str) -> str:
    if mark := NEW_DOCUMENT.match(line) or NEW_PARAGRAPH.match(line):
        return mark[0].strip("# ")
    key, equals, _ = line.partition("=")
    return key.strip("# ") if equals else line


def _merged_rows(old: Sentence, new: Sentence) -> tuple[str, ...]:
    earlier = {cells[ID]: cells for cells in cells_of(old)}
    keeps_tree = has_syntax(old.rows) and not has_syntax(new.rows)
    rows = cells_of(new)
    same_heads = all(cells[HEAD] == earlier.get(cells[ID], cells)[HEAD] for cells in rows)
    has_graph = any(cells[DEPS] != NOTHING for cells in rows)
    # The enhanced graph, with its empty nodes, holds only while the tree under it does.
    keeps_graph = keeps_tree or (same_heads and not has_graph)
    for cells in rows:
        if (before := earlier.get(cells[ID])) is None:
            continue
        gaps = [column for column in (LEMMA, UPOS, XPOS) if cells[column] == NOTHING]
        gaps += [FEATS] * (UPOS in gaps and cells[FEATS] == NOTHING)
        for column in (*gaps, *(HEAD, DEPREL) * keeps_tree, *[DEPS] * keeps_graph):
            cells[column] = before[column]
        own = misc_of(cells)
        added = [note for note in notes_in(before) if note.partition("=")[0] not in own]
        cells[MISC] = "|".join([*own.values(), *added]) or NOTHING
    if keeps_graph:
        present = {cells[ID] for cells in rows}
        rows += [cells for name, cells in earlier.items() if "." in name and name not in present]
        rows.sort(key=_position)
    return tuple("\t".join(cells) for cells in rows)


def _position(cells: Cells) -> tuple[int, int]:
    """Sort a range before its first word, and an empty node after the word that it follows."""
    first, mark, rest = re.split(r"([-.]|$)", cells[ID], maxsplit=1)
    return int(first), -1 if mark == "-" else int(rest or 0)


# Carries CoNLL-U columns over to sentences with other boundaries, and renumbers their trees.


Origin = tuple[int, int]
"""An old sentence's position among those reshaped, and a word's index in it."""
ROOT = "0"


def carry_rows(
    piece: Piece, old: Sequence[Sentence], replaced: Sequence[Origin] = ()
) -> tuple[tuple[str, ...], list[str]]:
    """Give a new sentence its rows, and name what they could not keep.

    The `replaced` words gave way to the piece's new ones. The first takes their place in the tree.
    """
    losses = [loss for origin in replaced for loss in _lost_with(old[origin[0]], origin[1])]
    if not any(sentence.rows for sentence in old):
        return (), losses
    carrier = _Carrier(piece, old, replaced)
    return carrier.rows(), losses + carrier.losses


def _lost_with(sentence: Sentence, word: int) -> list[str]:
    tag, lemma = sentence.tags[word], sentence.word_lemmas[word]
    lost = [f"the tag {tag}"] * bool(tag) + [f"the lemma {lemma}"] * bool(lemma)
    if sentence.rows:
        cells = word_cells(sentence)[word]
        for name, column in (("UPOS", UPOS), ("XPOS", XPOS), ("FEATS", FEATS)):
            if cells[column] != NOTHING and cells[column] not in (tag or ""):
                lost.append(f"the {name} {cells[column]}")
    return [f"{what} of {quoted(sentence.forms[word])}" for what in lost]


def _blank(name: str, form: str) -> Cells:
    return [name, " ".join(form.split()), *[NOTHING] * 8]


class _Carrier:
    def __init__(self, piece: Piece, old: Sequence[Sentence], replaced: Sequence[Origin]) -> None:
        self._new, self._old, self._replaced = piece.sentence, old, replaced
        self._origins = list(piece.origins)
        self._words = [word_cells(sentence) for sentence in old]
        self._parsed = [has_syntax(sentence.rows) for sentence in old]
        self.losses: list[str] = []
        places = {origin: word for word, origin in enumerate(self._origins) if origin}
        self._heir = self._origins.index(None) if replaced else None
        places |= dict.fromkeys(replaced, self._heir or 0)
        self._ids = {(part, str(word + 1)): str(new + 1) for (part, word), new in places.items()}
        """The new id of each old word and empty node, by its sentence and old id."""
        self._nodes = self._empty_nodes()

    def rows(self) -> tuple[str, ...]:
        words = [self._word(index) for index in range(len(self._new.forms))]
        if any(self._parsed):
            self._renumber(words)
        elif any(cells[HEAD] != NOTHING for own in self._words for cells in own):
            for index, cells in enumerate(words):  # It was a placeholder, and stays one.
                cells[HEAD], cells[DEPREL] = ("1", "dep") if index else (ROOT, "root")
        rows = [cells for after, _, cells in self._nodes if after == ROOT]
        for start, end, members in self._new.tokens():
            token = words[members.start]
            if len(members) > 1:
                rows.append(token := self._range(members, self._new.text[start:end]))
            for index in members:
                rows += [words[index], *(c for at, _, c in self._nodes if at == str(index + 1))]
                if words[index] is not token and get_misc(words[index], "SpaceAfter"):
                    put_misc(words[index], "SpaceAfter", None)
            is_last = members.stop == len(words)
            spaced = self._new.space_after if is_last else self._new.spans[members.stop][0] > end
            if spaced == (get_misc(token, "SpaceAfter") == "No"):
                put_misc(token, "SpaceAfter", None if spaced else "No")
        return tuple("\t".join(cells) for cells in rows)

    def _word(self, index: int) -> Cells:
        origin, name = self._origins[index], str(index + 1)
        if origin and self._words[origin[0]]:
            return [name, *self._words[origin[0]][origin[1]][1:]]
        cells = _blank(name, self._new.forms[index])
        if index == self._heir:
            notes = [note for p, w in self._replaced for note in notes_in(self._words[p][w])]
            by_key = {note.partition("=")[0]: note for note in reversed(notes)}
            kept = [note for note in dict.fromkeys(notes) if note in by_key.values()]
            self.losses += [f"{note} in MISC" for note in notes if note not in kept]
            cells[MISC] = "|".join(kept) or NOTHING
        return cells

    def _range(self, members: range, surface: str) -> Cells:
        cells = _blank(f"{members.start + 1}-{members.stop}", surface)
        if origin := self._origins[members.start]:
            for before in cells_of(self._old[origin[0]]):
                if before[ID].startswith(f"{origin[1] + 1}-"):
                    cells[FORM:] = before[FORM:]
        return cells

    def _empty_nodes(self) -> list[tuple[str, int, Cells]]:
        """Let each follow the word that it followed. Gives that word's id, and its old sentence."""
        nodes, taken = [], Counter[str]()
        for part, sentence in enumerate(self._old):
            for cells in (cells for cells in cells_of(sentence) if "." in cells[ID]):
                after: str | None = cells[ID].partition(".")[0]
                if after == ROOT:
                    first = self._ids.get((part, "1"))
                    after = first and str(int(first) - 1)
                else:
                    after = self._ids.get((part, str(after)))
                if after is not None:
                    taken[after] += 1
                    self._ids[part, cells[ID]] = cells[ID] = f"{after}.{taken[after]}"
                    nodes.append((after, part, cells))
        return nodes

    def _renumber(self, words: list[Cells]) -> None:
        sources = {i: origin for i, origin in enumerate(self._origins) if origin}
        if self._heir is not None:
            sources[self._heir] = self._topmost()
        sources = {i: origin for i, origin in sorted(sources.items()) if self._parsed[origin[0]]}
        olds = {index: self._words[part][word] for index, (part, word) in sources.items()}
        heads = {index: self._ids.get((sources[index][0], c[HEAD])) for index, c in olds.items()}
        loose = [index for index, head in heads.items() if head is None]
        root = min(loose, key=lambda i: self._claim_to_root(i, olds[i], heads), default=0)
        has_graph = any(cells[DEPS] != NOTHING for cells in olds.values())
        for index, cells in enumerate(words):
            before = olds.get(index)
            if index == root:
                head, relation = ROOT, "root"
            elif before is None:
                is_new = self._heir is not None and self._origins[index] is None
                head, relation = str((self._heir or 0) + 1 if is_new else root + 1), "dep"
            else:
                relation = "parataxis" if before[HEAD] == ROOT else before[DEPREL]
                head = heads[index] or str(root + 1)
            cells[HEAD], cells[DEPREL] = head, relation
            if before and index in loose and before[HEAD] not in (ROOT, NOTHING):
                self._lose_link(sources[index][0], before)
            if has_graph:
                is_kept = before is not None and index not in loose
                graph = self._graph(sources[index][0], olds[index], cells[ID]) if is_kept else ""
                cells[DEPS] = graph or f"{head}:{relation}"
        for _, part, cells in self._nodes:
            cells[DEPS] = self._graph(part, cells, cells[ID]) or f"{root + 1}:dep"

    def _topmost(self) -> Origin:
        """Find the replaced word that is nearest the root, whose link the new word takes over."""
        part = self._replaced[0][0]
        heads = {cells[ID]: cells[HEAD] for cells in self._words[part]}

        def depth(origin: Origin) -> int:
            name, steps = str(origin[1] + 1), 0
            while name in heads and steps <= len(heads):
                name, steps = heads[name], steps + 1
            return steps

        topmost = min(self._replaced, key=depth)
        joined = {str(word + 1) for _, word in self._replaced}
        for origin in self._replaced if self._parsed[part] else ():
            cells = self._words[part][origin[1]]
            # A split links its pieces by `dep`, which says nothing that joining them would lose.
            if origin != topmost and not (cells[DEPREL] == "dep" and cells[HEAD] in joined):
                self._lose_link(part, cells)
        return topmost

    @staticmethod
    def _claim_to_root(
        index: int, before: Cells, heads: Mapping[int, str | None]
    ) -> tuple[bool, bool, int]:
        """Rank words that have no head here: an old root, else the one with most dependents."""
        if before[HEAD] == ROOT:
            return False, False, index
        return True, before[DEPREL] == "punct", -list(heads.values()).count(str(index + 1))

    def _lose_link(self, part: int, cells: Cells) -> None:
        if all(word[DEPREL] in ("root", "dep", "punct") for word in self._words[part]):
            return  # Another tool's placeholder tree, with a root of its own choice.
        head = next((c[FORM] for c in self._words[part] if c[ID] == cells[HEAD]), "the root")
        self.losses.append(f"the link {cells[DEPREL]} from {quoted(head)} to {quoted(cells[FORM])}")

    def _graph(self, part: int, before: Cells, own_id: str) -> str:
        """Renumber a word's enhanced dependencies, less those that lead out of the sentence."""
        edges = set()
        for edge in before[DEPS].split("|") if before[DEPS] != NOTHING else ():
            head, _, relation = edge.partition(":")
            new = ROOT if head == ROOT else self._ids.get((part, head))
            if new is None:
                self.losses.append(f"the enhanced link {relation} to {quoted(before[FORM])}")
            elif new != own_id:
                edges.add((tuple(map(int, new.split("."))), relation, new))
        return "|".join(f"{new}:{relation}" for _, relation, new in sorted(edges))
