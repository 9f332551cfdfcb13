"""The settings of `train`."""

import dataclasses
from typing import Any

from tfseqgen.errors import SettingError
from tfseqgen.networks.options import (
    ARCHITECTURES,
    DROPOUT,
    HEADS,
    PEAK_RATES,
    RECURRENT_DEPTH,
    TRAINED_SHARE,
    TRANSFORMER_DEPTH,
    WIDTH,
)
from tfseqgen.recipes.generator_settings import (
    OPTIMIZATION,
    VALIDATION,
    GeneratorSettings,
    by_backbone,
    sources_setting,
    targets_setting,
)
from tfseqgen.recipes.settings import Count, File, NonNegative, Positive, Switch, setting, switch
from tfseqgen.recipes.shared_settings import MODEL, MODEL_NAMES, epochs_setting, minutes_setting
from tfseqgen.scoring.metric_names import METRIC_CHOICES
from tfseqgen.storage import is_path
from tfseqgen.tokenizers.options import DEFAULT_MAX_SIZE, DEFAULT_SUBWORDS, TOKEN_KINDS

TRAIN_MINUTES = 15
NEW_MODEL_SETTINGS = (
    *("tokens", "max_size", "lowercase", "copy"),
    *("architecture", "decoder_only", "width", "depth", "heads"),
)
_NEW_MODEL = "A new model"
_FORGETTING = "What a trained model forgets"


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainSettings(GeneratorSettings):
    """Supervised training or fine-tuning (SFT), on a table, two parallel files or plain text.

    The defaults of --minutes and --epochs apply only if neither is given.
    """

    sources: Any = sources_setting()
    targets: Any = targets_setting()
    minutes: Positive | None = minutes_setting(TRAIN_MINUTES)
    epochs: Count | None = epochs_setting(f"{by_backbone('epochs')}; more on a small corpus")
    start_from: Any = setting(
        MODEL, "MODEL", f"fine-tune this, and make no new one: {MODEL_NAMES}", names=["--from"]
    )
    max_length: Count | None = setting(
        MODEL, "N", "the longest text, in tokens", default="by the data, or the pretrained model's"
    )
    dropout: NonNegative | None = setting(
        MODEL, "RATE", "the dropout rate", default=f"{DROPOUT}, or the pretrained model's"
    )
    trim_vocabulary: Switch = switch(
        MODEL, "keep only the pretrained tokens that the data uses, and those that spell any other"
    )
    schema: Any = setting(
        MODEL, "FILE", "a JSON Schema: the targets must fit it, and the saved model obeys it"
    )
    no_schema: Switch = switch(MODEL, "drop the starting model's schema", command_only=True)
    tokens: str | None = setting(
        _NEW_MODEL,
        "KIND",
        "how text is split",
        choices=TOKEN_KINDS,
        default="pass-through for pairs of raw text, or else word",
    )
    max_size: Count | None = setting(
        _NEW_MODEL,
        "N",
        "the vocabulary's size",
        default=f"{DEFAULT_MAX_SIZE}, or {DEFAULT_SUBWORDS} subwords",
    )
    lowercase: Switch = switch(_NEW_MODEL, "read and write lower case")
    copy: Switch = switch(_NEW_MODEL, "add a copy head, for names and unknown words")
    architecture: str | None = setting(
        _NEW_MODEL, "NAME", "the network", choices=ARCHITECTURES, default=ARCHITECTURES[0]
    )
    decoder_only: Switch = switch(_NEW_MODEL, "train a language model on the pairs")
    width: Count | None = setting(_NEW_MODEL, "N", "the hidden size", default=WIDTH)
    depth: Count | None = setting(
        _NEW_MODEL,
        "N",
        "the layers in each stack",
        default=f"{TRANSFORMER_DEPTH}, or {RECURRENT_DEPTH} if recurrent",
    )
    heads: Count | None = setting(_NEW_MODEL, "N", "the number of attention heads", default=HEADS)
    learning_rate: Positive | None = setting(
        OPTIMIZATION,
        "RATE",
        "the peak learning rate",
        default=f"{PEAK_RATES['likelihood']}; {TRAINED_SHARE:.0%} of that for a "
        "trained model; a pretrained model's by its family",
    )
    batch_tokens: Count | None = setting(
        OPTIMIZATION, "N", "the size of a batch, in tokens", default=by_backbone("batch_tokens")
    )
    validate_by: Any = setting(
        VALIDATION,
        "METRIC",
        f"what chooses the epoch to keep: accuracy, loss, {METRIC_CHOICES}",
        default="accuracy; json_f1 for JSON; loss for a language model",
    )
    validate_with: Any = setting(
        VALIDATION, "MODEL", "the encoder or language model of a metric that needs one"
    )
    patience: Count | None = setting(VALIDATION, "N", "stop after N epochs without a gain")
    average: Count | None = setting(
        VALIDATION, "N", "keep the average of the last N epochs if it scores better"
    )
    old_source: File | None = setting(_FORGETTING, "FILE", "inputs of its old task, to score it on")
    old_target: File | None = setting(_FORGETTING, "FILE", "their outputs")
    old_data: Any = setting(_FORGETTING, "TABLE", "both sides, as a table")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.given("targets", "data") and (self.sources is None or is_path(self.sources)):
            raise SettingError(
                "train needs `data`, or `targets` and, unless it is a language model, `sources`"
            )
        if self.start_from is None:
            pretrained = [
                "lora",
                "dtype",
                "trim_vocabulary",
                "chat",
                "system",
                "source_language",
                "target_language",
            ]
            self.refuse(pretrained, "needs a pretrained model: give `start_from`")
            old = ["old_source", "old_target", "old_data"]
            self.refuse(old, "shows what a model forgets, so it needs `start_from`")
        else:
            self.refuse(NEW_MODEL_SETTINGS, "is for a new model, and cannot go with `start_from`")
        if self.old_data is not None:
            self.refuse(["old_source", "old_target"], "cannot go with `old_data`")
        if self.no_schema:
            self.refuse(["schema"], "cannot go with `no_schema`")
        self.require("old_target", by=["old_source"])

    def reads_table(self) -> bool:
        return bool(self.given("data", "old_data"))
