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
from tfseqgen.objectives import MaximumLikelihood, Objective
from tfseqgen.objectives.trainer import Trainer
from tfseqgen.pretrained.names import is_pretrained
from tfseqgen.recipes.corpus import Corpus, input_files
from tfseqgen.recipes.given_texts import GivenTexts, training_and_validation
from tfseqgen.recipes.job import Job
from tfseqgen.recipes.outputs import check_outputs
from tfseqgen.recipes.reward_names import as_list, reward_digest, reward_files, reward_name
from tfseqgen.recipes.starting_model import starting_model
from tfseqgen.recipes.tuning.methods import Method, choose_method
from tfseqgen.recipes.tuning.result import TuneResult, doubts
from tfseqgen.recipes.tuning.review import Review
from tfseqgen.recipes.tuning.settings import TUNE_MINUTES, TuneSettings
from tfseqgen.results.report import check_report_path
from tfseqgen.storage import is_path


def run_tuning(settings: TuneSettings) -> TuneResult:
    """Read and check every input, then fine-tune, save, and compare with the starting model."""
    given = settings.given_for_job()
    model, verbose = given.pop("model"), settings.verbose
    max_length = settings.max_length  # Of the samples: the model keeps its own limit.
    generator = starting_model(model, settings)
    if max_length is not None and max_length > generator.max_length:
        raise SettingError(f"`max_length` is past the model's own limit of {generator.max_length}")
    texts, validation = training_and_validation(
        settings, lambda: generator, keep_columns=bool(settings.given("reward", "judge"))
    )
    texts = _sides_for(generator, texts)
    method = choose_method(generator, given, texts)
    options = method.options
    if not method.has_targets:
        method.check_without_targets()
    files = input_files(texts, validation)
    if is_path(model) and not is_pretrained(model):
        files["model"] = model
    if is_path(options["ratings"]):
        files["ratings"] = options["ratings"]
    of_rewards = {name: reward_files(given.get(name, [])) for name in ("reward", "judge")}
    check_outputs(
        given,
        files | of_rewards,
        out=check_model_path,
        export=check_export_path,
        report=check_report_path,
    )
    sampler = options["beam"] and samplers.Beam(options["beam"])
    corpus = Corpus(texts, validation)
    job = _new_job(generator, given, files, verbose)
    if is_path(model):
        generator = method.model = job.as_stored(generator)
    review = Review(generator, method, corpus, options)  # After the job has set the seed.

    with _noting_warnings() as noted, job.training():
        corpus.warn_of_long_lines(generator)
        job.note(corpus.describe())
        if applied := method.applied_defaults():
            listed = ", ".join(f"{name}={value:g}" for name, value in applied.items())
            job.note(f"Defaults for this kind of run: {listed}.")
        objectives = _objectives(method, job, options["likelihood_weight"])
        job.exit_if_interrupted()
        trainer = Trainer(generator, objectives, likelihood_weight=0)
        trainer.compile(learning_rate=options["learning_rate"], **settings.given("micro_batches"))
        history = trainer.fit(
            method.training_data(corpus),
            validation_data=review.validation_data(),
            callbacks=[
                *job.callbacks,
                *keras.tree.flatten(settings.callbacks),
                *review.callbacks(trainer),
            ],
            batch_tokens=options["batch_tokens"],
            verbose=verbose,
            **_limits(method, corpus, options),
        )
        saved = job.save(generator, sampler=sampler)
        result = review.result(trainer, history.history, job, saved)
    values = result.values()
    doubted = [*doubts(values["before"], values["after"], max_length or generator.max_length)]
    result = dataclasses.replace(result, warnings=noted + doubted, settings=_as_text(files | given))
    if options["report"] is not None:
        result.write_report(options["report"])
    for message in doubted:
        warnings.warn(message, InputWarning, stacklevel=2)
    job.finish()
    return result


@contextlib.contextmanager
def _noting_warnings() -> Iterator[list[str]]:
    """Ours, for the report. They are shown as usual too."""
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


def _new_job(
    model: Generator, given: Mapping[str, Any], files: Mapping[str, Any], verbose: int | str
) -> Job:
    # Ratings are known by their file or as data, and a reward that is an object by its digest.
    plain = {name: value for name, value in given.items() if name not in ("reward", "ratings")}
    if "reward" in given:
        plain["reward"] = [spec for spec in as_list(given["reward"]) if isinstance(spec, str)]
    job = Job(plain, files, ("judge", "report"), verbose=verbose)
    if job.keeps_checkpoints:
        job.depends_on_weights("the model to tune", model)
        job.depends_on("the reward's code or settings", reward_digest(given.get("reward", [])))
    return job


def _objectives(method: Method, job: Job, likelihood_weight: float | None) -> list[Objective]:
    objectives = [method.objective(job)]
    if likelihood_weight:
        objectives.append(MaximumLikelihood(weight=likelihood_weight))
    return objectives


def _limits(method: Method, corpus: Corpus, options: Mapping[str, Any]) -> dict[str, Any]:
    if options["minutes"] or options["epochs"]:
        return {"minutes": options["minutes"], "epochs": options["epochs"]}
    return {"minutes": TUNE_MINUTES, "epochs": method.default_epochs(corpus)}
