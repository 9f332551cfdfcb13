"""The work of `train`, once its settings have passed their checks."""

import contextlib
import json
from pathlib import Path
from typing import Any

from tfseqgen import samplers
from tfseqgen.data.examples import Examples
from tfseqgen.data.learned_sources import LearnedSources
from tfseqgen.data.tables.examples import read_table
from tfseqgen.errors import SettingError
from tfseqgen.generation.for_corpus import for_corpus
from tfseqgen.generation.generator import Generator
from tfseqgen.networks.training_defaults import GENTLE_EPOCHS, NEW_TASK_EPOCHS
from tfseqgen.pretrained.trimming import check_trimmable
from tfseqgen.recipes.corpus import Corpus, arguments_of_fit, input_files, sides_of
from tfseqgen.recipes.generator_settings import TEXT_SETTINGS
from tfseqgen.recipes.given_texts import (
    GivenTexts,
    as_first_released,
    given_validation,
    starting_model,
    training_and_validation,
)
from tfseqgen.recipes.job import Job, resumes_older_run
from tfseqgen.recipes.reward_names import reward_digest, reward_files
from tfseqgen.recipes.starting_point import StartingPoint
from tfseqgen.recipes.training.result import Scores, TrainResult
from tfseqgen.recipes.training.review import (
    Comparison,
    Estimates,
    Judgement,
    judge_new_model,
    loss_of,
)
from tfseqgen.recipes.training.selection import Selection, generated_metric
from tfseqgen.recipes.training.settings import NEW_MODEL_SETTINGS, TRAIN_MINUTES, TrainSettings
from tfseqgen.scoring.metric_names import METRICS
from tfseqgen.scoring.models import at_most_sources
from tfseqgen.storage import is_path

_KNOWN_TASK_LOSS = 2.0  # In nats per token.
_KNOWN_TASK_SHARE = 0.2  # Of the usual learning rate.
_MOST_PROBED = 100  # Sources.


def run_training(settings: TrainSettings) -> TrainResult:
    """Read and check every input, then train, judge the result, and save the better model."""
    return _Training(settings).run()


