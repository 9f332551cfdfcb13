"""What `tune` prints and reports, from results that are made by hand."""

import dataclasses

import numpy as np
import pytest

from tests.results.pages import Page
from tfseqgen.recipes.job import Saved
from tfseqgen.recipes.tuning.result import TuneResult
from tfseqgen.recipes.tuning.reward_curve import RewardCurve
from tfseqgen.results.agreement import Agreement
from tfseqgen.results.resampling import Resampler
from tfseqgen.results.resampling import tested_against_first as against_first
from tfseqgen.results.result import Example, Result
from tfseqgen.results.score import Score
from tfseqgen.results.verdict import Verdict
from tfseqgen.scoring.best_of_n import BestOfPoint
from tfseqgen.scoring.model_labels import label_of
from tfseqgen.scoring.model_verdict import verdict_on_models

BEFORE = {"reward": 0.5, "judge_chrf": 0.6, "judge_mine": 0.3, "words": 5.0, "chrf": 60.0}
PERCENTAGES = ["judge_chrf"]
# Its own samples show a gain, whatever the table does.
CURVE = RewardCurve(
    [(0.1, 0.6), (0.9, 0.7), (0.3, 0.5), (1.2, 0.8), (0.2, 0.7), (0.8, 0.6), (0.5, 0.9)],
    kl=0.4,
    reward=0.675,
    best_of_n=[BestOfPoint(1, 0.0, Score(0.6382)), BestOfPoint(2, 0.19, Score(0.7))],
)


def tuned(kept_epoch=1, noise=0.0, **changes):
    def estimates(values, noise):
        return {
            f"{way}_{name}": Resampler().mean(value + noise * np.tile([-1, 1], 20))
            for way in ("greedy", "sampled")
            for name, value in values.items()
        }

    both = {"before": estimates(BEFORE, 0), "after": estimates(BEFORE | changes, noise)}
    comparison = Result(
        against_first(both),
        {},
        {"lines": 40},
        [],
        {"Outputs": [Example(0.0, {"before": "a", "after": "a"})]},
        verdict_on_models(both, "greedy_reward", 40, "lines", PERCENTAGES),
        headline={"greedy_reward": []},
        labels={metric: label_of(metric, PERCENTAGES) for metric in both["after"]},
    )
    return TuneResult(
        model=None,
        original=None,
        history={"loss": [1.0]},
        kept_epoch=kept_epoch,
        comparison=comparison,
        is_held_out=True,
        agreement=None,
        alarms={},
        has_collapsed=False,
        interrupted=False,
        saved=Saved(),
        curve=CURVE,
        warnings=[],
        settings={},
        details=True,
    )


def page_of(result, folder):
    result.write_report(folder / "report.html")
    return Page(folder / "report.html")


@pytest.mark.parametrize(
    ("settings", "opening", "column"),
    [
        ({"kept_epoch": 0}, "No measurable change", "after"),
        ({"reward": 0.51, "noise": 0.4}, "No measurable change", "after"),
        ({"kept_epoch": 0, "reward": 0.4}, "Worse", "after (not kept)"),
    ],
)
def test_a_gain_that_the_table_denies_is_never_shown(settings, opening, column, tmp_path):
    result = tuned(**settings)
    page = page_of(result, tmp_path)
    assert page.text.startswith(opening) and page.tables[0][0] == ["", "before", column]
    assert not page.svgs and "0.675" not in page.text + str(result)


def test_a_gain_has_one_plot_and_no_second_figure_for_the_start(tmp_path):
    page = page_of(tuned(reward=0.7), tmp_path)
    assert page.text.startswith("Better: the reward of greedy outputs is 0.7 after and 0.5 before")
    assert page.html.count("<img") == 1 and "0.6382" not in page.text


def test_every_judge_that_fell_is_in_the_verdict_and_at_the_top_of_the_table(tmp_path):
    result = tuned(reward=0.7, judge_chrf=0.45, judge_mine=0.1, chrf=45.0)
    page, sentence = page_of(result, tmp_path), str(result.verdict)
    assert page.text.startswith(sentence) and result.verdict.outcome == "judge_fell"
    assert "fell from 60% to 45%" in sentence and "fell from 0.3 to 0.1" in sentence
    assert list(page.rows.items())[:3] == [
        ("Reward of greedy outputs", ["0.5", "0.7"]),
        ("Judge chrf on greedy outputs", ["60%", "45%"]),
        ("Judge mine on greedy outputs", ["0.3", "0.1"]),
    ]
    assert page.rows["chrF of greedy outputs"] == ["60", "45"]
    assert "greedy_" not in page.html + str(result)


def test_the_verdict_of_dpo_has_its_row(tmp_path):
    result = tuned()
    verdict = Verdict.of("better", "the agreement with the preferences is 90% after")
    comparison = dataclasses.replace(result.comparison, verdict=verdict)
    result = dataclasses.replace(
        result, comparison=comparison, agreement=Agreement(0.9, 0.8, 1, 40)
    )
    first = next(iter(page_of(result, tmp_path).rows.items()))
    assert first == ("Agreement with the preferences", ["50%", "90%"])
    assert str(result).splitlines()[3].split()[-2:] == ["50%", "90%"]


def test_the_curve_never_doubles_back():
    kls = [kl for kl, _ in CURVE.trend()]
    assert len(kls) == 5 and kls == sorted(kls)
    assert dataclasses.replace(CURVE, training=[]).trend() == []
