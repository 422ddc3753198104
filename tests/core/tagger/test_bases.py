"""A base helps from the start, and the user's labels and conventions win."""

import pytest

from geiton import Base, Sentence, Settings, Source, Tagger, evaluate, read_base
from geiton.errors import InvalidInputError, NotFoundError
from tests.core.tagger.conftest import GREEK, labelled, tags_of, words_of
from tests.fixtures import as_conllu

CLASSIC = Settings(language="el", engine="classic")
MINE = "PART|Mine=Yes"


def in_my_convention(sentences):
    """Tag `και` in a way that no base does."""
    return [
        s.with_tags(MINE if form == "και" else t for form, t in zip(s.forms, s.tags, strict=True))
        for s in sentences
    ]


def tags_given_to(form, tagger, sentences):
    tagged = tagger.tag(words_of(sentences))
    return [word.tag for words in tagged for word in words if word.form == form]


@pytest.fixture(scope="module")
def based(greek):
    return Tagger.fit([], GREEK, base=[Base("demo", greek, licence="CC0")])


@pytest.fixture(scope="module")
def with_kai(seen):
    """Half are the user's, and half are for testing. A word is added, so the base has neither."""
    chosen = [s for s in seen if "και" in s.forms][:16]
    return [Sentence.of([*s.forms, "."], [*s.tags, "PUNCT"]) for s in chosen]


@pytest.fixture(scope="module")
def tuned(based, with_kai):
    return Tagger.fit(in_my_convention(with_kai[:8]), GREEK, base=[based], quick=True)


def test_a_model_with_no_labels_tags_as_its_base_does(based, greek, unseen):
    assert (based.examples, based.base_examples) == (0, greek.examples)
    assert based.held_out_accuracy is None
    assert evaluate(based, unseen).accuracy == pytest.approx(evaluate(greek, unseen).accuracy)
    assert based.sources == (Source("demo", "base", greek.examples, "CC0"),)


def test_neighbours_say_where_they_come_from(tuned, with_kai):
    words = tuned.tag(words_of(with_kai[8:]), neighbors=32)
    found = [n for sentence in words for word in sentence for n in word.neighbors]
    assert {n.source for n in found} == {None, "demo"}
    assert {n.source for n in found if n.tag == MINE} == {None}


def test_a_few_labels_keep_what_the_base_knew(tuned, with_kai, unseen):
    alone = Tagger.fit(with_kai[:8], GREEK, quick=True)
    assert tuned.examples == alone.examples
    assert evaluate(tuned, unseen).upos > evaluate(alone, unseen).upos + 0.15


def test_the_users_convention_wins_after_a_fit(tuned, with_kai):
    assert set(tags_given_to("και", tuned, with_kai[8:])) == {MINE}


def test_the_users_convention_wins_before_a_refit(based, with_kai):
    amended = based.amend(in_my_convention(with_kai[:8]))
    assert set(tags_given_to("και", amended, with_kai[8:])) == {MINE}
    assert amended.examples == sum(s.labelled for s in with_kai[:8])


def test_the_users_convention_wins_in_the_classic_engine(seen, with_kai):
    tagger = Tagger.fit(in_my_convention(with_kai[:3]), CLASSIC, base=[seen], quick=True)
    assert set(tags_given_to("και", tagger, with_kai[8:])) == {MINE}


def test_a_bases_label_neither_decides_nor_is_amended_away(based, seen):
    assert {w.decided_by for w in based.tag([seen[0].forms])[0]} == {None}
    undone = based.amend([seen[0]]).amend([seen[0].unlabelled()])
    assert (undone.examples, undone.base_examples) == (0, based.base_examples)


def test_a_model_file_keeps_its_bases(tuned, unseen):
    loaded = Tagger.from_bytes(tuned.to_bytes())
    assert loaded.tag(words_of(unseen), neighbors=3) == tuned.tag(words_of(unseen), neighbors=3)
    assert (loaded.sources, loaded.examples) == (tuned.sources, tuned.examples)


def test_a_base_brings_its_amendments_and_its_own_bases(tuned):
    amended = tuned.amend([labelled("Ζήτω/INTJ|Cheer=Yes !/PUNCT")])
    tagger = Tagger.fit([], GREEK, base=[Base("mine", amended)], quick=True)
    assert tagger.base_examples == amended.examples + amended.base_examples
    assert [source.name for source in tagger.sources] == ["mine", "demo"]
    assert "INTJ|Cheer=Yes" in tagger.tags


@pytest.mark.parametrize("settings", [GREEK, CLASSIC], ids=["learned", "classic"])
def test_without_labels_the_first_base_sets_the_conventions(settings, with_kai):
    bases = [in_my_convention(with_kai[:4]), with_kai[4:12]]
    tagger = Tagger.fit([], settings, base=bases, quick=True)
    assert set(tags_given_to("και", tagger, with_kai[12:])) == {MINE}
    assert [source.name for source in tagger.sources] == ["base", "base-2"]


def test_a_model_of_another_engine_lends_its_sentences(tiny):
    tagger = Tagger.fit([], CLASSIC, base=[tiny], quick=True)
    assert (tagger.settings.engine, tagger.base_examples) == ("classic", tiny.examples)
    assert tags_of(tagger, ".") == ["PUNCT"]


def test_a_fit_goes_on_from_a_start_without_its_sentences(greek, seen, unseen):
    few = seen[:60:4]
    continued = Tagger.fit(few, GREEK, start=greek, quick=True)
    assert (continued.examples, continued.base_examples) == (sum(s.labelled for s in few), 0)
    fresh = Tagger.fit(few, GREEK, quick=True)
    assert evaluate(continued, unseen).upos > evaluate(fresh, unseen).upos + 0.05


def test_a_base_that_cannot_help_is_refused(tiny, seen):
    entities = [labelled("Η/O Άννα/B-PER")]
    with pytest.raises(InvalidInputError, match="base has lemmas, morphology, and so no labelled"):
        Tagger.fit(entities, Settings(task="entities", layers=("entities",)), base=[tiny])
    with pytest.raises(InvalidInputError, match="base has entities, and so no labelled"):
        Tagger.fit(seen[:2], Settings(layers=("morphology",)), base=[entities])
    with pytest.raises(InvalidInputError, match="The base base has no labels"):
        Tagger.fit(seen[:2], GREEK, base=[[seen[3].unlabelled()]])
    with pytest.raises(InvalidInputError, match="read_base"):
        Tagger.fit(seen[:2], GREEK, base=["el.geiton"])


def test_a_base_is_read_from_a_model_file_or_a_corpus(tiny, seen, tmp_path):
    tiny.save(tmp_path / "small.geiton")
    (tmp_path / "tales.conllu").write_bytes(as_conllu(seen[:3]))
    model, corpus = (read_base(tmp_path / name) for name in ("small.geiton", "tales.conllu"))
    assert (model.name, model.content.examples) == ("small", tiny.examples)
    assert (corpus.name, words_of(corpus.content)) == ("tales", words_of(seen[:3]))
    with pytest.raises(NotFoundError, match="There is no base"):
        read_base(tmp_path / "missing.conllu")
