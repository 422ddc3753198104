import time
from email.utils import formatdate

import pytest
from click.testing import CliRunner

from geiton.catalog import downloads, treebanks
from geiton.errors import InvalidInputError, LimitError, NotFoundError, UnavailableError
from geiton_service.cli import geiton
from tests.core.catalog.mirror import BROKEN, CUT_OFF, SENTENCE

GDT = "/UD_Greek-GDT/r2.17/"


def test_the_command_saves_every_split_and_shows_the_licence(mirror, tmp_path):
    arguments = ["pull", "UD_Greek-GDT", "--to", str(tmp_path)]
    result = CliRunner().invoke(geiton, arguments)
    assert result.exit_code == 0
    assert "Licence: CC BY-NC-SA 3.0\n  The terms.\n" in result.stdout
    assert (tmp_path / "UD_Greek-GDT" / "el_gdt-ud-dev.conllu").read_bytes() == SENTENCE
    assert sorted(path.name for path in tmp_path.rglob("*")) == [
        "LICENSE.txt",
        "README.md",
        "UD_Greek-GDT",
        "el_gdt-ud-dev.conllu",
        "el_gdt-ud-test.conllu",
        "el_gdt-ud-train.conllu",
    ]


def test_a_missing_split_is_no_error(mirror, tmp_path):
    del mirror.files[f"{GDT}el_gdt-ud-dev.conllu"]
    treebank = treebanks.pull("Greek-GDT", tmp_path, release="2.17", source=mirror.url + "/")
    assert [len(files) for files in treebank.files.values()] == [1, 0, 1]


@pytest.mark.parametrize(
    ("name", "stem", "training"),
    [
        ("UD_Russian-SynTagRus", "ru_syntagrus", "train-a train-b train-c"),
        ("UD_Russian-Taiga", "ru_taiga", "train-a train-b train-c train-d train-e"),
        ("UD_German-HDT", "de_hdt", "train-a-1 train-a-2 train-b-1 train-b-2"),
        ("UD_Czech-PDTC", "cs_pdtc", "train-ca train-ft train-lt train-va train-wt0 train-wt2"),
        ("UD_Old_East_Slavic-TOROT", "orv_torot", "train"),
        ("UD_Welsh-CCG", "cy_ccg", "train"),
    ],
)
def test_any_language_and_training_files_in_parts_are_found(mirror, tmp_path, name, stem, training):
    mirror.publish(name, stem, f"{training} dev test")
    del mirror.files[f"/{name}/master/eval.log"]
    treebank = treebanks.pull(name, tmp_path, source=mirror.url)
    expected = [tmp_path / name / f"{stem}-ud-{part}.conllu" for part in training.split()]
    assert treebank.files["train"] == expected
    assert all(path.read_bytes() == SENTENCE for path in expected)
    assert treebank.language == stem.partition("_")[0]


@pytest.mark.parametrize("name", ["el", "Greek", "ud_greek-gdt", "UD_Greek-GDT/"])
def test_a_language_or_another_spelling_names_the_treebank(mirror, tmp_path, name):
    assert treebanks.pull(name, tmp_path, source=mirror.url).name == "UD_Greek-GDT"


def test_a_newer_language_has_its_code_from_the_log_or_from_the_user(mirror, tmp_path):
    name = "UD_Swahili-OPUSGV"
    mirror.publish(name, "sw_opusgv", "test")
    assert treebanks.pull(name, tmp_path, source=mirror.url).language == "sw"
    del mirror.files[f"/{name}/master/eval.log"]
    with pytest.raises(NotFoundError, match="--code"):
        treebanks.pull(name, tmp_path, source=mirror.url)
    assert treebanks.pull(name, tmp_path, source=mirror.url, code="sw").files["test"]


def test_a_treebank_without_its_words_is_warned_of(mirror, tmp_path):
    blank = SENTENCE.replace("Γεια".encode(), b"_")
    mirror.publish("UD_Arabic-NYUAD", "ar_nyuad", "train test", content=blank)
    result = CliRunner().invoke(geiton, ["pull", "UD_Arabic-NYUAD", "--to", str(tmp_path)])
    assert "`_` in place of its words" in result.stderr
    assert "geiton upload" not in result.stderr


