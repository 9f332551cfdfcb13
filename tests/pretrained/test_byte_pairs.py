"""The tokenizer in TensorFlow's ops gives what the library gives."""

import functools
import json

import numpy as np
import pytest
import tensorflow as tf
import tokenizers
from hypothesis import example, given
from hypothesis import strategies as st

import tfseqgen as tsg
from tests.pretrained.checkpoints import FOLDER, SOURCES, changed_copy, load, shared
from tests.serving import serve
from tfseqgen.engine.paths import check_export_path
from tfseqgen.pretrained.byte_pairs import BytePairs

PARTS = [*"a't1²é犬 \n\u00a0\x1c\0<", "'ll", "the", "  ", "<mask>", "<s>", "x<s", "\U0001e5d0"]
TEXTS = st.lists(st.lists(st.sampled_from(PARTS) | st.text(max_size=3)).map("".join), max_size=6)


@functools.cache
def trained(splits_digits):
    steps = tokenizers.pre_tokenizers
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    # It learns merges across words, so that a wrong split shows in the ids.
    corpus = ["".join(x) for x in np.random.default_rng(0).choice(PARTS, (3000, 4))]
    tokenizer.pre_tokenizer = steps.ByteLevel(add_prefix_space=False, use_regex=False)
    trainer = tokenizers.trainers.BpeTrainer(vocab_size=400, show_progress=False)
    tokenizer.train_from_iterator(corpus, trainer)
    words = steps.ByteLevel(add_prefix_space=False)
    tokenizer.pre_tokenizer = (
        steps.Sequence([steps.Digits(True), words]) if splits_digits else words
    )
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    tokenizer.add_special_tokens(["<s>", tokenizers.AddedToken("<mask>", lstrip=True)])
    tokenizer.add_tokens([tokenizers.AddedToken("x<s", rstrip=True), "犬犬"])
    ours = BytePairs.if_exact(json.loads(tokenizer.to_str()), tokenizer.get_vocab_size())
    return (
        tokenizer,
        ours,
        tf.function(ours.encode, input_signature=[tf.TensorSpec([None], "string")]),
    )


@pytest.mark.parametrize("splits_digits", [False, True])
@given(TEXTS)
@example(["", "aaaaa   the  11 \n", "a  <mask> x<s  x<s> 犬犬犬", "a\U0001e5d0a 't'll"])
def test_any_text_has_the_librarys_ids(splits_digits, texts):
    library, _, encode = trained(splits_digits)
    expected = [encoding.ids for encoding in library.encode_batch(texts)]
    assert encode(tf.constant(texts, tf.string)).to_list() == expected


def test_any_ids_have_the_librarys_text_even_if_they_split_a_character():
    library, ours, _ = trained(False)
    rng = np.random.default_rng(0)
    ids, lengths = rng.integers(0, library.get_vocab_size(), (2000, 6)), rng.integers(0, 7, 2000)
    expected = library.decode_batch(
        [row[:length] for row, length in zip(ids, lengths, strict=True)]
    )
    assert [text.decode() for text in ours.decode(ids, lengths).numpy()] == expected


@pytest.mark.parametrize(
    ("part", "change"),
    [
        ("pre_tokenizer", {"add_prefix_space": True}),
        ("model", {"ignore_merges": True}),
        ("model", {"merges": [["th", "e"], ["t", "h"]]}),
    ],
)
def test_a_step_that_the_ops_cannot_follow_is_noticed(part, change):
    description = json.loads(trained(False)[0].to_str())
    description[part] |= change
    assert BytePairs.if_exact(description, 1000) is None


@pytest.mark.parametrize(("name", "chat"), [("bart", False), ("gpt2", False), ("llama", True)])
@pytest.mark.filterwarnings("ignore:.*cut to")
def test_an_export_takes_text(name, chat, tmp_path):
    model, texts = load(name, chat=chat, max_length=6), [*SOURCES, "", "the dog " * 90 + "runs"]
    sampler = tsg.samplers.Random(seed=1)
    model.export(tmp_path, sampler=sampler)
    check_export_path(tmp_path)
    (answer,) = serve((tmp_path, "serving_default", {"text": texts}))
    assert answer["text"] == model.generate(texts, sampler=sampler)
    assert "takes text" in model.export_note


def test_an_export_says_if_it_takes_ids(tmp_path):
    folder = changed_copy("llama", tmp_path)
    template = (FOLDER / "llama/chat_template.jinja").read_text()
    (folder / "chat_template.jinja").write_text("{% filter upper %}" + template + "{% endfilter %}")
    for model in (shared("marian"), tsg.models.from_pretrained(folder, chat=True)):
        assert model.export_note.startswith("This SavedModel takes input_ids")
