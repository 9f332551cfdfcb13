"""The settings of `align`."""

import dataclasses
from collections.abc import Callable
from typing import Any

from tfseqgen.alignment.options import ENCODER_THRESHOLD, GROWING, METHODS, THRESHOLD
from tfseqgen.errors import SettingError
from tfseqgen.recipes.settings import Count, File, Positive, Switch, setting, switch
from tfseqgen.recipes.shared_settings import (
    INPUTS,
    MODEL,
    OUTPUTS,
    JobSettings,
    TableSettings,
    epochs_setting,
)
from tfseqgen.storage import is_path

_LINKS = "Links"
_TRAINING_SETTINGS = (
    *("out", "encoder", "layer", "epochs", "minutes", "seed"),
    *("checkpoint", "checkpoint_every", "tensorboard", "strategy"),
)
# These say only what to write, so a run can be resumed with them changed.
OUTPUT_SETTINGS = (
    *("method", "threshold", "confidence", "gold", "gold_first"),
    *("word_list", "tags", "scores", "heat_map", "line", "details"),
)
FIRST_LINE = 1


@dataclasses.dataclass(frozen=True, kw_only=True)
class AlignSettings(JobSettings, TableSettings):
    """Word alignment of parallel texts: one line of Pharaoh links for each pair."""

    source: Any = setting(
        INPUTS, "FILE", "one sentence a line, with spaces between its tokens", leading=True
    )
    target: Any = setting(INPUTS, "FILE", "their translations, line by line", leading=True)
    input: File | None = setting(
        INPUTS, "PAIRS", "both sides, split by ||| or a tab on each line", names=["--input", "-i"]
    )
    model: File | None = setting(MODEL, "MODEL.keras", "align with this one, and do not train")
    encoder: File | None = setting(
        MODEL, "MODEL", "also ask a multilingual encoder: hf://NAME or a folder"
    )
    layer: Count | None = setting(
        MODEL, "N", "the encoder's layer to read", default="two thirds of the way up"
    )
    epochs: Count | None = epochs_setting("by the corpus's size")
    method: str | None = setting(
        _LINKS, "NAME", "how the two directions combine", choices=METHODS, default=METHODS[0]
    )
    threshold: Positive | None = setting(
        _LINKS,
        "P",
        "the least confidence of a link, for agreement",
        default=f"{THRESHOLD}, or {ENCODER_THRESHOLD} with an encoder",
    )
    confidence: Switch = switch(_LINKS, "write each link as i-j:confidence")
    tags: File | None = setting(
        _LINKS, "FILE", "the sources' tags, a line a pair: write the targets' in place of links"
    )
    gold: File | None = setting(
        _LINKS, "FILE", "score the first pairs by these NAACL or Pharaoh links"
    )
    gold_first: int | None = setting(
        _LINKS, "N", "where gold starts to count words", choices=(0, 1), default="by its format"
    )
    out: File | None = setting(OUTPUTS, "MODEL.keras", "save the model that it trains")
    scores: File | None = setting(
        OUTPUTS, "FILE", "also write a score for each pair, low if it is no translation"
    )
    word_list: File | None = setting(OUTPUTS, "FILE.tsv", "also write a bilingual word list")
    heat_map: File | None = setting(OUTPUTS, "FILE.png", "also draw one pair")
    line: Count | None = setting(OUTPUTS, "N", "the pair to draw", default=FIRST_LINE)
    details: Switch = switch(OUTPUTS, "print every score, baseline and setting, for gold links")
    emit: Callable[[Any], None] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        inputs = set(self.given("source", "target", "input", "data"))
        if inputs not in ({"source", "target"}, {"input"}, {"data"}):
            raise SettingError(
                "give either `source` and `target`, or `input` with lines of source ||| target, "
                "or `data`"
            )
        if self.model:
            self.refuse(_TRAINING_SETTINGS, "is for training, and `model` does not train")
        self.require("heat_map", by=["line"])
        self.require("gold", by=["gold_first", "details"])
        self.require("encoder", by=["layer"])
        if self.export and self.method == GROWING:
            raise SettingError(f"an export cannot use {GROWING}; choose another `method`")
        if self.export and self.encoder:
            raise SettingError("an aligner with an encoder cannot be exported; save it with `out`")
        if self.tags:
            self.refuse(["confidence"], "is for links, and `tags` writes tags in their place")

    @property
    def pair_files(self) -> dict[str, File]:
        """The files that the pairs are read from, by setting. Texts in memory have none."""
        inputs = self.given("source", "target", "input", "data")
        return {name: path for name, path in inputs.items() if is_path(path)}
