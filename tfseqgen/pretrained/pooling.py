"""From the states of a text's tokens to one vector, as sentence-transformers has it."""

import dataclasses

import tensorflow as tf

from tfseqgen.errors import InputError
from tfseqgen.ops.softmax import MASKED
from tfseqgen.pretrained.checkpoint_files import CheckpointFiles
from tfseqgen.pretrained.families.family import require_setting

_MODES = {"cls_token": "cls", "mean_tokens": "mean", "max_tokens": "max"}
_ACTIVATIONS = {"Tanh": "tanh", "Identity": None}
_NO_LIMIT = 10**20  # For no limit, Transformers writes a number above this.
_BUILT_IN_PROMPTS = ("query", "document")  # Empty, unless the checkpoint sets them.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Pooling:
    """How a checkpoint turns its tokens' states into one vector.

    Attributes:
        mode: "mean", "cls" (the first token) or "max".
        projection_width: of a dense layer after that, or 0.
        max_length: the most tokens that the checkpoint was made to read, if it says.
        lowercases: whether texts are lowercased, whatever the tokenizer's own files say.
        prompt: the text that goes before each one that is embedded.
        pools_prompt: whether the prompt's states count in the vector.
        kept_width: how many of the vector's first numbers are kept, if not all.
    """

    mode: str = "mean"
    projection_width: int = 0
    projection_activation: str | None = None
    normalizes: bool = False
    max_length: int | None = None
    lowercases: bool = False
    prompt: str = ""
    pools_prompt: bool = True
    kept_width: int | None = None

    def pool(self, states: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
        """Return [texts, width], from states [texts, length, width] that are zero on padding."""
        if self.mode == "cls":
            return states[:, 0]
        if self.mode == "max":
            return tf.reduce_max(tf.where(mask[..., None], states, MASKED), axis=1)
        counts = tf.math.count_nonzero(mask, axis=1, keepdims=True, dtype=tf.float32)
        return tf.reduce_sum(states, axis=1) / tf.maximum(counts, 1.0)


def read_pooling(checkpoint: CheckpointFiles) -> tuple[Pooling, str | None]:
    """Return a checkpoint's pooling, by default the mean, and the folder of any dense layer."""
    modules = checkpoint.read_json("modules.json")
    if modules is None:
        return Pooling(), None
    pooling, dense_folder = _read_text_settings(checkpoint), None
    for module in modules:
        kind, folder = module["type"].rpartition(".")[2], f"{module['path']}/"
        if kind == "Pooling":
            pooling = _with_mode(pooling, checkpoint, folder)
        elif kind == "Dense" and dense_folder is None:
            dense_folder = folder
            pooling = _with_dense(pooling, checkpoint, folder)
        elif kind == "Normalize":
            pooling = dataclasses.replace(pooling, normalizes=True)
        elif kind != "Transformer" or module["path"]:
            raise InputError(f"the module {kind} in {folder} is not implemented")
    return pooling, dense_folder


def _read_text_settings(checkpoint: CheckpointFiles) -> Pooling:
    """Return the default pooling, with the settings that belong to no module's folder."""
    reading = checkpoint.read_json("sentence_bert_config.json") or {}
    require_setting("processing_kwargs", reading.get("processing_kwargs"), {})
    max_length = reading.get("max_seq_length")
    if max_length is None:  # sentence-transformers 6 keeps it with the tokenizer.
        limit = (checkpoint.read_json("tokenizer_config.json") or {}).get("model_max_length")
        max_length = int(limit) if limit is not None and limit < _NO_LIMIT else None
    model = checkpoint.read_json("config_sentence_transformers.json") or {}
    name, prompts = model.get("default_prompt_name"), model.get("prompts") or {}
    if name is not None and name not in {*prompts, *_BUILT_IN_PROMPTS}:
        raise InputError(f"its default_prompt_name, {name!r}, is not one of its prompts")
    return Pooling(
        max_length=max_length,
        lowercases=bool(reading.get("do_lower_case")),
        prompt=prompts.get(name) or "",
        kept_width=model.get("truncate_dim"),
    )


def _with_mode(pooling: Pooling, checkpoint: CheckpointFiles, folder: str) -> Pooling:
    checkpoint.require(f"{folder}config.json")
    settings = checkpoint.read_json(f"{folder}config.json")
    flags = [name for name, is_on in settings.items() if name.startswith("pooling_mode_") and is_on]
    named = "+".join(flag.removeprefix("pooling_mode_") for flag in flags)
    mode = settings.get("pooling_mode") or _MODES.get(named, named)
    if mode not in _MODES.values():
        raise InputError(f"the pooling mode {mode!r} is not implemented")
    return dataclasses.replace(
        pooling, mode=mode, pools_prompt=settings.get("include_prompt", True)
    )


def _with_dense(pooling: Pooling, checkpoint: CheckpointFiles, folder: str) -> Pooling:
    checkpoint.require(f"{folder}config.json")
    settings = checkpoint.read_json(f"{folder}config.json")
    activation = settings["activation_function"].rpartition(".")[2]
    if activation not in _ACTIVATIONS:
        raise InputError(f"the activation {activation!r} in {folder} is not implemented")
    return dataclasses.replace(
        pooling,
        projection_width=settings["out_features"],
        projection_activation=_ACTIVATIONS[activation],
    )
