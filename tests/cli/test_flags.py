"""How a command line becomes a recipe's settings."""

import shlex
import warnings

import pytest

import tfseqgen as tsg
from tfseqgen.cli import COMMANDS, main, parse
from tfseqgen.recipes.settings import flags_of


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            "train --source a --from b --out c --epochs 1 --epochs=2 --minutes 1 --copy --json",
            {"sources": "a", "start_from": "b", "out": "c", "epochs": 2, "minutes": 1.0}
            | {"copy": True, "json": True},
        ),
        (
            "tune --reward a=1 --reward [1] m --baseline none --out none",
            {"model": "m", "reward": ["a=1", "[1]"], "baseline": "none", "out": "none"},
        ),
        (
            "score a --seed 0 b --references c d --references e",
            {"outputs": ["a", "b"], "seed": 0, "references": ["c", "d", "e"]},
        ),
        ("score a --references=c b", {"outputs": ["a", "b"], "references": ["c"]}),
        ("images --metrics=fid a b", {"real": "a", "generated": "b", "metrics": ["fid"]}),
        ("generate m --stop=--json", {"model": "m", "stop": ["--json"]}),
        ("images --value-range -1 1 a", {"real": "a", "value_range": (-1, 1)}),
        (
            "generate m --input - --prefix '- ' --stop -x --no-repeat-ngram-size 2",
            {"model": "m", "input": "-", "prefix": "- ", "stop": ["-x"], "no_repeat_ngram_size": 2},
        ),
        ("align -i a --gold-first 0", {"input": "a", "gold_first": 0}),
    ],
)
def test_only_what_was_given_is_passed_on(line, expected):
    assert parse(shlex.split(line)) == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "give a command: train, generate"),
        ("trian", 'Did you mean "train"'),
        ("train --target a", "--out is required"),
        ("generate", "MODEL is required"),
        ("score", "OUTPUTS is required"),
        ("generate m --bem 2", "Did you mean --beam"),
        ("generate m --beam", "--beam requires an argument"),
        ("generate m --stop --beam=2", "--stop requires an argument"),
        ("score a --references", "--references requires an argument"),
        ("generate m test.en", "no flag takes test.en"),
        ("generate m --beam 1.5", "--beam: '1.5' is not a whole number"),
        ("generate m --beam 0", "--beam must be a whole number above 0, not 0"),
        ("generate m --top-p [red]x[/red]", '--top-p: unable to convert "[red]x[/red]"'),
        ("generate m [/b]", "[/b]"),
        ("export m d --format `beam`", "--format must be one of savedmodel, transformers"),
        ("unpaired poems a b --out m.keras", "TASK must be one of style"),
        ("train --source a --out m.keras", "train needs --data, or --target"),
        ("train --target a --from m --width 8 --out m.keras", "cannot go with --from"),
        ("align -i a --model m --strategy mirrored", "--strategy is for training"),
    ],
)
def test_a_usage_error_is_one_plain_line_with_status_two(line, message, capsys):
    assert main(line.split()) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1) and message in err


@pytest.mark.parametrize("name", COMMANDS)
def test_help_shows_every_group_and_default(name, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "500")
    assert main([name, "--help"]) == 0
    shown = capsys.readouterr().out
    settings_class = COMMANDS[name].settings_class
    for setting, flag in flags_of(settings_class).items():
        is_shown = flag.group in shown and flag.description in shown
        assert is_shown == (setting not in settings_class.unlisted)


def test_a_warning_is_shown_once_in_a_run(capsys, monkeypatch):
    def warn(*_):
        for message in ("one", "one", "two"):
            with warnings.catch_warnings():
                warnings.warn(message, tsg.InputWarning, stacklevel=1)

    monkeypatch.setattr("tfseqgen.cli._run", warn)
    for _ in range(2):
        assert main(["show", "model.keras"]) == 0
        assert capsys.readouterr().err == "tfseqgen: warning: one\ntfseqgen: warning: two\n"


def test_the_version(capsys):
    assert main(["--version"]) == 0 and capsys.readouterr().out == f"{tsg.__version__}\n"
