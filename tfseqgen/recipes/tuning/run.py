"""The work of `tune`, once its settings have passed their checks."""

import contextlib
import dataclasses
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from tfseqgen import samplers
from tfseqgen.engine.keep_best import weight_sums
from tfseqgen.engine.paths import check_model_path
from tfseqgen.engine.public_names import public_name
from tfseqgen.errors import InputWarning, SettingError
from tfseqgen.generation.generator import Generator
from tfseqgen.networks.training_defaults import GENTLE_EPOCHS
from tfseqgen.objectives.alarms import Alarms
from tfseqgen.objectives.trainer import Trainer
from tfseqgen.pretrained.names import is_pretrained
from tfseqgen.recipes.corpus import Corpus, input_files
from tfseqgen.recipes.generator_settings import TEXT_SETTINGS
from tfseqgen.recipes.given_texts import (
    GivenTexts,
    as_first_released,
    starting_model,
    training_and_validation,
)
from tfseqgen.recipes.job import Job, Saved, resumes_older_run
from tfseqgen.recipes.reward_names import as_list, reward_digest, reward_files, reward_name
from tfseqgen.recipes.starting_point import StartingPoint
from tfseqgen.recipes.tuning.feedback import read_feedback, texts_of
from tfseqgen.recipes.tuning.method import Method
from tfseqgen.recipes.tuning.result import TuneResult
from tfseqgen.recipes.tuning.review import Findings, Review
from tfseqgen.recipes.tuning.reward_curve import RewardTrace
from tfseqgen.recipes.tuning.selection import Selection
from tfseqgen.recipes.tuning.settings import TUNE_MINUTES, TuneSettings
from tfseqgen.results.report import check_report_path
from tfseqgen.results.resampling import FEWEST_ITEMS
from tfseqgen.results.verdict import FEWEST_TO_TEST
from tfseqgen.storage import is_path

# A checkpoint knows these by their files or their contents.
_INPUTS = (*TEXT_SETTINGS, "model", "ratings")
_IGNORED = (*_INPUTS, "judge", "report", "reward_out", "details")
_OF_A_USEFUL_JUDGE = {"discriminator_accuracy": 0.6, "critic_gap": 0.0}


def run_tuning(settings: TuneSettings) -> TuneResult:
    """Read and check every input, then fine-tune, judge the result, and save the better model."""
    return _Tuning(settings).run()


