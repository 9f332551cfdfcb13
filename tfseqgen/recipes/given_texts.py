"""The forms in which `train` and `tune` take their texts and their model, brought to one."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import keras

from tfseqgen.data.cells import is_frame
from tfseqgen.data.conversations import Conversations
from tfseqgen.data.examples import Examples, Pairs, PlainTexts
from tfseqgen.data.tables.examples import read_table
from tfseqgen.engine.inputs import as_examples, unpack_arguments
from tfseqgen.errors import InputError, SettingError
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.loading import load_generator, with_settings
from tfseqgen.pretrained.names import is_pretrained
from tfseqgen.recipes.generator_settings import GeneratorSettings
from tfseqgen.storage import is_path

_DETAILS = ("records", "places", "origins")


class GivenTexts(NamedTuple):
    """Texts as the user gave them: each side is a path, a sequence of texts, or None.

    Attributes:
        groups: for the rows of a table, a key; rows that share one are held out together.
        details: the `records`, `places` and `origins` of the examples, where they have any.
    """

    sources: Any
    targets: Any
    groups: Sequence[str] | None = None
    details: Mapping[str, Sequence[Any]] = {}

    @property
    def sides(self) -> list[Any]:
        """The sides that are not None, the source's first."""
        return [side for side in (self.sources, self.targets) if side is not None]


def training_and_validation(
    settings: Any, *, keep_columns: bool = False
) -> tuple[GivenTexts, GivenTexts | None]:
    """Return the training texts of `train` or `tune`, and any validation texts.

    Args:
        keep_columns: whether a table's other columns are kept, for a reward.
    """
    sources, validation = settings.sources, settings.validation_data
    if settings.data is not None:
        sources = read_table(settings.data, keep_columns=keep_columns, **settings.columns)
    if settings.valid_data is not None:
        validation = read_table(settings.valid_data, keep_columns=keep_columns, **settings.columns)
    if files := settings.given("valid_source", "valid_target"):
        validation = tuple(files.values())
    return given_texts(sources, settings.targets), given_validation(validation)


def given_texts(sources: Any, targets: Any) -> GivenTexts:
    """Part a table, a frame or conversations into sides. Paths and texts stay as they are."""
    if sources is None or targets is not None or is_path(sources):
        return GivenTexts(sources, targets)
    examples = as_examples(sources)
    is_table = isinstance(sources, Examples) or is_frame(sources)
    groups = examples.inputs if is_table else None
    if isinstance(examples, Conversations):
        group_by_id = dict(zip(map(id, examples.conversations), examples.groups, strict=True))
        examples = examples.turns()
        groups = [group_by_id[id(messages)] for messages in examples.origins or []]
    details = {name: x for name in _DETAILS if (x := getattr(examples, name)) is not None}
    if isinstance(examples, Pairs):
        return GivenTexts(examples.sources, examples.targets, groups, details)
    if is_table and isinstance(examples, PlainTexts):
        return GivenTexts(None, examples.texts, groups, details)
    return GivenTexts(examples.inputs, None, groups, details)


def given_validation(data: Any) -> GivenTexts | None:
    """Return the sides of `validation_data`, or of anything in its form."""
    if data is None:
        return None
    is_paths = isinstance(data, tuple) and all(map(is_path, data))
    first, second = (*data, None)[:2] if is_paths else unpack_arguments(data)
    return given_texts(first, second)


def starting_model(model: Any, settings: GeneratorSettings, *names: str) -> Generator:
    """Return a generator as it is, or load the one that a name or a path stands for.

    Args:
        names: the settings that go to a pretrained model, beside `lora` and those for chat.
    """
    options = settings.given("lora", "dtype", *names) | settings.chat_options
    if isinstance(model, Generator):
        return with_settings(model, **options)
    if not is_path(model):
        what = "a result: pass its .model" if hasattr(model, "model") else f"{model!r:.60}"
        raise InputError(f"expected a generator, its file or a pretrained model's name, not {what}")
    out = settings.out
    if out and Path(out).exists() and Path(model).exists() and Path(out).samefile(model):
        raise SettingError(f"{out}: is the model to tune; give `out` another name")
    keras.utils.set_random_seed(settings.random_seed)  # New adapters are random.
    return load_generator(model, **options)


def as_first_released(model: Generator, settings: GeneratorSettings, name: Any) -> None:
    """To resume a run of the first releases, apply no chat template that was not asked for."""
    if is_path(name) and is_pretrained(name) and not settings.chat:
        model.preprocessor.chat = False
