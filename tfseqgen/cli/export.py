"""Write a SavedModel that takes text and gives text, with TensorFlow alone."""

import argparse

from tfseqgen.cli import arguments as kinds
from tfseqgen.cli import sampling


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL.keras")
    parser.add_argument("folder", metavar="DIR")
    parser.add_argument("--to", metavar="DOMAIN", help="that the default signature writes")
    sampling.add_sampler_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    sampling.check_sampler_arguments(arguments)

    from tfseqgen.generation.loading import load_generator

    model = load_generator(arguments.model)
    sampler = sampling.chosen_sampler(arguments, model)
    to = sampling.chosen_domain(arguments, model)
    model.export(arguments.folder, to=to, sampler=sampler, max_length=arguments.max_length)
    result = {"export": arguments.folder, "sampler": repr(sampler)}
    domains = "".join(f" Its signature to_{name} writes {name}." for name in model.domains)
    shown = f"Exported to {arguments.folder}, with {sampler}.{domains}"
    kinds.print_result(arguments, result, shown)
