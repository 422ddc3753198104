"""The look-ups that the encoder's features rest on, against plain Python."""

from bisect import bisect_left

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from geiton.kernels import Texts, hashing

texts = st.text("aα😀", max_size=4)


@given(st.lists(st.lists(st.integers(0, 9) | st.integers(-(2**63), 2**63 - 1)), max_size=3))
def test_keys_are_numbered_in_order_of_first_appearance(batches):
    slots, plain = hashing.slots_for(sum(map(len, batches))), {}
    for keys in batches:
        new = [keys.index(key) for key in dict.fromkeys(keys) if key not in plain]
        numbers, firsts = hashing.number_keys(np.array(keys, np.int64), slots, len(plain))
        assert numbers.tolist() == [plain.setdefault(key, len(plain)) for key in keys]
        assert firsts.tolist() == new


@given(st.sets(texts).map(sorted), texts)
def test_a_form_is_placed_among_known_ones_as_python_sorts(known, form):
    found = hashing._bisect(Texts.of([form]).letters, 0, len(form), *Texts.of(known))
    assert found == bisect_left(known, form)
