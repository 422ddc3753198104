import random
import re
import subprocess
from itertools import product

import pytest
from click.testing import CliRunner

from geiton_service.cli import geiton
from tests import needs

TRAIN = "ο,ος,5,NOUN\nο,ος,7,NOUN\nπιο,ος,5,ADJ\nθα,ει,6,VERB\nνα,ει,4,VERB\nη,α,4,NOUN\n"
TEST = "ο,ης,7,NOUN\nθα,ω,3,VERB\nπιο,ος,9,ADV\n"
EXPECTED = "ο,ης,7,NOUN,NOUN\nθα,ω,3,VERB,VERB\nπιο,ος,9,ADV,ADJ\n"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train").write_text(TRAIN)
    (tmp_path / "test").write_text(TEST)
    return tmp_path


def classify(flags):
    return CliRunner().invoke(geiton, ["classify", *flags.split()])


def test_each_test_line_comes_back_with_its_class(folder):
    result = classify("-f train -t test -o out")
    assert (folder / "out").read_text() == EXPECTED
    assert result.stdout == "overall accuracy:        0.666667  (2/3)\n"


def test_values_may_be_attached_to_their_flags_or_not(folder):
    attached = classify("-ftrain -ttest -o- -mM:N3 -w2 -k3 -dID -L2 -FC4.5 -a0 +vdb+di")
    apart = classify("-f train -t test -o - -m M:N3 -w ig -k 3 -d ID -L 2 +v db +v di")
    assert attached.stdout == apart.stdout
    assert re.fullmatch(r"(\S+ \{ .+ \} +\d\.\d+\n){3}", attached.stdout)


def test_the_output_is_named_as_timbl_names_it(folder):
    classify("-f train -t test")
    classify("-f train -t leave_one_out -mM:N3 -L2 -w0 -k2 -dED:1.5")
    assert (folder / "test.IB1.O.gr.k1.out").read_text() == EXPECTED
    assert (folder / "train.LOO.M:N3.L2.nw.k2.ED:1.5.out").exists()


def test_a_users_distances_replace_the_metrics(folder):
    (folder / "test").write_text("ας,ω,0,?\n")
    (folder / "near").write_text("2,ω,ει,0.1\n")
    assert classify("-f train -t test -o -").stdout == "ας,ω,0,?,NOUN\n"
    assert classify("-f train -t test -o - --distances near").stdout == "ας,ω,0,?,VERB\n"


def test_the_two_files_need_not_share_a_format(folder):
    (folder / "test").write_text(TEST.replace(",", "\t"))
    assert classify("-f train -t test -o -").stdout == EXPECTED.replace(",", " ")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-q2", "lacks the flag -q"),
        ("+D", "lacks the flag +D"),
        ("--clones=2", "lacks the flag --clones"),
        ("-a1", "lacks TiMBL's -a1 (IGTree)"),
        ("-mJ", "lacks TiMBL's -mJ (Jeffrey divergence)"),
        ("-mO:L2", "lacks TiMBL's -mL (Levenshtein distance)"),
        ("-w3", "lacks TiMBL's -w3 (chi-square)"),
        ("-dXY", "-d 'XY'"),
        ("+vn", "+v 'n'"),
        ("-F Sparse", "'Sparse' is not a table format"),
        ("-t cross_validate", "-t cross_validate"),
        ("-mO:I4", "features run from 1 to 3"),
        ("-mO:I2:M1-2", "feature 2 two metrics"),
        ("-mO:N2", "train, line 1: Feature 2 is numeric, but here it is 'ος'"),
        ("-k0", "-k"),
        ("-t absent", "absent: No such file"),
        ("-o train", "would overwrite an input"),
        ("--distances test", "test, line 1: Give the number of a feature"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name_and_writes_nothing(folder, flags, message):
    result = classify(f"-f train -t test -o out {flags}")
    assert result.exit_code != 0
    assert message in result.stderr
    assert sorted(path.name for path in folder.iterdir()) == ["test", "train"]
    assert (folder / "train").read_text() == TRAIN


def test_a_test_file_without_classes_is_refused_with_the_way_out(folder):
    (folder / "test").write_text("ο,ης,7\n")
    assert "then the class or ?" in classify("-f train -t test -o out").stderr


def generated(seed, rows, spread):
    """Four symbols and a number. The class follows three of them, but not always."""
    chance = random.Random(seed)
    for _ in range(rows):
        symbols = [min(chance.randrange(n), chance.randrange(n)) for n in (3, 5, 8, spread)]
        number = chance.gauss(symbols[0], 2)
        label = (symbols[0] + symbols[1] // 2 + (number > 1) + (chance.random() < 0.2)) % 4
        yield (
            ",".join([*(f"v{symbol}" for symbol in symbols), f"{number:.4f}", "WXYZ"[label]]) + "\n"
        )


def both(folder, flags, *, test="test", rows=60, seed=0):
    (folder / "train").write_text("".join(generated(flags, 150, 20)))
    (folder / "test").write_text("".join(generated(f"{flags} {seed}", rows, 30)))
    flags = f"-f train -t {test} {flags} +vdb+di"
    command = [needs.program("timbl"), *flags.split(), "-o", "theirs"]
    subprocess.run(command, check=True, capture_output=True)
    theirs = (folder / "theirs").read_text().splitlines()
    return list(zip(classify(f"{flags} -o -").stdout.splitlines(), theirs, strict=True))


def differing(pairs):
    """Compare the text exactly, and the numbers but for their last digit."""
    number = re.compile(r"(?<= )\d[\d.e+-]*")

    def numbers(line):
        return [float(found) for found in number.findall(line)]

    return [
        (ours, theirs)
        for ours, theirs in pairs
        if number.sub("", ours) != number.sub("", theirs)
        or numbers(ours) != pytest.approx(numbers(theirs), rel=2e-5, abs=1e-9)
    ]


def assert_same(pairs, flags):
    # Unweighted MVDM sums such as 1/3 + 1/6 and 1/2 are one distance here; rounding parts them
    # for TiMBL.
    allowed = len(pairs) // 50 if "M" in flags and "-w0" in flags else 0
    assert len(differing(pairs)) <= allowed, differing(pairs)


METRICS = ["-mO", "-mM", "-mM -L3", "-mO:N5", "-mM:N5:I2", "-mO:M1,3-4:I5"]
METHODS = [f"{metric} -w{weights}" for metric in METRICS for weights in "012"]


@pytest.mark.parametrize("method", METHODS)
def test_timbl_gives_the_same_classes_votes_and_distances(folder, method):
    votes = product([1, 3, 7], ["Z", "ID", "ED:2:1.5"])
    assert_same([pair for k, d in votes for pair in both(folder, f"{method} -k{k} -d{d}")], method)


@pytest.mark.parametrize("metric", METRICS)
def test_timbl_gives_the_same_inverse_linear_votes_to_a_row_on_its_own(folder, metric):
    # After its first tie, TiMBL 6.5 counts equal votes for the rest of the file.
    runs = (both(folder, f"{metric} -k{k} -dIL", rows=1, seed=k) for k in range(2, 10))
    assert_same([pair for run in runs for pair in run], metric)


@pytest.mark.parametrize("method", METHODS)
def test_timbl_leaves_one_out_in_the_same_way(folder, method):
    runs = (both(folder, f"{method} {rest}", test="leave_one_out") for rest in ["-k1", "-k4 -dID"])
    assert_same([pair for run in runs for pair in run], method)
