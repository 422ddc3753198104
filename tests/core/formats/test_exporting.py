import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from geiton import formats
from geiton.document import Document, Sentence
from geiton.errors import InvalidInputError
from geiton.formats import output
from geiton.settings import Settings
from geiton.text.tokenizer import Tokenizer
from tests.core.formats.samples import (
    TREEBANK,
    WHOLE_FORMATS,
    pipe_of,
    read,
    repeating,
    validation_errors,
)

RAW = Tokenizer.default("el").split("«Πάω στο σπίτι», είπε. Ναι.")
GUESS = "NOUN|Case=Acc|Number=Sing"
SCHEMES = {
    "morphology": [
        None,
        "ADP",
        GUESS,
        "NOUN|*",
        "VERB|*",
        "_|Case=Nom|*",
        "_|Case=Acc",
        "NOUN|Case=_|*",
    ],
    "entities": [None, "O", "B-LOC"],
    "xpos": [None, "NNS", "$,"],
}
METADATA = st.dictionaries(
    st.sampled_from(["speaker", "τόπος"]),
    st.sampled_from(["Άννα Λ.", "1999", 1999, "", " a\nb", None, ["x"], "1.10", '"a"']),
)


def guessing(tag, task="morphology"):
    def tags(forms):
        return [tag if form.isalpha() or "|" not in tag else "PUNCT" for form in forms]

    return pipe_of(Settings(task=task), lemmas=repeating("λ"), **{task: tags})


def export(documents, format="conllu", task="morphology", **options):
    return "".join(output.write_documents(documents, Settings(task=task), format, **options))


def essentials(documents):
    return [
        (
            d.id,
            d.metadata,
            [(s.forms, s.tags, s.lemmas, s.role) for s in d.sentences],
        )
        for d in documents
    ]


def again(text, task="morphology"):
    return list(formats.read_documents(text.encode(), "export", Settings(task=task)))


@st.composite
def corpora(draw, task):
    def labelled(sentence):
        tags = [draw(st.sampled_from(SCHEMES[task])) for _ in sentence.forms]
        lemmas = [draw(st.sampled_from([None, "ο", "Νέα Υόρκη"])) for _ in sentence.forms]
        role = draw(st.sampled_from([None, "dev"]))
        return replace(sentence.with_tags(tags).with_lemmas(lemmas), role=role)

    return [Document(name, tuple(map(labelled, RAW)), draw(METADATA)) for name in ("α", "b 2")]


@pytest.mark.parametrize("task", SCHEMES)
@pytest.mark.parametrize("format", WHOLE_FORMATS)
@settings(max_examples=15)
@given(data=st.data())
def test_every_export_reads_back_as_it_was(format, task, data):
    corpus = data.draw(corpora(task))
    assert essentials(again(export(corpus, format, task), task)) == essentials(corpus)
    if format != "columns":
        filled = export(
            corpus, format, task, fill=guessing({"morphology": GUESS}.get(task, "O"), task)
        )
        assert essentials(again(filled, task)) == essentials(corpus)


@pytest.mark.parametrize("format", ["conllu", "jsonl"])
def test_syntax_comments_and_multiword_tokens_survive(format):
    assert export(again(export(again(TREEBANK), format))) == TREEBANK


def test_a_lone_file_comes_back_without_a_heading_and_parts_share_one():
    plain = TREEBANK.partition("\n")[2]
    assert export(again(plain)) == plain
    parts = [Document("tale", (sentence,)) for sentence in RAW]
    assert export(parts).count("# newdoc") == 1


def test_a_prediction_that_someone_has_corrected_is_a_label():
    document = Document("a", (Sentence.of(["Η", "γάτα", "τρώει"], ["DET", None, None]),))
    filled = export([document], fill=guessing(GUESS))
    assert [line.split("\t")[9].split("|")[0] for line in filled.split("\n")[3:6]] == [
        "Predicted=LEMMA",
        "Predicted=LEMMA,UPOS,FEATS",
        "Predicted=LEMMA,UPOS,FEATS",
    ]
    [sentence] = read(
        filled.replace("γάτα\tλ", "γάτα\tγάτα").replace("τρώει\tλ\tNOUN", "τρώει\tλ\tVERB")
    )
    assert sentence.tags == ("DET", None, "VERB|Case=Acc|Number=Sing")
    assert sentence.lemmas == (None, "γάτα", None)
    assert "syntax" not in sentence.layers


def test_an_accepted_prediction_is_a_label_and_another_tools_key_stays():
    filled = export([Document("a", (Sentence.of(["γάτα"]),))], fill=guessing(GUESS))
    [accepted] = read(filled.replace("Predicted=LEMMA,UPOS,FEATS|", ""))
    assert (accepted.tags, accepted.extras.columns) == ((GUESS,), {})
    foreign = TREEBANK.replace("Gloss=Patras", "Predicted=Yes")
    assert export(again(foreign)) == foreign


def test_columns_refuse_predictions():
    with pytest.raises(InvalidInputError, match="cannot tell predictions"):
        output.write_documents([], Settings(), "columns", fill=guessing(GUESS))


@pytest.mark.parametrize(("task", "guess"), [("morphology", "NOUN"), ("entities", "O")])
def test_a_release_passes_the_validator_at_every_level(task, guess, tmp_path):
    no_tree = read("1\tΑ\u0301ννα" + "\t_" * 8 + "\n2\tήρθε" + "\t_" * 8 + "\n")
    uploaded_again = again(export([Document("x", tuple(RAW))]))[0].sentences
    corpus = [Document("a", tuple(RAW), {"by": "Άννα"}), Document("b", (*no_tree, *uploaded_again))]
    fill = guessing(f"{guess}|Case=Acc" if task == "morphology" else guess, task)
    release = export(corpus, task=task, fill=fill, placeholder_tree=True)
    assert validation_errors(release, tmp_path) == ""
    assert not any(s.layers for document in again(release, task) for s in document.sentences)


def test_the_history_in_a_servers_export_is_passed_over():
    event = {"change": 1, "word": 0, "tag": "B-LOC", "layer": "entities"}
    history = {"history": [event], "lemma_history": [event], "layer_history": {"xpos": [event]}}
    plain = export(again(TREEBANK), "jsonl")
    extended = export(again(TREEBANK), "jsonl", extras=[history, history])
    assert "layer_history" in extended
    assert again(extended) == again(plain)


def test_the_words_of_a_line_win_over_its_rows():
    line = json.loads(export(again(TREEBANK), "jsonl").split("\n")[0])
    line["words"][0] |= {"tag": "AUX", "xpos": "Au"}
    assert "\tAUX\tAu\t_\t0\troot\t" in export(again(json.dumps(line)))


def test_a_guess_goes_beside_a_words_labels_where_it_lacks_any():
    sentence = Sentence.of(["Η", "γάτα"], ["DET", "NOUN"], ["ο", None])
    line = json.loads(export([Document("a", (sentence,))], "jsonl", fill=guessing("ADJ")))
    article, noun = line["words"]
    assert "prediction" not in article
    assert (noun["tag"], noun["prediction"]) == (
        "NOUN",
        {"tag": "ADJ", "lemma": "λ", "confidence": 0.8},
    )


def test_a_sentence_keeps_its_id_though_an_earlier_one_has_none():
    named = replace(Sentence.of(["Ναι"]), sent_id="s1")
    exported = export([Document("", (Sentence.of(["Όχι"]), named))])
    assert [sentence.sent_id for sentence in read(exported)] == ["s2", "s1"]
