"""The flags that choose a sampler, decoding controls and a domain."""

import argparse
from typing import Any

from tfseqgen.cli import arguments as kinds
from tfseqgen.errors import InputError
from tfseqgen.pretrained.names import is_pretrained

_OF_BEAM_SEARCH = ("length_penalty", "n_best")
_OF_SAMPLING = ("temperature", "top_k", "top_p")
_AS_IN_PYTHON = ("min_length", "repetition_penalty", "no_repeat_ngram_size", "prefix")
OF_THE_SEARCH = ("beam", *_OF_SAMPLING, "max_length", *_AS_IN_PYTHON, "ban", "ban_file", "stop")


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

    add = parser.add_argument_group("decoding controls").add_argument
    add("--min-length", type=kinds.whole, metavar="N", help="of an output, in tokens")
    add("--repetition-penalty", type=kinds.positive, metavar="P", help="such as 1.2; 1 is none")
    add("--no-repeat-ngram-size", type=kinds.whole, metavar="N", help="no N tokens come twice")
    add(
        "--ban", action="append", metavar="WORD", help="a word or phrase never to write; repeatable"
    )
    add("--ban-file", metavar="FILE", help="the same, one a line")
    add("--prefix", metavar="TEXT", help="that every output begins with")
    add("--stop", action="append", metavar="TEXT", help=r"end before this; \n is a line break")


def chosen_controls(arguments: argparse.Namespace) -> dict[str, Any]:
    from tfseqgen.data.reading import read_lines

    controls = kinds.given(arguments, *_AS_IN_PYTHON)
    banned = list(arguments.ban or [])
    if arguments.ban_file is not None:
        banned += filter(str.strip, read_lines(arguments.ban_file))
    if banned:
        controls["banned_words"] = banned
    if arguments.stop:
        controls["stop"] = [text.replace("\\n", "\n") for text in arguments.stop]
    return controls


def check_sampler_arguments(arguments: argparse.Namespace) -> None:
    if arguments.beam is not None and kinds.given(arguments, *_OF_SAMPLING):
        raise InputError("--beam cannot go with --temperature, --top-k or --top-p")
    if arguments.beam is None and kinds.given(arguments, *_OF_BEAM_SEARCH):
        raise InputError("--length-penalty and --n-best need --beam")


def chosen_sampler(arguments: argparse.Namespace, model: Any) -> Any:
    from tfseqgen import samplers

    if arguments.beam is not None:
        return samplers.Beam(arguments.beam, **kinds.given(arguments, *_OF_BEAM_SEARCH))
    if kinds.given(arguments, *_OF_SAMPLING) or isinstance(model.default_sampler, samplers.Random):
        return random_sampler(arguments)
    return model.default_sampler


def random_sampler(arguments: argparse.Namespace) -> Any:
    from tfseqgen import samplers

    return samplers.Random(seed=arguments.seed, **kinds.given(arguments, *_OF_SAMPLING))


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
