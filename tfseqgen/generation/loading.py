from tfseqgen.engine.loading import load
from tfseqgen.errors import InputError
from tfseqgen.generation.generator import Generator
from tfseqgen.storage import PathLike


def load_generator(path: PathLike) -> Generator:
    model = load(path)
    if not isinstance(model, Generator):
        raise InputError(f"{path}: holds a {type(model).__name__}, which does not write text")
    return model
