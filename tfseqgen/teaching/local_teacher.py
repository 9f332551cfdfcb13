"""A teacher that runs on this machine, through CTranslate2, and in int8 if that is safe."""

import contextlib
import itertools
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import scipy.special

from tfseqgen import samplers, storage
from tfseqgen.engine.public_names import public_name
from tfseqgen.errors import InputError, InputWarning, LostTextWarning
from tfseqgen.generation.exported import ExportedGenerator
from tfseqgen.teaching.teacher import Label, Teacher

_TOP_K = 50


class LocalTeacher(Teacher):
    """A generator or its CTranslate2 export, as a teacher.

    Attributes:
        generator: the model itself, unless the teacher is an export.
        writer: what writes the labels: an `ExportedGenerator`, or a model that CTranslate2 cannot
            run, such as an LSTM or one with a copy head.
    """

    batch_size = 512

    def __init__(self, model: Any, name: str, *, max_length: int | None = None) -> None:
        self.name, self._max_length = public_name(name), max_length
        self.generator = None if isinstance(model, ExportedGenerator) else model
        if not model.is_conditional:
            raise InputError(f"{name}: goes on from a text and answers none, so it cannot teach")
        self.writer = model
        if self.generator is not None and ExportedGenerator.can_run(model):
            self.writer = _exported(model, self.name)
        settings = repr([model.system_prompt, max_length]).encode()
        self.identity = storage.digest(itertools.chain([settings], _contents(model)))

    @property
    def is_exported(self) -> bool:
        return isinstance(self.writer, ExportedGenerator)

    def write(
        self, prompts: Sequence[str], samples: int, temperature: float
    ) -> Iterator[tuple[int, list[Label]]]:
        sampler = samplers.Random(temperature=temperature, top_k=_TOP_K) if temperature else None
        repeated = [prompt for prompt in prompts for _ in range(samples)]
        with warnings.catch_warnings(action="ignore", category=LostTextWarning):  # Labels say so.
            outputs = self.writer.generate_scored(
                repeated, sampler=sampler, max_length=self._max_length
            )
        labels = [
            Label(x.text, x.finish_reason == "length" or x.input_truncated) for (x,) in outputs
        ]
        for number in range(len(prompts)):
            yield number, labels[number * samples : (number + 1) * samples]

    def chances(self, prompts: Sequence[str], first: str, second: str) -> list[float]:
        if not self.is_exported:
            raise InputError(f"{self.name}: a judge must be a model that CTranslate2 can run")
        spellings = [[x, x.capitalize(), f" {x}", f" {x.capitalize()}"] for x in (first, second)]
        of_first, of_second = (self.writer.opening_log_probs(prompts, x) for x in spellings)
        return scipy.special.expit(of_first - of_second).tolist()


def _exported(model: Any, name: str) -> ExportedGenerator:
    from tfseqgen.export.checking import RoundingError  # It imports TensorFlow.

    with contextlib.suppress(RoundingError):
        return ExportedGenerator.of(model)
    message = f"{name}: runs in float32, which is slower, because int8 breaks this model"
    warnings.warn(message, InputWarning, stacklevel=3)
    return ExportedGenerator.of(model, quantization="float32")


def _contents(model: Any) -> Iterator[bytes]:
    if isinstance(model, ExportedGenerator):
        yield from (
            storage.file_sha256(x).encode() for x in sorted(model.folder.iterdir()) if x.is_file()
        )
    else:
        yield repr(model.preprocessor.settings()).encode()
        yield from (np.asarray(weight).tobytes() for weight in model.backbone.weights)
