import pytest

from geiton.active.reasons import contrast, quoted


@pytest.mark.parametrize(
    ("first", "second", "named"),
    [
        ("DET|Case=Acc", "PRON|Case=Nom", ("DET", "PRON")),
        ("NOUN|Case=Acc|Number=Sing", "NOUN|Case=Nom|Number=Sing", ("Case=Acc", "Case=Nom")),
        ("VERB|VerbForm=Inf", "VERB|Person=3|VerbForm=Fin", ("VerbForm=Inf", "VerbForm=Fin")),
        ("ADV", "ADV|Degree=Cmp", ("ADV", "ADV|Degree=Cmp")),
        ("_|Case=Acc|*", "NOUN|Case=Gen", ("Case=Acc", "Case=Gen")),
        ("B-LOC", "O", ("B-LOC", "O")),
    ],
)
def test_two_tags_are_named_by_what_sets_them_apart(first, second, named):
    assert contrast(first, second) == named


def test_forms_are_listed_as_in_a_sentence():
    assert quoted(["το"]) == "“το”"
    assert quoted(["το", "σπίτι", "μας"]) == "“το”, “σπίτι” and “μας”"
