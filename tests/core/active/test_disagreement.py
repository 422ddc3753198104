"""Selection and simulation over a pool that has another tagger's suggestions."""

from dataclasses import replace

import pytest

from geiton.active import simulation
from geiton.active.selection import select
from geiton.active.strategies import STRATEGIES
from geiton.document import Sentence
from geiton.patterns import Patterns
from geiton.settings import Settings
from geiton.tagger import Tagger

CLASSIC = Settings(language="el", engine="classic")
NAMES = Settings(language="el", engine="classic", task="entities")


@pytest.fixture(scope="module")
def tagger(gold):
    return Tagger.fit(gold[:60], CLASSIC, quick=True)


def echoed(tagger, sentences, layer, contradicted):
    """Suggest what the tagger says, except for some words, by sentence."""
    guesses = tagger.analyse(sentences, split_tokens=False).layers[layer].chosen()
    for sentence, word in contradicted.items():
        guesses[sentence][word] = "SYM"
    pairs = zip(sentences, guesses, strict=True)
    return [replace(each.unlabelled(), suggestions={layer: tuple(own)}) for each, own in pairs]


@pytest.mark.parametrize("unit", ["word", "partial", "sentence", "lemma"])
@pytest.mark.parametrize("strategy", [name for name in STRATEGIES if name != "random"])
def test_disagreements_are_asked_about_first(tagger, gold, strategy, unit):
    contradicted = {3: 1, 17: 0, 31: 2}
    pool = echoed(tagger, gold[60:100], "lemmas" if unit == "lemma" else "morphology", contradicted)
    questions = select(tagger, pool, count=6, unit=unit, strategy=strategy)
    assert {question.sentence for question in questions[:3]} == contradicted.keys()
    for question in questions[:3]:
        assert contradicted[question.sentence] in question.targets
        assert question.reason.startswith("The suggestion and the model disagree on")
    assert not any("disagree" in question.reason for question in questions[3:])


def test_random_selection_takes_no_notice_of_suggestions(tagger, gold):
    pool = echoed(tagger, gold[60:100], "morphology", {3: 1, 17: 0})
    options = {"count": 5, "unit": "word", "strategy": "random"}
    assert select(tagger, pool, **options) == select(
        tagger, [s.unlabelled() for s in pool], **options
    )


def test_a_source_s_habit_comes_first_once_and_no_more_after_a_label_overrules_it(tagger, gold):
    stops = {n: len(s.forms) - 1 for n, s in enumerate(gold[60:100]) if s.forms[-1] == "."}
    pool = echoed(tagger, gold[60:100], "morphology", stops)

    def asked(sentences):
        questions = select(tagger, sentences, count=8, unit="word", strategy="margin")
        return [sentences[q.sentence].forms[q.targets[0]] for q in questions]

    assert asked(pool).count(".") == 1
    first = min(stops)
    pool[first] = pool[first].with_tags(gold[60 + first].tags)
    assert "." not in asked(pool)


def test_without_a_model_suggested_entities_come_first_and_whole():
    plain = [Sentence.of(f"Σήμερα {n} είναι και το σπίτι .".split()) for n in "αβγδ"]
    guess = ("O", "B-PER", "I-PER")
    named = replace(Sentence.of(["Ήρθε", "Μαρία", "Κάλλας"]), suggestions={"entities": guess})
    [question] = select(None, [*plain, named], count=1, unit="word", settings=NAMES)
    assert (question.sentence, question.targets) == (4, (1, 2))


def test_a_simulated_learner_sees_suggestions_and_only_the_gold_it_asked_for(gold, monkeypatch):
    guesses = [replace(s, suggestions={s.main: ("X",) * len(s.forms)}) for s in gold[20:60]]
    pool = simulation.attach_suggestions(gold[:40], guesses, CLASSIC)
    fit, seen = Tagger.fit, []
    monkeypatch.setattr(Tagger, "fit", lambda s, *a, **k: seen.append(list(s)) or fit(s, *a, **k))
    options = {"unit": "sentence", "budgets": [5, 12], "budget_unit": "sentences", "quick": True}
    result = simulation.simulate(pool, gold[100:120], CLASSIC, **options)
    assert [point.sentences for point in result.points] == [5, 12]
    assert result.suggested.words == sum(len(s.forms) for s in gold[20:40])
    assert result.suggested.accuracy < 0.1
    assert sum(bool(s.suggestions) for s in seen[-1]) == 40
    assert sum(bool(s.layers) for s in seen[-1][:40]) == sum(bool(s.layers) for s in seen[-1]) == 12


def test_suggestions_for_text_that_is_cut_otherwise_are_moved_to_the_pool_s_words():
    text = "Στο Ρίο-Αντίρριο"
    pool = Sentence(("Στο", "Ρίο", "-", "Αντίρριο"), (), text, ((0, 3), (4, 7), (7, 8), (8, 16)))
    guess = replace(Sentence.of(text.split()), suggestions={"entities": ("O", "B-LOC")})
    [joined] = simulation.attach_suggestions([pool], [guess], NAMES)
    assert joined.suggestions == {"entities": ("O", "B-LOC", "I-LOC", "I-LOC")}


def test_patterns_alone_disagree_with_a_source_too():
    tagger = Tagger.fit([], NAMES, patterns=Patterns.of({"Αθήνα": "LOC"}))
    pool = [
        replace(Sentence.of([verb, "η", "Αθήνα"]), suggestions={"entities": ("O", "O", tag)})
        for verb, tag in (("Ξυπνά", "B-LOC"), ("Νίκησε", "B-ORG"), ("Κοιμάται", "B-LOC"))
    ]
    [question] = select(tagger, pool, count=1)
    assert question.sentence == 1
    assert "“Αθήνα” as ORG or “Αθήνα” as LOC" in question.reason


def test_a_simulation_has_its_patterns_from_the_start():
    pool = [Sentence.of([verb, "η", "Πάτρα"], ["O", "O", "B-LOC"]) for verb in ("Ζει", "Ξυπνά")]
    test = [Sentence.of(["Ο", "Βόλος"], ["O", "B-GPE"])]
    patterns = Patterns.of({"Βόλος": "GPE"})
    points = simulation.simulate(pool, test, NAMES, budgets=[1, 6], patterns=patterns).points
    assert [(point.labelled, point.span_f1) for point in points] == [(0, 1), (6, 1)]
