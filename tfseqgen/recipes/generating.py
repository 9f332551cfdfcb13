"""The `generate` recipe."""

import dataclasses
import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from tfseqgen import samplers
from tfseqgen.data.options import REASON_COLUMN
from tfseqgen.errors import InputError, SettingError
from tfseqgen.pretrained.names import is_export
from tfseqgen.recipes.decoding import NOT_IN_CTRANSLATE2, WritingSettings
from tfseqgen.recipes.outputs import Summary, note
from tfseqgen.recipes.settings import Count, File, recipe, setting
from tfseqgen.recipes.shared_settings import INPUTS, OUTPUTS, column_setting
from tfseqgen.recipes.teacher_settings import TeacherSettings

if TYPE_CHECKING:
    from tfseqgen.generation.generator import Generator

_BEST_OF = "Best-of-n"
_OUTPUT_COLUMN = "output"
_STANDARD_INPUT = "standard input"


@dataclasses.dataclass(frozen=True, kw_only=True)
class GenerateSettings(WritingSettings, TeacherSettings):
    """Write one line of output for each line of input, or a table back with its outputs."""

    input: File | None = setting(INPUTS, "FILE", "the inputs, one a line", default=_STANDARD_INPUT)
    column: str | None = column_setting("the input")
    output_column: str | None = setting(
        OUTPUTS, "NAME", "the column to add to the table", default=_OUTPUT_COLUMN
    )
    best_of: Count | None = setting(_BEST_OF, "N", "sample N outputs, and keep the best")
    reward: list[str] | None = setting(
        _BEST_OF, "NAME[=WEIGHT]", "what chooses it, or ranks a beam's list; as for tune"
    )
    emit: Callable[[Summary], None] = print

    def __post_init__(self) -> None:
        if self.n_best not in (None, 1) and not self.json:
            raise SettingError("`n_best` needs `json`: plain output has one line for each input")
        super().__post_init__()
        self.require("column", by=["output_column"])
        self.require("reward", by=["best_of"])
        self.require_question(self.reward)
        if self.reward and not self.given("best_of", "beam"):
            raise SettingError("`reward` chooses among outputs: give `best_of` or `beam`")
        if self.beam:
            self.refuse(["best_of"], "samples at random: a `reward` alone ranks the `beam`'s list")
        if self.quantization or is_export(self.model):
            self.refuse(["best_of", "reward"], NOT_IN_CTRANSLATE2)
        if self.column is not None:
            self.refuse(["json"], "cannot go with `column`, which keeps the table's own format")

    @property
    def input_file(self) -> File | None:
        """The file to read, or None for standard input."""
        return None if self.input == "-" else self.input


@recipe(GenerateSettings)
def generate(settings: GenerateSettings) -> None:
    """Answer each line of the input, or write a table with its answers to standard output.

    Args:
        emit: is called with each line's answer, as soon as there is one.
    """
    if settings.column is not None:
        _answer_table(settings, settings.column)
        return
    controls = settings.read_controls()
    model, to = settings.load_model()
    options = {"sampler": _sampler(settings, model), "to": to, **controls}
    for outputs in model.iter_generate(_input_lines(settings.input_file), **options):
        best = outputs[0]
        n_best = {"n_best": [output._asdict() for output in outputs]} if settings.n_best else {}
        line = best.text.replace("\r", "\\r").replace("\n", "\\n")
        settings.emit(Summary(line, best._asdict() | n_best))


def _sampler(settings: GenerateSettings, model: "Generator") -> Any:
    sampler: Any = settings.sampler_for(model)
    if settings.reward:
        from tfseqgen.recipes.reward_names import parse_rewards

        reward = parse_rewards(settings.reward, model, teacher=settings.open_teacher)
        if settings.best_of:
            sampler = settings.random_sampler(samplers.BestOf.usual_temperature(reward))
        sampler = samplers.BestOf(settings.best_of or sampler.width, reward, sampler=sampler)
    return sampler


def _answer_table(settings: GenerateSettings, column: str) -> None:
    from tfseqgen.data.tables.examples import read_prompts
    from tfseqgen.data.tables.opening import open_table_file, read_text_table, suffix_of

    if settings.input_file is None:
        table = read_text_table(sys.stdin.buffer, _STANDARD_INPUT, [[column]])
    else:
        table = open_table_file(settings.input_file, [[column]])
    if table.is_binary and sys.stdout.isatty():
        raise InputError(f"this table is not for a terminal: add > FILE{suffix_of(table.name)}")
    added = settings.output_column or _OUTPUT_COLUMN
    reasons = REASON_COLUMN
    if added != _OUTPUT_COLUMN or table.has(reasons):
        reasons = f"{added}_{reasons}"
    for name in filter(table.has, [added, reasons]):
        raise SettingError(
            f"{table.name}: has a column {name} already; give another `output_column`"
        )
    inputs = read_prompts(table, column)
    controls = settings.read_controls()
    model, to = settings.load_model()
    answers = model.iter_generate(inputs, sampler=_sampler(settings, model), to=to, **controls)
    rows = ([best.text, best.finish_reason] for best, *_ in answers)
    table.write_with([added, reasons], rows, sys.stdout.buffer)


def _input_lines(path: File | None) -> Iterable[str]:
    """Read and check a file whole. A pipe or a terminal is answered as its lines come."""
    from tfseqgen.data.arriving_lines import ArrivingLines
    from tfseqgen.data.lines import Lines
    from tfseqgen.data.reading import decode_lines
    from tfseqgen.data.tables.examples import column_or_lines

    if path is not None:
        return column_or_lines(path, None)
    if sys.stdin.isatty():
        note("Type a line and press Enter. Ctrl-D ends.")
    elif sys.stdin.seekable():
        return Lines(decode_lines(sys.stdin.buffer, _STANDARD_INPUT))
    return ArrivingLines(sys.stdin.buffer, _STANDARD_INPUT)
