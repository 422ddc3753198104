"""Dev and test sentences are never learned, and a tagger knows which sentences it has seen."""

import pytest
from msgspec import structs

from geiton import Sentence, Tagger, evaluate, teaching
from geiton.active.self_training import self_teacher
from geiton.active.simulation import simulate
from geiton.errors import InvalidInputError
from geiton.lab.comparison import compare
from geiton.text.spelling import without_accents
from tests.core.tagger.conftest import GREEK, labelled, words_of

CLASSIC = structs.replace(GREEK, engine="classic")


def respelled(sentence):
    """Give a copy in capitals, with no accents and one more stop."""
    forms = [without_accents(form).upper() for form in sentence.forms]
    return Sentence.of([*forms, "."], [*sentence.tags, "PUNCT"], [*sentence.lemmas, "."])


def reloaded(tagger):
    return Tagger.from_bytes(tagger.to_bytes())


def shown(tagger, sentences):
    tagged = tagger.tag(words_of(sentences), neighbors=32)
    return {n.words for words in tagged for word in words for n in word.neighbors}


@pytest.fixture(scope="module")
def own(seen):
    return seen[12:24]


@pytest.fixture(scope="module")
def test(seen):
    """A third of what `tiny` has learned."""
    return seen[:4]


@pytest.mark.parametrize("role", ["dev", "test"])
def test_a_labelled_or_raw_copy_in_any_spelling_changes_nothing(role, own, test):
    copies = [*test[:2], *map(respelled, test), *(sentence.unlabelled() for sentence in test)]
    clean, given = (
        Tagger.fit(sentences, GREEK, base=[base], quick=True, **{role: test})
        for sentences, base in ((own[:6], own[6:]), (own[:6] + copies, own[6:] + copies))
    )
    assert given.to_bytes() == clean.to_bytes()
    assert not any(given.seen(test))


def test_a_copy_whose_tokens_have_other_words_is_known_by_its_text(own):
    spans = (0, 4), (5, 7), (5, 7), (8, 12)
    split = Sentence(
        ("Prix", "de", "le", "pain"), ["NOUN", "ADP", "DET", "NOUN"], "Prix du pain", spans
    )
    whole = labelled("Prix/NOUN du/ADP pain/NOUN")
    for first, second in ((split, whole), (whole, split)):
        assert not Tagger.fit([*own, first], CLASSIC, test=[second], quick=True).holds([first])[0]


@pytest.mark.parametrize("route", ["base", "base of a base", "keep"])
def test_a_tagger_loses_them_from_its_memory_but_its_encoder_has_seen_them(route, tiny, own, test):
    if route == "keep":
        tagger = Tagger.fit(own, GREEK, keep=tiny, test=test, quick=True)
    else:
        base = tiny if route == "base" else Tagger.fit([], GREEK, base=[tiny], quick=True)
        tagger = Tagger.fit([], GREEK, base=[reloaded(base)], test=test, quick=True)
    rest = tiny.examples - sum(sentence.labelled for sentence in test)
    for version in (tagger, reloaded(tagger)):
        assert {name: own.examples for name, own in version.predictors.items()} == {
            "morphology": rest,
            "lemmas": rest,
        }
        assert shown(version, test).isdisjoint(words_of(test))
        assert version.seen([*test, *own]) == [True] * len(test) + [False] * len(own)


def test_an_engine_with_no_encoder_has_not_seen_what_its_base_lost(tiny, own, test):
    assert not any(Tagger.fit(own, CLASSIC, base=[tiny], test=test, quick=True).seen(test))


def test_a_base_that_has_nothing_else_is_passed_over(tiny, own, seen):
    for base in (tiny, seen[:12]):
        tagger = Tagger.fit(own, GREEK, base=[base], test=seen[:12], quick=True)
        assert (tagger.base_examples, any(tagger.seen(seen[:12]))) == (0, False)


def test_a_corpus_that_has_nothing_else_is_refused(own):
    with pytest.raises(InvalidInputError, match="also a dev or test sentence"):
        Tagger.fit(own, GREEK, dev=own)


@pytest.mark.parametrize("route", ["start", "teacher", "self-teacher", "teach"])
def test_what_a_start_or_a_teacher_saw_counts_as_seen(route, tiny, own, test, unseen):
    partly = own[0].with_tags([None, *own[0].tags[1:]])
    sentences = [partly, *own[1:], *(each.unlabelled() for each in (*test, *unseen[:4]))]
    if route == "teach":
        tagger = teaching.teach(sentences, GREEK, teacher=tiny, test=test)
    else:
        given = (
            {"teacher": self_teacher(tiny, sentences)} if route == "self-teacher" else {route: tiny}
        )
        tagger = Tagger.fit(sentences, GREEK, test=test, quick=True, **given)
    assert reloaded(tagger).seen([*test, *unseen[:4]]) == [True] * 4 + [False] * 4
    assert not any(tagger.holds(test))


def test_a_teacher_is_not_asked_about_them(tiny, own, test, unseen):
    raw = [each.unlabelled() for each in (*map(respelled, test), unseen[0])]
    parts = teaching.Distillation(own + raw, GREEK, test=test).parts(tiny, "tiny", 1000)
    assert list(parts.values()) == [(unseen[0].forms,)]


def test_held_out_accuracy_is_never_of_sentences_that_the_encoder_has_seen(tiny, seen, own, test):
    dev = Tagger.fit(own, GREEK, start=tiny, dev=[*test, *seen[30:34]], quick=True)
    assert dev.held_out_accuracy == evaluate(dev, seen[30:34]).accuracy
    assert Tagger.fit(seen[:40], CLASSIC).held_out_accuracy is not None
    assert Tagger.fit(seen[:40], CLASSIC, base=[seen[:40]]).held_out_accuracy is None


def test_each_layer_says_what_it_has_seen(own, unseen):
    names = Sentence.of(["Η", "Άννα"], entities=["O", "B-PER"])
    lemma = Sentence.of(["Οι", "γάτες"], lemmas=[None, "γάτα"])
    tagger = Tagger.fit([*own, names, lemma], GREEK, quick=True).amend([unseen[0]])
    asked = [own[0], names, lemma, unseen[0], unseen[1]]
    for version in (tagger, reloaded(tagger)):
        assert version.seen(words_of(asked)) == [True, True, True, True, False]
        assert version.seen(asked, "morphology") == [True, False, False, True, False]
        assert version.seen(asked, "entities") == [False, True, False, False, False]
        assert version.seen(asked, "lemmas") == [True, False, True, True, False]


def test_a_report_counts_the_seen_sentences_and_scores_the_others(tiny, test, unseen):
    fair, mixed = evaluate(tiny, unseen), evaluate(tiny, [*test, *unseen])
    assert (fair.seen, fair.unseen) == (0, None)
    assert (mixed.seen, mixed.layers["lemmas"].seen) == (4, 4)
    assert mixed.unseen == fair
    assert mixed.layers["lemmas"].unseen == fair.layers["lemmas"]
    assert mixed.accuracy > fair.accuracy
    alone = evaluate(tiny, test)
    assert (alone.seen, alone.sentences, alone.unseen) == (4, 4, None)


def test_a_simulation_and_a_comparison_leave_copies_of_the_test_set_out(own, test):
    mixed = [*own, *map(respelled, test)]
    clean, given = (
        simulate(pool, test, CLASSIC, strategy="random", budgets=[500], base=[pool], quick=True)
        for pool in (own, mixed)
    )
    assert given == clean
    found = compare(mixed, test, GREEK, methods=["most-frequent"], sizes=[])
    assert found.training_words == sum(sentence.labelled for sentence in own)
