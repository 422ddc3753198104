import json
from importlib.resources import files

import pytest
from click.testing import CliRunner

from geiton_service.cli import geiton

DEMO = str(files("geiton.demo") / "el_demo.conllu")


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(geiton, arguments)


def test_compare_prints_a_table_and_writes_the_pictures(run, tmp_path):
    (tmp_path / "comparison").mkdir()
    (tmp_path / "comparison" / "confusion-crf.svg").write_text("from an earlier run")
    result = run("compare", DEMO, "--methods", "Most_Frequent, ibk", "--task", "upos")
    figures = json.loads((tmp_path / "comparison" / "comparison.json").read_text())
    best = figures["results"][0]
    assert (
        f"{100 * best['score']['value']:.2f} ({100 * best['score']['low']:.1f} to" in result.stdout
    )
    assert len(best["curve"]) == 4
    assert sorted(path.name for path in (tmp_path / "comparison").glob("*.svg")) == [
        "confusion-ibk.svg",
        "confusion-most-frequent.svg",
        "curve.svg",
    ]


def test_generated_files_and_a_users_own_rules_can_be_compared(run):
    run("generate", "3", "--output", "rules", "--out", "mine.rules")
    run("generate", "mine.rules", "--sentences", "20", "--out", "xor.tsv")
    run("generate", "mine.rules", "--sentences", "5", "--seed", "1", "--out", "test.tsv")
    options = "--methods", "ibk", "--sizes", "all", "--output", "json"
    from_file = json.loads(run("compare", "xor.tsv", "test.tsv", *options).stdout)
    from_rules = json.loads(run("compare", "--rules", "mine.rules", "--window=1", *options).stdout)
    assert (from_file["training_words"], from_rules["training_words"]) == (420, 10_500)
    assert from_rules["results"][0]["score"]["value"] == 1


def test_generate_points_out_the_misprint_and_takes_the_format_from_the_name(run, tmp_path):
    result = run("generate", "1", "--sentences", "1", "--window", "5", "--out", "train.ARFF")
    assert "rule set 1, line 8: this rule never fires" in result.stderr
    assert "@attribute 'b[+2]' {0,1,2,.}" in (tmp_path / "train.ARFF").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compare"], "Give a training file"),
        (["compare", DEMO, "--rules", "1"], "Give a training file"),
        (["compare", DEMO, "--window", "5"], "only with --rules"),
        (["compare", DEMO, "--sizes", "1,000"], "whole numbers"),
        (["generate", "5", "--out", "made.tsv"], "neither a file nor a built-in rule set"),
        (["generate", "2", "--sentences", "0", "--out", "made.tsv"], "at least 1"),
    ],
)
def test_bad_arguments_are_refused_and_write_nothing(run, tmp_path, arguments, message):
    result = run(*arguments)
    assert result.exit_code != 0
    assert message in result.stderr
    assert list(tmp_path.iterdir()) == []
