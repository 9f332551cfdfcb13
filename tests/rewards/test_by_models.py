import keras
import numpy as np
import pytest
import sacrebleu

import tfseqgen as tsg
from tests.pretrained.checkpoints import FOLDER, shared
from tfseqgen.rewards import Classifier, Fluency, Samples, Similarity

SAMPLES = Samples(
    outputs=["a dog", "the cat"], sources=["see", "the cat"], references=["a dog"] * 2
)


def test_a_classifier_gives_its_probability_of_the_label():
    model = tsg.models.TextClassifier.from_pretrained(FOLDER / "distilbert")
    reward = Classifier(
        FOLDER / "distilbert", model.classes[1].swapcase(), with_source=True, temperature=1
    )
    expected = model.predict(["see a dog", "the cat the cat"])[:, 1]
    np.testing.assert_allclose(reward(SAMPLES), expected, rtol=1e-6)
    soft = Classifier(FOLDER / "distilbert", model.classes[1], with_source=True)
    roots = model.predict(["see a dog", "the cat the cat"]) ** 0.25
    np.testing.assert_allclose(soft(SAMPLES), roots[:, 1] / roots.sum(axis=1), rtol=1e-6)
    with pytest.raises(tsg.InputError, match=f"no label nice, only {model.classes[0]}"):
        Classifier(FOLDER / "distilbert", "nice")


def test_similarity_is_one_for_the_same_text_and_a_saved_one_opens_without_its_model():
    reward = Similarity(FOLDER / "bert")
    same, other = reward(SAMPLES)
    assert same == pytest.approx(1) and other < 0.9999
    config = keras.saving.serialize_keras_object(reward)
    config["config"]["to"] = "source"
    np.testing.assert_allclose(keras.saving.deserialize_keras_object(config)(SAMPLES)[1], 1, 1e-6)
    config["config"]["name"] = "gone"
    assert keras.saving.deserialize_keras_object(config).name == "gone"


def test_fluency_is_the_mean_log_probability():
    model = shared("gpt2")
    tokens = [len(ids) + 1 for ids in model.target_tokenizer.encode(SAMPLES.outputs)]
    expected = model.log_prob(SAMPLES.outputs) / tokens
    np.testing.assert_allclose(Fluency(FOLDER / "gpt2")(SAMPLES), expected, rtol=1e-6)
    with pytest.raises(tsg.InputError, match="needs a language model"):
        Fluency(FOLDER / "t5")


@pytest.mark.parametrize(
    ("output", "reference", "tokenize"),
    [("我今天去北京开会", "我明天去北京开会", "zh"), ("ฉันไปตลาด", "ฉันมาตลาด", "char")],
)
def test_bleu_is_graded_in_scripts_without_spaces(output, reference, tokenize):
    expected = sacrebleu.sentence_bleu(output, [reference], tokenize=tokenize).score / 100
    assert tsg.rewards.Bleu()(Samples(outputs=[output], references=[reference])) == [expected]
    assert 0.2 < expected < 1
