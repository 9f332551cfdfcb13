import datetime
import gzip
import io
import json

import pandas as pd
import pyarrow
import pyarrow.parquet
import pytest

import tfseqgen as tsg
from tfseqgen.data.tables.formulas import escape_formula, unescape_formula
from tfseqgen.data.tables.opening import open_table_file

SOURCES, TARGETS = ["007", 'Say "hi",\nplease', "1.50"], ["x", "", "é"]
CSV = 'id,q,a\n1,007,x\n2,"Say ""hi"",\nplease",\n3,1.50,é\n'
JSON_LINES = (
    '{"q": "007", "a": "x"}\n\n{"q": "Say \\"hi\\",\\nplease", "a": NaN}\n{"q": 1.50, "a": "é"}'
)
FORMS = {
    "plain.csv": CSV,
    "excel.csv": "\ufeff" + CSV.replace("\n", "\r\n"),
    "title.CSV": "Tickets, March\n\n" + CSV.replace("id,q,a", "ID, Q ,A") + ",,\n\n",
    "european.csv": 'sep=;\nid;q;a;\n1;007;x;\n2;"Say ""hi"",\nplease";\n3;1.50;é',
    "typed.csv": 'id, q, a\n1, 007, x\n2, "Say ""hi"",\nplease", \n3, 1.50, é\n',
    "quoted.tsv": 'q\ta\n007\tx\n"Say ""hi"",\nplease"\t\n1.50\té\n',
    "joined.txt": CSV.replace("3,", "id,q,a\n3,"),
    "array.json": "[\n " + JSON_LINES.replace("}\n", "\n },\n ") + "\n]\n",
    "array.txt": "\ufeff[" + JSON_LINES.replace("}\n", "},") + "]",
    "tall.csv": CSV.replace("id,", '"the\nid",'),
    "rows.jsonl": JSON_LINES,
    "rows.txt": "\ufeff" + JSON_LINES.replace("\n", "\r\n"),
}
HELLO = [{"role": "user", "content": "Hello"}]
REPLY = [{"role": "assistant", "content": "Salut"}]


def saved(folder, name, content):
    (folder / name).write_bytes(content.encode())
    return folder / name


def sides(table):
    pairs = tsg.text.read_table(table, source_column="q", target_column="a")
    return list(pairs.sources), list(pairs.targets)


def written_with(path, outputs):
    stream = io.BytesIO()
    open_table_file(path, [["q"]]).write_with(["output"], zip(outputs), stream)
    return stream.getvalue()


@pytest.mark.parametrize("name", FORMS)
def test_a_table_takes_several_columns(name, tmp_path):
    rows, stream = iter([("x", "1"), ("y,", "2"), ("z", "3")]), io.BytesIO()
    open_table_file(saved(tmp_path, name, FORMS[name]), [["q"]]).write_with(
        ["o", "n"], rows, stream
    )
    (tmp_path / name).write_bytes(stream.getvalue())
    added = open_table_file(tmp_path / name, [["q"]]).texts("o", "n")
    assert [*map(list, added)] == [["x", "y,", "z"], ["1", "2", "3"]]


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_a_file_gives_the_same_texts_and_takes_a_column(name, tmp_path):
    assert sides(saved(tmp_path, name, FORMS[name])) == (SOURCES, TARGETS)
    outputs = ['a,"b";', "c\nd", "e\tf"]
    (tmp_path / name).write_bytes(written_with(tmp_path / name, outputs))
    assert sides(tmp_path / name) == (SOURCES, TARGETS)
    assert tsg.text.read_column(tmp_path / name, "output") == outputs


