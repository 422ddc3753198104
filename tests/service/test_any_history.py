"""Random histories of a corpus, through the API and in every layer, against a simple model.

The model keeps each sentence that there has ever been, and the changes that it depends on. What
the corpus shows then follows from the set of undone changes, with no indexes, batches or caches.
"""

from dataclasses import dataclass, field, replace
from itertools import count

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from msgspec import structs

from geiton import formats
from geiton.document import Document, Sentence, normalised_key
from geiton_server.corpus import writing
from geiton_server.job_kinds import KINDS
from geiton_server.storage import corpora
from geiton_worker.tasks import importing
from tests.server.test_ledger import is_part_of_a_tree

LABELS = {
    "morphology": ["NOUN|Case=Acc", "VERB", "ADV"],
    "lemmas": ["λα", "λε", "λο"],
    "xpos": ["Nn", "Vb", "Ad"],
    "entities": ["O", "B-PER", "B-LOC"],
    "sense": ["bank", "shore", "slope"],
}
LAYERS = [*list(LABELS)[:-1], {"name": "sense", "kind": "tag", "column": "Sense"}]
numbers = st.integers(0, 59)
layer_sets = st.sets(st.sampled_from([*LABELS, "syntax"]))
roles = st.sampled_from(["train", "dev", "test"])


@dataclass(frozen=True)
class Label:
    change: int
    layer: str
    value: str
    by_person: bool
    is_copy: bool = False


@dataclass(eq=False)
class Known:
    """A sentence of the model."""

    document: str
    forms: list
    labels: list
    first_role: str
    added_by: int
    holders: set
    made_by: int | None = None
    ended_by: set = field(default_factory=set)
    is_renumbered: bool = False


def pick(items, number):
    return items[number % len(items)]


