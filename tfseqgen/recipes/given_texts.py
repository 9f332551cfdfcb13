"""The forms in which `train` and `tune` take their texts, brought to one."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tfseqgen.data.cells import is_frame
from tfseqgen.data.conversations import Conversations, Message, as_plain_text, holds_conversations
from tfseqgen.data.examples import Examples, Pairs, PlainTexts
from tfseqgen.data.tables.examples import read_table
from tfseqgen.engine.inputs import as_examples, unpack_arguments
from tfseqgen.generation.generator import Generator
from tfseqgen.storage import is_path

ModelGetter = Callable[[], Generator | None]


class GivenTexts(NamedTuple):
    """Texts as the user gave them: each side is a path, a sequence of texts, or None.

    Attributes:
        groups: for the rows of a table, a key; rows that share one are held out together.
        records: those rows, for a reward.
    """

    sources: Any
    targets: Any
    groups: Sequence[str] | None = None
    records: Sequence[str] | None = None

    @property
    def sides(self) -> list[Any]:
        """The sides that are not None, the source's first."""
        return [side for side in (self.sources, self.targets) if side is not None]


def training_and_validation(
    settings: Any, model: ModelGetter, *, keep_columns: bool = False
) -> tuple[GivenTexts, GivenTexts | None]:
    """Return the training texts of `train` or `tune`, and any validation texts.

    Args:
        model: is called only if the model's chat template may be needed.
        keep_columns: whether a table's other columns are kept, for a reward.
    """
    sources, validation = settings.sources, settings.validation_data
    if settings.data is not None:
        sources = read_table(settings.data, keep_columns=keep_columns, **settings.columns)
    if settings.valid_data is not None:
        validation = read_table(settings.valid_data, keep_columns=keep_columns, **settings.columns)
    if files := settings.given("valid_source", "valid_target"):
        validation = tuple(files.values())
    return given_texts(sources, settings.targets, model), given_validation(validation, model)


def given_texts(sources: Any, targets: Any, model: ModelGetter) -> GivenTexts:
    """Part a table, a frame or conversations into sides. Paths and texts stay as they are."""
    if sources is None or targets is not None or is_path(sources):
        return GivenTexts(sources, targets)
    if holds_conversations(sources):
        sources = Conversations(sources)
    is_table = isinstance(sources, Examples) or is_frame(sources)
    examples = as_examples(sources)
    groups = examples.inputs if is_table else None
    if isinstance(examples, Conversations):
        examples, groups = _turns(examples, model())
    if isinstance(examples, Pairs):
        return GivenTexts(examples.sources, examples.targets, groups, examples.records)
    if is_table and isinstance(examples, PlainTexts):
        return GivenTexts(None, examples.texts, groups, examples.records)
    return GivenTexts(examples.inputs, None, groups, examples.records)


def given_validation(data: Any, model: ModelGetter) -> GivenTexts | None:
    """Return the sides of `validation_data`, or of anything in its form."""
    if data is None:
        return None
    is_paths = isinstance(data, tuple) and all(map(is_path, data))
    first, second = (*data, None)[:2] if is_paths else unpack_arguments(data)
    return given_texts(first, second, model)


def prompt_maker(model: Generator | None) -> Callable[[Sequence[Message]], str]:
    """Return what turns messages into a prompt. A model with a chat template is set to use it."""
    if model is None:
        return as_plain_text
    model.preprocessor.use_chat_template()
    return model.preprocessor.render_prompt


def _turns(examples: Conversations, model: Generator | None) -> tuple[Examples, list[str]]:
    """Return the conversations' turns, and a group for each that keeps a conversation whole."""
    turns = examples.turns(prompt_maker(model))
    groups = []
    for messages in examples.conversations:
        asked = [message for message in messages if message["role"] != "assistant"]
        count = len(messages) - len(asked) if isinstance(turns, Pairs) else 1
        groups += [as_plain_text(asked)] * count
    return turns, groups
