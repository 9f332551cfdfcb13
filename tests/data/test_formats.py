"""Tables as people have them: arrays, nested and headerless ones, workbooks and TMX."""

import datetime
import io
import json

import openpyxl
import pandas as pd
import pytest

import tfseqgen as tsg
from tfseqgen.data.encodings import using_encoding
from tfseqgen.data.tables import json_array
from tfseqgen.data.tables.opening import open_table_file
from tfseqgen.text import read_column

MEMORY = """<?xml version="1.0" encoding="UTF-16"?>
<!DOCTYPE tmx SYSTEM "tmx14.dtd">
<tmx version="1.4"><header srclang="DE-de"/><body>
<tu><tuv xml:lang="sv_SE"><seg>Tryck <ph>&lt;img/&gt;</ph> här</seg></tuv>
    <tuv xml:lang="DE"><note>x</note><seg><bpt i="1">&lt;b&gt;</bpt>Hier<ept i="1">&lt;/b&gt;</ept
    > <hi>drücken</hi></seg></tuv></tu>
<tu><tuv lang="de-AT"><seg>A &amp; B<ph>&lt;br/&gt;</ph>C</seg></tuv></tu>
</body></tmx>"""


@pytest.fixture
def saved(tmp_path):
    def save(name, text, encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


def sides(table, source=None, target=None, **options):
    pairs = tsg.text.read_table(table, source_column=source, target_column=target, **options)
    return list(pairs.sources), list(pairs.targets)


def answer(path, column, outputs):
    """Replace a file with what `generate` would write for it."""
    stream = io.BytesIO()
    rows = ([text, "stop"] for text in outputs)
    open_table_file(path, [[column]]).write_with(["output", "finish_reason"], rows, stream)
    path.write_bytes(stream.getvalue())


@pytest.mark.parametrize("window", [1, 7, 64])
def test_an_array_is_read_a_window_at_a_time(window, monkeypatch):
    monkeypatch.setattr(json_array, "_BYTES_AT_ONCE", window)
    rows = [{"t": 'é😀"}],' * n, "x": [-1.5e-9, None, False, float("-inf")]} for n in range(40)]
    for text in (json.dumps(rows), json.dumps(rows, indent=2, ensure_ascii=False)):
        stream = io.BytesIO(text.encode())
        pieces = json_array.array_pieces(stream, "t")
        read = [next(pieces)]
        assert stream.tell() < 300
        read += pieces
        assert "".join(read) == text
        assert [json.loads(piece.lstrip("[,")) for piece in read[:-1]] == rows


@pytest.mark.parametrize("form", ["{}", "[{}]"])
def test_nesting_has_a_limit(form, saved):
    def nested(depth):
        row = '{"text": "a", "x": ' + "[" * (depth - 1) + "]" * (depth - 1) + "}"
        return saved("t.json", form.format(row))

    assert read_column(nested(100), "text") == ["a"]
    for depth in (101, 5000):
        with pytest.raises(tsg.InputError, match=r"line 1.* more than 100 deep"):
            read_column(nested(depth), "text")


def test_a_nested_field_is_a_column(saved, tmp_path):
    rows = [{"translation": {"de": "Ja", "sv": "Ja då"}}, {"translation": {"de": "Nein"}}]
    frame = pd.DataFrame(rows)
    frame.to_parquet(tmp_path / "t.parquet")
    files = saved("t.json", json.dumps(rows)), saved("t.csv", frame.to_csv())
    for table in (rows, frame, tmp_path / "t.parquet", *files):
        assert sides(table, "translation.de", "Translation.SV") == (["Ja", "Nein"], ["Ja då", ""])
        with pytest.raises(tsg.InputError, match=r"'translation\.de', 'translation\.sv'"):
            sides(table)
    assert read_column([{"a.b": "own", "a": {"b": "nested"}}], "a.b") == ["own"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.tsv", "Yes, do\t1\n\nYes, do\t1\nNo, no\t2"),
        ("t.txt", "\ufeffYes, do\t1\r\nYes, do\t1\r\nNo, no\t2\r\n"),
        ("t.csv", "Yes, do;1\nYes, do;1\nNo, no;2"),
        ("t.csv", '"Yes, do",1\n"Yes, do",1\n"No, no",2'),
        ("t.csv", 'Source,Target\n"Yes, do",1\n"Yes, do",1\n"No, no",2'),
    ],
)
def test_numbers_name_columns_and_no_row_is_lost(name, text, saved):
    expected = ["Yes, do", "Yes, do", "No, no"]
    path = saved(name, text)
    assert read_column(path, "1") == expected
    answer(path, "1", ["@a", "b", "c"])
    assert sides(path, "1", "2") == (expected, ["1", "1", "2"])
    assert read_column(path, "3") == ["@a", "b", "c"]


def test_a_header_may_be_numbers(saved):
    assert sides(saved("t.csv", "0,1\na,b\n"), "0", "1") == (["a"], ["b"])
    assert read_column(saved("t.csv", "0,1\na,b\n"), "1") == ["b"]
    assert read_column(saved("t.csv", "name,2020\na,b\n"), "2020") == ["b"]
    assert sides(saved("t.tsv", "a;b\nc;d\n"), "1", "2") == (["a", "c"], ["b", "d"])
    assert sides(saved("t.csv", "1,2\n2,3\n"), "1", "2") == (["1", "2"], ["2", "3"])
    with pytest.raises(tsg.InputError, match="name the columns by number"):
        sides(saved("t.tsv", "Ja\tYes\nNein\tNo\n"))


