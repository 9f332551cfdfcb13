"""Training a new model by maximum likelihood: what `tfseqgen train` does."""

import functools
import math
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

import keras

from tfseqgen import samplers
from tfseqgen.data.holding_out import hold_out
from tfseqgen.engine.paths import check_export_path, check_model_path
from tfseqgen.errors import InputError, SettingError
from tfseqgen.generation.divergence import check_trained
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.pretrained_generator import PretrainedGenerator
from tfseqgen.recipes import settings as table
from tfseqgen.recipes.corpus import Corpus, Sides, input_files
from tfseqgen.recipes.further_training import further_rate, measure, with_new_words
from tfseqgen.recipes.given_texts import GivenTexts, given_texts, given_validation
from tfseqgen.recipes.job import Job
from tfseqgen.recipes.new_model import new_model, with_slot_examples
from tfseqgen.recipes.outputs import check_outputs
from tfseqgen.recipes.selection import Selection
from tfseqgen.recipes.settings import PRETRAINED_EPOCHS, TRAIN_EPOCHS, TRAIN_MINUTES, TrainSettings
from tfseqgen.recipes.starting_model import starting_model
from tfseqgen.recipes.train_result import TrainResult
from tfseqgen.recipes.values import is_path

_MOST_OLD_TEXTS = 20_000
_FEWEST_STEPS = 400
_FEWEST_PRETRAINED_STEPS = 60


@table.documents(TrainSettings)
def train(
    sources: Any = None,
    targets: Any = None,
    *,
    validation_data: Any = None,
    old_data: Any = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    verbose: int | str = "auto",
    **settings: Unpack[TrainSettings],
) -> TrainResult:
    """Train a new model, or the one to `start_from`, by likelihood, and keep its best epoch.

    With no limit, it stops after 15 minutes, or 12 epochs (3 for a pretrained model, and more on a
    small corpus). Ctrl-C ends the training early.
    A run that diverges raises `InputError`, and saves nothing.

    Args:
        sources, targets: texts, or the path of a file of lines. One alone makes a language model.
            `sources` may also be a frame, or what `text.read_table` gives.
        validation_data: a tuple of the same sides, to judge by. By default some are held out.
        old_data: the same, of what `start_from` knew, to show how much of that it forgets.
        callbacks, verbose: as in `fit`.
    """
    given = table.chosen(TrainSettings, settings)
    options = table.with_defaults(TrainSettings, given)
    table.check_train(given)
    start = given.pop("start_from", None)

    @functools.cache
    def loaded_model() -> Generator | None:
        return None if start is None else starting_model(start, given, options["seed"])

    texts = _with_targets(given_texts(sources, targets, loaded_model))
    validation = given_validation(validation_data, loaded_model)
    old = given_validation(old_data, loaded_model)
    if old is not None and start is None:
        raise SettingError("`old_data` shows what a model forgets, so it needs `start_from`")
    files = input_files(texts, validation)
    old_files = {"old_data": [side for side in old.sides if is_path(side)]} if old else {}
    if is_path(start) and Path(start).is_file():
        files["start_from"] = start
    check_outputs(given, files | old_files, out=check_model_path, export=check_export_path)
    sampler = options["beam"] and samplers.Beam(options["beam"])
    corpus = Corpus(texts, validation)
    selection = Selection(corpus, options)
    compared = _data_to_compare(corpus, old, loaded_model(), options)
    job = Job(given, files, verbose=verbose)
    job.note(corpus.describe())
    job.note(str(report := corpus.report()))

    before = {}
    if (model := loaded_model()) is None:
        model = new_model(corpus.training, options, as_released=job.has_first_format_checkpoint)
    else:
        job.depends_on_weights("the model to start from", model)
        before = measure(model, compared, options["validate_by"])
        model = with_new_words(model, corpus.training, job)
    limits, rate = _limits(model, corpus, options), options["learning_rate"]
    if rate is None and start is not None and not isinstance(model, PretrainedGenerator):
        epochs = limits["epochs"]
        rate = further_rate(model, epochs and epochs * _steps_per_epoch(model, corpus, options))
    model.compile(learning_rate=rate, micro_batches=options["micro_batches"])
    hooks = [
        *selection.scorers,
        *job.callbacks,
        *keras.tree.flatten(callbacks),
        *selection.choosers,
    ]
    with warnings.catch_warnings(), job.training():
        corpus.warn_of_long_lines(model)
        history = model.fit(
            *with_slot_examples(model, corpus.training, job.seed),
            validation_data=corpus.validation_data,
            callbacks=hooks,
            batch_tokens=options["batch_tokens"],
            verbose=verbose,
            **limits,
        )
        average = None if job.interrupted else selection.try_average(model)
        check_trained(model, corpus.training, was_new=start is None)
        saved = job.save(model, sampler=sampler)
    job.finish()
    after = {} if job.interrupted else measure(model, compared, options["validate_by"])
    kept_epoch = selection.best.best_epoch or len(history.epoch)
    return TrainResult(
        model, history.history, kept_epoch, job.interrupted, saved, report, average, before, after
    )


def _data_to_compare(
    corpus: Corpus, old: GivenTexts | None, start: Generator | None, options: Mapping[str, Any]
) -> dict[str, Sides]:
    """A pretrained model is slow to generate, so it is scored only if that was asked for."""
    is_asked_for = old is not None or options["validate_by"] is not None
    if start is None or (isinstance(start, PretrainedGenerator) and not is_asked_for):
        return {}
    if corpus.validation_data is None:
        data = {"training": corpus.training}
    else:
        data = {"new": corpus.validation_data}
    if old is not None:
        sides = corpus.read_more(old, "old_data")
        is_large = len(sides[0]) > _MOST_OLD_TEXTS
        sample = hold_out(*sides, groups=sides[0])[1] if is_large else sides
        data["old"] = sample if len(sample[0]) else sides
    return data


def _with_targets(texts: GivenTexts) -> GivenTexts:
    if texts.targets is not None:
        return texts
    if texts.sources is None:
        raise InputError("train needs texts")
    if texts.groups is not None:
        raise SettingError("these are prompts alone, and train needs a `target_column` too")
    return GivenTexts(None, texts.sources)  # One sequence of texts makes a language model.


def _limits(model: Generator, corpus: Corpus, options: Mapping[str, Any]) -> dict[str, Any]:
    if options["minutes"] or options["epochs"]:
        return {"minutes": options["minutes"], "epochs": options["epochs"]}
    steps = _steps_per_epoch(model, corpus, options)
    if isinstance(model, PretrainedGenerator):
        epochs = max(PRETRAINED_EPOCHS, _FEWEST_PRETRAINED_STEPS // steps)
    else:
        epochs = max(TRAIN_EPOCHS, _FEWEST_STEPS // steps)
    return {"minutes": TRAIN_MINUTES, "epochs": epochs}


def _steps_per_epoch(model: Generator, corpus: Corpus, options: Mapping[str, Any]) -> int:
    tokens = model.target_tokenizer.count_tokens(corpus.training[-1]).total()
    return math.ceil(tokens / (options["batch_tokens"] or model.default_batch_tokens))
