"""The work of `tune`, once its settings have passed their checks."""

import contextlib
import dataclasses
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from tfseqgen import samplers
from tfseqgen.errors import InputWarning, SettingError
from tfseqgen.generation.generator import Generator
from tfseqgen.objectives.trainer import Trainer
from tfseqgen.pretrained.names import is_pretrained
from tfseqgen.recipes.corpus import Corpus, input_files
from tfseqgen.recipes.generator_settings import TEXT_SETTINGS
from tfseqgen.recipes.given_texts import GivenTexts, starting_model, training_and_validation
from tfseqgen.recipes.job import Job
from tfseqgen.recipes.reward_names import as_list, reward_digest, reward_files, reward_name
from tfseqgen.recipes.tuning.method import Method
from tfseqgen.recipes.tuning.result import TuneResult, closing_warnings
from tfseqgen.recipes.tuning.review import Review
from tfseqgen.recipes.tuning.settings import TUNE_MINUTES, TuneSettings
from tfseqgen.results.report import check_report_path
from tfseqgen.storage import is_path

# A checkpoint knows these by their files or their contents.
_INPUTS = (*TEXT_SETTINGS, "model", "ratings")


def run_tuning(settings: TuneSettings) -> TuneResult:
    """Read and check every input, then fine-tune, save, and compare with the starting model."""
    model = starting_model(settings.model, settings)
    if settings.max_length is not None and settings.max_length > model.max_length:
        raise SettingError(f"`max_length` is past the model's own limit of {model.max_length}")
    texts, validation = training_and_validation(
        settings, lambda: model, keep_columns=bool(settings.given("reward", "judge"))
    )
    texts = _sides_for(model, texts)
    method = Method(model, settings, texts)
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
        history = job.fit(
            trainer,
            data,
            last=review.callbacks(trainer),
            default_limits={"minutes": TUNE_MINUTES, "epochs": method.default_epochs(corpus)},
            validation_data=review.validation_data(),
            batch_tokens=settings.batch_tokens,
        )
        saved = job.save(model, sampler=sampler)
        result = review.result(trainer, history, job, saved)
    values = result.values()
    max_length = settings.max_length or model.max_length
    closing = [*closing_warnings(values["before"], values["after"], max_length)]
    shown = _as_text(settings, files)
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


def _checked_files(settings: TuneSettings, text_files: Mapping[str, Any]) -> dict[str, Any]:
    """Return the files that the run learns from, once it is sure that no output replaces one."""
    named = settings.given("model", "ratings").items()
    files = {**text_files, **{name: x for name, x in named if is_path(x) and not is_pretrained(x)}}
    rewards = {name: reward_files(x) for name, x in settings.given("reward", "judge").items()}
    settings.check_outputs(files | rewards, report=check_report_path)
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


def _as_text(settings: TuneSettings, files: dict[str, Any]) -> dict[str, str]:
    """Return the run's files and settings for its report, less any data in memory."""

    def spelled(value: Any) -> str:
        return reward_name(value) if callable(value) else str(value)

    shown = files | {name: x for name, x in settings.given().items() if name not in _INPUTS}
    return {name: ", ".join(map(spelled, as_list(value))) for name, value in shown.items()}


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
    rewards = []
    if settings.given("reward"):  # One that is an object is known by its digest alone.
        rewards = as_list(settings.reward)
        settings = dataclasses.replace(settings, reward=[x for x in rewards if isinstance(x, str)])
    job = Job(settings, files, ignored=(*_INPUTS, "judge", "report"))
    if job.checkpoint:
        job.checkpoint.depends_on_weights("the model to tune", model)
        job.checkpoint.depends_on("the reward's code or settings", reward_digest(rewards))
    return job
