"""Raw text and word lists tell a tagger about words that have no label."""

import random

import pytest

from geiton import Lexicon, Sentence, Settings, Source, Tagger, evaluate, modelfile, training
from geiton import training as raw_text
from geiton.engines.learned import features as contexts
from geiton.engines.learned.features import ContextVectors

rng = random.Random(0)
STEMS = sorted({"".join(rng.choices("bdfgklmnprst", k=6)) for _ in range(400)})
rng.shuffle(STEMS)
KINDS = {stem: ("NOUN", "VERB")[number % 2] for number, stem in enumerate(STEMS)}
"""Nothing in a stem's spelling, or in its labelled sentence, tells its kind."""
LABELLED = [Sentence.of([f"{stem}a", "."], [kind, "PUNCT"]) for stem, kind in KINDS.items()]
TRAIN, TEST = LABELLED[:200], LABELLED[200:]
TEXT = [
    Sentence.of([rng.choice("xyz"), {"NOUN": "the", "VERB": "they"}[kind], f"{stem}a", str(n), "."])
    for stem, kind in KINDS.items()
    for n in range(3)
]
FORMS = [stem + e for stem, kind in KINDS.items() for e in {"NOUN": "aou", "VERB": "aei"}[kind]]


def fit(sentences, **more):
    return Tagger.fit(sentences, Settings(), quick=True, **more)


@pytest.fixture(scope="module")
def well_read():
    return fit(TRAIN + TEXT)


def test_without_either_new_words_are_a_toss_up():
    assert evaluate(fit(TRAIN), TEST).unknown.accuracy < 0.7


def test_raw_text_tells_new_words_apart(well_read):
    assert evaluate(well_read, TEST).unknown.accuracy > 0.9
    assert well_read.examples == 2 * len(TRAIN)


def test_a_word_list_tells_new_words_apart():
    tagger = fit(TRAIN, lexicon=Lexicon.of(FORMS, "forms.txt"))
    assert evaluate(tagger, TEST).unknown.accuracy > 0.9
    assert tagger.sources == (Source("forms.txt", "lexicon", len(FORMS)),)


def test_the_model_file_needs_neither_and_tags_alike_in_any_batch(well_read):
    loaded, words = Tagger.from_bytes(well_read.to_bytes()), [s.forms for s in TEST]
    assert [loaded.tag([forms])[0][0].tag for forms in words] == [
        first.tag for first, _ in well_read.tag(words)
    ]
    assert TEST[0].forms[0] in loaded.lexicon


def test_what_a_base_has_read_carries_over(well_read):
    assert evaluate(fit(TRAIN[:10], base=[well_read]), TEST).unknown.accuracy > 0.9


def test_a_file_that_has_lost_its_word_list_is_refused(well_read, monkeypatch):
    pack = modelfile.pack
    monkeypatch.setattr(
        modelfile,
        "pack",
        lambda parts: pack({k: v for k, v in parts.items() if "lexicon" not in k}),
    )
    with pytest.raises(modelfile.DamagedModelError, match="header is missing"):
        Tagger.from_bytes(well_read.to_bytes())


def test_only_so_much_text_is_read_and_only_so_many_forms_are_kept(monkeypatch):
    monkeypatch.setattr(raw_text, "MOST_WORDS", 5_500)
    monkeypatch.setattr(contexts, "MAX_FORMS", 8)
    text = training.raw_text_of(TEXT, Settings(), lambda token: (token,), quick=False)
    assert sum(map(len, text)) == 5_500
    known = ContextVectors.fit(text)(["the", TEST[0].forms[0]]).any(axis=1)
    assert known.tolist() == [True, False]


def test_a_second_text_adds_forms_and_leaves_the_rest_as_they_were():
    first = ContextVectors.fit([s.forms for s in TEXT[:600]])
    both = ContextVectors.fit([s.forms for s in TEXT[600:]], first)
    old, new = [TRAIN[0].forms[0]], [TEST[-1].forms[0]]
    assert (both(old) == first(old)).all()
    assert (first(new).any(), both(new).any()) == (False, True)


def test_tokens_are_split_as_the_corpus_splits_them():
    pool = [Sentence.of(["Πάω", "στο", "σπίτι"]), Sentence.of(["Πάω", "σ", "το", "σπίτι"])]
    split = training.as_the_corpus_splits(pool, lambda t: ("σ", "το") if t == "στο" else (t,))
    assert split == [pool[1].forms]
