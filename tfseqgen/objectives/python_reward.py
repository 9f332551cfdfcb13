"""A reward that is a Python function of texts, between tensors of ids and of scores."""

import threading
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
    """The fields of `Samples`, as string tensors. The columns are a record for each row."""
    fields = {"source": "sources", "target": "references", "record": "columns"}
    texts = {
        field: tf.repeat(batch[name], num_samples)
        for name, field in fields.items()
        if name in batch
    }
    return {**texts, "outputs": model.decode_outputs(ids, texts.get("sources"))}


class PythonReward:
    """A trainer calls `score` between the graph that samples and the one that learns."""

    def __init__(self, function: Reward) -> None:
        self.function = function
        self.error: BaseException | None = None
        self._one_at_a_time = threading.Lock()  # Replicas run side by side.

    def score(self, texts: Mapping[str, np.ndarray]) -> np.ndarray:
        fields = {name: [text.decode() for text in column] for name, column in texts.items()}
        samples = Samples(columns=as_columns(fields.pop("columns", None)), **fields)
        with self._one_at_a_time:
            return checked_scores(self.function, samples).astype(np.float32)

    def score_in_graph(self, texts: Mapping[str, tf.Tensor]) -> tf.Tensor:
        """For an objective that draws its own samples.

        TensorFlow would wrap the reward's exception in one of its own. So that is kept in `error`,
        and the scores become NaN, which stops the step from reaching the weights.
        """
        if tf.executing_eagerly() and not tf.distribute.has_strategy():
            return tf.constant(self.score({name: x.numpy() for name, x in texts.items()}))

        def score(*columns: np.ndarray) -> np.ndarray:
            if self.error is None:
                try:
                    return self.score(dict(zip(texts, columns, strict=True)))
                except BaseException as error:
                    self.error = error
            return np.full(len(columns[0]), np.nan, np.float32)

        with tf.device("CPU:0"):
            return tf.ensure_shape(tf.numpy_function(score, [*texts.values()], tf.float32), [None])
