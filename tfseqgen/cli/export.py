"""Write a SavedModel that takes text and gives text, with TensorFlow alone."""

import argparse

from tfseqgen.cli import arguments as kinds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL.keras")
    parser.add_argument("folder", metavar="DIR")
    kinds.add_sampler_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    model = kinds.load_generator(arguments.model)
    sampler = kinds.chosen_sampler(arguments, model)
    model.export(arguments.folder, sampler=sampler, max_length=arguments.max_length)
    result = {"export": arguments.folder, "sampler": repr(sampler)}
    kinds.print_result(arguments, result, f"Exported to {arguments.folder}, with {sampler}.")
