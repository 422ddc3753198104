"""Names, rare words and informal Greek, to a model of the tags and lemmas that `el` learns.

The right results are model-labelled. Each kind has words that the corpus lacks.
"""

import pytest

from geiton import Settings, Tagger, demo, read_file, read_lexicon
from geiton.catalog.building import greek_dictionary
from tests import needs

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def greek():
    settings = Settings(language="el", layers=("morphology", "lemmas"))
    paths = (
        needs.corpus_file(f"UD_Greek-GDT/el_gdt-ud-{part}.conllu") for part in ("train", "dev")
    )
    corpus = [sentence for path in paths for sentence in read_file(path, settings)]
    lexicon = read_lexicon(greek_dictionary() or needs.missing("the dictionary el_GR.dic"))
    return Tagger.fit(corpus + demo.sentences() + demo.everyday(), settings, lexicon=lexicon)


def marked(tagger, text):
    """Tag a text, and give the word that is in square brackets."""
    words = tagger.annotate(text.replace("[", "").replace("]", "")).words
    [word] = (w for w in words if (w.start, w.end) == (text.index("["), text.index("]") - 1))
    return word


@pytest.mark.parametrize(
    ("text", "lemma"),
    [
        # No new word takes a shorter word's lemma.
        ("[μελιτζάνες]", "μελιτζάνα"),
        ("[χωματερές]", "χωματερή"),
        ("[Γιουβέντους]", "Γιουβέντους"),
        ("[Θεσσαλονίκη-Σέρρες]", "Θεσσαλονίκη-Σέρρες"),
        ("Οι [καλαμποκιές] ψήλωσαν.", "καλαμποκιά"),
        # The augment goes.
        ("[Έσβησαν] τα φώτα.", "σβήνω"),
        ("[κατέκτησε]", "κατακτώ"),
        ("[Έσπρωξε] την πόρτα.", "σπρώχνω"),
        ("Ο τερματοφύλακας [απέκρουσε] την μπάλα.", "αποκρούω"),
        ("[Διέσχισε] τον δρόμο.", "διασχίζω"),
        # A verb with no active form gets none.
        ("[ευχήθηκε]", "εύχομαι"),
        ("[ευθύνεται]", "ευθύνομαι"),
        ("[Μιμείται] τον πατέρα του.", "μιμούμαι"),
        ("Όλοι [επωφελήθηκαν].", "επωφελούμαι"),
        # Names and acronyms.
        ("Ο [ΣΥΡΙΖΑ] κέρδισε.", "ΣΥΡΙΖΑ"),
        ("με τον [Σταύρο]", "Σταύρος"),
        ("Ο [Σωκράτης]", "Σωκράτης"),
        ("του [Σεφέρη]", "Σεφέρης"),
        ("Τα ποιήματα του [Ρίτσου].", "Ρίτσος"),
        ("Το βιβλίο της [Αναγνωστοπούλου].", "Αναγνωστοπούλου"),
        ("Ο [ΟΑΣΑ] απεργεί.", "ΟΑΣΑ"),
        # Compounds and ordinals.
        ("[λέξεις-κλειδιά]", "λέξη-κλειδί"),
        ("Οι [ελληνο-ιταλικές] σχέσεις.", "ελληνο-ιταλικός"),
        ("[5ου]", "5ος"),
        ("Στο τέλος της [47ης] σελίδας.", "47ος"),
        # Polytonic spelling, and none of the accents.
        ("[Ἔφυγαν] ἀπὸ τὴν πόλη.", "φεύγω"),
        ("οι [σερβιτοροι] ηταν ευγενικοι", "σερβιτόρος"),
    ],
)
def test_a_word_gets_its_lemma(greek, text, lemma):
    assert marked(greek, text).lemma == lemma


@pytest.mark.parametrize(
    ("text", "lemma"),
    [("[Πάρτο] μαζί σου.", "παίρνω"), ("και [κόψ'] το", "κόβω"), ("[Σβήστο] τώρα.", "σβήνω")],
)
def test_a_verb_with_a_glued_or_elided_clitic_is_a_verb(greek, text, lemma):
    word = marked(greek, text)
    assert (word.upos, word.lemma) == ("VERB", lemma)


@pytest.mark.parametrize("text", ["Ο [ΣΥΡΙΖΑ] κέρδισε.", "το [PS5]", "Πήρα το [A320]."])
def test_an_acronym_or_a_name_with_digits_is_neither_verb_nor_number(greek, text):
    assert marked(greek, text).upos in ("NOUN", "PROPN", "X")


@pytest.mark.parametrize(
    "form", ["www.example.gr/όροι", "example.gr/ήρθαμε", "#ΝΔ_θέλατε", "#25Μαρτίου", "@θέλουμε"]
)
def test_addresses_handles_and_hashtags_are_their_own_lemma_and_have_one_tag(greek, form):
    for text in ("[{}]", "Δες το [{}] τώρα.", "Εσείς [{}] πολλά."):
        word = marked(greek, text.format(form))
        assert (word.tag, word.lemma) == ("SYM", form)
