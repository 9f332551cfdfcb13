"""Having a teacher label inputs, within a time, and never the same input twice."""

import dataclasses
import math
import re
import time
import warnings
from collections.abc import Sequence

import tqdm

from tfseqgen import storage
from tfseqgen.data.prompts import pack
from tfseqgen.errors import InputError, InputWarning
from tfseqgen.teaching.label_file import LabelFile
from tfseqgen.teaching.prompts import Template
from tfseqgen.teaching.teacher import Label, Teacher

_FIRST_BATCH = 16
_SECONDS_A_BATCH = 10  # What a killed run may lose of a local teacher's work.
_MOST_EMPTY_IN_A_ROW = 50
_REASONING = re.compile(r"\A\s*<think>.*?</think>\s*", re.DOTALL)


@dataclasses.dataclass(frozen=True)
class Labelled:
    """The inputs that have labels, each one's labels, and the teacher's time for them all."""

    sources: list[str]
    labels: list[list[Label]]
    seconds: float


@dataclasses.dataclass(frozen=True)
class Labeller:
    """Asks a teacher for `samples` labels of each input, unless the `file` has them."""

    teacher: Teacher
    template: Template
    file: LabelFile
    samples: int = 1
    temperature: float = 0.0

    def count_missing(self, sources: Sequence[str]) -> int:
        return sum(self._key(source) not in self.file for source in sources)

    def label(self, sources: Sequence[str], minutes: float | None = None) -> Labelled:
        """Label the sources in order, until the time is up. Call the teacher's `announce` first.

        Labels in the file count with the time that they took, so that a second run gets the same.
        """
        keys = [self._key(source) for source in sources]
        missing = [row for row, key in enumerate(keys) if key not in self.file]
        spent = sum(self.file.seconds(key) for key in keys if key in self.file)
        limit = math.inf if minutes is None else 60 * minutes
        if missing and spent < limit:
            try:
                unanswered = self._fill(
                    [sources[x] for x in missing], [keys[x] for x in missing], limit - spent
                )
                self._report(unanswered, sum(key in self.file for key in keys))
            except InputError as error:
                if self.file.path is None or not self.file.count:
                    raise
                message = str(error) if str(error).endswith((".", "?")) else f"{error}."
                kept = f"{self.file.count:,} labels are in {self.file.path}, for the next run"
                raise InputError(f"{message} {kept}") from None
        rows = [row for row, key in enumerate(keys) if key in self.file]
        labels = [list(map(_without_reasoning, self.file.labels(keys[x]))) for x in rows]
        seconds = sum(self.file.seconds(keys[row]) for row in rows)
        return Labelled([sources[x] for x in rows], labels, seconds)

    def _fill(self, sources: list[str], keys: list[str], seconds: float) -> list[str]:
        """Return the sources that got no label. Those are not kept, so a later run asks again."""
        done, spent, size, in_a_row = 0, 0.0, _FIRST_BATCH, 0
        unanswered: list[str] = []
        bar = tqdm.tqdm(
            total=len(sources), desc="Labelling", unit=" inputs", disable=None, leave=False
        )
        with bar:
            while done < len(sources) and spent < seconds and in_a_row < _MOST_EMPTY_IN_A_ROW:
                batch, last = sources[done : done + size], time.monotonic()
                prompts = list(map(self.template.fill, batch))
                for row, labels in self.teacher.write(prompts, self.samples, self.temperature):
                    now = time.monotonic()
                    if any(label.text.strip() for label in labels):
                        self.file.add(keys[done + row], batch[row], labels, now - last)
                        spent, last, in_a_row = spent + self.file.seconds(keys[done + row]), now, 0
                    else:
                        unanswered.append(batch[row])
                        in_a_row += 1
                    bar.update()
                done += len(batch)
                suited = done / max(spent, 1e-3) * _SECONDS_A_BATCH
                size = int(min(max(suited, _FIRST_BATCH), self.teacher.batch_size))
        return unanswered + (sources[done:] if in_a_row >= _MOST_EMPTY_IN_A_ROW else [])

    def _report(self, unanswered: list[str], answered: int) -> None:
        """A few inputs that a teacher will not label must not stop every run."""
        if not unanswered:
            return
        cause = f" It last {self.teacher.refusal}" if self.teacher.refusal else ""
        message = (
            f"{self.teacher.name} gave no label for {len(unanswered):,} of the inputs, "
            f"such as {unanswered[0][:60]!r}.{cause}"
        )
        if len(unanswered) > answered:
            raise InputError(message)
        warnings.warn(message, InputWarning, stacklevel=3)

    def _key(self, source: str) -> str:
        request = [
            self.teacher.identity,
            self.samples,
            self.temperature,
            pack(self.template.fill(source)),
        ]
        return storage.digest([repr(request).encode()])


def _without_reasoning(label: Label) -> Label:
    """A reasoning model thinks aloud before its answer, which the student is not to learn."""
    return label._replace(text=_REASONING.sub("", label.text))