@pytest.mark.parametrize("row", ["Text", "text", "Prompt", "Text; more"])
def test_a_row_that_looks_like_the_header_is_a_row(row, saved):
    for rows in (["Sound", row, "Film"], [row, "Film"], ["Film", row]):
        assert tsg.text.read_table(saved("t.csv", "\n".join(["text", *rows]))).texts == rows


def test_a_single_column_may_have_a_title(saved):
    assert read_column(saved("t.csv", "Report\ntext\nFilm\n"), "text") == ["Film"]
    for rows in ("kind\nSound\ntext\nFilm\n", "kind\nText\nFilm\n"):
        with pytest.raises(tsg.InputError, match="its columns are 'kind'"):
            tsg.text.read_table(saved("t.csv", rows))


def test_a_header_cell_may_have_a_line_break(saved):
    path = saved("t.csv", 'Survey\r\n"Your\r\nquestion","Our\nanswer"\r\nWhy?,So.\r\n')
    answer(path, "your question", ["x"])
    assert sides(path, "Your question", "Our\nanswer") == (["Why?"], ["So."])
    assert read_column(path, "output") == ["x"]


@pytest.mark.parametrize("text", ["Dear Ann, hello\nBye", "Hi,\nBye", "1,000 or\nmore", "a\nb"])
def test_a_quoted_text_of_several_lines_is_no_stray_quote(text, saved):
    assert sides(saved("t.csv", f'source,target\n"{text}",x\n')) == ([text], ["x"])
    code = saved("t.csv", f'source,target\n"f(a,b)\ng()",x\n"{text}",x\n')
    assert sides(code)[0] == ["f(a,b)\ng()", text]


def test_an_answered_table_is_read_again_as_it_was_written(saved):
    outputs = ["@ann hi", "'@ann' is a name", "=1+1", "'tis", "-5"]
    path = saved("t.csv", "q\n" + "'=own\n" * 5)
    answer(path, "q", outputs)
    assert ",'@ann hi," in path.read_text()
    assert sides(path, "q", "output") == (["'=own"] * 5, outputs)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_table_of_another_encoding_comes_back_as_marked_utf8(encoding, saved):
    path = saved("t.csv", "q\nGrüße\n", encoding)
    with using_encoding(encoding):
        answer(path, "q", ["你好"])
    for options in ({}, {"encoding": encoding}):
        assert sides(path, "q", "output", **options) == (["Grüße"], ["你好"])
    array = saved("t.json", '[{"q": "Grüße"}]', encoding)
    assert read_column(array, "q", encoding=encoding) == ["Grüße"]
    with pytest.raises(tsg.InputError, match=r"line 1: .*--encoding"):
        read_column(array, "q")


def test_a_workbook_is_read_and_answered(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "t.xlsx"
    book.active.append(["Notes on the next sheet"])
    sheet = book.create_sheet("Data")
    day = datetime.date(2021, 3, 4)
    for row in (["Title"], [], [None, "Q", "A"], [None, 'a,"b"\nc', 0.1 + 0.2], [], [7, "=x", day]):
        sheet.append(row)
    book.save(path)
    expected = (['a,"b"\nc', "=x"], ["0.3", "2021-03-04"])
    assert sides(path, "q", "a") == expected
    answer(path, "q", ["=1+1", "a\r\n\x1b"])
    assert sides(path, "q", "a") == expected
    assert read_column(path, "output") == ["=1+1", "a\r\n\x1b"]
    back = openpyxl.load_workbook(path)
    assert back.sheetnames == book.sheetnames and back["Data"]["D4"].data_type == "s"
    with pytest.raises(tsg.InputError, match="row 4: a cell holds only 32767"):
        answer(path, "q", ["x" * 40_000, ""])


def test_a_sheet_can_be_named_and_need_have_no_header(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as writer:
        for name in ("train", "test"):
            pd.DataFrame({"q": [name]}).to_excel(writer, sheet_name=name, index=False)
    with pytest.warns(tsg.InputWarning, match="read the sheet 'train', and not test"):
        assert read_column(path, "q") == ["train"]
    assert read_column(path, "Test!q") == ["test"]
    assert read_column(path, "test!1") == ["q", "test"]


def test_a_translation_memory_is_read_and_answered(saved):
    path = saved("t.tmx", MEMORY, "utf-16")
    expected = (["Hier drücken", "A & B C"], ["Tryck här", ""])
    assert sides(path) == sides(path, "de", "SV-se") == expected
    answer(path, "de", ["<a> & b", "c"])
    assert sides(path) == expected
    assert read_column(path, "output") == ["<a> & b", "c"]
    both = saved("t.tmx", MEMORY.replace("sv_SE", "de-CH").replace('"DE"', '"de-DE"'), "utf-16")
    with pytest.raises(tsg.InputError, match="unit 1: has de-ch and de-de; name one"):
        read_column(both, "de")
