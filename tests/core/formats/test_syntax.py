"""Trees on their way out, and back in. The arcs here are given, and no parser runs."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from geiton import formats, trees
from geiton.document import Document, Sentence
from geiton.formats import replies
from geiton.results import Alternative, Analysis, Prediction
from geiton.settings import Settings
from geiton.text.tokenizer import Tokenizer
from tests.core.formats.samples import (
    TREEBANK,
    analysed,
    pipe_of,
    read,
    read_tagged,
    repeating,
    validation_errors,
)
from tests.core.test_noun_phrases import any_tree
from tests.needs import package

RAW = Document("a", tuple(Tokenizer.default("el").split("Πάω στην Πάτρα. Ναι")))
WORDS = ["Η", "γάτα", "τρώει", "ψάρι"]


def chain(forms):
    """Hang each word from the next."""
    return [*(f"{head}:nmod" for head in range(2, len(forms) + 1)), "0:root"]


def parser(*asked, **layers):
    return pipe_of(Settings(), asked, morphology=repeating("NOUN"), syntax=chain, **layers)


def tagged(text, pipe, **options):
    documents = formats.read_documents(text.encode(), "a.conllu", Settings(), labels=False)
    return "".join(formats.write(pipe(documents), **options))


def exported(sentence, pipe, format="conllu", **options):
    documents = [Document("a", (sentence,))]
    return "".join(formats.write_documents(documents, Settings(), format, fill=pipe, **options))


def cells(text, column):
    rows = (line.split("\t") for line in text.split("\n"))
    return [row[getattr(formats.conllu, column)] for row in rows if row[0].isdecimal()]


def is_tree(heads):
    reached = {0}
    for _ in heads:
        reached |= {word for word, head in enumerate(heads, 1) if head in reached}
    return len(reached) == len(heads) + 1 and list(heads).count(0) == 1


def test_a_real_tree_is_written_and_needs_no_placeholder(tmp_path):
    text = "".join(formats.write(parser()([RAW]), confidence=True))
    assert cells(text, "HEAD") == ["2", "3", "4", "5", "0", "0"]
    assert cells(text, "MISC")[0] == "Confidence=0.900|SyntaxConfidence=0.900"
    assert text == "".join(formats.write(parser()([RAW]), confidence=True, placeholder_tree=True))
    alone = pipe_of(Settings(), syntax=chain)([Document("b", RAW.sentences)])
    padded = "".join(formats.write(alone, placeholder_tree=True))
    assert (cells(padded, "HEAD"), set(cells(padded, "UPOS"))) == (cells(text, "HEAD"), {"X"})
    assert validation_errors(text + padded, tmp_path, "--level", "2") == ""


def test_a_files_own_tree_and_graph_stay_unless_syntax_is_asked_for(tmp_path):
    kept = tagged(TREEBANK, parser(), confidence=True)
    assert [cells(kept, name) for name in ("HEAD", "DEPREL", "DEPS")] == [
        cells(TREEBANK, name) for name in ("HEAD", "DEPREL", "DEPS")
    ]
    assert "\n1.1\t" in kept
    assert "SyntaxConfidence" not in kept
    replaced = tagged(TREEBANK, parser("syntax"))
    assert cells(replaced, "HEAD") == ["2", "3", "4", "5", "0", "2", "0"]
    assert set(cells(replaced, "DEPS")) == {"_"}
    assert ("\n1.1\t" in replaced, "\n2-3\t" in replaced) == (False, True)
    for text in (kept, replaced):
        assert validation_errors(text, tmp_path, "--level", "2") == ""


def test_a_placeholder_tree_gives_way_to_a_real_one():
    flat = formats.write(
        pipe_of(Settings(), morphology=repeating("X"))([RAW]), placeholder_tree=True
    )
    assert cells(tagged("".join(flat), parser()), "HEAD") == ["2", "3", "4", "5", "0", "0"]


@pytest.mark.parametrize(
    ("own", "wanted"),
    [
        ("_\t_ 1\tflat _\t_", "3:nmod 1:flat 0:root"),
        ("0\troot _\t_ _\t_", "0:root 3:nmod 1:dep"),
        ("2\t_ 0\t_ 2\t_", "2:nmod 0:root 2:dep"),
        ("9\tobj _\t_ _\t_", "9:obj _:_ _:_"),
        ("x\tobj _\t_ _\t_", "x:obj _:_ _:_"),
        ("2\tobj 1\tobj _\t_", "2:obj 1:obj 0:root"),
        ("_\troot _\tobj _\t_", "_:root _:obj _:_"),
    ],
)
def test_the_rest_of_a_tree_is_fitted_around_a_files_own_arcs(own, wanted):
    text = "".join(f"{n}\tα\t_\t_\t_\t_\t{arc}\t_\t_\n" for n, arc in enumerate(own.split(" "), 1))
    output = tagged(text, parser())
    assert list(
        map(":".join, zip(cells(output, "HEAD"), cells(output, "DEPREL"), strict=True))
    ) == (wanted.split())


@given(any_tree(), st.data())
def test_any_arcs_of_one_tree_are_completed_from_another(tree, data):
    order = data.draw(st.permutations(range(1, len(tree) + 1)))
    heads = dict(zip(order, [0, *order], strict=False))
    predicted = [(heads[word], "obj" if heads[word] else "root") for word in sorted(heads)]
    own = [data.draw(st.sampled_from([arc, None])) for arc in tree]
    whole = trees.completed(own, predicted)
    assert is_tree([head for head, _ in whole])
    assert all((head == 0) == (relation == "root") for head, relation in whole)
    assert all(arc in (None, new) for arc, new in zip(own, whole, strict=True))


HALF_DONE = Sentence.of(
    WORDS,
    morphology=["DET", "NOUN|*", None, None],
    syntax=[None, "1:flat", "4:_", None],
    entities=["O", None, None, None],
).view("morphology")
FILLER = parser(entities=repeating("B-PER", "I-PER", "O"), xpos=repeating("N"))


@pytest.mark.parametrize("format", ["conllu", "jsonl"])
def test_a_fill_suggests_every_layer_around_the_labels(format):
    text = exported(HALF_DONE, FILLER, format)
    [sentence] = read(text, "a")
    assert sentence.layers == HALF_DONE.layers
    assert sentence.suggestions == {
        "morphology": (None, "NOUN", "NOUN", "NOUN"),
        "syntax": ("3:nmod", None, "4:nmod", "0:root"),
        "entities": (None, "B-PER", "O", "O"),
        "xpos": ("N",) * 4,
    }
    [whole] = read(text, "a", options={"as_": "suggestions"})
    assert whole.suggestions["syntax"] == ("3:nmod", "1:flat", "4:nmod", "0:root")


def test_a_filled_tree_is_valid_and_marked(tmp_path):
    text = exported(HALF_DONE, FILLER)
    assert validation_errors(text, tmp_path, "--level", "2") == ""
    marks = [formats.conllu.misc_entries(misc)["Predicted"] for misc in cells(text, "MISC")]
    assert marks[0] == "Predicted=HEAD,DEPREL,XPOS"
    assert marks[2] == "Predicted=UPOS,FEATS,DEPREL,NER,XPOS"


@pytest.mark.parametrize(
    ("old", "new", "layer", "label"),
    [
        ("\t0\troot", "\t1\tobj", "syntax", "1:obj"),
        ("\t0\troot", "\t0\tdep", "syntax", "0:dep"),
        ("\tN\t", "\tV\t", "xpos", "V"),
        ("\tNOUN\t", "\tVERB\t", "morphology", "VERB"),
        ("NER=O", "NER=B-LOC", "entities", "B-LOC"),
    ],
)
def test_correcting_one_layer_of_a_filled_word_makes_no_label_of_the_others(old, new, layer, label):
    [sentence] = read(new.join(exported(HALF_DONE, FILLER).rsplit(old, 1)))
    assert {name: own[-1] for name, own in sentence.layers.items() if own[-1]} == {layer: label}


def test_filled_arcs_that_another_tool_has_renumbered_are_still_no_labels():
    rows = [line.split("\t") for line in exported(Sentence.of(WORDS), parser()).split("\n")[3:7]]
    for row in rows:
        row[0], row[6] = str(int(row[0]) + 1), str(int(row[6]) and int(row[6]) + 1)
    [sentence] = read("\n".join(map("\t".join, [["1", "«", *"_" * 8], *rows])) + "\n")
    assert sentence.layers == {}
    assert sentence.suggestions["syntax"] == (None, "3:nmod", "4:nmod", "5:nmod", "0:root")


def test_json_and_data_frames_have_the_tree_and_read_back_with_it():
    package("pandas")
    [document] = parser()([RAW])
    line = "".join(formats.write([document], "jsonl"))
    first, last = json.loads(line)["sentences"]
    assert [first["words"][0][name] for name in ("head", "deprel", "syntax_confidence")] == [
        *(2, "nmod", 0.9)
    ]
    assert last["noun_phrases"] == [{"start": 16, "end": 19, "text": "Ναι"}]
    frame = document.to_pandas()
    assert list(frame.columns[-3:]) == ["head", "deprel", "syntax_confidence"]
    for text, name in ((line, "a.jsonl"), (frame.to_csv(sep="\t", index=False), "a.tsv")):
        trees_read = [list(sentence.labels("syntax")) for sentence in read_tagged(text, name)]
        assert trees_read == [chain(sentence.forms) for sentence in RAW.sentences]


def test_heads_that_are_not_counted_from_one_are_not_read():
    record = {"tokens": ["Η", "γάτα"], "upos": ["DET", "NOUN"], "deprel": ["det", "root"]}
    for heads, arcs in (([2, 0], ("2:det", "0:root")), ([1, 1], None), ([2, 7], None)):
        [sentence] = read(json.dumps(record | {"head": heads}), "a.jsonl")
        assert sentence.layers.get("syntax") == arcs


def test_heads_count_tokens_where_multiword_tokens_came_whole():
    tokens = replies.of_words([["Ναι"], ["Στην", "Πάτρα", "μπες", "δωσ'το"]])
    forms = ("Σ", "την", "Πάτρα", "μπες", "το", "δωσ'")
    spans = tuple(tokens[1].spans[token] for token in (0, 0, 1, 2, 3, 3))
    words = [tokens[0], replace(tokens[1], forms=forms, spans=spans)]
    arcs = {1: ["0:root"], 6: ["3:case", "3:det", "4:obl", "0:root", "6:obj", "4:conj"]}
    inner = analysed(words, Settings(), syntax=lambda forms: arcs[len(forms)])
    found = inner.layers["syntax"]
    found.candidates[3, 1] = found.tags.index("6:obj")
    found = replace(found, probabilities=found.probabilities.repeat(8, axis=1))
    analysis = Analysis(words, Settings(), {"syntax": found}, 1).as_tokens(tokens, [1, 2, 1, 1, 2])
    wanted = ["2:case", "3:obl", "0:root", "3:conj"]
    assert analysis.labels(1) == {"syntax": wanted}
    assert [f"{word.head}:{word.deprel}" for word in analysis.words[1]] == wanted
    assert [part.head for part in analysis.words[1][0].parts] == [2, 2]
    assert analysis.words[1][1].syntax_alternatives == (Alternative("4:obj", 0.7),)
    assert analysis.words[1][3].syntax_confidence == 0.4
    assert replies.describe(analysis)[1].noun_phrases[0].text == "Πάτρα"


def test_a_text_without_words_has_no_arcs():
    assert (
        Analysis([], Settings(), {"syntax": Prediction.blank(Prediction.of([]).offsets)}).words
        == []
    )
