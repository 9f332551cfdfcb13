"""Write a SavedModel that needs TensorFlow alone, or a folder for CTranslate2 or Transformers."""

import argparse

from tfseqgen.cli import arguments as kinds
from tfseqgen.cli import sampling
from tfseqgen.errors import InputError
from tfseqgen.generation.options import EXPORT_FORMATS, QUANTIZATIONS

_RUNTIMES = {"transformers": "Transformers", "ctranslate2": "CTranslate2"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds.add_model(parser, chat=False)
    parser.add_argument("folder", metavar="DIR")
    parser.add_argument("--format", choices=EXPORT_FORMATS, help="default: savedmodel")
    parser.add_argument("--quantization", choices=QUANTIZATIONS, help="for ctranslate2")
    parser.add_argument("--to", metavar="DOMAIN", help="that the default signature writes")
    sampling.add_sampler_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    sampling.check_sampler_arguments(arguments)
    if arguments.quantization is not None and arguments.format != "ctranslate2":
        raise InputError("--quantization needs --format ctranslate2")
    if arguments.format in _RUNTIMES:
        _export_weights(arguments)
        return

    controls = sampling.chosen_controls(arguments)
    model = sampling.load_model(arguments)
    sampler = sampling.chosen_sampler(arguments, model)
    to = sampling.chosen_domain(arguments, model)
    model.export(
        arguments.folder, to=to, sampler=sampler, max_length=arguments.max_length, **controls
    )
    result = {"export": arguments.folder, "sampler": repr(sampler)}
    domains = "".join(f" Its signature to_{name} writes {name}." for name in model.domains)
    shown = f"Exported to {arguments.folder}, with {sampler}.{domains} {model.export_note}".strip()
    kinds.print_result(arguments, result, shown)


def _export_weights(arguments: argparse.Namespace) -> None:
    runtime = _RUNTIMES[arguments.format]
    if given := kinds.given(arguments, *sampling.OF_THE_SEARCH):
        flag = kinds.flag(next(iter(given)))
        raise InputError(
            f"{flag} is for a SavedModel: {runtime} has options of its own, given when it runs"
        )
    if arguments.format == "ctranslate2":
        from tfseqgen.generation.ctranslate2.specification import import_specs

        import_specs()  # If the package is missing, say so before a large model is loaded.
    model = sampling.load_model(arguments)
    model.export(
        arguments.folder,
        format=arguments.format,
        to=sampling.chosen_domain(arguments, model),
        quantization=arguments.quantization,
    )
    shown = f"Exported to {arguments.folder}, for {runtime}."
    if arguments.format == "ctranslate2":
        shown += " Its run_model.py runs it on text."
    kinds.print_result(arguments, {"export": arguments.folder}, shown)
