"""What a family of checkpoints is: a reading of its settings, and a table of its weights' names."""

import dataclasses
import re
from collections.abc import Callable, Mapping
from typing import Any

from tfseqgen.errors import InputError
from tfseqgen.networks.transformer.activations import ACTIVATIONS
from tfseqgen.networks.transformer.architecture import Architecture

Config = Mapping[str, Any]

_FIXED_IN_ALL: Config = {
    "quantization_config": None,
    "pruned_heads": {},
    "add_cross_attention": False,
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Family:
    """How the checkpoints of one `model_type` map onto our Transformer.

    Attributes:
        model_class: what Transformers calls the model that we export.
        read: the architecture of a `config.json` that has the `defaults` filled in.
        fixed: the settings of which we implement one value, which is also their default.
        prefix: what a model with a head puts before its body's names. A checkpoint may lack it.
        names: the checkpoint's module for each of ours. `{stack}` is "encoder" or "decoder", and
            `{n}` is a layer's number. An entry for one stack comes before that for both.
        unused: patterns for the weights that checkpoints carry and the model does not read.
        stores_kernels: its linear weights are [inputs, outputs], and not the other way round.
        learning_rate: the peak for fine-tuning every weight by likelihood.
        tuning_share: the share of that rate which a `Trainer` takes.
        preference_share: the least share that it takes for DPO.
    """

    model_class: str
    read: Callable[[Config], Architecture]
    defaults: Config
    fixed: Config
    prefix: str
    names: Mapping[str, str]
    unused: tuple[str, ...]
    stores_kernels: bool = False
    learning_rate: float
    tuning_share: float = 0.1
    preference_share: float = 0.5

    def architecture(self, config: Config) -> Architecture:
        for name, value in {**_FIXED_IN_ALL, **self.fixed}.items():
            require_setting(name, config.get(name), value)
        given = {name: value for name, value in config.items() if value is not None}
        try:
            architecture = self.read({**self.defaults, **given})
        except KeyError as error:
            raise InputError(f"config.json lacks the setting {error}") from None
        except (TypeError, ZeroDivisionError) as error:
            raise InputError(f"config.json has a size that is no count: {error}") from None
        if architecture.activation not in ACTIVATIONS:
            raise InputError(
                f"the activation {architecture.activation!r} is not implemented; "
                f"these are: {', '.join(ACTIVATIONS)}"
            )
        return architecture

    def module_name(self, key: str) -> str:
        """Return the checkpoint's name for a module such as `decoder.3.attention.query`."""
        parts = re.fullmatch(r"(encoder|decoder)\.(?:(\d+)\.)?(.+)", key)
        if parts is None:
            return self.names[key]
        stack, number, rest = parts.groups()
        if number is not None:
            rest = "{n}." + rest
        template = self.names.get(f"{stack}.{rest}") or self.names["{stack}." + rest]
        return template.format(stack=stack, n=number)

    def short_name(self, name: str) -> str:
        """Return a weight's name in a form that is the same for every checkpoint's spelling."""
        name = re.sub(r"LayerNorm\.gamma$", "LayerNorm.weight", name)
        return re.sub(r"LayerNorm\.beta$", "LayerNorm.bias", name).removeprefix(self.prefix)

    def is_unused(self, short_name: str) -> bool:
        return any(re.fullmatch(pattern, short_name) for pattern in self.unused)


def require_setting(name: str, found: Any, implemented: Any) -> None:
    if found is not None and found != implemented:
        raise InputError(f"the setting {name} = {found!r:.100} is not implemented")


def in_layer(ours: str, theirs: str, names: Mapping[str, str]) -> dict[str, str]:
    """Return names that share their beginnings."""
    return {f"{ours}.{own}": f"{theirs}.{their}" for own, their in names.items()}
