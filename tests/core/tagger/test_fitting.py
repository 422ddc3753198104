import random
from itertools import product

import pytest
from msgspec import structs

from geiton import Sentence, Settings, Tagger, evaluate, read_settings
from geiton.errors import InvalidInputError
from geiton.labels import parse
from geiton.memory import records_of
from geiton.training import hold_out
from tests.core.tagger.conftest import GREEK, labelled, tags_of


def heads_only(sentence):
    return sentence.with_tags(f"{parse(tag).head}|*" for tag in sentence.tags)


def test_the_same_data_and_seed_give_the_same_bytes(tiny, seen):
    assert Tagger.fit(seen[:12], GREEK, quick=True).to_bytes() == tiny.to_bytes()
    other = Tagger.fit(seen[:12], structs.replace(GREEK, seed=1), quick=True)
    assert other.tag([["ξυλάρμενα"]]) != tiny.tag([["ξυλάρμενα"]])


def test_held_out_sentences_are_learned_in_the_end(greek, seen):
    assert greek.examples == sum(sentence.labelled for sentence in seen)
    assert 0.6 < greek.held_out_accuracy < 0.97


def test_copies_of_a_sentence_are_held_out_together(seen):
    kept, held_out = hold_out(records_of(seen * 2), seed=0)
    assert held_out
    assert not {record.forms for record in kept} & {record.forms for record in held_out}


def test_dev_sentences_are_scored_but_never_learned(seen, unseen, tiny):
    tagger = Tagger.fit(seen[:12], GREEK, dev=unseen, quick=True)
    assert tagger.examples == tiny.examples
    assert tagger.held_out_accuracy == pytest.approx(evaluate(tiny, unseen).accuracy)
    assert evaluate(tagger, unseen).calibration_error < evaluate(tiny, unseen).calibration_error


@pytest.mark.parametrize("sentences", [[], [labelled("Η γάτα")], [Sentence.of([])]])
def test_no_labels_is_an_error(sentences):
    with pytest.raises(InvalidInputError, match="no labelled word"):
        Tagger.fit(sentences)


@pytest.mark.parametrize(
    ("sentence", "message"),
    [
        (Sentence.of(["Η", "γάτα"], ["DET"]), "2 words and 1 tags"),
        (Sentence.of(["Η"], ["_"]), "not a tag"),
        (Sentence.of(["\ud800"], ["X"]), "surrogate"),
    ],
)
def test_a_malformed_sentence_is_refused(sentence, message):
    with pytest.raises(InvalidInputError, match=message):
        Tagger.fit([sentence])


@pytest.mark.parametrize("engine", ["learned", "classic"])
def test_one_labelled_word_is_enough(engine):
    tagger = Tagger.fit([labelled("Η γάτα/NOUN"), labelled("Ο σκύλος")], Settings(engine=engine))
    assert tags_of(tagger, "Ένα πουλί") == ["NOUN", "NOUN"]
    assert tagger.held_out_accuracy is None
    assert tagger.predict([["Ένα", "πουλί"]], vectors=True).vectors.shape[0] == 2


def test_partial_labels_alone_give_what_they_know(seen):
    tagger = Tagger.fit([heads_only(sentence) for sentence in seen[:80]], GREEK, quick=True)
    assert tags_of(tagger, "Η γάτα είναι εδώ .")[:2] == ["DET", "NOUN"]


def test_partial_labels_teach_without_erasing_features(seen, unseen):
    few = Tagger.fit(seen[:30], GREEK, quick=True)
    more = Tagger.fit([*seen[:30], *map(heads_only, seen[30:])], GREEK, quick=True)
    assert evaluate(more, unseen).upos > evaluate(few, unseen).upos + 0.05
    assert evaluate(more, unseen).accuracy > evaluate(few, unseen).accuracy
    assert "NOUN" not in more.tags


def test_a_teacher_trains_the_encoder_but_adds_no_example(greek, seen, unseen):
    corpus = [*seen[:40], *(sentence.unlabelled() for sentence in seen[40:])]
    alone = Tagger.fit(corpus, GREEK, quick=True)
    taught = Tagger.fit(corpus, GREEK, quick=True, teacher=greek)
    assert taught.examples == alone.examples
    assert evaluate(taught, unseen).accuracy > evaluate(alone, unseen).accuracy + 0.03


def test_a_word_list_tells_apart_what_spelling_cannot():
    names = list(map("".join, product("κλμνπ", "αεο", "ρτδ", "ιυω")))
    random.Random(0).shuffle(names)
    towns, new = names[::2], names[120:]
    corpus = [labelled(f"είδα/V {n}/{'TOWN' if n in towns else 'MAN'}") for n in names[:120]]
    tagger = Tagger.fit(corpus, read_settings({"word_lists": {"towns": towns}}))
    assert [n for n in new if tags_of(tagger, f"είδα {n}")[1] == "TOWN"] == new[::2]


def test_progress_rises_to_the_end_and_can_cancel(seen):
    shares = []
    Tagger.fit(seen[:30], GREEK, progress=lambda done, step: shares.append(done))
    assert shares == sorted(shares)
    assert (len(shares) > 5, shares[-1]) == (True, 1)

    def cancel(done, step):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Tagger.fit(seen, GREEK, progress=cancel)
