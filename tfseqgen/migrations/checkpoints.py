"""Checkpoints of formats 1 and 2: finding a run's file, and turning it into format 3.

Format 2 holds variables by their paths of that time, and a flat identity. Format 1 holds a list of
variables and no identity: the file's name is a hash of the run. Neither holds the model's config,
or knows the optimizer and the objectives.

The engine lies above this module, so its `Identity` and `RunState` arrive untyped.
"""

import hashlib
import json
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import keras

from tfseqgen.data.lines import Lines
from tfseqgen.errors import InputWarning
from tfseqgen.migrations.checkpoint_state import (
    upgrade_snapshot,
    variables_by_todays_path,
)
from tfseqgen.migrations.configs import OLDER_SKIP_GRAM
from tfseqgen.migrations.layouts import in_order, old_variable_order
from tfseqgen.storage import digest
from tfseqgen.tokenizers.word_tokenizer import WordTokenizer

_NOT_SETTINGS = (
    *("the model", "the frozen weights", "the data", "the validation data", "the limits"),
    *("an earlier fit", "whole words"),
)
_CORPUS_FILES = ("source", "target", "data", "input", "corpus", "a", "b")  # As flags name them.
_BEGUN = "data_in_format_2"
_IS_OLDER = "begun_in_an_older_format"
_GENERATOR_CLASSES = ("Seq2Seq", "LanguageModel")


