"""Text as it comes from PDFs, web pages, Markdown and chats, to tokenizers of every origin."""

import html
import json
import random
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from geiton import Sentence, Settings, demo, formats, read_file
from geiton.document import Document
from geiton.formats import conllu
from geiton.formats.drafts import with_sentences
from geiton.text import languages
from geiton.text.tokenizer import Tokenizer
from tests.core.formats.samples import validation_errors
from tests.core.text.cutting import cut, places, written
from tests.needs import corpus_file

GREEK = Tokenizer.default("el")
SETTINGS = Settings(language="el")


@pytest.fixture(
    scope="module", params=["rules", "sample", pytest.param("gdt", marks=pytest.mark.slow)]
)
def greek(request):
    if request.param == "gdt":
        corpus = read_file(corpus_file("UD_Greek-GDT/el_gdt-ud-train.conllu"), SETTINGS)
        return Tokenizer.learn(corpus, "el")
    return GREEK if request.param == "rules" else Tokenizer.learn(demo.sentences(), "el")


def texts(tokenizer, text):
    return [sentence.text for sentence in tokenizer.split(text)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("την καθυ-\nστέρηση", "την καθυστέρηση"),
        ("την καθυ- \r\n  στέρηση", "την καθυστέρηση"),
        ("το παρά\u00ad\nθυρο", "το παράθυρο"),
        ("Η ΚΑΘΥ-\nΣΤΕΡΗΣΗ", "Η ΚΑΘΥΣΤΕΡΗΣΗ"),
        ("το αυτοκί-\nνητό μου", "το αυτοκίνητό μου"),
        ("τα κράτη-\nμέλη", "τα κράτη-μέλη"),
        ("των κρατών-\nμελών", "των κρατών-μελών"),
        ("η γραμμή Αθήνα-\nΠάτρα", "η γραμμή Αθήνα-Πάτρα"),
        ("ο COVID-\n19", "ο COVID-19"),
        ("δες www.example.gr/oroi-\nxrisis", "δες www.example.gr/oroi-xrisis"),
        ("οι προ-\nκαι μετά", "οι προ - και μετά"),
        ("οι διατά\u2212\nξεις και η καθυ¬\nστέρηση", "οι διατάξεις και η καθυστέρηση"),
        ("Η ΠΑΙ-\n\u2206ΕΙΑ", "Η ΠΑΙ\u2206ΕΙΑ"),
        ("μια παύλα -\nεδώ", "μια παύλα - εδώ"),
        ("καθυ-\n\nστέρηση", "καθυ - // στέρηση"),
    ],
)
def test_a_word_broken_at_a_lines_end_is_joined(greek, text, expected):
    assert cut(greek, text) == expected


def test_known_words_tell_a_compound_from_a_broken_word():
    knowing = Tokenizer.default("en").knowing(
        {"well", "known", "e-mail", "car", "pet", "carpet"}.__contains__
    )
    text = "a well-\nknown e-\nmail on car-\npet de-\nlays"
    assert cut(knowing, text) == "a well-known e-mail on carpet delays"


def test_lines_that_are_sentences_are_never_joined():
    assert cut(GREEK, "α-\nβ<br>γ &amp; δ", presegmented=True) == "α - // β γ & δ"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Ο \u2206ήμος ήρθε. \u2206εν έφυγε η Ν\u2206.",
            "Ο \u2206ήμος ήρθε . // \u2206εν έφυγε η Ν\u2206 .",
        ),
        ("Ο \u2206. Νίκου και η Ν.\u2206. ήρθαν", "Ο \u2206. Νίκου και η Ν.\u2206. ήρθαν"),
        ("\u0384Εφυγε ο \u1ffeΗρακλῆς", "\u0384Εφυγε ο \u1ffeΗρακλῆς"),
        ("το \u2211x", "το \u2211 x"),
    ],
)
def test_a_lookalike_from_a_pdf_is_a_letter_of_its_word(greek, text, expected):
    assert cut(greek, text) == expected


