"""A network of your own, as a backbone: trained, fine-tuned, saved and exported.

It is a GRU that attends to a convolution over the source. It takes about a minute.
"""

from pathlib import Path

import tfseqgen as tsg
import keras
import tensorflow as tf


@keras.saving.register_keras_serializable(package="example")
class AttentiveGru(tsg.layers.Backbone):
    def __init__(self, vocabulary_size, width=64, **kwargs):
        super().__init__(vocabulary_size, width, **kwargs)
        self.convolution = keras.layers.Conv1D(width, 3, padding="same", activation="gelu")
        self.positions = keras.layers.Embedding(256, width)
        self.gru = keras.layers.GRU(width, return_sequences=True, return_state=True)
        self.mix = keras.layers.Dense(width)
        self.norm = keras.layers.LayerNormalization()

    def start(self, rows, condition, *, training=False):
        is_token = tf.cast(condition != tsg.text.PADDING_ID, tf.float32)
        words = self.embed(condition) * is_token[..., None]  # Padding must not reach a neighbour.
        positions = self.positions(tf.range(tf.shape(condition)[1]))
        memory = words + positions + self.convolution(words)
        return {"memory": memory, "is_token": is_token, "cell": tf.zeros([rows, self.width])}

    def decode(self, state, inputs, mask, *, training=False):
        hidden, _ = self.gru(inputs, initial_state=state["cell"])
        return self.attend(state, hidden)

    def step(self, state, inputs, position):
        hidden, [cell] = self.gru.cell(inputs, [state["cell"]])
        return self.attend(state, hidden[:, None])[:, 0], {**state, "cell": cell}

    def attend(self, state, hidden):
        scores = tf.matmul(hidden, state["memory"], transpose_b=True) / self.width**0.5
        weights = tf.nn.softmax(scores - 1e9 * (1 - state["is_token"][:, None]))
        return self.norm(self.mix(tf.concat([hidden, weights @ state["memory"]], axis=-1)))


def main():
    keras.utils.set_random_seed(0)
    (sources, targets), (test_sources, test_targets) = tsg.text.hold_out(*tsg.datasets.phrases())
    words = tsg.text.WordTokenizer.from_texts(sources + targets)
    backbone = AttentiveGru(words.vocabulary_size)
    backbone.check()
    model = tsg.models.Seq2Seq(words, backbone=backbone, max_length=32)

    model.compile()
    model.fit(sources, targets, epochs=20)
    # From here on, nothing knows that the network is not one of the library's.
    result = tsg.recipes.tune(model, sources, targets, reward="chrf", epochs=1)
    print(result)

    Path("outputs").mkdir(exist_ok=True)
    model.save("outputs/own_backbone.keras")
    outputs = tsg.models.load("outputs/own_backbone.keras").generate(test_sources)
    exact = sum(output == target for output, target in zip(outputs, test_targets, strict=True))
    print(f"The saved model gets {exact} of {len(outputs)} held-out lines exactly right.")

    model.export("exports/own_backbone")
    export = tf.saved_model.load("exports/own_backbone")
    served = export.serve(text=tf.constant(test_sources))
    is_same = [text.decode() for text in served["text"].numpy()] == outputs
    print(f"The export, which needs TensorFlow alone, gives the same lines: {is_same}.")


if __name__ == "__main__":
    main()
