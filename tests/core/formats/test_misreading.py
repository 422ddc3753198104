"""Files as people in the field have them. Each is read rightly or refused with its cause."""

import contextlib
import gzip
import json
import random
import re

import pytest

from geiton import formats
from geiton.errors import FormatError, InvalidInputError
from geiton.settings import Settings
from tests.core.formats.samples import TREEBANK, read

ANNA = "Anna/B-PER in/O Bonn/B-LOC"
DOGS = "Dogs/NNS bark/VBP ./."


def spelled(text):
    """→ is a tab, and a slash between spaces is a line break."""
    return text.replace("→", "\t").replace(" / ", "\n") + "\n"


def shown(sentences):
    return " | ".join(
        " ".join(f"{form}/{tag or '_'}" for form, tag in zip(s.forms, s.tags, strict=True))
        for s in sentences
    )


def lines(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def inspect(text, name, task="morphology", **options):
    return formats.inspect(text.encode(), name, Settings(task=task), **options)


ENTITY_FILES = [
    ("#→source→[date]→ / 1→Anna→B-PER→O / 2→in→O→O / 3→Bonn→B-LOC→O", ANNA),
    ("#→http://a.de/x vom 1.2.2010→[2010-02-01] / 1→Anna→B-PER→O / 2→in→O→O", "Anna/B-PER in/O"),
    ("# http://a.de [2010] / 1 Anna B-PER O / 2 in O O / 3 Bonn B-LOC O", ANNA),
    ("1→FC→B-ORG→O / 2→Bonn→I-ORG→B-LOC", "FC/B-ORG Bonn/I-ORG"),
    ("1→FC→O→B-ORG / 2→Bonn→B-LOC→I-ORG", "FC/B-ORG Bonn/I-ORG"),
    ("1→Anna→B-PER / 2→in→O / 1→Bonn→B-LOC", "Anna/B-PER in/O | Bonn/B-LOC"),
    ("1→1→Anna→B-PER / 1→2→in→O / 2→1→Bonn→B-LOC", "Anna/B-PER in/O | Bonn/B-LOC"),
    ("s1-w1→Anna→B-PER / s1-w2→in→O / s1-w3→Bonn→B-LOC", ANNA),
    ("Anna→0→4→B-PER / in→5→7→O / Bonn→8→12→B-LOC", ANNA),
    ("hay→B / fever→I / gout→B", "hay/B-ENT fever/I-ENT gout/B-ENT"),
    ("hay B / fever I / is O", "hay/B-ENT fever/I-ENT is/O"),
    ("Νέα→B-LOC / Άνω→M-LOC / Πόλη→E-LOC", "Νέα/B-LOC Άνω/I-LOC Πόλη/I-LOC"),
    ("Anna→W-PER / in→O / Bonn→U-LOC", ANNA),
    ("Anna→B_PER / in→O / Bonn→B_LOC", ANNA),
    ("Anna→PER-B / in→O / Bonn→LOC-B", ANNA),
    ("Anna→PER_B / in→0 / Bonn→LOC_I", ANNA),
    ("Anna→PER / in→O / Bonn→LOC / .→O", f"{ANNA} ./O"),
    ("sentence_number,word,tag / 0,Anna,B-PER / 1,Rome,B-LOC", "Anna/B-PER | Rome/B-LOC"),
    ("Sent_Idx;Token;NER / 0;Anna;B-PER / 1;Rome;B-LOC", "Anna/B-PER | Rome/B-LOC"),
    ("group,word,tag / 0,Anna,B-PER / 0,in,O / 1,Rome,B-LOC", "Anna/B-PER in/O | Rome/B-LOC"),
    ("0,Anna,B-PER / 0,in,O / 1,Rome,B-LOC", "Anna/B-PER in/O | Rome/B-LOC"),
    ("Wort,Etikett / Anna,B-PER / in,O / Bonn,B-LOC", ANNA),
    ("Report→→ / Nr→Wort→Art / 1→Anna→B-PER / 2→in→O / 3→Bonn→B-LOC", ANNA),
    ("1.→Anna→B-PER / 2.→in→O / 3.→Bonn→B-LOC", ANNA),
    ("word,tag,sent_nr / Anna,B-PER,0 / Rome,B-LOC,1", "Anna/B-PER | Rome/B-LOC"),
    ('{"tokens": ["Anna"], "pos_tags": ["NNP"], "ner_tags": ["B-PER"]}', "Anna/B-PER"),
    ('{"tokens": ["Anna"], "ner_tags": [1], "ner_names": ["B-PER"]}', "Anna/B-PER"),
    (
        '{"tokens": ["Anna", "Li"], "spans": [{"token_start": 0, "token_end": 1, "label": "PER"}]}',
        "Anna/B-PER Li/I-PER",
    ),
    ("word,chunk,ner / Anna,B-NP,B-PER / in,B-PP,O / Bonn,B-NP,B-LOC", ANNA),
    ("Token→NE / Anna→B-PER / in→O / Bonn→B-LOC", ANNA),
    ("text,label / Anna,B-PER / in,O / Bonn,B-LOC", ANNA),
    (",word,tag / 0,Anna,B-PER / 1,in,O / 2,Bonn,B-LOC", ANNA),
    (",word,tag / ,Anna,B-PER / ,in,O / ,Bonn,B-LOC", ANNA),
    (",Anna,B-PER / ,in,O / ,Bonn,B-LOC", ANNA),
    ('word,tag,note / Anna,B-PER,"a name, / not a town" / in,O, / Bonn,B-LOC,', ANNA),
    ('word→tag→note / Anna→B-PER→"a name / not a town" / in→O→ / Bonn→B-LOC→', ANNA),
    (ANNA, ANNA),
    ('{"tokens": ["Anna", "left"], "ner_tags": ["B-PER", "O"]}', "Anna/B-PER left/O"),
    ('{"words": ["Anna", "left"], "labels": ["S-PER", "O"], "id": 3}', "Anna/B-PER left/O"),
    ('[{"tokens": ["Anna", "left"], "tags": ["B-PER", "O"]}]', "Anna/B-PER left/O"),
    ('[ /  { /   "tokens": ["Anna"], /   "ner": ["B-PER"] /  } / ]', "Anna/B-PER"),
    ('[["Anna", "B-PER"], ["in", "O"], ["Bonn", "B-LOC"]]', ANNA),
    ('{"text": "Anna in Bonn", "label": [[0, 4, "PER"], [8, 12, "LOC"]]}', ANNA),
    ('["Anna in Bonn", {"entities": [[0, 4, "PER"], [8, 12, "LOC"]]}]', ANNA),
    (
        '{"text": "Anna left", "entities": [{"start_offset": 0, "end_offset": 4, "label": "PER"}]}',
        "Anna/B-PER left/O",
    ),
    (
        '{"text": "a Bonn-based firm", "spans": [{"start": 2, "end": 6, "label": "LOC"}]}',
        "a/O Bonn/B-LOC -based/O firm/O",
    ),
    (
        '[{"id": 1, "data": {"text": "Anna left"}, "annotations": [{"result": '
        '[{"value": {"start": 0, "end": 4, "text": "Anna", "labels": ["PER"]}}]}]}]',
        "Anna/B-PER left/O",
    ),
    ("tokens,ner_tags / \"['Anna', 'in', 'Bonn']\",\"['B-PER', 'O', 'B-LOC']\"", ANNA),
    ("tokens,ner_tags / ['Anna' 'in' 'Bonn'],['B-PER' 'O' 'B-LOC']", ANNA),
    ("text,labels / Anna in Bonn,B-PER O B-LOC", ANNA),
    (
        "#FORMAT=WebAnno TSV 3.3 / #T_SP=de.tudarmstadt.ukp.dkpro.core.api.ner.type.NamedEntity"
        "|identifier|value /  /  / #Text=Anna Li in Bonn / 1-1→0-4→Anna→*[1]→PER[1]→ / "
        "1-2→5-7→Li→*[1]→PER[1]→ / 1-3→8-10→in→_→_→ / 1-4→11-15→Bonn→*→LOC→",
        "Anna/B-PER Li/I-PER in/O Bonn/B-LOC",
    ),
    (
        "#FORMAT=WebAnno TSV 3.2 / #T_SP=webanno.custom.Thing|kind /  / #Text=FC Bonn Köln / "
        "1-1→0-2→FC→ORG[1] / 1-2→3-7→Bonn→LOC[2]|ORG[1] / 1-3→8-12→Köln→A\\_B",
        "FC/B-ORG Bonn/I-ORG Köln/B-A_B",
    ),
]


@pytest.mark.parametrize("task", ["morphology", "entities"])
@pytest.mark.parametrize(("text", "expected"), ENTITY_FILES, ids=range(len(ENTITY_FILES)))
def test_entities_are_read_however_they_were_written(text, expected, task):
    for name in ("a.tsv", "a.txt"):
        for saved in (spelled(text), "\ufeff" + spelled(text).replace("\n", "\r\n").rstrip("\r\n")):
            assert shown(read(saved, name, task=task)) == expected
    assert inspect(spelled(text), "a.csv", task).task == "entities"


TAGGED_FILES = [
    ("Dogs/NNS bark/VBP ./.", DOGS),
    ("Dogs_NNS bark_VBP ._. / Yes_UH", f"{DOGS} | Yes/UH"),
    ("Dogs|NNS bark|VBP .|.", DOGS),
    ("Dogs//NNS bark/VBP ./. <utt>", DOGS),
    ("Dogs/NNS / bark/VBP / ./. /  / Yes/UH", f"{DOGS} | Yes/UH"),
    ("Dogs/dog/NNS bark/bark/VBP ././.", DOGS),
    ("The/at dogs/nns bark/vb ./.", "The/at dogs/nns bark/vb ./."),
    ("και/ή/CCONJ 3/5/NUM γάτες/NOUN|Number=Plur", "και/ή/CCONJ 3/5/NUM γάτες/NOUN|Number=Plur"),
    ('<doc id="1"> / <s> / Dogs→NNS→dog / </s> / </doc>', "Dogs/NNS"),
    ("<text> / <p> / <s> / Dogs→dog→NNS / bark→bark→VBP / <g/> / .→.→. / </s> / </p>", DOGS),
    ("Dogs→NNS→dog / bark→VBP→bark / .→.→.", DOGS),
    ("1→Dogs→dog→NNS / 2→bark→bark→VBP / 3→.→.→.", DOGS),
    ("1-2→στο→_ / 1→σ→ADP / 2→το→DET / 3→σπίτι→NOUN", "σ/ADP το/DET σπίτι/NOUN"),
    ('{"tokens": ["γάτα"], "upos": ["NOUN"], "feats": ["Case=Acc"]}', "γάτα/NOUN|Case=Acc"),
    (
        '{"text": "Dogs bark", "tokens": [{"start": 0, "end": 4, "pos": "NOUN", "tag": "NNS"}, '
        '{"start": 5, "end": 9, "pos": "VERB", "tag": "VBP"}], "ents": []}',
        "Dogs/NOUN bark/VERB",
    ),
    ("γάτα→NOUN→Case= Acc / τρώει→VERB→_", "γάτα/NOUN|Case=Acc τρώει/VERB"),
    ("Η/AtDf γάτα/NoCm", "Η/AtDf γάτα/NoCm"),
    ("Dogs#NNS bark#VBP .#.", DOGS),
    ("NNS→Dogs / VBP→bark / .→.", DOGS),
    ("DET Η / NOUN γάτα / VERB τρώει", "Η/DET γάτα/NOUN τρώει/VERB"),
    ("The dt / dogs nns / bark vbp / . .", "The/dt dogs/nns bark/vbp ./."),
    ("Η άρθρο / γάτα όνομα / τρώει ρήμα / . στίξη", "Η/άρθρο γάτα/όνομα τρώει/ρήμα ./στίξη"),
    ("Corpus→ / Dogs→NNS / bark→VBP / .→.", DOGS),
    ("Corpus / Dogs NOUN / bark VERB / . PUNCT", "Dogs/NOUN bark/VERB ./PUNCT"),
    ("Well→ / dogs→NNS / do→ / bark→VBP / .→.", "Well/_ dogs/NNS do/_ bark/VBP ./."),
    ("Text→NE / ist→VAFIN", "Text/NE ist/VAFIN"),
    ("'s→POS / dog→NN", "'s/POS dog/NN"),
    ("Wort→POS / Dogs→NNS / bark→VBP / .→.", DOGS),
    ("word,tag,pos / Dogs,NNS,NOUN / bark,VBP,VERB", "Dogs/NOUN bark/VERB"),
    ('<text id="a"> / <s> / Dogs NNS dog / bark VBP bark / </s> / </text>', "Dogs/NNS bark/VBP"),
    ("<doc> / <s> / Was→VBD→be / men→NNS→man / </s> / </doc>", "Was/VBD men/NNS"),
    ('[["Η", "γάτα"], ["Ο", "σκύλος"]]', "Η/_ γάτα/_ | Ο/_ σκύλος/_"),
    ('["Η γάτα", "Ναι"]', "Η/_ γάτα/_ | Ναι/_"),
    ("1,Η γάτα τρώει. / 2,Ο σκύλος τρέχει.", "Η/_ γάτα/_ τρώει/_ ./_ | Ο/_ σκύλος/_ τρέχει/_ ./_"),
    ("1→Dogs / 2→bark / 3→.", "Dogs/_ bark/_ ./_"),
]


@pytest.mark.parametrize(("text", "expected"), TAGGED_FILES, ids=range(len(TAGGED_FILES)))
def test_tags_are_read_however_they_were_written(text, expected):
    assert shown(read(spelled(text), "a.txt")) == expected
    assert (
        shown(formats.read(gzip.compress(spelled(text).encode()), "a.gz", Settings())) == expected
    )


def test_a_vertical_file_gives_documents_lemmas_and_spacing():
    text = '<doc id="1" title="Q &amp; A"> / <s id="a"> / Dogs→NNS→dog / <g/> / &amp;→CC→&amp; / '
    text += "</s> / </doc> / <doc> / <s> / Hm→UH→<unknown> / </s> / </doc>"
    first, second = formats.read_documents(spelled(text).encode(), "corpus.vrt", Settings())
    assert (first.id, first.metadata, second.id) == ("1", {"title": "Q & A"}, "corpus-2")
    [sentence] = first.sentences
    assert (sentence.sent_id, sentence.text, sentence.lemmas) == ("a", "Dogs&", ("dog", "&"))
    assert second.sentences[0].lemmas == ()
    one_word = '<doc id="1"> / <s> / Dogs→NNS→dog / </s> / </doc>'
    assert read(spelled(one_word), "a.txt")[0].lemmas == ("dog",)


def test_webanno_gives_offsets_in_code_points_and_each_layer():
    dkpro = "#T_SP=de.tudarmstadt.ukp.dkpro.core.api."
    text = f"#FORMAT=WebAnno TSV 3.3 / {dkpro}lexmorph.type.pos.POS|PosValue|coarseValue / "
    text += f"{dkpro}segmentation.type.Lemma|value /  / #Text=😀 / 1-1→0-2→😀→UH→SYM→_ /  / "
    text += "#Text=Dogs. / 2-1→3-7→Dogs→NNS→NOUN→dog / 2-2→7-8→.→*→PUNCT→_"
    second = read(spelled(text), "a.tsv")[1]
    assert (second.start, second.text, second.lemmas) == (2, "Dogs.", ("dog", None))
    assert second.tags == ("NOUN", "PUNCT")
    assert read(spelled(text), "a.tsv", task="xpos")[1].tags == ("NNS", None)


@pytest.mark.parametrize(
    "record",
    [
        {"text": "😀 η Μαρία ήρθε.", "label": [[5, 10, "PER"]]},
        {"text": "😀 η Μαρία ήρθε.", "label": [[4, 9, "PER"]]},
        {"text": "😀 η Μαρία ήρθε.", "spans": [{"start": 4, "end": 10, "label": "PER"}]},
    ],
)
def test_spans_are_placed_whichever_way_they_count_an_emoji(record):
    assert shown(read(lines(record), "a.jsonl")) == "😀/O η/O Μαρία/B-PER ήρθε/O ./O"


def test_a_span_holds_its_sentence_together_and_a_rejected_one_is_no_label():
    span = {"start": 0, "end": 11, "label": "ORG"}
    text = lines(
        {"text": "Yahoo! News won. Good.", "spans": [span], "answer": "accept"},
        {"text": "Yahoo! News", "spans": [span], "answer": "reject"},
        {"text": "Nothing", "spans": []},
    )
    first, second, third = formats.read_documents(text.encode(), "a.jsonl", Settings())
    assert shown(first.sentences) == "Yahoo/B-ORG !/I-ORG News/I-ORG won/O ./O | Good/O ./O"
    assert not any(sentence.labelled for sentence in second.sentences)
    assert shown(third.sentences) == "Nothing/O"


def test_conllu_is_mended_only_where_its_meaning_is_plain():
    text = TREEBANK.replace("Case=Nom", "Case= Nom").replace("SpaceAfter", "CorrectSpaceAfter")
    first, second = read(text.replace("# text = Πάω στην Πάτρα.\n", ""))
    assert (first.text, second.tags[0]) == ("Πάω στην Πάτρα .", "PRON|Case=Nom")


_WORDS = "άλογο βάρκα γάτα δέντρο ελιά ζάρι ήλιος θάλασσα ιδέα καράβι λόγος μήλο νερό ξύλο"
WORDS = _WORDS.split()
REFUSED = [
    ('<?xml version="1.0"?> / <TEI><text><p>Η γάτα τρώει.</p></text></TEI>', "TEI XML"),
    ('<TEI> / <s> / <w pos="DET">Η</w> / <w pos="NOUN">γάτα</w> / </s> / </TEI>', "TEI XML"),
    ("<corpus><item>Η γάτα τρώει.</item></corpus>", "XML or other markup"),
    ("Η <PER>Άννα</PER> πήγε στη <LOC>Βόννη</LOC>.", "XML or other markup"),
    ("T1→PER 0 4→Anna / T2→LOC 8 12→Bonn", "brat"),
    ("R1→Lives Arg1:T1 Arg2:T2 / T1→PER 0 4→Anna", "brat"),
    ('[{"id": 0, "paragraphs": [{"sentences": [{"tokens": [{"orth": "Anna"}]}]}]}]', "spaCy"),
    ("1→Dogs→dog→dog→NNS→NNS→_→_→2→2→SBJ→SBJ→_→_→A0", "CoNLL-2009"),
    (r"{\rtf1\ansi Hello \b world\b0 .}", "RTF"),
    (r"\documentclass{article} / \begin{document}Γεια.", "LaTeX"),
    ("( (S (NP (NNS Dogs)) (VP (VBP bark))))", "bracketed trees"),
    ("[('Dogs', 'NNS'), ('bark', 'VBP')]", "Python"),
    ("1 / 00:00:01,000 --> 00:00:02,000 / Γεια σου.", "subtitles"),
    ("#begin document (a); part 000 / a 0 0 Dogs NNS", "CoNLL-2012"),
    ('{"name": "Anna", "age": 3}', "which field holds the text.*'name', 'age'"),
    ('{"tokens": ["Anna", "left"], "ner_tags": [1, 0]}', "numbers.*feature.names"),
    ('{"tokens": ["Anna", "left"], "ner_tags": ["B-PER"]}', "line 1.* 2 tokens, but 1"),
    ('{"text": "Anna left", "label": [[5, 12, "PER"]]}', "5..12 .* outside the text's 9"),
    ('{"text": "Anna left"} / {"text": "Anna', "line 2: This is not valid JSON"),
    ("Anna→B-PER→O / Bonn→O→B-LOC", "column 2 or 3"),
    ("1→Anna→B-PER→O / 2→in→O→O / 3→Bonn→ask Eleni→O", "line 3: 'ask Eleni' is not an entity"),
    ("[Anna](PER) left [Bonn](LOC)", "labels in brackets"),
    ('{"tokens": ["Anna"], "entities": [{"start": 0, "end": 1}]}', "need the record's text"),
    ("Dogs/NNS bark/VBP very loudly/RB ./.", "'very' has no tag"),
]


@pytest.mark.parametrize(("text", "cause"), REFUSED, ids=range(len(REFUSED)))
def test_what_cannot_be_read_rightly_is_refused_by_name(text, cause):
    with pytest.raises(FormatError, match=cause):
        read(spelled(text), "a.txt")
    assert read(spelled(text), "a.txt", options={"format": "text"})


def test_texts_forced_into_columns_are_refused():
    with pytest.raises(FormatError, match="--format csv --text-field 2"):
        read("a7,Η γάτα τρώει ψάρι.\n", "a.csv", options={"format": "columns"})


@pytest.mark.parametrize(
    "text",
    [
        "[1] Η πρώτη πηγή λέει άλλα.",
        "{Χειροκρότημα} Ευχαριστώ πολύ.",
        '"Ναι", είπε.\n"Όχι", απάντησε.\n',
        "Ισχύει 3/5/2024 και/ή αργότερα, βλ. https://example.org/a/b.",
        "https://example.org/a\nhttps://example.org/b\n",
        "Το <b> είναι ετικέτα, και 3 < 5 > 2.",
        "<<Γεια σου>>, είπε.",
        "<Άννα> γεια\n<nikos> γεια σου και σένα\n",
        "# Τίτλος\n\nΜια *παράγραφος* με [σύνδεσμο](a.html).\n",
        "Text\n\nThis is a text, and a short one.\n",
        "Sentence, word, and text are three units.\nThey differ, as all know, in size.\n",
        "Κόστισε 1,5 ευρώ\nΖύγιζε 2,5 κιλά\nΠήρε 3,5 ώρες\nΈχει 4,5 μέτρα\n",
        "Είδα το Α\nΕίδα το Β\nΕίδα το Γ\n",
        "Plan B\n",
        "Anna Smith\nBob Smith\nEve Jones\nLi Smith\nMia Jones\nTom Jones\nJo Smith\nAl Smith\n",
        "Ναι .\nΌχι .\nΊσως .\nΠοτέ .\n",
        "Message, hello there",
        "Article\t5\nΗ γάτα τρώει.\nΟ σκύλος τρέχει.\nΒρέχει\tπολύ.\n",
        "<b>Καλό</b> και <i>φτηνό</i>.<br />Το θέλω.<br />",
        "I am\nI was\nO no\n",
        "Καλημέρα",
        "Η Μαρία\tήρθε χθες.",
        "12:30 13:45\n",
        "#Αθήνα #ΕΛΛΑΔΑ\n",
        "TCP/IP\n",
        "ΝΙΚΟΣ: Γεια.\nΑΝΝΑ: Γεια σου.\n",
    ],
)
def test_prose_stays_prose(text):
    assert inspect(text, "a.txt").format == "text"


@pytest.mark.slow
def test_a_damaged_file_is_read_or_refused_but_never_crashes_the_reader():
    rng = random.Random(0)
    samples = [spelled(text) for text, _ in (*ENTITY_FILES, *TAGGED_FILES)] + [TREEBANK]
    pieces = [*'\t\n ,"[]{}:|/#<>_-0', "null", "[]", "{}", '""', "1", "true", "\\", "😀", "\n\n"]
    for _ in range(1_500):
        text = rng.choice(samples)
        for _ in range(rng.randint(1, 3)):
            cuts = [found.start() for found in re.finditer(r"\b|\W|$", text)]
            first = rng.randrange(len(cuts))
            end = cuts[min(first + rng.randint(0, 5), len(cuts) - 1)]
            text = text[: cuts[first]] + rng.choice(["", *pieces]) + text[end:]
        options = {"format": rng.choice([None] * 20 + list(formats.FORMATS))}
        options |= {"labels": rng.random() < 0.8, "skip_bad": rng.random() < 0.3}
        with contextlib.suppress(InvalidInputError):
            found = read(text, rng.choice(["a.txt", "a.csv"]), options=options)
            written = "".join(formats.conllu.write(found, Settings()))
            assert [len(s.forms) for s in read(written, task="upos")] == [
                len(s.forms) for s in found
            ]


@pytest.mark.parametrize("word", ["review", "Text", "πρόταση"])
@pytest.mark.parametrize("place", [0, 3])
@pytest.mark.parametrize("tag", ["NOUN", "NN", "O", "_"])
@pytest.mark.parametrize(("separator", "name"), [("\t", "a.tsv"), ("\t", "a.txt"), (",", "a.csv")])
def test_a_word_that_could_name_a_column_of_texts_stays_a_word(word, place, tag, separator, name):
    sentences = [["We", "read", "the", "paper"], ["Dogs", "bark"], ["Cats", "sleep", "well"]]
    sentences[0][place] = word
    text = "\n".join("".join(f"{form}{separator}{tag}\n" for form in s) for s in sentences)
    read_back = formats.read(text.encode(), name, Settings())
    assert [list(sentence.forms) for sentence in read_back] == sentences
