import doctest
import inspect
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from geiton.engines.classic.table import TableClassifier
from geiton.errors import InvalidInputError, LimitError
from geiton.settings import Method

from .obvious import Obvious

methods = st.builds(
    Method,
    metric=st.sampled_from(["overlap", "mvdm"]),
    min_count=st.integers(1, 3),
    weights=st.sampled_from(["none", "information_gain", "gain_ratio"]),
    k=st.integers(1, 6),
    k_counts=st.sampled_from(["distances", "neighbors"]),
    votes=st.sampled_from(["majority", "inverse", "linear", "exponential"]),
    smoothing=st.just(0.01),
    decay=st.sampled_from([1.0, 2.5]),
    ties=st.sampled_from(["frequency", "order"]),
)
layouts = st.fixed_dictionaries(
    {},
    optional={
        1: st.sampled_from(["overlap", "mvdm", "ignore"]),
        3: st.sampled_from(["numeric", "ignore"]),
    },
)
own_distances = st.sampled_from([{}, {0: {("ος", "ου"): 0.25, ("ες", "α"): 0.0}}])


def rows(numbers, endings=("ος", "ου", "α", "η")):
    return st.tuples(
        st.sampled_from(endings),
        st.sampled_from(["ο", "η", "το"]),
        st.sampled_from(["yes", "no"]),
        st.integers(0, numbers).map(str),
    )


def tables(numbers):
    labelled = st.tuples(rows(numbers), st.sampled_from(["NOUN", "ADJ", "VERB"]))
    return st.lists(labelled, min_size=2, max_size=40).map(
        lambda pairs: [list(part) for part in zip(*pairs, strict=True)]
    )


def assert_agree(verdict, expected):
    winners, votes, distance = expected
    assert verdict.label in winners
    assert verdict.votes == pytest.approx(dict(votes), rel=1e-5, abs=1e-6)
    assert verdict.distance == pytest.approx(distance, abs=1e-9)


@given(
    tables(60),
    st.lists(rows(80, ("ος", "α", "ες", "ει")), max_size=6),
    methods,
    layouts,
    own_distances,
)
def test_agrees_with_the_obvious_version(table, asked, method, metrics, distances):
    fast = TableClassifier(*table, method, metrics=metrics, value_distances=distances)
    slow = Obvious(*table, method, metrics, distances)
    for row, verdict in zip(asked, fast.classify(asked, votes=True), strict=True):
        assert_agree(verdict, slow.classify(row))


@given(tables(60), methods, layouts, own_distances)
def test_leaving_one_out_is_training_without_it(table, method, metrics, distances):
    rows, classes = table
    fast = TableClassifier(rows, classes, method, metrics=metrics, value_distances=distances)
    for i, verdict in enumerate(fast.leave_one_out(votes=True)[:6]):
        others = rows[:i] + rows[i + 1 :], classes[:i] + classes[i + 1 :]
        assert_agree(verdict, Obvious(*others, method, metrics, distances).classify(rows[i]))


def test_k_counts_distances_or_neighbours():
    rows = [["ο", "ος"], ["ο", "ος"], ["ο", "η"], ["ο", "α"], ["ο", "ες"]]
    classes = ["NOUN", "NOUN", "ADJ", "ADJ", "ADJ"]

    def predict(counts):
        method = Method(weights="none", k=2, k_counts=counts)
        return TableClassifier(rows, classes, method).predict([["ο", "ος"]])

    assert (predict("distances"), predict("neighbors")) == (["ADJ"], ["NOUN"])


def tied(ties, seed=0, verbs=0):
    """NOUN and VERB tie at the two nearest distances; farther off, VERB may be commoner."""
    rows = [["ο", "ος"]] * 2 + [["ο", "η"]] * 2 + [["θα", "ει"]] * verbs
    classes = ["NOUN", "VERB"] * 2 + ["VERB"] * verbs
    method = Method(weights="none", ties=ties)
    return TableClassifier(rows, classes, method, seed=seed).predict([["ο", "ος"]])[0]


def test_a_lasting_tie_goes_to_the_commoner_class_then_to_order_or_seeded_chance():
    assert {tied("frequency", seed, verbs=1) for seed in range(20)} == {"VERB"}
    assert {tied("order", seed) for seed in range(20)} == {"NOUN"}
    draws = [tied("frequency", seed) for seed in range(20)]
    assert set(draws) == {"NOUN", "VERB"}
    assert draws == [tied("frequency", seed) for seed in range(20)]


def test_proportional_chance_follows_class_frequency():
    wins = Counter(tied("proportional", seed, verbs=4) for seed in range(400))
    assert wins["VERB"] / 400 == pytest.approx(6 / 8, abs=0.06)


def test_with_every_feature_ignored_the_commonest_class_wins():
    table = TableClassifier([["ο"], ["η"], ["η"]], ["DET", "PRON", "PRON"], metrics={0: "ignore"})
    assert table.predict([["ο"]]) == ["PRON"]


@pytest.mark.parametrize(
    ("rows", "classes", "metrics", "message"),
    [
        ([], [], {}, "at least one row"),
        ([["ο"], ["η", "το"]], ["DET", "DET"], {}, "Row 2 has 2 features"),
        ([["ο"]], ["DET"], {3: "mvdm"}, "feature 4, but rows have 1"),
        ([["1"], ["nan"]], ["NUM", "X"], {0: "numeric"}, "row 2 has 'nan'"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(rows, classes, metrics, message):
    with pytest.raises(InvalidInputError, match=message):
        TableClassifier(rows, classes, metrics=metrics)


def test_too_large_a_table_of_distances_is_refused():
    given = {(f"a{number}", f"b{number}"): 0.5 for number in range(501)}
    with pytest.raises(LimitError, match="1,002"):
        TableClassifier([["ο"]], ["DET"], value_distances={0: given})


def test_the_docstrings_example_runs():
    failed, attempted = doctest.testmod(inspect.getmodule(TableClassifier))
    assert failed == 0 < attempted
