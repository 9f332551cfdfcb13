import json
import shutil

import numpy as np
import pytest
import tensorflow as tf
from scipy.special import expit

import tfseqgen as tsg
from tests.pretrained.checkpoints import FOLDER


def test_it_learns_word_order_from_a_dataset_of_integer_labels():
    texts, labels = ["a b", "b a", "a b c c", ""], [7, 9, 7, 9]
    model = tsg.models.TextClassifier(tsg.text.WordTokenizer(["a", "b", "c"]), [7, 9], buckets=99)
    model.compile()
    model.fit(tf.data.Dataset.from_tensor_slices((texts, labels)), epochs=60, verbose=0)
    assert model.classify(texts) == labels
    assert model.evaluate(texts, np.array(labels))[1] == 1
    np.testing.assert_allclose(model.features(texts)[:1], model.features(texts[:1]), atol=1e-6)
    with pytest.raises(tsg.InputError, match="'8' is not one of 7, 9"):
        model.fit(["a"], [8])


def checkpoint_for(problem_type, folder):
    shutil.copytree(FOLDER / "distilbert", folder, dirs_exist_ok=True)
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps({**config, "problem_type": problem_type}))
    return folder


def test_a_multi_label_head_gives_each_class_its_own_probability(tmp_path):
    reward = tsg.rewards.Classifier(checkpoint_for("multi_label_classification", tmp_path), "good")
    model, texts = reward._model, ["a dog", "the cat"]
    logits = model._logits(model.features(texts)).numpy()
    np.testing.assert_allclose(model.predict(texts), expit(logits), rtol=1e-5)
    rewards = reward(tsg.rewards.Samples(outputs=texts))
    np.testing.assert_allclose(rewards, expit(logits[:, 1] / 4), rtol=1e-5)
    for index, label in enumerate(model.classes):
        result = tsg.evaluation.compare_texts(texts, classifier=model, labels=label)
        assert result["accuracy"].value == np.mean(logits[:, index] > 0)
    assert "classifier_score" not in result.metrics


def test_a_regression_head_is_no_classifier(tmp_path):
    with pytest.raises(tsg.InputError, match="for regression"):
        tsg.models.TextClassifier.from_pretrained(checkpoint_for("regression", tmp_path))
