"""Which layer a file's labels go to, and that every layer comes back from an export."""

import json

import pytest

from geiton import formats
from geiton.document import Document, Sentence
from geiton.errors import FormatError
from geiton.settings import Layer, Settings
from tests.core.formats.samples import TREEBANK, WHOLE_FORMATS, read

CHUNK, SENSE = Layer("chunk", "span"), Layer("sense")
FORMS = ("Anna", "runs")
LAYERS = {
    "morphology": ("PROPN|Case=Nom", "VERB"),
    "lemmas": ("Anna", "run"),
    "xpos": ("NNP", "VBZ"),
    "entities": ("B-PER", "O"),
    "chunk": ("B-NP", "B-VP"),
    "sense": ("person", "motion"),
}
SYNTAX = {"syntax": ("2:nsubj", "0:root")}
LISTS = {
    "tokens": FORMS,
    "upos": ["PROPN", "VERB"],
    "feats": ["Case=Nom", "_"],
    "lemma": LAYERS["lemmas"],
    "ner": LAYERS["entities"],
    **{name: LAYERS[name] for name in ("xpos", "chunk", "sense")},
}
WEBANNO = """#FORMAT=WebAnno TSV 3.3
#T_SP=dkpro.POS|PosValue|coarseValue
#T_SP=dkpro.MorphologicalFeatures|value
#T_SP=dkpro.Lemma|value
#T_SP=dkpro.NamedEntity|value
#T_SP=webanno.custom.Chunk|value
#T_SP=webanno.custom.Sense|value

1-1\t0-4\tAnna\tNNP\tPROPN\tCase=Nom\tAnna\tPER\tNP\tperson
1-2\t5-9\truns\tVBZ\tVERB\t_\trun\t_\tVP\tmotion
"""
FILES = {
    "conllu": "1\tAnna\tAnna\tPROPN\tNNP\tCase=Nom\t_\t_\t_\tNER=B-PER|Chunk=B-NP|sense=person\n"
    "2\truns\trun\tVERB\tVBZ\t_\t_\t_\t_\tNER=O|Chunk=B-VP|sense=motion\n",
    "columns": "".join(",".join(row) + "\n" for row in (LISTS, *zip(*LISTS.values(), strict=True))),
    "jsonl": json.dumps(LISTS),
    "webanno": WEBANNO,
}


def only(*names):
    return {name: LAYERS[name] for name in names}


def table(*names, header=()):
    rows = [header, *zip(FORMS, *(LAYERS[name] for name in names), strict=True)]
    return "".join("\t".join(row) + "\n" for row in rows if row)


def layers(text, **settings):
    [sentence] = read(text, "a.txt", **settings)
    return sentence.layers


@pytest.mark.parametrize("task", ["morphology", "xpos", "entities", "chunk", "sense"])
@pytest.mark.parametrize("format", FILES)
def test_every_layer_that_a_file_names_is_read_whatever_the_task(format, task):
    [sentence] = read(FILES[format], "a.txt", task=task, layers=(CHUNK, SENSE))
    assert (sentence.layers, sentence.main) == (LAYERS, task)


@pytest.mark.parametrize("format", FILES)
def test_a_layer_that_nobody_declared_is_not_read(format):
    assert layers(FILES[format]) == only("morphology", "lemmas", "xpos", "entities")


def test_a_treebank_keeps_the_rest_in_its_extras():
    first, second = read(TREEBANK)
    assert list(first.layers) == ["morphology", "lemmas", "xpos", "syntax"]
    assert first.labels("syntax")[:2] == ("0:root", "4:case")
    assert list(first.extras.columns) == ["DEPS", "MISC"]
    assert [node[0] for node in first.extras.nodes + second.extras.nodes] == ["2-3", "1.1"]


@pytest.mark.parametrize("layer", ["morphology", "xpos", "entities"])
@pytest.mark.parametrize(
    "spell",
    [
        "{0}\t{2}\n{1}\t{3}\n",
        "{0}/{2} {1}/{3}\n",
        "<s>\n{0}\t{2}\n{1}\t{3}\n</s>\n",
        '{{"tokens": ["{0}", "{1}"], "tags": ["{2}", "{3}"]}}',
    ],
    ids=["columns", "slashed", "vertical", "jsonl"],
)
def test_unnamed_tags_go_to_the_layer_that_their_spelling_shows(spell, layer):
    text = spell.format(*FORMS, *LAYERS[layer])
    [sentence] = read(text, "a.tsv")
    assert (sentence.layers, sentence.main) == (only(layer), layer)
    assert formats.inspect(text.encode(), "a.tsv", Settings()).task == layer


