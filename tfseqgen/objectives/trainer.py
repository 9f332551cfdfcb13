"""`Trainer`, which runs any list of objectives on a generator."""

import collections
import math
import random
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import keras
import tensorflow as tf

from tfseqgen.data.batching import BatchSource, Columns, Strings
from tfseqgen.data.conversations import Conversations
from tfseqgen.data.examples import Examples, Pairs, Preferences, Prompts, TwoCorpora
from tfseqgen.data.ratings import holds_ratings
from tfseqgen.data.texts import holds_chats, spread
from tfseqgen.engine import keras_hooks
from tfseqgen.engine.checkpoints.fingerprints import settings_of
from tfseqgen.engine.feed import Shards
from tfseqgen.engine.text_model import BatchLoss, Callbacks, FitOptions, TextModel, add_counter
from tfseqgen.errors import InputError, StopTraining, require_count, require_positive
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.paragraphs import as_generate_reads
from tfseqgen.objectives import two_corpora
from tfseqgen.objectives.alarms import Alarms
from tfseqgen.objectives.batch_preparer import BatchPreparer
from tfseqgen.objectives.collapse import symptoms_of
from tfseqgen.objectives.direct_preference import with_shared_pass
from tfseqgen.objectives.divergence import DivergenceCheck
from tfseqgen.objectives.maximum_likelihood import MaximumLikelihood, has_outputs_to_keep
from tfseqgen.objectives.objective import Objective, WarmUpLimits, check_config, checked_loss
from tfseqgen.objectives.options import TRAINER_BATCH_TOKENS
from tfseqgen.objectives.rollout_objective import RolloutObjective
from tfseqgen.storage import PathLike

_OBJECTIVE_SETTINGS = ("kl_weight", "kl_target", "temperature", "warm_up")
_MOST_TARGETS_READ = 500
_TAUGHT_SHARE = 0.6  # If so many of the targets have a symptom, it is what the data teaches.


