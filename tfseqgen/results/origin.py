import dataclasses


@dataclasses.dataclass(frozen=True)
class Origin:
    """The extractor, weights and resize that made some features.

    Only those of one origin compare.
    """

    extractor: str
    weights: str
    resize: str
    # A callable has no weights to hash, so it is known by its answer to one fixed image.
    probe_shape: list[int] | None = dataclasses.field(default=None, compare=False)
    probe_answer: list[float] | None = dataclasses.field(default=None, compare=False)

    def __str__(self) -> str:
        return f"{self.extractor} (weights {self.weights[:12]}, resize {self.resize})"
