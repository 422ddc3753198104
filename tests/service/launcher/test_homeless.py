"""A user with no home, as a container's may be."""

from click.testing import CliRunner

from geiton_service.cli.servers import serve


def test_serve_asks_for_a_data_folder(monkeypatch):
    for name in ("HOME", "XDG_DATA_HOME", "GEITON_DATA"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    result = CliRunner().invoke(serve, ["--port", "0"])
    assert result.exit_code == 2
    assert "'--data'" in result.stderr
    assert "no home" in result.stderr
