"""A reward that is a Python function of texts, between tensors of ids and of scores."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tfseqgen.data.tables.records import as_columns
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.samples import Reward, Samples, checked_scores


def sample_texts(
    model: Generator, batch: Mapping[str, Any], ids: tf.Tensor, num_samples: int
) -> dict[str, tf.Tensor]:
    """Return the fields of `Samples` as string tensors. The columns are a record for each row."""
    fields = {"source": "sources", "target": "references", "record": "columns"}
    texts = {
        field: tf.repeat(batch[name], num_samples)
        for name, field in fields.items()
        if name in batch
    }
    return {**texts, "outputs": model.decode_outputs(ids, texts.get("sources"))}


@dataclasses.dataclass(frozen=True)
class PythonReward:
    """Holds a reward out of the sight of Keras, which would store a reward model under it."""

    function: Reward

    def score(self, texts: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return each sample's reward, from the arrays that `sample_texts` gives."""
        fields = {name: [text.decode() for text in column] for name, column in texts.items()}
        samples = Samples(columns=as_columns(fields.pop("columns", None)), **fields)
        return checked_scores(self.function, samples).astype(np.float32)
