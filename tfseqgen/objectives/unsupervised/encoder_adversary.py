from typing import Any

import keras
import tensorflow as tf

from tfseqgen.data.examples import TwoCorpora
from tfseqgen.data.ids import PADDING_ID
from tfseqgen.errors import InputError, require_count
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.scorers.gan_losses import discriminator_loss, generator_loss
from tfseqgen.networks.projection import projection
from tfseqgen.objectives.objective import Objective, Prepared
from tfseqgen.objectives.two_corpora import require_two_domains


@keras.saving.register_keras_serializable(package="tfseqgen")
class EncoderAdversary(Objective):
    """Trains the encoder to hide its input's domain from an adversary (Lample et al., 2018).

    A small network guesses the domain of each of the encoder's states, and the encoder learns to
    pass for the other. It logs `encoder_adversary_accuracy`, where 0.5 is chance.

    Args:
        width: of the network's hidden layer.
    """

    takes = (TwoCorpora,)

    def __init__(self, *, width: int = 128, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if self.to is not None:
            raise InputError("an EncoderAdversary reads both domains, so it takes no `to`")
        self.width = require_count("width", width)
        self.accuracy = keras.metrics.Mean(name="encoder_adversary_accuracy")

    def attach(self, model: Generator) -> None:
        require_two_domains(model, "EncoderAdversary")
        model.require_encoder("EncoderAdversary")
        self.hidden = projection(model.backbone.width, self.width, "hidden")
        self.verdict = projection(self.width, 1, "verdict")

    def loss(self, model: Generator, prepared: Prepared, *, training: bool) -> tf.Tensor:
        memory = model.encoder_states(prepared["source_ids"], training=training)
        places = tf.where(prepared["source_ids"] > PADDING_ID)
        states = tf.cast(tf.gather_nd(memory, places), tf.float32)
        signs = tf.cast(2 * tf.gather(prepared["domain"], places[:, 0]) - 1, tf.float32)
        kernels = [tf.convert_to_tensor(layer.kernel) for layer in (self.hidden, self.verdict)]

        def margins(states: tf.Tensor, hidden: tf.Tensor, verdict: tf.Tensor) -> tf.Tensor:
            return signs * (tf.nn.leaky_relu(states @ hidden) @ verdict)[:, 0]

        # Each side's loss reaches only its own weights, so one optimizer can serve both.
        judging = margins(tf.stop_gradient(states), *kernels)
        passing = margins(states, *map(tf.stop_gradient, kernels))
        self.accuracy.update_state(tf.cast(judging > 0, tf.float32))
        both = discriminator_loss(judging, real=True) + generator_loss(-passing)
        return tf.reduce_sum(both) / tf.cast(tf.size(prepared["domain"]), tf.float32)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "width": self.width}