@pytest.mark.parametrize(
    "mark",
    [
        "[7]",
        "[7][8]",
        "[3, 4]",
        "[α]",
        "[^1]",
        " [12]",
        "[εκκρεμεί παραπομπή]",
        "²",
        "¹²",
        "12",
        "*",
        "[6]:12",
        "[1]–[3]",
        "[χρειάζεται καλύτερη πηγή για αυτό]",
        "¹,²",
        "12,13",
        "4–6",
    ],
)
@pytest.mark.parametrize("sentence", ["Έχει δύο λιμάνια.", "Πέθανε νέος.", "Είπε «ναι.»", "Γιατί;"])
def test_a_footnote_mark_stays_with_its_sentence(greek, sentence, mark):
    assert texts(greek, f"{sentence}{mark} Άλλοι μένουν.") == [sentence + mark, "Άλλοι μένουν."]


def test_a_footnote_mark_after_a_year_is_no_decimal(greek):
    assert texts(greek, "Ήρθε το 1923.² Έφυγε το 1930.[3] Ναι") == [
        "Ήρθε το 1923.²",
        "Έφυγε το 1930.[3]",
        "Ναι",
    ]


@pytest.mark.parametrize(
    "text", ["Smith et al.[4] showed it.", "See Fig.3 Top.", "No.5 Chanel won."]
)
def test_a_number_after_an_abbreviation_ends_no_sentence(text):
    assert texts(Tokenizer.default("en"), text) == [text]


def test_a_superscript_is_a_footnote_mark_unless_it_is_a_power(greek):
    assert cut(greek, "τα λιμάνια² των 5 km² και 10³") == "τα λιμάνια ² των 5 km² και 10³"


LINES = [
    "1.2. Ορισμοί",
    "### 1. Αρχή\n### 2. Μέθοδος\nτο κείμενο",
    "α) αίτηση\nβ) ταυτότητα και\nστ) φωτογραφία",
    "α. αίτηση και\nβ. ταυτότητα",
    "Χρειάζονται:\n(i) αίτηση\n(ii) ταυτότητα\n1.1 Σκοπός\nIV. Μέθοδος\nΑ΄. Γενικά",
    "Άρθρο 2\nΟρισμοί\nΚεφάλαιο 3. Η ζωή\nΌλα καλά.",
    "1. Η αίτηση κατατίθεται στη γραμματεία της σχολής μέσα σε έναν μήνα\n2. το πτυχίο",
    "# Τι είναι; Ορισμός\n- ένα\n+ δύο\n* **Τρία**\n1. **Αρχή**\n**2. Μέθοδος**\n---\nτέλος",
    "| είδος | τιμή |\n|---|---|\n| Ναι. Όχι | 3 |\nμετά",
    "α) η προστασία,\nαα) των δασών και\nββ) των ακτών,\nβα) του αέρα",
    "Άρθρο 3: Πεδίο\n«1. Η αίτηση\n§ 3. Η ζωή\nΑ.1. Γενικά\nΑ.1.2 Ειδικά\n1.α. Κάτι\nΙΙ. Μέθοδος",
    "Άρθρο 1024. Δουλείες\n== Κλίμα ==\nήπιο",
    "(1) Η αίτηση κατατίθεται στη γραμματεία της σχολής και\n(2) το πτυχίο",
    "Θετικά:\n-γρήγορο\n-φτηνό",
    "Χρειάζονται για την εγγραφή τα δικαιολογητικά\n(1) αίτηση\n(2) πτυχίο",
    "Χρειάζονται\nα. 2 φωτογραφίες,\nβ. 1 αίτηση",
    "3) άργησε :(\n4) έσπασε",
    "Πηγές\n[1] Νίκου, Η πόλη\n[2] Πάνου, Το νερό",
    "-Έλα\n-Όχι",
    "έγραψε\n> μια φράση\n>\n> άλλη\nκαι απάντησα",
]


@pytest.mark.parametrize("text", LINES)
def test_headings_items_and_rows_are_a_sentence_each(greek, text):
    assert texts(greek, text) == text.split("\n")


@pytest.mark.parametrize(
    "text",
    [
        "μίλησε ο\nΓ. Σεφέρης με τον\nκ. Νίκου για\n1.250 ευρώ",
        "1. Μίλησε με τον\nΝίκο",
        "1. Η αίτηση υποβάλλεται μέσα σε τριάντα\n(30) ημέρες",
        "(α) Η αίτηση υποβάλλεται μέσα σε έναν\n(1) μήνα και κρίνεται τελικά σε δέκα\n(10) ημέρες",
        "όπως ορίζει ο νόμος (βλ. άρθρο\n5) και η απόφαση (παρ.\nβ) του υπουργού",
        "όπως έδειξαν οι συγγραφείς της μελέτης\n[12] πέρσι",
        "α. οι διατάξεις του\nν. 4412/2016 που υπέγραψε\nκ. Νίκου",
        "Η πόλη —όπως λένε\n—είναι παλιά.",
        "> Μια φράση που\n> συνεχίζει.",
    ],
)
def test_a_wrapped_line_that_looks_like_an_item_runs_on(greek, text):
    assert texts(greek, text) == [text]


