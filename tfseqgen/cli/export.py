"""Write a SavedModel that needs TensorFlow alone, or a folder for Transformers."""

import argparse

from tfseqgen.cli import arguments as kinds
from tfseqgen.cli import sampling
from tfseqgen.errors import InputError
from tfseqgen.generation.options import EXPORT_FORMATS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds.add_model(parser, chat=False)
    parser.add_argument("folder", metavar="DIR")
    parser.add_argument("--format", choices=EXPORT_FORMATS, help="default: savedmodel")
    parser.add_argument("--to", metavar="DOMAIN", help="that the default signature writes")
    sampling.add_sampler_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    sampling.check_sampler_arguments(arguments)
    if arguments.format == "transformers":
        _export_to_transformers(arguments)
        return

    model = sampling.load_model(arguments)
    sampler = sampling.chosen_sampler(arguments, model)
    to = sampling.chosen_domain(arguments, model)
    model.export(arguments.folder, to=to, sampler=sampler, max_length=arguments.max_length)
    result = {"export": arguments.folder, "sampler": repr(sampler)}
    domains = "".join(f" Its signature to_{name} writes {name}." for name in model.domains)
    shown = f"Exported to {arguments.folder}, with {sampler}.{domains} {model.export_note}".strip()
    kinds.print_result(arguments, result, shown)


def _export_to_transformers(arguments: argparse.Namespace) -> None:
    given = kinds.given(arguments, "to", "beam", "temperature", "top_k", "top_p", "max_length")
    if given:
        flag = kinds.flag(next(iter(given)))
        raise InputError(f"{flag} is for a SavedModel: Transformers takes it in generate()")
    sampling.load_model(arguments).export(arguments.folder, format="transformers")
    shown = f"Exported to {arguments.folder}, for Transformers."
    kinds.print_result(arguments, {"export": arguments.folder}, shown)