@pytest.mark.parametrize(
    ("task", "layer"),
    [("upos", "entities"), ("xpos", "entities"), ("entities", "morphology")],
)
def test_tags_of_another_layer_than_the_tasks_fill_their_own(task, layer):
    [sentence] = read(table(layer), "a.tsv", task=task)
    assert (sentence.layers, sentence.main) == (only(layer), task)


@pytest.mark.parametrize("task", ["morphology", "upos", "xpos"])
def test_entity_spans_never_become_parts_of_speech(task):
    text = json.dumps({"text": "Anna runs", "label": [[0, 4, "PER"]]})
    assert layers(text, task=task) == only("entities")


def test_spans_over_every_word_are_the_tasks_tags():
    text = json.dumps({"text": "Anna runs", "label": [[0, 4, "NNP"], [5, 9, "VBZ"]]})
    assert layers(text, task="xpos") == only("xpos")


def test_a_model_with_a_tag_set_of_its_own_keeps_it_in_its_main_layer():
    assert layers(table("xpos"), options={"tagset": ["NN"]}) == {"morphology": LAYERS["xpos"]}


def test_unnamed_columns_of_parts_of_speech_and_of_entities_are_both_read():
    assert layers(table("morphology", "entities")) == only("morphology", "entities")


def test_the_main_layer_is_that_of_the_column_of_tags():
    [sentence] = read(table("xpos", "entities", header=("word", "pos", "ner")), "a.tsv")
    assert (sentence.layers, sentence.main) == (only("xpos", "entities"), "xpos")


def test_the_main_layer_does_not_depend_on_the_first_sentence():
    rows = ["1\tAnna\t_\t_\tNNP", "1\truns\t_\tVERB\tVBZ"]
    sentences = read("".join(row + "\t_" * 5 + "\n\n" for row in rows))
    assert [sentence.tags for sentence in sentences] == [(None,), ("VERB",)]


def test_the_option_layer_chooses_the_column_and_its_layer():
    text = table("xpos", "entities")
    assert layers(text, options={"layer": "xpos"}) == only("xpos", "entities")
    assert layers(table("morphology"), options={"layer": "lemmas"}) == only("morphology")


def test_an_unnamed_column_beside_named_ones_is_the_tasks():
    text = table("morphology", "xpos", header=("word", "upos", "fine"))
    assert layers(text, task="xpos") == only("morphology", "xpos")


@pytest.mark.parametrize("column", [None, "Phrase", "3"])
def test_a_layer_of_ones_own_comes_from_the_column_that_it_names(column):
    text = table("morphology", "chunk", header=("word", "upos", column or "Chunk"))
    declared = (Layer("chunk", "span", column),)
    for task in ("morphology", "chunk"):
        assert layers(text, task=task, layers=declared) == only("morphology", "chunk")


def test_a_header_may_name_only_a_layer_of_ones_own():
    assert layers(table("sense", header=("word", "sense")), layers=(SENSE,)) == only("sense")


@pytest.mark.parametrize(
    ("column", "first"), [("Gloss", (None,) * 3 + ("Patras", None)), ("XPOS", None)]
)
def test_a_layer_of_ones_own_comes_from_any_place_in_conllu(column, first):
    settings = Settings(layers=(Layer("sense", "tag", column),))
    sentences = formats.read(TREEBANK.encode(), "a", settings)
    assert sentences[0].labels("sense") == (first or read(TREEBANK)[0].labels("xpos"))
    assert "".join(formats.conllu.write(sentences, settings)) == TREEBANK


@pytest.mark.parametrize(("own", "usual"), [(CHUNK, "entities"), (SENSE, "xpos")])
def test_an_unnamed_column_that_could_be_of_two_layers_is_refused(own, usual):
    text = table(own.name)
    with pytest.raises(
        FormatError, match=f"(?s)could be of the layer {usual} or {own.name}.*--layer"
    ):
        read(text, "a.tsv", layers=(own,))
    for settled in (
        {"layers": (own,), "options": {"layer": own.name}},
        {"layers": (own,), "task": own.name},
        {"layers": (own, "morphology")},
    ):
        assert read(text, "a.tsv", **settled)[0].layers == only(own.name)


def test_a_further_column_of_spans_is_refused_if_it_could_be_of_two_layers():
    with pytest.raises(FormatError, match="could be of the layer chunk or entities"):
        layers(table("morphology", "entities"), layers=(CHUNK,))
    with pytest.raises(FormatError, match="could be in column 2 or 3"):
        layers(table("chunk", "entities"), task="chunk", layers=(CHUNK,))


