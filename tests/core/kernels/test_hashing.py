"""The look-ups that the encoder's features rest on, against plain Python."""

from bisect import bisect_left

from hypothesis import given
from hypothesis import strategies as st

from geiton.kernels import Texts, hashing

texts = st.text("aα😀", max_size=4)


@given(st.sets(texts).map(sorted), texts)
def test_a_form_is_placed_among_known_ones_as_python_sorts(known, form):
    found = hashing._bisect(Texts.of([form]).letters, 0, len(form), *Texts.of(known))
    assert found == bisect_left(known, form)
