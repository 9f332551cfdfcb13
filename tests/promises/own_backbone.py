"""A backbone as the manual of the first release shows one."""

import keras
import tensorflow as tf

import tfseqgen as tsg


@keras.saving.register_keras_serializable(package="promises")
class BagToGru(tsg.layers.Backbone):
    """A GRU that starts from the mean of the condition's embeddings."""

    def __init__(self, vocabulary_size, width=4, **kwargs):
        super().__init__(vocabulary_size, width, **kwargs)
        self.gru = keras.layers.GRU(width, return_sequences=True)

    def start(self, rows, condition, *, training=False):
        if condition is None:
            return tf.zeros([rows, self.width])
        is_token = tf.cast(condition != tsg.text.PADDING_ID, tf.float32)[..., None]
        return tf.reduce_sum(self.embed(condition) * is_token, 1) / tf.reduce_sum(is_token, 1)

    def decode(self, state, inputs, mask, *, training=False):
        return self.gru(inputs, initial_state=state)

    def step(self, state, inputs, position):
        hidden, [state] = self.gru.cell(inputs, [state])
        return hidden, state
