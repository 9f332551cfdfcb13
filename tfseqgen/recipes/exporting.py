"""The `export` recipe."""

import dataclasses
from typing import Any

from tfseqgen.errors import SettingError
from tfseqgen.export.options import EXPORT_FORMATS, QUANTIZATIONS, QUANTIZATIONS_OF
from tfseqgen.recipes.decoding import SEARCH_SETTINGS, DecodingSettings
from tfseqgen.recipes.outputs import Summary, holds_files
from tfseqgen.recipes.settings import File, Switch, argument, recipe, setting, switch
from tfseqgen.recipes.shared_settings import OUTPUTS
from tfseqgen.storage import PathLike, check_writable

# The formats that hold only weights, and the programs that search with them.
_RUNTIMES = {
    "transformers": "Transformers",
    "ctranslate2": "CTranslate2",
    "gguf": "llama.cpp",
    "adapters": "PEFT",
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class ExportSettings(DecodingSettings):
    """Write a SavedModel, or a folder for CTranslate2, llama.cpp, Ollama, Transformers or PEFT.

    The search and the decoding controls are built into a SavedModel.
    """

    folder: File = argument("DIR", "the folder to write")
    format: str | None = setting(
        OUTPUTS, "NAME", "what to write", choices=EXPORT_FORMATS, default=EXPORT_FORMATS[0]
    )
    quantization: str | None = setting(
        OUTPUTS,
        "TYPE",
        "the weights' type",
        choices=QUANTIZATIONS,
        default="float32 for ctranslate2, float16 for gguf",
    )
    no_check: Switch = switch(OUTPUTS, "do not run the export, to compare it with the model")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.format not in QUANTIZATIONS_OF:
            self.refuse(["quantization"], "needs `format` ctranslate2 or gguf")
        elif self.quantization not in (kinds := QUANTIZATIONS_OF[self.format]):
            self.refuse(["quantization"], f"must be {' or '.join(kinds)} for {self.format}")
        if self.format == "gguf" and str(self.folder).lower().endswith(".gguf"):
            raise SettingError(f"{self.folder}: give a folder, for model.gguf and its Modelfile")
        if self.format in _RUNTIMES:
            reason = f"{_RUNTIMES[self.format]} has options of its own, given when it runs"
            self.refuse(SEARCH_SETTINGS, f"is for a SavedModel: {reason}")

    def load_model(self) -> Any:
        from tfseqgen.generation.loading import load_generator

        return load_generator(self.model, compile=False, **self.chat_options, **self.limits)

    def reserved_outputs(self) -> list[PathLike]:
        check_writable(self.folder, folder=True)
        return [self.folder]


@recipe(ExportSettings)
def export(settings: ExportSettings) -> Summary:
    """Load a generator, and write it in a format for serving."""
    replaces = holds_files(settings.folder)
    if settings.format in _RUNTIMES:
        summary = _export_weights(settings, _RUNTIMES[settings.format])
    else:
        summary = _export_saved_model(settings)
    if replaces:
        return Summary(f"{summary} It replaces the earlier export.", summary.fields)
    return summary


def _export_saved_model(settings: ExportSettings) -> Summary:
    controls = settings.read_controls()
    model = settings.load_model()
    sampler = settings.sampler_for(model)
    model.export(
        settings.folder,
        to=settings.domain_for(model),
        sampler=sampler,
        check=not settings.no_check,
        **controls,
    )
    domains = "".join(f" Its signature to_{name} writes {name}." for name in model.domains)
    text = f"Exported to {settings.folder}, with {sampler}.{domains} {model.export_note}"
    return Summary(text.strip(), {"export": settings.folder, "sampler": repr(sampler)})


def _export_weights(settings: ExportSettings, runtime: str) -> Summary:
    text = f"Exported to {settings.folder}, for {runtime}."
    if settings.format == "ctranslate2":
        from tfseqgen.export.ctranslate2.specification import import_specs

        import_specs()  # If the package is missing, say so before a large model is loaded.
        text += " Its run_model.py runs it on text."
    elif settings.format == "gguf":
        from tfseqgen.export.gguf.export import import_gguf

        import_gguf()
        text += " For Ollama, run `ollama create NAME` in that folder."
    model = settings.load_model()
    options = settings.given("format", "quantization") | {"check": not settings.no_check}
    options |= settings.constraint
    if settings.format == "gguf" and options.get("schema", model.schema):
        text += " Send its schema.json with each request, or nothing holds the model to it."
    to, sentences = settings.domain_for(model), settings.splits_sentences
    check = model.export(settings.folder, to=to, sentences=sentences, **options)
    fields = {"export": settings.folder, "check": check and dataclasses.asdict(check)}
    return Summary(f"{text} {check or 'It was not checked.'}", fields)
