import os
import subprocess
import sys

from geiton_service.launcher import service
from geiton_service.launcher.service import Journal


def test_only_trouble_is_shown_and_everything_is_kept(tmp_path, capfd):
    routine = '{"event": "100% done", "level": "info"}\ntimestamp=\'9\' level=\'debug\'\n'
    trouble = '{"event": "\\"level\\": \\"info\\"", "level": "error"}\nTraceback: γάτα\n'
    with Journal(tmp_path) as kept:
        os.write(kept.descriptor, (routine + trouble).encode())
    assert capfd.readouterr().err == trouble
    assert (tmp_path / "geiton.log").read_text("utf-8") == routine + trouble


def test_the_files_stay_within_their_size(tmp_path, monkeypatch):
    monkeypatch.setattr(service, "FILE_BYTES", 1000)
    with Journal(tmp_path) as kept:
        for _ in range(1000):
            kept.write('{"level": "info"}\n')
    assert 2000 < sum(path.stat().st_size for path in tmp_path.iterdir()) <= 3000


def test_a_pipe_that_nobody_reads_holds_nothing_up(tmp_path):
    script = (
        "import os, pathlib, sys\n"
        "from geiton_service.launcher.service import Journal\n"
        "with Journal(pathlib.Path(sys.argv[1])) as kept:\n"
        "    os.write(kept.descriptor, (b'trouble ' * 25 + b'\\n') * 3000)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, tmp_path], stderr=subprocess.PIPE
    ) as child:
        assert child.wait(60) == 0


def test_an_outage_that_repeats_its_line_shows_it_once(tmp_path, capfd):
    with Journal(tmp_path) as kept:
        for second in range(50):
            kept.write(f'{{"level": "error", "event": "Cannot connect", "at": {second}}}\n')
    assert capfd.readouterr().err.count("Cannot connect") == 1
    assert (tmp_path / "geiton.log").read_text("utf-8").count("Cannot connect") == 50
