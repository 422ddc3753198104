"""One answer decides its own word. Elsewhere it is weighed against the other examples."""

import pytest
from msgspec import structs

from geiton import Sentence, Tagger
from tests.core.tagger.conftest import GREEK, words_of

SLIPS = {"morphology": "NOUN", "xpos": "NOUN", "entities": "B-PER", "lemmas": "τυρί"}


def answer(sentence, labels=SLIPS, form="και"):
    """Label one word of a sentence that is like this one."""
    forms, at = [*sentence.forms, "Ναι"], sentence.forms.index(form)
    layers = {name: [None] * len(forms) for name in labels}
    for name, label in labels.items():
        layers[name][at] = label
    return Sentence.of(forms, **layers)


def given_to_kai(tagger, sentences):
    """Give each layer's labels and confidences for every `και`."""
    analysis = tagger.analyse([Sentence.of(forms) for forms in words_of(sentences)])
    places = [n for n, form in enumerate(f for s in sentences for f in s.forms) if form == "και"]
    return {
        name: ([found.flat[n] for n in places], found.probabilities[places, 0])
        for name, found in analysis.layers.items()
    }


@pytest.fixture(scope="module")
def corpus(seen):
    def heads(sentence):
        return [tag.split("|")[0] for tag in sentence.tags]

    return [
        s.with_labels("xpos", heads(s)).with_labels(
            "entities", ["B-PER" if head == "PROPN" else "O" for head in heads(s)]
        )
        for s in seen
        if "και" in s.forms
    ]


@pytest.fixture(scope="module", params=["learned", "classic"])
def tagger(request, corpus):
    return Tagger.fit(corpus, structs.replace(GREEK, engine=request.param), quick=True)


@pytest.fixture(scope="module")
def others(corpus):
    """Other sentences, in which `και` is used just as in the answers."""
    return [Sentence.of([*sentence.forms, "Όχι"]) for sentence in corpus[:12]]


@pytest.mark.parametrize("route", ["answer", "refit", "base", "base and labels", "refit on base"])
def test_a_slip_decides_its_own_word_and_no_other(route, tagger, corpus, others, unseen):
    def fit(sentences, base=()):
        return Tagger.fit(sentences, tagger.settings, base=base, quick=True)

    slip = answer(corpus[0])
    after = {
        "answer": lambda: tagger.amend([slip]),
        "refit": lambda: fit([*corpus, slip]),
        "base": lambda: fit([], [tagger]).amend([slip]),
        "base and labels": lambda: fit([s for s in unseen if "και" not in s.forms], [tagger]).amend(
            [slip]
        ),
        "refit on base": lambda: fit([slip], [tagger]),
    }[route]()
    for version in (after, Tagger.from_bytes(after.to_bytes())):
        own, elsewhere = given_to_kai(version, [slip]), given_to_kai(version, others[1:])
        for layer, label in SLIPS.items():
            assert own[layer][0][0] == label
            assert label not in elsewhere[layer][0]
        assert elsewhere["lemmas"][1].min() > 0.85


def test_a_slip_leaves_the_confidence_in_a_common_word(tagger, corpus, others):
    before, after = (
        given_to_kai(t, others[1:]) for t in (tagger, tagger.amend([answer(corpus[0])]))
    )
    loss = before["morphology"][1].mean() - after["morphology"][1].mean()
    assert loss < 1.5 / len(corpus)  # About the slip's share of the form's examples.


def test_a_slip_in_a_rarer_letter_case_does_not_take_that_case_over(tagger):
    slipped = tagger.amend([Sentence.of(["ΚΑΙ", "όμως"], ["CCONJ", None], ["τυρί", None])])
    for version in (slipped, Tagger.fit([], tagger.settings, base=[slipped], quick=True)):
        assert version.lemmatize([["ΚΑΙ", "εσύ"]], [["CCONJ", "PRON"]])[0][0] == "και"


def test_answers_that_agree_win_in_the_end(corpus, others):
    tagger = Tagger.fit(corpus, GREEK, quick=True)
    found = given_to_kai(tagger.amend([answer(each) for each in corpus[-8:]]), others)
    for layer in ("morphology", "entities", "lemmas"):
        assert set(found[layer][0]) == {SLIPS[layer]}


@pytest.mark.parametrize(
    ("examples", "answers", "wins"), [(3, 1, True), (4, 1, False), (50, 2, True)]
)
def test_a_lemma_is_weighed_against_the_examples_of_its_form(examples, answers, wins):
    def said(lemma, times):
        return [Sentence.of(["και", f"{lemma}{n}"], lemmas=[lemma, None]) for n in range(times)]

    old, new = said("και", examples), said("κι", answers)
    for tagger in (Tagger.fit(old).amend(new), Tagger.fit(new, base=[old])):
        [lemma], [confidence] = tagger.lemmatize([["και"]])
        assert lemma == ("κι" if wins else "και")
        assert 0.5 < confidence < 0.6


def test_a_label_that_was_doubted_in_the_fit_counts_once_it_is_repeated(greek, corpus, others):
    first, *more = (answer(each, {"morphology": "NOUN"}) for each in corpus[:4])
    tagger = Tagger.fit([first], GREEK, base=[greek], quick=True)
    again = first.with_labels("morphology", [*first.labels("morphology")[:-1], "INTJ"])
    assert "NOUN" not in given_to_kai(tagger.amend([again]), others[1:])["morphology"][0]
    assert "NOUN" in given_to_kai(tagger.amend(more[:1]), others[2:])["morphology"][0]


def test_one_odd_cut_does_not_overrule_a_bases_tokenizer(greek):
    def cut(*sentences):
        tagger = Tagger.fit(sentences, GREEK, base=[greek], quick=True)
        return " ".join(word.form for word in tagger.annotate("Ξυλόσομπα και νερό στο σπίτι").words)

    def split(text, at):
        return Sentence((text[:at], text[at:]), ["X", "X"], text, ((0, at), (at, len(text))))

    whole = [Sentence.of([form, "δρόμο"], ["ADP", "NOUN"]) for form in ("στο", "στον")]
    assert cut(split("και", 1), whole[0]) == "Ξυλόσομπα και νερό σ το σπίτι"
    assert cut(split("Ξυλόσομπα", 4), *whole) == "Ξυλό σομπα και νερό στο σπίτι"
