import itertools
import pickle
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from geiton.document import Sentence
from geiton.errors import InvalidInputError, LimitError
from geiton.limits import MAX_SENTENCE_WORDS
from geiton.text.tokenizer import Tokenizer
from tests.core.text.cutting import cut, learned, places, written

GREEK = Tokenizer.default("el")


@pytest.mark.parametrize("language", ["el", None])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Είναι εδω\u0301.", "Είναι εδω\u0301 ."),
        ("Πού πας; Σπίτι.", "Πού πας ; // Σπίτι ."),
        ("Πού πας\u037e Σπίτι.", "Πού πας \u037e // Σπίτι ."),
        ("Άργησε\u0387 έβρεχε.", "Άργησε \u0387 έβρεχε ."),
        ("Άργησε\u00b7 έβρεχε.", "Άργησε \u00b7 έβρεχε ."),
        (
            "Ο κ. Νίκου πλήρωσε 1.250,50 € π.χ. στις 3/5/2024.",
            "Ο κ. Νίκου πλήρωσε 1.250,50 € π.χ. σ τις 3/5/2024 .",
        ),
        ("Τέλος.\u2028Αρχή.", "Τέλος . // Αρχή ."),
        ("Τέλος.Αρχή.", "Τέλος . // Αρχή ."),
        *[(f"Ήρθε απ{a} το σπίτι.", f"Ήρθε απ{a} το σπίτι .") for a in "'\u2019\u02bc\u1fbd\u1fbf"],
        ("απ'το σπίτι, απ\u02bcτο χωριό", "απ' το σπίτι , απ\u02bc το χωριό"),
        ("Είπε 'παρών' σε ό,τι είδε.", "Είπε ' παρών ' σε ό,τι είδε ."),
        ("«Έρχεσαι;» ρώτησε. «Όχι.» Έφυγε.", "« Έρχεσαι ; » ρώτησε . // « Όχι . » // Έφυγε ."),
        ("Μήλα, αχλάδια κλπ. Όλα ώριμα.", "Μήλα , αχλάδια κλπ. // Όλα ώριμα ."),
        ("Ο Γ. Σεφέρης (βλ. ΣΕΛ. 3) έγραψε…", "Ο Γ. Σεφέρης ( βλ. ΣΕΛ. 3 ) έγραψε …"),
        ("καλημέρα. τι κάνεις", "καλημέρα . // τι κάνεις"),
        (
            "Ισχύει το άρθρο 14 του ν. 4412/2016 για όλους.",
            "Ισχύει το άρθρο 14 του ν. 4412/2016 για όλους .",
        ),
        (
            "Βλ. Ν. 4412/2016, ν.3528/2007 και π.δ. 80/2016.",
            "Βλ. Ν. 4412/2016 , ν. 3528/2007 και π.δ. 80/2016 .",
        ),
        ("Το άρθ. 5 (σ. 12, τ. Β) ισχύει.", "Το άρθ. 5 ( σ. 12 , τ. Β ) ισχύει ."),
        *[(f"Λες να {a}ρθω;", f"Λες να {a}ρθω ;") for a in "'‘\u2019\u02bc\u1fbd"],
        ("Μου 'πε πως θα'ρθεις και το 'κανα.", "Μου 'πε πως θα 'ρθεις και το 'κανα ."),
        (
            "Είπε 'το είδα' και 'φως' και 'καλό βράδυ'.",
            "Είπε ' το είδα ' και ' φως ' και ' καλό βράδυ ' .",
        ),
        ("1. Εισαγωγή", "1 . Εισαγωγή"),
        (
            "Δες https://example.gr/a?b=1, a.b@example.gr και #Αθήνα.",
            "Δες https://example.gr/a?b=1 , a.b@example.gr και #Αθήνα .",
        ),
        ("Ωραία! 👩‍👩‍👧🇬🇷 Πάμε.", "Ωραία ! 👩‍👩‍👧 🇬🇷 // Πάμε ."),
    ],
)
def test_greek_is_cut_with_no_corpus(language, text, expected):
    assert cut(Tokenizer.default(language), text) == expected


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("en", "I left; she stayed.", "I left ; she stayed ."),
        (
            "en",
            "Dr. Lee can’t pay $3.50. IT'S late.",
            "Dr. Lee ca n’t pay $ 3.50 . // IT 'S late .",
        ),
        ("en", "The U.S. Army left the U.S. It won.", "The U.S. Army left the U.S. // It won ."),
        ("en", "The U.S.'s plan is Yahoo!’s.", "The U.S. 's plan is Yahoo ! ’s ."),
        ("fr", "« Tu viens ? » Il part.", "« Tu viens ? » // Il part ."),
        ("de", "Er ging. »Warum?«", "Er ging . // » Warum ? «"),
        ("zh", "他走了。“好。”", "他 走 了 。 // “ 好 。 ”"),
        ("tr", "Prof. Ak 19. yüzyılı İzmir'de anlattı.", "Prof. Ak 19. yüzyılı İzmir'de anlattı ."),
        ("fr", "L'homme est là.", "L' homme est là ."),
        ("hi", "यह किताब है। वह घर है।", "यह किताब है । // वह घर है ।"),
        ("ar", "كيف حالك؟ أنا بخير.", "كيف حالك ؟ // أنا بخير ."),
        ("zh", "我爱你。好！", "我 爱 你 。 // 好 ！"),
    ],
)
def test_other_languages_are_cut_with_no_corpus(language, text, expected):
    assert cut(Tokenizer.default(language), text) == expected


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("Πάω στην Πάτρα.", ("σ", 4, 8)),
        ("Πάω στην Πάτρα.", ("την", 4, 8)),
        ("ΠΑΩ ΣΤΟΥΣ ΔΕΛΦΟΥΣ", ("ΤΟΥΣ", 4, 9)),
        ("İpek Iğdır'a gitti.", ("gitti", 13, 18)),
        ("😀 Η Μαρία ήρθε.", ("Μαρία", 4, 9)),
        ("Καλημέρα.\r\nΗ Άννα ήρθε.", ("Άννα", 13, 17)),
        ("\ufeff  Η Άννα", ("Η", 3, 4)),
    ],
)
def test_offsets_are_code_points_in_the_text_as_sent(text, place):
    assert place in places(GREEK, text)


