"""Nothing is cut without a word, and a translator takes paragraphs sentence by sentence."""

import copy
import pickle
import random
import runpy

import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tests.pretrained import checkpoints
from tests.serving import serve
from tests.tiny import SOURCES, TARGETS
from tfseqgen.cli import main
from tfseqgen.data.examples import Pairs, Prompts
from tfseqgen.data.sentences import join_sentences, split_input
from tfseqgen.errors import LostTextWarning
from tfseqgen.export.sentence_ops import join_outputs, split_inputs
from tfseqgen.generation.paragraphs import as_generate_reads
from tfseqgen.generation.preprocessors.usual_sources import UsualSources
from tfseqgen.samplers import Beam

PARAGRAPH, ITS_TARGET = (f"- {x[0]} {x[1]}\n\n{x[2]}" for x in (SOURCES, TARGETS))
ignoring_cuts = pytest.mark.filterwarnings("ignore:.*were cut")


@pytest.fixture(scope="module")
def splitting(translator):
    model = translator.copy()
    model.preprocessor.usual_sources = UsualSources(100_000, False, sentence_for_sentence=True)
    return model


def corpus(task, count=200):
    rng = random.Random(0)

    def words(number):
        return " ".join("".join(rng.choices("aeioulmnst", k=4)) for _ in range(number))

    tasks = {
        "translation": lambda n: (f"{words(n)}.", f"{words(n + rng.randrange(2))}."),
        "into Chinese": lambda n: (f"{words(n)}.", "字" * (n + n // 2) + "。"),
        "glossary": lambda n: (words(1 + n % 2), words(1 + n % 2 + n // 13)),
        "chat": lambda n: (f"{words(n)}.", f"{words(rng.randrange(1, 15))}."),
        "answers that echo": lambda n: (f"{words(n)}?", f"{words(n + 1)}."),
        "summaries": lambda n: (f"{words(3 * n)}.", f"{words(n)}."),
        "from data": lambda n: (f"name[{words(n)}]", f"{words(n)}."),
        "to data": lambda n: (f"{words(n)}.", f'{{"a": "{words(n)}"}}'),
        "with an instruction": lambda n: (f"to French: {words(n)}.", f"{words(n + 2)}."),
    }
    return Pairs(*zip(*(tasks[task](rng.randrange(2, 15)) for _ in range(count)), strict=True))


@pytest.mark.parametrize(
    ("task", "is_learned", "is_kept"),
    [
        ("translation", True, True),
        ("into Chinese", True, True),
        ("glossary", False, True),
        ("chat", False, False),
        ("answers that echo", False, False),
        ("summaries", False, False),
        ("from data", False, False),
        ("to data", False, False),
        ("with an instruction", False, False),
    ],
)
def test_only_a_translator_learns_to_split_and_a_few_pairs_change_nothing(
    task, is_learned, is_kept
):
    translator = UsualSources.of_pairs(corpus("translation"), None)
    assert UsualSources.of_pairs(corpus(task), None).sentence_for_sentence == is_learned
    assert UsualSources.of_pairs(corpus(task), translator).sentence_for_sentence == is_kept
    assert UsualSources.of_pairs(corpus(task, 30), translator).sentence_for_sentence


def test_a_paragraph_is_split_unless_the_user_says_otherwise(splitting):
    [[output]] = splitting.generate_scored([PARAGRAPH])
    assert output.text == ITS_TARGET == "".join(splitting.stream(PARAGRAPH))
    pair = f"{SOURCES[0]} {SOURCES[1]}"
    whole, split = (splitting.generate([pair], sentences=x) for x in (False, None))
    assert whole != split == [f"{TARGETS[0]} {TARGETS[1]}"]


def test_an_older_model_answers_as_it_did_and_warns_of_a_single_paragraph():
    older = UsualSources(length=70, has_paragraphs=False)
    with pytest.warns(LostTextWarning, match="line 20; if it translates, give --sentences"):
        older.warn_of_longer([*SOURCES[:1] * 19, PARAGRAPH], 0)
    assert not older.sentence_for_sentence
    assert UsualSources.of_pairs(corpus("translation"), older).sentence_for_sentence


def test_training_can_read_examples_as_generate_does(splitting):
    pairs = Pairs([PARAGRAPH, PARAGRAPH], [ITS_TARGET, TARGETS[0]])
    split = as_generate_reads(splitting.preprocessor, pairs)
    assert list(split.sources) == [*SOURCES[:3], PARAGRAPH]
    assert list(split.targets) == [*TARGETS[:3], TARGETS[0]]
    prompts = as_generate_reads(splitting.preprocessor, Prompts([PARAGRAPH]))
    assert list(prompts.sources) == SOURCES[:3]


def test_a_cut_output_says_so(translator):
    with pytest.warns(LostTextWarning, match="1 of 2 outputs reached max_length, 2 .* line 2"):
        [blank], [cut] = translator.generate_scored(["", SOURCES[0]], max_length=2)
    assert (blank.finish_reason, cut.finish_reason) == ("stop", "length")
    text, _ = cut
    assert pickle.loads(pickle.dumps(cut)).finish_reason == copy.copy(cut).finish_reason == "length"
    pieces = translator.stream(SOURCES[0], max_length=2)
    assert pieces.finish_reason is None
    assert "".join(pieces) == text and pieces.finish_reason == "length"
    [[stopped]] = translator.generate_scored(SOURCES[:1], max_length=2, stop=text.split()[-1])
    assert stopped.finish_reason == "stop"


def test_an_end_that_the_checkpoint_forces_is_a_cut():
    model = checkpoints.load("bart", max_length=4)
    [[output]] = model.generate_scored(checkpoints.SOURCES[:1], min_length=4)
    assert model.preprocessor.rules.forces_end and output.finish_reason == "length"


@ignoring_cuts
def test_a_saved_model_splits_and_tells_of_cuts_as_generate_does(splitting, tmp_path):
    texts = [PARAGRAPH, "", "dog " * 5000, f"{SOURCES[0]} {SOURCES[0]}", SOURCES[1]]
    first_word, stop = TARGETS[0].split()[0], TARGETS[1].split()[-1]
    options = {"sampler": Beam(2, n_best=2), "prefix": first_word, "stop": stop, "max_length": 4}
    splitting.export(tmp_path, **options)
    [served] = serve((tmp_path, "serving_default", {"text": texts}))
    expected = splitting.generate_scored(texts, **options)
    assert served["input_truncated"] == [x[0].input_truncated for x in expected]
    assert served["input_truncated"] == [False, False, True, False, False]
    assert set(served["finish_reason"]) == {"stop", "length"}
    assert "\n" not in served["text"][0]  # The stop string ends the whole paragraph.
    for row, outputs in enumerate(expected):
        for name in ("text", "log_prob", "finish_reason"):
            values = served[f"n_best_{name}"][row][: len(outputs)]
            assert values == pytest.approx([getattr(x, name) for x in outputs], abs=1e-4)


def test_the_runner_splits_and_tells_of_cuts(splitting, tmp_path):
    splitting.export(tmp_path, format="ctranslate2")
    runner = runpy.run_path(tmp_path / "run_model.py")["Model"](tmp_path)
    answers = [output[:3] for output in runner.answer([PARAGRAPH, ""])]
    assert answers == [(ITS_TARGET, "stop", False), ("", "stop", False)]
    assert runner.answer([PARAGRAPH], sentences=False)[0].text != ITS_TARGET
    splitting.save(file := f"{tmp_path}.keras")
    assert main(["export", file, str(tmp_path), "--format", "ctranslate2", "--no-sentences"]) == 0
    assert not type(runner)(tmp_path).settings["sentences"]
    assert runner.answer(["dog " * 5000])[0].input_truncated
    length = int(splitting.target_tokenizer.lengths(TARGETS[:1])[0])
    for limit, reason in ((length, "length"), (length + 1, "stop")):
        assert runner.answer(SOURCES[:1], max_decoding_length=limit)[0].finish_reason == reason
    with pytest.warns(UserWarning, match="1 of 1 outputs reached max_length"):
        runner.generate(SOURCES[:1], max_decoding_length=2)


PIECES = ["Mr", "J", "I", "U.S", "am 3", "1", "go", "Go", "我", "-", "(", ")", '"', "»"]
PIECES += [".", ".", ". ", ". ", "?", "…", "。", " ", " ", "\u202f", "\n", "\r\n"]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), max_size=20))
def test_tensorflows_ops_split_and_join_as_python_does(texts):
    sentences, gaps = split_inputs(tf.constant(texts, tf.string))
    rows = zip(sentences.to_list(), gaps.to_list(), strict=True)
    decoded = [tuple([x.decode() for x in part] for part in row) for row in rows]
    assert decoded == [split_input(text) for text in texts]
    joined = [x.decode() for x in join_outputs(sentences, gaps).numpy()]
    assert joined == [join_sentences(*paragraph) for paragraph in decoded]