@keras.saving.register_keras_serializable(package="tfseqgen")
class Trainer(TextModel):
    """Improves a model in place, by the weighted sum of its objectives' losses.

    >>> from tfseqgen import models, objectives, rewards, text
    >>> model = models.LanguageModel(text.WordTokenizer(["ha"]), width=16, depth=1, max_length=8)
    >>> trainer = Trainer(model, [objectives.Reinforce(rewards.Length(3))])
    >>> trainer.compile()
    >>> sorted(trainer.fit(["ha"] * 8, verbose=0).history)
    ['entropy', 'kl', 'length', 'loss', 'reward']

    Args:
        model: the generator to improve.
        objectives: one or more. If two log the same name, the second's gets `_2`.
        likelihood_weight: the weight of a `MaximumLikelihood` that is added to the objectives, or
            0 for none. By default it is what they ask for, unless the list holds one already. On
            prompts alone, the starting model's greedy outputs stand in for the targets.
        seed: for the samples. By default it follows `keras.utils.set_random_seed`.

    Attributes:
        reference: a frozen copy of the model as the trainer found it, if an objective needs one.
    """

    format_version = 2
    default_batch_tokens = TRAINER_BATCH_TOKENS

    def __init__(
        self,
        model: Generator,
        objectives: Sequence[Objective],
        *,
        likelihood_weight: float | None = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if not isinstance(model, Generator):
            raise InputError(f"a Trainer needs a generator, such as a Seq2Seq, not {model!r}")
        if model.distribute_strategy is not self.distribute_strategy:
            raise InputError("make the model and the Trainer in the scope of the same strategy")
        _check_objectives(objectives, model)
        if likelihood_weight is not None:
            require_positive("likelihood_weight", likelihood_weight, or_zero=True)
        if any(isinstance(objective, MaximumLikelihood) for objective in objectives):
            if likelihood_weight:
                raise InputError("pass a likelihood_weight or a MaximumLikelihood, not both")
            likelihood_weight = 0.0
        reference = None
        for objective in objectives:
            if objective.needs_reference:
                reference = reference or model.frozen_copy()
                objective.reference = reference
            objective.attach(model)
            objective.adapt_to_model(model)
            objective.is_attached = True
        self.mixes_lengths = any(objective.needs_mixed_lengths for objective in objectives)
        # In this order, Keras stores the reference under the first objective that holds it.
        self.model = model
        self.objectives = list(objectives)
        self.reference = reference
        if seed is None:
            seed = random.getrandbits(31)
        self.seed = require_count("seed", seed, minimum=0)
        self.steps = add_counter(self, "steps")
        self.likelihood_weight = likelihood_weight
        self._backbone_id = id(model.backbone)
        self._has_seen_examples = False
        self._alarms: list[Alarms] = []
        self._complete_objectives()
        # Samples are what costs, so by tokens of input, short prompts would leave few steps.
        samples_per_step = model.backbone.training_defaults.samples_per_step
        sample_counts = [objective.num_samples for objective in self._rollout_objectives()]
        if samples_per_step and sample_counts:
            self.default_batch_size = math.ceil(samples_per_step / max(sample_counts))
        self.built = True

    @property
    def settings(self) -> dict[str, float]:
        """The values in force of the settings whose defaults follow the model, reward and data.

        They are `learning_rate`, `likelihood_weight`, and the `kl_weight`, `kl_target`,
        `temperature` and `warm_up` of the first objective that has each. `compile` and
        `resolve_defaults` complete them.
        """
        settings = {}
        if self.compiled:  # Without the noise of float32.
            settings["learning_rate"] = float(f"{self.optimizer.learning_rate.numpy():.6g}")
        if self.likelihood_weight is not None:
            settings["likelihood_weight"] = sum(
                x.weight for x in self.objectives if isinstance(x, MaximumLikelihood)
            )
        for objective in self._rollout_objectives():
            for name in _OBJECTIVE_SETTINGS:
                if (value := getattr(objective, name, None)) is not None:
                    settings.setdefault(name, value)
        return settings

    @property
    def alarms(self) -> dict[str, str]:
        """The messages of the alarms that the last `fit` raised, by the alarms' names."""
        return {name: text for alarms in self._alarms for name, text in alarms.raised.items()}

    @property
    def has_collapsed(self) -> bool:
        """Whether an alarm ended the last `fit`, and gave the model earlier weights."""
        return any(alarms.went_back_to is not None for alarms in self._alarms)

    @property
    def is_held_by_kl(self) -> bool:
        """Whether a KL penalty is all that holds the model to good text, since no targets do."""
        has_targets = (
            isinstance(x, MaximumLikelihood) or getattr(x, "has_metric", False)
            for x in self.objectives
        )
        return bool(self.settings.get("kl_weight")) and not any(has_targets)

    @property
    def metrics(self) -> list[keras.metrics.Metric]:
        loss = [keras_hooks.loss_tracker(self)] if self.compiled else []
        return loss + self._objective_metrics()

    @property
    def weights_to_train(self) -> list[keras.Variable]:
        own = [weight for objective in self.objectives for weight in objective.weights_to_train]
        return self.model.trainable_weights + own

    def fit(
        self, x: Any = None, y: Any = None, **settings: Unpack[FitOptions]
    ) -> keras.callbacks.History:
        """Train as a model's `fit` does, with `Alarms` unless the callbacks hold one.

        It also takes one list of `ratings.Choice`, whose prompts are then the sources and whose
        chosen replies are the targets. Or it takes two corpora with no pairs, as
        `{domain: texts}`: an epoch is then a pass over the larger.

        A run that collapses ends with its last healthy weights. One that diverges raises
        `InputError`, and leaves the model as it was before the call.
        """
        examples = self.read_examples(x, y)
        share = max(objective.warm_up_share(examples) for objective in self.objectives)
        if (minutes := settings.get("minutes")) is not None:
            settings["minutes"] = require_positive("minutes", minutes) * (1 - share)
        verbose = settings.get("verbose", "auto")
        self._warm_up_limits = WarmUpLimits(minutes and minutes * share, self.seed, verbose)
        history = super().fit(examples, **settings)
        for objective in self.objectives:
            objective.after_fit()
        return history

    def adapt(self, examples: Examples, *, verbose: int | str = "auto") -> None:
        """Give the model room for the examples, and the tokens of any that it is to learn to write.

        `fit` calls this. With an objective that is tied to the vocabulary, as a discriminator is,
        it does nothing: call the model's own `adapt` before making that objective.
        """
        self._require_same_backbone()
        for model in filter(None, [self.model, self.reference]):
            model.note_conversations(examples)
        if self._suits_growth() and self._learns_targets(examples):
            is_untouched = not self.steps.numpy()
            self.model.adapt(examples, verbose=verbose)
            if self.reference and not is_untouched:
                self.reference.adapt(examples, verbose=0)
                self._reset_graphs()
            elif self.reference and not self._reads_as_model(self.reference):
                self._replace_reference(self.model.frozen_copy())  # New rows start at random.
            if id(self.model.backbone) != self._backbone_id and self.compiled:
                self.restart_optimizer()
            self._backbone_id = id(self.model.backbone)
        self._make_room(examples)

    def resolve_defaults(self, x: Any, y: Any = None) -> None:
        """Settle the defaults that depend on the data, once. `fit` and `evaluate` call this."""
        if self._has_seen_examples:
            return
        examples = self.read_examples(x, y)
        self._check_examples(examples)
        self._has_seen_examples = True
        for objective in self.objectives:
            objective.adapt_to_examples(self.model, examples)
        if self.likelihood_weight is None:
            wanted = self._wanted_likelihood_weight()
            self.likelihood_weight = wanted if self._can_add_likelihood(examples) else 0.0
            self._complete_objectives()
        self._reset_graphs()

    def default_alarms(self, examples: Examples, ignore: Sequence[str] = ()) -> Alarms:
        """Make alarms that watch what the first objective teaches, at the samples' own length."""
        to, prompts = self.objectives[0].to, None
        if isinstance(examples, TwoCorpora):
            prompts = list(examples.corpora.values())[1 - self.model.domain_index(to)]
        elif isinstance(examples, Pairs):
            sides = (spread(x, _MOST_TARGETS_READ) for x in (examples.sources, examples.targets))
            symptoms = symptoms_of(self.model, *sides).items()
            ignore = [*ignore, *(name for name, x in symptoms if x.share >= _TAUGHT_SHARE)]
        limit = min(self._longest_sample() or self.model.max_length, self.model.max_length)
        return Alarms(prompts, to=to, max_length=limit, ignore=tuple(ignore))

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        optimizer = self.model.backbone.default_optimizer("fine_tuning")
        if floors := [x.min_learning_rate for x in self.objectives if x.min_learning_rate]:
            optimizer.learning_rate = max(*floors, float(optimizer.learning_rate.numpy()))
        for objective in self.objectives:
            if (cap := objective.max_learning_rate) is not None:
                optimizer.learning_rate = min(cap, float(optimizer.learning_rate.numpy()))
        return optimizer

    # Examples.

    def read_examples(self, x: Any, y: Any = None) -> Examples:
        if y is None and isinstance(x, Mapping):
            x = TwoCorpora(x)
        elif y is None and holds_ratings(x):
            x = Preferences(x)
        examples = self.model.read_examples(x, y)
        if isinstance(examples, Conversations):
            return examples.turns()
        if isinstance(examples, TwoCorpora):
            return two_corpora.in_domain_order(examples, self.model)
        return examples

    def make_batches(
        self, examples: Examples, batch_tokens: int, batch_size: int | None, *, training: bool
    ) -> BatchSource:
        if self._rollout_objectives():  # A sample must be one that `generate` could write.
            examples = as_generate_reads(self.model.preprocessor, examples)
        return super().make_batches(examples, batch_tokens, batch_size, training=training)

    def encode_examples(self, examples: Examples) -> Columns:
        self._require_same_backbone()
        self.resolve_defaults(examples)
        self._check_examples(examples)
        if isinstance(examples, TwoCorpora):
            by_length = not self.mixes_lengths
            return two_corpora.encode_corpora(examples, self.model, by_length=by_length)
        columns = dict(self.model.encode_examples(examples))
        has_reward = any(objective.python_reward for objective in self._rollout_objectives())
        if has_reward and examples.records is not None:
            columns["record"] = Strings(examples.records)
        if has_reward and "source" in columns and holds_chats(examples.inputs):
            columns["prompt"] = Strings(examples.inputs)
        for objective in self.objectives:
            columns.update(objective.own_columns(self.model, examples, columns))
        return columns

    def prepare_fit(self, examples: Examples, verbose: int | str) -> Examples:
        self.adapt(examples, verbose=verbose)
        examples = self.model.within_limits(examples)
        corpora = examples.corpora.values() if isinstance(examples, TwoCorpora) else []
        for sources in corpora or [examples.groups]:
            self.model.learned_sources = self.model.learned_sources.with_sources(sources)
        return examples

    def prepare_validation(self, examples: Examples) -> Examples:
        self._make_room(examples)
        return self.model.within_limits(examples)

    def before_training(self, examples: Examples, batches: Any) -> None:
        self.model.before_training(examples, batches)
        if isinstance(examples, TwoCorpora):
            for objective in self.objectives:
                objective.read_corpora(list(batches.columns.values()))

    # A step.

    def run_batch(self, shards: Shards, *, training: bool) -> dict[str, float]:
        """Sample, score, and take every update, so that no checkpoint falls between them."""
        try:
            shards = self._preparer.sample_and_score(shards, training=training)
        except StopTraining:
            self.stop_training = self.stop_evaluating = True
            return {name: float(value) for name, value in self.get_metrics_result().items()}
        updates = max((objective.updates for objective in self._rollout_objectives()), default=1)
        for _ in range(updates if training else 1):
            logs = super().run_batch(shards, training=training)
        return logs

    def train_step(self, batch: Any) -> dict[str, tf.Tensor]:
        batch = self._preparer.prepare(batch, training=True)
        self.steps.value.assign_add(1)
        return super().train_step(batch)

    def test_step(self, batch: Any) -> dict[str, tf.Tensor]:
        batch = self._preparer.prepare(batch, training=False)
        return super().test_step(batch)

    def batch_loss(self, batch: Any, *, training: bool) -> BatchLoss:
        batches = batch.by_objective
        if not (training and self.model.backbone.has_dropout):
            batches = with_shared_pass(self.model, self.objectives, batches)
        losses = [
            objective.weight * checked_loss(objective, self.model, prepared, training=training)
            for objective, prepared in zip(self.objectives, batches, strict=True)
        ]
        return BatchLoss(tf.add_n(losses), batch.rows)

    def penalties(self) -> list[tf.Tensor]:
        trained = [objective for objective in self.objectives if objective.weights_to_train]
        return self.model.losses + [loss for objective in trained for loss in objective.losses]

    # Files.

    def save(self, filepath: PathLike, overwrite: bool = True, **kwargs: Any) -> None:
        self._require_same_backbone()
        for objective in self.objectives:
            check_config(objective)
        super().save(filepath, overwrite, **kwargs)

    def frozen_weights(self) -> list[keras.Variable]:
        frozen = super().frozen_weights()
        for objective in self._rollout_objectives():
            frozen += [x for model in objective.reward_models for x in model.trainable_weights]
        return frozen

    def trained_model(self) -> Generator:
        return self.model

    def loss_settings(self) -> dict[str, Any]:
        settings = collections.defaultdict(list)
        for objective in self.objectives:
            kind, own = type(objective).__name__, settings_of(objective)
            if reward := getattr(objective, "python_reward", None):
                own["reward"] = reward.function  # The config has only its name.
            settings["the objectives"].append(kind)
            for name, value in own.items():
                settings[f"{kind}'s {name}"].append(value)
        return settings

    def get_config(self) -> dict[str, Any]:
        serialize = keras.saving.serialize_keras_object
        listed = self.objectives[:-1] if self.likelihood_weight else self.objectives
        return {
            **super().get_config(),
            "model": serialize(self.model),
            "objectives": [serialize(objective) for objective in listed],
            "likelihood_weight": self.likelihood_weight,
            "seed": self.seed,
        }

    def _require_same_backbone(self) -> None:
        if id(self.model.backbone) != self._backbone_id:
            raise InputError("the model has grown for a new corpus: make a new Trainer for it")

    def _complete_objectives(self) -> None:
        """Append the `MaximumLikelihood` of `likelihood_weight`, and number repeated logs."""
        if weight := self.likelihood_weight:
            with self.distribute_strategy.scope():
                likelihood = MaximumLikelihood(weight=weight, to=self.objectives[0].to)
            likelihood.max_length = self._longest_sample()
            likelihood.reference, likelihood.is_attached = self.reference, True
            self.objectives.append(likelihood)
        counts: collections.Counter[str] = collections.Counter()
        for metric in self._objective_metrics():
            counts[metric.name] += 1
            if counts[metric.name] > 1:
                metric.name = f"{metric.name}_{counts[metric.name]}"

    def _suits_growth(self) -> bool:
        return all(objective.suits_growth for objective in self.objectives)

    def _wanted_likelihood_weight(self) -> float:
        if self.likelihood_weight is not None:
            return self.likelihood_weight
        return max(objective.default_likelihood_weight for objective in self.objectives)

    def _learns_targets(self, examples: Examples) -> bool:
        wanted = self._wanted_likelihood_weight()
        learns = wanted > 0 or any(objective.learns_targets for objective in self.objectives)
        return learns and isinstance(examples, MaximumLikelihood.takes)

    def _reads_as_model(self, reference: Generator) -> bool:
        return reference.preprocessor is self.model.preprocessor

    def _make_room(self, examples: Examples) -> None:
        if not self._suits_growth():
            return
        limits = self.model.max_source_length, self.model.max_length
        self.model.make_room(examples)
        if self.reference and not self._reads_as_model(self.reference):
            self.reference.make_room(examples)
        if limits != (self.model.max_source_length, self.model.max_length):
            self._reset_graphs()

    def _replace_reference(self, reference: Generator) -> None:
        for holder in [*self.objectives, self]:
            if holder.reference is not None:
                keras_hooks.replace_sublayer(holder, "reference", reference)
        self._reset_graphs()

    def _can_add_likelihood(self, examples: Examples) -> bool:
        if isinstance(examples, Prompts):
            return self.reference is not None and has_outputs_to_keep(self.model)
        return isinstance(examples, MaximumLikelihood.takes)

    def _check_examples(self, examples: Examples) -> None:
        if self.likelihood_weight and not self._can_add_likelihood(examples):
            raise InputError(
                f"this Trainer has a likelihood_weight of {self.likelihood_weight:g}, so it needs "
                "targets: give some, or make one with likelihood_weight=0"
            )
        for objective in self.objectives:
            objective.check_examples(examples)

    def _fit_callbacks(self, callbacks: Callbacks, examples: Examples) -> list[Any]:
        hooks = super()._fit_callbacks(callbacks, examples)
        self._alarms = [hook for hook in hooks if isinstance(hook, Alarms)]
        if not self._alarms:
            self._alarms = super()._fit_callbacks(self.default_alarms(examples), examples)
        others = [hook for hook in hooks if not isinstance(hook, Alarms)]
        warm_up = _BeforeFirstStep(examples, self._warm_up_limits)
        # Last, so that they see the weights that another callback restores at the end.
        return [warm_up, *others, *self._alarms, DivergenceCheck(self.model, examples)]

    def _longest_sample(self) -> int | None:
        return max(filter(None, (x.max_length for x in self._rollout_objectives())), default=None)

    def _reset_graphs(self) -> None:
        super()._reset_graphs()
        self._preparer = BatchPreparer(self)

    def _rollout_objectives(self) -> list[RolloutObjective]:
        return [x for x in self.objectives if isinstance(x, RolloutObjective)]

    def _objective_metrics(self) -> list[keras.metrics.Metric]:
        return [metric for x in self.objectives for metric in keras_hooks.own_metrics(x)]


class _BeforeFirstStep(keras.callbacks.Callback):
    """Calls the objectives' hook as the first epoch begins, which is after a run has resumed."""

    def __init__(self, examples: Examples, limits: WarmUpLimits) -> None:
        super().__init__()
        self._arguments: tuple | None = (examples, limits)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        if self._arguments is not None:
            for objective in self.model.objectives:
                objective.before_first_step(self.model.model, *self._arguments)
        self._arguments = None


def _check_objectives(objectives: Sequence[Objective], model: Generator) -> None:
    if not isinstance(objectives, Sequence) or not objectives:
        raise InputError("objectives must be a list of one or more objectives")
    for objective in objectives:
        if isinstance(objective, type):
            raise InputError(f"pass an objective and not its class: {objective.__name__}(...)")
        if not isinstance(objective, Objective):
            raise InputError(f"{objective!r} is no objective; a reward goes in Reinforce()")
        if objective.is_attached:
            raise InputError(f"this {type(objective).__name__} belongs to another Trainer")
        model.domain_index(objective.to)
    if len({x.updates for x in objectives if isinstance(x, RolloutObjective)}) > 1:
        raise InputError("objectives that sample must take the same number of updates on each")
