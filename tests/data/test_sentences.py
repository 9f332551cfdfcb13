import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfseqgen.data.arriving_lines import ArrivingLines
from tfseqgen.data.sentences import join_sentences, split_sentences


@pytest.mark.parametrize(
    "marked",
    [
        "I am tired.|My sister is hungry.",
        "Mr. J. Smith of the U.S. Army paid $3.50 at a.org/x?Y.|So did I.|Why?!|Well... no.",
        '"Stop!" she said.|"Why?"|Nobody knew.',
        "« Viens ! »|Il vint.|Mme. Li aussi.",
        "Er kam am 3. Mai.|Er ist 30.|Gut.",
        "a man sits .|he reads .",
        "यह घर है।|वह बड़ा है।",
    ],
)
def test_where_sentences_end(marked):
    assert split_sentences(marked.replace("|", " ")).sentences == marked.split("|")


def test_a_list_keeps_its_markers():
    sentences, gaps = split_sentences("1. Open it.\n2. Shut it\n- Sit.")
    assert sentences == ["Open it.", "Shut it", "Sit."] and gaps == ["1. ", "\n2. ", "\n- ", ""]


def test_gaps_are_kept_and_suit_the_script_of_the_output():
    gaps = split_sentences(" A title\r\n\r\nOne.  Two. ").gaps
    assert join_sentences(["T", "Un.", "Deux."], gaps) == " T\r\n\r\nUn.  Deux. "
    chinese = split_sentences("我累了。她饿了！")
    assert join_sentences(["I am.", "She is!"], chinese.gaps) == "I am. She is!"
    assert join_sentences(chinese.sentences, ["", " ", ""]) == "我累了。她饿了！"


@given(st.text('aB .!"\n\t1'))
def test_nothing_is_lost(text):
    assert join_sentences(*split_sentences(text)) == text


def test_lines_come_in_the_batches_in_which_they_were_written():
    class Pipe:
        writes = iter([b"\xef\xbb\xbfa\r\nb\nc", b"\xc3", b"\xa9\n", b"\nlast"])

        def read1(self, size):
            return next(self.writes, b"")

    assert list(ArrivingLines(Pipe(), "pipe").batches()) == [["a", "b"], ["cé"], [""], ["last"]]
