"""The settings that `train` and `tune` share."""

import dataclasses
from typing import Any

from tfseqgen.errors import SettingError
from tfseqgen.networks.training_defaults import FROM_SCRATCH, PRETRAINED
from tfseqgen.pretrained.names import DTYPES
from tfseqgen.recipes.chat_settings import ChatSettings
from tfseqgen.recipes.settings import Count, File, setting
from tfseqgen.recipes.shared_settings import (
    INPUTS,
    MODEL,
    OUTPUTS,
    JobSettings,
    TableSettings,
)

OPTIMIZATION = "Optimization"
VALIDATION = "Validation"
_HELD_OUT = "hold some out"
# These say where the texts are. A checkpoint knows the texts by their contents instead.
TEXT_SETTINGS = (
    *("sources", "targets", "valid_source", "valid_target", "old_source", "old_target"),
    *("data", "valid_data", "old_data", "source_column", "target_column"),
)


def by_backbone(name: str) -> str:
    """Describe one of the `TrainingDefaults` for `--help`."""
    return f"{getattr(FROM_SCRATCH, name)}, or {getattr(PRETRAINED, name)} for a pretrained model"


def sources_setting() -> Any:
    """Return the field for `--source`, which Python may also give by position."""
    help = "the inputs, one a line; a language model needs none"
    return setting(INPUTS, "FILE", help, names=["--source"], leading=True)


def targets_setting() -> Any:
    """Return the field for `--target`, which Python may also give by position."""
    return setting(INPUTS, "FILE", "the outputs, one a line", names=["--target"], leading=True)


@dataclasses.dataclass(frozen=True, kw_only=True)
class GeneratorSettings(JobSettings, TableSettings, ChatSettings):
    """The settings of a command that trains a generator.

    A subclass declares `sources` and `targets`, at their place among its positional arguments.
    """

    valid_source: File | None = setting(VALIDATION, "FILE", "the inputs", default=_HELD_OUT)
    valid_target: File | None = setting(VALIDATION, "FILE", "their outputs")
    valid_data: File | None = setting(VALIDATION, "TABLE", "both sides", default=_HELD_OUT)
    validation_data: Any = None
    beam: Count | None = setting(OUTPUTS, "N", "make the export use beam search of this width")
    lora: Count | None = setting(MODEL, "RANK", "train only LoRA adapters on a pretrained model")
    dtype: str | None = setting(
        MODEL,
        "TYPE",
        "the type of the weights that LoRA freezes",
        choices=DTYPES,
        default=DTYPES[0],
    )
    micro_batches: Count | None = setting(
        OPTIMIZATION, "N", "split each batch into N parts, to save memory", default="no split"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("data", by=["valid_data"])
        if self.export is None:
            self.refuse(["beam"], "says how the export searches, so it needs `export`")
        if self.data is not None:
            files = ["sources", "targets", "valid_source", "valid_target"]
            self.refuse(files, "is for files of lines, and cannot go with `data`")
        if self.validation_data is not None:
            self.refuse(
                ["valid_source", "valid_target", "valid_data"], "cannot go with `validation_data`"
            )
        needed = [f"valid_{side.removesuffix('s')}" for side in self.given("sources", "targets")]
        if needed and [*self.given("valid_source", "valid_target")] not in ([], needed):
            names = " and ".join(f"`{name}`" for name in needed)
            raise SettingError(f"for a validation set of your own, give {names}")