def test_frames_parquet_and_gzip_give_the_same_texts(tmp_path):
    frame = pd.DataFrame({"q": SOURCES, "a": ["x", None, "é"], "n": [1, None, 3]})
    frame.to_parquet(tmp_path / "t.parquet")
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(CSV.encode()))
    arrow = pyarrow.Table.from_pandas(frame)
    files = tmp_path / "t.parquet", tmp_path / "t.csv.gz"
    for table in (frame, frame.convert_dtypes(), arrow, frame.to_dict("records"), *files):
        assert sides(table) == (SOURCES, TARGETS)
    assert tsg.text.read_column(frame, "n") == ["1", "", "3"]
    assert tsg.text.Pairs(frame["q"], frame["a"]).targets == TARGETS
    with pytest.raises(tsg.InputError, match="whole table"):
        tsg.text.Prompts(frame)


def test_a_table_comes_back_byte_for_byte_beside_its_new_column(tmp_path):
    path = saved(tmp_path, "t.csv", '\ufeffTitle\r\nq;n\r\n"a";007\r\n;\r\n=A1;1,50')
    expected = '\ufeffTitle\r\nq;n;output\r\n"a";007;\'=1+1\r\n;\r\n=A1;1,50;-5'
    assert written_with(path, ["=1+1", "-5"]).decode() == expected

    table = pyarrow.table({"q": ["a"], "day": [datetime.date(2020, 1, 2)]})
    pyarrow.parquet.write_table(table, tmp_path / "t.parquet")
    back = pyarrow.parquet.read_table(io.BytesIO(written_with(tmp_path / "t.parquet", ["=1"])))
    assert back == table.append_column("output", [["=1"]])


@pytest.mark.parametrize("text", ["=A1", "+x", "-1+2", "@SUM(1)", " =A1", "'=A1", '"=A1"', "\t1"])
def test_a_formula_stays_text(text):
    assert escape_formula(text) == f"'{text}" and unescape_formula(f"'{text}") == text


@pytest.mark.parametrize(
    "rows",
    [
        [['"hello', "1"], ["between", "2"], ['bye"', "3"]],
        [["1", '"hello'], ["2", 'bye"']],
        [['"Hi," she said', "1"], ['"Whole"', "2"]],
    ],
)
def test_a_tsv_without_quoting_keeps_every_row_and_every_quote(rows, tmp_path):
    path = saved(tmp_path, "t.tsv", "\n".join(map("\t".join, [["q", "a"], *rows])))
    assert sides(path) == tuple(map(list, zip(*rows, strict=True)))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "Title\nq;answer\n1;2", "no column 'a'; its columns are 'q', 'answer'"),
        ("t.csv", "q,a\n1,2\n3", "line 3: has 1 cells under 2"),
        ("t.csv", 'q,a\n"1\n",2\n3,4,5', "line 4: has 3 cells under 2"),
        ("t.csv", 'q,a\n"1,2\n3,4', "line 2: unexpected end"),
        ("t.tsv", 'q\ta\n"1\t2\n3\n4"\t5', "line 2: a . opens a cell that ends on line 4"),
        ("t.csv", "q,a,a\n1,2,3", "two columns named a"),
        ("t.csv", "q,a\n", "has no rows"),
        ("t.csv", " \n", "is empty"),
        ("t.jsonl", '{"q": 1, "a": 2}\n{"q": 1,', "line 2: is not one JSON object"),
        ("t.json", '[{"q": 1, "a": 2},\n3]', "line 2: expected an object"),
        ("t.json", '[{"q": 1, "a": 2}\n{"q": 1}]', "line 2: expected an object"),
        ("t.json", '[{"q": 1, "a": 2},\n{"q": x}]', "line 2: is not JSON"),
        ("t.json", '[{"q": 1, "a": 2}', "does not end well"),
        ("t.json", '[{"q": 1, "a": 2},\n\n{"q": [3]}]', "line 3, row 2: expected a text"),
        ("t.json", "[]", "it has no rows"),
        ("t.jsonl", '[{"role": "user"}]\n[{"role": "user"}]', "one object a line, such as"),
        ("t.csv", 'q,a\n"3 feet,x\ny,z\nw",v', "line 2: a . opens a cell that ends on line 4"),
        ("t.csv", 'q;a\nx;y\nx;"3 feet\ny;6"\n', "line 3: a . opens a cell that ends on line 4"),
        ("t.jsonl", '{"q": [1], "a": 2}', "line 1: expected a text"),
        ("t.jsonl", '{"q": 1, "a": "\\ud800"}', "line 1: is not valid UTF-8"),
        ("t.parquet", "q,a", "cannot read it as Parquet"),
        ("t.xlsx", "PK", "cannot read it as an .xlsx workbook"),
        ("t.ods", "PK", "save it as .xlsx or CSV"),
        ("t.tmx", "<tmx><body>\n<tu></body>", "mismatched tag: line 2"),
        ("t.tmx", "<html/>", "is not TMX"),
        ("t.tmx", '<!DOCTYPE tmx [<!ENTITY a "b">]><tmx>&a;</tmx>', "declares XML entities"),
        ("t.tmx", "<tmx>" + "<hi>" * 101, "nested more than 100 deep"),
    ],
)
def test_a_fault_is_named(name, content, message, tmp_path):
    with pytest.raises(tsg.InputError, match=message):
        sides(saved(tmp_path, name, content))


