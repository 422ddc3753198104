"""Who did what to whom, from raw Greek, in one call by each way of tagging."""

import io
import json

import pytest
from click.testing import CliRunner
from udtools import udeval

from geiton import Tagger
from geiton_service.cli import geiton as command
from tests import trees
from tests.core.formats.samples import validation_errors
from tests.fixtures import as_conllu
from tests.needs import package

TEXT = "Η Ελένη περιμένει τον ψηλό θείο της Άννας. Τον Παύλο ψάχνει η μικρή γάτα από την Κρήτη."
FACTS = [("Ελένη", "περιμένω", "θείος"), ("γάτα", "ψάχνω", "Παύλος")]
NAMES = [("Ελένη", "PERSON"), ("Άννας", "PERSON"), ("Παύλο", "PERSON"), ("Κρήτη", "LOC")]
PHRASES = ["Η Ελένη", "τον ψηλό θείο", "της Άννας", "Τον Παύλο", "η μικρή γάτα", "την Κρήτη"]


@pytest.fixture(scope="module")
def model_file(parser_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("whole") / "model"
    path.write_bytes(parser_model)
    return path


@pytest.fixture
def route(service, parser_model):
    service.install(service.create("el"), parser_model)
    return "/v1/models/el/tag"


def fact(rows):
    """Give the subject, verb and object, from each word's lemma, head and relation."""
    root = next(number for number, (_, head, _) in enumerate(rows, 1) if head == 0)
    lemmas = {relation: lemma for lemma, head, relation in rows if head in (0, root)}
    return lemmas["nsubj"], lemmas["root"], lemmas["obj"]


def test_through_the_api(service, route):
    text = f"😀\n\n{TEXT}"
    asked = {"text": text, "fields": ["lemma", "head", "deprel"], "offsets": "utf-16"}
    sentences = service.post(route, asked)["sentences"][1:]

    def covered(span):
        return text.encode("utf-16-le")[2 * span["start"] : 2 * span["end"]].decode("utf-16-le")

    assert [fact([tuple(word.values()) for word in s["words"]]) for s in sentences] == FACTS
    assert [(covered(span), span["label"]) for s in sentences for span in s["spans"]] == NAMES
    assert [covered(phrase) for s in sentences for phrase in s["noun_phrases"]] == PHRASES


def test_through_the_library(model_file):
    document = Tagger.load(model_file).annotate(TEXT)
    rows = ([(w.lemma, w.head, w.deprel) for w in each.words] for each in document.sentences)
    assert list(map(fact, rows)) == FACTS
    assert [(entity.text, entity.label) for entity in document.entities] == NAMES
    assert [phrase.text for phrase in document.noun_phrases] == PHRASES


def test_through_spacy(model_file):
    nlp = package("spacy").blank("el")
    nlp.add_pipe("geiton", config={"model": str(model_file)})
    doc = nlp(TEXT)
    roles = ({t.dep_: t.lemma_ for t in (s.root, *s.root.children)} for s in doc.sents)
    assert [(own["nsubj"], own["ROOT"], own["obj"]) for own in roles] == FACTS
    assert [(span.text, span.label_) for span in doc.ents] == NAMES
    assert [chunk.text for chunk in doc.noun_chunks] == PHRASES


def test_through_udpipes_api(service, route):
    def rows(**steps):
        result = service.post("/integrations/udpipe/process", data=steps)["result"]
        return result, [line.split("\t") for line in result.split("\n") if line[:1].isdigit()]

    assert "parser" in service.get("/integrations/udpipe/models")["models"]["el"]
    tagged, words = rows(data=TEXT.partition(".")[0], tokenizer="", tagger="")
    assert {word[6] for word in words} == {"_"}
    _, words = rows(data=tagged, parser="")
    assert fact([(word[2], int(word[6]), word[7]) for word in words]) == FACTS[0]


def test_a_reply_shows_the_arcs_that_voted_and_only_the_layers_asked_for(service, route):
    asked = {"text": TEXT, "layers": ["syntax"], "neighbors": 32}
    sentence = service.post(route, asked)["sentences"][0]
    subject = sentence["words"][1]
    assert ("spans" in sentence, "lemma" in subject) == (False, False)
    assert [phrase["text"] for phrase in sentence["noun_phrases"]] == PHRASES[:3]
    nearest = subject["syntax_neighbors"][0]
    assert (nearest["tag"], nearest["words"][nearest["head"] - 1][-2:]) == ("nsubj", "ει")
    assert sum(each["vote"] for each in subject["syntax_neighbors"]) == pytest.approx(1, abs=0.01)
    without = service.post(route, {"text": TEXT, "layers": ["morphology"]})["sentences"][0]
    assert ("noun_phrases" in without, "head" in without["words"][0]) == (False, False)


def test_a_fill_and_a_job_write_valid_trees(service, route, sample, tmp_path):
    text = "\n\n".join(sentence.text for sentence in sample[:30])
    service.upload("el", text, "pool.txt")
    filled = service.get("/v1/models/el/corpus", fill=True).text
    job = service.post("/v1/jobs", {"kind": "tag", "model": "el", "text": text})
    service.result(job)
    tagged = service.get(f"/v1/jobs/{job['id']}/output").text
    assert "HEAD,DEPREL" in filled
    assert validation_errors(filled + tagged, tmp_path, "--level", "2") == ""


def test_the_official_scorer_agrees_with_evaluate_on_raw_text(model_file, tmp_path):
    gold = trees.treebank(30, seed=1)
    # This file follows other conventions than the model, so the scores are below 1.
    for number, sentence in enumerate(gold):
        root = sentence.labels("syntax").index("0:root") + 1
        arcs = [f"{root}:obl" if "nmod" in arc else arc for arc in sentence.labels("syntax")]
        gold[number] = sentence.with_labels("syntax", [a.replace("amod", "det") for a in arcs])
    (tmp_path / "gold.conllu").write_bytes(as_conllu(gold))
    (tmp_path / "raw.txt").write_text(" ".join(each.text for each in gold), "utf-8")

    def run(name, file, *options):
        arguments = [name, str(model_file), str(tmp_path / file), *options]
        return CliRunner().invoke(command, arguments, catch_exceptions=False).stdout

    ours = json.loads(run("evaluate", "gold.conllu", "--output", "json"))["layers"]["syntax"]
    files = as_conllu(gold).decode(), run("tag", "raw.txt")
    official = udeval.evaluate(*(udeval.load_conllu(io.StringIO(f), "file", {}) for f in files))
    assert (ours["uas"], ours["las"]) == pytest.approx((official["UAS"].f1, official["LAS"].f1))
    assert 0.7 < ours["las"] < ours["uas"] < 1
