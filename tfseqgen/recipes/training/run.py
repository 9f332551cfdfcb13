"""The work of `train`, once its settings have passed their checks."""

import functools
import warnings
from pathlib import Path
from typing import Any

from tfseqgen import samplers
from tfseqgen.data.holding_out import hold_out
from tfseqgen.data.tables.examples import read_table
from tfseqgen.errors import SettingError
from tfseqgen.generation.for_corpus import for_corpus
from tfseqgen.generation.generator import Generator
from tfseqgen.recipes.corpus import Corpus, Sides, input_files
from tfseqgen.recipes.generator_settings import TEXT_SETTINGS
from tfseqgen.recipes.given_texts import (
    GivenTexts,
    given_validation,
    starting_model,
    training_and_validation,
)
from tfseqgen.recipes.job import Job
from tfseqgen.recipes.training.result import TrainResult, measure
from tfseqgen.recipes.training.selection import Selection
from tfseqgen.recipes.training.settings import NEW_MODEL_SETTINGS, TRAIN_MINUTES, TrainSettings
from tfseqgen.storage import is_path

_MOST_OLD_TEXTS = 20_000


def run_training(settings: TrainSettings) -> TrainResult:
    """Read and check every input, then train, save, and compare with any starting model."""
    start = settings.start_from

    @functools.cache
    def loaded_model() -> Generator | None:
        return None if start is None else starting_model(start, settings, "max_length", "dropout")

    texts, validation = training_and_validation(settings, loaded_model)
    texts = _with_targets(texts)
    old = given_validation(_old_data(settings), loaded_model)
    files = input_files(texts, validation)
    old_files = {"old_data": [side for side in old.sides if is_path(side)]} if old else {}
    if is_path(start) and Path(start).is_file():
        files["start_from"] = start
    settings.check_outputs(files | old_files)
    sampler = settings.beam and samplers.Beam(settings.beam)
    corpus = Corpus(texts, validation)
    selection = Selection(corpus, settings)
    compared = _data_to_compare(corpus, old, loaded_model(), settings)
    job = Job(settings, files, ignored=(*TEXT_SETTINGS, "start_from"))
    job.note(corpus.describe())
    job.note(str(report := corpus.report()))

    before = {}
    if (model := loaded_model()) is None:
        model_settings = settings.given(*NEW_MODEL_SETTINGS, "max_length", "dropout")
        model = job.new_model(for_corpus, *corpus.training, **model_settings)
    else:
        if job.checkpoint:
            job.checkpoint.depends_on_weights("the model to start from", model)
        before = measure(model, compared, settings.validate_by)
        if model.backbone.can_grow:  # Growing would change the shapes of the caller's model.
            model = model.copy()
        model.adapt(model.read_examples(*corpus.training), verbose=settings.verbose)
        if is_path(start):
            model = job.as_stored(model, *corpus.training)
    model.compile(**settings.given("learning_rate", "micro_batches"))
    with warnings.catch_warnings(), job.training():
        corpus.warn_of_long_lines(model)
        history = job.fit(
            model,
            *corpus.training,
            first=selection.scorers,
            last=selection.choosers,
            default_limits=_default_limits(model, corpus, settings),
            validation_data=corpus.validation_data,
            batch_tokens=settings.batch_tokens,
        )
        average = None if job.interrupted else selection.try_average(model)
        saved = job.save(model, sampler=sampler)
    job.finish()
    after = {} if job.interrupted else measure(model, compared, settings.validate_by)
    kept_epoch = selection.best.best_epoch or len(history["loss"])
    return TrainResult(
        model, history, kept_epoch, job.interrupted, saved, report, average, before, after
    )


def _old_data(settings: TrainSettings) -> Any:
    """Return the texts of the starting model's old task, in the form of `validation_data`."""
    if is_path(settings.old_data):
        return read_table(settings.old_data, keep_columns=False, **settings.columns)
    return tuple(settings.given("old_source", "old_target").values()) or settings.old_data


def _data_to_compare(
    corpus: Corpus, old: GivenTexts | None, start: Generator | None, settings: TrainSettings
) -> dict[str, Sides]:
    """Return the texts to score the starting model and the result on, by a name for each."""
    # A backbone that limits its comparisons is slow to generate, so it needs to be asked.
    is_asked_for = old is not None or settings.validate_by is not None
    if start is None or (start.backbone.training_defaults.most_compared and not is_asked_for):
        return {}
    if corpus.validation_data is None:
        data = {"training": corpus.training}
    else:
        data = {"new": corpus.validation_data}
    if old is not None:
        sides = corpus.read_more(old, "old")[0]
        is_large = len(sides[0]) > _MOST_OLD_TEXTS
        sample = hold_out(*sides, groups=sides[0])[1] if is_large else sides
        data["old"] = sample if len(sample[0]) else sides
    return data


def _with_targets(texts: GivenTexts) -> GivenTexts:
    if texts.targets is not None:
        return texts
    if texts.groups is not None:
        raise SettingError("these are prompts alone, and train needs a `target_column` too")
    return GivenTexts(None, texts.sources)  # One sequence of texts makes a language model.


def _default_limits(model: Generator, corpus: Corpus, settings: TrainSettings) -> dict[str, int]:
    """Return the minutes and epochs of a run that was given neither."""
    if settings.given("minutes", "epochs"):  # Spare the count of the tokens.
        return {}
    steps = corpus.steps_per_epoch(model, settings.batch_tokens or model.default_batch_tokens)
    defaults = model.backbone.training_defaults
    epochs = max(defaults.epochs, defaults.fewest_steps // steps)
    return {"minutes": TRAIN_MINUTES, "epochs": epochs}
