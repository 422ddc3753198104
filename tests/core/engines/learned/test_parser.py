"""The parser's hand-written gradients against finite differences of a slow, obvious loss."""

from itertools import pairwise, product

import numpy as np
import pytest
from scipy.special import log_softmax

from geiton import Sentence
from geiton.engines.learned.batches import TrainingBatch
from geiton.engines.learned.encoder import TagEmbeddings, contextualise, project
from geiton.engines.learned.parser import (
    Parser,
    crossing_factor,
    deepen,
    embed_arcs,
    rows_of,
    score_heads,
)
from geiton.engines.learned.tree_objective import TreeObjective
from geiton.kernels.encoder import WIDTH
from geiton.kernels.search import EMBEDDING_SIZE
from geiton.layers import tree_faults
from geiton.memory import examples_of, records_of
from geiton.vocabulary import Vocabulary
from tests.core.engines.learned.test_gradients import check

SHAPES = {name: shape for name, shape in Parser.shapes(0).items() if name != "dense"}
TAGS = ["DET", "NOUN", "VERB", "NOUN"]
TREES = [
    ["2:det", "3:nsubj", "0:root", "3:obj"],
    ["4:det", "3:nsubj", "0:root", "3:obj"],  # The first arc crosses the root's.
    ["2:det", None, None, "3:obj"],
]
OFFSETS = np.array([0, 4, 8, 12])


def is_projective_tree(heads):
    spans = [sorted(pair) for pair in enumerate(heads, 1)]
    crosses = any(a < c < b < d for a, b in spans for c, d in spans)
    sound = all(head != word for word, head in enumerate(heads, 1)) and heads.count(0) == 1
    return sound and not crosses and not list(tree_faults([f"{head}:dep" for head in heads]))


PROJECTIVE = [heads for heads in product(range(5), repeat=4) if is_projective_tree(heads)]


@pytest.mark.parametrize("name", [*SHAPES, "attributes", "input"])
def test_the_loss_is_the_likelihood_of_trees_single_arcs_and_tags(name):
    sentences = [
        Sentence.of(list("αβγδ"), TAGS, syntax=tree).named("morphology").view("syntax")
        for tree in TREES
    ]
    examples = examples_of(records_of(sentences), Vocabulary("el"))
    objective, rng, at = TreeObjective(examples), np.random.default_rng(0), examples.position
    shapes = SHAPES | {"attributes": (len(objective.names), EMBEDDING_SIZE)}
    weights = {key: rng.standard_normal(shape, np.float32) / 12 for key, shape in shapes.items()}
    weights["input"] = rng.standard_normal((12, WIDTH), np.float32)
    heads = np.full(12, -1, np.int32)
    heads[at] = examples.heads

    def softmax_loss(embeddings, names, labelled):
        tags = TagEmbeddings(names, weights["attributes"], labelled.labels).of(labelled.labels)
        return -log_softmax(embeddings.astype(float) @ tags.T, axis=1)[at, labelled.label].sum()

    def loss():
        lower = contextualise(weights, weights["input"], OFFSETS)[0]
        tags = project(weights, lower)[0]
        states = deepen(weights, lower, tags, OFFSETS)[0]
        chances = score_heads(weights, states, OFFSETS)[0].astype(float)
        arcs = embed_arcs(weights, states, OFFSETS, np.arange(12, dtype=np.int32), heads)[0]
        starts, factor = rows_of(OFFSETS)[0], float(crossing_factor(weights)[0])
        total = -np.log(chances[starts[at] + heads[at]]).sum() - np.log(factor)
        for first, end in pairwise(OFFSETS[:3]):
            projective = sum(chances[starts[first:end] + tree].prod() for tree in PROJECTIVE)
            total += np.log(projective + factor * (1 - projective))
        aside = [name[1:] if name[0] == "\t" else f"\t{name}" for name in objective.names]
        total += softmax_loss(arcs, objective.names, examples)
        return total + softmax_loss(tags, aside, examples.by_tag())

    gradients = {key: np.full_like(value, np.nan) for key, value in weights.items()}
    batch = TrainingBatch(np.arange(12), OFFSETS, None, None, None, None)
    gradients["input"] = objective.backpropagate(weights, gradients, weights["input"], batch, None)
    check(loss, weights[name], gradients[name], rng)
