import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from benchmarks.audit import swap_labels
from geiton import entities, labels
from geiton.active.audit import audit, mended_span
from geiton.document import Sentence
from geiton.errors import InvalidInputError
from geiton.formats import read_file
from geiton.settings import Settings
from tests import needs
from tests.core.active.conftest import CLASSIC, GREEK

pytestmark = pytest.mark.slow

SLIPS = {
    "και": ("CCONJ", "ADP"),
    "την": ("Gender=Fem", "Gender=Masc"),
    "Ο": ("Case=Nom", "Case=Acc"),
    "η": ("Number=Sing", "Number=Plur"),
    "να": ("AUX", "SCONJ"),
    "τις": ("Case=Acc", "Case=Dat"),
    "από": ("ADP", "ADV"),
    "δεν": ("PART", "PRON"),
    "τη": ("Case=Acc", "Case=Gen"),
    "θα": ("AUX", "PART"),
    "σ": ("ADP", "CCONJ"),
    "για": ("ADP", "NOUN"),
}
"""One use of each of these forms, which are common and have one tag each, gets a wrong label."""


def relabel(sentence, index, tag):
    return sentence.with_tags([*sentence.tags[:index], tag, *sentence.tags[index + 1 :]])


@pytest.fixture(scope="module")
def spoiled(gold):
    sentences, places = [s.unlabelled().with_tags(s.tags) for s in gold], []
    for form, change in SLIPS.items():
        uses = [(n, s.forms.index(form)) for n, s in enumerate(gold) if form in s.forms]
        number, index = uses[len(uses) // 2]
        assert change[0] in gold[number].tags[index]
        wrong = gold[number].tags[index].replace(*change)
        sentences[number] = relabel(sentences[number], index, wrong)
        places.append((number, index))
    return sentences, places


@pytest.fixture(scope="module", params=[GREEK, CLASSIC], ids=["learned", "classic"])
def suspects(request, spoiled):
    return audit(spoiled[0], request.param)


def test_slips_are_listed_early_with_the_right_suggestion(suspects, spoiled, gold):
    # In so small a corpus, rare but right uses are as suspect as slips.
    twentieth = sum(sentence.labelled for sentence in gold) // 20
    top = {(suspect.sentence, suspect.word): suspect for suspect in suspects[:twentieth]}
    for sentence, index in spoiled[1]:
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


@pytest.mark.parametrize("settings", [GREEK, CLASSIC], ids=["learned", "classic"])
@pytest.mark.parametrize("ending", [[], ["."]], ids=["a copy", "another sentence"])
def test_the_one_wrong_label_leads_among_many_copies_that_are_right(settings, ending):
    sentences = [
        *[Sentence.of(["η", "γάτα"], ["DET", "NOUN"])] * 20,
        Sentence.of(["η", "γάτα", *ending], ["DET", "VERB", *(["PUNCT"] if ending else [])]),
        Sentence.of(["αχ"], ["INTJ"]),
    ]
    first, *rest = audit(sentences, settings)
    assert (first.sentence, first.word, first.suggestion) == (20, 1, "NOUN")
    assert all(suspect.sentence >= 20 for suspect in rest)


def with_relations(forms, tags, relations):
    arcs = [f"{min(index, 1)}:{relation}" for index, relation in enumerate(relations)]
    return Sentence.of(forms, tags, syntax=arcs)


def test_a_label_that_does_not_suit_its_relation_is_found_where_the_words_cannot_tell():
    uses = [("ADP", "case"), ("ADV", "advmod")] * 150 + [("ADP", "advmod")]
    sentences = [
        with_relations([f"ρ{chr(0x4E00 + number)}", "πριν"], ["VERB", tag], ["root", relation])
        for number, (tag, relation) in enumerate(uses)
    ]
    first, *rest = audit(sentences, CLASSIC)
    assert (first.sentence, first.word, first.suggestion) == (300, 1, "ADV")
    assert all(suspect.score < first.score for suspect in rest)


def lemma_conflicts(*words, **options):
    sentences = [Sentence.of([form], [tag], [lemma]) for form, tag, lemma in words]
    found = audit(sentences, CLASSIC, **options)
    return [(s.sentence, s.lemma, s.lemma_suggestion) for s in found if s.kind == "lemma"]


def test_a_form_with_conflicting_lemmas_is_found_unless_confirmed():
    words = [("γάτες", "NOUN", "γάτα")] * 3 + [("Γάτες", "NOUN", "γάτος")]
    assert lemma_conflicts(*words) == [(3, "γάτος", "γάτα")]
    assert lemma_conflicts(*words, confirmed_lemmas={3: [0]}) == []
    assert lemma_conflicts(*words, lemmas=False) == []
    assert len(lemma_conflicts(("γάτες", None, "γάτα"), ("γάτες", None, "Γάτα"))) == 2


def test_lemmas_may_differ_with_the_part_of_speech_the_capitals_or_the_number():
    assert not lemma_conflicts(
        ("το", "DET", "ο"),
        ("το", "PRON", "εγώ"),
        ("Βουλή", "NOUN", "Βουλή"),
        ("βουλή", "NOUN", "βουλή"),
        ("βουλή", "NOUN", None),
        ("1", "NUM", "1"),
        ("2", "NUM", "2"),
    )


def test_a_wrong_entity_is_one_suspect():
    sentences = [
        Sentence.of([f"ρ{letter}", "στον", "Άγιο", "Νικόλαο"], ["O", "O", "B-LOC", "I-LOC"])
        for letter in "αβγδεζηθικλμ"
    ]
    sentences[4] = sentences[4].with_tags(["O", "O", "B-PER", "I-PER"])
    [suspect] = audit(sentences, Settings(task="entities", engine="classic"))
    assert suspect.sentence == 4
    assert [structs.astuple(word) for word in suspect.span] == [
        (2, "B-PER", "B-LOC"),
        (3, "I-PER", "I-LOC"),
    ]


ENTITY_TAG = st.sampled_from(["O", "B-LOC", "I-LOC", "B-PER", "I-PER"])
SEQUENCE = st.lists(ENTITY_TAG, min_size=7, max_size=7).map(entities.to_iob2)


@given(SEQUENCE, SEQUENCE, st.integers(0, 6), ENTITY_TAG)
def test_a_mended_span_leaves_a_valid_sequence(labelled, predicted, word, suggestion):
    span = {w.word: w.suggestion for w in mended_span(labelled, predicted, word, suggestion)}
    mended = [span.get(index, tag) for index, tag in enumerate(labelled)]
    assert word in span
    assert entities.to_iob2(mended) == mended
