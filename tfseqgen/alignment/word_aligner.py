from typing import Any, NamedTuple, Self, Unpack

import keras
import numpy as np
import tensorflow as tf

from tfseqgen import optimizers
from tfseqgen.alignment.alignment_model import MAX_LENGTH, SIDES, AlignmentModel, plan_batches
from tfseqgen.alignment.hidden_markov import Direction, JumpPrior
from tfseqgen.alignment.lexicon import Lexicon
from tfseqgen.alignment.links import closed_up, linked_words
from tfseqgen.alignment.symmetrization import agreement
from tfseqgen.alignment.word_list import Translation, best_translations
from tfseqgen.data.batching import Batch
from tfseqgen.data.ids import END_ID, START_ID, UNKNOWN_ID
from tfseqgen.data.lines import Lines
from tfseqgen.data.texts import Texts, as_sequence
from tfseqgen.engine.text_model import BatchLoss, FitOptions
from tfseqgen.networks.precision import full_precision
from tfseqgen.ops.products import product
from tfseqgen.ops.rows import take_rows
from tfseqgen.tokenizers.tokenizer import Tokenizer
from tfseqgen.tokenizers.word_tokenizer import learn_whole_words
from tfseqgen.tokenizers.words import Words

_MOST_EPOCHS = 100
_FEWEST_STEPS = 200
_PLENTY_OF_WORDS = 3_000_000


class _Words(NamedTuple):
    """One language's `Entries`, and their jumps. The start marker serves as NULL."""

    vectors: tf.Tensor
    biases: tf.Tensor
    log_normalizers: tf.Tensor
    jump_logits: tf.Tensor

    def at(self, places: tf.Tensor) -> "_Words":
        return _Words(*(take_rows(values, places) for values in self))


@keras.saving.register_keras_serializable(package="tfseqgen")
class WordAligner(AlignmentModel):
    """Two hidden Markov aligners, one for each direction, trained to agree (Liang et al., 2006).

    Both read one score for a pair of words, the product of their vectors. Its `loss` is the
    negative log-likelihood of a word, in the mean over both directions.

    Case and accents are ignored in the vectors of a word's first letters. The chance of a jump
    depends on the word that it leaves.

    Args:
        width: of a word's vector.
        max_jump: longer jumps one way are all as likely as each other.
        num_samples: for complementary sum sampling. None gives the full softmax.
        max_length: a pair with more words on a side is passed over.
    """

    @full_precision
    def __init__(
        self,
        source_tokenizer: Tokenizer,
        target_tokenizer: Tokenizer,
        *,
        width: int = 64,
        max_jump: int = 12,
        num_samples: int | None = 500,
        max_length: int = MAX_LENGTH,
        **kwargs: Any,
    ) -> None:
        super().__init__(source_tokenizer, target_tokenizer, max_length, **kwargs)
        self.width = width
        self.max_jump = max_jump
        self.num_samples = num_samples
        tokenizers = {"source": source_tokenizer, "target": target_tokenizer}
        self.lexicon = Lexicon(tokenizers, width, num_samples)
        self.jumps = {side: JumpPrior(width, max_jump) for side in SIDES}
        self.built = True

    @classmethod
    def for_corpus(
        cls, sources: Texts, targets: Texts, *, max_size: int = 50_000, **settings: Any
    ) -> Self:
        """Make an untrained aligner, with each side's commonest `max_size` words, lowercased."""
        sides = (Lines(map(closed_up, as_sequence(texts))) for texts in (sources, targets))
        source, target = (learn_whole_words(x, max_size=max_size, lowercase=True) for x in sides)
        return cls(source, target, **settings)

    def fit(
        self, x: Any = None, y: Any = None, **settings: Unpack[FitOptions]
    ) -> keras.callbacks.History:
        """Train as any model's `fit` does, but with batches and epochs to suit the corpus.

        With no `epochs`, the longest pairs of a large corpus are left out: see `longest_to_learn`.
        """
        pairs = self.read_examples(x, y)
        counts = (map(len, map(linked_words, side)) for side in (pairs.sources, pairs.targets))
        lengths = np.array([np.fromiter(side, np.int32) for side in counts])
        batch_tokens, epochs = training_plan(int(lengths[1].sum()))
        if not (settings.get("batch_tokens") or settings.get("batch_size")):
            settings["batch_tokens"] = batch_tokens
        if settings.get("epochs") is None:
            settings["epochs"] = epochs
            usable = self.usable_pairs(lengths)
            kept = usable & (lengths.max(axis=0) <= longest_to_learn(lengths.max(axis=0)[usable]))
            if kept.any():
                pairs = pairs.select(np.flatnonzero(kept))
        return super().fit(pairs, **settings)

    def score_pairs(self, sources: Texts, targets: Texts | None = None) -> np.ndarray:
        """Return how much likelier each side is given the other than alone, in nats a word.

        A pair that is no translation scores low. One that is passed over gets -inf.
        """
        sides, usable = self._encode(self.read_examples(sources, targets))
        scores = np.full(len(usable), -np.inf, np.float32)
        if usable.any():
            graph = self._of_rows(sides, self._log_likelihoods)
            for rows in plan_batches(sides, np.flatnonzero(usable)):
                alone = _zipf_log_likelihoods(sides["source"], rows, self.source_tokenizer)
                alone += _zipf_log_likelihoods(sides["target"], rows, self.target_tokenizer)
                count = sum(words.lengths[rows] - 2 for words in sides.values())
                scores[rows] = (graph(rows).numpy() - alone) / count
        return scores

    def word_list(self) -> list[Translation]:
        """Return each known source word, the commonest first, with its best translation."""
        features = self.lexicon.vocabulary_features
        source, target = self.read_words(features["source"], features["target"])
        return best_translations(
            (self.source_tokenizer.vocabulary, source), (self.target_tokenizer.vocabulary, target)
        )

    def describe(self, side: str, words: tf.Tensor) -> tf.Tensor:
        return self.lexicon.describe(side, words)

    def read_words(
        self, source_words: tf.Tensor, target_words: tf.Tensor, *, training: bool = False
    ) -> list[_Words]:
        features = {"source": source_words, "target": target_words}
        sides = zip(SIDES, self.lexicon.read(features, training=training), strict=True)
        return [_Words(*entries, self.jumps[side](entries.vectors)) for side, entries in sides]

    def link_posteriors(
        self, words: list[_Words], source: tf.Tensor, target: tf.Tensor, *evidence: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        forward, reverse = self._directions(words, source, target)
        return forward.expected.links, _flip(reverse.expected.links)

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        return optimizers.SparseAdam(0.01, beta_1=0.0)

    def batch_loss(self, batch: Batch, *, training: bool) -> BatchLoss:
        words = self.read_words(batch["source_words"], batch["target_words"], training=training)
        forward, reverse = self._directions(words, batch["source"], batch["target"])
        agreed = agreement(forward.expected.links, _flip(reverse.expected.links))
        count = tf.reduce_sum(forward.is_word) + tf.reduce_sum(reverse.is_word)
        log_likelihood = forward.expected.log_likelihood + reverse.expected.log_likelihood
        expected = forward.expected_log_joint(agreed) + reverse.expected_log_joint(_flip(agreed))
        per_word = (-tf.reduce_sum(log_likelihood) / count, count)
        return BatchLoss(-expected / count, count, logged=per_word)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "width": self.width,
            "max_jump": self.max_jump,
            "num_samples": self.num_samples,
        }

    def _log_likelihoods(
        self, words: list[_Words], source: tf.Tensor, target: tf.Tensor
    ) -> tf.Tensor:
        forward, reverse = self._directions(words, source, target)
        return forward.expected.log_likelihood + reverse.expected.log_likelihood

    def _directions(
        self, words: list[_Words], source: tf.Tensor, target: tf.Tensor
    ) -> tuple[Direction, Direction]:
        places = {"source": source, "target": target}
        read = {side: entries.at(places[side]) for side, entries in zip(SIDES, words, strict=True)}

        def infer(scores: tf.Tensor, given: str, generated: str) -> Direction:
            biases, normalizers = read[generated].biases, read[given].log_normalizers
            log_emissions = scores + biases[:, None] - normalizers[..., None]
            log_jumps = self.jumps[given].log_probs(
                read[given].jump_logits, places[given] > START_ID
            )
            return Direction.infer(log_emissions, log_jumps, places[given], places[generated])

        scores = product(read["source"].vectors, read["target"].vectors, adj_y=True)
        return infer(scores, "source", "target"), infer(_flip(scores), "target", "source")


