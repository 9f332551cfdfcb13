import json

import pytest

from tests.tiny import SOURCES

REWARDS = """
def wanted(completions, word, **columns):
    return [text.count(each) for text, each in zip(completions, word, strict=True)]

def in_step(samples):
    return [x == y for x, y in zip(samples.sources, samples.columns["prompt"], strict=True)]

def shortest(samples):
    return [-len(text) for text in samples.outputs]
"""


@pytest.fixture(autouse=True)
def files(folder):
    (folder / "mine.py").write_text(REWARDS, encoding="utf-8")
    prompts = ["", *(f"{SOURCES[n % 5]} <b>{n}" for n in range(220))]
    rows = [json.dumps({"prompt": prompt, "word": "chat"}) for prompt in prompts]
    (folder / "rows.jsonl").write_text("\n".join(rows), encoding="utf-8")


@pytest.mark.filterwarnings("ignore::tfseqgen.InputWarning")
def test_a_run_on_a_table_ends_with_its_curve_its_judges_and_what_changed(run, folder):
    status, output, errors = run(
        "tune in.keras --data rows.jsonl --reward mine.py:wanted --judge mine.py:in_step "
        "--max-length 3 --temperature 2 --epochs 3 --learning-rate 0.02 --batch-tokens 200 "
        "--ignore-alarm one_output --ignore-alarm runaway "
        "--out out.keras --report report.html --json"
    )
    assert status == 0, errors
    found = json.loads(output)
    curve = found["curve"]
    assert found["after"]["greedy_judge_mine.py:in_step"] == 1
    assert found["before"]["greedy_words"] <= 3
    assert curve["reward"] > curve["best_of_n"][0]["reward"] + 0.3 and curve["kl"] > 0.5
    (first_kl, first_reward), (last_kl, last_reward) = curve["training"][0], curve["training"][-1]
    assert first_kl < 0.5 < last_kl and first_reward < last_reward
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "reward against the KL" in page and "changed most" in page
    assert "&lt;b&gt;" in page and "<b>" not in page
    assert "cut at 3 tokens" in page and "<dt>reward</dt><dd>mine.py:wanted" in page


@pytest.mark.filterwarnings("default::tfseqgen.InputWarning")
def test_the_report_repeats_the_warnings_of_the_run(run, folder, eagerly):
    flags = "--source en --target fr --adversarial --epochs 1 --report report.html"
    errors = run(f"tune in.keras {flags} --out out.keras")[2]
    assert "learned nothing from it" in errors
    assert "learned nothing from it" in (folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--judge bleu", "needs targets"),
        ("--judge nope", "--judge nope: not one of"),
        ("--report rows.jsonl", "must end in .html"),
        ("--max-length 13", "past the model's own limit of 12"),
        ("--encoder folder", "--encoder does not apply to --reward"),
    ],
)
def test_a_mistake_shows_before_the_training(run, flags, message):
    status, _, errors = run(f"tune in.keras --source en --reward length --out out.keras {flags}")
    assert status == 2 and message in errors and "Training on" not in errors


def test_generate_keeps_the_best_of_n(run, eagerly):
    line = "generate in.keras --input en --temperature 3 --seed 0"
    best = run(f"{line} --best-of 16 --reward mine.py:shortest")[1]
    assert best.count("\n") == 5 and len(best) < len(run(line)[1]) / 2
    assert "--best-of needs --reward" in run(f"{line} --best-of 2")[2]
