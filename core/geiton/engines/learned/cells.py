"""The examples that can vote, filed in cells as in an inverted file (Jégou et al., 2011).

There is a cell for each label, and one for each form that has amendments.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geiton.engines.learned.kernels import Floats, Offsets
from geiton.runtime import simd

Numbers = NDArray[np.int32]

FITTED = -2
"""A fitted example's `form`. A word whose form has no amendment has -1, and so matches no row."""
_CONFIRMING = 8
"""The amendments in a cell that are always compared, of those that agree with the encoder."""
_BRIEF_AMENDMENTS = 2
_COMMON = 0.1
"""The rarity below which a form's bonus is too small to matter, unless it has been corrected."""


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
    usual: Offsets
    """(labels,): how many are enough for a word whose tag is in little doubt."""


def file_in_cells(
    prototypes: Rows, amendments: Rows, labels: int, forms: int, *, thorough: bool
) -> Cells:
    """Order each label's cell: its first prototype, the corrections, the other prototypes, and
    then the amendments that agree with the encoder. A `thorough` search skips no amendment."""
    rows = Rows._make(map(np.concatenate, zip(prototypes, amendments, strict=True)))
    everyone, fitted = np.arange(len(rows.label), dtype=np.int32), len(prototypes.label)
    wrong = amendments.guess != amendments.label
    by_form = thorough | (amendments.rarity >= _COMMON)
    by_form |= np.isin(amendments.form, amendments.form[wrong])
    added = everyone[fitted:]
    members = np.concatenate([everyone, added[wrong], added[by_form]])
    cell = np.concatenate([rows.label, amendments.guess[wrong], labels + amendments.form[by_form]])
    rank = np.full(len(members), 2)
    rank[added] = np.where(wrong | thorough, 1, 3)
    rank[np.unique(prototypes.label, return_index=True)[1]] = 0
    # Amendments are ordered by a coordinate, so that the order of their coming cannot matter.
    order = np.lexsort((rows.embeddings[members, 0] * (members >= fitted), 4 * cell + rank))
    counts = np.bincount(4 * cell + rank, minlength=4 * (labels + forms)).reshape(-1, 4)
    sizes, (first, early, rest, late) = counts.sum(axis=1), counts[:labels].T
    brief = 1 + (early if thorough else np.minimum(early, _BRIEF_AMENDMENTS))
    return Cells(
        simd.aligned(rows.embeddings),
        *(rows.example, rows.label, rows.form, rows.rarity, rows.size),
        members[order],
        np.append(0, np.cumsum(sizes)),
        np.minimum(brief, sizes[:labels]),
        first + early + rest + np.minimum(late, _CONFIRMING),
    )
