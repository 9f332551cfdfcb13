"""The settings, headings and phrases that several commands share."""

import contextlib
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tfseqgen.data.encodings import parse_encoding, using_encoding
from tfseqgen.data.options import USUAL_COLUMNS
from tfseqgen.engine.options import CHECKPOINT_SECONDS, DEFAULT_SEED, STRATEGIES
from tfseqgen.engine.paths import check_export_path, check_model_path
from tfseqgen.errors import InputError, SettingError
from tfseqgen.recipes.outputs import check_outside, is_standard_output
from tfseqgen.recipes.settings import OUTPUTS as OUTPUTS
from tfseqgen.recipes.settings import RUN, File, Positive, Seed, Settings, setting
from tfseqgen.storage import PathLike, check_writable, previous_path

INPUTS = "Inputs"
MODEL = "The model"
LIMITS = "Limits"

UNPAIRED_MINUTES = 17
MODEL_NAMES = (
    "a .keras file, hf://OWNER/NAME, a Transformers or PEFT folder, or builtin://translator"
)
TABLES = "a CSV, TSV, JSON, JSON Lines, Parquet, Excel or TMX file"
REWARD_NAMES = (
    "bleu, chrf, rouge, rouge1, rouge2, exact, json_f1, json_exact, json_valid, length, "
    "length:WORDS, hf://CLASSIFIER:LABEL, "
    "similarity:MODEL, source-similarity:MODEL, fluency:MODEL, reconstruction, "
    "reconstruction:MODEL, the FILE.keras that reward-out keeps, FILE.py:FUNCTION, "
    "or for a teacher ask:QUESTION or prefer:QUESTION"
)


def column_setting(files: str) -> Any:
    """Return the field for `--column`, which reads `files` as tables."""
    return setting(INPUTS, "NAME", f"read this column of {files}, as {TABLES}")


def minutes_setting(default: object = None) -> Any:
    """Return the field for `--minutes`, with the default that `--help` shows."""
    return setting(LIMITS, "MINUTES", "the time budget for training", default=default)


def epochs_setting(default: str) -> Any:
    """Return the field for `--epochs`, with the default that `--help` shows."""
    return setting(LIMITS, "N", "the most passes over the data", default=default)


def seed_setting() -> Any:
    """Return the field for `--seed`."""
    return setting(RUN, "N", "the random seed", default=DEFAULT_SEED)


def _usual_columns(side: int) -> str:
    return ", or ".join(dict.fromkeys(name for pair in USUAL_COLUMNS if (name := pair[side])))


@dataclasses.dataclass(frozen=True, kw_only=True)
class TextSettings(Settings):
    """The settings of a command that reads text files."""

    encoding: list[str] | str | None = setting(
        INPUTS,
        "[FILE=]NAME",
        "the encoding of the text files, or of one, such as cp1252 or utf-16; repeatable",
        default="utf-8",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.encoding is not None:
            parse_encoding(self.encoding)

    def in_force(self) -> contextlib.AbstractContextManager:
        return using_encoding(self.encoding)


@dataclasses.dataclass(frozen=True, kw_only=True)
class TableSettings(TextSettings):
    """The settings of a command that can read its pairs from a table."""

    data: File | None = setting(INPUTS, "TABLE", f"both sides, as {TABLES}")
    source_column: str | None = setting(
        INPUTS, "NAME", "the table's column of sources", default=_usual_columns(0)
    )
    target_column: str | None = setting(
        INPUTS, "NAME", "the table's column of targets", default=_usual_columns(1)
    )

    @property
    def columns(self) -> dict[str, str]:
        """The columns that the user named, as arguments for the readers of tables."""
        return self.given("source_column", "target_column")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.reads_table():
            self.require("data", by=["source_column", "target_column"])

    def reads_table(self) -> bool:
        """Return whether any input is a table whose columns may be named."""
        return self.data is not None


@dataclasses.dataclass(frozen=True, kw_only=True)
class JobSettings(TextSettings):
    """The settings of every command that trains. `callbacks` and `verbose` are as in `fit`."""

    minutes: Positive | None = minutes_setting()
    out: File | None = setting(OUTPUTS, "MODEL.keras", "where to save the model", required=True)
    export: File | None = setting(OUTPUTS, "DIR", "also write a SavedModel there")
    seed: Seed | None = seed_setting()
    checkpoint: File | None = setting(
        RUN, "DIR", "the folder to resume from", default="beside the model's file"
    )
    checkpoint_every: Positive | None = setting(
        RUN, "SECONDS", "the time between checkpoints", default=CHECKPOINT_SECONDS
    )
    tensorboard: File | None = setting(RUN, "DIR", "write logs for TensorBoard there")
    strategy: str | None = setting(
        RUN,
        "NAME",
        "train on all this machine's GPUs, or on TF_CONFIG's workers",
        choices=STRATEGIES,
        command_only=True,
    )
    callbacks: Sequence[Any] = ()
    verbose: int | str = "auto"

    @property
    def random_seed(self) -> int:
        """The seed in force."""
        return DEFAULT_SEED if self.seed is None else self.seed

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.checkpoint_every and not self.given("checkpoint", "out"):
            raise SettingError("`checkpoint_every` needs `checkpoint` or `out`")

    def reserved_outputs(self) -> list[PathLike]:
        self.check_outputs({})
        return super().reserved_outputs()

    def check_outputs(self, inputs: Mapping[str, Any], **checks: Callable[[Any], None]) -> None:
        """Refuse an output that cannot be written, or that would replace an input or another.

        Args:
            checks: for the outputs beside `out` and `export`, by their settings.
        """
        checks = {"out": check_model_path, "export": check_export_path, **checks}
        outputs = self.given(*checks)
        for name, path in outputs.items():
            checks[name](path)
            if is_standard_output(path):
                raise InputError(f"{path}: the command's own output is redirected to the same file")
            others = {other: place for other, place in outputs.items() if other != name}
            check_outside(path, {**inputs, **others})
        if self.out and Path(self.out).is_file():
            check_writable(previous := previous_path(self.out))
            try:
                check_outside(previous, inputs)
            except InputError as error:
                raise InputError(f"{error}, to keep the last {self.out}; rename it") from error
