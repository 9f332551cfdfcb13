"""The one table of settings: each is a keyword of a recipe, and a flag of its command.

To add one, add a line here, and read it where it has its effect. This needs no TensorFlow.
"""

import dataclasses
import difflib
import inspect
import typing
from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypedDict, TypeVar

from tfseqgen.engine.options import CHECKPOINT_SECONDS
from tfseqgen.errors import SettingError
from tfseqgen.networks.options import ARCHITECTURES
from tfseqgen.objectives.options import ALGORITHMS, BASELINES
from tfseqgen.recipes import values
from tfseqgen.recipes.values import COUNT, NON_NEGATIVE, PATH, POSITIVE, SEED, SWITCH, one_of
from tfseqgen.scoring.options import VALIDATION_METRICS
from tfseqgen.storage import PathLike
from tfseqgen.tokenizers.options import DEFAULT_MAX_SIZE, DEFAULT_SUBWORDS, TOKEN_KINDS

TRAIN_MINUTES = 15
TRAIN_EPOCHS = 12
TUNE_MINUTES = 5
TUNE_EPOCHS = 10
UNPAIRED_MINUTES = 17
KL_WEIGHT = 0.01
KL_TARGET = 2.0
LIKELIHOOD_BESIDE_ADVERSARY = 0.3
LIKELIHOOD_BESIDE_REWARD = 0.1  # A pretrained model soon finds what a reward overlooks.
TEMPERATURE_BESIDE_TARGETS = 0.7  # At 1, it mends faults that its likeliest outputs do not have.
# A metric is noisy, and at the usual rate a model from scratch learns the targets by heart.
FOR_A_METRIC = {"kl_weight": 0.003, "learning_rate": 3e-4}
PRETRAINED_EPOCHS = 3
MODEL_NAMES = "a .keras file, hf://OWNER/NAME, a Transformers folder or builtin://translator"
REWARD_NAMES = (
    "bleu, chrf, rouge, rouge1, rouge2, length, length:WORDS, hf://CLASSIFIER:LABEL, "
    "similarity:MODEL, source-similarity:MODEL, fluency:MODEL, a reward model's FILE.keras or "
    "FILE.py:FUNCTION"
)

Function = TypeVar("Function", bound=Callable)


@dataclasses.dataclass(frozen=True)
class Setting:
    kind: values.Kind
    metavar: str | None
    help: str
    default: Any = None


class JobSettings(TypedDict, total=False):
    """Of everything that trains."""

    minutes: Annotated[float, Setting(POSITIVE, "MINUTES", "the time budget for training")]
    seed: Annotated[int, Setting(SEED, "SEED", "the random seed", 0)]
    checkpoint: Annotated[
        PathLike,
        Setting(PATH, "DIR", "the folder to resume from (default: beside the model's file)"),
    ]
    checkpoint_every: Annotated[
        float, Setting(POSITIVE, "SECONDS", "seconds between checkpoints", CHECKPOINT_SECONDS)
    ]
    tensorboard: Annotated[PathLike, Setting(PATH, "DIR", "write logs for TensorBoard there")]


class GeneratorSettings(JobSettings, total=False):
    """Of both `train` and `tune`."""

    out: Annotated[PathLike, Setting(PATH, "MODEL.keras", "where to save the model")]
    export: Annotated[PathLike, Setting(PATH, "DIR", "also write a SavedModel there")]
    beam: Annotated[int, Setting(COUNT, "N", "make the export use beam search of this width")]
    epochs: Annotated[int, Setting(COUNT, "N", "the most passes over the data")]
    batch_tokens: Annotated[int, Setting(COUNT, "N", "the size of a batch, in tokens")]
    learning_rate: Annotated[
        float, Setting(POSITIVE, "RATE", "the peak learning rate (default: by the model)")
    ]
    micro_batches: Annotated[
        int, Setting(COUNT, "N", "accumulate each batch's gradient over this many parts", 1)
    ]
    lora: Annotated[int, Setting(COUNT, "RANK", "train only LoRA adapters on a pretrained model")]
    chat: Annotated[
        bool, Setting(SWITCH, None, "each source is a user's message, for the chat template", False)
    ]