class _Tuning:
    """One run of `tune`. The constructor reads and checks its inputs."""

    def __init__(self, settings: TuneSettings) -> None:
        self._settings = settings
        model = starting_model(settings.model, settings)
        if settings.max_length is not None and settings.max_length > model.max_length:
            raise SettingError(f"`max_length` is past the model's own limit of {model.max_length}")
        if settings.export:
            model.check_exportable()
        texts, validation = training_and_validation(
            settings, keep_columns=bool(settings.given("reward", "judge"))
        )
        ratings = read_feedback(settings, model)
        texts = _sides_for(model, texts if texts.sides else texts_of(ratings, model))
        self._method = method = Method(model, settings, texts, ratings)
        self._files = files = _checked_files(settings, input_files(texts, validation))
        self._sampler = settings.beam and samplers.Beam(settings.beam)
        self._is_older_run = resumes_older_run(_without_objects(settings), files, _IGNORED)
        if self._is_older_run:
            as_first_released(model, settings, settings.model)
            method.gan_loss = "logistic"  # Its checkpoint holds a discriminator for that one.
        self._corpus = Corpus(
            texts, validation, model.learned_sources, as_first_released=self._is_older_run
        )
        self._split = method.split(self._corpus)
        if self._is_gentle():
            lack = f"{self._split.lack_of_test}; the model was trained gently"
            self._split = dataclasses.replace(self._split, lack_of_test=lack)
        self._job = _new_job(model, settings, files)
        if is_path(settings.model):
            method.model = self._job.as_stored(model)
        self._review = Review(method, self._split)  # After the job has set the seed.

    def run(self) -> TuneResult:
        job, model, split = self._job, self._method.model, self._split
        with _noting_warnings() as noted, job.training(), StartingPoint(model) as start:
            job.note(split.description)
            trainer = self._new_trainer()
            starting_sums = weight_sums(model)
            selection, trace = Selection(self._method, split), self._new_trace(trainer)
            history = job.fit(
                trainer,
                split.training,
                first=selection.scorers,
                last=[*filter(None, [trace]), *selection.choosers, *self._alarms(trainer)],
                validation_data=selection.examples,
                batch_tokens=self._settings.batch_tokens,
                time_share=self._method.time_share,
                **self._limits(),
            )
            self._keep_discriminator(trainer, history)
            chosen = None if trainer.has_collapsed else selection.best_epoch
            epoch = chosen or len(history["loss"])
            if weight_sums(model) == starting_sums:  # By the choice of an epoch, or by an alarm.
                epoch = 0
            found = job.unless_interrupted(lambda: self._findings(trainer, trace, epoch))
            if epoch == 0 or (found and found.keeps_start):
                start.restore()
                epoch = 0
            elif not self._settings.dpo:
                model.learned_sources = self._corpus.learned_by(model.learned_sources)
            result = TuneResult(
                model=model,
                original=self._review.original,
                history=history,
                kept_epoch=epoch,
                comparison=found.comparison if found else None,
                is_held_out=split.is_held_out,
                agreement=found.agreement if found else None,
                alarms=trainer.alarms,
                has_collapsed=trainer.has_collapsed,
                interrupted=job.interrupted,
                saved=Saved(),
                curve=found.curve if found else None,
                warnings=noted,
                settings=_as_text(self._settings, self._files),
                details=self._settings.details,
            )
            compared = {x: y for x, y in result.values().items() if x in ("before", "after")}
            saved = job.save(
                model,
                scores={"kept_epoch": epoch, **compared},
                verdict=str(result.verdict) if result.verdict else None,
                sampler=self._sampler,
            )
        result = dataclasses.replace(result, saved=saved, interrupted=job.interrupted)
        if self._settings.report is not None and found is not None:
            result.write_report(self._settings.report)
        job.finish()
        return result

    def _new_trainer(self) -> Trainer:
        """Return a compiled trainer, and say which defaults it has chosen for this run."""
        settings, job = self._settings, self._job
        model, training = self._method.model, self._split.training
        if settings.adversarial:  # Its discriminator copies the model.
            model.adapt(training, verbose=settings.verbose)
        objective = self._method.objective(job, training)
        job.exit_if_interrupted()
        trainer = Trainer(model, [objective], **settings.given("likelihood_weight"))
        trainer.adapt(training, verbose=settings.verbose)
        trainer.compile(**self._gentle_rate() | settings.given("learning_rate", "micro_batches"))
        trainer.resolve_defaults(training)
        given = settings.given()
        if chosen := [f"{name}={x:g}" for name, x in trainer.settings.items() if name not in given]:
            job.note(f"Defaults for this kind of run: {', '.join(chosen)}.")
        return trainer

    def _keep_discriminator(self, trainer: Trainer, history: dict[str, list[float]]) -> None:
        if self._settings.adversarial and (path := self._settings.reward_out):
            discriminator = trainer.objectives[0].discriminator
            self._job.save_reward_model(discriminator, self._job.destination(path))
            for name, least in _OF_A_USEFUL_JUDGE.items():
                if history.get(name) and (last := history[name][-1]) < least:
                    message = f"the kept discriminator is a weak judge: its {name} is {last:.2f}"
                    warnings.warn(f"{message}, under {least:g}", InputWarning, stacklevel=2)

    def _new_trace(self, trainer: Trainer) -> RewardTrace | None:
        is_wanted = self._method.reward is not None and self._settings.report is not None
        return RewardTrace(trainer.objectives[0]) if is_wanted else None

    def _alarms(self, trainer: Trainer) -> list[Alarms]:
        names = self._settings.ignored_alarms
        return [trainer.default_alarms(self._split.training, names)] if names else []

    def _is_gentle(self) -> bool:
        """Return whether the run keeps to few passes, since nothing could show it overfitting."""
        can_overfit = self._method.can_learn_by_heart or self._method.repeats_targets
        is_unchecked = self._split.choosing is None and can_overfit
        return is_unchecked and self._settings.epochs is None and not self._is_older_run

    def _gentle_rate(self) -> dict[str, Any]:
        """Return a lower rate, if too few examples are held out to show a small loss."""
        rate = self._method.model.backbone.training_defaults.gentle_learning_rate
        # The likelihood of preferred replies shows it on far fewer than a metric does.
        fewest = FEWEST_TO_TEST if self._settings.dpo else FEWEST_ITEMS
        is_unsure = len(self._split.choosing or []) < fewest or self._split.lack_of_test
        is_needed = rate and is_unsure and self._method.can_learn_by_heart
        return {"learning_rate": rate} if is_needed else {}

    def _limits(self) -> dict[str, Any]:
        """Return the arguments of `Job.fit` that say how long a run is, beside the user's own."""
        epochs, gentle = self._method.default_epochs(self._corpus), {}
        if self._is_gentle():
            epochs = min(epochs, GENTLE_EPOCHS)
            gentle = {"epochs": epochs}
        return {**gentle, "default_limits": {"minutes": TUNE_MINUTES, "epochs": epochs}}

    def _findings(self, trainer: Trainer, trace: RewardTrace | None, epoch: int) -> Findings:
        is_slow = trainer.model.backbone.training_defaults.most_compared is not None
        slow = " A pretrained model can take minutes." if is_slow else ""
        self._job.note(
            f"Comparing the model with what it was, on {self._review.lines} lines.{slow}"
        )
        return self._review.findings(trainer, trace, is_unchanged=epoch == 0)


