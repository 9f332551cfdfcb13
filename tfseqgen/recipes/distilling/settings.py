"""The settings of `distill`."""

import dataclasses
from typing import Any

from tfseqgen.errors import SettingError
from tfseqgen.networks.options import HEADS, TRANSFORMER_DEPTH, WIDTH
from tfseqgen.recipes.settings import Count, File, Positive, argument, setting
from tfseqgen.recipes.shared_settings import (
    INPUTS,
    MODEL_NAMES,
    OUTPUTS,
    TABLES,
    JobSettings,
    column_setting,
    epochs_setting,
    minutes_setting,
)
from tfseqgen.recipes.teacher_settings import TEACHER, TEACHER_NAMES, TeacherSettings
from tfseqgen.storage import PathLike, check_writable, is_path
from tfseqgen.teaching import options
from tfseqgen.teaching.prompts import PLACE, Template

NEW = "new"
_FILTERS = "Choosing the labels"
_STUDENT = "The student"


@dataclasses.dataclass(frozen=True, kw_only=True)
class DistillSettings(JobSettings, TeacherSettings):
    """Have a teacher label your inputs, and train a small student on the good labels."""

    teacher: Any = argument("TEACHER", TEACHER_NAMES)
    sources: Any = setting(
        INPUTS, "FILE", "the inputs, one a line", names=["--source"], leading=True, required=True
    )
    column: str | None = column_setting("the inputs")
    pairs: File | None = setting(
        INPUTS, "TABLE", f"real pairs, to learn beside the labels, as {TABLES}"
    )
    valid_source: File | None = setting(
        INPUTS, "FILE", "inputs to compare the two models on", default="hold some out"
    )
    valid_target: File | None = setting(INPUTS, "FILE", "their references")
    minutes: Positive | None = minutes_setting("label everything, and then as for train")
    epochs: Count | None = epochs_setting("as for train")
    prompt: str | None = setting(
        TEACHER, "TEMPLATE", f"what it is asked, with {PLACE} for the input", default=PLACE
    )
    system: str | None = setting(TEACHER, "TEXT", "its system prompt")
    source_language: str | None = setting(TEACHER, "CODE", "for NLLB, M2M100 and mBART")
    target_language: str | None = setting(TEACHER, "CODE", "the language that those are to write")
    max_length: Count | None = setting(
        TEACHER,
        "N",
        "the most tokens of a label",
        default=f"the model's limit, or {options.MAX_LABEL_TOKENS} from a server",
    )
    requests: Count | None = setting(
        TEACHER, "N", "how many a server gets at a time", default=options.REQUESTS
    )
    labels: File | None = setting(
        OUTPUTS, "FILE.jsonl", "where the labels are kept", default="beside the model's file"
    )
    reward: list[str] | Any = setting(
        _FILTERS, "NAME[=WEIGHT]", "what ranks the labels; as for tune"
    )
    samples: Count | None = setting(
        _FILTERS, "N", "draw N labels of each input, and keep the best", default=1
    )
    temperature: Positive | None = setting(
        _FILTERS, "T", "of those draws", default=options.SAMPLING_TEMPERATURE
    )
    keep: Positive | None = setting(
        _FILTERS, "SHARE", "keep this share of the inputs, the best by the reward", default=1
    )
    start_from: Any = setting(
        _STUDENT,
        "MODEL",
        f"{NEW}, or {MODEL_NAMES}",
        names=["--from"],
        default=f"{NEW} from {options.FEWEST_FOR_A_NEW_STUDENT:,} labels, "
        f"and else {options.SMALL_STUDENT}",
    )
    lora: Count | None = setting(_STUDENT, "RANK", "train only LoRA adapters on a pretrained one")
    width: Count | None = setting(_STUDENT, "N", "the hidden size of a new one", default=WIDTH)
    depth: Count | None = setting(
        _STUDENT, "N", "its layers in each stack", default=TRANSFORMER_DEPTH
    )
    kl_minutes: Positive | None = setting(
        _STUDENT,
        "MINUTES",
        "then match the teacher's distributions for so long; both need the same tokens",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sources is None:
            raise SettingError("distill needs `sources`, for the teacher to label")
        Template(self.prompt or PLACE)
        self.require("reward", by=["keep"] + ["samples"] * (self.samples != 1))
        self.require("samples", by=["temperature"])
        self.require("valid_source", by=["valid_target"])
        if self.width and self.width % HEADS:
            raise SettingError(f"`width` must be a multiple of {HEADS}, the number of heads")
        if self.keep and self.keep > 1:
            raise SettingError("`keep` is a share, so it can be 1 at most")
        if self.start_from not in (None, NEW) or self.lora or self.kl_minutes:
            self.refuse(["width", "depth"], "is for a new student, and this one is pretrained")
        if self.start_from == NEW:
            self.refuse(["lora", "kl_minutes"], "needs a trained student")

    @property
    def label_file(self) -> PathLike | None:
        return self.labels or (self.out and f"{self.out}.labels.jsonl")

    def teacher_options(self) -> dict[str, Any]:
        return self.given("system", "max_length", "requests", "source_language", "target_language")

    def reserved_outputs(self) -> list[PathLike]:
        inputs = {
            name: x
            for name, x in self.given(
                "teacher", "sources", "pairs", "valid_source", "valid_target", "start_from"
            ).items()
            if is_path(x)
        }
        self.check_outputs(inputs, labels=check_writable)
        if self.label_file:
            check_writable(self.label_file)
        return super().reserved_outputs()
