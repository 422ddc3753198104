import pytest

from benchmarks.audit import swap_labels
from geiton import labels
from geiton.active.audit import audit
from geiton.corpus import Sentence
from geiton.errors import InvalidInputError
from geiton.formats import read_file
from tests import needs
from tests.core.active.conftest import CLASSIC, GREEK

SLIPS = {
    ("Η Άννα διαβάζει ένα ενδιαφέρον βιβλίο.", 0): ("Case=Nom", "Case=Acc"),
    ("Κλείσε την πόρτα, σε παρακαλώ.", 1): ("Gender=Fem", "Gender=Masc"),
    ("Ο ήλιος λάμπει και η θάλασσα είναι ήρεμη.", 3): ("CCONJ", "ADP"),
}


def relabel(sentence, index, tag):
    return sentence.with_tags([*sentence.tags[:index], tag, *sentence.tags[index + 1 :]])


@pytest.fixture(scope="module")
def spoiled(gold):
    sentences, places = list(gold), []
    for (text, index), change in SLIPS.items():
        number = [sentence.text for sentence in gold].index(text)
        sentences[number] = relabel(gold[number], index, gold[number].tags[index].replace(*change))
        places.append((number, index))
    return sentences, places


@pytest.fixture(scope="module", params=[GREEK, CLASSIC], ids=["learned", "classic"])
def suspects(request, spoiled):
    return audit(spoiled[0], request.param)


def test_slips_are_listed_early_with_the_right_suggestion(suspects, spoiled, gold):
    # In so small a corpus, rare but right uses are as suspect as slips.
    tenth = sum(sentence.labelled for sentence in gold) // 10
    top = {(suspect.sentence, suspect.word): suspect for suspect in suspects[:tenth]}
    found = top.keys() & spoiled[1]
    assert len(found) >= len(SLIPS) - 1
    for sentence, index in found:
        assert top[sentence, index].suggestion == gold[sentence].tags[index]
        assert top[sentence, index].neighbors[0].tag == gold[sentence].tags[index]


def test_in_a_treebank_the_first_suspects_are_mostly_slips():
    sentences = read_file(needs.corpus_file("UD_Greek-GDT/el_gdt-ud-dev.conllu"), GREEK)
    spoiled, swapped = swap_labels(sentences, 0, "plausible")
    first = audit(spoiled, GREEK, limit=100)
    assert sum((suspect.sentence, suspect.word) in swapped for suspect in first) >= 60


def test_suspects_are_ranked_and_backed_by_other_sentences(suspects, spoiled):
    scores = [suspect.score for suspect in suspects]
    assert scores == sorted(scores, reverse=True)
    assert 0 < scores[-1] < scores[0] <= 1
    for suspect in suspects:
        sentence = spoiled[0][suspect.sentence]
        assert suspect.tag == sentence.tags[suspect.word] != suspect.suggestion
        assert suspect.reason.startswith(f"“{sentence.forms[suspect.word]}” is labelled")
        assert all(n.tag != suspect.tag and n.words != sentence.forms for n in suspect.neighbors)


def test_a_confirmed_label_is_not_raised_again(spoiled):
    first, *rest = audit(spoiled[0], CLASSIC, limit=4)
    assert audit(spoiled[0], CLASSIC, limit=3, confirmed={first.sentence: [first.word]}) == rest


def test_the_odd_one_out_in_a_repeated_phrase_is_flagged():
    tags = ["VERB", "ADP", "DET", "NOUN", "PUNCT"]
    sentences = [
        Sentence.of([verb, "από", "το", "σπίτι", "."], tags) for verb in ("Ήρθε", "Φεύγω", "Περνά")
    ]
    sentences[1] = relabel(sentences[1], 3, "ADJ")
    suspect = audit(sentences, CLASSIC)[0]
    assert (suspect.sentence, suspect.word, suspect.suggestion) == (1, 3, "NOUN")
    assert "“από το σπίτι .”, it is NOUN 2 times" in suspect.reason
    assert [neighbor.words[0] for neighbor in suspect.neighbors] == ["Ήρθε", "Περνά"]


def test_two_copies_of_a_sentence_that_disagree_are_both_flagged():
    copies = [Sentence.of(["το", "είδα"], [tag, "VERB"]) for tag in ("DET", "PRON")]
    found = {(s.sentence, s.word, s.suggestion) for s in audit(copies, CLASSIC)}
    assert found == {(0, 0, "PRON"), (1, 0, "DET")}


def test_a_partial_label_is_judged_by_what_it_says(gold):
    sentences = list(gold)
    sentences[0] = relabel(gold[0], 0, "DET|*")
    sentences[1] = relabel(gold[1], 0, "VERB|*")
    found = {(s.sentence, s.word): s for s in audit(sentences, CLASSIC)}
    assert (0, 0) not in found
    assert labels.parse(found[1, 0].suggestion).head == "DET"


@pytest.mark.parametrize("settings", [GREEK, CLASSIC], ids=["learned", "classic"])
@pytest.mark.parametrize(
    "tags",
    [
        [],
        [[None, None]],
        [["X", "X"], ["X", "X"]],
        [["DET", "NOUN"]],
        [["DET", None], ["DET|*", None]],
    ],
)
def test_with_nothing_to_compare_nothing_is_doubted(tags, settings):
    forms = [["η", "γάτα"], ["ο", "σκύλος"]]
    assert audit([Sentence.of(*pair) for pair in zip(forms, tags, strict=False)], settings) == []


def test_a_tag_seen_once_and_unlabelled_words_are_no_trouble(corpus):
    sentences = [relabel(corpus[0], 0, "ΜΟΝΑΔΙΚΟ"), *corpus[1:], Sentence.of([])]
    found = audit(sentences, CLASSIC)
    assert "ΜΟΝΑΔΙΚΟ" in [suspect.tag for suspect in found]
    assert all(suspect.sentence < 60 for suspect in found)


def test_a_negative_limit_is_refused(gold):
    with pytest.raises(InvalidInputError, match="limit is -1"):
        audit(gold, GREEK, limit=-1)
