"""The checkpoint of a recipe, which builds the run's model as well as restoring it."""

import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import keras

from tfseqgen.engine.checkpoints.checkpoint import Checkpoint
from tfseqgen.engine.checkpoints.fingerprints import (
    checksum,
    digest_of_json,
    without_automatic_names,
)
from tfseqgen.engine.checkpoints.identity import Identity
from tfseqgen.engine.checkpoints.model_config import Config, build_model, config_of, unpack_config
from tfseqgen.engine.checkpoints.snapshot import (
    FORMAT_VERSION,
    read_records,
    read_snapshot,
)
from tfseqgen.engine.run import Run
from tfseqgen.engine.variable_paths import variables_by_path
from tfseqgen.errors import InputError
from tfseqgen.storage import digest

Model = TypeVar("Model", bound=keras.Model)


class RecipeCheckpoint(Checkpoint):
    """A checkpoint whose `run` holds every setting that the user gave.

    The batches, the limits, the optimizer and the objectives follow from those settings, the texts
    and defaults. So they are not compared, and a run goes on under a release with other defaults.
    """

    _starting_config: Config | None = None  # Of the recipe's model, before any `fit` changes it.
    _lacks_starting_weights = False  # The model was rebuilt, and only a resumed run fills it.

    def depends_on(self, what: str, fingerprint: str) -> None:
        """Add to what the run is known by. `what` names it in the warning about a change."""
        self._settings[what] = fingerprint

    def depends_on_weights(self, what: str, model: keras.Model) -> None:
        """Know the run by the trainable weights that it starts from, as by the frozen ones."""
        self.depends_on(what, digest_of_json(sorted(map(checksum, model.trainable_weights))))
        self._migration.note_starting_model(what, model)
        self._migration.keep_pretrained(model, read_records(self.folder).values(), self._settings)

    def new_model(self, factory: Callable[..., Model], *corpora: Any, **settings: Any) -> Model:
        """Return `factory(*corpora, **settings)`, or the model that the checkpoint describes."""
        self._depends_on_texts(corpora)
        config, has_frozen_weights = self._stored_model()
        if config is None:
            model = self._migration.new_model(factory, corpora, settings, self._settings)
        elif has_frozen_weights:  # Only the factory can load those.
            return self.as_stored(factory(*corpora, **settings))
        else:
            model = build_model(config)
            model.record = type(model).record  # An empty one: this run is its first.
        self._starting_config = config or config_of(model)
        return model

    def as_stored(self, model: Model, *corpora: Any) -> Model:
        """Return the model, or a copy of its weights under the checkpoint's other configuration."""
        self._depends_on_texts(corpora)
        (config, _), today = self._stored_model(), config_of(model)
        self._starting_config = config or today
        if config is None or without_automatic_names(config) == without_automatic_names(today):
            return model
        rng_state = random.getstate()  # New layers draw seeds, and later draws must not shift.
        rebuilt = build_model(config)
        random.setstate(rng_state)
        rebuilt.inherit_history(model)
        given = variables_by_path(model)
        for path, variable in variables_by_path(rebuilt).items():
            if path in given and given[path].shape == variable.shape:
                variable.assign(given[path])
            elif variable.trainable:
                self._lacks_starting_weights = True
        return rebuilt

    def _depends_on_texts(self, corpora: Sequence[Any]) -> None:
        """A stored vocabulary suits only the texts that it was made for."""
        if corpora:
            self.depends_on("the data", digest(_contents(corpora)))

    def _start_anew(self, changes: list[str]) -> None:
        if self._lacks_starting_weights or self._migration.has_supplied_tokens:
            raise InputError(
                f"{self.folder}: holds a checkpoint of another run (changed: {', '.join(changes)})"
                "; delete it, or keep this run's checkpoint in another folder"
            )
        super()._start_anew(changes)

    def _identify(self, run: Run, inputs: dict[str, Any]) -> Identity:
        if "the data" not in self._settings:
            inputs = {**inputs, "the data": digest(run.batches.contents())}
        return Identity(self._settings, inputs, training={})

    def _model_config(self, run: Run) -> Config | None:
        return self._starting_config or super()._model_config(run)

    def _stored_model(self) -> tuple[Config | None, bool]:
        """Return the model's config in this run's checkpoint, and whether it has frozen weights."""
        for file, record in read_records(self.folder).items():
            is_current = record["format_version"] == FORMAT_VERSION
            if is_current and record["identity"]["settings"] == self._settings:
                return unpack_config(read_snapshot(file)["config"]), bool(record["frozen"])
        return None, False


def _contents(corpora: Sequence[Any]) -> Iterator[bytes]:
    for corpus in corpora:
        for text in corpus.blocks() if hasattr(corpus, "blocks") else corpus:
            yield f"{text}\n".encode()
        yield b"\0"