class Corpus(RuleBasedStateMachine):
    def __init__(self, service):
        super().__init__()
        service.store.connection.client.flushall()
        self.service, self.name = service, service.create(layers=LAYERS)
        self.settings = service.store.models.get(self.name).settings
        self.route = f"/v1/models/{self.name}"
        self.sentences, self.changes, self.undone, self.may_stay = [], [], set(), set()
        self.document_edits, self.serials, self.open_exports = [], count(), []

    # The model

    def shown(self):
        def is_there(each):
            edits = self.edits(each.document)
            held = each.holders | {x.change for own in each.labels for x in own if not x.is_copy}
            is_ended = each.ended_by - self.undone or any(role is None for _, role in edits)
            return held - self.undone and each.made_by not in self.undone and not is_ended

        return list(filter(is_there, self.sentences))

    def edits(self, name):
        edits = (edit for edit in self.document_edits if edit[0] not in self.undone)
        return [(change, role) for change, document, role in edits if document == name]

    def role(self, each):
        later = [role for change, role in self.edits(each.document) if change > each.added_by]
        return later[-1] if later else each.first_role

    def value(self, labels, layer):
        own = [x for x in labels if x.layer == layer and x.change not in self.undone]
        return max(own, key=lambda x: (x.by_person, x.change)).value if own else None

    def own_arcs(self, each):
        return [self.value(labels, "syntax") for labels in each.labels]

    def expected(self):
        return [
            (
                s.document,
                self.role(s),
                s.forms,
                [[self.value(w, n) for w in s.labels] for n in LABELS],
            )
            for s in self.shown()
        ]

    def note_upload(self, each, sentence, change):
        each.holders.add(change)
        for layer in (*LABELS, "syntax"):
            for labels, value in zip(each.labels, sentence.labels(layer), strict=True):
                labels += [Label(change, layer, value, by_person=False)] if value else []

    def note_sentence(self, place, name, sentence, role, change, labels=None):
        labels = labels or [[] for _ in sentence.forms]
        self.sentences.insert(place, Known(name, list(sentence.forms), labels, role, change, set()))
        self.note_upload(self.sentences[place], sentence, change)

    def note_reshape(self, change, old, cuts):
        forms = [form for each in old for form in each.forms]
        labels = [[replace(x, is_copy=False) for x in own] for each in old for own in each.labels]
        holders = set().union(*(each.holders for each in old)) - self.undone or {change}
        place = self.sentences.index(old[0]) + 1
        self.sentences[place:place] = [
            replace(
                old[0],
                forms=forms[cut],
                labels=labels[cut],
                holders=set(holders),
                made_by=change,
                ended_by=set(),
                is_renumbered=True,
            )
            for cut in cuts
        ]
        for each in old:
            each.ended_by.add(change)
        self.may_stay.add(change)

    # The service

    def call(self, method, path, body=None, **options):
        """Make a change and give its number. A large one's job runs only after the next export."""
        change = self.service.call(method, f"{self.route}/{path}", body, **options).get("change")
        self.changes += [change] if change else []
        return change

    def send(self, document, **options):
        data = "".join(formats.write_documents([document], self.settings))
        job = self.service.send(self.name, data, **options)
        self.service.work("short")
        job = self.service.get(f"/v1/jobs/{job['id']}")
        self.changes += (
            [job["result"]["upload"]] if job["result"] and job["result"]["upload"] else []
        )
        return job

    def export(self, **options):
        return self.service.get(f"{self.route}/corpus", **options).text

    def read(self, text, format="conllu"):
        return formats.read_documents(text.encode(), f"a.{format}", self.settings) if text else []

    def described(self, text, format="conllu"):
        return [
            (d.id, s.role or "train", list(s.forms), [list(s.labels(name)) for name in LABELS])
            for d in self.read(text, format)
            for s in d.sentences
        ]

    def chosen(self, number):
        place = number % len(self.shown())
        page = self.service.get(f"{self.route}/corpus/sentences", cursor=place, limit=1)
        return self.shown()[place], f"corpus/sentences/{page['sentences'][0]['id']}"

    def arcs(self, path):
        words = self.service.get(f"{self.route}/{path}")["words"]
        return [word.get("labels", {}).get("syntax") for word in words]

    def sentence(self, length, forms=None):
        forms = forms or [f"λέξη{next(self.serials)}" for _ in range(length)]
        return replace(Sentence.of(forms), sent_id=f"id{next(self.serials)}")

    def labelled(self, sentence, layers, number):
        words = range(len(sentence.forms))
        for layer in sorted(layers):
            tree = (f"{word}:{'nmod' if word else 'root'}" for word in words)
            values = (pick(LABELS[layer], number + word) for word in words)
            sentence = sentence.with_labels(layer, tree if layer == "syntax" else values)
        return sentence

    def add_document(self, sentences, role):
        name = f"d{next(self.serials)}"
        change = self.send(Document(name, tuple(sentences)), role=role)["result"]["upload"]
        for sentence in sentences:
            self.note_sentence(len(self.sentences), name, sentence, role, change)

    # What people do

    @initialize(layers=layer_sets)
    def begin(self, layers):
        self.upload([3, 2, 3], layers, "train", 0)

    @rule(
        lengths=st.lists(st.integers(1, 3), min_size=1, max_size=4),
        layers=layer_sets,
        role=roles,
        number=numbers,
    )
    def upload(self, lengths, layers, role, number):
        self.add_document([self.labelled(self.sentence(n), layers, number) for n in lengths], role)

    @precondition(shown)
    @rule(number=numbers)
    def upload_a_copy_in_other_spelling(self, number):
        forms = [*pick(self.shown(), number).forms, "." * next(self.serials)]
        self.add_document([self.labelled(self.sentence(0, forms), ["lemmas"], number)], "train")

    @precondition(shown)
    @rule(number=numbers, layers=layer_sets, edit=st.sampled_from([None, "insert", "mend"]))
    def upload_again(self, number, layers, edit):
        name = pick(self.shown(), number).document
        (document,) = self.read(self.export(document=name))
        known = [each for each in self.shown() if each.document == name]
        sentences = [self.labelled(each, layers, number) for each in document.sentences]
        at = number % len(known)
        anchor, own_roles = known[at], set(map(self.role, known))
        role = self.role(anchor) if edit == "mend" or len(own_roles) == 1 else "train"
        new = self.sentence(2)
        if edit == "mend":
            mended = Sentence.of([f"{anchor.forms[0]}ς{next(self.serials)}", *anchor.forms[1:]])
            new = replace(mended, sent_id=sentences.pop(at).sent_id)
            del known[at]
        new = self.labelled(new, layers, number)
        place = at + (edit == "insert")
        sent = [*sentences[:place], *[new] * bool(edit), *sentences[place:]]
        document = structs.replace(document, sentences=tuple(sent))
        if edit:
            assert "existing=update" in self.send(document)["error"]
        change = self.send(document, **{"existing": "update"} if edit else {})["result"]["upload"]
        for each, sentence in zip(known, sentences, strict=True) if change else ():
            self.note_upload(each, sentence, change)
        labels = None
        if edit == "mend":
            anchor.ended_by.add(change)
            labels = [[replace(x, is_copy=True) for x in own] for own in anchor.labels]
        if edit:
            self.note_sentence(self.sentences.index(anchor) + 1, name, new, role, change, labels)
            self.sentences[self.sentences.index(anchor) + 1].is_renumbered = (
                edit == "mend" and anchor.is_renumbered
            )

    @precondition(shown)
    @rule(number=numbers, layer=st.sampled_from(list(LABELS)), choice=numbers)
    def answer(self, number, layer, choice):
        (each, path), value = self.chosen(number), pick(LABELS[layer], choice)
        word = choice // 3 % len(each.forms)
        item = {"lemma": value} if layer == "lemmas" else {"tag": value, "layer": layer}
        body = {"labels": [{"word": word, **item}], "new_tags": True}
        if change := self.call("POST", f"{path}/labels", body):
            each.labels[word].append(Label(change, layer, value, by_person=True))

    @precondition(shown)
    @rule(number=numbers, heads=st.dictionaries(numbers, numbers, min_size=1, max_size=3))
    def correct_arcs(self, number, heads):
        each, path = self.chosen(number)
        before, length = self.arcs(path), len(each.forms)
        heads = {word % length: head % (length + 1) for word, head in heads.items()}
        arcs = {word: f"{head}:{'obj' if head else 'root'}" for word, head in heads.items()}
        after = [arcs.get(word, arc) for word, arc in enumerate(before)]
        labels = [{"word": word, "layer": "syntax", "tag": arc} for word, arc in arcs.items()]
        status = 200 if is_part_of_a_tree(after) else 422
        body = {"labels": labels, "new_tags": True}
        if change := self.call("POST", f"{path}/labels", body, status=status):
            for word, arc in arcs.items():
                each.labels[word].append(Label(change, "syntax", arc, by_person=True))
        # An arc that had given way may have room again.
        for now, wanted in zip(self.arcs(path), after if change else before, strict=True):
            assert now == wanted or (change and wanted is None)

    @precondition(shown)
    @rule(number=numbers)
    def split(self, number):
        each, path = self.chosen(number)
        if len(each.forms) > 1:
            change = self.call("POST", f"{path}/split", {"word": 1})
            self.note_reshape(change, [each], [slice(1), slice(1, None)])

    @precondition(shown)
    @rule(number=numbers)
    def join(self, number):
        each, path = self.chosen(number)
        pair = self.shown()[self.shown().index(each) :][:2]
        may = len(pair) == 2 and self.role(pair[0]) == self.role(pair[1])
        if change := self.call(
            "POST", f"{path}/merge", {"confirm": True}, status=200 if may else 409
        ):
            self.note_reshape(change, pair, [slice(None)])

    @precondition(shown)
    @rule(number=numbers, role=roles | st.none())
    def give_a_document_a_role_or_remove_it(self, number, role):
        name = pick(self.shown(), number).document
        request = (
            ("PATCH", f"documents/{name}", {"role": role})
            if role
            else ("DELETE", f"documents/{name}")
        )
        if change := self.call(*request):
            self.document_edits.append((change, name, role))

    @precondition(shown)
    @rule(number=numbers)
    def remove_a_sentence(self, number):
        each, path = self.chosen(number)
        each.ended_by.add(self.call("DELETE", path))

    @rule(number=numbers)
    def undo(self, number):
        change = pick(self.changes[::-1], number)
        reply = self.service.http.post(f"{self.route}/corpus/changes/{change}/undo")
        assert reply.is_success or (reply.status_code == 409 and change in self.may_stay)
        self.undone |= {change} if reply.is_success else set()

    @precondition(lambda self: len(self.changes) > 6)
    @rule()
    def erase(self):
        self.teardown()  # Erasing ends the reads that could still show the text.
        job = self.service.post(f"{self.route}/corpus/erase")
        self.service.work("long")
        assert self.service.get(f"/v1/jobs/{job['id']}")["state"] == "succeeded"
        self.may_stay.update(*(each.ended_by for each in self.sentences))
        self.may_stay.update(change for change, _, role in self.document_edits if role is None)

    @rule(number=st.integers(0, 2))
    def undo_a_recent_change(self, number):
        self.undo(number)

    @precondition(shown)
    @rule(format=st.sampled_from(["conllu", "jsonl", "columns"]))
    def begin_an_export(self, format):
        http = self.service.http
        request = http.build_request("GET", f"{self.route}/corpus", params={"format": format})
        self.open_exports.append((http.send(request, stream=True), self.export(format=format)))

    @precondition(shown)
    @rule(format=st.sampled_from(["conllu", "jsonl"]))
    def upload_the_export(self, format):
        data = self.export(format=format)
        job = self.service.send(self.name, data, f"export.{format}")
        self.service.work("short")
        assert self.service.get(f"/v1/jobs/{job['id']}")["result"]["upload"] is None

    # What must hold

    @invariant()
    def exports_agree_with_the_model(self):
        expected = self.expected()
        assert self.described(self.export(format="jsonl"), "jsonl") == expected
        self.service.work("short")
        text = self.export()
        assert self.described(text) == expected
        sentences = [each for document in self.read(text) for each in document.sentences]
        for known, sentence in zip(self.shown(), sentences, strict=True):
            arcs, given = sentence.labels("syntax"), self.own_arcs(known)
            assert is_part_of_a_tree(arcs)
            for arc, last in zip(arcs, given, strict=True):
                # The model does not renumber, so of a reshaped sentence it knows less.
                if known.is_renumbered:
                    assert last or not arc
                else:
                    assert arc == last or (arc is None and not is_part_of_a_tree(given))

    @invariant()
    def nothing_held_out_is_taught_and_the_counts_are_true(self):
        shown = self.shown()
        aside = {normalised_key(each.forms) for each in shown if self.role(each) != "train"}
        with self.service.store.corpora.open(self.service.store.models.get(self.name)) as ledger:
            learned = [entry.sentence for entry in (*ledger.labelled(), *ledger.pool(1000))]
            assert sorted(list(each.forms) for each in learned) == sorted(
                each.forms for each in shown if normalised_key(each.forms) not in aside
            )
            for layer in ("morphology", "entities", "sense"):
                values = [self.value(labels, layer) for each in shown for labels in each.labels]
                assert sorted(ledger.tag_counts(layer).elements()) == sorted(filter(None, values))
        listed = self.service.get(f"{self.route}/documents")["documents"]
        assert [d["id"] for d in listed for _ in range(d["sentences"])] == [
            s.document for s in shown
        ]

    def teardown(self):
        while self.open_exports:
            reply, expected = self.open_exports.pop()
            assert reply.read().decode() == expected


