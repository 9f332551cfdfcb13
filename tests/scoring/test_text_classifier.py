import numpy as np
import pytest
import tensorflow as tf

import tfseqgen as tsg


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
