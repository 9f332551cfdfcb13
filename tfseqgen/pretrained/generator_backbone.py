from pathlib import PureWindowsPath
from typing import Any

import keras
import tensorflow as tf

from tfseqgen.networks.backbone import State
from tfseqgen.ops.softmax import MASKED
from tfseqgen.pretrained.checkpoint_backbone import CheckpointBackbone
from tfseqgen.pretrained.names import HUB_PREFIX


@keras.saving.register_keras_serializable(package="tfseqgen")
class GeneratorBackbone(CheckpointBackbone):
    """A pretrained encoder-decoder, or a decoder-only network whose condition is its prompt.

    Its output table is in the checkpoint's own order, which spares a copy of it in every step.

    Args:
        origin: its name on the hub, or its folder. A file holds only that folder's own name.
    """

    def __init__(self, *arguments: Any, origin: str = "", **kwargs: Any) -> None:
        super().__init__(*arguments, **kwargs)
        self.origin = origin

    def without_last_token(self, state: State) -> State:
        """Return a prompt's state as if its last token were unread, to be the first input."""
        lengths, bias = state["prompt_length"] - 1, state["prompt_bias"]
        last = tf.one_hot(lengths, tf.shape(bias)[3], on_value=MASKED)
        return {**state, "prompt_length": lengths, "prompt_bias": bias + last[:, None, None]}

    def output_bias(self) -> tf.Tensor | None:
        if not self.architecture.has_output_bias:
            return None
        return tf.convert_to_tensor(self.transformer.output_bias.weight)[0]

    def features_to_score(self, hidden: tf.Tensor) -> tf.Tensor:
        # A few units of a pretrained decoder are in the hundreds, and would drown the rest.
        return tf.tanh(hidden)

    def get_config(self) -> dict[str, Any]:
        is_on_hub = self.origin.startswith(HUB_PREFIX)
        origin = self.origin if is_on_hub else PureWindowsPath(self.origin).name  # Either slash.
        return {**super().get_config(), "origin": origin}
