"""What suits a backbone in training. This needs no TensorFlow, so that `--help` can show it."""

import dataclasses


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainingDefaults:
    """The defaults that depend on a model's backbone. The values here suit a small, new one.

    Attributes:
        batch_tokens: the size of a batch in training by likelihood.
        epochs: of a run of `train` with no limit of its own.
        fewest_steps: of such a run, which takes more epochs on a small corpus.
        probes: the number of texts on which a run is checked for divergence.
        samples_per_step: the size of a `Trainer`'s batch, in samples. None goes by tokens.
        most_validated: the most held-out texts to generate from after each epoch, or None for all.
        most_compared: the most texts on which a model is compared with its start, or None for all.
    """

    batch_tokens: int = 2000
    epochs: int = 12
    fewest_steps: int = 400
    probes: int = 200
    samples_per_step: int | None = None
    most_validated: int | None = None
    most_compared: int | None = None


FROM_SCRATCH = TrainingDefaults()
# Each token costs far more, and far fewer are needed.
PRETRAINED = TrainingDefaults(
    batch_tokens=512,
    epochs=3,
    fewest_steps=60,
    probes=16,
    samples_per_step=32,
    most_validated=64,
    most_compared=200,
)
