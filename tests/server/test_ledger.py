import unicodedata
from collections import Counter
from contextlib import suppress
from dataclasses import replace

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geiton.document import Document, Sentence, normalised_key
from geiton.entities import stray_continuations
from geiton.errors import ConflictError, GeitonError, InvalidInputError
from geiton.text.spelling import Speller
from geiton.text.tokenizer import Tokenizer
from geiton_server.corpus import documents, edits, export, search
from geiton_server.corpus.changes import ROLES, UPLOAD, Change, Declare, EditDocument, Move, Remove
from geiton_server.corpus.history import confirmed_words
from geiton_server.corpus.imports import plan_import
from geiton_server.corpus.ledger import Ledger
from geiton_server.corpus.tagsets import AllowedTags, plan_rename


def sentence(text, sent_id=None):
    """Read `Η/DET γάτα`, where a word without a slash is unlabelled."""
    words = [word.partition("/") for word in text.split()]
    made = Sentence.of([w[0] for w in words], [w[2] or None for w in words])
    return replace(made, sent_id=sent_id)


class Corpus(Ledger):
    def do(self, *steps, source="edit"):
        if steps:
            stored = msgspec.json.encode(Change(steps=steps, source=source, by="eleni"))
            self.apply(msgspec.json.decode(stored, type=Change))
            while any(work for _, work in self.tables.backfills.changes()):
                self.backfill()
        return self.latest

    @property
    def latest(self):
        return len(self.tables.records.changed)

    def upload(self, *sentences, role=None, name="upload", existing=None):
        given = tuple(sentence(s) if isinstance(s, str) else s for s in sentences)
        document = Document(name, given, file=name, has_own_id=False, is_declared=False)
        plan = plan_import(self, [document], role, existing)
        self.do(*plan.steps, source=UPLOAD)
        return plan

    def label(self, place, tags, source="edit", layer="morphology"):
        return self.do(*edits.label_words(self, self.id(place), {layer: tags}), source=source)

    def undo(self, number):
        self.do(*edits.undo(self, number))

    def id(self, place):
        return list(self.entries)[place]

    def shown(self):
        return [
            " ".join(f"{f}/{t}" if t else f for f, t in zip(s.forms, s.tags, strict=True))
            for s in (entry.sentence for entry in self.entries.values())
        ]


@pytest.fixture
def corpus():
    return Corpus()


def test_a_repeated_sentence_is_kept_but_enters_the_pool_once(corpus):
    report = corpus.upload(
        "Είναι εδώ", "Είναι εδώ", unicodedata.normalize("NFD", "Είναι εδώ")
    ).report
    assert (report.added, report.repeats) == (3, 2)
    assert (len(corpus.shown()), len(corpus.pool(10))) == (3, 1)


def test_labelled_duplicates_are_kept_and_sending_them_again_changes_nothing(corpus):
    file = [sentence("Ναι/INTJ", "a"), sentence("Ναι/ADV", "b"), sentence("Ναι/INTJ")]
    corpus.upload(*file)
    assert corpus.upload(*file).report.duplicates == 3
    assert corpus.shown() == ["Ναι/INTJ", "Ναι/ADV", "Ναι/INTJ"]


def test_labels_for_a_pool_sentence_join_it_and_bring_its_id(corpus):
    corpus.upload("Η γάτα", "Το σπίτι")
    assert corpus.upload(sentence("Η/DET γάτα/NOUN", "s1")).report.joined == 1
    assert corpus.shown() == ["Η/DET γάτα/NOUN", "Το σπίτι"]
    assert corpus.entries[corpus.id(0)].sentence.sent_id == "s1"


def test_a_later_upload_wins_over_an_earlier_one_but_not_over_a_person(corpus):
    corpus.upload("Το/DET είδα/NOUN")
    corpus.label(0, {0: "PRON"})
    plan = corpus.upload("Το/X είδα/VERB")
    assert corpus.shown() == ["Το/PRON είδα/VERB"]
    assert [(c.held, c.arrived) for c in plan.conflicts] == [("PRON", "X"), ("NOUN", "VERB")]


