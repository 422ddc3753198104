"""The examples that can vote, filed in cells as in an inverted file (Jégou et al., 2011).

There is a cell for each label, and one for each form that has amendments.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geiton.engines.learned.kernels import Floats, Offsets

Numbers = NDArray[np.int32]

FITTED = -2
"""A fitted example's `form`. A word whose form has no amendment has -1, and so matches no row."""
_MOST_BRIEF = 16


class Rows(NamedTuple):
    """Examples that can vote."""

    embeddings: Floats
    example: Numbers
    label: Numbers
    guess: Numbers
    """The label that the encoder gives it. It is in that label's cell too, to be found by the words
    like it."""
    form: Numbers
    rarity: Floats
    """1 / (1 + the fitted examples of its form): how little the encoder can know about it."""
    size: Numbers
    """The number of examples that it stands for."""


class Cells(NamedTuple):
    """`Rows`, less what the search does not read, and the cells that they are in."""

    embeddings: Floats
    example: Numbers
    label: Numbers
    form: Numbers
    rarity: Floats
    size: Numbers
    members: Numbers
    starts: Offsets
    """(labels + forms + 1,): cell i has the rows `members[starts[i]:starts[i + 1]]`."""
    brief: Offsets
    """(labels,): how many of a cell's first members are enough to score an unlikely label."""


def file_in_cells(prototypes: Rows, amendments: Rows, labels: int, forms: int) -> Cells:
    """Put each label's first prototype at the head of its cell, and then its amendments."""
    rows = Rows._make(map(np.concatenate, zip(prototypes, amendments, strict=True)))
    everyone, fitted = np.arange(len(rows.label), dtype=np.int32), len(prototypes.label)
    misjudged = everyone[rows.guess != rows.label]
    members = np.concatenate([everyone, misjudged, everyone[fitted:]])
    cell = np.concatenate([rows.label, rows.guess[misjudged], labels + amendments.form])
    rank = np.full(len(members), 2)
    rank[fitted : len(everyone)] = 1
    rank[np.unique(prototypes.label, return_index=True)[1]] = 0
    sizes = np.bincount(cell, minlength=labels + forms)
    added = np.bincount(amendments.label, minlength=labels)
    return Cells(
        *(getattr(rows, name) for name in Cells._fields[:-3]),
        members[np.argsort(3 * cell + rank, kind="stable")],
        np.append(0, np.cumsum(sizes)),
        np.minimum(1 + np.minimum(added, _MOST_BRIEF), sizes[:labels]),
    )