def test_headings_and_paragraphs_end_sentences_but_wrapping_does_not():
    text = (
        "Ο καιρός\nΑύριο θα βρέξει σε όλη σχεδόν τη χώρα, όπως ανακοίνωσε σήμερα\n"
        "Πέμπτη η\nΕΜΥ\n \nνέα παράγραφος"
    )
    sentences = GREEK.split(text)
    assert [sentence.forms[0] for sentence in sentences] == ["Ο", "Αύριο", "νέα"]
    assert [sentence.opens_paragraph for sentence in sentences] == [True, False, True]
    assert not any(sentence.comments for sentence in sentences)


def test_a_long_heading_stands_apart_in_text_that_is_not_wrapped():
    heading = "Ισχυρές βροχές και καταιγίδες αναμένονται αύριο σε ολόκληρη την επικράτεια"
    assert GREEK.split(f"{heading}\nΘα βρέξει{' και αύριο' * 20}.")[0].text == heading


def test_presegmented_text_has_a_sentence_a_line():
    assert cut(GREEK, "Ναι. Όχι\nίσως", presegmented=True) == "Ναι . Όχι // ίσως"


def test_an_endless_sentence_is_cut_between_tokens():
    sentences = GREEK.split("και " + "στην " * 5_000)
    assert max(len(sentence.forms) for sentence in sentences) == MAX_SENTENCE_WORDS
    assert sum(len(sentence.forms) for sentence in sentences) == 10_001
    assert {sentence.forms[-1] for sentence in sentences} == {"την"}