def test_markdowns_emphasis_and_links_leave_words_and_sentences_whole(greek):
    text = (
        "**Προσοχή.** Το _κείμενο_ είναι [εδώ](https://a.gr/b), στο **www.a.gr**. [Τέλος.](c) Ναι."
    )
    assert cut(greek, text) == (
        "** Προσοχή . ** // Το _ κείμενο _ είναι [ εδώ ] ( https://a.gr/b ) , σ το ** www.a.gr ** ."
        " // [ Τέλος . ] ( c ) // Ναι ."
    )


@pytest.mark.parametrize(
    "sentences",
    [
        ["— Θα έρθεις; ρώτησε ο Νίκος."],
        ["- Όχι! της πέταξε εκείνος.", "Η πόρτα έκλεισε."],
        ["Θα έρθεις; τον ρώτησε."],
        ["— Τι; — έκανε η Άννα."],
        ["«Έλα!» φώναξε."],
        ["τι κάνεις;", "εγώ καλά"],
        ["τι λες;", "λέω να πάμε"],
    ],
)
def test_a_speech_tag_belongs_to_its_speech(greek, sentences):
    assert texts(greek, " ".join(sentences)) == sentences


@pytest.mark.parametrize(
    ("language", "sentences"),
    [
        ("en", ['"Coming?" Nick asked.', '"Why?"', "Nick said nothing."]),
        ("en", ['"Who?" Mr. Brown asked.', '"Go!"', "He left."]),
        ("en", ["It has two ports.[7]", "One is shut.²", "Chapter 2. The end"]),
        ("es", ["—¿Vienes? —preguntó Ana."]),
        ("ru", ["— Придёшь? — спросил он."]),
        ("tr", ["Geliyor musun? diye sordu."]),
    ],
)
def test_other_languages_have_speech_tags_and_footnotes_too(language, sentences):
    assert texts(Tokenizer.default(language), " ".join(sentences)) == sentences


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ψωμί &amp; τυρί.", "Ψωμί & τυρί ."),
        ("Καλό.<br />Το θέλω.", "Καλό . // Το θέλω ."),
        ("<P>καλό<BR>το <b>θέ</b>λω</P>", "καλό // το θέλω"),
        ('Δες <a href="a.gr?b=1&c">εδώ</a><!-- ναι -->.', "Δες εδώ ."),
        ("&laquo;&#922;αλό&#xBB;&nbsp;και &amp;quot;ναι", '« Καλό » και " ναι'),
        ("Τι είναι το Q&amp;A; Ναι.", "Τι είναι το Q&A ; // Ναι ."),
        ("Αν 3 < 5 και x <a ή b> y", "Αν 3 < 5 και x < a ή b > y"),
        (
            "αν a<b c=d και e>f ή x<a y = 3 και z>2",
            "αν a < b c = d και e > f ή x < a y = 3 και z > 2",
        ),
        ("το `a &amp; <b>b</b>` εδώ", "το ` a & amp ; < b > b < / b > ` εδώ"),
        ("το <title> και η List<B> εδώ", "το < title > και η List < B > εδώ"),
        ("είναι <b> καλό </b> και <i>φτηνό", "είναι καλό και φτηνό"),
        ('Δες <img src="a.png" alt="a > b" hidden> το <kbd>Ctrl</kbd>', "Δες το Ctrl"),
        ("καλό&lt;br /&gt;ναι<style>p{color:red}</style>όχι", "καλό // ναι όχι"),
        ("το 5<sup>ο</sup> κύμα<sup>2</sup> με H<sub>2</sub>O", "το 5ο κύμα 2 με H2O"),
        ("Έχει λιμάνια.<sup>2</sup> Άλλοι", "Έχει λιμάνια . 2 // Άλλοι"),
        ("το `<b>` και το <Νίκος>", "το ` < b > ` και το < Νίκος >"),
    ],
)
def test_leftover_html_is_cleaned(greek, text, expected):
    assert cut(greek, text) == expected


