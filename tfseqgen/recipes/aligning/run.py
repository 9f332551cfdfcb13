"""The work of `align`, once its settings have passed their checks, and its result."""

import dataclasses
import itertools
import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfseqgen import storage
from tfseqgen.alignment.alignment_model import AlignmentModel, PassedOverWarning
from tfseqgen.alignment.encoder_aligner import EncoderAligner
from tfseqgen.alignment.evaluation import check_gold, compare_alignments
from tfseqgen.alignment.files import GoldLinks, read_gold, stream_pairs
from tfseqgen.alignment.links import Alignment, linked_words
from tfseqgen.alignment.plots import check_drawable, plot_alignment
from tfseqgen.alignment.projection import project_tags
from tfseqgen.alignment.word_aligner import WordAligner
from tfseqgen.alignment.word_list import write_word_list
from tfseqgen.data.reading import stream_lines
from tfseqgen.data.tables.examples import read_pair_columns
from tfseqgen.engine.loading import load
from tfseqgen.errors import InputError, SettingError
from tfseqgen.recipes.aligning.settings import FIRST_LINE, OUTPUT_SETTINGS, AlignSettings
from tfseqgen.recipes.corpus import read_sides
from tfseqgen.recipes.job import Job
from tfseqgen.results.result import Result
from tfseqgen.storage import PathLike

_MANY_PAIRS = 1000

Sides = tuple[Sequence[str], Sequence[str]]


@dataclasses.dataclass(frozen=True)
class AlignedPair:
    """One pair's `alignment`, and its target's `tags` if any were projected."""

    alignment: Alignment
    tags: list[str] | None
    shows_confidence: bool

    def __str__(self) -> str:
        if self.tags is not None:
            return " ".join(self.tags)
        return self.alignment.pharaoh(confidence=self.shows_confidence)

    def to_dict(self) -> dict[str, Any]:
        links = sorted(self.alignment.links)
        confidences = [round(float(self.alignment.posterior[link]), 4) for link in links]
        tags = {} if self.tags is None else {"tags": self.tags}
        return {"links": links, "confidences": confidences, **tags}


@dataclasses.dataclass(frozen=True)
class AlignResult:
    """What `align` returns. `print` gives the command's lines, and then any scores.

    Attributes:
        model: the aligner that was trained or loaded.
        pairs: for each pair, its `alignment`, and with `tags` its target's `tags`.
        comparison: with `gold`, the scores that `evaluation.compare_alignments` gives.
    """

    model: AlignmentModel
    pairs: list[AlignedPair] = dataclasses.field(repr=False)
    comparison: Result | None = dataclasses.field(repr=False)

    def __str__(self) -> str:
        scores = [] if self.comparison is None else [self.comparison]
        return "\n".join(map(str, [*self.pairs, *scores]))

    def to_dict(self) -> dict[str, Any]:
        pairs = {"pairs": [pair.to_dict() for pair in self.pairs]} if self.pairs else {}
        return pairs | ({} if self.comparison is None else self.comparison.to_dict())


def run_alignment(settings: AlignSettings) -> AlignResult:
    """Read and check every input, then train or load the aligner, and write what was asked for."""
    model: Any = _load_aligner(settings, settings.model) if settings.model else None
    method = settings.given("method", "threshold")
    (model or WordAligner).check_method(**method)
    sources, targets = pairs = _read_pairs(settings)
    gold = _read_gold(settings, pairs)
    tags = _read_tags(settings.tags, sources) if settings.tags else None
    drawn_row = _row_to_draw(settings, pairs)

    job = Job(settings, settings.pair_files, ignored=("source", "target", *OUTPUT_SETTINGS))
    kept: list[AlignedPair] = []
    emit = settings.emit or kept.append
    with warnings.catch_warnings():
        if model is None:
            model = _train_aligner(settings, pairs, job)
            warnings.simplefilter("ignore", PassedOverWarning)  # Training has named them.
        else:
            _note_encoder_time(model, pairs, job)
        alignments = model.iter_align(*pairs, **method)
        scored = list(itertools.islice(alignments, len(gold)))
        for row, alignment in enumerate(itertools.chain(scored, alignments)):
            projected = None if tags is None else project_tags(alignment, tags[row].split())
            emit(AlignedPair(alignment, projected, settings.confidence))
            if settings.heat_map and row == drawn_row:
                links = gold[row] if row < len(gold) else None
                plot_alignment(alignment, sources[row], targets[row], settings.heat_map, gold=links)
    comparison = None
    if gold:
        comparison = compare_alignments(scored, gold, sources=sources, targets=targets)
        comparison = dataclasses.replace(comparison, is_brief=not settings.details)
    if settings.scores:
        _write_scores(model, pairs, settings.scores)
    if settings.word_list:
        write_word_list(model.word_list(), settings.word_list)
    if settings.export:
        model.export(settings.export, **method)
    job.finish()
    return AlignResult(model, kept, comparison)


