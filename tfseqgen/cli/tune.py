"""Fine-tune by RL on a reward (REINFORCE, GRPO, PPO), by RLHF or DPO, or as a GAN."""

import argparse

from tfseqgen import recipes
from tfseqgen.cli import arguments as kinds
from tfseqgen.cli.corpus_files import add_corpus_arguments, corpus_arguments
from tfseqgen.errors import InputError
from tfseqgen.recipes.settings import SIGNALS, TUNE_EPOCHS, TUNE_MINUTES, TuneSettings, check_tune


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds.add_model(parser, chat=False)
    add_corpus_arguments(parser)
    kinds.add_settings(parser, TuneSettings, required=["out"], exactly_one_of=SIGNALS)
    parser.epilog = (
        f"With no limit, it stops after {TUNE_MINUTES} minutes or {TUNE_EPOCHS} epochs: fewer for "
        "--dpo, and more for --adversarial on a small corpus."
    )


def run(arguments: argparse.Namespace) -> None:
    if not kinds.given(arguments, "source", "target", "data"):
        raise InputError(
            "tune needs --source or --data, or --target for a language model on plain texts"
        )
    settings = kinds.given_settings(arguments, TuneSettings)
    check_tune(settings)
    corpus = corpus_arguments(arguments, keep_columns="reward" in settings or "judge" in settings)
    result = recipes.tune(arguments.model, **corpus, **settings)
    kinds.print_result(arguments, result.to_dict(), str(result))
    if result.interrupted:
        raise KeyboardInterrupt
