"""The settings of `tune`."""

import dataclasses
from typing import Any

from tfseqgen.errors import SettingError
from tfseqgen.networks.options import PEAK_RATES
from tfseqgen.networks.training_defaults import FROM_SCRATCH, PRETRAINED, REWARD_MODEL_KL_TARGET
from tfseqgen.objectives import options
from tfseqgen.objectives.options import ALARMS, ALGORITHMS, BASELINES
from tfseqgen.recipes.generator_settings import (
    OPTIMIZATION,
    GeneratorSettings,
    sources_setting,
    targets_setting,
)
from tfseqgen.recipes.settings import (
    Count,
    File,
    NonNegative,
    Positive,
    Switch,
    argument,
    setting,
    switch,
)
from tfseqgen.recipes.shared_settings import (
    MODEL_NAMES,
    OUTPUTS,
    REWARD_NAMES,
    epochs_setting,
    minutes_setting,
)
from tfseqgen.recipes.teacher_settings import TeacherSettings

TUNE_MINUTES = 5
TUNE_EPOCHS = 10
DPO_EPOCHS = 3
POLICY_SETTINGS = ("num_samples", "kl_weight", "kl_target", "updates", "baseline", "entropy_weight")
_NOT_FOR_A_GAN = tuple(name for name in POLICY_SETTINGS if name != "num_samples")
_PRETRAINED = "for most rewards on a pretrained model"
_SMALL_WITH_METRIC = "for BLEU, chrF or ROUGE on a model from scratch"
_SIGNAL = "What it learns from"
_POLICY = "Reinforcement learning"


