import json

import numpy as np
import pandas as pd
import pytest

import tfseqgen as tsg
from tfseqgen.data.ratings import hold_out_ratings
from tfseqgen.ratings import Choice, Scored, read_ratings
from tfseqgen.ratings.log import RatingLog
from tfseqgen.results.agreement import measure_agreement

RATINGS = [Scored("Ça va ?", 'Oui, "très" bien', 4.5), Scored("Hi", "", -1.0)]
LINES = "".join(f"{json.dumps(vars(rating), ensure_ascii=False)}\n" for rating in RATINGS)
QUOTED = '"Oui, ""très"" bien"'


@pytest.fixture
def read(tmp_path):
    def read(name, text):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return read_ratings(tmp_path / name)

    return read


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("r.jsonl", LINES),
        ("r.txt", "\ufeff\n" + LINES.replace("\n", "\r\n\r\n").rstrip()),
        ("r.json", json.dumps([vars(rating) for rating in RATINGS], indent=1)),
        ("r.csv", f"Question,completion,score,note\nÇa va ?,{QUOTED},4.5\nHi,,-1"),
        ("r.csv", f"prompt,completion,score\nÇa va ?,{QUOTED},4.5\nHi,,-1"),
        ("r.tsv", 'prompt\tcompletion\tscore\nÇa va ?\tOui, "très" bien\t4.5\nHi\t\t-1\n'),
        (
            "R.CSV",
            '\ufeffMy ratings;;;\r\n;;;\r\n"Score"; PROMPT ;Completion;Who\r\n'
            f"4,5;Ça va ?;{QUOTED};me\r\n;;;\r\n−1;Hi;;me\r\n",
        ),
    ],
)
def test_every_form_gives_the_same_ratings(read, name, text):
    assert read(name, text) == RATINGS


WRITERS = {
    "r.parquet": pd.DataFrame.to_parquet,
    "r.xlsx": pd.DataFrame.to_excel,
    "r.csv": pd.DataFrame.to_csv,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_holds_scores_choices_edits_and_messages(name, tmp_path):
    prompt = [{"role": "system", "content": "It's late."}, {"role": "user", "content": "Hi"}]
    rows = [
        {"prompt": prompt, "completion": "Yo", "score": 0, "edit": "Good evening"},
        {"prompt": prompt, "completion": "Not rated"},
        {"prompt": prompt[1:], "chosen": "Hello", "rejected": "No"},
    ]
    WRITERS[name](pd.DataFrame(rows).assign(edit_of=None), tmp_path / name)
    with pytest.warns(tsg.InputWarning, match="no score: 1"):
        assert read_ratings(tmp_path / name) == [
            Scored(prompt, "Yo", 0),
            Choice(prompt[1:], "Hello", "No"),
            Choice(prompt, "Good evening", "Yo"),
        ]


def test_a_question_is_the_prompt_in_any_encoding(tmp_path):
    (tmp_path / "r.csv").write_text("id,question,chosen,rejected\n1,Où ?,Ici,Là\n", "utf-16")
    assert read_ratings(tmp_path / "r.csv", encoding="utf-16") == [Choice("Où ?", "Ici", "Là")]


def test_rows_that_were_not_rated_are_counted_and_left_out(read):
    with pytest.warns(tsg.InputWarning, match="no score: 1, first line 3"):
        ratings = read("r.csv", "prompt,completion,score\na,b,0\na,c,\na,d,2\n")
    assert ratings == [Scored("a", "b", 0), Scored("a", "d", 2)]


def test_choices_and_scores_can_share_a_table(read):
    text = 'prompt,completion,score,chosen,rejected\na,b,0,,\n"x\ny",,,good,bad\n'
    assert read("r.csv", text) == [Scored("a", "b", 0), Choice("x\ny", "good", "bad")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("r.jsonl", LINES + "{oops}\n", "r.jsonl, line 3: is not one JSON object"),
        ("r.jsonl", LINES + "{oops}", "line 3: is not one JSON object"),
        ("r.jsonl", '{"prompt": "a", "score"\n' + LINES, "line 1: is not one JSON object"),
        ("r.jsonl", LINES + "[1]\n", "line 3: is no JSON object"),
        ("r.jsonl", '{"prompt": "a", "chosen": "b"}\n', "line 1: lacks the field rejected"),
        ("r.jsonl", LINES.replace("4.5", '"good"'), "line 1: the score 'good' is not a number"),
        ("r.jsonl", LINES.replace("4.5", "NaN"), "line 1: the score nan is not"),
        ("r.jsonl", LINES.replace("4.5", "true"), "line 1: the score True is not"),
        ("r.jsonl", LINES.replace('"Hi"', "[]"), "line 2: the prompt must be text"),
        ("r.jsonl", LINES.replace("Hi", "\\ud800"), "line 2: the prompt holds half"),
        ("r.jsonl", LINES.replace("4.5", '1, "format_version": 2'), "format version 2"),
        ("r.jsonl", LINES.replace("4.5", "-1"), "every score is -1, so nothing tells"),
        ("r.jsonl", '{"prompt": ' + "[" * 2000 + "]" * 2000 + "}", "line 1: .* more than 100 deep"),
        ("r.csv", "Frage,chosen,rejected\nWo?,Hier,Da\n", "line 2: has no prompt; if 'frage'"),
        ("r.csv", "text,chosen,rejected\nOpen?,Yes today,Yes no\n", "has no prompt; if 'text'"),
        ("r.jsonl", "\n", "there is not one rating"),
        ("r.csv", "prompt,chosen,rejected\na,b,b\n", "every pair has one reply twice"),
        ("r.csv", "prompt,reply,score\na,b,1\n", "expected the columns .* are 'prompt', 'reply'"),
        ("r.csv", 'prompt,completion,score\n"a\nb",c,1\nd,e,f,2\n', "line 4: has 4 cells under 3"),
        ("r.csv", 'prompt,completion,score\na,"b,1\nc,d,2\n', "line 2: unexpected end"),
        ("r.csv", "prompt;completion;score\na;b;1,250\n", "line 2: the comma in '1,250'"),
        ("r.csv", "prompt,completion,score\na,b,-\n", "line 2: the score '-' is not"),
    ],
)
def test_a_fault_is_named_with_its_line(read, name, text, message):
    with pytest.raises(tsg.InputError, match=message):
        read(name, text)


