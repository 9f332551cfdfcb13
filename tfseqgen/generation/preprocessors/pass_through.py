import itertools
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.data.batching import Columns
from tfseqgen.data.examples import Examples, Pairs
from tfseqgen.data.lines import Lines
from tfseqgen.generation.preprocessors.domains import with_domains
from tfseqgen.generation.preprocessors.preprocessor import Preprocessor
from tfseqgen.tokenizers.column import Column
from tfseqgen.tokenizers.pass_through_tokenizer import PassThroughTokenizer
from tfseqgen.tokenizers.slot_examples import slot_examples
from tfseqgen.tokenizers.spans import SLOTS
from tfseqgen.tokenizers.token_texts import SourceTokens, TokenTexts
from tfseqgen.tokenizers.tokenizer import chunks


@keras.saving.register_keras_serializable(package="tfseqgen")
class PassThroughPreprocessor(Preprocessor):
    """Puts a slot in place of each name, number or URL, and fills the slots of the output."""

    source_tokenizer: PassThroughTokenizer
    has_source_tokens = True

    def augmented(self, examples: Examples) -> Examples:
        """Return pairs with more that teach the slots, since a corpus may have few names."""
        if type(examples) is not Pairs:  # An added pair would have no domain.
            return examples
        sides = examples.sources, examples.targets
        seed, _ = tf.compat.v1.get_seed(0)  # That of `keras.utils.set_random_seed`.
        added = slot_examples(*sides, is_translation=self.source_tokenizer.translates, seed=seed)
        if added:  # An added word may take a pair past the limit.
            longest = np.maximum(*self.lengths(*map(list, zip(*added, strict=True))))
            added = list(itertools.compress(added, longest <= self.max_length))
        sources = Lines(itertools.chain(examples.sources, (source for source, _ in added)))
        targets = Lines(itertools.chain(examples.targets, (target for _, target in added)))
        return Pairs(sources, targets)

    def encode_for_training(self, examples: Examples) -> Columns:
        if not isinstance(examples, Pairs):
            return self.encode_examples(examples)
        tokenizer, columns = self.source_tokenizer, {}
        sides = {"source": self._plain_sources(examples.sources), "target": examples.targets}
        for index, (name, texts) in enumerate(sides.items()):
            masked = map(tokenizer.mask_to_learn, *map(chunks, sides.values()))
            parts = (tokenizer.encode_tensor(pair[index]) for pair in masked)
            columns[name] = Column.collect(name, texts, parts, self.max_length)
        return with_domains(columns, examples, self.domains)

    def decode_outputs(self, ids: tf.Tensor, sources: tf.Tensor | None) -> tf.Tensor:
        return self.source_tokenizer.restore(super().decode_outputs(ids, sources), sources)

    @property
    def barred_ids(self) -> Sequence[int]:
        return [self.source_tokenizer.vocabulary.index(slot) for slot in SLOTS]

    def source_tokens(self, texts: tf.Tensor, ids: tf.RaggedTensor) -> SourceTokens:
        spans = self.source_tokenizer.slot_texts(texts)
        never = tf.zeros_like(spans, tf.bool)
        slots = tf.broadcast_to(self.barred_ids, tf.shape(spans))
        return SourceTokens(slots, TokenTexts(spans, never, never))

    def lost_spans(self, sources: Sequence[str], outputs: Sequence[str]) -> dict[int, str]:
        tokenizer = self.source_tokenizer
        return tokenizer.lost_spans(sources, outputs) if tokenizer.translates else {}

    def _source_ids(self, texts: tf.Tensor) -> tf.RaggedTensor:
        return super()._source_ids(self.source_tokenizer.mask_sources(texts))

    def _target_ids(self, targets: tf.Tensor, sources: tf.Tensor) -> tf.RaggedTensor:
        return super()._target_ids(self.source_tokenizer.mask_targets(targets, sources), sources)

    def _training_ids(
        self, sources: tf.Tensor, targets: tf.Tensor
    ) -> tuple[tf.RaggedTensor, tf.RaggedTensor]:
        tokenizer = self.source_tokenizer
        sources, targets = tokenizer.mask_to_learn(sources, targets)
        return tokenizer.encode_tensor(sources), tokenizer.encode_tensor(targets)

    def _grown_tokenizers(self, sides: Sequence[Sequence[str]]) -> tuple[Any, Any]:
        shared, _ = super()._grown_tokenizers(sides)
        if len(sides) == 2:
            shared = shared.with_words_of(*sides)
        return shared, shared