def test_offsets_cover_the_original_of_a_cleaned_word():
    assert places(GREEK, "<i>Ψωμί</i> &amp; καθυ-\nστέρηση<br>σ&#964;ο") == [
        *[("Ψωμί", 3, 7), ("&", 12, 17), ("καθυστέρηση", 18, 31)],
        *[("σ", 35, 43), ("το", 35, 43)],
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("το 1923\u200f – πέθανε", "το 1923\u200f – πέθανε"),
        ("Ναι.\u200e Όχι \u2067 ίσως", "Ναι .\u200e // Όχι \u2067 ίσως"),
        ("\u202aστην\u202c Πάτρα \u200b", "\u202aσ την\u202c Πάτρα \u200b"),
    ],
)
def test_the_forms_hold_every_direction_mark(greek, text, expected):
    assert cut(greek, text) == expected


@pytest.mark.parametrize(
    "token",
    [
        *[
            "www.example.gr/όροι",
            "example.gr/s/12?x=1",
            "https://example.gr/Α_(β)",
            "a.b@example.gr",
        ],
        *["#ΝΔ_θέλατε", "#25Μαρτίου", "@_nikos", "@nikos.k", "PS5", "5ου"],
    ],
)
def test_addresses_hashtags_and_handles_are_one_token(greek, token):
    assert cut(greek, f"Δες {token}, ({token}) και {token}!") == (
        f"Δες {token} , ( {token} ) και {token} !"
    )


def test_a_verb_that_is_elided_before_a_clitic_keeps_its_apostrophe(greek):
    assert cut(greek, "κόψ' το, δώσ’ μου, πάρ'το") == "κόψ' το , δώσ’ μου , πάρ' το"


def test_a_corpus_without_punctuation_teaches_where_sentences_end():
    rng = random.Random(0)
    words = ["η ο το μια", "γάτα λύκος παιδί φίλη", "σήμερα εδώ πάλι τώρα", "τρώει ήρθε παίζει"]
    corpus = [Sentence.of([rng.choice(own.split()) for own in words], "XXXX") for _ in range(80)]
    tokenizer = Tokenizer.from_bytes(Tokenizer.learn(corpus[:60], "el").to_bytes())
    held_out = [sentence.text for sentence in corpus[60:]]
    assert texts(tokenizer, " ".join(held_out)) == held_out
    short = " ".join(held_out[:3])
    assert texts(tokenizer, f"{short}. Ναι.") == [f"{short}.", "Ναι."]
    assert len(GREEK.split(" ".join(held_out))) == 1

    def unsure(tokenizer, text, **options):
        return tokenizer.count_unsure(with_sentences(Document(1, text=text, **options), tokenizer))

    assert unsure(tokenizer, " ".join(held_out)) == unsure(tokenizer, "\n".join(held_out)) == 20
    assert unsure(tokenizer, "\n".join(held_out), presegmented=True) == 0
    assert unsure(tokenizer, "\n\n".join(held_out)) == unsure(tokenizer, short) == 0
    assert unsure(GREEK, " ".join(held_out * 2)) == unsure(GREEK, " ".join(held_out * 6) + ".") == 1
    assert unsure(GREEK, " ".join(held_out * 2) + ".") == 0


@pytest.mark.parametrize(
    "piece",
    [
        "<a b=",
        '<a b="',
        "<style>a",
        "`a",
        "<!--",
        "&amp;",
        "α-\nβ ",
        "\u200f ",
        ".[1]",
        "a.b/",
        "www.(",
        "> ",
        "α_",
        "#1",
        "1.\n",
    ],
)
def test_hostile_repetition_is_answered(piece):
    text = f"{piece * 150} " * 100
    sentences = GREEK.split(text)
    assert text.startswith(sentences[-1].text, sentences[-1].start)
    assert not text[sentences[-1].start + len(sentences[-1].text) :].strip()


def test_every_language_file_is_sound():
    for path in Path(languages.__file__).parent.glob("*.toml"):
        assert languages.data_of(path.stem) != languages.LanguageData()
    assert languages.data_of("TUR-tr") == languages.data_of("tr")
    assert languages.data_of("../el") == languages.data_of(None) == languages.LanguageData()


MESSY = st.lists(
    st.sampled_from(
        [
            *["στην", "Α", "λέξη", "12", "καθυ-\nστέρηση", "σ-\r\nτο", "πα\u00ad\nρά", "😀", "我"],
            *["&amp;", "&#964;", "&nbsp;", "<b>", "</b>", "<br/>", '<p class="a">', "[7]", "²"],
            *["\u200f", "\u200b", "\u2206", "\n### ", "\nα) ", "\n> ", "**", "#", "\n\n"],
            *"    .,;«»—",
        ]
    ),
    max_size=30,
).map("".join)