class CheckpointMigration:
    """What one `Checkpoint` needs to know of the older files in its folder.

    Args:
        run: the `Checkpoint`'s own argument of that name.
        records: the plain data of each file in the folder.

    Attributes:
        has_supplied_tokens: whether the recipe's model has tokens that suit only an older run.
        carried: what today's checkpoints of the current `fit` must keep of its older file.
    """

    def __init__(self, run: Any, records: Mapping[Path, dict[str, Any]]) -> None:
        versions = {file: record["format_version"] for file, record in records.items()}
        self._format_1_names = {file.name for file in records if versions[file] == 1}
        self._format_2_identities = [records[x]["identity"] for x in records if versions[x] == 2]
        # A name in format 1 hashes the settings and every `fit` up to its own.
        self._format_1_hash = hashlib.sha256()
        if self._format_1_names:
            self._format_1_hash.update(json.dumps(run, sort_keys=True).encode())
        self._starting_weights: dict[str, str | None] = {}
        self.has_supplied_tokens = False
        self.carried: dict[str, Any] = {}

    def note_starting_model(self, what: str, model: keras.Model) -> None:
        """Take format 2's digest of a model's trainable weights, before anything trains them."""
        if not self._format_2_identities:
            return
        # New adapters are random, and are drawn differently now. The frozen weights are compared.
        self._starting_weights[what] = None
        if not model.frozen_weights():
            weights = in_order(model.trainable_weights, old_variable_order(model))
            self._starting_weights[what] = digest(weight.numpy().tobytes() for weight in weights)

    def new_model(
        self,
        factory: Callable[..., Any],
        corpora: Sequence[Any],
        settings: dict[str, Any],
        run_settings: Mapping[str, str],
    ) -> Any:
        """Return `factory(*corpora, **settings)`, with the tokens that an older run had."""
        splits_words = bool(self._format_1_names) or any(
            "whole words" not in identity and not self._changed_settings(identity, run_settings)
            for identity in self._format_2_identities
        )
        name = factory.__qualname__
        is_older = self._format_1_names or any(
            not self._changed_settings(identity, run_settings)
            for identity in self._format_2_identities
        )
        if name == "for_corpus" and is_older:
            settings = settings | {"lossless": False}
        if name == "BayesianSkipGram.for_corpus" and is_older:
            settings = OLDER_SKIP_GRAM | settings
        if name == "for_corpus" and self._format_1_names and "tokens" not in run_settings:
            self.has_supplied_tokens = True
            return factory(*corpora, **settings | {"tokens": "word"})
        if name in _WITH_SPLIT_WORDS and splits_words:
            self.has_supplied_tokens = True
            return _WITH_SPLIT_WORDS[name](factory.__self__, *corpora, **settings)  # type: ignore[attr-defined]
        if name.endswith("Aligner.for_corpus") and any(
            not self._changed_settings(x, run_settings) for x in self._format_2_identities
        ):  # Any kind of space parted the words of its vocabulary.
            corpora = [Lines(" ".join(text.split()) for text in texts) for texts in corpora]
        return factory(*corpora, **settings)

    def keep_pretrained(
        self, model: Any, records: Iterable[dict[str, Any]], settings: Mapping[str, str]
    ) -> None:
        """Keep a recipe from adapting a pretrained model, if its run began in format 2."""
        if hasattr(model, "adapts") and not model.backbone.can_grow:
            flags = {name: x for name, x in settings.items() if name.isidentifier()}
            if holds_older_run([x for x in records if x["format_version"] > 1], flags):
                model.adapts, self.has_supplied_tokens = False, True

    def keep_model(
        self, model: Any, records: Iterable[dict[str, Any]], given_batches: Callable[[], Any]
    ) -> None:
        """Keep a `fit` from adding tokens or room, if it began in format 2, when none did."""
        stored = {
            record["identity"]["the data"] if record["format_version"] == 2 else record.get(_BEGUN)
            for record in records
        }
        self.carried = {}
        may_adapt = hasattr(model, "adapts")
        if may_adapt and any(stored) and (data := digest(given_batches().contents())) in stored:
            model.adapts = False
            self.carried = {_BEGUN: data}

    def release_model(self, model: Any) -> None:
        """Let the model adapt to later corpora, now that this `fit` has its batches."""
        if hasattr(model, "adapts"):
            model.adapts = True

    def differences(
        self, file: Path, snapshot: dict[str, Any], identity: Any, state: Any
    ) -> list[str]:
        """Return what differs between the `fit` in an older file and today's."""
        if snapshot["format_version"] == 1:
            is_recipe = "the limits" not in identity.training
            if not self._advance_format_1_hash(file, snapshot, state.run, is_recipe):
                return ["the settings, the model or the data"]
            return [] if _fits(snapshot, state) else ["the model"]

        stored = snapshot["identity"]
        changed = self._changed_settings(stored, identity.settings)
        if not _fits(snapshot, state):
            changed.append("the model")
        elif not _has_same_frozen_weights(snapshot, state):
            changed.append("the frozen weights")
        if stored["the validation data"] != identity.inputs["the validation data"]:
            changed.append("the validation data")
        earlier_fit = identity.inputs["an earlier fit"]
        # Format 2 knew a `fit` in format 1 by another name than its file's.
        if stored["an earlier fit"] != earlier_fit and earlier_fit not in self._format_1_names:
            changed.append("an earlier fit")
        return changed + _changed_data_or_limits(stored, identity, state.run)

    def note_resumed(self, record: Mapping[str, Any]) -> None:
        """Mark today's files of a `fit` that an older format began, for `holds_older_run`."""
        if record["format_version"] <= 2 or _IS_OLDER in record:
            self.carried[_IS_OLDER] = True

    def upgrade(self, snapshot: dict[str, Any], state: Any) -> dict[str, Any]:
        """Return an older snapshot of today's `fit` as format 3 would hold it."""
        return upgrade_snapshot(snapshot, state.run, state.variables)

    def warn_of_other_frozen_weights(self, file: Path) -> None:
        """Let an older run go on, since its seed no longer gives a new model the same weights."""
        warnings.warn(
            f"{file}: an older tfseqgen began this run with other frozen weights in its reference "
            "or a reward model. It goes on with those of now; delete the file to start anew",
            InputWarning,
            stacklevel=2,
        )

    def _changed_settings(self, stored: Mapping[str, Any], today: Mapping[str, str]) -> list[str]:
        expected = {**today, **self._starting_weights}
        unknowable = [name for name, value in self._starting_weights.items() if value is None]
        return [
            name
            for name in {**expected, **stored}
            if name not in (*_NOT_SETTINGS, *unknowable) and stored.get(name) != expected.get(name)
        ]

    def _advance_format_1_hash(
        self, file: Path, snapshot: dict[str, Any], run: Any, is_recipe: bool
    ) -> bool:
        """Return whether format 1 would have given today's `fit` this file's name."""
        for description in _format_1_descriptions(snapshot, run, is_recipe):
            sha256 = self._format_1_hash.copy()
            sha256.update(json.dumps(description).encode())
            if file.stem.endswith(sha256.hexdigest()[:16]):
                self._format_1_hash = sha256
                return True
        return False


