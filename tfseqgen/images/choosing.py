"""An extractor from what the user names."""

from pathlib import Path
from typing import Any

from tfseqgen.engine.loading import load_keras_file
from tfseqgen.errors import InputError
from tfseqgen.images import inception_weights
from tfseqgen.images.checkpoints import pretrained_extractor
from tfseqgen.images.extractor import Extractor
from tfseqgen.images.inception import Inception
from tfseqgen.pretrained.names import is_pretrained
from tfseqgen.storage import PathLike, is_keras_file

NAMES = ("keras", "2015")


def load_extractor(extractor: Any = "keras", *, weights: PathLike | None = None) -> Extractor:
    """Load a network once, to share it among metrics and comparisons.

    Args:
        extractor: "keras" for `keras.applications.InceptionV3`; "2015" for the network of the
            papers; timm's InceptionV3 or a DINOv2, as `hf://OWNER/NAME` or a folder; a `.keras`
            file; a Keras model; a callable; or an `Extractor`.
        weights: the file of the named network's weights. Without it, an InceptionV3 downloads.
    """
    if weights is not None and not Path(weights).is_file():
        raise InputError(f"{weights}: cannot read: No such file")
    if isinstance(extractor, str | int) and (name := str(extractor).lower()) in NAMES:
        is_2015 = name == "2015"
        read = inception_weights.weights_of_2015 if is_2015 else inception_weights.keras_weights
        inception = Inception(read(weights), "2015" if is_2015 else "Keras")
        if weights is not None and not inception_weights.is_published(weights):
            inception.notes.append(
                f"{weights} is not the published file of this network's weights."
            )
        return inception
    if is_pretrained(extractor):
        if weights is not None:
            raise InputError(f"{extractor} has its own weights, and takes no others")
        return pretrained_extractor(extractor)
    if isinstance(extractor, str | Path):
        if not is_keras_file(extractor):
            raise InputError(
                "the extractor must be keras, 2015, hf://OWNER/NAME, a folder with a config.json "
                f"or a .keras file, not {extractor}"
            )
        model = load_keras_file(extractor, compile=False)
        if weights is not None:
            try:
                model.load_weights(weights)
            except (OSError, ValueError) as error:
                raise InputError(f"{weights}: not weights for {extractor}") from error
        return Extractor(model)
    if weights is not None:
        raise InputError("weights go only with an extractor that is given by name or as a file")
    return extractor if isinstance(extractor, Extractor) else Extractor(extractor)
