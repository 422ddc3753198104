"""The audit of trees."""

import json
import random

import pytest
from click.testing import CliRunner

from geiton import Sentence, Settings, Tagger
from geiton.active.arcs import mended_tree
from geiton.active.audit import audit
from geiton.active.selection import select
from geiton.errors import InvalidInputError
from geiton.layers import tree_faults
from geiton.trees import parse_arc
from geiton_service.cli import geiton as commands
from tests.fixtures import as_conllu
from tests.trees import treebank

GREEK = Settings(language="el")
GOLD = treebank(90)


def with_arcs(sentence, arcs):
    return sentence.with_labels(
        "syntax", (arcs.get(word, arc) for word, arc in enumerate(sentence.labels("syntax")))
    )


def word_of(sentence, relation):
    return next(n for n, arc in enumerate(sentence.labels("syntax")) if arc.endswith(relation))


def change(suspect):
    return {each.word: each.suggestion for each in suspect.span}


@pytest.fixture(scope="module")
def slips():
    """By sentence, its wrong arcs: a relation, a head, a root, a second root, and a stray head."""
    verb, subject = ([word_of(each, name) for each in GOLD] for name in ("root", "nsubj"))
    return {
        0: {subject[0]: f"{verb[0] + 1}:obj"},
        1: {0: f"{verb[1] + 1}:det"},
        2: {subject[2]: "0:root", verb[2]: f"{subject[2] + 1}:amod"},
        3: {subject[3]: "0:root"},
        4: {0: "99:det"},
    }


@pytest.fixture(scope="module")
def suspects(slips):
    corpus = [with_arcs(each, slips.get(number, {})) for number, each in enumerate(GOLD)]
    corpus[5] = with_arcs(corpus[5], {0: f"{parse_arc(GOLD[5].labels('syntax')[0])[0]}:_", 1: None})
    corpus[6] = corpus[6].with_labels("morphology", ())
    corpus[7] = with_arcs(corpus[7], {0: f"{word_of(GOLD[7], 'root') + 1}:det"})
    return audit(corpus, GREEK, layer="syntax", confirmed={7: [0]})


def test_wrong_arcs_come_first_each_with_all_that_must_change(suspects, slips):
    first = suspects[: len(slips)]
    assert {each.sentence: change(each) for each in first} == {
        number: {word: GOLD[number].labels("syntax")[word] for word in words}
        for number, words in slips.items()
    }


def test_a_confirmed_arc_and_a_head_without_a_relation_are_not_doubted(suspects):
    assert not {(5, 0), (5, 1), (7, 0)} & {(each.sentence, each.word) for each in suspects}


def test_each_doubt_says_why(suspects):
    relation, head, _, roots, stray = (
        next(each for each in suspects if each.sentence == number) for number in range(5)
    )
    assert "is the obj of “" in relation.reason
    assert relation.reason.endswith("nearest arcs are nsubj.")
    assert {each.tag for each in relation.neighbors} == {"nsubj"}
    assert GOLD[0].forms not in [each.words for each in relation.neighbors]
    assert "has not seen this sentence makes it the det of" in head.reason
    assert (roots.score, stray.score) == (1, 1)
    assert "more than one root" in roots.reason
    assert "not among the sentence's" in stray.reason


def test_with_nothing_to_learn_from_only_faulty_trees_are_listed(tmp_path):
    assert audit([each.with_labels("syntax", ()) for each in GOLD], GREEK, layer="syntax") == []
    cycle = Sentence.of(["Η", "γάτα", "τρώει"], syntax=["2:det", "1:nsubj", "0:root"])
    (tmp_path / "a.conllu").write_bytes(as_conllu([cycle]))
    command = ["audit", str(tmp_path / "a.conllu"), "--layer", "syntax"]
    assert "2:det -> 3:dep\n      These arcs form a cycle" in (
        CliRunner().invoke(commands, command).stdout
    )
    (entry,) = json.loads(CliRunner().invoke(commands, [*command, "--output", "json"]).stdout)
    assert entry["span"] == [{"word": 1, "tag": "2:det", "suggestion": "3:dep"}]


@pytest.mark.parametrize("seed", range(3))
def test_any_parsed_arc_can_be_taken_with_the_result_still_a_tree(seed):
    rng = random.Random(seed)

    def tree(length):
        order = rng.sample(range(1, length + 1), length)
        heads = {word: rng.choice(order[:n] or [0]) for n, word in enumerate(order)}
        return [f"{heads[word]}:{'dep' if heads[word] else 'root'}" for word in sorted(heads)]

    for length in [*range(1, 9)] * 30:
        parsed, word = tree(length), rng.randrange(length)
        given = tuple(
            a if n == word or rng.random() < 0.8 else None for n, a in enumerate(tree(length))
        )
        changes = mended_tree(given, parsed, word, parsed[word])
        assert not any(tree_faults(tuple(changes.get(n, arc) for n, arc in enumerate(given))))
        assert word in changes
        assert all(given[n] and arc == parsed[n] for n, arc in changes.items())


def test_each_audit_trains_only_its_own_layer(monkeypatch):
    fit, trained = Tagger.fit, []

    def recording(*arguments, **options):
        trained.append(tagger := fit(*arguments, **options))
        return tagger

    monkeypatch.setattr(Tagger, "fit", recording)
    for layer in ("morphology", "syntax"):
        trained.clear()
        audit(GOLD[:2], GREEK, layer=layer)
        assert {each.layers for each in trained} == {(layer,)}


def test_selection_refuses_trees():
    with pytest.raises(InvalidInputError, match="audit the layer syntax"):
        select(None, GOLD, count=1, settings=GREEK.for_layer("syntax"))