def test_a_suggestion_is_kept_with_its_source_but_is_no_label(corpus):
    corpus.upload("Το/DET είδα")
    steps = edits.label_words(corpus, corpus.id(0), {"morphology": {0: "X", 1: "VERB"}})
    steps = tuple(msgspec.structs.replace(step, is_suggestion=True) for step in steps)
    corpus.apply(Change(steps=steps, source="patterns"))
    assert (corpus.shown(), corpus.tag_counts()) == (["Το/DET είδα"], {"DET": 1})
    assert corpus.corrections_since(1) == []
    events = export.histories(corpus, corpus.entries[corpus.id(0)])["history"]
    assert [(e.tag, e.source, e.is_suggestion) for e in events] == [
        ("DET", "upload", False),
        ("X", "patterns", True),
        ("VERB", "patterns", True),
    ]


def test_a_renaming_keeps_to_its_layer(corpus):
    corpus.upload(Sentence.of(["και"], ["CONJ"], xpos=["CONJ"]))
    corpus.do(plan_rename(corpus, "CONJ", "Cj", layer="xpos"))
    assert corpus.sentences("train")[0].layers == {"morphology": ("CONJ",), "xpos": ("Cj",)}


def test_an_import_reports_overlap_with_the_test_sentences(corpus):
    corpus.upload("Η/DET γάτα/NOUN", "Ναι/INTJ")
    assert corpus.upload("Η/DET γάτα/NOUN", "Όχι/INTJ", role="test").report.test_overlap == 1
    assert corpus.upload("Όχι/INTJ", role="dev").report.test_overlap == 1


def test_taking_an_upload_back_keeps_what_people_or_other_uploads_hold(corpus):
    corpus.upload("Α/X Β/X", "Γ/X", "Δ")
    corpus.label(0, {1: "NOUN"})
    corpus.upload("Δ", "Ε")
    corpus.undo(1)
    assert corpus.shown() == ["Α Β/NOUN", "Δ", "Ε"]
    corrections = {s.forms: s.tags for (s,) in corpus.corrections_since(3)}
    assert corrections == {("Α", "Β"): (None, "NOUN"), ("Γ",): (None,)}


def test_a_newer_upload_keeps_its_labels_when_an_older_is_taken_back(corpus):
    corpus.upload("και/CONJ ή/CONJ")
    corpus.do(plan_rename(corpus, "CONJ", "CCONJ"))
    assert corpus.upload("και/CONJ ή/CONJ", "Ναι/INTJ", existing="update").report.conflicts == 0
    assert corpus.shown() == ["και/CCONJ ή/CCONJ", "Ναι/INTJ"]
    corpus.undo(1)
    assert corpus.shown() == ["και/CONJ ή/CONJ", "Ναι/INTJ"]


def test_a_persons_label_also_decides_for_a_copy_uploaded_later(corpus):
    corpus.upload(sentence("Το/DET είδα/VERB", "a"))
    corpus.label(0, {0: "PRON"})
    corpus.upload(sentence("Το/DET είδα/VERB", "b"), name="other")
    assert [s.tags[0] for s in corpus.sentences("train")] == ["PRON", "PRON"]


def test_a_dev_sample_of_the_pool_stays_aside_when_its_labels_come_in_a_file(corpus):
    corpus.upload("Ένα", "Δύο")
    drawn = corpus.do(Move(corpus.id(0), "dev"))
    corpus.upload("Ένα/NUM", "Δύο/NUM")
    assert [[s.tags for s in corpus.sentences(role)] for role in ("train", "dev")] == [
        [("NUM",)]
    ] * 2
    corpus.undo(drawn)
    assert len(corpus.sentences("train")) == 2


def test_words_merge_across_a_tab_or_line_break_with_a_space(corpus):
    corpus.upload(*Tokenizer.default("el").split("στη μεγάλη\tπόλη"))
    corpus.do(edits.respell_words(corpus, corpus.id(0), range(2, 4), None, multiword=False))
    (merged,) = corpus.sentences("train")
    assert (merged.forms[-1], merged.text) == ("μεγάλη πόλη", "στη μεγάλη πόλη")
    assert Sentence.of(["α\tβ"]).key != Sentence.of(["α", "β"]).key


def test_a_sentence_kept_only_by_a_label_survives_losing_it_to_a_merge(corpus):
    corpus.upload("Α Β")
    corpus.label(0, {0: "X"})
    corpus.undo(1)
    corpus.do(edits.respell_words(corpus, corpus.id(0), range(2), None, multiword=False))
    assert corpus.shown() == ["Α Β"]