def test_trls_rows_need_no_names(tmp_path):
    read = tsg.text.read_table
    assert isinstance(read([{"prompt": "a", "completion": "b"}]), tsg.text.Pairs)
    assert isinstance(read([{"text": "a"}]), tsg.text.PlainTexts)
    assert isinstance(read([{"prompt": "a"}]), tsg.text.Prompts)
    assert read([{"prompt": HELLO, "completion": REPLY}]).conversations == [HELLO + REPLY]
    assert read([{"prompt": HELLO}]).conversations == [HELLO]
    rows = [{"messages": HELLO}, {"messages": HELLO + REPLY}, {"messages": None}]
    pd.DataFrame(rows).to_parquet(tmp_path / "t.parquet")
    lines = saved(tmp_path, "t.jsonl", "\n".join(map(json.dumps, rows)))
    for table in (lines, pd.read_parquet(tmp_path / "t.parquet")):
        with pytest.warns(tsg.InputWarning, match=r"left out 2 conversations .* 1$"):
            assert read(table).conversations == [HELLO + REPLY]
    with pytest.raises(tsg.InputError, match="its columns are 'q'"):
        read([{"q": "a"}])


def test_a_bare_cr_among_line_feeds_is_named(tmp_path):
    with pytest.warns(tsg.InputWarning, match="line 2: holds a bare CR") as caught:
        assert len(tsg.text.read_lines(saved(tmp_path, "t", "a\nb\rc\nd\re\n"))) == 3
    assert len(caught) == 1


def test_the_index_that_pandas_saves_is_no_word(tmp_path):
    pd.DataFrame({"en": ["dog", "7"], "fr": ["chien", "7"]}).to_csv(tmp_path / "words.csv")
    assert tsg.alignment.read_word_list(tmp_path / "words.csv") == [("dog", "chien"), ("7", "7")]


def test_a_value_or_a_title_is_never_taken_for_the_header(tmp_path):
    path = saved(tmp_path, "t.csv", "ID,Type,Message\n1,Question,where\n2,Complaint,bad\n")
    with pytest.raises(tsg.InputError, match="its columns are 'ID', 'Type', 'Message'"):
        tsg.text.read_column(path, "question")
    for title in ("Question,", "Question", "Tickets, March"):
        path = saved(tmp_path, "t.csv", f"{title}\nQuestion,Answer\nwhere,here\n")
        assert tsg.text.read_column(path, "question") == ["where"]
    path = saved(tmp_path, "t.csv", "Export, Q3;;\nID;Ask;Reply\n1;a, b;c\n")
    with pytest.raises(tsg.InputError, match="its columns are 'ID', 'Ask', 'Reply'"):
        tsg.text.read_table(path)
