"""The settings that choose a sampler, decoding controls and a domain, and what they build."""

import dataclasses
import functools
from typing import TYPE_CHECKING, Any

from tfseqgen import samplers
from tfseqgen.export.options import QUANTIZATIONS_OF
from tfseqgen.pretrained.names import is_export, is_pretrained
from tfseqgen.recipes.chat_settings import ChatSettings
from tfseqgen.recipes.outputs import note
from tfseqgen.recipes.settings import (
    Count,
    File,
    Flag,
    NonNegative,
    Positive,
    Seed,
    Switch,
    Whole,
    argument,
    setting,
    switch,
)
from tfseqgen.recipes.shared_settings import INPUTS, MODEL_NAMES
from tfseqgen.samplers.options import LENGTH_PENALTY, N_BEST, TEMPERATURE

if TYPE_CHECKING:
    from tfseqgen.generation.generator import Generator

_SEARCH = "Search (default: the model's own sampler)"
_CONTROLS = "Decoding controls"
_STRUCTURE = "Structured output"
_SENTENCES = Flag(
    _CONTROLS, None, "answer each input sentence by sentence", default="if the model learned so"
)
_BEAM_SETTINGS = ("length_penalty", "n_best")
_SAMPLING_SETTINGS = ("temperature", "top_k", "top_p")
_PLAIN_CONTROLS = ("min_length", "repetition_penalty", "no_repeat_ngram_size", "prefix")
NOT_IN_CTRANSLATE2 = (
    "does not work in CTranslate2: it needs the .keras file or the checkpoint, unquantized"
)
SEARCH_SETTINGS = (
    *("beam", *_SAMPLING_SETTINGS, "max_length"),
    *(*_PLAIN_CONTROLS, "ban", "ban_file", "stop", "regex", "choices"),
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class DecodingSettings(ChatSettings):
    """The settings of a command that has a model write text."""

    model: File = argument("MODEL", MODEL_NAMES)
    beam: Count | None = setting(_SEARCH, "N", "beam search of this width")
    length_penalty: NonNegative | None = setting(
        _SEARCH, "A", "above 0, beam search favours longer outputs", default=LENGTH_PENALTY
    )
    n_best: Count | None = setting(_SEARCH, "N", "beam search's outputs a line", default=N_BEST)
    temperature: Positive | None = setting(_SEARCH, "T", "sample at random")
    top_k: Count | None = setting(_SEARCH, "K", "sample among the K likeliest tokens")
    top_p: Positive | None = setting(_SEARCH, "P", "sample among the likeliest share P")
    seed: Seed | None = setting(_SEARCH, "N", "makes sampling repeatable")
    to: str | None = setting(_CONTROLS, "DOMAIN", "the domain to write", default="the model's last")
    max_length: Count | None = setting(
        _CONTROLS, "N", "the most tokens in an output", default="the model's limit"
    )
    min_length: Whole | None = setting(_CONTROLS, "N", "the fewest tokens in an output")
    repetition_penalty: Positive | None = setting(_CONTROLS, "P", "such as 1.2; 1 is none")
    no_repeat_ngram_size: Whole | None = setting(_CONTROLS, "N", "no N tokens come twice")
    ban: list[str] | None = setting(_CONTROLS, "TEXT", "a word or phrase to avoid; repeatable")
    ban_file: File | None = setting(_CONTROLS, "FILE", "the same, one a line")
    prefix: str | None = setting(_CONTROLS, "TEXT", "begin every output with this")
    stop: list[str] | None = setting(
        _CONTROLS, "TEXT", r"end before this, where \n is a line break; repeatable"
    )
    # None and False differ here, so this is no plain switch.
    sentences: Switch | None = dataclasses.field(default=None, metadata={"flag": _SENTENCES})
    no_sentences: Switch = switch(_CONTROLS, "answer each input whole", command_only=True)
    schema: Any = setting(
        _STRUCTURE, "FILE", "every output fits this JSON Schema", default="the model's, if any"
    )
    no_schema: Switch = switch(_STRUCTURE, "set the model's own schema aside", command_only=True)
    regex: str | None = setting(_STRUCTURE, "TEXT", "every output matches this pattern, as a whole")
    choices: list[str] | None = setting(_STRUCTURE, "CHOICE ...", "every output is one of these")

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(chosen := [*self.given("schema", "no_schema", "regex", "choices")]) > 1:
            self.refuse(chosen[1:], f"cannot go with `{chosen[0]}`")
        self.require("beam", by=_BEAM_SETTINGS)
        if self.sentences:
            self.refuse(["no_sentences"], "cannot go with `sentences`")
        if self.given(*_SAMPLING_SETTINGS):
            self.refuse(["beam"], "cannot go with `temperature`, `top_k` or `top_p`")

    @property
    def limits(self) -> dict[str, Any]:
        """A pretrained model takes `max_length` as its limit, since it has none."""
        return self.given("max_length") if is_pretrained(self.model) else {}

    @property
    def splits_sentences(self) -> bool | None:
        """The argument `sentences` of `generate` and `export`."""
        return False if self.no_sentences else self.sentences

    @functools.cached_property
    def constraint(self) -> dict[str, Any]:
        """The arguments `schema`, `regex` or `choices` of `generate` and `export`."""
        if self.no_schema or self.schema is False:
            return {"schema": False}
        if self.schema is None:
            return self.given("regex", "choices")
        from tfseqgen.constraints.schemas import read_schema

        return {"schema": read_schema(self.schema)}  # Once, since it may be a pipe.

    def read_controls(self) -> dict[str, Any]:
        """Return the decoding controls as keywords of `generate` and `export`."""
        from tfseqgen.constraints.constraint import Constraint
        from tfseqgen.data.reading import read_lines

        controls = self.given("max_length", *_PLAIN_CONTROLS)
        controls["sentences"] = self.splits_sentences
        controls |= self.constraint
        Constraint.of(**self.constraint)  # Refuses a faulty one before a model is loaded.
        banned = list(self.ban or [])
        if self.ban_file is not None:
            banned += filter(str.strip, read_lines(self.ban_file))
        if banned:
            controls["banned_words"] = banned
        if self.stop:
            controls["stop"] = [text.replace("\\n", "\n") for text in self.stop]
        return controls

    def sampler_for(self, model: "Generator") -> "samplers.Sampler":
        """Return the sampler that the settings ask for, or else the model's own."""
        if self.beam is not None:
            return samplers.Beam(self.beam, **self.given(*_BEAM_SETTINGS))
        if self.given(*_SAMPLING_SETTINGS) or isinstance(model.default_sampler, samplers.Random):
            return self.random_sampler()
        return model.default_sampler

    def random_sampler(self, usual_temperature: float = TEMPERATURE) -> "samplers.Random":
        """Return a sampler that draws at random, with the given seed, temperature and cut-offs."""
        temperature = self.temperature or usual_temperature
        return samplers.Random(temperature=temperature, **self.given("seed", "top_k", "top_p"))

    def domain_for(self, model: "Generator") -> str | None:
        """Return `to`, checked against the model. Without it, say which domain is written."""
        index = model.domain_index(self.to)
        if model.domains and self.to is None:
            note(f"Writing {model.domains[index]}; --to chooses among {', '.join(model.domains)}.")
        return self.to


@dataclasses.dataclass(frozen=True, kw_only=True)
class WritingSettings(DecodingSettings):
    """The settings of a command that writes with a model itself, or with an export of one."""

    model: File = argument("MODEL", f"{MODEL_NAMES}; or a CTranslate2 export")
    quantization: str | None = setting(
        INPUTS,
        "TYPE",
        "run it in CTranslate2, with weights of this type",
        choices=QUANTIZATIONS_OF["ctranslate2"],
    )

    def load_model(self) -> tuple[Any, str | None]:
        """Return the model, and the argument `to` for it."""
        if self.quantization or is_export(self.model):
            names = ["ban", "ban_file", "prefix", "n_best", "schema", "regex", "choices"]
            self.refuse(names, NOT_IN_CTRANSLATE2)
        model = self.load_writer(self.model, self.quantization, **self.limits)
        to = self.domain_for(model)
        if self.quantization is None or is_export(self.model):
            return model, to
        from tfseqgen.generation.exported import ExportedGenerator

        options = {"quantization": self.quantization, "to": to, **self.constraint}
        return ExportedGenerator.of(model, **options), None