def holds_older_run(records: Iterable[Mapping[str, Any]], flags: Mapping[str, str]) -> bool:
    """Return whether a folder has a run that began in format 1 or 2, with these flags' digests."""
    for record in records:
        if record["format_version"] == 1:  # It does not say which run it is of.
            return True
        if record["format_version"] == 2 or _IS_OLDER in record:
            identity = record["identity"]
            stored = identity if record["format_version"] == 2 else identity["settings"]
            # The other entries, such as "the data", are named in words.
            if flags == {name: value for name, value in stored.items() if name.isidentifier()}:
                return True
    return False


def _changed_data_or_limits(stored: Mapping[str, Any], identity: Any, run: Any) -> list[str]:
    """Compare a run with format 2's digest of its batches, and with its limits."""
    files = [stored[name] for name in _CORPUS_FILES if name in stored]
    if "the data" in identity.settings and files and digest([b'["a stream"]']) not in files:
        return []  # The files are the same, and a recipe may draw other pairs from them today.
    steps, total_steps, seconds = stored["the limits"]
    if stored["the data"] != digest(run.batches.contents()):
        if stored["the data"] != digest(run.given_batches().contents()):
            return ["the data"]
        # The examples that `fit` adds today make each epoch longer.
        total_steps = total_steps and total_steps // steps * run.steps_per_epoch
        steps = run.steps_per_epoch
    is_compared = "the limits" in identity.training
    return ["the limits"] if is_compared and [steps, total_steps, seconds] != run.limits else []


def _format_1_descriptions(snapshot: dict[str, Any], run: Any, is_recipe: bool) -> Iterator[list]:
    """Yield each way in which format 1 may have described a `fit` that is the same as this one."""
    shapes = [list(value.shape) for value in snapshot["variables"]]
    plan = run.batches.plan()
    first_and_last_batch = [
        values.tolist()
        for step in (plan[0], plan[-1])
        for _, values in sorted(run.batches.take(step).items())
    ]
    steps, _, seconds = run.limits
    # `embed` then made as few as three epochs by default.
    shorter = [[steps, epochs * steps, seconds] for epochs in (3, 4)] if is_recipe else []
    for class_name in (type(run.model).__name__, *_GENERATOR_CLASSES):
        for limits in (run.limits, *shorter):
            yield [class_name, shapes, len(plan), first_and_last_batch, limits]


def _fits(snapshot: dict[str, Any], state: Any) -> bool:
    """Return whether a snapshot is of today's weights and optimizer.

    Either side may have scalars and seeds that the other lacks, such as the sums of a log.
    """
    model = state.run.model
    values = variables_by_todays_path(snapshot, model, state.variables)
    needed = set(map(id, [*model.weights_to_train, *model.optimizer.variables]))
    for path, variable in state.variables.items():
        if path in values and tuple(variable.shape) != values[path].shape:
            return False
        if path not in values and id(variable) in needed:
            return False
    if snapshot["format_version"] == 1:  # Its values found places only if none was spare.
        return True
    placed = set(map(id, values.values()))
    spare = (
        value
        for path, value in snapshot["variables"].items()
        # Muon kept second moments for a pretrained model's matrices, and now needs none.
        if id(value) not in placed and "optimizer/squares/" not in path
    )
    return not any(value.ndim and value.dtype.kind == "f" for value in spare)


def _has_same_frozen_weights(snapshot: dict[str, Any], state: Any) -> bool:
    upgraded = upgrade_snapshot(snapshot, state.run, state.variables)
    return all(
        path in upgraded["variables"] or upgraded["frozen"].get(path) == checksum
        for path, checksum in state.own_frozen_checksums().items()
    )


def _aligner_with_split_words(cls: type, *corpora: Iterable[str], **settings: Any) -> Any:
    tokenizers = [
        WordTokenizer.from_texts(x, max_size=50_000, lowercase=True, keep_spacing=False)
        for x in corpora
    ]
    return cls(*tokenizers, **settings)


def _skip_gram_with_split_words(cls: type, corpus: Any, **settings: Any) -> Any:
    of_the_words: dict[str, Any] = {"min_count": 5, "max_size": 200_000, "lowercase": False}
    for name in of_the_words.keys() & settings.keys():
        of_the_words[name] = settings.pop(name)
    return cls(WordTokenizer.from_texts(corpus, keep_spacing=False, **of_the_words), **settings)


# `align` and `embed` used to split words at punctuation. Later runs in format 2 say "whole words".
_WITH_SPLIT_WORDS: dict[str, Callable[..., Any]] = {
    "WordAligner.for_corpus": _aligner_with_split_words,
    "BayesianSkipGram.for_corpus": _skip_gram_with_split_words,
}
