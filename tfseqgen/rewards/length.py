import keras

from tfseqgen.errors import InputError, require_count
from tfseqgen.generation.samples import Samples
from tfseqgen.rewards.reward import ReadyReward


@keras.saving.register_keras_serializable(package="tfseqgen")
class Length(ReadyReward):
    """-|words - target| / target: 0 at the wanted number of space-separated words, else less.

    With no `target`, each output should be as long as its reference or, failing that, its source.

    >>> Length(4)(Samples(outputs=["one two three", "one two three four"]))
    [-0.25, 0.0]
    """

    def __init__(self, target: int | None = None) -> None:
        self.target = None if target is None else require_count("target", target)

    def __call__(self, samples: Samples) -> list[float]:
        if self.target is not None:
            targets = [self.target] * len(samples)
        elif (texts := samples.references or samples.source_texts) is not None:
            targets = [len(text.split()) for text in texts]
        else:
            raise InputError("the reward Length needs a target length when there are no texts")
        return [
            -abs(len(output.split()) - target) / max(target, 1)
            for output, target in zip(samples.outputs, targets, strict=True)
        ]
