from itertools import chain

import pytest
from hypothesis import given
from hypothesis import strategies as st

from geiton.document import Sentence
from geiton.formats.offsets import Offsets
from geiton.labels import Label
from geiton.settings import Settings
from geiton.text.tokenizer import Tokenizer
from geiton_server.corpus.changes import Change, Declare
from geiton_server.corpus.ledger import Ledger
from geiton_server.corpus.tagsets import AllowedTags
from geiton_service.integrations.spans import AlignedWords, Mark, word_spans
from geiton_service.integrations.tagsets import TagParts
from tests.service.integrations.helpers import ENTITY_TEXT, TEXT, span_of


def tagset(task, *tags):
    ledger = Ledger(settings=Settings(task=task))
    ledger.apply(Change(steps=(Declare(task, tags),), source="edit"))
    return TagParts(AllowedTags(ledger))


MORPHOLOGY = tagset("morphology", "ADP", "NOUN|Case=Nom|Number=Sing", "DET|Case=Acc|Number=Plur")
ENTITIES = tagset("entities", "B-PER", "B-LOC")
GREEK = Tokenizer.default("el")


def place(text, tags, *marks, complete=True):
    marked = [Mark(*span_of(text, part), tags.read(value)) for part, value in marks]
    placed = AlignedWords(text, GREEK.split(text)).place(marked, tags, "here", complete=complete)
    pairs = (zip(s.forms, s.labels(tags.layer), strict=True) for s in placed.sentences)
    found = {form: tag for form, tag in chain.from_iterable(pairs) if tag}
    return found, [span.reason for span in placed.unplaced]


@pytest.mark.parametrize(
    ("token", "forms", "spans"),
    [
        ("στην", ("σ", "την"), [(0, 1), (1, 4)]),
        ("dámelo", ("da", "me", "lo"), [(0, 2), (2, 4), (4, 6)]),
        ("du", ("de", "le"), [(0, 1), (1, 2)]),
        ("à", ("a", "a"), [(0, 1), (0, 1)]),
    ],
)
def test_each_word_of_a_multiword_token_gets_letters_of_its_own(token, forms, spans):
    sentence = Sentence(forms, (None,) * len(forms), token, ((0, len(token)),) * len(forms))
    assert list(word_spans(sentence)) == spans


def test_words_that_share_one_letter_are_told_apart_by_their_place():
    words = AlignedWords("à", [Sentence(("a", "a"), (None, None), "à", ((0, 1), (0, 1)))])
    second = Mark(0, 1, MORPHOLOGY.read("DET"), place=1)
    assert words.place([second], MORPHOLOGY, "").sentences[0].labels("morphology") == (
        None,
        "DET|*",
    )
    unsure = words.place([second._replace(place=None)], MORPHOLOGY, "")
    assert (unsure.sentences[0].labels("morphology"), len(unsure.unplaced)) == ((None, None), 1)


def test_spaces_around_a_word_do_not_count():
    assert place(TEXT, MORPHOLOGY, (" γάτα ", "NOUN")) == ({"γάτα": "NOUN|*"}, [])


@pytest.mark.parametrize(
    ("part", "reason"),
    [
        ("γάτ", "inside a word: 'γάτα' at 15..19"),
        ("στην", "several words, 'σ' at 29..30, 'την' at 30..33"),
        ("\r\n", "covers no word"),
        ("Καλημέρα.\r\nΗ", "across the end of a sentence"),
    ],
)
def test_a_span_that_is_no_word_is_reported_and_the_rest_is_kept(part, reason):
    found, (said,) = place(TEXT, MORPHOLOGY, (part, "ADP"), ("αυλή", "NOUN"))
    assert found == {"αυλή": "NOUN|*"}
    assert reason in said


@pytest.mark.parametrize(
    ("value", "tag", "is_reported"),
    [
        ("NOUN", "NOUN|*", False),
        ("Case=Nom", "_|Case=Nom|*", False),
        ("NOUN|Number=Sing|Case=Nom", "NOUN|Case=Nom|Number=Sing", False),
        ("NOUN|Case=Nom", "NOUN|Case=Nom|*", False),
        ("NOUN|Case=Acc|Number=Plur", "NOUN|Case=Acc|Number=Plur", False),
        ("NOUN|Case=Dat|Number=Sing", "NOUN|Number=Sing|*", True),
        ("NUON", None, True),
        ("", None, True),
    ],
)
def test_a_label_gives_as_much_as_the_tag_set_knows(value, tag, is_reported):
    found, reasons = place(TEXT, MORPHOLOGY, ("γάτα", value))
    assert (found.get("γάτα"), bool(reasons)) == (tag, is_reported)