def test_the_readme_stays_where_it_alone_has_the_licence_and_the_credits(mirror, tmp_path):
    name = "UD_Middle_French-PROFITEROLE"
    mirror.publish(name, "frm_profiterole", "train test", "CC BY-NC-SA 4.0")
    del mirror.files[f"/{name}/r2.17/LICENSE.txt"]
    result = CliRunner().invoke(geiton, ["pull", "frm", "--to", str(tmp_path)])
    assert f"The full terms are in {tmp_path / name / 'README.md'}" in result.stdout
    found = treebanks.find("frm", tmp_path)
    assert (found.licence_name, found.contributors) == ("CC BY-NC-SA 4.0", "Author, An")


def test_a_copy_without_its_readme_keeps_a_restriction_that_only_that_states(mirror, tmp_path):
    mirror.publish("UD_Telugu-MTG", "te_mtg", "train")
    mirror.files["/UD_Telugu-MTG/r2.17/LICENSE.txt"] = b"Attribution-ShareAlike 4.0"
    treebanks.pull("te", tmp_path, source=mirror.url)
    (tmp_path / "UD_Telugu-MTG" / "README.md").unlink()
    assert treebanks.find("te", tmp_path).licence_name == "CC BY-NC-SA 3.0"


@pytest.mark.parametrize("fault", [CUT_OFF, BROKEN])
def test_a_failed_download_leaves_nothing(mirror, tmp_path, pauses, fault):
    mirror.files[f"{GDT}el_gdt-ud-test.conllu"] = fault
    with pytest.raises(UnavailableError, match="Nothing was saved"):
        treebanks.pull("UD_Greek-GDT", tmp_path, source=mirror.url)
    assert list(tmp_path.iterdir()) == []


def test_a_busy_server_is_asked_again_no_sooner_than_it_says(mirror, tmp_path, pauses):
    soon, steps = formatdate(time.time() + 50, usegmt=True), []
    refusals = [(503, None), (429, "7"), (502, "later"), (429, soon)]
    mirror.refusals[f"{GDT}el_gdt-ud-train.conllu"] = refusals
    found = treebanks.pull("el", tmp_path, source=mirror.url, progress=lambda _, s: steps.append(s))
    assert found.files["train"][0].read_bytes() == SENTENCE
    assert pauses[:3] == [1, 7, 4]
    assert 8 < pauses[3] <= 50
    assert "Waiting, since the server answered 429 for el_gdt-ud-train.conllu" in steps


@pytest.mark.parametrize(
    ("refusal", "tries", "cause"),
    [
        ((500, None), 5, "answered 500 for README.md"),
        ((429, "3600"), 1, "asks for a pause of 3,600 seconds"),
        ((403, "1"), 1, "answered 403"),
    ],
)
def test_trying_again_has_bounds(mirror, tmp_path, pauses, refusal, tries, cause):
    mirror.refusals[f"{GDT}README.md"] = [refusal] * 9
    with pytest.raises(UnavailableError, match=cause):
        treebanks.pull("el", tmp_path, source=mirror.url)
    assert (len(mirror.asked), len(pauses)) == (tries, tries - 1)


def test_an_oversized_file_is_refused(mirror, tmp_path, monkeypatch):
    monkeypatch.setattr(downloads, "MAX_FILE_BYTES", 10)
    with pytest.raises(LimitError, match="limit of 10"):
        treebanks.pull("UD_Greek-GDT", tmp_path, source=mirror.url)


def test_an_unknown_treebank_is_named(mirror, tmp_path):
    with pytest.raises(NotFoundError, match="has no treebank UD_Greek-GTD"):
        treebanks.pull("UD_Greek-GTD", tmp_path, source=mirror.url)


@pytest.mark.parametrize("name", ["Klingon", "../UD_Greek-GDT", "UD_Greek-GDT/x", ""])
def test_what_is_not_a_name_is_refused(mirror, tmp_path, name):
    with pytest.raises(InvalidInputError, match="as in UD_Greek-GDT"):
        treebanks.pull(name, tmp_path, source=mirror.url)