@pytest.fixture(autouse=True)
def smallest_batches(monkeypatch):
    monkeypatch.setattr(importing, "BATCH_SENTENCES", 2)
    monkeypatch.setattr(writing, "BATCH", 2)
    monkeypatch.setattr(corpora, "PROMPT_SECONDS", 0)
    monkeypatch.setattr("geiton_service.api.corpus.CHARACTERS_A_WRITE", 1)
    monkeypatch.setattr("geiton.formats.output._PARTS_TO_LOOK_AHEAD", 1)
    monkeypatch.setattr("geiton_server.corpus.export.PAGE", 1)
    monkeypatch.setattr("geiton_server.corpus.ledger.FIRST_PAGE", 1)
    monkeypatch.setattr("geiton_server.corpus.tables.FIRST_PAGE", 1)


def test_any_history_agrees_with_a_simple_model(service, monkeypatch):
    # No job learns here, so erasing must not wait for one.
    monkeypatch.setitem(KINDS, "erase", KINDS["erase"]._replace(waits_for=("import", "backfill")))
    # Shrinking takes minutes against a server, and the failing history is printed without it.
    chosen = settings(max_examples=12, stateful_step_count=25, phases=[Phase.generate])
    run_state_machine_as_test(lambda: Corpus(service), settings=chosen)
