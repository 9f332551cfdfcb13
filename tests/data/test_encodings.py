import gzip
import io
import json

import pytest

import tfseqgen as tsg
from tfseqgen.cli import main
from tfseqgen.data.arriving_lines import ArrivingLines
from tfseqgen.data.encodings import using_encoding
from tfseqgen.text import read_lines

LINES = ["Un café coûte 2 € ici", "", "Voilà le reste du texte"]
TEXT = "\r\n".join(LINES)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("encoding", ["Windows-1252", "utf-16", "utf-16-be", "utf-32"])
def test_another_encoding_is_refused_until_it_is_named(encoding, tmp_path):
    data = "\r\n".join(LINES * 5000).encode(encoding)
    (tmp_path / "f").write_bytes(data)
    (tmp_path / "f.gz").write_bytes(gzip.compress(data))
    for name in ("f", "f.gz"):
        assert read_lines(name, encoding=encoding) == LINES * 5000
        with pytest.raises(tsg.InputError, match=r"line 1: .*--encoding"):
            read_lines(name)
    with using_encoding(encoding):
        assert list(ArrivingLines(io.BytesIO(data), "a pipe")) == LINES * 5000


@pytest.mark.parametrize(
    ("data", "encoding", "message"),
    [
        (b"a\nb\x81\n", "cp1252", "f, line 2: is not cp1252"),
        (b"plain\n", "utf-16", "f, line 1: is not utf-16"),
        (b"a\n" * 50_000 + TEXT.encode(), "cp1252", "f: is UTF-8, not cp1252"),
        (b"a", "klingon", "'klingon' is not an encoding"),
        (b"a", "base64", "'base64' is not an encoding"),
        (b"a", "g=cp1252", "g: is given an encoding, but there is no such file"),
        (b"PK\x03\x04\xff", None, "f: is not text, but a zip archive"),
    ],
    ids=range(7),
)
def test_a_wrong_encoding_is_named(data, encoding, message, tmp_path):
    (tmp_path / "f").write_bytes(data)
    with pytest.raises(tsg.InputError, match=message):
        read_lines("f", encoding=encoding)


@pytest.mark.parametrize(("own", "flag"), [("utf-8", "ref=cp1252"), ("utf-8-sig", "cp1252")])
def test_a_command_reads_files_of_two_encodings(own, flag, tmp_path, capsys):
    (tmp_path / "out").write_bytes(LINES[0].encode(own))
    (tmp_path / "ref").write_bytes(LINES[0].encode("cp1252"))
    assert main(f"score out --references ref --metrics exact --json --encoding {flag}".split()) == 0
    assert json.loads(capsys.readouterr().out)["systems"]["out"]["exact"]["value"] == 1
