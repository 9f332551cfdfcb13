"""Opening a saved model that scores outputs, for use as a reward, a judge or a metric."""

from tfseqgen.engine.loading import load
from tfseqgen.errors import InputError
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.loading import load_generator
from tfseqgen.generation.scorers.reconstructor import Reconstructor
from tfseqgen.generation.scorers.scorer import Scorer
from tfseqgen.storage import is_keras_file


def load_scorer(path: str) -> Scorer | Reconstructor:
    """Return the reward model, the discriminator or the reconstructor in a file."""
    loaded = load(path)
    if isinstance(loaded, Scorer | Reconstructor):
        return loaded
    advice = ""
    if isinstance(loaded, Generator):
        advice = f"; if it writes sources from outputs, give it as reconstruction:{path}"
    raise InputError(
        f"{path}: holds a {type(loaded).__name__}, and not a RewardModel, a Discriminator or a "
        f"Reconstructor{advice}"
    )


def load_reconstructor(name: str) -> Reconstructor:
    """Return a saved reconstructor, or make one of any generator that writes the other way."""
    loaded = load(name) if is_keras_file(name) else load_generator(name)
    if isinstance(loaded, Reconstructor):
        return loaded
    if not (isinstance(loaded, Generator) and loaded.is_conditional):
        raise InputError(f"{name}: holds a {type(loaded).__name__}, which cannot write sources")
    return Reconstructor(loaded)
