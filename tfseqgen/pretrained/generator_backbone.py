from collections.abc import Mapping
from pathlib import PureWindowsPath
from typing import Any

import keras
import tensorflow as tf

from tfseqgen.networks.backbone import State
from tfseqgen.networks.transformer.modules import TokenAdapter
from tfseqgen.ops.softmax import MASKED
from tfseqgen.pretrained.checkpoint_backbone import CheckpointBackbone
from tfseqgen.pretrained.names import HUB_PREFIX


@keras.saving.register_keras_serializable(package="tfseqgen")
class GeneratorBackbone(CheckpointBackbone):
    """A pretrained encoder-decoder, or a decoder-only network whose condition is its prompt.

    Its output table is in the checkpoint's own order, which spares a copy of it in every step.

    Args:
        origin: its name on the hub, or its folder. A file holds only that folder's own name.
        taught_tokens: the `rows` of the tokens that the checkpoint never wrote, which train even
            with LoRA, and the `gains` of their `TokenAdapter` in each table.
    """

    def __init__(
        self,
        *arguments: Any,
        origin: str = "",
        taught_tokens: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(*arguments, **kwargs)
        self.origin = origin
        if self.architecture.positions != "relative":
            self.max_positions = self.architecture.max_positions
        if taught_tokens:
            tables = zip(self.token_tables(), taught_tokens["gains"], strict=True)
            self.token_adapters = [TokenAdapter(x, taught_tokens["rows"], y) for x, y in tables]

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
        config = {**super().get_config(), "origin": origin}
        if self.token_adapters:
            rows, gains = self.token_adapters[0].rows, [x.gain for x in self.token_adapters]
            config["taught_tokens"] = {"rows": rows.tolist(), "gains": gains}
        return config
