"""The look-ups that the encoder's features rest on, against plain Python."""

from bisect import bisect_left

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from geiton.kernels import Texts, hashing

texts = st.text("aα😀", max_size=4)


@given(st.lists(st.integers(0, 9) | st.integers(0, 2**31 - 1)))
def test_distinct_rows_come_in_order_and_give_the_rows_back(rows):
    distinct, inverse = hashing.distinct_rows(np.array(rows, np.int32))
    assert distinct.tolist() == list(dict.fromkeys(rows))
    assert distinct[inverse].tolist() == rows


@given(st.sets(texts).map(sorted), texts)
def test_a_form_is_placed_among_known_ones_as_python_sorts(known, form):
    found = hashing._bisect(Texts.of([form]).letters, 0, len(form), *Texts.of(known))
    assert found == bisect_left(known, form)
