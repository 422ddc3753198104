"""Whatever the traffic and the rounds, collecting keeps its limit and the corpus's indexes."""

from hypothesis import given
from hypothesis import strategies as st

from geiton.document import Sentence
from geiton_server.corpus.changes import ANSWER, COLLECT, Add, Change, SetLabels
from geiton_server.corpus.collecting import plan_collecting
from geiton_server.corpus.indexes import BLOCK_DIGITS, blocks_of
from geiton_server.corpus.ledger import Ledger

sentences = st.lists(st.sampled_from("αβγδεζηθ"), min_size=1, max_size=5).map(Sentence.of)
events = st.tuples(
    st.lists(sentences, max_size=20), st.sampled_from(["label", "ask", "refit", None])
)


@given(st.integers(1, 80), st.lists(events, max_size=8))
def test_the_limit_holds_and_only_untouched_sentences_of_earlier_rounds_leave(limit, history):
    ledger, document, change = Ledger(), None, None
    asked, staying = set(), set()
    for traffic, event in history:
        plan = plan_collecting(
            ledger, traffic, limit, document=document, change=change, asked=lambda: asked
        )
        if plan.steps:
            change = ledger.apply(Change(steps=tuple(plan.steps), source=COLLECT), continues=change)
            document = plan.document
        entries = list(ledger.scan())
        pool = [entry for entry in entries if not entry.sentence.layers]
        assert sum(len(entry.sentence.forms) for entry in pool) <= limit
        assert len({entry.key for entry in entries}) == len(entries)
        staying.update(step.id for step in plan.steps if isinstance(step, Add))
        assert {entry.id for entry in entries} >= staying
        postings = ledger.tables.postings.values()
        assert {(term, block) for term, own in postings for block in blocks_of(own)} == {
            (form, entry.sort_key[:BLOCK_DIGITS])
            for entry in entries
            for form in entry.sentence.forms
        }
        if event == "refit":
            change = None
        elif event == "ask" and pool:
            asked.add(pool[0].id)
        elif event == "label" and pool:
            labels = SetLabels(pool[0].id, {"morphology": {0: "X"}})
            ledger.apply(Change(steps=(labels,), source=ANSWER))
        staying = asked | {e.id for e in ledger.scan() if e.history or e.added_by == change}
