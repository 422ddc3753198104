import gzip
import re
import subprocess
import sys

import pytest
from click.testing import CliRunner
from filelock import FileLock

import geiton
from geiton import catalog
from geiton.catalog import building, elner, treebanks
from geiton.errors import InvalidInputError, NotFoundError, UnavailableError
from geiton.progress import silent
from geiton_service.cli.download import download
from tests import trees
from tests.core.catalog.mirror import ELNER, SENTENCE, iob2
from tests.fixtures import as_conllu

pytestmark = pytest.mark.usefixtures("small_samples")


def run(*arguments):
    return CliRunner().invoke(download, list(map(str, arguments)))


def test_greek_is_downloaded_built_once_and_known_by_name(mirror, news):
    with pytest.raises(NotFoundError, match="Run `geiton download el`"):
        geiton.load("el")
    first = run("el")
    assert "Licence: CC BY-NC-SA 3.0" in first.stdout
    assert "not free for commercial use" in first.stdout
    tagger = geiton.load("el")
    assert tagger.tag([["Θέλεις", "λίγη", "σούπα", ";"]])[0][0].upos == "VERB"
    assert [name.text for name in tagger.annotate("Η Άννα βλέπει τη γάτα.").entities] == ["Άννα"]
    assert set(tagger.layers) == {"morphology", "lemmas", "syntax", "entities"}
    assert re.findall(r"% training (\w+)", first.stderr) == ["morphology", "entities", "syntax"]
    assert "no entities" not in first.stdout
    assert [any(tagger.seen(own)) for own in news.values()] == [True, False, False]
    assert not list(catalog.cache_folder().parent.rglob("outside"))
    assert [(source.name, source.role, source.licence) for source in tagger.sources] == [
        ("UD_Greek-GDT", "corpus", "CC BY-NC-SA 3.0"),
        ("Geiton's Greek samples", "corpus", None),
        ("elNER4", "corpus", "CC BY-NC-SA 4.0"),
        ("el_GR.dic", "lexicon", "MPL 1.1, GPL 2 or LGPL 2.1"),
        ("UD_Greek-GUD", "base", "CC BY-SA 4.0"),
    ]
    assert [model.path is not None for model in catalog.ready_models()] == [True, False]
    mirror.asked.clear()
    assert "Already built" in run("el").stdout
    assert mirror.asked == []


def test_the_commercial_model_leaves_gdt_and_elner_out(mirror, news, tmp_path):
    result = run("el", "--commercial", "--no-dictionary", "--out", tmp_path / "shop.geiton")
    assert "not free" not in result.stdout
    assert "no entities: elNER4 is under CC BY-NC-SA 4.0" in result.stdout
    assert not any("GDT" in path or "elNER" in path for path in mirror.asked)
    assert {source.licence for source in geiton.load(tmp_path / "shop.geiton").sources} == {
        "CC BY-SA 4.0",
        None,
    }
    assert catalog.cached("el") == catalog.cached("el-commercial") is not None


def test_an_archive_with_another_checksum_is_neither_read_nor_kept(mirror, news):
    mirror.files[ELNER] += b"\0"
    with pytest.raises(UnavailableError, match="its SHA-256 is not"):
        building.build("el")
    assert {path.suffix for path in catalog.cache_folder().rglob("*")}.isdisjoint(
        {".gz", ".geiton"}
    )


def test_a_damaged_archive_is_fetched_again_unless_it_is_the_users(mirror, news, tmp_path, pauses):
    mirror.refusals[ELNER] = [(503, None)]
    files = elner.pull(tmp_path, mirror.url, silent)
    assert elner.find(tmp_path) == files == {split: iob2(news[split]) for split in ("train", "dev")}
    (tmp_path / "elNER4" / "IOB2.tar.gz").write_bytes(b"half an archive")
    with pytest.raises(InvalidInputError, match="is damaged"):
        elner.find(tmp_path)
    assert elner.pull(tmp_path, mirror.url, silent) == files


