import io
import random

import numpy as np
import pytest
from udtools import udeval

from geiton import demo, evaluation
from geiton.document import Sentence
from geiton.errors import InvalidInputError
from geiton.evaluation import Confusion, Share, SpanScore
from geiton.formats import conllu
from geiton.settings import Settings
from tests import trees

WORDS = ["Η", "γάτα", "τρώει", "ψάρι"]


def score(gold, predicted, **options):
    return evaluation.score([Sentence.of(WORDS, gold)], [predicted], **options)


def official_scores(gold, system):
    files = (
        io.StringIO("".join(conllu.write(side, Settings(), placeholder_tree=True)))
        for side in (gold, system)
    )
    return udeval.evaluate(*(udeval.load_conllu(file, "file", {}) for file in files))


def test_accuracy_is_broken_down():
    result = score(
        ["DET|Case=Nom", "NOUN|Case=Nom", "VERB", "NOUN|Case=Acc"],
        ["DET|Case=Nom", "NOUN|Case=Nom", "AUX", "NOUN|Case=Nom"],
        known=[True, True, True, False],
    )
    assert (result.words, result.accuracy, result.upos, result.features) == (4, 0.5, 0.75, 0.75)
    assert result.attributes == {"Case": Share(3, 2 / 3)}
    assert (result.known, result.unknown) == (Share(3, 2 / 3), Share(1, 0))
    assert result.confusions[0] == Confusion("NOUN|Case=Acc", "NOUN|Case=Nom", 1, ("ψάρι",))
    assert result.spans is None


def test_a_partial_label_counts_only_for_what_it_gives():
    result = score(
        [None, "NOUN|*", "VERB", "_|Case=Acc|*"],
        ["X", "NOUN|Case=Nom", "VERB", "ADJ|Case=Nom|Number=Sing"],
    )
    assert (result.words, result.accuracy, result.upos) == (1, 1, 1)
    assert result.attributes == {"Case": Share(1, 0)}


def test_partial_labels_alone_still_give_an_accuracy():
    result = score(["DET|*", "NOUN|*", None, None], ["DET|Case=Nom", "ADJ", "X", "X"])
    assert (result.words, result.accuracy, result.features) == (2, 0.5, None)


def test_nothing_to_score_or_too_few_tags_is_an_error():
    with pytest.raises(InvalidInputError, match="no labelled word"):
        score([None] * 4, ["X"] * 4)
    with pytest.raises(InvalidInputError, match="for every word"):
        score(["X"] * 4, ["X"] * 3)


def test_an_entity_is_right_only_as_a_whole():
    gold = [Sentence.of("αβγδ", ["B-PER", "I-PER", "O", "B-LOC"])]
    result = evaluation.score(
        gold, [["B-PER", "O", "B-ORG", "B-LOC"]], Settings().layer("entities")
    )
    assert result.spans == SpanScore(2, 3, 1 / 3, 1 / 2, 0.4)
    assert {label: found.f1 for label, found in result.spans_by_label.items()} == {
        "LOC": 1,
        "ORG": 0,
        "PER": 0,
    }


def test_confidence_is_scored_for_ranking_and_for_calibration():
    result = score(["X"] * 4, ["X", "X", "X", "SYM"], confidence=[1, 1, 0.5, 0.5])
    assert result.auroc == pytest.approx(2.5 / 3)
    assert result.calibration_error == 0
    assert score(["X"] * 4, ["X"] * 4, confidence=[0.75] * 4).calibration_error == 0.25
    assert evaluation.auroc(np.ones(2), np.array([True, True])) is None


def test_scores_agree_with_the_official_scorer():
    gold = [sentence.unlabelled().with_tags(sentence.tags) for sentence in demo.sentences()]
    tags = sorted({tag for sentence in gold for tag in sentence.tags})
    choose = random.Random(0).choice
    predicted = [
        [choose([tag, tag, f"{tag}|Zest=Yes", choose(tags)]) for tag in sentence.tags]
        for sentence in gold
    ]
    system = [sentence.with_tags(guess) for sentence, guess in zip(gold, predicted, strict=True)]
    official = official_scores(gold, system)
    result = evaluation.score(gold, predicted)
    assert result.upos == pytest.approx(official["UPOS"].f1)
    assert result.universal_features == pytest.approx(official["UFeats"].f1)
    assert result.features < result.universal_features < 1


def test_arcs_are_scored_without_subtypes_and_their_errors_go_by_relation():
    gold = [Sentence.of(WORDS, ["2:det", "3:nsubj:pass", "0:root", "3:obj"])]
    predicted, layer = [["3:det", "3:nsubj", "0:root", "3:nsubj"]], Settings().layer("syntax")
    result = evaluation.score(gold, predicted, layer, confidence=[0.2, 0.9, 0.9, 0.4])
    assert (result.uas, result.las, result.accuracy, result.auroc) == (0.75, 0.5, 0.5, 1)
    assert evaluation.hits(gold, predicted, layer).tolist() == [False, True, True, False]
    assert result.confusions == [
        Confusion("det", "det (wrong head)", 1, ("Η",)),
        Confusion("obj", "nsubj", 1, ("ψάρι",)),
    ]
    assert result.matrix["obj"] == {"nsubj": 1}
    assert score(["X"] * 4, ["X"] * 4).las is None


def test_attachment_scores_agree_with_the_official_scorer():
    gold, choose = [s.view("syntax") for s in trees.treebank(40)], random.Random(0).choice

    def spoiled(arcs):
        root = arcs.index("0:root") + 1
        for arc in arcs:
            head, relation = arc.split(":")
            others = [f"{root}:{relation}", f"{head}:dep", f"{arc}:sub"] if head != "0" else []
            yield choose([arc, *others])

    system = [sentence.with_tags(spoiled(sentence.tags)) for sentence in gold]
    official = official_scores(gold, system)
    result = evaluation.score(gold, [each.tags for each in system], Settings().layer("syntax"))
    assert (result.uas, result.las) == pytest.approx((official["UAS"].f1, official["LAS"].f1))
    assert result.las < result.uas < 1
