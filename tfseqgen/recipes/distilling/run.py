"""The work of `distill`: label, choose, train and compare."""

import dataclasses
from typing import Any

import numpy as np

from tfseqgen.data.learned_sources import source_hashes
from tfseqgen.data.tables.examples import column_or_lines, read_pair_columns
from tfseqgen.data.texts import as_texts, spread
from tfseqgen.errors import InputError, SettingError
from tfseqgen.generation.generator import Generator
from tfseqgen.recipes.corpus import read_sides
from tfseqgen.recipes.distilling import student as students
from tfseqgen.recipes.distilling.comparison import compare_with_teacher
from tfseqgen.recipes.distilling.result import DistillResult
from tfseqgen.recipes.distilling.settings import DistillSettings
from tfseqgen.recipes.outputs import note
from tfseqgen.recipes.reward_names import parse_rewards
from tfseqgen.storage import is_path
from tfseqgen.teaching import options
from tfseqgen.teaching.filters import choose_labels
from tfseqgen.teaching.label_file import LabelFile
from tfseqgen.teaching.labelling import Labeller
from tfseqgen.teaching.prompts import PLACE, Template

_HELD_OUT_SHARE, _MOST_HELD_OUT, _MOST_WITH_REFERENCES = 0.05, 500, 1000
_FEWEST_INPUTS = 20
_SHARE_FOR_THE_TEST = 0.25  # Of the time for labelling.


def run_distillation(settings: DistillSettings) -> DistillResult:
    """Read and check every input, and then run each stage."""
    say = note if settings.verbose else lambda _: None
    real = read_pair_columns(settings.pairs) if settings.pairs else ([], [])
    sources, tests, references = _split(settings, _read_sources(settings), real[0])
    file, template = LabelFile(settings.label_file), Template(settings.prompt or PLACE)
    start = students.starting_point(settings, len(sources) + len(real[0]))
    assert settings.open_teacher is not None
    teacher = settings.open_teacher()
    if settings.kl_minutes:
        students.take_teachers_tokens(start, teacher)
    reward = settings.reward and _reward(settings, start)

    minutes = settings.minutes and settings.minutes * options.LABELLING_SHARE
    labeller = greedy = Labeller(teacher, template, file)
    if (samples := settings.samples or 1) > 1:
        temperature = settings.temperature or options.SAMPLING_TEMPERATURE
        labeller = dataclasses.replace(labeller, samples=samples, temperature=temperature)
    teacher.announce(greedy.count_missing(tests) + samples * labeller.count_missing(sources))
    of_tests = greedy.label(tests, minutes and minutes * _SHARE_FOR_THE_TEST)
    labelled = labeller.label(
        sources, minutes and max(minutes - of_tests.seconds / 60, minutes / 2)
    )
    chosen = choose_labels(labelled, reward or None, settings.keep or 1.0)
    spent = (of_tests.seconds + labelled.seconds) / 60
    say(
        f"{teacher.name} labelled {len(labelled.sources):,} of {len(sources):,} inputs "
        f"in {spent:.1f} min. {chosen}"
    )

    pairs = [*real[0], *chosen.sources], [*real[1], *chosen.targets]
    start = start or students.starting_point(settings, len(pairs[0]))
    if settings.start_from is None:
        say(students.describe_choice(start, len(pairs[0])))
    left = settings.minutes and settings.minutes - min(spent, minutes or 0)
    training = students.train(settings, start, pairs, left)
    model, kl = training.model, None
    if settings.kl_minutes and not training.interrupted:
        kl = students.match_teacher(settings, model, teacher, pairs)
    comparison = None
    if not training.interrupted:
        comparison = compare_with_teacher(model, teacher, template, of_tests, references)
    result = DistillResult(
        model=model,
        comparison=comparison,
        training=training,
        labelled=len(labelled.sources),
        dropped=chosen.dropped,
        labels=None if file.path is None else str(file.path),
        kl=kl,
    )
    if not training.interrupted:
        students.record_and_save(settings, result, teacher)
    return result


def _read_sources(settings: DistillSettings) -> list[str]:
    given = settings.sources
    texts = (
        column_or_lines(given, settings.column) if is_path(given) else as_texts(given, "sources")
    )
    return [text for text in texts if text.strip()]


def _split(
    settings: DistillSettings, sources: list[str], real: Any
) -> tuple[list[str], list[str], dict[str, list[str]]]:
    """Return the inputs to label, those to compare on, and any references of those.

    The inputs are shuffled by their hashes, so that a run which labels only some has a fair sample.
    """
    hashes, rows = np.unique(source_hashes(sources), return_index=True)
    if len(rows) < _FEWEST_INPUTS:
        raise InputError(
            f"there are {len(rows)} different inputs, and distilling takes hundreds at least"
        )
    rows = rows[~np.isin(hashes, source_hashes(real))] if len(real) else rows
    sources, references = [sources[row] for row in rows[::-1]], dict[str, list[str]]()
    if settings.valid_source is None:
        count = min(max(round(_HELD_OUT_SHARE * len(sources)), 1), _MOST_HELD_OUT)
        return sources[count:], sources[:count], references
    sides = read_sides(settings.given("valid_source", "valid_target"), advice="give files of lines")
    for source, target in zip(*sides, strict=True) if settings.valid_target else ():
        references.setdefault(source, []).append(target)
    tests = [text for text in dict.fromkeys(sides[0]) if text.strip()]
    test_hashes = source_hashes(tests)
    if len(real) and np.isin(test_hashes, source_hashes(real)).any():
        raise SettingError("`valid_source` shares inputs with `pairs`, which the student learns")
    is_test = np.isin(source_hashes(sources), test_hashes)
    sources = [text for text, dropped in zip(sources, is_test, strict=True) if not dropped]
    return sources, spread(tests, _MOST_WITH_REFERENCES), references


def _reward(settings: DistillSettings, start: Generator | None) -> Any:
    reward = parse_rewards(settings.reward, start, teacher=settings.open_teacher)
    if getattr(reward, "needs_references", False):
        raise SettingError("`reward` cannot compare with references: these inputs have none")
    return reward