class TrainSettings(GeneratorSettings, total=False):
    start_from: Annotated[
        Any, Setting(values.MODEL, "MODEL", f"fine-tune this, and make no new one: {MODEL_NAMES}")
    ]
    validate_by: Annotated[
        str,
        Setting(
            one_of(("accuracy", "loss", *VALIDATION_METRICS)),
            None,
            "the validation metric (accuracy, or loss for a language model)",
        ),
    ]
    validate_with: Annotated[
        Any,
        Setting(values.MODEL, "MODEL", "the encoder or language model of a metric that needs one"),
    ]
    patience: Annotated[int, Setting(COUNT, "N", "early stopping: the epochs to wait for a gain")]
    average: Annotated[
        int, Setting(COUNT, "N", "keep the average of the last N epochs if it scores better")
    ]
    tokens: Annotated[
        str,
        Setting(
            one_of(TOKEN_KINDS), None, "by default pass-through for pairs of raw text, or word"
        ),
    ]
    max_size: Annotated[
        int,
        Setting(
            COUNT, "N", f"the vocabulary size ({DEFAULT_MAX_SIZE}, or {DEFAULT_SUBWORDS} subwords)"
        ),
    ]
    lowercase: Annotated[bool, Setting(SWITCH, None, "read and write lower case", False)]
    copy: Annotated[bool, Setting(SWITCH, None, "let names and unknown words pass through", False)]
    max_length: Annotated[
        int,
        Setting(
            COUNT,
            "N",
            "the longest text, in tokens (default: from the data, or the pretrained model's)",
        ),
    ]
    architecture: Annotated[
        str, Setting(one_of(ARCHITECTURES), None, "of a new model", "transformer")
    ]
    decoder_only: Annotated[
        bool, Setting(SWITCH, None, "train a language model on the pairs, with no encoder", False)
    ]
    width: Annotated[int, Setting(COUNT, "N", "the hidden size", 128)]
    depth: Annotated[int, Setting(COUNT, "N", "layers in each stack (2, or 1 if recurrent)")]
    heads: Annotated[int, Setting(COUNT, "N", "the number of attention heads", 4)]
    dropout: Annotated[
        float,
        Setting(NON_NEGATIVE, "RATE", "the dropout rate; a pretrained model keeps its own", 0.1),
    ]


class TuneSettings(GeneratorSettings, total=False):
    reward: Annotated[
        Any,
        Setting(values.REWARDS, "NAME[=WEIGHT]", f"{REWARD_NAMES}; several make a weighted sum"),
    ]
    ratings: Annotated[
        Any,
        Setting(
            values.RATINGS,
            "FILE",
            "for RLHF or DPO: scores or preference pairs, as JSON Lines, CSV or TSV",
        ),
    ]
    adversarial: Annotated[
        bool, Setting(SWITCH, None, "train against a discriminator of the targets", False)
    ]
    dpo: Annotated[
        bool, Setting(SWITCH, None, "direct preference optimization, with no reward model", False)
    ]
    encoder: Annotated[
        PathLike,
        Setting(PATH, "MODEL", "a pretrained encoder for the reward model or the discriminator"),
    ]
    judge: Annotated[
        Any,
        Setting(values.REWARDS, "NAME", "a reward that is only measured, to catch reward hacking"),
    ]
    report: Annotated[
        PathLike, Setting(PATH, "FILE.html", "write the reward against the KL, scores and outputs")
    ]
    max_length: Annotated[int, Setting(COUNT, "N", "the longest sample, in tokens")]
    algorithm: Annotated[str, Setting(one_of(ALGORITHMS), None, "the RL algorithm", "reinforce")]
    updates: Annotated[
        int, Setting(COUNT, "N", "optimizer steps on each rollout (1 for grpo, and 4 for ppo)")
    ]
    num_samples: Annotated[int, Setting(COUNT, "N", "samples for each prompt: the group size", 4)]
    baseline: Annotated[
        str,
        Setting(
            one_of(BASELINES), None, "what REINFORCE subtracts from the reward", "leave_one_out"
        ),
    ]
    temperature: Annotated[
        float,
        Setting(POSITIVE, "T", "for sampling in training (default: 1, or as printed at the start)"),
    ]
    kl_target: Annotated[
        float,
        Setting(
            POSITIVE, "NATS", f"adapt the KL penalty to hold this KL ({KL_TARGET:g} for ratings)"
        ),
    ]
    kl_weight: Annotated[
        float,
        Setting(
            NON_NEGATIVE,
            "W",
            f"a fixed KL coefficient, TRL's beta ({KL_WEIGHT} for a reward; "
            f"{FOR_A_METRIC['kl_weight']} for BLEU, chrF or ROUGE on a model from scratch)",
        ),
    ]
    entropy_weight: Annotated[
        float, Setting(NON_NEGATIVE, "W", "the weight of an entropy bonus", 0.0)
    ]
    likelihood_weight: Annotated[
        float,
        Setting(
            NON_NEGATIVE,
            "W",
            f"the weight of an SFT loss (default: {LIKELIHOOD_BESIDE_ADVERSARY} if adversarial, "
            f"{LIKELIHOOD_BESIDE_REWARD} for most RL on a pretrained model, and otherwise 0)",
        ),
    ]


