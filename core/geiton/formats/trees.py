"""The placeholder tree. UD's validator and scorer refuse a sentence that has no syntax."""

from collections.abc import Iterable, Sequence

from geiton.formats.places import DEPREL, DEPS, HEAD, ID, UPOS
from geiton.labels import NOTHING


def placeholder(parts_of_speech: Sequence[str | None]) -> list[tuple[str, str]]:
    """Give each word's head and relation: all hang from the first that is not punctuation."""
    root = next((index for index, upos in enumerate(parts_of_speech) if upos != "PUNCT"), 0)
    word, mark = (str(root + 1), "dep"), (str(root + 1), "punct")
    tree = [mark if upos == "PUNCT" else word for upos in parts_of_speech]
    tree[root : root + 1] = [("0", "root")][: len(tree)]
    return tree


def has_syntax(rows: Iterable[str]) -> bool:
    """Tell whether CoNLL-U rows hold a tree that someone made, or a part of one."""
    words = [cells for row in rows if (cells := row.split("\t"))[ID].isdigit()]
    return any(cells[HEAD] != NOTHING for cells in words) and not is_placeholder(words)


def is_placeholder(words: Sequence[Sequence[str]]) -> bool:
    tree = [(cells[HEAD], cells[DEPREL]) for cells in words]
    # Words that had no part of speech when the tree was made all hang from the first.
    flat = (placeholder([cells[UPOS] for cells in words]), placeholder([None] * len(words)))
    return tree in flat and all(cells[DEPS] == NOTHING for cells in words)


def plant(words: Sequence[list[str]], *, flat: bool = False) -> None:
    tree = placeholder([None if flat else cells[UPOS] for cells in words])
    for cells, edge in zip(words, tree, strict=True):
        cells[HEAD], cells[DEPREL] = edge


def complete(words: Sequence[list[str]]) -> None:
    """Hang the words that have no head from the root, and keep the heads of the others."""
    loose = [cells for cells in words if cells[HEAD] == NOTHING]
    root = next((cells for cells in words if cells[HEAD] == "0"), None)
    if root is None:
        root = next((cells for cells in loose if cells[UPOS] != "PUNCT"), loose[0])
    for cells in loose:
        relation = "punct" if cells[UPOS] == "PUNCT" else "dep"
        cells[HEAD], cells[DEPREL] = ("0", "root") if cells is root else (root[ID], relation)
