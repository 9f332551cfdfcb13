"""Keras's `save` and `from_config`, for models that are stored as one file with a version."""

import math
from typing import Any, Self

import keras

import tfseqgen
from tfseqgen import storage
from tfseqgen.engine.paths import check_model_path
from tfseqgen.engine.records.record import Record
from tfseqgen.migrations.configs import upgrade_config
from tfseqgen.migrations.records import stored_record
from tfseqgen.migrations.weight_files import MigratingLayer


class StoredModel(MigratingLayer, keras.Model):
    """A model whose config holds its `format_version`, and opens from any earlier one.

    Attributes:
        record: the runs that made it, which `tfseqgen show` prints.
    """

    format_version = 2
    record = Record()

    def save(self, filepath: storage.PathLike, overwrite: bool = True, **kwargs: Any) -> None:
        """Save as Keras does, but replace an earlier file only once the new one is whole."""
        check_model_path(filepath, overwrite=overwrite)
        with self.distribute_strategy.scope(), storage.atomic_path(filepath) as draft:
            super().save(draft, **kwargs)

    def inherit_history(self, other: Self) -> None:
        """Take what another model knows of its past training, as a copy of that model must."""
        self.record = other.record

    def get_config(self) -> dict[str, Any]:
        count = sum(math.prod(x.shape) for x in self.weights if "float" in x.dtype)
        return {
            "format_version": self.format_version,
            "name": self.name,
            "trainable": self.trainable,
            "dtype": self.dtype_policy.name,
            "record": {"saved_by": tfseqgen.__version__, "weights": count, **self.record.to_dict()},
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        model = cls._from_current_config(cls.current_config(config))
        model.record = Record.from_dict(stored_record(config))
        return model

    @classmethod
    def current_config(cls, config: dict[str, Any]) -> dict[str, Any]:
        """Return a stored config in today's format, without its version and its record."""
        storage.check_version(f"this {cls.__name__}", config["format_version"], cls.format_version)
        config = upgrade_config(cls, config)
        return {name: x for name, x in config.items() if name not in ("format_version", "record")}

    @classmethod
    def _from_current_config(cls, config: dict[str, Any]) -> Self:
        return cls(**deserialize_parts(config))


def deserialize_parts(config: dict[str, Any]) -> dict[str, Any]:
    """Return a config with each serialized Keras object made again."""
    return {
        name: keras.saving.deserialize_keras_object(part) if isinstance(part, dict | list) else part
        for name, part in config.items()
    }
