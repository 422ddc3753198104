import unicodedata

import numpy as np
import pytest

from geiton.errors import InvalidInputError
from geiton.features import (
    EDGE,
    UNKNOWN,
    AmbitagLexicon,
    Column,
    Extractor,
    ambitag,
    encode,
    part,
    spelled_features,
)
from geiton.settings import Settings
from geiton.settings.features import Feature

SETTINGS = Settings(language="el", word_lists={"cities": ("ΠΑΤΡΑ", " Βόλος ")})
SENTENCES = [["Η", "Πάτρα", "απ’"], ["3,5", "COVID-19"]]


def values(feature, sentences=SENTENCES, settings=SETTINGS):
    [column] = Extractor(settings).columns([feature], sentences)
    return [column.values[code] for code in column.codes]


@pytest.mark.parametrize(
    ("feature", "expected"),
    [
        (Feature("form"), ["η", "πάτρα", "απ'", "3,5", "covid-19"]),
        (Feature("bare"), ["η", "πατρα", "απ'", "3,5", "covid-19"]),
        (Feature("ending", size=2), ["η", "ρα", "π'", ",5", "19"]),
        (Feature("beginning", size=2), ["η", "πά", "απ", "3,", "co"]),
        (Feature("stem", size=2), ["", "πατ", "α", "3", "covid-"]),
        (Feature("letter", size=2), ["", "ρ", "π", ",", "1"]),
        (Feature("shape"), ["X", "Xx", "x'", "9,9", "X-9"]),
        (Feature("length", 1), ["5", "3", "0", "8", "0"]),
        (Feature("form", -1), [EDGE, "η", "πάτρα", EDGE, "3,5"]),
        (Feature("form", 2), ["απ'", EDGE, EDGE, EDGE, EDGE]),
    ],
)
def test_features_are_read_at_their_offset_within_the_sentence(feature, expected):
    assert values(feature) == expected


@pytest.mark.parametrize(
    ("feature", "flagged"),
    [
        (Feature("capital"), [0, 1, 4]),
        (Feature("all_capitals"), [4]),
        (Feature("digit"), [3, 4]),
        (Feature("hyphen"), [4]),
        (Feature("apostrophe"), [2]),
        (Feature("dot"), []),
        (Feature("comma"), [3]),
        (Feature("latin"), [4]),
        (Feature("word_list", word_list="cities"), [1]),
    ],
)
def test_flags_mark_their_words(feature, flagged):
    assert [word for word, value in enumerate(values(feature)) if value == "yes"] == flagged


def test_other_spellings_of_a_word_have_its_values():
    spellings = ["δρόμος", unicodedata.normalize("NFD", "δρόμος"), "δρ\u1f79μος", "δρόμοσ"]
    assert values(Feature("ending", size=4), [spellings]) == ["όμος"] * 4
    assert values(Feature("form"), [["IĞDIR", "İpek"]], Settings(language="tr")) == [
        "ığdır",
        "ipek",
    ]


def test_every_word_of_a_listed_name_is_on_the_list():
    settings = Settings(word_lists={"cities": ("Νέα Υόρκη", "Πάτρα", "Χο\u00a0Τσι")})
    sentences = [["ΝΕΑ", "ΥΟΡΚΗ", ",", "Πάτρα", ",", "Νέα"], ["Υόρκη", "Χο", "Τσι", "Χο Τσι"]]
    found = values(Feature("word_list", word_list="cities"), sentences, settings)
    assert [n for n, value in enumerate(found) if value == "yes"] == [0, 1, 3, 9]
    before = values(Feature("word_list", -1, word_list="cities"), sentences, settings)
    assert before[:4] == [EDGE, "yes", "yes", "no"]


def test_a_missing_word_list_is_named():
    with pytest.raises(InvalidInputError, match=r"'rivers', which the settings lack .*'cities'"):
        values(Feature("word_list", word_list="rivers"))


def test_an_encoder_gets_spellings_in_place_of_tags():
    extra = (Feature("tag", -1), Feature("ambitag", 1, 3), Feature("form", -1, only="known"))
    settings = Settings(extra_features=extra, word_lists={"cities": ()})
    assert spelled_features(settings) == (
        Feature("form", -1),
        Feature("ending", 1, 3),
        Feature("word_list", word_list="cities"),
    )


def test_a_training_words_ambitag_leaves_its_own_label_out():
    forms = encode(["το", "το", "το", "σπίτι", "το"])
    tags = Column(["DET", "PRON", "NOUN"], np.array([0, 0, 1, 2, -1], np.int32))
    lexicon = AmbitagLexicon.count(forms, tags)
    names, codes = lexicon.without_each(forms, tags)
    assert [names[code] for code in codes] == ["DET PRON", "DET PRON", "DET", UNKNOWN, "DET PRON"]
    amended = lexicon.amend([("σπίτι", "NOUN", -1), ("το", "PRON", -1)])
    assert [amended.ambitag("σπίτι"), amended.ambitag("το")] == [UNKNOWN, "DET"]
    assert lexicon.ambitag("σπίτι") == "NOUN"


def test_one_slip_among_many_examples_makes_no_new_ambitag():
    assert ambitag({"CCONJ": 200, "NOUN": 1}) == "CCONJ"


def test_an_attribute_that_a_partial_label_leaves_open_is_unknown_not_absent():
    cases = [part(tag, "Case") for tag in ("NOUN|Case=Acc", "ADP", "NOUN|*")]
    assert cases == ["Acc", "_", UNKNOWN]
