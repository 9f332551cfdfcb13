import warnings
from collections.abc import Callable, Sequence
from typing import Any

import keras

from tfseqgen.engine.logs import declare_direction
from tfseqgen.errors import InputError, InputWarning, require_choice, require_count
from tfseqgen.images.choosing import load_extractor
from tfseqgen.images.metrics import (
    GENERATED,
    REAL,
    FrechetInceptionDistance,
    InceptionScore,
    KernelInceptionDistance,
)
from tfseqgen.images.pixels import ValueRange, check_value_range
from tfseqgen.images.sources import ImageSet, real_image_set
from tfseqgen.storage import PathLike

_KINDS = {
    "fid": FrechetInceptionDistance,
    "kid": KernelInceptionDistance,
    "is": InceptionScore,
}


class ImageScores(keras.callbacks.Callback):
    """Adds image metrics to any Keras model's logs. Put it before the callbacks that read them.

    The real images are read once, and one pass of the extractor feeds every metric.

    Args:
        real: a folder, a `.npz` file, an array or a dataset.
        generate: called with no arguments; returns the images to score, as an array or in batches.
            With the same noise each time, the scores change only with the generator.
        metrics: any of "fid", "kid" and "is".
        value_range: of the generated pixels, and of the real ones if there is no `real_range`.
        every: scores the first epoch, and then each one of this many. The others log the latest
            score, since Keras's loggers need the same keys in every epoch.
        extractor, weights: see `images.load_extractor`.
    """

    def __init__(
        self,
        real: Any,
        generate: Callable[[], Any],
        *,
        metrics: Sequence[str] = ("fid",),
        value_range: ValueRange | None = None,
        real_range: ValueRange | None = None,
        every: int = 1,
        extractor: Any = "keras",
        weights: PathLike | None = None,
    ) -> None:
        super().__init__()
        kinds = [_KINDS[require_choice("a metric", name, _KINDS)] for name in metrics]
        self.generate = generate
        self.every = require_count("every", every)
        self.value_range = check_value_range(value_range)
        self._real: ImageSet | None = real_image_set(real, real_range, self.value_range)
        self._latest: dict[str, float] = {}
        self._extractor = load_extractor(extractor, weights=weights)
        self._metrics = [kind(extractor=self._extractor) for kind in kinds]
        for metric in self._metrics:
            declare_direction(metric.name, higher_is_better=metric.name == "is")

    def on_train_begin(self, logs: Any = None) -> None:
        if self._real is not None:
            self._feed(REAL, self._real)
            self._real = None

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if not self._latest or (epoch + 1) % self.every == 0:
            generated = self.generate()
            try:
                self._feed(GENERATED, ImageSet(generated, "the generated images", self.value_range))
                self._latest = {metric.name: float(metric.result()) for metric in self._metrics}
            except InputError as error:
                if not self._latest:  # At first it is a wrong setting; later, a bad epoch.
                    raise
                warnings.warn(
                    f"epoch {epoch + 1} was not scored: {error}", InputWarning, stacklevel=1
                )
        logs.update(self._latest)

    def _feed(self, side: int, images: ImageSet) -> None:
        for metric in self._metrics:
            metric.reset_state(keep_real=side == GENERATED)
        for _, extraction in self._extractor.extract_all(images.batches()):
            for metric in self._metrics:
                metric.add_extraction(side, extraction)
