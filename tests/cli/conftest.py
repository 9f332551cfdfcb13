import pytest

from tests.tiny import SOURCES, TARGETS
from tfseqgen.cli import main


@pytest.fixture
def folder(tmp_path, monkeypatch, translator_file):
    """A working folder with `en`, `fr` and `in.keras`."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "en").write_text("\n".join(SOURCES), encoding="utf-8")
    (tmp_path / "fr").write_text("\n".join(TARGETS), encoding="utf-8")
    (tmp_path / "in.keras").write_bytes(translator_file.read_bytes())
    return tmp_path


@pytest.fixture
def run(folder, capsys):
    """Runs a command line, and returns its status, output and error output."""
    return lambda line: (main(line.split()), *capsys.readouterr())
