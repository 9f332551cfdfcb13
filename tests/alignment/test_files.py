import pytest

import tfseqgen as tsg
from tfseqgen.alignment import GoldLinks, read_gold, read_links, read_pairs

GOLD = [
    GoldLinks({(0, 0)}, {(0, 0), (1, 2)}),
    GoldLinks(set(), set()),
    GoldLinks({(2, 1)}, {(2, 1)}),
]


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "file").write_bytes(text.encode())
        return tmp_path / "file"

    return write


def test_pairs_keep_their_lines(file):
    path = file("\ufeffa b ||| c\r\n\r\n ||| d\r\ne|||f")
    assert read_pairs(path) == (["a b", "", "", "e"], ["c", "", "d", "f"])


@pytest.mark.parametrize(
    ("text", "pairs"),
    [
        ("a b\tc\nd|||e\tf\n\tg\n", (["a b", "d|||e", ""], ["c", "f", "g"])),
        ("a|||b ||| c\n", (["a|||b"], ["c"])),
        ("a\tb ||| c\n", (["a\tb"], ["c"])),
        ("\u3000 a ||| b\n", (["\u3000 a"], ["b"])),
    ],
)
def test_a_tab_or_the_separator_that_stands_alone_parts_a_pair(file, text, pairs):
    assert read_pairs(file(text)) == pairs


def test_gold_that_may_count_from_0_is_refused(file):
    with pytest.raises(tsg.InputError, match=r"line 2: .* --gold-first 0"):
        read_gold(file("1 1 1 S\n1 0 0 S\n"))


@pytest.mark.parametrize(("line", "count"), [("a b", "no"), ("a ||| b ||| c", "2")])
def test_a_line_without_exactly_one_separator_is_named(file, line, count):
    with pytest.raises(tsg.InputError, match=rf"file, line 2: has {count} \|\|\|"):
        read_pairs(file(f"a ||| b\n{line}\n"))


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("1 1 1 S\n1 2 3 P\n1 0 2 S\n3 3 2 S\n", None),
        ("\ufeff0001\t1\t1\r\n\r\n0001\t2\t3\tp\t0.5\r\n0003\t3\t2\ts", None),
        ("1;1;1;S\n;;;\n1;2;3;P\n3;3;2;S\n", None),
        ("1 0 0 S\n1 1 2 P\n3 2 1 S\n", 0),
        ("0 0 0 S\n0 1 2 P\n2 2 1 S\n", 0),
        ("0-0 1?2\n\n2-1\n", None),
        ("1-1 2p3\n\n3-2\n", 1),
    ],
)
def test_gold_links_in_any_form(file, text, first):
    assert read_gold(file(text), first=first) == GOLD


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1-1 2-2\n", "may count words from 1"),
        ("0-0\n0-x\n", "line 2: '0-x' is not a link"),
        ("1 1 1 S\n1 2 S\n", "line 2: .* is not a link"),
        ("0 1 1 S\n", "line 1: sentences count from 1"),
        ("999999999 1 1 S\n", "sentences count from 1 to"),
        ("\n \n", "every line is blank"),
    ],
)
def test_bad_gold_is_refused_with_its_cause(file, text, message):
    with pytest.raises(tsg.InputError, match=message):
        read_gold(file(text))


def test_links_with_confidences_are_read_back(file):
    assert read_links(file("0-1:0.900 1-0:0.800\n\n")) == [{(0, 1), (1, 0)}, set()]


def test_a_word_stays_text_in_a_spreadsheet(tmp_path):
    tsg.alignment.write_word_list([tsg.alignment.Translation("=1+1", '"', 0.5, 1)], tmp_path / "x")
    assert tsg.text.read_lines(tmp_path / "x")[1] == '\'=1+1\t""""\t0.5000\t1.0000'


@pytest.mark.parametrize(
    "text",
    [
        "dog chien\n-ish -âtre\n",
        "Note;Target;Source\n;chien;dog\nrare;-âtre;-ish\n",
        "dog - chien\n-ish -> -âtre\n",
        "\ufeffMy own list\r\n\r\nSource;Target\r\ndog;chien\r\n;\r\n-ish;-âtre",
        'My list,\n"dog", chien\n-ish,-âtre,a note\n',
        "source\ttarget\tchance\ndog\tchien\t0.9\n'-ish\t'-âtre\t0.5\n",
    ],
)
def test_a_word_list_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "list").write_bytes(text.encode())
    assert tsg.alignment.read_word_list(tmp_path / "list") == [("dog", "chien"), ("-ish", "-âtre")]


def test_blank_lines_after_gold_links_are_no_pairs(tmp_path):
    (tmp_path / "gold").write_text("0-0\n\n0-1\n\n \n")
    assert [x.sure for x in tsg.alignment.read_gold(tmp_path / "gold")] == [
        {(0, 0)},
        set(),
        {(0, 1)},
    ]
