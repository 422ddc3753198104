"""Merges the CoNLL-U columns and comments that two uploads gave for one sentence."""

import re
from itertools import dropwhile, takewhile

from msgspec import structs

from geiton.corpus import Sentence
from geiton.formats.places import DEPREL, DEPS, FEATS, HEAD, ID, LEMMA, MISC, UPOS, XPOS
from geiton.formats.trees import has_syntax
from geiton.labels import NOTHING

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
