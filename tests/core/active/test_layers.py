"""Every stage works on whichever layer it is given, in sentences that have several."""

import pytest
from msgspec import structs

from geiton import entities
from geiton.active.audit import audit
from geiton.active.features import suggest_features
from geiton.active.selection import select
from geiton.active.self_training import self_teacher
from geiton.active.simulation import simulate
from geiton.active.stopping import agreement
from geiton.active.strategies import STRATEGIES
from geiton.errors import InvalidInputError
from geiton.lab.comparison import compare
from geiton.labels import parse
from geiton.settings import Layer, Settings
from geiton.settings.features import Feature
from geiton.tagger import Tagger

pytestmark = pytest.mark.slow

SETTINGS = Settings(language="el", engine="classic", layers=(Layer("role"),))
LAYERS = ["xpos", "entities", "role"]
each_layer = pytest.mark.parametrize("layer", LAYERS)


def with_more_layers(sentence):
    """Add three layers whose tags are like no other layer's. Every noun is an entity."""
    heads = [parse(tag).head for tag in sentence.tags]
    nouns = ["I-THING" if head in ("NOUN", "PROPN") else "O" for head in heads]
    roles = ["content" if head in ("NOUN", "VERB", "ADJ") else "function" for head in heads]
    return (
        sentence.with_labels("xpos", map(str.lower, heads))
        .with_labels("entities", entities.to_iob2(nouns))
        .with_labels("role", roles)
    )


def about(layer):
    return structs.replace(SETTINGS, task=layer)


def tags_in(sentences, layer):
    return {tag for sentence in sentences for tag in sentence.labels(layer)}


def lacking(layer, sentences):
    return [sentence.with_labels(layer, ()) for sentence in sentences]


@pytest.fixture(scope="module")
def gold(gold):
    return list(map(with_more_layers, gold))


@pytest.fixture(scope="module")
def tagger(gold):
    return Tagger.fit(gold[:60], SETTINGS, quick=True)


@each_layer
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_the_pool_is_the_words_that_lack_the_layer(tagger, gold, layer, strategy):
    corpus = [*gold[:60], *lacking(layer, gold[60:120]), *lacking("morphology", gold[120:])]
    settings = tagger.settings.for_layer(layer)
    questions = select(tagger, corpus, count=10, strategy=strategy, settings=settings)
    assert len(questions) == 10
    assert all(60 <= question.sentence < 120 for question in questions)
    whole = [len(q.targets) == len(corpus[q.sentence].forms) for q in questions]
    assert all(whole) == (layer == "entities")


@each_layer
def test_questions_find_the_errors_of_their_layer_and_quote_its_tags(tagger, gold, layer):
    corpus = [*gold[:60], *lacking(layer, gold[60:])]
    predicted = tagger.only(layer).predict(gold).chosen()

    def ask(count, strategy):
        options = {"unit": "word", "strategy": strategy, "settings": about(layer)}
        questions = select(tagger, corpus, count=count, **options)
        places = [(q.sentence, word) for q in questions for word in q.targets]
        wrong = [predicted[s][word] != gold[s].labels(layer)[word] for s, word in places]
        return questions[0].reason, sum(wrong) / len(wrong)

    (reason, chosen), (_, drawn) = ask(40, "margin"), ask(600, "random")
    assert chosen > drawn + 0.15
    assert reason.partition(" could be ")[2].split()[0] in tags_in(gold, layer)


@each_layer
def test_a_tagger_that_lacks_the_layer_is_as_good_as_none(gold, layer):
    tagger = Tagger.fit(lacking(layer, gold[:60]), SETTINGS, quick=True)
    corpus = lacking(layer, gold)
    questions = select(tagger, corpus, count=5, settings=about(layer))
    assert questions == select(None, corpus, count=5, settings=about(layer))
    assert questions[0].reason.count("varie") == 1


def test_a_taggers_main_layer_is_asked_about_in_a_corpus_that_has_only_another(tagger, gold):
    names = [s.unlabelled().view("entities").with_tags(s.labels("entities")) for s in gold[60:]]
    questions = select(tagger, names, count=5)
    assert questions == select(tagger, [s.unlabelled() for s in names], count=5) != []


@each_layer
def test_a_bases_conventions_are_checked_in_any_layer(gold, layer):
    tagger = Tagger.fit([], SETTINGS, base=[gold[:150]], quick=True)
    pool = lacking(layer, gold[150:])
    questions = select(tagger, pool, count=15, unit="word", settings=about(layer))
    assert any("The base's tag for" in question.reason for question in questions)