OF_A_NEW_MODEL = (
    "tokens",
    "max_size",
    "lowercase",
    "copy",
    "architecture",
    "decoder_only",
    "width",
    "depth",
    "heads",
)
SIGNALS = ("reward", "ratings", "adversarial")
OF_REINFORCE_ALONE = ("baseline", "entropy_weight")
REINFORCE_SETTINGS = ("num_samples", "baseline", "kl_weight", "kl_target", "entropy_weight")


def table(settings: type) -> dict[str, Setting]:
    hints = typing.get_type_hints(settings, include_extras=True)
    return {name: hint.__metadata__[0] for name, hint in hints.items()}


def chosen(settings: type, given: Mapping[str, Any]) -> dict[str, Any]:
    """Those that were set, checked. None and False leave a setting as it is by default."""
    known = table(settings)
    if unknown := sorted(given.keys() - known.keys()):
        nearest = difflib.get_close_matches(unknown[0], known, n=1)
        hint = f"did you mean {nearest[0]}?" if nearest else f"the settings are {', '.join(known)}"
        raise TypeError(f"unexpected keyword {unknown[0]!r}: {hint}")
    found = {name: x for name, x in given.items() if x is not None and x is not False}
    for name, value in found.items():
        known[name].kind.check(name, value)
    return found


def with_defaults(settings: type, given: Mapping[str, Any]) -> dict[str, Any]:
    return {name: given.get(name, setting.default) for name, setting in table(settings).items()}


def check_job(given: Mapping[str, Any]) -> None:
    if "checkpoint_every" in given and not given.keys() & {"checkpoint", "out"}:
        raise SettingError("`checkpoint_every` needs `checkpoint` or `out`")
    if "beam" in given and "export" not in given:
        raise SettingError("`beam` says how the export searches, so it needs `export`")


def check_train(given: Mapping[str, Any]) -> None:
    check_job(given)
    if "start_from" in given:
        for name in OF_A_NEW_MODEL:
            if name in given:
                raise SettingError(f"`{name}` is for a new model, and cannot go with `start_from`")
    for name in ("lora", "chat"):
        if name in given and "start_from" not in given:
            raise SettingError(f"`{name}` needs a pretrained model: give `start_from`")


def check_tune(given: Mapping[str, Any]) -> None:
    check_job(given)
    if sum(name in given for name in SIGNALS) != 1:
        raise SettingError("give one of `reward`, `ratings` and `adversarial`")
    if "dpo" in given and "ratings" not in given:
        raise SettingError("`dpo` needs `ratings`")
    of_rewards = (*REINFORCE_SETTINGS, "algorithm", "updates")
    inapplicable = {
        "dpo": (*of_rewards, "temperature", "encoder"),
        "adversarial": (*of_rewards, "max_length"),
        "reward": ("encoder",),
    }
    for mode, names in inapplicable.items():
        for name in names:
            if mode in given and name in given:
                raise SettingError(f"`{name}` does not apply to `{mode}`")
    algorithm = given.get("algorithm", "reinforce")
    for name in ("updates",) if algorithm == "reinforce" else OF_REINFORCE_ALONE:
        if name in given:
            raise SettingError(f"`{name}` does not apply to `algorithm` {algorithm}")
    if algorithm == "grpo" and given.get("num_samples") == 1:
        raise SettingError("grpo needs `num_samples` of 2 or more")
    if (
        algorithm == "reinforce"
        and given.get("baseline", "leave_one_out") == "leave_one_out"
        and given.get("num_samples") == 1
    ):
        raise SettingError("the leave_one_out baseline needs `num_samples` of 2 or more")


def documents(settings: type) -> Callable[[Function], Function]:
    """Shows a table in a function's signature and docstring, in place of its `**settings`."""

    def decorate(function: Any) -> Any:
        signature = inspect.signature(function)
        parameters = list(signature.parameters.values())[:-1]
        lines = [inspect.cleandoc(function.__doc__)]
        for name, setting in table(settings).items():
            keyword = inspect.Parameter.KEYWORD_ONLY
            parameters.append(inspect.Parameter(name, keyword, default=setting.default))
            lines.append(f"    {name}: {setting.help}.")
        function.__signature__ = signature.replace(parameters=parameters)
        function.__doc__ = "\n".join(lines)
        return function

    return decorate
