"""The student beside its teacher, on inputs that it has not learned."""

import dataclasses
import itertools
import time
import warnings
from typing import Any

from tfseqgen.data.prompts import as_prompt
from tfseqgen.errors import LostTextWarning
from tfseqgen.generation.generator import Generator
from tfseqgen.results.result import Result
from tfseqgen.results.verdict import Verdict
from tfseqgen.scoring.texts import compare_texts
from tfseqgen.teaching.labelling import Labelled
from tfseqgen.teaching.local_teacher import LocalTeacher
from tfseqgen.teaching.prompts import Template
from tfseqgen.teaching.teacher import Teacher

_METRICS = ["chrf", "bleu"]
_SECONDS_TO_TIME = 10


@dataclasses.dataclass(frozen=True)
class TeacherComparison:
    """How a student compares with its teacher. Both run in int8, where that is safe.

    Attributes:
        agreement: the student's scores, with the teacher's outputs as the references.
        same: the share of the outputs that are the teacher's own.
        quality: both models' scores against the references, if there are any.
        speeds, sizes: inputs a second, and the bytes of the weights, by "student" and "teacher".
            A server's size is not known.
    """

    agreement: Result
    same: float
    quality: Result | None
    speeds: dict[str, float]
    sizes: dict[str, int]

    @property
    def verdict(self) -> Verdict:
        """Whether the student's outputs are nearer to the teacher's than a trivial system's are."""
        assert self.agreement.verdict is not None
        return self.agreement.verdict


def compare_with_teacher(
    model: Generator,
    teacher: Teacher,
    template: Template,
    tests: Labelled,
    references: dict[str, list[str]],
) -> TeacherComparison:
    sources, theirs = tests.sources, [labels[0].text.strip() for labels in tests.labels]
    student = LocalTeacher(model, "the student")
    with warnings.catch_warnings(action="ignore", category=LostTextWarning):
        ours = [text.strip() for text in student.writer.generate(sources)]
    shown = list(map(as_prompt, sources))
    agreement = compare_texts(
        {"the student": ours}, references=theirs, sources=shown, metrics=_METRICS
    )
    quality = None
    if references:
        sets = list(map(list, itertools.zip_longest(*(references[x] for x in sources))))
        outputs = {"teacher": theirs, "student": ours}
        quality = compare_texts(outputs, references=sets, sources=shown, metrics=_METRICS)

    speeds = {
        "student": _speed(student, sources),
        "teacher": len(sources) / max(tests.seconds, 1e-6),
    }
    sizes = {"student": _size(student)}
    if isinstance(teacher, LocalTeacher):  # Timed again, as the student is. A server would charge.
        speeds["teacher"] = _speed(teacher, list(map(template.fill, sources)))
        sizes["teacher"] = _size(teacher)
    same = sum(map(str.__eq__, ours, theirs)) / len(ours)
    return TeacherComparison(agreement, same, quality, speeds, sizes)


def _speed(model: LocalTeacher, prompts: list[str]) -> float:
    """Return the inputs a second, in batches that grow until enough time has passed."""
    done, size, start = 0, 16, time.perf_counter()
    while done < len(prompts) and time.perf_counter() - start < _SECONDS_TO_TIME:
        done += len(list(model.write(prompts[done : done + size], 1, 0.0)))
        size *= 4
    return done / (time.perf_counter() - start)


def _size(model: LocalTeacher) -> int:
    writer: Any = model.writer
    return writer.weight_bytes if model.is_exported else 4 * writer.count_params()
