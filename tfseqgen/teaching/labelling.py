"""Having a teacher label inputs, within a time, and never the same input twice."""

import dataclasses
import math
import time
from collections.abc import Sequence

import tqdm

from tfseqgen import storage
from tfseqgen.data.prompts import pack
from tfseqgen.errors import InputError
from tfseqgen.teaching.label_file import LabelFile
from tfseqgen.teaching.prompts import Template
from tfseqgen.teaching.teacher import Label, Teacher

_FIRST_BATCH = 16
_SECONDS_A_BATCH = 10  # What a killed run may lose of a local teacher's work.
_MOST_EMPTY_IN_A_ROW = 50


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

    def label(self, sources: Sequence[str], minutes: float | None = None) -> Labelled:
        """Label the sources in order, until the time is up.

        Labels in the file count with the time that they took, so that a second run gets the same.
        """
        keys = [self._key(source) for source in sources]
        missing = [row for row, key in enumerate(keys) if key not in self.file]
        spent = sum(self.file.seconds(key) for key in keys if key in self.file)
        limit = math.inf if minutes is None else 60 * minutes
        if missing and spent < limit:
            self.teacher.announce(len(missing))
            try:
                self._fill([sources[x] for x in missing], [keys[x] for x in missing], limit - spent)
            except InputError as error:
                if self.file.path is None or not (count := sum(x in self.file for x in keys)):
                    raise
                kept = f"{count:,} labels are in {self.file.path}, for the next run to go on from"
                raise InputError(f"{str(error).rstrip('.')}. {kept}") from None
        rows = [row for row, key in enumerate(keys) if key in self.file]
        seconds = sum(self.file.seconds(keys[row]) for row in rows)
        return Labelled(
            [sources[x] for x in rows], [self.file.labels(keys[x]) for x in rows], seconds
        )

    def _fill(self, sources: list[str], keys: list[str], seconds: float) -> None:
        done, spent, size, empty = 0, 0.0, _FIRST_BATCH, 0
        bar = tqdm.tqdm(
            total=len(sources), desc="Labelling", unit=" inputs", disable=None, leave=False
        )
        with bar:
            while done < len(sources) and spent < seconds:
                batch, last = sources[done : done + size], time.monotonic()
                prompts = list(map(self.template.fill, batch))
                for row, labels in self.teacher.write(prompts, self.samples, self.temperature):
                    now = time.monotonic()
                    # An empty answer is not kept, so that a later run asks again.
                    empty = 0 if any(label.text.strip() for label in labels) else empty + 1
                    if not empty:
                        self.file.add(keys[done + row], batch[row], labels, now - last)
                        spent, last = spent + self.file.seconds(keys[done + row]), now
                    elif empty >= min(_MOST_EMPTY_IN_A_ROW, len(sources)) > 1:
                        raise InputError(
                            f"{self.teacher.name} answered {empty} inputs in a row with nothing"
                        )
                    bar.update()
                done += len(batch)
                suited = done / max(spent, 1e-3) * _SECONDS_A_BATCH
                size = int(min(max(suited, _FIRST_BATCH), self.teacher.batch_size))

    def _key(self, source: str) -> str:
        request = [
            self.teacher.identity,
            self.samples,
            self.temperature,
            pack(self.template.fill(source)),
        ]
        return storage.digest([repr(request).encode()])