def test_each_split_gives_a_new_sent_id(corpus):
    corpus.upload(sentence("Α Β Γ", "s"))
    for word in (2, 1):
        corpus.do(edits.split_sentence(corpus, corpus.id(0), word))
    assert [s.sent_id for s in corpus.sentences("train")] == ["s", "s.3", "s.2"]


def test_undoing_a_label_brings_back_the_one_before(corpus):
    corpus.upload("Το/DET")
    first, second = corpus.label(0, {0: "PRON"}), corpus.label(0, {0: "X"})
    corpus.undo(second)
    assert corpus.shown() == ["Το/PRON"]
    corpus.undo(first)
    assert corpus.shown() == ["Το/DET"]
    events = export.histories(corpus, corpus.entries[corpus.id(0)])["history"]
    assert [(e.tag, e.undone) for e in events] == [("DET", False), ("PRON", True), ("X", True)]


def test_a_persons_label_reaches_every_copy_of_the_sentence(corpus):
    corpus.upload("Ναι/X", "Ναι/ADV")
    corpus.label(0, {0: "INTJ"})
    assert corpus.shown() == ["Ναι/INTJ", "Ναι/INTJ"]


def test_a_renaming_covers_earlier_labels_only_even_after_an_undo(corpus):
    corpus.upload("και/CONJ ή/CONJ")
    correction = corpus.label(0, {0: "X"})
    corpus.do(plan_rename(corpus, "CONJ", "CCONJ"))
    corpus.undo(correction)
    corpus.label(0, {1: "CONJ"})
    assert corpus.shown() == ["και/CCONJ ή/CONJ"]


@pytest.mark.parametrize(
    ("old", "new", "part", "expected"),
    [
        ("PROPN", "NOUN", "head", "α/NOUN|Case=Dat β/B-PER"),
        ("PER", "PERSON", "head", "α/PROPN|Case=Dat β/B-PERSON"),
        ("Case=Dat", "Case=Gen", "feature", "α/PROPN|Case=Gen β/B-PER"),
        ("Case", "Kasus", "feature", "α/PROPN|Kasus=Dat β/B-PER"),
    ],
)
def test_a_part_of_every_tag_can_be_renamed(corpus, old, new, part, expected):
    corpus.upload("α/PROPN|Case=Dat β/B-PER")
    corpus.do(plan_rename(corpus, old, new, part))
    assert corpus.shown() == [expected]


def test_declaring_tags_ends_the_freedom_of_all_ud(corpus):
    assert AllowedTags(corpus).allows("NOUN|Case=Voc")
    corpus.do(Declare("morphology", ("NOUN|Case=Acc",)))
    allowed = AllowedTags(corpus)
    tags = ["NOUN|Case=Acc", "NOUN|*", "_|Case=Acc|*", "NOUN|Case=Voc", "VERB|*"]
    assert list(map(allowed.allows, tags)) == [True, True, True, False, False]


def test_splitting_and_merging_sentences_keeps_labels_and_their_history(corpus):
    corpus.upload("Πρώτη", sentence("Ήρθε/VERB Έφυγε/NOUN", "s1"), "Τελευταία")
    correction = corpus.label(1, {1: "VERB"})
    corpus.do(edits.split_sentence(corpus, corpus.id(1), 1))
    assert corpus.shown() == ["Πρώτη", "Ήρθε/VERB", "Έφυγε/VERB", "Τελευταία"]
    corpus.undo(correction)
    corpus.do(edits.merge_with_next(corpus, corpus.id(1)))
    merged = corpus.entries[corpus.id(1)].sentence
    assert (merged.text, merged.sent_id, merged.tags) == ("Ήρθε Έφυγε", "s1", ("VERB", "NOUN"))


def test_a_word_splits_into_parts_or_into_a_multiword_token(corpus):
    corpus.upload("Πάω/VERB στην/X Πάτρα/PROPN")
    for multiword, spans in ((False, ((4, 5), (5, 8))), (True, ((4, 8), (4, 8)))):
        step = edits.respell_words(
            corpus, corpus.id(0), range(1, 2), ["σ", "την"], multiword=multiword
        )
        split = corpus.do(step)
        assert corpus.shown() == ["Πάω/VERB σ την Πάτρα/PROPN"]
        assert corpus.entries[corpus.id(0)].sentence.spans[1:3] == spans
        corpus.undo(split)
        assert corpus.shown() == ["Πάω/VERB στην/X Πάτρα/PROPN"]


