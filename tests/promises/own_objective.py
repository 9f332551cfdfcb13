"""An objective as a user writes one: with the manual's names and batch keys, and no more."""

import keras
import tensorflow as tf

import tfseqgen as tsg


@keras.saving.register_keras_serializable(package="promises")
class Distillation(tsg.objectives.Objective):
    """Draws the targets' log-probabilities towards a learned multiple of a frozen copy's."""

    takes = (tsg.text.Pairs, tsg.text.Preferences)

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.factor = self.add_weight(name="factor", shape=(), initializer="ones")
        self.gap = keras.metrics.Mean(name="gap")

    def attach(self, model):
        self.teacher = model.frozen_copy()

    def prepare(self, model, batch, key, *, training):
        wanted = self.teacher.token_log_probs(model.condition(batch), batch["target_ids"])
        noise = tf.random.stateless_uniform([], [key, 0])
        characters = tf.strings.length(batch["source"] + batch["target"])
        return {**batch, "wanted": wanted - noise, "weights": tf.cast(characters, tf.float32)}

    def loss(self, model, prepared, *, training):
        log_probs = model.token_log_probs(
            model.condition(prepared), prepared["target_ids"], training=training
        )
        gaps = tf.reduce_sum(tf.square(log_probs - self.factor * prepared["wanted"]), axis=1)
        self.gap.update_state(gaps)
        return tf.reduce_mean(prepared["weights"] * gaps)
