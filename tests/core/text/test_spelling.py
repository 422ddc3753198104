import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from geiton.text.spelling import Speller

GREEK = Speller("el")
MONOTONIC = Speller("el", monotonic=True)


@pytest.mark.parametrize(
    ("typed", "usual"),
    [
        ("δρ\u1f79μος", "δρόμος"),
        (unicodedata.normalize("NFD", "εδώ"), "εδώ"),
        ("δρόμοσ", "δρόμος"),
        ("\u004dαρία", "Μαρία"),
        ("δρ\u006f\u0301μος", "δρόμος"),
        ("\u00b5έρα", "μέρα"),
        ("\u2206ήμος", "Δήμος"),
        ("\u2206.", "Δ."),
        ("\u03d1άλασσα", "θάλασσα"),
        ("\u1fceΕφυγαν", "Ἔφυγαν"),
        ("λέξη\u200f", "λέξη"),
        ("κι\u1fbf", "κι"),
        ("'Ενα", "Ένα"),
        ("πα\u00adράθυρο", "παράθυρο"),
        ("\u037e", ";"),
        ("\u0387", "·"),
        ("М\u006fсква", "Москва"),
        *[(f"απ{mark}", "απ'") for mark in "'\u2019\u02bc\u1fbd\u1fbf"],
    ],
)
def test_a_word_is_looked_up_by_its_usual_spelling(typed, usual):
    assert GREEK.normal(typed) == Speller(None).normal(typed) == usual


@pytest.mark.parametrize("form", ["NATO", "σ", "σ'", "ή", "πού", "φιλο-NATO", "Δt", "\u00ad"])
def test_other_words_are_left_alone(form):
    assert GREEK.normal(form) == form


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize(
    ("polytonic", "monotonic"),
    [
        ("Ἔφυγαν ἀπὸ τὴν πόλη", "Έφυγαν από την πόλη"),
        ("ἡ γῆ ἢ τὸ φῶς τοῦ ἥλιου", "η γη ή το φως του ήλιου"),
        ("Ποῦ εἶπε πὼς πάει καὶ πῶς", "Πού είπε πως πάει και πώς"),
        ("αὐτός πού ἦρθε καί εἶπε πώς τό εἶδε", "αυτός που ήρθε και είπε πως το είδε"),
        ("μιὰ σκιὰ γιὰ δυὸ ἢ μία γιὰ δύο", "μια σκιά για δυο ή μία για δύο"),
        ("ὅ,τι ἀπ\u1fbf τὴν ᾠδὴ μοῦ ἀρέσει", "ό,τι απ' την ωδή μου αρέσει"),
        ("\u1ffeΟ ἄνθρωπός μας ῥωτᾷ προϊὸν", "Ο άνθρωπός μας ρωτά προϊόν"),
        ("Πού και πώς μού το είπε ή όχι", "Πού και πώς μού το είπε ή όχι"),
    ],
)
def test_polytonic_words_get_their_monotonic_spelling(form, polytonic, monotonic):
    typed = unicodedata.normalize(form, polytonic).split()
    assert list(map(MONOTONIC.normal, MONOTONIC.sentence(typed))) == monotonic.split()
    assert list(map(MONOTONIC.normal, monotonic.split())) == monotonic.split()


def test_capitals_meet_their_accented_word_only_when_bare():
    assert GREEK.bare("ΒΟΥΛΗ") == GREEK.bare("Βουλή") == "βουλη"
    assert GREEK.lower("Ή") != GREEK.lower("Η")


def test_casing_follows_the_language():
    assert [Speller("tr-TR").lower(form) for form in ("İpek", "Iğdır")] == ["ipek", "ığdır"]
    assert [Speller("en").lower(form) for form in ("İpek", "It")] == ["ipek", "it"]


def test_vowel_signs_are_not_accents():
    assert Speller("hi").bare("किताब") == "किताब"


@pytest.mark.parametrize(
    ("typed", "respelled"),
    [
        ("H Μαρία KAI o Νίκος", "Η Μαρία ΚΑΙ ο Νίκος"),
        ("H Microsoft ανακοίνωσε κέρδη", "Η Microsoft ανακοίνωσε κέρδη"),
        ("Το NATO αποφάσισε", "Το NATO αποφάσισε"),
        ("O Romeo", "O Romeo"),
        ("Άκουσα το Back TO Black", "Άκουσα το Back TO Black"),
    ],
)
def test_little_words_in_latin_letters_are_greek_only_amid_greek(typed, respelled):
    assert list(GREEK.sentence(typed.split())) == respelled.split()


@given(st.text("αάσςΣΜMoό\u0301\u00ad'’İIı-\u00b5", min_size=1, max_size=8))
def test_spelling_ignores_the_unicode_form_and_never_empties_a_word(form):
    assert GREEK.normal(form) == GREEK.normal(unicodedata.normalize("NFD", form))
    assert GREEK.bare(form)