def test_endless_punctuation_is_answered_and_an_endless_word_refused():
    assert "".join(form for form, _, _ in places(GREEK, "!" * 10_000)) == "!" * 10_000
    with pytest.raises(LimitError, match=r"'χαχαχαχαχαχα…' at character 4 .* limit of 2,000"):
        GREEK.split("Ναι " + "χα" * 50_000)


def test_a_corpus_that_keeps_greek_contractions_whole_is_followed():
    assert cut(learned("el", "Πάω στην Πάτρα|."), "Στους δρόμους") == "Στους δρόμους"


def test_a_corpus_that_splits_without_ranges_is_followed():
    tokenizer = learned("el", "Πάω σ|την Πάτρα|.")
    assert places(tokenizer, "Στους") == [("Σ", 0, 1), ("τους", 1, 5)]


def test_a_corpus_that_restores_the_preposition_is_followed():
    tokenizer = learned("el", "Πάω {στην=σε+την} Πάτρα|.")
    assert cut(tokenizer, "Στους δρόμους ΣΤΟ στρατό") == "Σε τους δρόμους ΣΕ ΤΟ στρατό"


def test_multiword_tokens_are_learned_in_any_language_and_case():
    tokenizer = learned("pt", "Vou {à=a+a} casa {do=de+o} Rui|.")
    assert cut(tokenizer, "Do mar à terra a pé") == "De o mar a a terra a pé"


def test_a_clitic_is_split_from_unseen_words():
    tokenizer = learned(None, "I do|n't know Ann|'s cat|.")
    assert cut(tokenizer, "She DOESN’T know Bob's dog") == "She DOES N’T know Bob 's dog"
    assert places(tokenizer, "isn't") == [("is", 0, 2), ("n't", 2, 5)]


def test_english_contractions_stay_whole_if_the_corpus_keeps_them():
    assert cut(learned("en", "I don't know|."), "She isn't") == "She isn't"


def test_a_suffix_needs_several_stems():
    stems = ["{evdeki=evde+ki}", "{eldeki=elde+ki}", "{köydeki=köyde+ki}"]
    assert cut(learned("tr", *stems), "bahçedeki") == "bahçede ki"
    assert cut(learned("tr", stems[0]), "bahçedeki") == "bahçedeki"


def test_a_prefix_is_split_from_unseen_words():
    tokenizer = learned("ar", "{وكتب=و+كتب} {وذهب=و+ذهب} {وقال=و+قال}")
    assert cut(tokenizer, "وشرب") == "و شرب"


def test_hyphens_follow_the_corpus_and_its_exceptions():
    tokenizer = learned("en", "A well|-|known long|-|term ice|-|cold part|-|time e-mail|.")
    assert cut(tokenizer, "An old-fashioned E-book") == "An old - fashioned E-book"


def test_abbreviations_are_learned_in_any_case():
    tokenizer = learned("el", "Ο αντιπρ. Νίκου μίλησε|.")
    assert cut(GREEK, "Ο ΑΝΤΙΠΡ. ΛΥΡΑΣ") == "Ο ΑΝΤΙΠΡ . // ΛΥΡΑΣ"
    assert cut(tokenizer, "Ο ΑΝΤΙΠΡ. ΛΥΡΑΣ") == "Ο ΑΝΤΙΠΡ. ΛΥΡΑΣ"


def test_sentence_ends_follow_the_corpus():
    assert cut(learned("el", *["άργησε πολύ|·"] * 5), "ήρθε· έφυγε") == "ήρθε · // έφυγε"


def test_words_of_unspaced_scripts_come_from_the_corpus():
    assert cut(learned("zh", "我|喜欢|北京|。"), "你喜欢北京吗") == "你 喜欢 北京 吗"