def _load_aligner(settings: AlignSettings, path: PathLike) -> AlignmentModel:
    model = load(path)
    needed = WordAligner if settings.word_list or settings.scores else AlignmentModel
    if not isinstance(model, needed):
        raise InputError(f"{path}: holds a {type(model).__name__}, not a WordAligner")
    if settings.export:
        model.check_export(settings.method)
    return model


def _read_pairs(settings: AlignSettings) -> Sides:
    if settings.input:
        return stream_pairs(settings.input)
    if settings.data:
        return read_pair_columns(settings.data, **settings.columns)
    sources, targets = read_sides(settings.given("source", "target"), advice="use --data")
    return sources, targets


def _read_gold(settings: AlignSettings, pairs: Sides) -> list[GoldLinks]:
    if settings.gold is None:
        return []
    gold = read_gold(settings.gold, first=settings.gold_first)
    try:
        check_gold(gold, *pairs)
    except InputError as error:
        raise InputError(f"{settings.gold}: {error}") from error
    return gold


def _read_tags(path: PathLike, sources: Sequence[str]) -> Sequence[str]:
    tags = stream_lines(path)
    spare = [*tags[len(sources) :], *sources[len(tags) :]]
    if any(map(str.strip, spare)):  # Blank lines at the end of either file are no mismatch.
        raise InputError(f"{path}: has {len(tags)} lines, but there are {len(sources)} pairs")
    for number, (line, source) in enumerate(zip(tags, sources, strict=False), 1):
        if (count := len(line.split())) != (needed := len(linked_words(source))):
            raise InputError(f"{path}, line {number}: has {count} tags for {needed} source words")
    return tags if len(tags) >= len(sources) else tags + spare


def _row_to_draw(settings: AlignSettings, pairs: Sides) -> int | None:
    if settings.heat_map is None:
        return None
    line = settings.line or FIRST_LINE
    if line > len(pairs[0]):
        raise SettingError(f"`line` {line}: there are only {len(pairs[0])} pairs")
    try:
        check_drawable(pairs[0][line - 1], pairs[1][line - 1])
    except InputError as error:
        name = next(iter(settings.pair_files.values()), "the pairs")
        raise InputError(f"{name}, line {line}: {error}") from error
    return line - 1


def _note_encoder_time(model: AlignmentModel, pairs: Sides, job: Job) -> None:
    if isinstance(model, EncoderAligner) and len(pairs[0]) >= _MANY_PAIRS:
        minutes = math.ceil(model.encoder_seconds(*pairs) / 60)
        job.note(
            f"The encoder will take about {minutes} min over these {len(pairs[0]):,} pairs, "
            "beside any training."
        )


def _write_scores(model: WordAligner, pairs: Sides, path: PathLike) -> None:
    with warnings.catch_warnings(action="ignore", category=PassedOverWarning):
        scores = model.score_pairs(*pairs)
    with storage.atomic_path(path) as draft:
        np.savetxt(draft, scores, "%.4f")


def _train_aligner(settings: AlignSettings, pairs: Sides, job: Job) -> WordAligner:
    kind = EncoderAligner if settings.encoder else WordAligner
    model = job.new_model(kind.for_corpus, *pairs, **settings.given("encoder", "layer"))
    _note_encoder_time(model, pairs, job)
    model.compile()
    with job.training():
        job.fit(model, *pairs)
        if message := job.save(model, with_export=False).message:
            job.note(message)
    job.exit_if_interrupted()
    return model