def test_half_a_multiword_token_cannot_be_merged_away(corpus):
    corpus.upload(*Tokenizer.default("el").split("Πάω στην Πάτρα."))
    with pytest.raises(InvalidInputError, match="half"):
        edits.respell_words(corpus, corpus.id(0), range(2, 4), None, multiword=False)
    corpus.do(edits.respell_words(corpus, corpus.id(0), range(1, 3), None, multiword=False))
    assert corpus.shown() == ["Πάω στην Πάτρα ."]


def test_a_split_with_later_labels_is_not_undone(corpus):
    corpus.upload("Α Β")
    split = corpus.do(edits.split_sentence(corpus, corpus.id(0), 1))
    corpus.label(1, {0: "X"})
    with pytest.raises(ConflictError, match="changed since"):
        corpus.undo(split)


def test_a_label_is_confirmed_by_a_review_or_by_being_given_again(corpus):
    corpus.upload("Α/X Β/X Γ/X")
    corpus.label(0, {0: "X", 1: "NOUN"})
    corpus.label(0, {2: "VERB"}, source="review")
    assert confirmed_words(corpus.entries[corpus.id(0)], "morphology") == {0, 2}


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ({"form": "ΛΥΣΗ"}, [1]),
        ({"form": "*ση"}, [1, 2]),
        ({"form": "?"}, [3]),
        ({"tag": "Case=Nom|noun"}, [1]),
        ({"state": "unlabelled"}, [0, 3]),
    ],
)
def test_search(corpus, terms, expected):
    corpus.upload("η/DET|* λύση/NOUN|Case=Nom θέση/NOUN|Case=Acc ?")
    ((_, words),) = search.search(corpus, search.SearchQuery(**terms), Speller("el"), 0, 9).hits
    assert words == expected


DOCUMENT_ACTIONS = ("lemma", "entity", "arcs", "arcs", "remove", "remove-document", "role")
ARC_EDITS = [
    {0: "2:det", 1: "0:root"},
    {0: "0:root"},
    {1: "1:obj"},
    {0: None},
    {1: "3:amod", 2: "1:obj"},
    {2: "0:root"},
]
small = st.integers(0, 5)
word = st.sampled_from(["αβ", "γδ/X", "αβ/Y", "εζ/X|*"])
file = st.lists(st.lists(word, min_size=1, max_size=3).map(" ".join), min_size=1, max_size=3)
action = st.one_of(
    st.tuples(st.just("upload"), file, st.sampled_from(["train", "dev"])),
    st.tuples(st.just("parse"), file, st.just("train")),
    st.tuples(
        st.sampled_from(
            ["label", "split", "merge", "respell", "undo", "rename", *DOCUMENT_ACTIONS]
        ),
        small,
        small,
    ),
)


def parsed(text):
    """Give a sentence XPOS, and a tree in which each word hangs from the one before."""
    plain = sentence(text).named("morphology")
    arcs = [f"{word}:{'nmod' if word else 'root'}" for word in range(len(plain.forms))]
    return plain.with_labels("syntax", arcs).with_labels("xpos", map(str.upper, plain.forms))


def is_part_of_a_tree(arcs):
    """Tell whether there is one root at most, and every word's line of heads comes to an end."""
    heads = {word: int(arc.split(":")[0]) for word, arc in enumerate(arcs, 1) if arc}
    reached = set(heads)
    for _ in arcs:
        reached = {heads[word] for word in reached if word in heads}
    is_inside = max(heads.values(), default=0) <= len(arcs)
    return is_inside and [*heads.values()].count(0) <= 1 and reached.isdisjoint(heads)


def act(corpus, kind, first, second):
    if kind == "upload":
        return corpus.upload(*first, role=second, existing=[None, "update", "new"][len(first) - 1])
    if kind == "parse":
        return corpus.upload(*map(parsed, first), role=second)
    if kind == "undo":
        return corpus.undo(corpus.latest - first)
    if kind == "rename":
        return corpus.do(plan_rename(corpus, "XY"[first % 2], "YZ"[second % 2]))
    entry = corpus.id(first % len(corpus.entries)) if corpus.entries else "none"
    plans = {
        "label": lambda: edits.label_words(
            corpus, entry, {"morphology": {second % 3: ["X", "Z", None][first % 3]}}
        ),
        "lemma": lambda: edits.label_words(
            corpus, entry, {"lemmas": {second % 3: ["λ", None][first % 2]}}
        ),
        "entity": lambda: edits.label_words(
            corpus, entry, {"entities": {second % 3: ["B-A", "I-A", "O", None][first % 4]}}
        ),
        "arcs": lambda: edits.label_words(corpus, entry, {"syntax": ARC_EDITS[second]}),
        "remove": lambda: [Remove(corpus.entry(entry).id)],
        "remove-document": lambda: [EditDocument(corpus.entry(entry).document, removed=True)],
        "role": lambda: [EditDocument(corpus.entry(entry).document, role=ROLES[second % 2])],
        "split": lambda: [edits.split_sentence(corpus, entry, second % 3)],
        "merge": lambda: [edits.merge_with_next(corpus, entry, across_documents=second > 2)],
        "respell": lambda: [edits.respell_words(corpus, entry, range(1), "αβ", multiword=False)],
    }
    return corpus.do(*plans[kind]())


