"""Training a new model by maximum likelihood: what `tfseqgen train` does."""

import dataclasses
import functools
import math
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

import keras

from tfseqgen import samplers
from tfseqgen.engine.keep_best import KeepBest
from tfseqgen.engine.paths import check_export_path, check_model_path
from tfseqgen.errors import InputError, SettingError
from tfseqgen.generation.for_corpus import for_corpus
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.pretrained_generator import PretrainedGenerator
from tfseqgen.recipes import settings as table
from tfseqgen.recipes.corpus import Corpus, input_files
from tfseqgen.recipes.divergence import check_trained
from tfseqgen.recipes.given_texts import GivenTexts, given_texts, given_validation
from tfseqgen.recipes.job import Job, Saved
from tfseqgen.recipes.outputs import check_outputs
from tfseqgen.recipes.settings import PRETRAINED_EPOCHS, TRAIN_EPOCHS, TRAIN_MINUTES, TrainSettings
from tfseqgen.recipes.starting_model import starting_model
from tfseqgen.recipes.values import is_path

_FEWEST_STEPS = 400
_FEWEST_PRETRAINED_STEPS = 60


@dataclasses.dataclass(frozen=True)
class TrainResult:
    """What `train` returns. `print` gives the command's summary, and `to_dict` its JSON.

    Attributes:
        model: with the weights of the kept epoch.
        history: each log's value in every epoch.
        kept_epoch: the best one on the held-out texts, counted from 1.
        interrupted: whether Ctrl-C ended the training.
        saved: the paths of the `model` and the `export`, where they were written.
    """

    model: Generator
    history: dict[str, list[float]] = dataclasses.field(repr=False)
    kept_epoch: int
    interrupted: bool
    saved: Saved

    @property
    def logs(self) -> dict[str, float]:
        """Those of the kept epoch."""
        return {name: values[self.kept_epoch - 1] for name, values in self.history.items()}

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": self.saved.model,
            "export": self.saved.export,
            "epochs": len(self.history["loss"]),
            "kept_epoch": self.kept_epoch,
            "interrupted": self.interrupted,
            **self.logs,
        }

    def __str__(self) -> str:
        summary = f"Kept epoch {self.kept_epoch} of {len(self.history['loss'])}"
        if "val_loss" in self.logs:
            summary += f": held-out perplexity {self.logs['val_perplexity']:.2f}"
            summary += f", next-token accuracy {self.logs['val_accuracy']:.1%}"
        return f"{summary}. {self.saved.message}".strip()


@table.documents(TrainSettings)
def train(
    sources: Any = None,
    targets: Any = None,
    *,
    validation_data: Any = None,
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
    files = input_files(texts, validation)
    if is_path(start) and Path(start).is_file():
        files["start_from"] = start
    check_outputs(given, files, out=check_model_path, export=check_export_path)
    sampler = options["beam"] and samplers.Beam(options["beam"])
    corpus = Corpus(texts, validation)
    job = Job(given, files, verbose=verbose)

    if (model := loaded_model()) is None:
        model = _new_model(corpus, options)
    else:
        job.depends_on_weights("the model to start from", model)
    model.compile(learning_rate=options["learning_rate"], micro_batches=options["micro_batches"])
    # A translator's outputs go on improving long after its perplexity has turned upwards.
    best = KeepBest("val_accuracy", mode="max") if corpus.has_sources else KeepBest("val_loss")
    hooks = [*job.callbacks, *keras.tree.flatten(callbacks)]
    if corpus.validation_data:
        hooks.append(best)
    with warnings.catch_warnings(), job.training():
        corpus.warn_of_long_lines(model)
        job.note(corpus.describe())
        history = model.fit(
            *corpus.training,
            validation_data=corpus.validation_data,
            callbacks=hooks,
            batch_tokens=options["batch_tokens"],
            verbose=verbose,
            **_limits(model, corpus, options),
        )
        check_trained(model, corpus.training, was_new=start is None)
        saved = job.save(model, sampler=sampler)
    job.finish()
    kept_epoch = best.best_epoch or len(history.epoch)
    return TrainResult(model, history.history, kept_epoch, job.interrupted, saved)


def _with_targets(texts: GivenTexts) -> GivenTexts:
    if texts.targets is not None:
        return texts
    if texts.sources is None:
        raise InputError("train needs texts")
    if texts.groups is not None:
        raise SettingError("these are prompts alone, and train needs a `target_column` too")
    return GivenTexts(None, texts.sources)  # One sequence of texts makes a language model.


def _new_model(corpus: Corpus, options: Mapping[str, Any]) -> Generator:
    # Each setting that `train` adds to the shared ones is an argument of `for_corpus`.
    names = table.table(TrainSettings).keys() - table.table(table.GeneratorSettings).keys()
    names.remove("start_from")
    settings = {name: options[name] for name in names if options[name] is not False}
    return for_corpus(*corpus.training, **settings)


def _limits(model: Generator, corpus: Corpus, options: Mapping[str, Any]) -> dict[str, Any]:
    if options["minutes"] or options["epochs"]:
        return {"minutes": options["minutes"], "epochs": options["epochs"]}
    tokens = model.target_tokenizer.count_tokens(corpus.training[-1]).total()
    steps = math.ceil(tokens / (options["batch_tokens"] or model.default_batch_tokens))
    if isinstance(model, PretrainedGenerator):
        epochs = max(PRETRAINED_EPOCHS, _FEWEST_PRETRAINED_STEPS // steps)
    else:
        epochs = max(TRAIN_EPOCHS, _FEWEST_STEPS // steps)
    return {"minutes": TRAIN_MINUTES, "epochs": epochs}
