"""What suits a backbone in training. This needs no TensorFlow, so that `--help` can show it."""

import dataclasses


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainingDefaults:
    """The defaults that depend on a model's backbone. The values here suit a small, new one.

    Attributes:
        batch_tokens: the size of a batch in training by likelihood.
        gpu_batch_tokens: the same on a GPU, which so small a batch would leave idle.
        epochs: of a run of `train` with no limit of its own.
        fewest_steps: of such a run, which takes more epochs on a small corpus.
        probes: the number of texts on which a run is checked for divergence.
        samples_per_step: the size of a `Trainer`'s batch, in samples. None goes by tokens.
        most_validated: the most held-out texts to generate from after each epoch, or None for all.
        most_compared: the most texts on which a model is compared with its start, or None for all.
        metric_kl_weight: the KL penalty for a reward that is a metric: BLEU, chrF or ROUGE.
        metric_learning_rate: a cap on the rate for such a reward, or None. A metric is noisy, and
            at the usual rate a small model learns the targets by heart.
        preference_learning_rate: a cap on the rate of DPO, or None.
        gentle_learning_rate: a cap on both rates in `tune`, if too few texts are held out to show
            a small loss.
        likelihood_beside_reward: the weight of likelihood on the targets, beside a reward that is
            neither a metric nor a reward model.
        temperature_beside_targets: that of the samples for such a reward, if there are targets.
        pairwise_discriminator: whether a discriminator of whole texts has the pairwise loss.
        discriminator_warm_up: the steps that a discriminator takes alone, with any other loss.
        unpaired_held_out: the most texts that a recipe without pairs holds out of each corpus.
        unpaired_second_stage: whether such a recipe goes on from pseudo-pairs to its objectives.
        unpaired_task_settings: whether its objectives run at the task's own rate and batch size,
            and not at the `Trainer`'s.
        expands_summaries: whether a summarizer writes documents for real summaries, and learns from
            those pairs. That takes a model that can write fluent documents.
        edit_batch_tokens: the size of a batch of style transfer's pseudo-pairs.
    """

    batch_tokens: int = 2000
    gpu_batch_tokens: int | None = None
    epochs: int = 12
    fewest_steps: int = 400
    probes: int = 200
    samples_per_step: int | None = None
    most_validated: int | None = None
    most_compared: int | None = None
    metric_kl_weight: float = 0.003
    metric_learning_rate: float | None = 3e-4
    preference_learning_rate: float | None = 3e-4
    gentle_learning_rate: float | None = 1e-4
    likelihood_beside_reward: float = 0.0
    temperature_beside_targets: float = 1.0
    pairwise_discriminator: bool = False
    discriminator_warm_up: int = 50
    unpaired_held_out: int = 500
    unpaired_second_stage: bool = True
    unpaired_task_settings: bool = True
    expands_summaries: bool = False
    edit_batch_tokens: int = 1500

    def usual_epochs(self, steps_per_epoch: int) -> int:
        """Return the epochs of training by likelihood, for a run with no limit of its own."""
        return max(self.epochs, self.fewest_steps // steps_per_epoch)


FROM_SCRATCH = TrainingDefaults()
# Each token costs far more, and far fewer are needed.
PRETRAINED = TrainingDefaults(
    batch_tokens=512,
    gpu_batch_tokens=2048,
    epochs=3,
    fewest_steps=60,
    probes=16,
    samples_per_step=32,
    most_validated=64,
    most_compared=200,
    metric_kl_weight=0.01,
    metric_learning_rate=None,
    preference_learning_rate=None,
    gentle_learning_rate=None,
    likelihood_beside_reward=0.1,  # It soon finds what a reward overlooks.
    temperature_beside_targets=0.7,  # At 1, it mends faults that its likeliest outputs lack.
    pairwise_discriminator=True,
    discriminator_warm_up=15,  # It can read already, and its steps take seconds each.
    unpaired_held_out=200,
    unpaired_second_stage=False,
    unpaired_task_settings=False,
    expands_summaries=True,
    edit_batch_tokens=320,
)
# The most passes of a trained model over texts of which none is held out.
GENTLE_EPOCHS = 3
NEW_TASK_EPOCHS = 10
REWARD_MODEL_KL_TARGET = 2.0  # In nats. A reward model is right only near the replies that it saw.
