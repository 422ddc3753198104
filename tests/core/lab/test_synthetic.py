import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from geiton.document import Sentence
from geiton.errors import FormatError, InvalidInputError, LimitError
from geiton.lab.synthetic import (
    BUILT_IN,
    Window,
    best_accuracy,
    generate,
    load_rules,
    parse_rules,
    rule_text,
    write_arff,
)
from tests import needs


def set_one(words, at):
    """The paper's first rule set, written the slow, obvious way. None stands for chance."""
    edge = (None, None)
    (a_before, b_before), (a, b), (a_after, b_after) = [edge, *words, edge][at : at + 3]
    label = {(1, 1): "x", (2, 1): "y", (0, 0): "z", (2, 0): "u"}.get((a, b))
    if (a_before, b) == (2, 2):
        label = "u"
    elif (a_before, b_before) == (0, 1):
        label = "t"
    if (a_after, b) == (0, 1):
        label = "y"
    if (a_after, b_after) == (1, 0):
        label = "x"
    return "z" if (a_after, b) == (2, 2) else label


def test_set_one_follows_the_paper():
    rules = load_rules("1")
    sentences, drawn = generate(rules, 200), []
    for sentence in sentences:
        assert (len(sentence.forms), sentence.forms[-1], sentence.tags[-1]) == (21, ".", ".")
        words = [tuple(map(int, form.split("/"))) for form in sentence.forms[:-1]]
        for at, tag in enumerate(sentence.tags[:-1]):
            if set_one(words, at) is None:
                drawn.append(tag)
            else:
                assert tag == set_one(words, at)
    assert set(drawn) == set("xyztu")
    assert best_accuracy(rules, sentences) == pytest.approx(1 - 0.8 * len(drawn) / (200 * 21))


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("2", {"0/0": "z", "0/1": "t", "1/0": "x", "1/1": "y"}),
        ("3", {"0/0": "y", "0/1": "x", "1/0": "x", "1/1": "y"}),
        ("4", {"0/0": "x", "0/1": "y", "0/2": "y", "1/0": "x", "1/1": "x", "1/2": "y"}),
    ],
)
def test_the_other_sets_follow_the_paper(name, table):
    made = generate(load_rules(name), 10)
    pairs = {pair for s in made for pair in zip(s.forms, s.tags, strict=True)}
    assert pairs == {*table.items(), (".", ".")}


def test_only_the_printed_set_has_a_dead_rule_and_it_cannot_reach_the_published_figures():
    assert [name for name in BUILT_IN if load_rules(name).dead_rules()] == ["1"]
    printed, corrected = (
        best_accuracy(rules, generate(rules, 2500)) for rules in map(load_rules, BUILT_IN[:2])
    )
    assert printed < 0.81
    assert corrected == pytest.approx(0.829, abs=0.004)


def test_the_seed_decides_the_sentences():
    rules = load_rules("1")
    assert generate(rules, 5, seed=3) == generate(rules, 5, seed=3) != generate(rules, 5, seed=4)


def test_a_rule_file_as_people_type_it_reads_like_the_clean_one(tmp_path):
    typed = rule_text("1").replace("0 1 2", "0, 1, 2").replace("=", " = ").replace("[-", "[−")
    typed = typed.replace("then", "\tTHEN").replace(" and ", " AND ").replace("\n", " \r\n")
    (tmp_path / "mine.txt").write_text(typed, encoding="utf-8-sig", newline="")
    assert generate(load_rules(str(tmp_path / "mine.txt")), 20) == generate(load_rules("1"), 20)


def test_a_rule_may_look_far_and_use_any_script():
    rules = parse_rules("input π: ναι όχι\nif π[-4]=ναι then ηχώ\notherwise σιωπή", "mine")
    for sentence in generate(rules, 5, length=8):
        echoes = ["ηχώ" if form == "ναι" else "σιωπή" for form in sentence.forms[:4]]
        assert list(sentence.tags) == ["σιωπή"] * 4 + echoes + ["."]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("if c=0 then x", "'c' is not among the inputs"),
        ("if a=2 then x", "never '2'; its values are 0, 1"),
        ("if a=0 or a=1 then x", "not a condition"),
        ("if len(a)=1 then x", "not a condition"),
        ("else if a=0 then x", "needs an `if`"),
        ("input a: 2", "declared twice"),
        ("input b: 1/2", "not a name"),
        ("a=0 -> x", "not a rule"),
    ],
)
def test_a_bad_rule_is_refused_with_its_line(line, cause):
    with pytest.raises(FormatError, match=f"mine, line 2: .*{cause}"):
        parse_rules(f"input a: 0 1\n{line}", "mine")


@given(st.lists(st.sampled_from([*rule_text("1").split(), "\n", "\n", "[", "=", "é"]), max_size=30))
def test_any_text_gives_rules_or_a_clear_refusal(pieces):
    try:
        rules = parse_rules("input a: 0 1 2\n" + " ".join(pieces), "mine")
    except FormatError as error:
        assert str(error).startswith("mine")  # noqa: PT017
    else:
        assert rules.labels


def test_a_word_that_no_rule_labels_is_pointed_out():
    with pytest.raises(InvalidInputError, match="no label to a word with a=1"):
        generate(parse_rules("input a: 0 1\nif a=0 then x", "mine"), 5)


def test_sizes_past_the_limits_are_refused(tmp_path):
    with pytest.raises(LimitError, match="number of words"):
        generate(load_rules("2"), 10**9)
    with pytest.raises(InvalidInputError, match="window"):
        Window(load_rules("2"), 0)
    (tmp_path / "long").write_text("#" * 300_000)
    with pytest.raises(LimitError, match="200,000"):
        load_rules(str(tmp_path / "long"))


@pytest.mark.parametrize(
    ("size", "rows"),
    [
        (1, ["0,2,x", "1,0,z", ".,.,."]),
        (2, ["?,0,?,2,x", "0,1,2,0,z", "1,.,0,.,."]),
        (3, ["?,0,1,?,2,0,x", "0,1,.,2,0,.,z", "1,.,?,0,.,?,."]),
    ],
)
def test_arff_has_a_row_per_word_through_any_window(size, rows):
    sentence = Sentence.of(["0/2", "1/0", "."], ["x", "z", "."])
    text = "".join(write_arff(Window(load_rules("1"), size), [sentence]))
    assert text.split("@data\n")[1].split() == rows
    assert text.count("@attribute") == 2 * size + 1


def test_weka_loads_the_arff_and_learns_from_it(tmp_path):
    weka, window = needs.program("weka"), Window(load_rules("4"), 5)
    for name, count in (("train", 30), ("test", 2)):
        lines = write_arff(window, generate(window.rules, count, seed=count))
        (tmp_path / f"{name}.arff").write_text("".join(lines))
    options = ["-v", "-o", "-t", tmp_path / "train.arff", "-T", tmp_path / "test.arff"]
    command = [weka, "-c", "weka.classifiers.trees.J48", "--", *options]
    report = " ".join(subprocess.run(command, capture_output=True, text=True).stdout.split())
    assert "Correctly Classified Instances 42 100 %" in report
