import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from click.testing import CliRunner

from geiton.catalog import treebanks
from geiton.errors import InvalidInputError, LimitError, NotFoundError, UnavailableError
from geiton_service.cli import geiton

SENTENCE = "1\tΓεια\tγεια\tINTJ\t_\t_\t0\troot\t_\t_\n\n".encode()
GDT = "/UD_Greek-GDT/r2.17/"
CUT_OFF, BROKEN = object(), object()


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        content = self.server.files.get(self.path)
        if content is None or content is BROKEN:
            return self.send_error(404 if content is None else 500)
        body = SENTENCE if content is CUT_OFF else content
        self.send_response(200)
        self.send_header("Content-Length", str(len(body) + 99 * (content is CUT_OFF)))
        self.end_headers()
        return self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def mirror():
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.files = {
            **{f"{GDT}el_gdt-ud-{split}.conllu": SENTENCE for split in treebanks.SPLITS},
            f"{GDT}LICENSE.txt": b"Not for commercial use.\x1b\n",
            f"{GDT}README.md": b"# Summary\nLicense: CC BY-NC-SA 3.0\nGenre: news\n",
        }
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_the_command_saves_every_split_and_shows_the_licence(mirror, tmp_path):
    arguments = ["pull", "UD_Greek-GDT", "--to", str(tmp_path)]
    result = CliRunner().invoke(geiton, arguments, env={"GEITON_TREEBANK_SOURCE": mirror.url})
    assert result.exit_code == 0
    assert "Licence: CC BY-NC-SA 3.0\n  Not for commercial use.\n" in result.stdout
    assert (tmp_path / "UD_Greek-GDT" / "el_gdt-ud-dev.conllu").read_bytes() == SENTENCE
    assert sorted(path.name for path in tmp_path.rglob("*")) == [
        "LICENSE.txt",
        "UD_Greek-GDT",
        "el_gdt-ud-dev.conllu",
        "el_gdt-ud-test.conllu",
        "el_gdt-ud-train.conllu",
    ]


def test_a_missing_split_is_no_error(mirror, tmp_path):
    del mirror.files[f"{GDT}el_gdt-ud-dev.conllu"]
    treebank = treebanks.pull("Greek-GDT", tmp_path, release="2.17", source=mirror.url + "/")
    assert [len(files) for files in treebank.files.values()] == [1, 0, 1]


def test_any_language_and_a_split_in_parts_are_found_from_the_validation_log(mirror, tmp_path):
    names = [f"orv_torot-ud-{part}.conllu" for part in ("test", "train-a-1", "train-b")]
    folder = "/UD_Old_East_Slavic-TOROT/r2.17/"
    mirror.files = {folder + name: SENTENCE for name in names}
    mirror.files[folder + "eval.log"] = "".join(
        f"validate.py --lang orv UD_Old_East_Slavic-TOROT/{name}\n" for name in names * 2
    ).encode()
    treebank = treebanks.pull("UD_Old_East_Slavic-TOROT", tmp_path, source=mirror.url)
    assert [path.name for path in treebank.files["train"]] == names[1:]
    assert (treebank.language, treebank.licence_file) == ("orv", None)


def test_without_the_log_an_unknown_language_needs_its_code(mirror, tmp_path):
    folder = "/UD_Welsh-CCG/r2.17/"
    mirror.files = {folder + "LICENSE.txt": b"Free.", folder + "cy_ccg-ud-test.conllu": SENTENCE}
    with pytest.raises(NotFoundError, match="--code"):
        treebanks.pull("UD_Welsh-CCG", tmp_path, source=mirror.url)
    assert treebanks.pull("UD_Welsh-CCG", tmp_path, source=mirror.url, code="cy").files["test"]


@pytest.mark.parametrize("fault", [CUT_OFF, BROKEN])
def test_a_failed_download_leaves_nothing(mirror, tmp_path, fault):
    mirror.files[f"{GDT}el_gdt-ud-test.conllu"] = fault
    with pytest.raises(UnavailableError, match="Nothing was saved"):
        treebanks.pull("UD_Greek-GDT", tmp_path, source=mirror.url)
    assert list(tmp_path.iterdir()) == []


def test_an_oversized_file_is_refused(mirror, tmp_path, monkeypatch):
    monkeypatch.setattr(treebanks, "MAX_FILE_BYTES", 10)
    with pytest.raises(LimitError, match="limit of 10"):
        treebanks.pull("UD_Greek-GDT", tmp_path, source=mirror.url)


def test_an_unknown_treebank_is_named(mirror, tmp_path):
    with pytest.raises(NotFoundError, match="has no treebank UD_Greek-GTD"):
        treebanks.pull("UD_Greek-GTD", tmp_path, source=mirror.url)


@pytest.mark.parametrize("name", ["Greek", "../UD_Greek-GDT", "UD_Greek-GDT/x", ""])
def test_what_is_not_a_name_is_refused(mirror, tmp_path, name):
    with pytest.raises(InvalidInputError, match="as in UD_Greek-GDT"):
        treebanks.pull(name, tmp_path, source=mirror.url)