def test_two_labels_on_one_word_combine_unless_they_disagree():
    both = place(TEXT, MORPHOLOGY, ("γάτα", "NOUN"), ("γάτα", "Case=Nom"))
    assert both == ({"γάτα": "NOUN|Case=Nom|*"}, [])
    found, (reason,) = place(TEXT, MORPHOLOGY, ("γάτα", "NOUN"), ("γάτα", "DET"))
    assert (found, "both NOUN|* and DET|*" in reason) == ({}, True)


def test_words_under_a_refused_entity_are_unknown_and_unmarked_ones_are_outside():
    marks = ("Μαρία Νικολάου", "PER"), ("Αθήνα.\r\nΗ", "LOC"), ("Άννα", "ANIMAL")
    found, reasons = place(ENTITY_TEXT, ENTITIES, *marks)
    assert (found["Μαρία"], found["Νικολάου"], found["είδε"]) == ("B-PER", "I-PER", "O")
    assert (found.keys() & {"Αθήνα", "Άννα"}, len(reasons)) == (set(), 2)


def test_an_entity_that_cuts_a_word_is_widened_and_counted():
    words = AlignedWords(ENTITY_TEXT, GREEK.split(ENTITY_TEXT))
    marks = [Mark(*span_of(ENTITY_TEXT, part), Label("LOC", ())) for part in ("Αθήν", "Πάτρα")]
    placed = words.place(marks, ENTITIES, "here")
    pairs = (zip(s.forms, s.labels("entities"), strict=True) for s in placed.sentences)
    assert {form: tag for form, tag in chain(*pairs) if tag} == {"Αθήνα": "B-LOC", "Πάτρα": "B-LOC"}
    assert (placed.widened, placed.unplaced) == (1, [])


def test_of_nested_entities_the_outer_one_is_kept():
    marks = ("Νικολάου", "LOC"), ("Μαρία Νικολάου", "PER")
    found, (reason,) = place(ENTITY_TEXT, ENTITIES, *marks, complete=False)
    assert found == {"Μαρία": "B-PER", "Νικολάου": "I-PER"}
    assert "overlaps" in reason


texts = st.lists(
    st.sampled_from(["στην", "Η", "γάτα", "😀", ".", " ", " ", "\r\n", "ω\u0301"])
).map("".join)


@given(texts, st.data())
def test_tags_come_back_from_their_regions_unchanged(text, data):
    words = AlignedWords(text, GREEK.split(text))
    choices = st.sampled_from([None, "NOUN|*", "DET|Case=Acc|Number=Plur"])
    tags = [data.draw(choices) for _ in words.spans]
    regions = words.regions(tags, MORPHOLOGY)
    placed = words.place(
        [Mark(a, b, MORPHOLOGY.parts(t)) for a, b, t, _ in regions], MORPHOLOGY, ""
    )
    assert ([tag for s in placed.sentences for tag in s.labels("morphology")], placed.unplaced) == (
        tags,
        [],
    )


@given(texts, st.lists(st.tuples(st.integers(-2, 30), st.integers(-2, 30)), unique=True))
def test_each_marked_entity_is_either_taken_or_reported(text, spans):
    words = AlignedWords(text, GREEK.split(text))
    marks = {words.touching(*span) or span: Mark(*span, Label("LOC", ())) for span in spans}
    placed = words.place(marks.values(), ENTITIES, "", complete=True)
    taken = sum(sentence.labels("entities").count("B-LOC") for sentence in placed.sentences)
    assert taken + len(placed.unplaced) == len(marks)


@given(st.text("α😀\r\n\u0301"))
def test_offsets_agree_with_the_utf_16_codec(text):
    offsets = Offsets(text, "utf-16")
    theirs = [len(text[:end].encode("utf-16-le")) // 2 for end in range(len(text) + 1)]
    assert [offsets.to_tool(end) for end in range(len(text) + 1)] == theirs
    for offset in range(-1, theirs[-1] + 2):
        assert offsets.from_tool(offset) == (theirs.index(offset) if offset in theirs else None)


def test_a_grapheme_may_be_several_code_points():
    offsets = Offsets("👩‍🔬 εδω\u0301\r\nναι", "graphemes")
    assert (offsets.from_tool(2), offsets.from_tool(6), offsets.to_tool(13)) == (4, 10, 9)
