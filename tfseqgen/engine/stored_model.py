"""Keras's `save` and `from_config`, for models that are stored as one file with a version."""

from typing import Any, Self

import keras

from tfseqgen import storage
from tfseqgen.engine.paths import check_model_path
from tfseqgen.migrations.configs import upgrade_config
from tfseqgen.migrations.weight_files import MigratingLayer


class StoredModel(MigratingLayer, keras.Model):
    """A model whose config holds its `format_version`, and opens from any earlier one."""

    format_version = 1

    def save(self, filepath: storage.PathLike, overwrite: bool = True, **kwargs: Any) -> None:
        """Save as Keras does, but replace an earlier file only once the new one is whole."""
        check_model_path(filepath, overwrite=overwrite)
        with self.distribute_strategy.scope(), storage.atomic_path(filepath) as draft:
            super().save(draft, **kwargs)

    def inherit_history(self, other: Self) -> None:
        """Take what another model knows of its past training, as a copy of that model must."""

    def get_config(self) -> dict[str, Any]:
        return {
            "format_version": self.format_version,
            "name": self.name,
            "trainable": self.trainable,
            "dtype": self.dtype_policy.name,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**deserialize_parts(cls.current_config(config)))

    @classmethod
    def current_config(cls, config: dict[str, Any]) -> dict[str, Any]:
        """Return a stored config in today's format, without its version."""
        storage.check_version(f"this {cls.__name__}", config["format_version"], cls.format_version)
        config = upgrade_config(cls, config)
        return {name: value for name, value in config.items() if name != "format_version"}


def deserialize_parts(config: dict[str, Any]) -> dict[str, Any]:
    """Return a config with each serialized Keras object made again."""
    return {
        name: keras.saving.deserialize_keras_object(part) if isinstance(part, dict | list) else part
        for name, part in config.items()
    }