@pytest.mark.parametrize("task", ["entities", "xpos", "sense"])
def test_a_column_named_after_the_task_wins_over_one_called_tag(task):
    text = table("morphology", task, header=("word", "tag", task))
    assert layers(text, task=task, layers=(SENSE,)) == only("morphology", task)


@pytest.mark.parametrize("task", ["morphology", "entities"])
def test_chunks_never_stand_in_for_numbered_entities(task):
    record = {"tokens": FORMS, "chunk_tags": LAYERS["chunk"], "ner_tags": [1, 0]}
    with pytest.raises(FormatError, match="'ner_tags' holds numbers"):
        layers(json.dumps(record), task=task)


def test_phrases_are_not_taken_for_entities():
    text = table("xpos", "chunk", "entities")
    assert layers(text) == only("entities")
    assert layers(text, layers=(CHUNK,)) == only("chunk", "entities")


def test_unnamed_tags_are_not_of_a_layer_that_another_column_names():
    text = table("chunk", "entities", header=("word", "tag", "ner"))
    assert layers(text, layers=(CHUNK,)) == only("chunk", "entities")
    [warning] = formats.inspect(text.encode(), "a.tsv", Settings()).warnings
    assert "Two columns or fields seem to hold the layer entities" in warning


@pytest.mark.parametrize("format", ["conllu", "columns", "jsonl"])
def test_a_faulty_layer_is_left_out_with_a_warning_unless_it_was_asked_for(format):
    text = FILES[format].replace("B-PER", "B-PER\\u0007" if format == "jsonl" else "B-PER\a")
    found = formats.inspect(text.encode(), "a.txt", Settings())
    assert "entities" not in found.layers
    assert "labels of the layer entities were not read. a.txt, line" in found.warnings[-1]
    with pytest.raises(FormatError, match="control character"):
        layers(text, layers=("morphology", "entities"))


@pytest.mark.parametrize(
    "text",
    [
        "Anna\tPROPN\tCase=Nom\tB-PER\nruns\tVERB.\t_\tO\nfar\tADV\t_\tO\n",
        '{"tokens": ["Anna", "runs", "far"], "upos": ["PROPN", "VERB.", "ADV"], '
        '"feats": ["Case=Nom", "_", "_"], "ner_tags": ["B-PER", "O", "O"]}',
    ],
)
def test_one_mistyped_part_of_speech_is_named_and_loses_nothing(text):
    assert layers(text) == {
        "morphology": ("PROPN|Case=Nom", "VERB.", "ADV"),
        "entities": ("B-PER", "O", "O"),
    }
    for data in (text, TREEBANK.replace("VERB", "VERB.")):
        [warning] = formats.inspect(data.encode(), "a", Settings()).warnings
        assert "'VERB.'" in warning


def test_a_fault_in_a_files_only_tags_refuses_it():
    with pytest.raises(FormatError, match="line 3: 'ask' is not an entity tag"):
        layers("word,ner\nAnna,B-PER\nruns,ask\n")


def test_a_list_of_numbers_is_left_out_with_a_warning():
    lines = f"{json.dumps(LISTS | {'ner': [1, 0]})}\n" * 3
    found = formats.inspect(lines.encode(), "a", Settings())
    assert found.warnings == [
        "'ner' was not read where it lacks a tag for each token. (count: 3)",
        "The values of column 'chunk' were not read. (count: 6)",
        "The values of column 'sense' were not read. (count: 6)",
    ]


@pytest.mark.parametrize("task", ["morphology", "xpos", "entities", "chunk", "sense"])
@pytest.mark.parametrize("format", WHOLE_FORMATS)
@pytest.mark.parametrize("given", [LAYERS, LAYERS | SYNTAX], ids=["tags", "tree"])
def test_an_export_reads_back_with_all_its_layers(given, format, task):
    settings = Settings(task=task, layers=(CHUNK, SENSE))
    sentences = [Sentence.of(FORMS, **given)]
    sentences += [Sentence.of(FORMS, **{name: given[name]}) for name in given]
    text = "".join(formats.write_documents([Document("a", tuple(sentences))], settings, format))
    expected = [
        {name: own for name, own in s.layers.items() if name != "syntax" or format != "columns"}
        for s in sentences
    ]
    assert [s.layers for s in formats.read(text.encode(), "export", settings)] == expected
