import hashlib
from functools import reduce

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from geiton import Sentence, Settings
from geiton.engines.base import Examples
from geiton.engines.learned.encoder import quantise
from geiton.engines.learned.features import FeatureIndex, Featuriser, Relatives
from geiton.kernels.hashing import BARE_FORM, NO_FEATURE, hash_forms

LEXICON = [("δρομος", "NOUN|Gender=Masc"), ("γραφω", "VERB"), ("κηπος", "NOUN|Gender=Masc")]


def features(form):
    return set(hash_forms([form], [""], [form])[0].tolist()) - {NO_FEATURE}


def test_words_share_the_features_of_their_common_ending_or_stem_and_no_others():
    assert len(features("δρομος") & features("κηπος")) == 2
    assert len(features("γραφω") & features("γραφει")) == 5
    assert not features("γατα") & features("σκυλος")


def test_words_that_differ_from_like_relatives_in_like_ways_look_alike():
    road, garden, writes, stranger = Relatives.of(LEXICON).hashes(
        ["δρομου", "κηπου", "γραφει", "ξυλο"]
    )
    assert road[1:].tolist() == garden[1:].tolist()
    assert not set(road[:4]) & set(writes[:4])
    assert np.count_nonzero(stranger) == 1


def test_a_form_is_not_its_own_relative():
    known, stranger = Relatives.of(LEXICON).hashes(["δρομος", "ξυλο"])
    assert known.tolist() == stranger.tolist()


def test_the_numbers_that_stored_models_depend_on_do_not_change():
    spelled = hash_forms(["παραδρομος"], ["παράδρομος"], ["x"])
    related = Relatives.of(LEXICON).hashes(["δρομου"])
    numbers = str([spelled.tolist(), related.tolist()]).encode()
    assert hashlib.sha256(numbers).hexdigest()[:16] == "c9a07ec18bdb9742"


@given(st.text(min_size=1, max_size=40))
def test_compiled_hashing_gives_what_exact_arithmetic_does(form):
    def stir(value, more):
        return (value ^ (value >> 29) ^ (more << 1)) * 0x1E3779B97F4A7C15 % 2**63 | 1

    expected = reduce(stir, [len(form), *map(ord, form)], 1 << 40)
    assert hash_forms([form], [form], ["x"])[0, 0] == expected


def test_only_a_word_that_its_accent_makes_another_part_of_speech_stands_apart():
    forms = ["η", "η", "ή", "νόμος", "νόμος", "νομός"]
    corpus = [Sentence.of(forms, ["DET", "DET", "CCONJ", "NOUN", "NOUN", "NOUN"])]
    featuriser = Featuriser(Examples.of(corpus), Settings(), None)
    the, either, law, county = featuriser.of_forms(["η", "ή", "νόμος", "νομός"])[:, BARE_FORM]
    assert (the != either, law == county) == (True, True)


@given(
    st.lists(st.text("αΆΣςİIıé\u0301\n -", max_size=4), max_size=5), st.sampled_from(["el", "tr"])
)
def test_a_forms_features_owe_nothing_to_the_forms_beside_it(forms, language):
    examples = Examples.of([Sentence.of(["ασα", "ααας"], ["DET", "NOUN"])])
    featuriser = Featuriser(examples, Settings(language=language), None)
    alone = [featuriser.of_forms([form])[0].tolist() for form in forms]
    assert featuriser.of_forms(forms).tolist() == alone


@given(st.sets(st.integers(1, 2**63 - 1)), st.lists(st.integers(0, 2**63 - 1)))
def test_the_feature_index_finds_just_what_it_holds(held, others):
    rows = {value: row for row, value in enumerate(sorted(held))}
    wanted = [*held, *others]
    found = FeatureIndex(np.array(sorted(held), np.int64)).rows(np.array(wanted, np.int64))
    assert found.tolist() == [rows.get(value, -1) for value in wanted]


@given(st.lists(st.floats(-100, 100, width=32), min_size=1, max_size=8))
def test_rounding_the_table_is_close_and_settles_at_once(row):
    values = np.array([row], np.float32)
    levels, steps = quantise(values)
    assert np.abs(levels * steps - values).max() <= np.abs(values).max() / 60 + 1e-5
    again = quantise(levels * steps)
    assert (again[0].tolist(), again[1].tolist()) == (levels.tolist(), steps.tolist())
