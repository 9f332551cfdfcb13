"""The work of `tune`, once its settings have passed their checks."""

import contextlib
import dataclasses
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import keras

from tfseqgen import samplers
from tfseqgen.engine.paths import check_export_path, check_model_path
from tfseqgen.errors import InputWarning, SettingError
from tfseqgen.generation.generator import Generator
from tfseqgen.objectives.trainer import Trainer
from tfseqgen.pretrained.names import is_pretrained
from tfseqgen.recipes.corpus import Corpus, input_files
from tfseqgen.recipes.given_texts import GivenTexts, training_and_validation
from tfseqgen.recipes.job import Job
from tfseqgen.recipes.outputs import check_outputs
from tfseqgen.recipes.reward_names import as_list, reward_digest, reward_files, reward_name
from tfseqgen.recipes.starting_model import starting_model
from tfseqgen.recipes.tuning.methods import Method, choose_method
from tfseqgen.recipes.tuning.result import TuneResult, closing_warnings
from tfseqgen.recipes.tuning.review import Review
from tfseqgen.recipes.tuning.settings import TUNE_MINUTES, TuneSettings
from tfseqgen.results.report import check_report_path
from tfseqgen.storage import is_path


def run_tuning(settings: TuneSettings) -> TuneResult:
    """Read and check every input, then fine-tune, save, and compare with the starting model."""
    model = starting_model(settings.model, settings)
    if settings.max_length is not None and settings.max_length > model.max_length:
        raise SettingError(f"`max_length` is past the model's own limit of {model.max_length}")
    texts, validation = training_and_validation(
        settings, lambda: model, keep_columns=bool(settings.given("reward", "judge"))
    )
    texts = _sides_for(model, texts)
    method = choose_method(model, settings, texts)
    files = _checked_files(settings, input_files(texts, validation))
    sampler = settings.beam and samplers.Beam(settings.beam)
    corpus = Corpus(texts, validation)
    job = _new_job(model, settings, files)
    if is_path(settings.model):
        model = method.model = job.as_stored(model)
    review = Review(method, corpus)  # After the job has set the seed.

    with _noting_warnings() as noted, job.training():
        corpus.warn_of_long_lines(model)
        job.note(corpus.describe())
        data = method.training_data(corpus)
        trainer = _new_trainer(method, data, job)
        default_limits = {"minutes": TUNE_MINUTES, "epochs": method.default_epochs(corpus)}
        history = trainer.fit(
            data,
            validation_data=review.validation_data(),
            callbacks=[
                *job.callbacks,
                *keras.tree.flatten(settings.callbacks),
                *review.callbacks(trainer),
            ],
            verbose=settings.verbose,
            **settings.given("batch_tokens"),
            **(settings.given("minutes", "epochs") or default_limits),
        )
        saved = job.save(model, sampler=sampler)
        result = review.result(trainer, history.history, job, saved)
    values = result.values()
    max_length = settings.max_length or model.max_length
    closing = [*closing_warnings(values["before"], values["after"], max_length)]
    shown = _as_text(files | _run_settings(settings))
    result = dataclasses.replace(result, warnings=noted + closing, settings=shown)
    if settings.report is not None:
        result.write_report(settings.report)
    for message in closing:
        warnings.warn(message, InputWarning, stacklevel=2)
    job.finish()
    return result


def _new_trainer(method: Method, data: Any, job: Job) -> Trainer:
    """Return a compiled trainer, and say which defaults it has chosen for this run."""
    settings, objective = method.settings, method.objective(job)
    job.exit_if_interrupted()
    trainer = Trainer(method.model, [objective], **settings.given("likelihood_weight"))
    trainer.compile(**settings.given("learning_rate", "micro_batches"))
    trainer.resolve_defaults(data)
    given = settings.given()
    if chosen := [f"{name}={x:g}" for name, x in trainer.settings.items() if name not in given]:
        job.note(f"Defaults for this kind of run: {', '.join(chosen)}.")
    return trainer


def _run_settings(settings: TuneSettings) -> dict[str, Any]:
    """Return the given settings, less the model, which is known by its file or its weights."""
    return {name: x for name, x in settings.given_for_job().items() if name != "model"}


def _checked_files(settings: TuneSettings, text_files: Mapping[str, Any]) -> dict[str, Any]:
    """Return the files that the run learns from, once it is sure that no output replaces one."""
    named = settings.given("model", "ratings").items()
    files = {**text_files, **{name: x for name, x in named if is_path(x) and not is_pretrained(x)}}
    rewards = {name: reward_files(x) for name, x in settings.given("reward", "judge").items()}
    check_outputs(
        settings.given(),
        files | rewards,
        out=check_model_path,
        export=check_export_path,
        report=check_report_path,
    )
    return files


@contextlib.contextmanager
def _noting_warnings() -> Iterator[list[str]]:
    """Collect our warnings for the report. They are shown as usual too."""
    noted, show = [], warnings.showwarning

    def note_and_show(message: Any, *details: Any, **options: Any) -> None:
        if isinstance(message, InputWarning):
            noted.append(str(message))
        show(message, *details, **options)

    with warnings.catch_warnings():
        warnings.showwarning = note_and_show
        yield noted


def _as_text(settings: Mapping[str, Any]) -> dict[str, str]:
    def spelled(value: Any) -> str:
        return reward_name(value) if callable(value) else str(value)

    return {
        name: ", ".join(map(spelled, as_list(value)))
        for name, value in settings.items()
        if name != "ratings" or is_path(value)
    }


def _sides_for(model: Generator, texts: GivenTexts) -> GivenTexts:
    """Return the texts as the sides that this model takes, or refuse them."""
    sources, targets = texts.sources, texts.targets
    if model.is_conditional:
        if sources is None and (targets is None or not model.continues_texts):
            raise SettingError("this model needs `sources`")
        return texts
    if targets is None and sources is not None and not is_path(sources):
        return texts._replace(sources=None, targets=sources)  # As in its own `fit`.
    if sources is not None or targets is None:
        raise SettingError("a language model for plain texts takes `targets` alone")
    return texts


def _new_job(model: Generator, settings: TuneSettings, files: Mapping[str, Any]) -> Job:
    # Ratings are known by their file or as data, and a reward that is an object by its digest.
    given = {name: x for name, x in _run_settings(settings).items() if name != "ratings"}
    rewards = as_list(given.get("reward", []))
    if "reward" in given:
        given["reward"] = [spec for spec in rewards if isinstance(spec, str)]
    job = Job(given, files, ("judge", "report"), verbose=settings.verbose)
    if job.keeps_checkpoints:
        job.depends_on_weights("the model to tune", model)
        job.depends_on("the reward's code or settings", reward_digest(rewards))
    return job
