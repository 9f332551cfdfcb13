import dataclasses
from typing import Any, Self

import tensorflow as tf

from tfseqgen.ops.rows import select_rows


@dataclasses.dataclass(frozen=True)
class Condition:
    """What a batch of outputs is conditioned on. `Generator.condition(batch)` gives it.

    Attributes:
        count: the number of conditions, as a scalar tensor.
        ids: the padded sources or prompts [count, length], or None for plain texts.
        domains: the index of the domain to write [count], for a model that has domains.
        repeats: how many consecutive outputs share each condition, if that is not just one.
    """

    count: tf.Tensor
    ids: tf.Tensor | None = None
    domains: tf.Tensor | None = None
    repeats: tf.Tensor | int | None = None

    @classmethod
    def of(cls, ids: tf.Tensor, domains: tf.Tensor | None = None) -> Self:
        return cls(tf.shape(ids)[0], ids, domains)

    @property
    def rows(self) -> tf.Tensor:
        """The number of outputs."""
        return self.count if self.repeats is None else self.count * self.repeats

    def repeated(self, repeats: tf.Tensor | int) -> Self:
        """Return the conditions for several consecutive outputs each. Each is still read once."""
        is_one = isinstance(repeats, int) and repeats == 1
        return dataclasses.replace(self, repeats=None if is_one else repeats)

    def spread(self, nest: Any) -> Any:
        """Repeat tensors that have a row for each condition, to a row for each output."""
        if self.repeats is None:
            return nest
        return select_rows(nest, tf.range(self.rows) // self.repeats)
