import json

import pytest

import tfseqgen as tsg
from tests.pretrained import checkpoints
from tests.teaching.servers import chat_server, completion
from tests.tiny import all_texts
from tfseqgen.cli import main
from tfseqgen.data.learned_sources import source_hashes

TEXTS = all_texts(["dog", "cat", "runs", "home"], 4)[1:]


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.txt").write_text("\n".join(TEXTS))


def test_a_new_student_learns_a_servers_labels_and_is_compared_on_other_inputs(tmp_path, capsys):
    (tmp_path / "valid.in").write_text("\n".join(TEXTS[::10]))
    (tmp_path / "valid.out").write_text("\n".join(TEXTS[::10]).upper())

    def answer(prompt):
        text = prompt.removeprefix("Shout: ")
        return completion(text.upper(), "length" if text == "cat" else "stop")

    with chat_server(answer) as (url, requests):
        flags = ["--source", "in.txt", "--prompt", "Shout: {text}", "--out", "small.keras"]
        flags += ["--valid-source", "valid.in", "--valid-target", "valid.out"]
        assert (
            main(["distill", url, *flags, "--width", "32", "--depth", "1", "--epochs", "120"]) == 0
        )
    shown, notes = capsys.readouterr()
    assert len(requests) == len(TEXTS) and "dropped 1 cut short" in notes
    assert notes.count("Sending") == 1 and f"Sending up to {len(TEXTS)} texts to big.gguf" in notes
    assert shown.startswith("Against the teacher's outputs. Better") and "BLEU, on the ref" in shown
    model = tsg.models.load("small.keras")
    assert not model.learned_sources.may_hold(source_hashes(TEXTS[::10])).any()
    assert model.record.runs[-1].settings["teacher"] == f"big.gguf at {url[:-3]}"


def test_few_inputs_get_a_pretrained_student_which_can_match_the_teachers_logits(
    monkeypatch, capsys
):
    monkeypatch.setattr(
        "tfseqgen.recipes.distilling.student.SMALL_STUDENT", str(checkpoints.FOLDER / "t5")
    )
    teacher = checkpoints.load("flan_t5", dropout=0.0)
    teacher.compile(learning_rate=0.03)
    teacher.fit(TEXTS[:8], ["{chien}"] * 8, epochs=40, verbose=0)
    teacher.save("teacher.keras")
    flags = ["--source", "in.txt", "--epochs", "1", "--kl-minutes", "0.02", "--out", "small.keras"]
    assert main(["distill", "teacher.keras", *flags, "--json"]) == 0
    shown, notes = capsys.readouterr()
    result = json.loads(shown)
    assert "too few for a new one" in notes and result["kl"]["after"] < result["kl"]["before"]
    assert result["bytes"].keys() == result["inputs_a_second"].keys() == {"student", "teacher"}
    assert "{" in tsg.models.load("small.keras").target_tokenizer.vocabulary


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--prompt", "Translate: {input}"], "has no {text}"),
        (["--samples", "4"], "--samples needs --reward"),
        (["--labels", "in.txt"], "would replace in.txt"),
        (["--from", "new", "--reward", "bleu"], "cannot compare with references"),
        (["--from", "nowhere.keras"], "nowhere.keras"),
        ([], "too few for a new student, and the pretrained one cannot be loaded"),
    ],
)
def test_mistakes_are_named_before_any_text_is_sent(flags, cause, capsys, monkeypatch):
    monkeypatch.setattr("tfseqgen.recipes.distilling.student.SMALL_STUDENT", "no-such-folder")
    with chat_server(completion) as (url, requests):
        assert main(["distill", url, "--source", "in.txt", "--out", "small.keras", *flags]) == 2
    assert cause in capsys.readouterr().err and not requests


def test_generate_takes_a_question_as_its_reward(translator, tmp_path, capsys):
    translator.save("model.keras")
    (tmp_path / "one.txt").write_text("A dog runs.\n")
    flags = ["model.keras", "--input", "one.txt", "--beam", "3", "--reward", "ask:Is a=b no dog?"]
    with chat_server(lambda x: completion("no" if "Un chien court." in x else "yes")) as (url, _):
        assert main(["generate", *flags, "--teacher", url]) == 0
    assert capsys.readouterr().out not in ("", "Un chien court.\n")
    assert main(["generate", *flags]) == 2 and "needs a --teacher" in capsys.readouterr().err
