import pytest
from hypothesis import given
from hypothesis import strategies as st

from geiton import labels
from geiton.errors import InvalidInputError

features = st.dictionaries(
    st.sampled_from(["Case", "Number", "NumType"]), st.sampled_from(["A", "B", "_"])
)
tags = st.builds(
    labels.compose, st.sampled_from(["NOUN", "VERB", None]), features, open=st.booleans()
).filter(lambda tag: tag not in ("_", "_|*"))


@pytest.mark.parametrize(
    ("typed", "spelled"),
    [
        ("NUM|NumType=Card|Number=Sing", "NUM|Number=Sing|NumType=Card"),
        (" ADP|_ ", "ADP"),
        ("NN|UTR|SIN", "NN|UTR|SIN"),
        ("*", "*"),
        ("NOUN|Case=_|*", "NOUN|Case=_|*"),
    ],
)
def test_a_tag_has_one_spelling(typed, spelled):
    assert labels.canonical(typed) == spelled


@pytest.mark.parametrize("tag", ["", "_", "_|*", "NO\tUN", "NOUN|Case=Acc|Case=Nom", "N" * 501])
def test_what_is_no_tag_is_refused(tag):
    with pytest.raises(InvalidInputError):
        labels.canonical(tag)


def test_an_attribute_not_given_is_unknown_rather_than_absent():
    assert labels.agree("NOUN|*", "NOUN|Case=Acc")
    assert not labels.agree("NOUN", "NOUN|Case=Acc")
    assert not labels.agree("NOUN|Case=_|*", "NOUN|Case=Acc")


@pytest.mark.parametrize(
    ("earlier", "later", "combined"),
    [
        ("NOUN|*", "_|Case=Acc|*", "NOUN|Case=Acc|*"),
        ("NOUN|*", "_|Case=Acc", "NOUN|Case=Acc"),
        ("NOUN|Case=Nom|Number=Sing", "_|Case=Acc|*", "NOUN|Case=Acc|Number=Sing"),
        ("NOUN|Case=Nom", "VERB|*", "VERB|*"),
        ("NOUN|Case=Nom", "NOUN|*", "NOUN|Case=Nom"),
    ],
)
def test_partial_labels_add_up(earlier, later, combined):
    assert labels.overlay(earlier, later) == combined


@given(tags, tags)
def test_the_later_label_always_holds(earlier, later):
    assert labels.agree(labels.overlay(earlier, later), later)
    assert labels.agree(earlier, later) == labels.agree(later, earlier)
