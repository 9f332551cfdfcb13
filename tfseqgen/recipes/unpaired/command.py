"""The `unpaired` recipe."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfseqgen.networks.options import WIDTH
from tfseqgen.recipes.outputs import Summary
from tfseqgen.recipes.settings import (
    Count,
    File,
    Positive,
    Switch,
    argument,
    recipe,
    setting,
    switch,
)
from tfseqgen.recipes.shared_settings import (
    INPUTS,
    MODEL,
    OUTPUTS,
    UNPAIRED_MINUTES,
    JobSettings,
    column_setting,
    minutes_setting,
)
from tfseqgen.recipes.teacher_settings import TEACHER, TEACHER_NAMES, TeacherSettings
from tfseqgen.storage import check_writable
from tfseqgen.teaching.prompts import Template

if TYPE_CHECKING:
    from tfseqgen.recipes.unpaired.recipe import Recipe

_TASKS = ("style", "summarize", "translate")


@dataclasses.dataclass(frozen=True, kw_only=True)
class UnpairedSettings(JobSettings, TeacherSettings):
    """Unsupervised style transfer, summarization or translation, from two non-parallel corpora."""

    task: str = argument("TASK", "what to learn", choices=_TASKS)
    a: File = argument("A", "the texts of domain a, one a line; to summarize, the documents")
    b: File = argument("B", "those of domain b; to summarize, summaries of other documents")
    column: str | None = column_setting("A and of B")
    word_list: File | None = setting(
        INPUTS, "FILE", "to translate: lines of a word of A and its translation in B"
    )
    minutes: Positive | None = minutes_setting(
        f"what the corpora call for, up to {UNPAIRED_MINUTES}"
    )
    start_from: File | None = setting(
        MODEL,
        "MODEL",
        "start from a pretrained model, as hf://OWNER/NAME or a folder, or an earlier run's file",
        names=["--from"],
    )
    length: Count | None = setting(MODEL, "WORDS", "the length of a summary", default="as in B")
    lowercase: Switch = switch(MODEL, "read and write all text in lower case")
    width: Count | None = setting(MODEL, "N", "the hidden size, a multiple of 4", default=WIDTH)
    subwords: Count | None = setting(MODEL, "N", "share N subwords, in place of words")
    teacher: Any = setting(TEACHER, "TEACHER", f"who proposes the pseudo-pairs: {TEACHER_NAMES}")
    prompt: str | None = setting(
        TEACHER,
        "TEMPLATE",
        "what it is asked, to write B: {text} is the input, and {examples} a few texts of B",
        default="the best of a few",
    )
    reverse_prompt: str | None = setting(TEACHER, "TEMPLATE", "the same, to write the style of A")
    labels: File | None = setting(
        OUTPUTS, "FILE.jsonl", "where its labels are kept", default="beside the model's file"
    )
    details: Switch = switch(OUTPUTS, "print every score, baseline and setting")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, task in (
            ("length", "summarize"),
            ("word_list", "translate"),
            ("reverse_prompt", "style"),
        ):
            if self.task != task:
                self.refuse([name], f"applies only to {task}")
        self.require("teacher", by=["prompt", "reverse_prompt", "labels"])
        if self.task == "translate":
            self.refuse(["teacher"], "needs no second corpus, if it can translate: use distill")
        for prompt in self.given("prompt", "reverse_prompt").values():
            Template(prompt)

    def teaching(self) -> dict[str, Any]:
        """Open the teacher, if there is one, and return a `Recipe`'s keywords for it."""
        if self.open_teacher is None:
            return {}
        prompts = {to: x for to, x in (("a", self.reverse_prompt), ("b", self.prompt)) if x}
        labels = self.labels or (self.out and f"{self.out}.labels.jsonl")
        return {"teacher": self.open_teacher(), "prompts": prompts, "labels": labels}


@recipe(UnpairedSettings)
def unpaired(settings: UnpairedSettings) -> Summary:
    """Train a task's `Recipe` on two files, save its model, and return its score card."""
    inputs = settings.given("a", "b", "word_list")
    if settings.start_from is not None and Path(settings.start_from).is_file():
        inputs["start_from"] = settings.start_from
    settings.check_outputs(inputs, labels=check_writable)

    from tfseqgen.alignment.word_list import read_word_list
    from tfseqgen.data.tables.examples import column_or_lines
    from tfseqgen.recipes.job import Job, resumes_older_run
    from tfseqgen.unpaired.corpora import checked_corpora

    a, b = (column_or_lines(x, settings.column, as_prompts=False) for x in (settings.a, settings.b))
    corpora = checked_corpora(a, b, (str(settings.a), str(settings.b)))
    options = settings.given("start_from", "length", "lowercase", "width", "subwords")
    if settings.word_list is not None:
        options["word_list"] = read_word_list(settings.word_list)
    options["as_first_released"] = resumes_older_run(settings, inputs, ignored=["details"])
    job = Job(settings, inputs, ignored=["details"])
    task = recipe_class(settings.task)(*corpora.values(), **options | settings.teaching())
    if settings.start_from is not None and job.checkpoint:
        job.checkpoint.depends_on_weights("the starting model", task.model)
    task.model = job.as_stored(task.model, *corpora.values())

    sizes = (f"{len(texts)} texts of {name}" for name, texts in task.training.items())
    origin = "a teacher's labels and " * (settings.teacher is not None) + "rule-based edits"
    job.note(f"Training on {' and '.join(sizes)}: from {origin}.")
    with job.training():
        task.fit(minutes=settings.minutes, callbacks=[*job.callbacks, *settings.callbacks])
        for to, proposals in task.proposals.items():
            job.note(f"To write {to}, {proposals}.")
        card = job.unless_interrupted(task.score_card)
        scores = None if card is None else {"held out": {x: card[x].value for x in card.metrics}}
        saved = job.save(task.model, scores=scores)
        job.note(saved.message)
    job.exit_if_interrupted()
    assert card is not None
    card = dataclasses.replace(card, is_brief=not settings.details)
    examples = card.examples["Outputs"]
    if not settings.details:  # One for each direction.
        examples = examples[:: max(len(examples) // len(task.writes), 1)]
    job.finish()
    return Summary(
        "\n\n".join(map(str, [card, *examples])),
        {"model": saved.model, "export": saved.export, "alarms": task.alarms, **card.to_dict()},
    )


def recipe_class(task: str) -> "type[Recipe]":
    """Return the class that learns a task, by the task's name on the command line."""
    from tfseqgen.recipes.unpaired.style_transfer import StyleTransfer
    from tfseqgen.recipes.unpaired.summarization import Summarization
    from tfseqgen.recipes.unpaired.translation import Translation

    classes: list[type[Recipe]] = [StyleTransfer, Summarization, Translation]
    return classes[_TASKS.index(task)]