def _checked_files(settings: TuneSettings, text_files: Mapping[str, Any]) -> dict[str, Any]:
    """Return the files that the run learns from, once it is sure that no output replaces one."""
    named = settings.given("model", "ratings").items()
    files = {**text_files, **{name: x for name, x in named if is_path(x) and not is_pretrained(x)}}
    rewards = {name: reward_files(x) for name, x in settings.given("reward", "judge").items()}
    settings.check_outputs(files | rewards, report=check_report_path, reward_out=check_model_path)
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
        return reward_name(value) if callable(value) else public_name(str(value))

    shown = files | {name: x for name, x in settings.given().items() if name not in _INPUTS}
    return {name: ", ".join(map(spelled, as_list(value))) for name, value in shown.items()}


def _sides_for(model: Generator, texts: GivenTexts) -> GivenTexts:
    """Return the texts as the sides that this model takes, or refuse them."""
    sources, targets = texts.sources, texts.targets
    if model.is_conditional:
        if sources is None and (targets is None or not model.preprocessor.reads_plain_texts):
            raise SettingError("this model needs `sources`")
        return texts
    if targets is None and sources is not None and not is_path(sources):
        return texts._replace(sources=None, targets=sources)  # As in its own `fit`.
    if sources is not None or targets is None:
        raise SettingError("a language model for plain texts takes `targets` alone")
    return texts


def _without_objects(settings: TuneSettings) -> TuneSettings:
    """Leave out the rewards that are objects, which a checkpoint knows by their digest alone."""
    if not settings.given("reward"):
        return settings
    names = [x for x in as_list(settings.reward) if isinstance(x, str)]
    return dataclasses.replace(settings, reward=names)


def _new_job(model: Generator, settings: TuneSettings, files: Mapping[str, Any]) -> Job:
    job = Job(_without_objects(settings), files, ignored=_IGNORED)
    job.starts_from(model)
    if job.checkpoint:
        rewards = as_list(settings.reward) if settings.given("reward") else []
        job.checkpoint.depends_on_weights("the model to tune", model)
        job.checkpoint.depends_on("the reward's code or settings", reward_digest(rewards))
    return job