@pytest.mark.parametrize(
    ("layer", "right", "wrong"),
    [("xpos", "cconj", "adp"), ("entities", "O", "B-THING"), ("role", "function", "content")],
)
def test_an_audit_finds_a_slip_in_its_layer_and_no_other(gold, layer, right, wrong):
    number = next(n for n, sentence in enumerate(gold) if "και" in sentence.forms)
    word, labels = gold[number].forms.index("και"), list(gold[number].labels(layer))
    labels[word] = wrong
    corpus = [*gold[:number], gold[number].with_labels(layer, labels), *gold[number + 1 :]]
    suspects = audit(corpus, SETTINGS, layer=layer)
    found = {(s.sentence, s.word): (s.tag, s.suggestion) for s in suspects[:20]}
    assert found[number, word] == (wrong, right)
    assert all(s.kind == "tag" and s.tag in tags_in(gold, layer) for s in suspects)
    assert all(bool(s.span) == (layer == "entities") for s in suspects)
    assert suspects == [s for s in audit(corpus, about(layer)) if s.kind == "tag"]
    other = "role" if layer == "xpos" else "xpos"
    assert audit(corpus, SETTINGS, layer=other) == audit(gold, SETTINGS, layer=other)


def test_an_audit_of_the_lemmas_lists_no_tag(gold):
    corpus = [*gold, gold[0].with_lemmas(["λάθος", *gold[0].lemmas[1:]])]
    suspects = audit(corpus, SETTINGS, layer="lemmas")
    assert {suspect.kind for suspect in suspects} == {"lemma"}
    assert "λάθος" in [suspect.lemma for suspect in suspects]


@pytest.mark.parametrize("layer", ["morphology", *LAYERS])
def test_a_layer_without_labels_has_no_suspects(gold, layer):
    assert audit(lacking(layer, gold), SETTINGS, layer=layer) == []


def test_an_audit_of_an_unknown_layer_names_the_known_ones(gold):
    with pytest.raises(InvalidInputError, match=r"no layer 'chunk'.*role"):
        audit(gold, SETTINGS, layer="chunk")


@each_layer
def test_a_simulation_is_that_of_a_corpus_with_only_its_layer(gold, layer):
    def run(sentences):
        test = [*sentences[200:], *lacking(layer, sentences[:20])]
        return simulate(sentences[:200], test, about(layer), budgets=[40, 600], quick=True)

    found = run(gold)
    assert found == run([s.unlabelled().with_labels(layer, s.labels(layer)) for s in gold])
    small, large = found.points
    assert large.accuracy > small.accuracy
    assert (large.span_f1 is not None) == (layer == "entities")


@each_layer
def test_features_are_suggested_for_the_layers_own_errors(gold, layer):
    report = suggest_features(
        gold[:120], structs.replace(about(layer), features=(Feature("form"),))
    )
    assert report.suggestions
    confused = {tag for pair in report.confusions for tag in (pair.tag, pair.predicted)}
    assert set() < confused <= tags_in(gold, layer)


@each_layer
def test_methods_are_compared_on_the_sentences_that_have_the_layer(gold, layer):
    train = [*gold[:150], *lacking(layer, gold[150:200])]
    found = compare(train, gold[200:], about(layer), methods=["classic", "most-frequent"], sizes=[])
    assert found.skipped_sentences == 50
    assert found.measure == ("span_f1" if layer == "entities" else "accuracy")
    for result in found.results:
        assert result.evaluation.layer == layer
        assert set(result.confusion.labels) <= tags_in(gold, layer)
        assert result.score.value > 0.4


def test_parts_of_speech_are_not_scored_against_entities(gold):
    names = [s.unlabelled().view("entities").with_tags(s.labels("entities")) for s in gold[200:]]
    with pytest.raises(InvalidInputError, match="No test sentence has a whole label"):
        compare(gold[:200], names, SETTINGS, methods=["most-frequent"])


@each_layer
def test_a_corpus_that_lacks_the_layer_is_refused(gold, layer):
    corpus, settings = lacking(layer, gold), about(layer)
    with pytest.raises(InvalidInputError, match="pool has no labels"):
        simulate(corpus, gold, settings, budgets=[10])
    with pytest.raises(InvalidInputError, match="no labelled word"):
        suggest_features(corpus, settings)
    with pytest.raises(InvalidInputError, match="No training sentence"):
        compare(corpus, gold, settings, methods=["most-frequent"])


@each_layer
def test_agreement_is_of_the_later_taggers_main_layer(tagger, gold, layer):
    corpus = lacking(layer, gold)
    assert agreement(tagger, tagger.only(layer), corpus) == 1
    assert agreement(tagger.only("morphology"), tagger.only(layer), corpus) is None


def test_self_training_fills_the_gaps_in_the_taggers_main_layer(tagger, gold):
    begun = [s.with_labels("role", [None, *s.labels("role")[1:]]) for s in gold[60:70]]
    assert self_teacher(tagger.only("role"), begun) is not None
    assert self_teacher(tagger, [sentence.view("role") for sentence in begun]) is None