def test_a_folder_may_hold_elner_and_the_command_says_if_it_does_not(mirror, news, tmp_path):
    for name in ("UD_Greek-GDT", "UD_Greek-GUD"):
        treebanks.pull(name, tmp_path, source=mirror.url)
    mirror.asked.clear()
    assert "no entities, because elNER4 was not" in run("el", "--from", tmp_path).stdout
    assert "entities" not in geiton.load("el").layers
    (tmp_path / "elNER4").mkdir()
    assert "nor a file like train.iob2" in str(run("el", "--from", tmp_path).exception)
    (tmp_path / "elNER4" / "train.iob2.gz").write_bytes(gzip.compress(iob2(news["train"])))
    assert "no entities" not in run("el", "--from", tmp_path).stdout
    assert "entities" in geiton.load("el").layers
    assert mirror.asked == []


def test_another_release_is_fetched_kept_apart_and_recorded(mirror, tmp_path):
    newer = SENTENCE.replace(b"INTJ", b"NOUN")
    mirror.publish("UD_Breton-KEB", "br_keb", "train")
    mirror.publish("UD_Breton-KEB", "br_keb", "train", content=newer, release="r2.18")
    for options, tag, release in [([], "INTJ", "r2.17"), (["--release", "2.18"], "NOUN", "r2.18")]:
        assert run("br", *options).exit_code == 0
        assert geiton.load("br").tags == (tag,)
        assert geiton.load("br").sources[0].url.endswith(f"/UD_Breton-KEB/tree/{release}")
    for options, cause in [
        (["2.19"], "Release r2.19 has no treebank UD_Breton-KEB"),
        (["../2.18"], "is not a release"),
        (["2.18", "--from", tmp_path], "their release cannot be chosen"),
    ]:
        assert cause in str(run("br", "--release", *options).exception)
    assert geiton.load("br").tags == ("NOUN",)


def test_a_model_that_an_earlier_recipe_built_is_built_again(mirror, monkeypatch):
    mirror.publish("UD_Breton-KEB", "br_keb", "train")
    with monkeypatch.context() as patch:
        patch.setattr(building, "_RECIPE", 1)
        record = building.build("br").path.with_suffix(".inputs")
    earlier = record.read_bytes()
    building.obtain("br")
    assert record.read_bytes() != earlier


@pytest.mark.parametrize("paper", ["README.md", "LICENSE.txt"])
def test_a_restriction_in_either_paper_holds_for_a_cached_model_too(mirror, paper):
    mirror.publish("UD_Breton-KEB", "br_keb", "test")
    mirror.files[f"/UD_Breton-KEB/r2.17/{paper}"] += b"\nThe newspaper allows academic use.\n"
    shown = run("br").stdout
    assert "The newspaper allows academic use." in shown
    assert "This model is not free for commercial use" in shown
    assert building.obtain("br") == catalog.cached("br")
    for route in (building.build, building.obtain):
        with pytest.raises(InvalidInputError, match="The newspaper allows academic use"):
            route("br", commercial=True)


def test_a_cached_model_needs_no_treebanks_unless_another_release_read_them(mirror, tmp_path):
    mirror.publish("UD_Breton-KEB", "br_keb", "test")
    treebanks.pull("br", tmp_path, source=mirror.url)
    path = building.build("br", folder=tmp_path).path
    mirror.files["/UD_Breton-KEB/r2.17/README.md"] += b"\nFor research purposes.\n"
    assert building.obtain("br", commercial=True) == path
    path.with_suffix(".inputs").write_text("0" * 64)
    with pytest.raises(InvalidInputError, match="For research purposes"):
        building.obtain("br", commercial=True)


def test_another_model_under_the_commercial_name_is_not_taken_for_it(mirror):
    path = building.build("el-commercial").path
    path.write_bytes(building.build("el").path.read_bytes())
    sources = geiton.load(building.obtain("el-commercial")).sources
    assert "UD_Greek-GDT" not in {source.name for source in sources}


def test_a_source_of_unknown_terms_makes_a_derived_model_not_commercial(mirror):
    ready = building.build("el-commercial").tagger
    assert building.is_commercial(ready.sources)
    assert not building.is_commercial([*ready.sources, geiton.Source("an encoder", "teacher")])
    assert not building.is_commercial([])


