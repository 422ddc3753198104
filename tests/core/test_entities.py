import pytest

from geiton import entities


def test_spans_end_where_the_next_entity_begins():
    tags = ["B-PER", "I-PER", "B-PER", "O", "I-LOC", "I-ORG", None, "B-LOC"]
    assert entities.spans(tags) == [
        (0, 2, "PER"),
        (2, 3, "PER"),
        (4, 5, "LOC"),
        (5, 6, "ORG"),
        (7, 8, "LOC"),
    ]


def test_only_iob2_tag_sets_are_iob():
    assert entities.is_iob(["O", None, "B-LOC"])
    assert not any(map(entities.is_iob, [[], [None], ["O", "NOUN"], ["S-LOC"], ["B-"]]))


@pytest.mark.parametrize(
    "tags",
    [
        "I-PER I-PER B-PER O I-LOC",
        "B-PER E-PER S-PER O S-LOC",
        "B-PER L-PER U-PER O U-LOC",
        "b-per i-per b-per o b-loc",
    ],
)
def test_other_schemes_convert_to_iob2(tags):
    assert entities.to_iob2(tags.split()) == ["B-PER", "I-PER", "B-PER", "O", "B-LOC"]


def test_an_entity_may_have_begun_in_an_unlabelled_word():
    assert entities.to_iob2([None, "I-LOC"]) == [None, "I-LOC"]


def test_an_entity_goes_on_only_into_an_inside_tag():
    tags = ["B-PER", "I-PER", "B-PER", "O", None, "B-LOC", None, "B-LOC"]
    assert entities.continuations(tags) == [1, 0, 0, 0, 0.5, 0]
