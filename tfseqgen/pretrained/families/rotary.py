"""A checkpoint's settings for rotary positions, in their older and newer spellings."""

from tfseqgen.errors import InputError
from tfseqgen.networks.transformer.architecture import Rotary
from tfseqgen.pretrained.families.family import Config, require_setting


def read_rotary(parameters: Config, base: float) -> Rotary:
    """Read `rope_parameters` or `rope_scaling`. `base` serves if they name no `rope_theta`."""
    require_setting("partial_rotary_factor", parameters.get("partial_rotary_factor"), 1.0)
    base = parameters.get("rope_theta", base)
    kind = parameters.get("rope_type", parameters.get("type"))
    if kind == "default" or (kind is None and "factor" not in parameters):
        return Rotary(base=base)
    if kind == "linear":
        return Rotary(base=base, factor=parameters["factor"])
    if kind == "llama3":
        return Rotary(
            base=base,
            factor=parameters["factor"],
            original_positions=parameters["original_max_position_embeddings"],
            low_turns=parameters["low_freq_factor"],
            high_turns=parameters["high_freq_factor"],
        )
    raise InputError(f"the rope_scaling {kind!r} is not implemented; linear and llama3 are")
