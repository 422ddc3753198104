"""What a treebank's other columns say of each word: its place in the tree, and its XPOS.

A wrong label often fails to suit them, and a rare but right one does suit them.
"""

from collections.abc import Iterator

import numpy as np

from geiton.active.words import Codes, FlatCorpus, encode, joint
from geiton.corpus import Sentence
from geiton.settings import Settings

_XPOS, _HEAD, _DEPREL, _COLUMNS = 4, 6, 7, 10
_BLANK = ["_"] * _COLUMNS


def column_cues(words: FlatCorpus, settings: Settings) -> list[list[Codes]]:
    """Give up to two sets of cues: the tree, and then the tree with XPOS.

    They are kept apart because one column is often copied from another, errors and all.
    """
    if settings.column or settings.task == "entities":
        return []  # The label may be one of these very columns, or unrelated to them.
    rows = [cells for sentence in words.sentences for cells in _word_rows(sentence)]
    relation, relations = encode(cells[_DEPREL] for cells in rows)
    xpos, xpos_tags = encode(cells[_XPOS] for cells in rows)
    tree = list(_tree_cues(words, rows, relation)) if len(relations) > 1 else []
    with_xpos = [*tree, xpos] if len(xpos_tags) > 1 and settings.task != "xpos" else []
    return [cues for cues in (tree, with_xpos) if cues]


def _tree_cues(words: FlatCorpus, rows: list[list[str]], relation: Codes) -> Iterator[Codes]:
    yield relation
    yield joint(relation, words.form)
    lengths = np.diff(words.offsets)[words.sentence]
    ids = np.array([_head_id(cells[_HEAD]) for cells in rows], np.int64)
    heads = np.where((ids > 0) & (ids <= lengths), words.offsets[words.sentence] + ids - 1, -1)
    yield joint(relation, np.where(heads < 0, 0, words.parts_of_speech[heads] + 1))
    dependents: list[frozenset[str]] = [frozenset()] * len(rows)
    for head, cells in zip(heads.tolist(), rows, strict=True):
        if head >= 0 and cells[_DEPREL] != "punct":
            dependents[head] |= {cells[_DEPREL].partition(":")[0]}
    yield encode(dependents)[0]


def _head_id(cell: str) -> int:
    return int(cell) if cell.isdecimal() and len(cell) < 9 else 0


def _word_rows(sentence: Sentence) -> list[list[str]]:
    rows = (row.split("\t") for row in sentence.rows)
    words = [cells for cells in rows if cells[0].isdecimal() and len(cells) == _COLUMNS]
    return words if len(words) == len(sentence.forms) else [_BLANK] * len(sentence.forms)