@given(st.lists(action, min_size=5, max_size=25))
def test_any_history_keeps_counts_true_and_a_memory_in_step(actions):
    corpus, memory = Corpus(), {}

    def learned(taught):
        names = (layer.name for layer in corpus.settings.learned_layers)
        return tuple((name, own) for name in names if (own := taught.bare().layers.get(name)))

    def training():
        found = {}
        for taught in corpus.taught():
            if learned(taught):
                found.setdefault(taught.key, set()).add(learned(taught))
        return found

    for kind, *arguments in actions:
        before, held_out = corpus.revision, +corpus.tables.held_out.all()
        try:
            act(corpus, kind, *arguments)
        except GeitonError:
            assert corpus.revision == before
        if kind in ("upload", "parse") or held_out != +corpus.tables.held_out.all():
            memory = training()  # These take a refit.
        for group in corpus.corrections_since(before):
            memory[group[0].key] = set(filter(None, map(learned, group)))
        assert {key: tags for key, tags in memory.items() if tags} == training()
        sentences = [entry.sentence for entry in corpus.entries.values()]
        for layer in ("morphology", "xpos", "entities"):
            tags = Counter(tag for s in sentences for tag in s.labels(layer) if tag)
            assert corpus.tag_counts(layer) == tags
            assert sum(corpus.labelled_words(layer, role).total for role in ROLES) == tags.total()
        for each in sentences:
            assert not stray_continuations(each.labels("entities"))
        for each in (*sentences, *corpus.taught()):
            assert is_part_of_a_tree(each.labels("syntax"))
        arcs = [arc for each in sentences for arc in each.labels("syntax") if arc]
        assert corpus.tag_counts("syntax") == Counter(arc.split(":")[1] for arc in arcs)
        words = corpus.sizes["train", "words"] + corpus.sizes["dev", "words"]
        assert words == sum(len(s.forms) for s in sentences)
        check_indexes(corpus)


def check_indexes(corpus):
    entries = list(corpus.scan())
    held_out = {normalised_key(e.sentence.forms) for e in entries if e.role != "train"}
    train = [e for e in entries if normalised_key(e.sentence.forms) not in held_out]
    assert corpus.labelled() == [e for e in train if e.sentence.layers]
    assert corpus.in_role("dev") == [entry for entry in entries if entry.role == "dev"]
    raw = {entry.key for entry in train if not entry.sentence.layers}
    assert {entry.key for entry in corpus.pool(1000)} == raw
    assert all(entry in corpus.duplicates(entry.key, entry.role) for entry in entries)
    listed = {summary.id: summary.sentences for _, summary in documents.listed(corpus)}
    assert listed == Counter(entry.document for entry in entries)
    page = search.search(corpus, search.SearchQuery(form="β"), Speller(), 0, 1000)
    assert [entry for entry, _ in page.hits] == [e for e in entries if "β" in e.sentence.forms]


@given(st.lists(action, min_size=5, max_size=15))
def test_undoing_changes_from_the_last_restores_each_earlier_state(actions):
    corpus, states = Corpus(), []

    def state():
        return [(e.id, e.document, e.role, e.sentence) for e in corpus.scan()]

    for kind, *arguments in (item for item in actions if item[0] != "undo"):
        before, latest = state(), corpus.latest
        with suppress(GeitonError):
            act(corpus, kind, *arguments)
        states += [(corpus.latest, before)] * (corpus.latest > latest)
    for number, before in reversed(states):
        corpus.undo(number)
        assert state() == before
    assert not any(entry for _, entry in corpus.tables.entries.changes())
