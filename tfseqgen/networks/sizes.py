import dataclasses
from typing import Any

from tfseqgen.errors import InputError, require_count


@dataclasses.dataclass(frozen=True, kw_only=True)
class Sizes:
    """The arguments that both built-in backbones take, checked."""

    vocabulary_size: int
    width: int
    encoder_depth: int
    decoder_depth: int
    heads: int
    dropout: float
    source_vocabulary_size: int | None

    def __post_init__(self) -> None:
        require_count("vocabulary_size", self.vocabulary_size)
        require_count("width", self.width)
        require_count("depth", self.encoder_depth, minimum=0)
        require_count("depth", self.decoder_depth)
        if self.source_vocabulary_size is not None and not self.encoder_depth:
            raise InputError("a decoder-only network has one vocabulary, for prompts and outputs")

    def as_config(self) -> dict[str, Any]:
        return dataclasses.asdict(self)
