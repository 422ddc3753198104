"""Words that differ from their text, on their way through a corpus and the annotation tools."""

import json

import pytest

from tests.service.integrations import test_doccano as doccano
from tests.service.integrations.helpers import labelled
from tests.service.integrations.test_label_studio import Project, region
from tests.service.test_documents import CORPUS, exported, found

TEXT = "Η <b>R&amp;D</b> έχει καθυ-\nστέρηση σ-\nτα κράτη-\nμέλη."
FORMS = ["Η", "R&D", "έχει", "καθυστέρηση", "σ", "τα", "κράτη-μέλη", "."]
TAGS = ["DET", "X", "VERB", "NOUN", "ADP", "DET", "NOUN", "PUNCT"]


@pytest.fixture
def annotated(service):
    service.upload(service.create("el"), TEXT, "report.txt")
    labels = [{"word": word, "tag": tag} for word, tag in enumerate(TAGS)]
    edit(service, "labels", labels=labels)
    return service


def edit(service, action, **body):
    [sentence] = found(service)
    service.post(f"{CORPUS}/sentences/{sentence['id']}/{action}", {"annotator": "maria", **body})


def words(service):
    [sentence] = found(service)
    text = sentence["text"]
    return [(w["form"], text[w["start"] : w["end"]], w["tag"]) for w in sentence["words"]]


@pytest.mark.parametrize(
    ("word", "pieces"),
    [
        (1, {"R": "R", "&": "&amp;", "D": "D"}),
        (3, {"καθ": "καθ", "υστέρηση": "υ-\nστέρηση"}),
        (3, {"καθυ": "καθυ", "στέρηση": "στέρηση"}),
        (6, {"κράτη": "κράτη", "-": "-\n", "μέλη": "μέλη"}),
    ],
)
def test_a_cleaned_word_is_split_by_its_own_letters(annotated, word, pieces):
    before = words(annotated)
    edit(annotated, "split-word", word=word, forms=list(pieces))
    new = [(*piece, None) for piece in pieces.items()]
    assert words(annotated) == [*before[:word], *new, *before[word + 1 :]]
    assert_reads_back(annotated)


def test_a_broken_word_becomes_a_multiword_token_and_is_found_by_it(annotated):
    edit(annotated, "split-word", word=3, forms=["κατά", "υστέρηση"], multiword=True)
    assert "4-5\tκαθυστέρηση\t" in exported(annotated)
    assert found(annotated, form="καθυστέρηση")[0]["matches"] == [3, 4]
    assert_reads_back(annotated)


@pytest.mark.parametrize(
    ("word", "count", "form"), [(0, 3, "Η R&D έχει"), (2, 2, "έχει καθυστέρηση"), (4, 2, "στα")]
)
def test_joined_words_stay_clean(annotated, word, count, form):
    edit(annotated, "merge-words", word=word, count=count)
    expected = [*FORMS[:word], form, *FORMS[word + count :]]
    assert [own for own, _, _ in words(annotated)] == expected
    assert found(annotated)[0]["text"] == TEXT
    assert_reads_back(annotated)


@pytest.mark.parametrize(("word", "forms"), [(6, ["κράτη-", "μέλη"]), (7, ["κράτη", "-μέλη"])])
def test_the_hyphen_of_a_broken_compound_joins_either_half(annotated, word, forms):
    edit(annotated, "split-word", word=6, forms=["κράτη", "-", "μέλη"])
    edit(annotated, "merge-words", word=word)
    assert [form for form, _, _ in words(annotated)[6:8]] == forms
    assert_reads_back(annotated)


def test_a_tab_between_joined_words_becomes_a_space(service):
    service.upload(service.create("el"), "Νέα\tΥόρ-\nκη", "a.txt", format="text")
    edit(service, "merge-words", word=0)
    assert words(service) == [("Νέα Υόρκη", "Νέα Υόρ-\nκη", None)]


def assert_reads_back(service):
    """An export, or the text itself, changes nothing when it comes back; JSONL makes a copy."""
    before, lines = words(service), exported(service, format="jsonl")
    files = {"report.txt": TEXT, "a.jsonl": lines, "a.conllu": exported(service)}
    for name, content in files.items():
        service.upload("el", content, name)
        assert words(service) == before
    service.upload(service.create("copy"), lines, "a.jsonl")
    [copy] = service.get("/v1/models/copy/corpus/sentences")["sentences"]
    assert (copy["text"], copy["words"]) == (TEXT, found(service)[0]["words"])


def test_an_export_from_before_a_split_brings_its_labels_and_keeps_the_split(annotated):
    earlier = exported(annotated)
    edit(annotated, "split-word", word=1, forms=["R", "&", "D"])
    annotated.upload("el", earlier.replace("μέλη\t_", "μέλη\tκράτος-μέλος"), "a.conllu")
    assert [tag for _, _, tag in words(annotated)] == ["DET", None, None, None, *TAGS[2:]]
    assert found(annotated)[0]["words"][-2]["lemma"] == "κράτος-μέλος"


def test_doccano_gets_back_the_spans_that_it_gave(service):
    text = "😀 Ναι. <b>Άν-\nνα</b> &amp; Μαρία σ-\nτην Αθή-\nνα."
    service.create("ner", task="entities")
    spans = ("<b>Άν-\nνα</b>", "PER"), ("Αθή-\nνα", "LOC")
    assert doccano.send(service, "ner", doccano.line(text, *spans))["unplaced"] == []
    named = {form: tag for form, tag in labelled(service, "ner").items() if tag != "O"}
    assert named == {"Άννα": "B-PER", "Αθήνα": "B-LOC"}
    records = map(json.loads, doccano.export(service, "ner").splitlines())
    covered = [doccano.covered(r["text"], a, b) for r in records for a, b, _ in r["label"]]
    assert covered == ["Άν-\nνα", "Αθή-\nνα"]


def test_label_studio_shows_and_takes_the_original_of_each_word(service, el):
    project = Project(service, el, text=TEXT)
    [prediction] = project.predict()
    shown = [item["value"]["text"] for item in prediction["result"] if item["type"] == "labels"]
    assert shown == ["Η", "R&amp;D", "έχει", "καθυ-\nστέρηση", "σ", "τα", "κράτη-\nμέλη", "."]
    assert project.save(*prediction["result"])["unplaced"] == []
    project.save(region("καθυ-\nστέρηση", "ADV", text=TEXT), second=1)
    assert labelled(service, el)["καθυστέρηση"].startswith("ADV")