def training_plan(words: int) -> tuple[int, int]:
    """Return the tokens in a batch, and the epochs. A small corpus gets small batches and many.

    >>> [training_plan(words) for words in (30_000, 200_000, 5_000_000)]
    [(792, 10), (1569, 4), (5000, 1)]
    """
    size = max(words, 1) / 5_000_000
    batch_tokens = int(np.clip(5000 * size**0.36, 200, 5000))
    epochs = max(size**-0.45, _FEWEST_STEPS * batch_tokens / max(words, 1))
    return batch_tokens, int(np.clip(round(epochs), 1, _MOST_EPOCHS))


def longest_to_learn(lengths: np.ndarray) -> int:
    """Return the length of the longest pairs to train on.

    A pair costs the cube of its length. So past 3 million words, the longest pairs are only
    aligned and not learned from, up to a third of the words.

    >>> [longest_to_learn(np.repeat([10, 20, 90], [8 * n, 4 * n, n // 2])) for n in (100, 100_000)]
    [90, 20]
    """
    words = np.cumsum(np.bincount(lengths, weights=lengths, minlength=1))
    return int(np.searchsorted(words, min(max(_PLENTY_OF_WORDS, words[-1] * 2 / 3), words[-1])))


def _zipf_log_likelihoods(words: Words, rows: np.ndarray, tokenizer: Tokenizer) -> np.ndarray:
    """Return sentences' log-likelihoods by their words' ranks. An unknown word ranks last."""
    places, size = words.padded(rows), tokenizer.vocabulary_size
    ids = words.features[places, 0]
    ranks = np.where(ids > UNKNOWN_ID, ids - UNKNOWN_ID, size)
    harmonic_number = np.log(size) + np.euler_gamma
    return -np.sum(np.log(ranks * harmonic_number), axis=1, where=places > END_ID)


def _flip(matrices: tf.Tensor) -> tf.Tensor:
    return tf.transpose(matrices, [0, 2, 1])