@pytest.mark.slow
def test_a_model_is_built_again_when_its_files_change_or_it_is_damaged(mirror, tmp_path):
    mirror.publish("UD_Turkish-IMST", "tr_imst", "train test")
    (train,) = treebanks.pull("tr", tmp_path, source=mirror.url).files["train"]
    mirror.asked.clear()
    path = building.build("Turkish", folder=tmp_path).path
    assert catalog.resolve("tr") == catalog.resolve("UD_Turkish-IMST") == path
    assert not building.build("tr", folder=tmp_path).is_new
    path.write_bytes(b"half a model")
    assert building.build("tr", folder=tmp_path).is_new
    train.write_bytes(SENTENCE.replace(b"INTJ", b"NOUN"))
    assert building.build("tr", folder=tmp_path).tagger.tags == ("NOUN",)
    assert mirror.asked == []


def test_another_language_gets_every_layer_of_its_treebank(mirror):
    tagged = (s.with_labels("xpos", [tag[:2] for tag in s.tags]) for s in trees.treebank(12))
    mirror.publish("UD_Breton-KEB", "br_keb", "train", content=as_conllu(tagged))
    layers = building.build("br").tagger.layers
    assert set(layers) == {"morphology", "lemmas", "xpos", "syntax", "entities"}


def test_an_interrupted_build_keeps_its_downloads_and_the_earlier_model(mirror):
    def interrupt(done, step):
        if done > 0.5:
            raise KeyboardInterrupt

    earlier = building.build("el-commercial", dictionary=False).path.read_bytes()
    with pytest.raises(KeyboardInterrupt):
        building.build("el-commercial", progress=interrupt)
    assert catalog.cached("el-commercial").read_bytes() == earlier
    mirror.asked.clear()
    assert building.build("el-commercial").is_new
    assert mirror.asked == []


def test_a_build_says_that_it_waits_for_another(mirror):
    mirror.publish("UD_Breton-KEB", "br_keb", "train")
    other, steps = FileLock(catalog.model_file("UD_Breton-KEB").with_suffix(".lock")), []

    def note(done, step):
        steps.append(step)
        other.release()

    other.acquire()
    assert building.build("br", progress=note).is_new
    assert steps[0] == "Waiting for another build of UD_Breton-KEB"


def test_a_treebank_with_only_a_test_file_says_what_it_learns_from(mirror):
    mirror.publish("UD_Breton-KEB", "br_keb", "test")
    assert "learns from its test file" in run("br").stdout
    assert catalog.ready_models()[-1].language == "br"


def test_what_cannot_be_built_is_refused_and_nothing_is_cached(mirror, tmp_path):
    blank = SENTENCE.replace("Γεια".encode(), b"_")
    mirror.publish("UD_Arabic-NYUAD", "ar_nyuad", "train test", content=blank)
    for arguments, cause in [
        (["UD_Greek-GDT", "--commercial"], "is under CC BY-NC-SA 3.0"),
        (["UD_Arabic-NYUAD"], "`_` in place of its words"),
        (["el", "--from", tmp_path], "has no folder UD_Greek-GDT"),
        (["xx"], "neither a treebank's name nor a language"),
    ]:
        assert cause in str(run(*arguments).exception)
    assert "cannot write" in run("el", "--out", tmp_path / "absent" / "el.geiton").stderr
    assert list(catalog.cache_folder().glob("*.geiton")) == []


def test_a_file_wins_over_a_name_and_other_paths_are_left_alone(mirror, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "el").write_bytes(b"")
    assert [str(catalog.resolve(name)) for name in ("el", "my-model", "a/b")] == [
        "el",
        "my-model",
        "a/b",
    ]


def test_finding_a_model_imports_nothing_heavy():
    code = "import sys, geiton.catalog; print({'httpx', 'numpy', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_user_with_no_home_opens_a_model_file(sample_model, tmp_path, monkeypatch):
    for name in ("HOME", "XDG_CACHE_HOME", "GEITON_MODELS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    (tmp_path / "own.geiton").write_bytes(sample_model)
    assert geiton.load(tmp_path / "own.geiton").tags
    with pytest.raises(NotFoundError, match="geiton download el"):
        geiton.load("el")
