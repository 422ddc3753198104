"""The counts of suggestions, against a count made anew from the sentences."""

from collections import Counter
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from geiton import entities
from geiton.document import Sentence
from geiton.errors import GeitonError
from geiton.settings import Settings
from geiton_server.corpus import edits, suggestions
from geiton_server.corpus.changes import UPLOAD, Change, Move, Remove
from geiton_server.corpus.indexes import verdicts
from geiton_server.corpus.tagsets import plan_rename
from tests.server.test_ledger import Corpus

SETTINGS = Settings(task="entities")
LAYER = SETTINGS.layer()
ACTIONS = ["suggest", "suggest", "label", "split", "join", "rename", "move", "remove", "undo"]
columns = st.lists(st.sampled_from(["O", "B-A", "I-A", "B-B", None]), min_size=12, max_size=12)


def act(corpus, action, number, column):
    entry = corpus.entries[corpus.id(number % len(corpus.entries))]
    labels = entities.to_iob2(column[: len(entry.sentence.forms)])
    match action:
        case "suggest":
            steps = tuple(suggestions.plan(corpus, LAYER, {entry.id: labels}))
            corpus.apply(Change(steps=steps, source=UPLOAD, source_name=f"tool {number % 2}"))
        case "label":
            corpus.do(*edits.label_words(corpus, entry.id, {"entities": dict(enumerate(labels))}))
        case "split":
            corpus.do(edits.split_sentence(corpus, entry.id, 1))
        case "join":
            corpus.do(edits.merge_with_next(corpus, entry.id))
        case "rename":
            corpus.do(plan_rename(corpus, "A", "B"))
        case "move":
            corpus.do(Move(entry.id, "test"))
        case "remove" if len(corpus.entries) > 1:
            corpus.do(Remove(entry.id))
        case "undo" if corpus.latest > 1:
            corpus.undo(2 + number % (corpus.latest - 1))


@given(st.lists(st.tuples(st.sampled_from(ACTIONS), st.integers(0, 20), columns), max_size=12))
def test_a_source_s_score_is_true_after_any_history(history):
    corpus = Corpus(settings=SETTINGS)
    corpus.upload(*map(Sentence.of, ("αβγ", "δεζ", "αβγ", "ηθι")))
    for step in history:
        with suppress(GeitonError):
            act(corpus, *step)
    expected, tags = Counter(), Counter()
    for entry in corpus.entries.values():
        for each in entry.suggestions:
            assert not entities.stray_continuations(each.labels)
            tags.update(filter(None, each.labels))
            counts = verdicts(LAYER, each.labels, entry.sentence.tags)
            counts["words"] = len(list(filter(None, each.labels)))
            expected.update({(each.source, name): count for name, count in counts.items()})
    names = ("words", "checked", "right", "missed")
    found = {(s.source, n): getattr(s, n) for s in suggestions.scores(corpus) for n in names}
    assert (Counter(found), corpus.tags_ever_suggested()) == (expected, tags)
    training = {e.key for e in corpus.learnable(corpus.in_role("train")) if e.suggestions}
    assert {sentence.key for sentence in suggestions.suggested_sentences(corpus, 1000)} == training


def test_an_entity_is_decided_by_one_contrary_label_or_by_all_of_its_own():
    suggested = ("B-A", "I-A", "O")
    outcomes = {
        ("B-A", None, None): {},
        (None, "O", None): {"checked": 1},
        ("B-A", "I-A", None): {"checked": 1, "right": 1},
        ("B-A", "I-A", "I-A"): {"checked": 1},
        (None, None, "B-B"): {"missed": 1},
    }
    assert {held: +verdicts(LAYER, suggested, held) for held in outcomes} == outcomes