class _Training:
    """One run of `train`. The constructor reads and checks its inputs."""

    def __init__(self, settings: TrainSettings) -> None:
        self._settings = settings
        name, metric = settings.start_from, generated_metric(settings)
        is_own_metric = metric is not None and metric.function is not None
        texts, validation = training_and_validation(settings, keep_columns=is_own_metric)
        texts = _with_targets(texts)
        old = given_validation(_old_data(settings))
        files = input_files(texts, validation)
        if is_path(name) and Path(name).is_file():
            files["start_from"] = name
        only_read = {"old_data": [side for side in old.sides if is_path(side)]} if old else {}
        settings.check_outputs(files | only_read | {"metric": reward_files(settings.validate_by)})
        self._sampler = settings.beam and samplers.Beam(settings.beam)

        self._start = None
        if name is not None:
            self._start = starting_model(name, settings, "max_length", "dropout")
            if settings.trim_vocabulary:
                check_trimmable(self._start.source_tokenizer)
        ignored = (
            *TEXT_SETTINGS,
            "start_from",
            "schema",
            *(["validate_by"] if is_own_metric else []),
        )
        self._is_older_run = resumes_older_run(settings, files, ignored)
        if self._is_older_run and self._start:
            as_first_released(self._start, settings, name)
        learned = self._start.learned_sources if self._start else LearnedSources()
        corpus = Corpus(texts, validation, learned, as_first_released=self._is_older_run)
        self._corpus = corpus
        self._schema = self._checked_schema()
        is_json = corpus.has_sources and corpus.has_json_targets and not self._is_older_run
        if is_json and settings.validate_by is None and corpus.choosing is not None:
            metric = METRICS["json_f1"]
        self._selection = Selection(corpus, settings, metric)
        self._comparison = None
        if self._start is not None:
            old_examples = corpus.read_more(old, "old") if old else None
            self._comparison = Comparison(
                corpus,
                self._selection,
                self._start,
                old_examples,
                changes_tokens=settings.trim_vocabulary,
            )
        self._job = job = Job(settings, files, ignored=ignored)
        if job.checkpoint and self._schema is not None:
            job.checkpoint.depends_on("the schema", json.dumps(self._schema))
        if job.checkpoint and is_own_metric:
            code = reward_digest(settings.validate_by)
            job.checkpoint.depends_on("the metric", f"{self._selection.name} {code}")

    def run(self) -> TrainResult:
        job, corpus, selection = self._job, self._corpus, self._selection
        job.note(corpus.describe())
        job.note(str(report := corpus.report()))
        with job.training(), contextlib.ExitStack() as stack:
            in_place = None
            if self._start is not None and not self._start.backbone.can_grow:  # Too large to copy.
                in_place = stack.enter_context(StartingPoint(self._start))
            model = self._new_model() if self._start is None else self._adapted(self._start)
            if self._schema is not None:
                model.schema = self._schema
            if self._settings.export:
                model.check_exportable()
            gentle = self._gentle_settings(model)
            rate = {name: x for name, x in gentle.items() if name == "learning_rate"}
            model.compile(**rate | self._settings.given("learning_rate", "micro_batches"))
            history = job.fit(
                model,
                *self._arguments(corpus.examples(), model),
                first=selection.scorers,
                last=selection.choosers,
                validation_data=corpus.choosing and self._arguments(corpus.choosing, model),
                batch_tokens=self._settings.batch_tokens,
                **self._limits(model, gentle.get("epochs")),
            )
            average = None if job.interrupted else selection.try_average(model)
            epoch, logs = self._best_epoch(history, average)
            judgement = job.unless_interrupted(lambda: self._judge(model, epoch, history))
            if self._start is not None and (epoch == 0 or (judgement and judgement.keeps_start)):
                if in_place:
                    in_place.restore()
                epoch, logs = 0, selection.best.start_logs
                average = average and average | {"kept": False}
                # A caller's model is copied, as it is when it learns.
                is_callers = self._start is self._settings.start_from and not in_place
                model = self._start.copy() if is_callers else self._start
                self._give_schema_to_start(model)
            else:
                model.learned_sources = corpus.learned_by(model.learned_sources)
            verdict = judgement.verdict if judgement else None
            before = _values(self._comparison.before) if self._comparison else {}
            after = _values(judgement.after) if judgement else {}
            compared = {"before": before, "after": after} if after else {}
            saved = job.save(
                model,
                in_force={"validate_by": selection.name} if corpus.choosing else {},
                scores={"kept_epoch": epoch, **logs, **compared},
                verdict=str(verdict) if verdict else None,
                sampler=self._sampler,
            )
        job.finish()
        return TrainResult(
            model=model,
            verdict=verdict,
            history=history,
            kept_epoch=epoch,
            logs=logs,
            interrupted=job.interrupted,
            saved=saved,
            corpus=report,
            average=average,
            before=before,
            after=after,
            metric=selection.metric,
        )

    def _checked_schema(self) -> dict[str, Any] | None:
        """Return the schema that the model is to keep: the one given, or else the start's own."""
        given = self._settings.schema
        if (given is False or self._settings.no_schema) and self._start is not None:
            self._start.schema = None
        schema = self._start.schema if given is None and self._start else given
        if schema is None or schema is False:
            return None
        # Here, since their imports take a while.
        from tfseqgen.constraints.schemas import read_schema
        from tfseqgen.recipes.training.schema_check import check_targets

        schema = read_schema(schema)
        check_targets(schema, self._corpus.all_targets(), self._corpus.place)
        return schema

    def _give_schema_to_start(self, model: Generator) -> None:
        if self._schema is not None:
            model.adapt(model.read_examples(*self._arguments(self._corpus.examples(), model)))
            model.schema = self._schema

    def _arguments(self, examples: Examples, model: Generator) -> tuple[Any, ...]:
        """The first releases learned a conversation turn by turn."""
        return sides_of(examples) if self._is_older_run else arguments_of_fit(examples, model)

    def _new_model(self) -> Generator:
        settings = self._settings.given(*NEW_MODEL_SETTINGS, "max_length", "dropout")
        return self._job.new_model(for_corpus, *self._corpus.training, **settings)

    def _adapted(self, start: Generator) -> Generator:
        """Score the starting model, and return the one to train, made ready for the corpus."""
        job, training = self._job, self._corpus.training
        assert self._comparison is not None
        job.starts_from(start)
        if job.checkpoint:
            job.checkpoint.depends_on_weights("the model to start from", start)
        self._comparison.score_start(start)
        model = start.copy() if start.backbone.can_grow else start
        examples = model.read_examples(*self._arguments(self._corpus.examples(), model))
        model.adapt(examples, verbose=self._settings.verbose)
        if self._settings.trim_vocabulary:
            model.trim_vocabulary(examples, verbose=self._settings.verbose)
        if is_path(self._settings.start_from):
            model = job.as_stored(model, *training)
        self._comparison.score_adapted_start(model)
        return model

    def _is_gentle(self) -> bool:
        """Return whether the run keeps to few passes, since nothing could show it overfitting."""
        is_unchecked = self._start is not None and self._corpus.choosing is None
        return is_unchecked and self._settings.epochs is None and not self._is_older_run

    def _gentle_settings(self, model: Generator) -> dict[str, Any]:
        """Return the `epochs` and any `learning_rate` of a gentle run.

        A few examples of a task that the model knows can teach it little but themselves. Those of
        a new task need more passes, and there is little to lose on it.
        """
        if not self._is_gentle():
            return {}
        probes = at_most_sources(self._corpus.examples(), _MOST_PROBED)
        if loss_of(model, probes).value > _KNOWN_TASK_LOSS:
            return {"epochs": NEW_TASK_EPOCHS}
        rate = _KNOWN_TASK_SHARE * model.backbone.likelihood_rate()
        return {"epochs": GENTLE_EPOCHS, "learning_rate": rate}

    def _limits(self, model: Generator, gentle_epochs: int | None) -> dict[str, Any]:
        """Return the arguments of `Job.fit` that say how long a run is, beside the user's own."""
        defaults = model.backbone.training_defaults
        gentle = {"epochs": gentle_epochs} if gentle_epochs else {}
        if self._settings.given("minutes", "epochs"):  # Spare the count of the tokens.
            return gentle
        batch_tokens = self._settings.batch_tokens or model.default_batch_tokens
        steps = self._corpus.steps_per_epoch(model, batch_tokens)
        epochs = defaults.usual_epochs(steps)
        epochs = min(epochs, gentle.get("epochs", epochs))
        return {"default_limits": {"minutes": TRAIN_MINUTES, "epochs": epochs}}

    def _best_epoch(
        self, history: dict[str, list[float]], average: dict[str, Any] | None
    ) -> tuple[int, dict[str, float]]:
        """Return the epoch that the held-out lines chose, and the logs of the model's weights."""
        best, is_averaged = self._selection.best, average is not None and average["kept"]
        if best.best_epoch == 0 and not is_averaged:
            return 0, best.start_logs
        epoch = best.best_epoch or len(history["loss"])
        logs = {name: values[epoch - 1] for name, values in history.items()}
        return epoch, logs | average["logs"] if average and is_averaged else logs

    def _judge(self, model: Generator, epoch: int, history: dict[str, list[float]]) -> Judgement:
        if self._comparison is None:
            return judge_new_model(model, self._corpus)
        if epoch == 0:
            return self._comparison.of_unchanged()
        judgement = self._comparison.judge(model)
        if not self._is_gentle():
            return judgement
        clause = f"; the model was trained gently, for {len(history['loss'])} epochs"
        return Judgement(judgement.verdict.with_clause(clause), judgement.after)


def _values(estimates: Estimates) -> Scores:
    return {
        data: {name: x.value for name, x in scores.items()} for data, scores in estimates.items()
    }


def _old_data(settings: TrainSettings) -> Any:
    """Return the texts of the starting model's old task, in the form of `validation_data`."""
    if is_path(settings.old_data):
        return read_table(settings.old_data, keep_columns=False, **settings.columns)
    return tuple(settings.given("old_source", "old_target").values()) or settings.old_data


def _with_targets(texts: GivenTexts) -> GivenTexts:
    if texts.targets is not None:
        return texts
    if texts.groups is not None:
        raise SettingError(
            "these are prompts alone, and train needs a `target_column` too; "
            "preference pairs go to tune --ratings"
        )
    return GivenTexts(None, texts.sources)  # One sequence of texts makes a language model.
