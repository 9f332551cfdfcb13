import itertools
import re
import xml.etree.ElementTree

import markupsafe
import numpy as np
import pytest

import tfseqgen as tsg
from tests.results.pages import CONVERSATION, MARKUP, awkward_result, page_of
from tfseqgen.data.prompts import as_prompt
from tfseqgen.recipes.tuning.reward_curve import RewardCurve
from tfseqgen.results.labels import Label
from tfseqgen.results.palettes import PALETTES
from tfseqgen.results.report_plots import main_metric_plot
from tfseqgen.results.result import Example, Result
from tfseqgen.results.score import Score
from tfseqgen.scoring.best_of_n import BestOfPoint

REFERENCES = [f"the cat number {number} sat down" for number in range(120)]
HALF_RIGHT = REFERENCES[:60] + ["a dog"] * 60


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    return page_of(awkward_result(), tmp_path_factory.mktemp("report"))


def page_with(text, folder):
    examples = {"Outputs": [Example(0.0, {"prompt": text})]}
    return page_of(Result({"a": {"f1": Score(1)}}, {}, {}, [], examples), folder)


def contrast(first, second):
    """As WCAG 2 defines it."""
    channels = np.array([list(bytes.fromhex(colour[1:])) for colour in (first, second)]) / 255
    linear = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
    darker, lighter = sorted(linear @ [0.2126, 0.7152, 0.0722])
    return (lighter + 0.05) / (darker + 0.05)


def test_markup_stays_text_and_the_page_needs_no_other_file(awkward):
    assert not awkward.tags & {"script", "b", "i", "link"}
    assert {MARKUP, '"><b>$\\x{$\\x01猫'} <= set(awkward.texts)
    assert len(awkward.sources) == len(awkward.svgs) == len(PALETTES)
    for svg in awkward.svgs:
        assert "<b>$\\x{$ 猫" in "".join(xml.etree.ElementTree.fromstring(svg).itertext())


def test_control_characters_are_spelled_out(awkward):
    assert "\\x1b[2J\\x00\\u202eevil" in awkward.texts
    assert not set(awkward.html) & set("\x00\x01\x1b\u202e")


def test_a_text_that_claims_to_be_safe_html_is_still_text(tmp_path):
    assert MARKUP in page_with(markupsafe.Markup(MARKUP), tmp_path).texts


@pytest.mark.parametrize("text", ["w" * 3000, "line\n" * 200, "some words " * 300])
def test_a_long_text_is_folded_and_loses_nothing(text, tmp_path):
    page = page_with(text, tmp_path)
    start, rest = re.findall(r'class="text" dir="auto">(.*?)</div>', page.html, re.DOTALL)
    assert start + rest == text and 0 < len(start) <= 500 and start.count("\n") <= 8


def test_a_conversation_is_shown_as_turns(awkward):
    place = awkward.texts.index("system")
    turns = [message[key] for message in CONVERSATION for key in ("role", "content")]
    assert awkward.texts[place : place + 4] == turns
    printed = str(Example(0.0, {"prompt": as_prompt(CONVERSATION), "after": "Hello"}))
    assert printed.splitlines() == [
        "prompt: system: Be brief.",
        "        user: <i>Hi</i>\\nassistant: forged",
        " after: Hello",
    ]


def test_a_long_conversation_keeps_every_turn_and_its_tool_calls(tmp_path):
    messages = [{"role": "user", "content": f"turn {number}"} for number in range(9)]
    call = {"role": "assistant", "tool_calls": [{"name": "weather", "arguments": {}}]}
    page = page_with(as_prompt([*messages, call]), tmp_path)
    assert [x for x in page.texts if x.startswith("turn ")] == [x["content"] for x in messages]
    assert "7 earlier turns" in page.texts and '"name": "weather"' in page.text


def test_it_opens_with_the_verdict_and_then_its_row_in_words_on_one_scale(tmp_path):
    systems = {"old": HALF_RIGHT, "new": REFERENCES}
    metrics = ["words", "exact", "bleu", "self_bleu"]
    result = tsg.evaluation.compare_texts(systems, references=REFERENCES, metrics=metrics)
    page = page_of(result, tmp_path)
    assert page.text.startswith("Better: exact match is 100% for new and 50% for old")
    assert list(page.rows) == ["Exact match", "Mean length", "BLEU", "Self-BLEU"]
    assert page.rows["Exact match"][:2] == ["50%", "100%"] and page.rows["BLEU"][1] == "100"
    assert result["exact"].value == result.to_dict()["systems"]["old"]["exact"]["value"] == 0.5
    assert " 50% [" in str(result)


def test_no_row_is_named_by_its_key(awkward):
    titles = [row[0] for table in awkward.tables for row in table[1:]]
    assert "ROUGE-Lsum" in titles and not any("_" in title for title in titles)


def test_what_is_no_result_is_refused(tmp_path):
    with pytest.raises(tsg.InputError, match="not a dict"):
        tsg.plots.write_report({"bleu": 1}, tmp_path / "report.html")


def test_the_page_has_enough_contrast_in_both_schemes(awkward):
    assert contrast("#777777", "#ffffff") == pytest.approx(4.48, abs=0.01)
    schemes = re.findall(r":root \{(.*?)\}", awkward.html, re.DOTALL)
    assert len(schemes) == 2
    for scheme in schemes:
        colours = dict(re.findall(r"--(\w+): (#\w{6})", scheme))
        grounds = colours.pop("page"), colours.pop("panel")
        del colours["rule"]  # Only between rows.
        assert min(itertools.starmap(contrast, itertools.product(colours.values(), grounds))) >= 4.5
    used = re.findall(r"[ {]color: ([^;}]+)", awkward.html)
    assert used and all(x.startswith("var(") and "rule" not in x for x in used)


@pytest.mark.parametrize("scheme", PALETTES)
def test_the_plots_have_enough_contrast(scheme):
    points = [BestOfPoint(n, n / 2, Score(n / 5)) for n in (1, 2, 3)]
    curve = RewardCurve([(0.1, 0.2), (0.5, 0.3)], 0.6, 0.4, points).plot(Label("reward"))
    bars = main_metric_plot(tsg.evaluation.compare_texts(HALF_RIGHT, references=REFERENCES))
    for svg in (curve.svgs[scheme].decode(), bars.svgs[scheme].decode()):
        ground, *inks = dict.fromkeys(re.findall(r"(?:fill|stroke): (#\w{6})", svg))
        assert ground == PALETTES[scheme].page and len(inks) >= 3
        assert min(contrast(ink, ground) for ink in inks) >= 4.5
        # Text with no colour of its own would be black.
        assert all("fill: #" in tag for tag in re.findall(r"<text [^>]*>", svg))
        assert "opacity" not in svg