def visible(text):
    return "".join(html.unescape(re.sub(r"<[^>]*>|[-\u00ad]\r?\n|-", "", text)).split())


@given(MESSY, st.booleans())
def test_offsets_point_into_the_text_as_sent(text, presegmented):
    text, reached = re.sub(r"[-\u00ad]\r?\n", "", text) if presegmented else text, 0
    for sentence in GREEK.split(text, presegmented=presegmented, offset=5):
        assert text.startswith(sentence.text, sentence.start - 5)
        for start, end, words in sentence.tokens():
            start, end = sentence.start - 5 + start, sentence.start - 5 + end
            assert reached <= start < end
            assert not visible(text[reached:start])
            assert visible(text[start:end]) == visible(
                "".join(sentence.forms[words.start : words.stop])
            )
            reached = end
    assert not visible(text[reached:])


@given(MESSY)
def test_messy_text_reads_back_from_conllu_and_from_an_export(text):
    sentences = GREEK.split(f"Ναι {text}")
    output = "".join(conllu.write(sentences, SETTINGS))
    read = formats.read(output.encode(), "a.conllu", SETTINGS)
    assert [each.forms for each in read] == [each.forms for each in sentences]
    assert [each.text for each in read] == re.findall("# text = (.*)", output)
    lines = formats.write_documents([Document("a", tuple(sentences))], SETTINGS, "jsonl")
    read = formats.read("".join(lines).encode(), "a.jsonl", SETTINGS)
    assert [(s.text, s.spans) for s in read] == [(s.text, s.spans) for s in sentences]
    assert [GREEK.recut(each).forms for each in sentences] == [each.forms for each in sentences]


@pytest.mark.parametrize(
    "text",
    ["mo-\nther mo-\nther-\nin-\nlaw", "a well-\nknown pre-\nand post-war <b>R&amp;D</b> lab"],
)
def test_an_export_keeps_the_place_of_every_piece_of_a_broken_word(text):
    corpus = [written(f"{word}|-|like") for word in ("cat", "dog", "owl", "fox")]
    english = Tokenizer.learn(corpus, "en").knowing({"well", "known", "ther-in"}.__contains__)
    [sentence] = english.split(text)
    assert "-" in sentence.forms
    line = "".join(formats.write_documents([Document("a", (sentence,))], SETTINGS, "jsonl"))
    [read] = formats.read(line.encode(), "a.jsonl", SETTINGS)
    assert (read.forms, read.text, read.spans) == (sentence.forms, text, sentence.spans)
    [shifted] = formats.read(line.replace('"end"', '"stop"').encode(), "a.jsonl", SETTINGS)
    assert (shifted.forms, shifted.text) == (sentence.forms, text)


def test_a_span_may_end_inside_a_cleaned_word():
    text = "Η <b>Αθήνα-\nΠάτρα</b> και η καθυ-\nστέρηση"
    record = json.dumps({"text": text, "label": [[5, 10, "LOC"]]})
    [read] = formats.read(record.encode(), "a.jsonl", Settings(task="entities"))
    assert (read.forms, read.text) == (("Η", "Αθήνα", "-Πάτρα", "και", "η", "καθυστέρηση"), text)
    assert (read.spans[1], read.tags[1]) == ((5, 10), "B-LOC")


@given(st.lists(MESSY, max_size=12).map(". Ναι. ".join))
def test_a_stream_of_messy_text_is_cut_as_the_whole_is(text):
    text = "Τίτλος\n" * 90 + text
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("geiton.text.tokenizer.WINDOW", 700)
        assert list(GREEK.stream(text)) == GREEK.split(text)


def test_the_conllu_of_messy_text_is_valid(tmp_path):
    text = (
        "<b>Ψωμί</b>, &amp; σ&#964;ο τυ-\nρί.<br/>Το 1923\u200f – \u200e ναι.[7] Όχι.\n"
        + "\n\n".join(LINES)
    )
    output = "".join(conllu.write(GREEK.split(text), SETTINGS, placeholder_tree=True))
    assert "# text = Ψωμί, & στο τυρί.\n" in output
    assert validation_errors(output, tmp_path, "--level", "2") == ""
