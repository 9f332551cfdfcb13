"""The flags that choose a sampler and a domain."""

import argparse
from typing import Any

from tfseqgen.cli import arguments as kinds
from tfseqgen.errors import InputError
from tfseqgen.pretrained.names import is_pretrained

_OF_BEAM_SEARCH = ("length_penalty", "n_best")
_OF_SAMPLING = ("temperature", "top_k", "top_p")


def add_sampler_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--beam", type=kinds.count, metavar="N", help="beam search of this width")
    add("--length-penalty", type=kinds.non_negative, metavar="A", help="default: 1")
    add("--n-best", type=kinds.count, metavar="N", help="outputs a line, with --beam")
    add("--temperature", type=kinds.positive, metavar="T", help="sample at random")
    add("--top-k", type=kinds.count, metavar="K", help="sample among the K likeliest")
    add("--top-p", type=kinds.positive, metavar="P", help="or the likeliest share P")
    add("--seed", type=kinds.seed, help="makes sampling repeatable")
    add("--max-length", type=kinds.count, metavar="N", help="of an output, in tokens")


def check_sampler_arguments(arguments: argparse.Namespace) -> None:
    if arguments.beam is not None and kinds.given(arguments, *_OF_SAMPLING):
        raise InputError("--beam cannot go with --temperature, --top-k or --top-p")
    if arguments.beam is None and kinds.given(arguments, *_OF_BEAM_SEARCH):
        raise InputError("--length-penalty and --n-best need --beam")


def chosen_sampler(arguments: argparse.Namespace, model: Any) -> Any:
    from tfseqgen import samplers

    if arguments.beam is not None:
        return samplers.Beam(arguments.beam, **kinds.given(arguments, *_OF_BEAM_SEARCH))
    settings = kinds.given(arguments, *_OF_SAMPLING)
    if settings or isinstance(model.default_sampler, samplers.Random):
        return samplers.Random(seed=arguments.seed, **settings)
    return model.default_sampler


def chosen_domain(arguments: argparse.Namespace, model: Any) -> str | None:
    index = model.domain_index(arguments.to)
    if model.domains and arguments.to is None:
        choices = ", ".join(model.domains)
        kinds.note(f"Writing {model.domains[index]}; --to chooses among {choices}.")
    return arguments.to


def load_model(arguments: argparse.Namespace) -> Any:
    """A pretrained model has no limit of its own on the outputs until it is given one."""
    from tfseqgen.generation.loading import load_generator

    chat = getattr(arguments, "chat", False)
    if is_pretrained(arguments.model):
        return load_generator(arguments.model, chat=chat, max_length=arguments.max_length)
    return load_generator(arguments.model, chat=chat)
