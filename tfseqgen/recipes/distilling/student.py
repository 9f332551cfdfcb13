"""Choosing the student, and training it."""

from typing import Any

import keras

from tfseqgen.data.holding_out import hold_out
from tfseqgen.engine.keep_best import KeepBest
from tfseqgen.engine.public_names import public_name, public_text
from tfseqgen.engine.records.record import RunRecord
from tfseqgen.errors import InputError, SettingError
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.loading import load_generator
from tfseqgen.objectives.distillation import Distillation, check_same_tokens
from tfseqgen.objectives.trainer import Trainer
from tfseqgen.pretrained.tokenizer import PretrainedTokenizer
from tfseqgen.pretrained.tokenizer_growth import is_edited
from tfseqgen.recipes.distilling.result import DistillResult
from tfseqgen.recipes.distilling.settings import NEW, DistillSettings
from tfseqgen.recipes.training.result import TrainResult
from tfseqgen.recipes.training.run import run_training
from tfseqgen.recipes.training.settings import TrainSettings
from tfseqgen.teaching.options import FEWEST_FOR_A_NEW_STUDENT, SMALL_STUDENT
from tfseqgen.teaching.prompts import PLACE
from tfseqgen.teaching.teacher import Teacher

Sides = tuple[list[str], list[str]]
_PASSED_ON = ("out", "epochs", "seed", "checkpoint", "checkpoint_every", "tensorboard")
_STEPS_A_CHECK = 50


def starting_point(settings: DistillSettings, pairs: int) -> Generator | None:
    """Load the student to start from. None stands for a new one.

    A pretrained one is loaded before the labelling if it can be, so that a mistake costs no labels.
    """
    name = settings.start_from
    if isinstance(name, Generator):
        return name
    if name == NEW or settings.given("width", "depth"):
        return None
    if (
        name is None
        and pairs >= FEWEST_FOR_A_NEW_STUDENT
        and not settings.given("lora", "kl_minutes")
    ):
        return None
    keras.utils.set_random_seed(settings.random_seed)  # New adapters are random.
    try:
        return load_generator(name or SMALL_STUDENT, **settings.given("lora"))
    except InputError as error:
        if name is not None:
            raise
        raise SettingError(
            f"{pairs:,} pairs are too few for a new student, and the pretrained one cannot be "
            f"loaded ({error}). Name another with `start_from`"
        ) from error


def describe_choice(start: Generator | None, pairs: int) -> str:
    if start is None:
        return "The student is a new model."
    why = f", since {pairs:,} pairs are too few for a new one" * (pairs < FEWEST_FOR_A_NEW_STUDENT)
    return f"The student starts from {SMALL_STUDENT}{why}."


def take_teachers_tokens(student: Any, teacher: Any) -> None:
    """Give a student the tokens that its teacher gained in training, and check that they agree."""
    model = getattr(teacher, "generator", None)
    if model is None:
        raise SettingError(
            "`kl_minutes` needs the teacher's logits, which no server or export gives"
        )
    tokenizers = student.target_tokenizer, model.target_tokenizer
    is_grown = all(isinstance(x, PretrainedTokenizer) for x in tokenizers) and is_edited(
        tokenizers[1].files
    )
    if is_grown and tokenizers[0].codec.ids.items() <= tokenizers[1].codec.ids.items():
        student.read_as(model)
    check_same_tokens(student, model)


def train(
    settings: DistillSettings, start: Generator | None, pairs: Sides, minutes: float | None
) -> TrainResult:
    shape = {} if start else settings.given("width", "depth")
    shared: dict[str, Any] = {"callbacks": settings.callbacks, "verbose": settings.verbose}
    shared |= settings.given(*_PASSED_ON)
    shared |= {"sources": pairs[0], "targets": pairs[1], "start_from": start, "minutes": minutes}
    return run_training(TrainSettings(**shape, **shared))


def match_teacher(
    settings: DistillSettings, model: Generator, teacher: Any, pairs: Sides
) -> dict[str, float]:
    """Train by the KL to the teacher, and return the held-out KL before and after."""
    teacher.generator.adapt(teacher.generator.read_examples(*pairs), verbose=0)
    objective = Distillation(
        teacher.generator, prompt=settings.prompt or PLACE, max_length=model.max_length
    )
    trainer = Trainer(model, [objective])
    trainer.compile()
    training, held_out = hold_out(*pairs, count=min(len(pairs[0]) // 10, 50) or 1)
    best = KeepBest("val_teacher_kl")
    history = trainer.fit(
        *training,
        validation_data=held_out,
        minutes=settings.kl_minutes,
        steps_per_epoch=_STEPS_A_CHECK,
        callbacks=[best],
        verbose=settings.verbose,
    )
    before = best.start_logs["val_teacher_kl"]
    return {"before": before, "after": min(before, *history.history["val_teacher_kl"])}


def record_and_save(settings: DistillSettings, result: DistillResult, teacher: Teacher) -> None:
    """Save the student again, with its teacher and their comparison in its record."""
    given = settings.given("prompt", "system", "samples", "keep", "kl_minutes")
    given = {name: public_text(x) if isinstance(x, str) else x for name, x in given.items()}
    rewards = settings.reward if isinstance(settings.reward, list) else [settings.reward]
    if names := [public_name(x) for x in rewards if isinstance(x, str)]:
        given["reward"] = " ".join(names)
    run = RunRecord(
        command="distill", settings={"teacher": teacher.name, **given}, verdict=str(result.verdict)
    )
    model = result.model
    model.record = model.record.with_run(run)
    if settings.out:
        model.save(settings.out)
    if settings.export:
        model.export(settings.export)
