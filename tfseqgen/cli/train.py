"""Train a model by likelihood on two parallel files, or a language model on one."""

import argparse
import math

from tfseqgen.cli import arguments as kinds
from tfseqgen.cli.job import Job
from tfseqgen.cli.runs import INPUTS, Run, add_run_arguments
from tfseqgen.engine.keep_best import KeepBest
from tfseqgen.errors import InputError
from tfseqgen.generation.for_corpus import DEFAULT_MAX_SIZE, TOKENIZERS, for_corpus
from tfseqgen.generation.generator import Generator
from tfseqgen.networks.architectures import ARCHITECTURES
from tfseqgen.text.subword_tokenizer import DEFAULT_SUBWORDS

DEFAULT_MINUTES, DEFAULT_EPOCHS, FEWEST_STEPS = 15, 12, 400


def add_arguments(parser: argparse.ArgumentParser) -> None:
    limit = f"{DEFAULT_EPOCHS} epochs (more on a small corpus) or {DEFAULT_MINUTES} minutes"
    add_run_arguments(parser, default_limit=limit)
    add = parser.add_argument
    add("--tokens", choices=TOKENIZERS, help="default: word")
    size = f"of a vocabulary ({DEFAULT_MAX_SIZE}, or {DEFAULT_SUBWORDS} subwords)"
    add("--max-size", type=kinds.count, metavar="N", help=size)
    add("--lowercase", action="store_true")
    add("--copy", action="store_true", help="let names and other unknown words pass through")
    add("--max-length", type=kinds.count, metavar="N", help="in tokens (default: from the data)")
    add("--architecture", choices=ARCHITECTURES, help="default: transformer")
    add("--width", type=kinds.count, metavar="N", help="of every layer")
    add("--depth", type=kinds.count, metavar="N", help="layers in the encoder and in the decoder")
    add("--heads", type=kinds.count, metavar="N", help="of attention")
    add("--dropout", type=kinds.non_negative, metavar="RATE")


def run(arguments: argparse.Namespace) -> None:
    if arguments.target is None:
        raise InputError("train needs --target, and --source too unless it is a language model")
    files = Run(arguments)
    job = Job(arguments, INPUTS)
    names = ("tokens", "max_size", "lowercase", "max_length", "architecture", "width", "dropout")
    settings = kinds.given(arguments, *names, "heads", "depth")
    if arguments.copy:
        settings["copy"] = True
    model = for_corpus(*files.training, **settings)
    model.compile(learning_rate=arguments.learning_rate)
    limits = kinds.given(arguments, "minutes", "epochs") or _default_limits(model, files)

    # A translator's outputs go on improving long after its perplexity has turned upwards.
    best = KeepBest("val_accuracy", mode="max")
    if arguments.source is None:
        best = KeepBest("val_loss")
    files.announce(model)
    with job.training():
        history = model.fit(
            *files.training,
            validation_data=files.validation_data,
            callbacks=[*job.callbacks, best] if files.validation_data else job.callbacks,
            batch_tokens=arguments.batch_tokens,
            **limits,
        )
        epoch = best.best_epoch or len(history.epoch)
        logs = {name: values[epoch - 1] for name, values in history.history.items()}
        result = {"model": arguments.out, "export": arguments.export, "epochs": len(history.epoch)}
        result.update(kept_epoch=epoch, interrupted=job.interrupted, **logs)
        summary = f"Kept epoch {epoch} of {len(history.epoch)}"
        if files.validation_data:
            summary += f": held-out perplexity {logs['val_perplexity']:.2f}"
            summary += f", next-token accuracy {logs['val_accuracy']:.1%}"
        kinds.print_result(arguments, result, f"{summary}. {files.save(model)}")
    job.finish()


def _default_limits(model: Generator, files: Run) -> dict[str, float]:
    tokens = model.target_tokenizer.count_tokens(files.training[-1]).total()
    steps = math.ceil(tokens / (files.arguments.batch_tokens or model.default_batch_tokens))
    return {"minutes": DEFAULT_MINUTES, "epochs": max(DEFAULT_EPOCHS, FEWEST_STEPS // steps)}