@dataclasses.dataclass(frozen=True, kw_only=True)
class TuneSettings(GeneratorSettings, TeacherSettings):
    """Fine-tune by RL on a reward (REINFORCE, GRPO, PPO), by RLHF or DPO, or as a GAN.

    Give one of --reward, --ratings and --adversarial.
    The defaults of --minutes and --epochs apply only if neither is given.
    """

    model: Any = argument("MODEL", MODEL_NAMES)
    sources: Any = sources_setting()
    targets: Any = targets_setting()
    minutes: Positive | None = minutes_setting(TUNE_MINUTES)
    epochs: Count | None = epochs_setting(
        f"{TUNE_EPOCHS}; {DPO_EPOCHS} for DPO; more if adversarial on a small corpus"
    )
    reward: list[str] | Any = setting(
        _SIGNAL, "NAME[=WEIGHT]", f"{REWARD_NAMES}; repeat it for a weighted sum"
    )
    ratings: Any = setting(
        _SIGNAL,
        "FILE",
        "for RLHF or DPO: scores, pairs or edits; their prompts serve as the inputs",
    )
    dpo: Switch = switch(_SIGNAL, "direct preference optimization, with no reward model")
    adversarial: Switch = switch(_SIGNAL, "train against a discriminator of the targets")
    gan_loss: str | None = setting(
        _SIGNAL,
        "NAME",
        "the discriminator's loss",
        choices=options.GAN_LOSSES,
        default="pairwise if it is pretrained; otherwise logistic",
    )
    estimator: str | None = setting(
        _SIGNAL,
        "NAME",
        "its scores are rewards, or it reads the model's probability vectors",
        choices=options.GAN_ESTIMATORS,
        default=options.GAN_ESTIMATORS[0],
    )
    encoder: File | None = setting(
        _SIGNAL, "MODEL", "a pretrained encoder for the reward model or the discriminator"
    )
    likelihood_weight: NonNegative | None = setting(
        _SIGNAL,
        "W",
        "the weight of an SFT loss on the targets",
        default=f"{options.LIKELIHOOD_BESIDE_ADVERSARY} if adversarial; "
        f"{options.LIKELIHOOD_BESIDE_NATS} for reconstruction; "
        f"{options.LIKELIHOOD_BESIDE_PREFERENCES} for DPO; "
        f"{PRETRAINED.likelihood_beside_reward} {_PRETRAINED}; otherwise none",
    )
    algorithm: str | None = setting(
        _POLICY, "NAME", "the algorithm", choices=ALGORITHMS, default=ALGORITHMS[0]
    )
    num_samples: Count | None = setting(
        _POLICY, "N", "samples for each prompt: the group size", default=options.NUM_SAMPLES
    )
    max_length: Count | None = setting(
        _POLICY, "N", "the longest sample, in tokens", default="the model's limit"
    )
    temperature: Positive | None = setting(
        _POLICY,
        "T",
        "the samples' temperature",
        default=f"{options.TEMPERATURE_OF_REPLIES} if adversarial with prompts, or "
        f"{options.TEMPERATURE_OF_RANKED_REPLIES} with the pairwise loss; "
        f"{PRETRAINED.temperature_beside_targets} {_PRETRAINED}; "
        f"otherwise {FROM_SCRATCH.temperature_beside_targets}",
    )
    kl_weight: NonNegative | None = setting(
        _POLICY,
        "W",
        "a fixed KL coefficient, TRL's beta",
        default=f"{options.KL_WEIGHT}; {FROM_SCRATCH.metric_kl_weight} {_SMALL_WITH_METRIC}; "
        f"{options.KL_WEIGHT_BESIDE_NATS} for reconstruction",
    )
    kl_target: Positive | None = setting(
        _POLICY,
        "NATS",
        "adapt the KL penalty to hold this KL",
        default=f"{REWARD_MODEL_KL_TARGET} for a reward model",
    )
    baseline: str | None = setting(
        _POLICY, "NAME", "what REINFORCE subtracts", choices=BASELINES, default=BASELINES[0]
    )
    entropy_weight: NonNegative | None = setting(_POLICY, "W", "add an entropy bonus to REINFORCE")
    updates: Count | None = setting(
        _POLICY,
        "N",
        "optimizer steps on each rollout",
        default=f"{options.GRPO_UPDATES} for grpo, {options.PPO_UPDATES} for ppo",
    )
    learning_rate: Positive | None = setting(
        OPTIMIZATION,
        "RATE",
        "the peak learning rate",
        default=f"{PEAK_RATES['fine_tuning']}; {FROM_SCRATCH.metric_learning_rate} "
        f"for DPO and {_SMALL_WITH_METRIC}, or {FROM_SCRATCH.gentle_learning_rate} with little "
        "data; a pretrained model's by its family and the method",
    )
    batch_tokens: Count | None = setting(
        OPTIMIZATION,
        "N",
        "the size of a batch, in tokens",
        default=f"{options.TRAINER_BATCH_TOKENS}, or {PRETRAINED.samples_per_step} samples "
        "if pretrained",
    )
    judge: list[str] | Any = setting(
        OUTPUTS, "NAME", "a reward that is only measured, to catch reward hacking; repeatable"
    )
    report: File | None = setting(
        OUTPUTS, "FILE.html", "write the reward against the KL, scores and outputs"
    )
    reward_out: File | None = setting(
        OUTPUTS, "FILE.keras", "also save the reward model, the reconstructor or the discriminator"
    )
    details: Switch = switch(OUTPUTS, "print every score, and some outputs")
    ignore_alarm: list[str] | Any = setting(
        _SIGNAL, "NAME", f"go on despite this sign of a collapse: {', '.join(ALARMS)}; repeatable"
    )

    @property
    def ignored_alarms(self) -> list[str]:
        names = self.ignore_alarm or []
        return [names] if isinstance(names, str) else list(names)

    def __post_init__(self) -> None:
        super().__post_init__()
        if unknown := set(self.ignored_alarms).difference(ALARMS):
            raise SettingError(f"`ignore_alarm` {unknown.pop()}: not one of {', '.join(ALARMS)}")
        if not self.given("sources", "targets", "data", "ratings"):
            raise SettingError(
                "tune needs `sources` or `data`, or `targets` for a language model on plain texts"
            )
        if len(self.given("reward", "ratings", "adversarial")) != 1:
            raise SettingError("give one of `reward`, `ratings` and `adversarial`")
        self.require("ratings", by=["dpo"])
        self.require_question(self.reward, self.judge)
        self.require("adversarial", by=["gan_loss", "estimator"])
        if self.gan_loss == "pairwise" and self.estimator == "softmax":
            raise SettingError("`gan_loss` pairwise ranks samples: leave out `estimator` softmax")
        inapplicable = {
            "dpo": (*POLICY_SETTINGS, "algorithm", "temperature", "encoder", "reward_out"),
            "adversarial": (*_NOT_FOR_A_GAN, "algorithm", "max_length"),
            "reward": ("encoder",),
        }
        for method in self.given(*inapplicable):
            self.refuse(inapplicable[method], f"does not apply to `{method}`")
        algorithm = self.algorithm or ALGORITHMS[0]
        unused = ["updates"] if algorithm == "reinforce" else ["baseline", "entropy_weight"]
        self.refuse(unused, f"does not apply to `algorithm` {algorithm}")
