import json

import click
import pytest
from click.testing import CliRunner

import geiton
from geiton import demo
from geiton.formats import conllu
from geiton.settings import Settings
from geiton_service.cli import geiton as command
from geiton_service.cli.options import settings_options
from tests.core.formats.samples import TREEBANK, read_tagged

ENTITIES = "Η O\nΜαρία B-PER\nμένει O\nστη O\nΝέα B-LOC\nΥόρκη I-LOC\n. O\n"


def run(*arguments, input=None, fails=False):
    result = CliRunner().invoke(
        command, list(map(str, arguments)), input=input, catch_exceptions=False
    )
    assert bool(result.exit_code) == fails, result.output
    return result.stderr if fails else result.stdout


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    path = tmp_path_factory.mktemp("commands") / "corpus.conllu"
    path.write_text("".join(conllu.write(demo.sentences()[:40], Settings())), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def model(corpus):
    path = corpus.with_name("el.geiton")
    assert "Wrote" in run("train", corpus, "--out", path, "--language", "el")
    return path


def test_standard_input_is_tagged_as_raw_text(model):
    [sentence] = read_tagged(run("tag", model, input="Πάω στην Πάτρα."))
    assert sentence.forms == ("Πάω", "σ", "την", "Πάτρα", ".")
    assert sentence.tags[-1] == "PUNCT"


def test_json_has_offsets_and_evidence(model):
    options = ["--output", "json", "--neighbors", 2, "--alternatives", 1]
    _, second = json.loads(run("tag", model, *options, input="Ναι.\r\nΗ Άννα ήρθε."))["sentences"]
    word = second["words"][1]
    assert (word["form"], word["start"], len(word["neighbors"])) == ("Άννα", 8, 2)
    empty = json.loads(run("tag", model, *options, input=""))
    version = geiton.load(model).checksum[:12]
    generator = f"geiton tagger, model {model.name}, version {version}"
    assert empty.pop("generator") == generator
    assert empty == {"model": model.name, "version": version, "sentences": []}


def test_a_conllu_file_keeps_its_words_unless_it_is_called_text(model, tmp_path):
    path = tmp_path / "in.conllu"
    path.write_text(TREEBANK, encoding="utf-8")
    output = run("tag", model, path)
    assert "4\tΠάτρα\tΠάτρα\t" in output
    assert run("tag", model, input=TREEBANK) == output
    as_prose = run("tag", model, "--format", "text", "--output", "columns", input=TREEBANK)
    assert "sent_id\t" in as_prose


def test_evaluation_is_printed_for_people_and_programs(model, corpus):
    result = json.loads(run("evaluate", model, corpus, "--output", "json"))
    assert (result["accuracy"], result["sentences"]) == (1, 40)
    assert "100.00%" in run("evaluate", model, corpus)


def test_entities_are_recognised_as_the_task(tmp_path):
    source, model = tmp_path / "names.txt", tmp_path / "names.geiton"
    source.write_text(ENTITIES, encoding="windows-1253")
    run("train", source, "--out", model, "--encoding", "windows-1253")
    text = "Η Μαρία μένει στη Νέα Υόρκη."
    assert "NER=B-PER" in run("tag", model, input=text)
    [sentence] = json.loads(run("tag", model, "--output", "json", input=text))["sentences"]
    assert [span["text"] for span in sentence["spans"]] == ["Μαρία", "Νέα Υόρκη"]
    assert "precision" in run("evaluate", model, "-", input=ENTITIES)


def test_options_win_over_the_settings_file(tmp_path, corpus):
    settings, model = tmp_path / "settings.json", tmp_path / "m.geiton"
    settings.write_text('\ufeff{"task": "upos", "seed": 1}', encoding="utf-8")
    options = ["--settings", settings, "--seed", 2, "--dev", corpus]
    assert "dev sentences" in run("train", "-", "--out", model, *options, input=TREEBANK)
    assert geiton.load(model).settings == Settings(task="upos", seed=2)


def test_naming_an_encoder_chooses_the_pretrained_engine():
    show = click.command()(settings_options(lambda settings: click.echo(repr(settings))))
    output = CliRunner().invoke(show, ["--encoder", "my/encoder"]).output
    assert "engine='pretrained'" in output
    assert "encoder='my/encoder'" in output


def test_a_teacher_changes_the_encoder_but_adds_no_examples(model, tmp_path):
    pool, alone, taught = tmp_path / "pool.txt", tmp_path / "alone", tmp_path / "taught"
    pool.write_text("Η γάτα πάει στην αυλή. Ο σκύλος τρώει.", encoding="utf-8")
    run("train", "-", pool, "--out", alone, input=TREEBANK)
    run("train", "-", pool, "--out", taught, "--teacher", model, input=TREEBANK)
    assert taught.read_bytes() != alone.read_bytes()
    assert geiton.load(taught).examples == 7


@pytest.mark.parametrize(
    ("options", "text", "message"),
    [
        ([], "Η γάτα κοιμάται.", "No word has a label. Labels come in"),
        ([], "", "no words"),
        (["--task", "entities"], TREEBANK, "label for the task 'entities'"),
        ([], TREEBANK.replace("\tσε", ""), "standard input, line 7"),
        (["--language", "Modern Greek"], TREEBANK, "language"),
        (["--column", "5"], TREEBANK, "go by name"),
    ],
    ids=range(6),
)
def test_training_refuses_bad_input_and_writes_nothing(options, text, message, tmp_path):
    assert message in run("train", "-", "--out", tmp_path / "m", *options, input=text, fails=True)
    assert not list(tmp_path.iterdir())


def test_training_never_overwrites_its_corpus(corpus):
    assert "would overwrite" in run("train", corpus, "--out", corpus, fails=True)


def test_a_base_and_a_word_list_are_learned_from(model, corpus, tmp_path):
    words, out = tmp_path / "words.txt", tmp_path / "m"
    words.write_text("γάτα\nγάτες\n", encoding="utf-8")
    options = ["--out", out, "--base", model, "--lexicon", words]
    assert "7 labelled words and" in run("train", "-", *options, input=TREEBANK)
    tagger = geiton.load(out)
    assert (tagger.settings.language, "γάτες" in tagger.lexicon) == ("el", True)
    assert tagger.base_examples == geiton.load(model).examples
    assert "would overwrite" in run("train", corpus, "--base", out, "--out", out, fails=True)


def test_training_says_how_it_read_each_file(tmp_path):
    arguments = ["train", "-", "--out", str(tmp_path / "m"), "--engine", "classic"]
    said = CliRunner().invoke(command, arguments, input=ENTITIES).stderr
    assert "standard input: columns, task entities: 1 document, 1 sentence, 7 words" in said
    assert "Η/O Μαρία/B-PER" in said


@pytest.fixture(scope="module")
def guesses(model):
    path = model.with_name("guesses.conllu")
    text = " ".join(sentence.text for sentence in demo.sentences()[40:60])
    path.write_text(run("tag", model, input=text), encoding="utf-8")
    return path


def test_no_command_takes_a_taggers_output_for_gold_unasked(model, corpus, guesses, tmp_path):
    train = ["train", "--out", tmp_path / "a.geiton"]
    for arguments in (
        [*train, guesses],
        [*train, corpus, "--base", guesses],
        [*train, corpus, guesses, "--dev", guesses, "--as", "suggestions"],
        ["evaluate", model, guesses],
        ["audit", guesses],
        ["inspect", guesses],
    ):
        assert "--as labels or --as suggestions" in run(*arguments, fails=True)
    for arguments in ([*train, guesses], ["evaluate", model, guesses], [*train, corpus]):
        assert "only suggestions" in run(*arguments, "--as", "suggestions", fails=True)
    assert "100.00%" in run("evaluate", model, guesses, "--as", "labels")


def test_suggestions_beside_a_corpus_are_never_examples(corpus, guesses, tmp_path):
    out, examples = tmp_path / "a.geiton", []
    for kind in ("suggestions", "labels"):
        run("train", corpus, guesses, "--out", out, "--engine", "classic", "--as", kind)
        examples.append(geiton.load(out).examples)
    gold = sum(sentence.labelled for sentence in demo.sentences()[:40])
    assert examples[0] == gold < examples[1]
