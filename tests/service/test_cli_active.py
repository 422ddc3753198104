import json

import pytest
from click.testing import CliRunner

from geiton import demo, formats
from geiton.settings import Settings
from geiton_service.cli import geiton

SLIP = "Πάω στην Πάτρα για δύο μέρες."


def run(*arguments):
    return CliRunner().invoke(geiton, [*map(str, arguments), "--engine", "classic"])


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """The sample, with a wrong label on the second word of a multiword token."""
    sentences = [
        s.with_tags([*s.tags[:2], s.tags[2].replace("=Acc", "=Gen"), *s.tags[3:]])
        if s.text == SLIP
        else s
        for s in demo.sentences()
    ]
    path = tmp_path_factory.mktemp("active") / "corpus.conllu"
    path.write_text("".join(formats.conllu.write(sentences, Settings())), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def test_file(corpus):
    path = corpus.with_name("test.conllu")
    path.write_text("".join(formats.conllu.write(demo.sentences()[::8], Settings())), "utf-8")
    return path


def test_audit_names_a_word_by_its_conllu_ids(corpus):
    suspects = json.loads(run("audit", corpus, "--output", "json").stdout)
    [slip] = [s for s in suspects[:10] if (s["sent_id"], s["word"]) == ("demo-004", 3)]
    assert slip["form"] == "την"
    assert slip["suggestion"] == slip["tag"].replace("=Gen", "=Acc")
    assert [s["score"] for s in suspects] == sorted((s["score"] for s in suspects), reverse=True)


def test_audit_shows_words_in_context_up_to_a_limit(corpus):
    result = run("audit", corpus, "--limit", 10)
    assert "demo-004, word 3: Πάω σ [την] Πάτρα" in result.stdout
    assert result.stdout.count(" -> ") == 10


def test_audit_numbers_sentences_that_have_no_id(tmp_path):
    path = tmp_path / "words.tsv"
    path.write_text("το\tDET\nείδα\tVERB\n\n" * 2 + "το\tPRON\nείδα\tVERB\n", encoding="utf-8")
    first = json.loads(run("audit", path, "--output", "json").stdout)[0]
    assert (first["sent_id"], first["word"], first["suggestion"]) == ("3", 1, "DET")


def test_simulate_writes_json_and_a_plot(corpus, test_file, tmp_path):
    plot = tmp_path / "curve.PNG"
    options = [
        "--unit",
        "word",
        "--budgets",
        "100, 300",
        "--quick",
        "--plot",
        plot,
        "--output",
        "json",
    ]
    points = json.loads(run("simulate", corpus, test_file, *options).stdout)["points"]
    assert [point["labelled"] for point in points] == [100, 300]
    assert 0 < points[0]["accuracy"] < points[1]["accuracy"] < 1
    assert points[0]["read"] > 100
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_simulate_starts_from_a_base(corpus, test_file):
    options = ["--budgets", 20, "--unit", "partial", "--quick", "--output", "json"]
    [alone], [helped] = (
        json.loads(run("simulate", corpus, test_file, *options, *base).stdout)["points"]
        for base in ([], ["--base", corpus])
    )
    assert helped["labelled"] <= 20
    assert helped["accuracy"] > alone["accuracy"] + 0.3


def test_simulate_prints_a_table(corpus, test_file):
    result = run(
        "simulate",
        corpus,
        test_file,
        "--budgets",
        50,
        "--strategy",
        "Random",
        "--unit",
        "Word",
        "--quick",
    )
    header, row = result.stdout.splitlines()
    assert (header.split(), row.split()[0]) == (["labelled", "read", "sentences", "accuracy"], "50")


def test_simulate_replays_a_pool_with_suggestions_and_patterns(corpus, test_file, tmp_path):
    (tmp_path / "words.tsv").write_text("και\tCCONJ\n", encoding="utf-8")
    options = ["--budgets", 5, "--budget-unit", "sentences", "--unit", "sentence", "--quick"]
    options += ["--suggestions", corpus, "--patterns", tmp_path / "words.tsv"]
    _, row, _, source = run("simulate", corpus, test_file, *options).stdout.splitlines()
    assert (row.split()[2], source.split()[-1]) == ("5", "100.00%")


def test_simulate_takes_each_suggested_text_for_one_sentence(tmp_path):
    pool, test, guesses, names = (tmp_path / n for n in ("a.iob2", "b.iob2", "c.jsonl", "d.csv"))
    pool.write_text("Ναι\tO\n.\tO\nΣτο\tO\nΡίο\tB-LOC\n\n", encoding="utf-8")
    test.write_text("Το\tO\nΡίο\tB-LOC\n\n", encoding="utf-8")
    guesses.write_text(json.dumps({"text": "Ναι . Στο Ρίο", "spans": [[10, 13, "LOC"]]}))
    names.write_text("Ρίο,LOC\nΡίο,ORG\nΚως,LOC\n", encoding="utf-8")
    options = ["--budgets", 4, "--quick", "--suggestions", guesses, "--patterns", names]
    result = run("simulate", pool, test, *options)
    assert "The suggestions, on 4 words" in result.stdout
    assert f"Warning: {names}: A pattern that has several labels" in result.stderr


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--budgets", "1,000", "like 1000,2000"),
        ("--budgets", "many", "like 1000,2000"),
        ("--strategy", "best", "least-confidence"),
        ("--plot", "curve.gif", ".png, .svg, .pdf"),
        ("--plot", "nowhere/curve.png", "no folder nowhere"),
    ],
)
def test_simulate_refuses_a_bad_option_before_it_starts(corpus, option, value, message):
    result = run("simulate", corpus, corpus, option, value)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_audit_finds_a_form_with_conflicting_lemmas(tmp_path):
    path = tmp_path / "lemmas.conllu"
    rows = (f"1\tγάτες\t{lemma}\tNOUN\t_\t_\t_\t_\t_\t_\n\n" for lemma in ("γάτα", "γάτα", "γάτος"))
    path.write_text("".join(rows), encoding="utf-8")
    [found] = json.loads(run("audit", path, "--output", "json").stdout)
    assert (found["sent_id"], found["kind"], found["lemma_suggestion"]) == ("3", "lemma", "γάτα")
    assert found["tag"] == found["suggestion"] == "NOUN"
    assert "lemma γάτος -> γάτα" in run("audit", path).stdout
    assert run("audit", path, "--no-lemmas").stdout == ""
