"""The record of a model whose file holds none. This needs no TensorFlow."""

from collections.abc import Mapping
from typing import Any


def stored_record(config: Mapping[str, Any]) -> dict[str, Any]:
    """Return the record in a model's config, from one of any format so far."""
    # Every release whose files hold no record had this version.
    unknown = {"runs": [], "has_unrecorded_runs": True, "weights": None, "saved_by": "0.1.0"}
    return config.get("record", unknown)