def test_a_line_cut_anywhere_loses_only_itself(read, tmp_path):
    last = '{"prompt": "é}", "completion": "b", "score": 12}'.encode()
    for length in range(1, len(last)):
        with pytest.warns(tsg.InputWarning, match="line 3: was cut short"):
            assert read("r.jsonl", LINES.encode() + last[:length]) == RATINGS
    with pytest.warns(tsg.InputWarning):
        RatingLog(tmp_path / "r.jsonl").append(RATINGS[0])
    assert read_ratings(tmp_path / "r.jsonl") == [*RATINGS, RATINGS[0]]


def test_the_log_leaves_other_files_and_other_writers_alone(tmp_path):
    path = tmp_path / "r.jsonl"
    path.write_text("my notes")
    with pytest.raises(tsg.InputError, match="line 1"):
        RatingLog(path)
    assert path.read_text() == "my notes"
    path.write_text(LINES.rstrip(), encoding="utf-8")
    mine, theirs = RatingLog(path), RatingLog(path)
    mine.append(RATINGS[0])
    theirs.append(RATINGS[1])
    with pytest.raises(tsg.InputError, match="another program"):
        mine.undo()
    assert read_ratings(path) == RATINGS * 2


def test_agreement_is_the_share_of_pairs_in_order():
    generator = np.random.default_rng(0)
    given = generator.integers(4, size=60)
    predicted = (given + 2 * generator.normal(size=60)).round()
    orders = np.sign(predicted[:, None] - predicted)[given[:, None] > given]
    found = measure_agreement(given, predicted, np.zeros(0))
    assert found.value == pytest.approx((orders.mean() + 1) / 2)
    assert measure_agreement(np.zeros(0), np.zeros(0), np.array([1, 2, 0, -1])).value == 0.625


def test_noise_seldom_beats_chance():
    draws = np.random.default_rng(0).random((200, 2, 100))
    found = [measure_agreement(given < 0.2, guess, np.zeros(0)) for given, guess in draws]
    assert sum(each.beats_chance for each in found) <= 5


def test_no_prompt_is_on_both_sides_of_the_split():
    kept, held = hold_out_ratings([Scored(str(n % 100), str(n), n) for n in range(300)])
    assert len(held) == 45
    assert not {x.prompt for x in kept} & {x.prompt for x in held}


@pytest.mark.parametrize("total", [",Total,,3", "Sum:,,,3"])
def test_a_row_of_totals_is_no_rating(total, tmp_path):
    (tmp_path / "r.csv").write_text(f"id,prompt,completion,score\n1,a,b,1\n2,a,,2\n{total}\n")
    with pytest.warns(tsg.InputWarning, match="line 4: looks like a row of totals"):
        assert [each.score for each in tsg.ratings.read_ratings(tmp_path / "r.csv")] == [1, 2]
