"""A unigram tokenizer in TensorFlow's ops gives what the library gives."""

import functools
import io
import json

import numpy as np
import pytest
import sentencepiece
import tensorflow as tf
import tokenizers
from sentencepiece import sentencepiece_model_pb2

import tfseqgen as tsg
from tests.pretrained.checkpoints import FOLDER, SOURCES, load, shared
from tests.serving import serve
from tfseqgen.export.checkpoint_text import CheckpointText
from tfseqgen.pretrained.tokenizer import PretrainedTokenizer
from tfseqgen.pretrained.tokenizer_growth import Tokenizers, grown_tokenizers
from tfseqgen.pretrained.unigram_pieces import UnigramPieces

PARTS = [
    *"ae3 .'\n\r\t\0\x01\xa0\u200d▁…ﬁ½™ªñ{}<\\犬，ｶﾞ\u0301\u0323\u0600😀\U0010fffd",
    *("  ", "333", "the", " n't", "</s>", "<unk>", "＜/s＞", "<calc>"),
]
NEW_CHARACTERS = ["a {ñ} … ﬁ 犬，e\u0301 x▁y <unk>"]
SPACING = [" a  b \n\nc\td "]


@functools.cache
def with_normalizer():
    """The tiny T5's tokenizer, with flan-T5's normaliser, added tokens, and pieces that tie."""
    model, learned = io.BytesIO(), sentencepiece_model_pb2.ModelProto()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["a"]), model_writer=model, model_type="char", minloglevel=2
    )
    learned.ParseFromString(model.getvalue())
    old, steps = shared("t5").source_tokenizer, tokenizers.normalizers
    description = old.codec.describe()
    pieces = description["model"]["vocab"]
    pieces[20:23] = [["3", -7.1], ["33", -9.3], ["'", -5.0]]
    library = tokenizers.Tokenizer.from_str(json.dumps(description))
    library.normalizer = steps.Sequence(
        [
            steps.Precompiled(learned.normalizer_spec.precompiled_charsmap),
            steps.Replace(tokenizers.Regex(" {2,}"), " "),
        ]
    )
    library.add_tokens(["<calc>", tokenizers.AddedToken("}", lstrip=True, rstrip=True)])
    files = {
        "tokenizer.json": library.to_str().encode(),
        "tokenizer_config.json": b'{"clean_up_tokenization_spaces": true}',
    }
    return Tokenizers(old, old).with_files(files).source


@pytest.mark.parametrize(
    "corpora",
    [[], [NEW_CHARACTERS], [["a  b"]], [SPACING, NEW_CHARACTERS]],
    ids=["unedited", "characters", "spaces", "edited twice"],
)
def test_ids_and_texts_are_the_librarys(corpora):
    pair = Tokenizers(with_normalizer(), with_normalizer())
    for corpus in corpora:
        pair = grown_tokenizers(pair, corpus, corpus, {"</s>", "<pad>", "<unk>"})
    codec, rows, rng = pair.source.codec, pair.source.id_map.rows + 3, np.random.default_rng(0)
    ours = UnigramPieces.if_exact(codec.describe(), rows, pair.source.clean_up)

    texts = ["".join(PARTS[x] for x in rng.integers(0, len(PARTS), n % 8)) for n in range(4000)]
    texts += ["\t\ta", "3" * 101]
    assert ours.encode(tf.constant(texts)).to_list() == codec.encode(texts)

    written = [*codec.encode(texts), *(rng.integers(0, rows, n % 6).tolist() for n in range(1000))]
    ids = tf.ragged.constant(written, tf.int32)
    decoded = ours.decode(ids.to_tensor(5), ids.row_lengths())
    assert [text.decode() for text in decoded.numpy()] == codec.decode(written)


@pytest.mark.parametrize(
    ("part", "change"),
    [
        ("model", {"byte_fallback": True}),
        ("normalizer", {"normalizers": [{"type": "NFKC"}]}),
        ("normalizer", {"type": "Replace", "pattern": {"Regex": "a+"}, "content": "a"}),
        ("pre_tokenizer", {"pretokenizers": [{"type": "Punctuation"}]}),
        ("decoder", {"type": "WordPiece"}),
    ],
)
def test_a_step_that_the_ops_cannot_follow_is_noticed(part, change):
    description = with_normalizer().codec.describe()
    description[part] |= change
    assert UnigramPieces.if_exact(description, 1000) is None


def test_a_t5_that_the_ops_cannot_follow_is_left_to_take_ids():
    model = shared("t5")
    description = json.loads((FOLDER / "t5/tokenizer.json").read_bytes())
    files = {"tokenizer.json": json.dumps({**description, "normalizer": {"type": "NFKC"}}).encode()}
    tokenizer = PretrainedTokenizer(files, model.source_tokenizer.id_map)
    preprocessor = model.preprocessor.with_tokenizers(Tokenizers(tokenizer, tokenizer))
    assert CheckpointText.if_exact(preprocessor) is None


def test_under_a_system_prompt_only_a_spelled_special_token_is_spelled_out():
    model = load("t5")
    model.adapt(tsg.text.Pairs(["a"], ["< u n k > / s\n."]), verbose=0)
    preprocessor, texts = model.preprocessor, ["a 犬", "a <unk> 犬</s>", "", " the dog"]
    preprocessor.system_prompt = "the cat"
    read = CheckpointText.if_exact(preprocessor).read({"text": tf.constant(texts)})
    assert read.ids.to_list() == preprocessor.source_rows(texts)[0]


@pytest.mark.filterwarnings("ignore:.*cut to")
def test_the_export_of_an_edited_t5_takes_text(tmp_path):
    model = load("t5", max_length=6, max_source_length=30)
    model.adapt(tsg.text.Pairs(SPACING, ["{ñ}\n a"]), verbose=0)
    texts = [*SOURCES, *SPACING, *NEW_CHARACTERS, "", "the dog " * 90]
    sampler = tsg.samplers.Random(seed=1)
    model.export(tmp_path, sampler=sampler)
    (answer,) = serve((tmp_path, "serving_default", {"text": texts}))
    assert answer["text"] == model.generate(texts, sampler=sampler)
    assert "takes text and gives text. Its second signature, ids" in model.export_note