def test_a_corpus_of_bare_words_teaches_words_but_no_habits():
    lines = [
        "Ο αντιπρ. Νίκου πήγε σ την Πάτρα .",
        "Δες υποκεφ. πρώτο , παράρτ. δεύτερο , υποπαρ. τρίτη και διάγρ. τέταρτο .",
        "I do n't know .",
    ]
    tokenizer = Tokenizer.learn(
        [Sentence.of(line.split(), "X" * len(line.split())) for line in lines]
    )
    text = "Ο αντιπρ. Λύρας ήρθε. μετά πήγε στο σπίτι, isn't it."
    assert cut(tokenizer, text) == "Ο αντιπρ. Λύρας ήρθε . // μετά πήγε σ το σπίτι , is n't it ."


def test_raw_text_in_the_pool_does_not_outvote_the_labelled_corpus():
    pool = GREEK.split("Πάω στην Πάτρα. " * 10)
    assert cut(Tokenizer.learn([written("Πάω στην Πάτρα|."), *pool], "el"), "στην") == "στην"


def test_a_stored_tokenizer_cuts_the_same():
    tokenizer = learned("pt", "O sr. Rui vai {à=a+a} praia|.")
    for copy in (Tokenizer.from_bytes(tokenizer.to_bytes()), pickle.loads(pickle.dumps(tokenizer))):
        assert cut(copy, "Vou à praia") == "Vou a a praia"
        assert copy.to_bytes() == tokenizer.to_bytes()


@pytest.mark.parametrize(("old", "new"), [(b"{", b"["), (b'"language":"el"', b'"language":3')])
def test_a_damaged_tokenizer_is_refused(old, new):
    with pytest.raises(InvalidInputError, match="damaged"):
        Tokenizer.from_bytes(GREEK.to_bytes().replace(old, new))


@pytest.mark.parametrize(
    ("token", "words"),
    [("Στο", ("Σ", "το")), ("σπίτι", ("σπίτι",)), ("10 000", ("10 000",)), ("北京", ("北京",))],
)
def test_a_token_that_another_tool_cut_gives_its_words(token, words):
    assert GREEK.words_of(token) == words


def test_decomposed_text_is_cut_like_composed():
    text = "Βλ. άρθρ. 5 στήν αρχή. Ό,τι θέλεις κ.ά. Είναι εδώ."
    decomposed = cut(GREEK, unicodedata.normalize("NFD", text))
    assert unicodedata.normalize("NFC", decomposed) == cut(GREEK, text)


PIECES = [
    *["στην", "κ", "π.χ.", "don't", "Α", "12", "www.", "我", "😀"],
    *" \n.,;'’-«»()!\u0301\u00a0@#",
]


LINES = ["Ο καιρός\n", "\n\n", "Ναι. ", "Πάω στο σπίτι, ", "«Πού;» ", "κ. Νίκου ", "Η γάτα. " * 30]


@given(
    st.lists(st.sampled_from(LINES), max_size=40).map("".join), st.integers(1, 300), st.booleans()
)
def test_a_stream_is_cut_as_the_whole_text_is(text, size, presegmented):
    text = "Τίτλος\n" * 90 + text
    parts = [text[first : first + size] for first in range(0, len(text), size)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("geiton.text.tokenizer.WINDOW", 700)
        streamed = list(GREEK.stream(parts, presegmented=presegmented))
    assert streamed == GREEK.split(text, presegmented=presegmented)


def test_a_stream_gives_sentences_before_its_text_ends():
    assert next(GREEK.stream(itertools.repeat("Πάω σπίτι. "))).forms == ("Πάω", "σπίτι", ".")


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_tokens_spell_out_the_text(text):
    surfaces = []
    for sentence in Tokenizer.default("en").split(text):
        assert text.startswith(sentence.text, sentence.start)
        for start, end, words in sentence.tokens():
            surfaces.append(sentence.text[start:end])
            assert surfaces[-1] == "".join(sentence.forms[words.start : words.stop])
    assert "".join(surfaces) == "".join(text.split())
