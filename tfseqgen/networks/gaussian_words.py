"""Queries shared by the models in which a word is a Gaussian."""

import difflib
import functools
import gzip
import numbers
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfseqgen.data.batching import Batches
from tfseqgen.data.ids import PADDING_ID, UNKNOWN_ID
from tfseqgen.data.texts import Texts, as_texts
from tfseqgen.engine.export import TEXTS
from tfseqgen.errors import InputError, require_choice, require_count
from tfseqgen.networks.gaussian_head import Parameters
from tfseqgen.ops.graphs import compiled
from tfseqgen.ops.vectors import unit_length
from tfseqgen.storage import PathLike, atomic_path, check_writable
from tfseqgen.tokenizers.tokenizer import Tokenizer
from tfseqgen.tokenizers.word_tokenizer import JOINER
from tfseqgen.tokenizers.words import MARKERS, Words, split_words

Ranking = list[tuple[str, float]]
_NO_LENGTH = 1e-5
_SUGGESTED_AMONG = 20_000  # The commonest words.
_TOKENS_AT_ONCE = 8000


class Use(NamedTuple):
    """A word in its sentence."""

    words: list[str]
    ids: np.ndarray
    position: int

    def within(self, radius: int) -> "Use":
        """Return the same use, without the words that are further from it than `radius`."""
        part = slice(max(self.position - radius, 0), self.position + radius + 1)
        return Use(self.words[part], self.ids[part], self.position - part.start)


@functools.cache
def distributions() -> Any:
    import tensorflow_probability as tfp  # Here, since it takes seconds that other models can save.

    return tfp.distributions


def gaussian(loc: Any, scale: Any) -> Any:
    """Return a TFP distribution over the last axis, with independent dimensions."""
    return distributions().Independent(distributions().Normal(loc, scale), 1)


def cosines(rows: Any, others: Any) -> np.ndarray:
    """Return the cosine of each of `rows` with its row of `others`, or with one vector."""
    return np.sum(unit_length(np.asarray(rows)) * unit_length(np.asarray(others)), axis=-1)


class GaussianWords:
    """A mixin that answers queries about words, from a model's Gaussian parameters for them."""

    tokenizer: Tokenizer
    latent_dim: int

    def word_ids(self, words: tf.Tensor) -> tf.Tensor:
        """Return an id for each of the space-separated words [words]."""
        raise NotImplementedError

    def known_ids(self) -> np.ndarray:
        """Return the ids of the words that the model has learned, the commonest first."""
        raise NotImplementedError

    def parameters_alone(self, ids: tf.Tensor) -> Parameters:
        """Return the location and scale of ids [words], with no sentence around them."""
        raise NotImplementedError

    def parameters_in_context(self, ids: tf.Tensor) -> Parameters:
        """Return the location and scale of each word of padded sentences [batch, length]."""
        raise NotImplementedError

    def substitute_scores(self, use: Use, candidates: np.ndarray) -> Any:
        """Score each of the ids `candidates` as a substitute for one use of a word."""
        raise NotImplementedError

    def parameters_of_words(self, words: Texts) -> Parameters:
        """Return the location and scale of words, with no sentence around them."""
        return self.parameters_alone(tf.constant(self.require_known(words)))

    def with_spellings(self, words: tf.Tensor, ids: tf.Tensor, given: Parameters) -> Parameters:
        """Return the parameters `given` for ids, with what unknown words' characters add."""
        return given

    def vectors_at(self, ids: np.ndarray, locs: np.ndarray) -> np.ndarray:
        """Return the vectors by which words at these locations are compared."""
        return locs

    def vectors(self, words: Texts) -> np.ndarray:
        """Return the vectors [words, latent_dim] whose cosines `most_similar` gives."""
        words = as_texts(words, "words")
        return self.vectors_at(self.find(words), self.parameters_of_words(words)[0].numpy())

    def posterior(self, sentences: Texts, positions: Iterable[int] | None = None) -> Any:
        """Return the TFP distribution of one word of each sentence, with batch shape [sentences].

        A position counts space-separated words from 0. With none, the batch shape is
        [sentences, longest], and a standard normal stands past a sentence's end.
        """
        sentences = as_texts(sentences, "sentences")
        words = self._encode_sentences(sentences)
        lengths = words.lengths - 2
        chosen = None if positions is None else _check_positions(list(positions), lengths)
        shape = (len(lengths), lengths.max(initial=0)) if chosen is None else (len(lengths),)
        parameters = [np.full((*shape, self.latent_dim), value, np.float32) for value in (0, 1)]
        if not lengths.any():
            return gaussian(*parameters)
        for rows in Batches({"words": words}, batch_tokens=_TOKENS_AT_ONCE).plan():
            ids = _ids_of(words, rows)
            if not ids.size:
                continue
            spelled = split_words(tf.constant([sentences[row] for row in rows]))
            parts = self._padded(self.parameters_in_context, spelled, tf.constant(ids))
            for whole, part in zip(parameters, parts, strict=True):
                if chosen is None:
                    whole[rows, : ids.shape[1]] = part
                else:
                    whole[rows] = part.numpy()[np.arange(len(rows)), chosen[rows]]
        return gaussian(*parameters)

    def rank_substitutes(self, sentence: str, position: int, candidates: Texts) -> Ranking:
        """Return (word, score) for each candidate, best first.

        Unknown ones come last, with -inf.
        """
        candidates = as_texts(candidates, "candidates")
        use, candidate_ids = self._use_at(sentence, position), self.find(candidates)
        scores, known = np.full(len(candidates), -np.inf), candidate_ids != UNKNOWN_ID
        if known.any():
            scores[known] = self.substitute_scores(use, candidate_ids[known])
        return [(candidates[x], float(scores[x])) for x in np.argsort(-scores, kind="stable")]

    def most_similar(self, word: str, *, top_k: int = 10, metric: str = "cosine") -> Ranking:
        """Return the nearest words as (word, score), best first.

        The `metric` is "cosine", of the `vectors`, or "kl", for -KL(word || other).
        """
        return self._nearest(self.parameters_of_words([word]), self.find([word])[0], top_k, metric)

    def most_similar_in_context(
        self, sentence: str, position: int, *, top_k: int = 10, metric: str = "cosine"
    ) -> Ranking:
        """`most_similar`, for the posterior of one word of a sentence."""
        use = self._use_at(sentence, position)
        return self._nearest(self.parameters_of_use(use), use.ids[position], top_k, metric)

    def parameters_of_use(self, use: Use) -> Parameters:
        """Return the posterior's location and scale, each with one row."""
        ids, place = tf.constant(use.ids), slice(use.position, use.position + 1)
        loc, scale = (x[0, place] for x in self.parameters_in_context(ids[None]))
        return self.with_spellings(tf.constant(use.words[place]), ids[place], (loc, scale))

    def _nearest(self, query: Parameters, itself: int, top_k: int, metric: str) -> Ranking:
        """Return the known words nearest to a Gaussian for the id `itself`, without that word."""
        require_count("top_k", top_k)
        ids = np.setdiff1d(self.known_ids(), [itself])
        loc, scale = self.parameters_alone(tf.constant(ids, tf.int32))
        if require_choice("metric", metric, ("cosine", "kl")) == "kl":
            scores = -gaussian(*query).kl_divergence(gaussian(loc, scale)).numpy()
        else:
            vector = self.vectors_at(np.array([itself]), np.asarray(query[0]))[0]
            if not np.any(np.abs(vector) > _NO_LENGTH):
                raise InputError("the model has learned no word with any of this one's characters")
            scores = cosines(self.vectors_at(ids, loc.numpy()), vector)
        best = np.argsort(-scores, kind="stable")[:top_k]
        return [(self.tokenizer.vocabulary[ids[place]], float(scores[place])) for place in best]

    def save_vectors(self, path: PathLike) -> None:
        """Write each known word's `vectors` in word2vec's text format, the commonest first.

        A name that ends in `.gz` gets a gzipped file.
        """
        ids = self.known_ids()
        vectors = self.vectors_at(ids, self.parameters_alone(tf.constant(ids, tf.int32))[0].numpy())
        by_word: dict[str, np.ndarray] = {}
        for word_id, row in zip(ids, vectors, strict=True):  # Two tokens may be spelled alike.
            by_word.setdefault(self.tokenizer.vocabulary[word_id].replace(JOINER, ""), row)
        row_format = " %.7g" * self.latent_dim
        check_writable(path)
        open_text: Any = gzip.open if str(path).lower().endswith(".gz") else open
        with (
            atomic_path(path) as draft,
            open_text(draft, "wt", encoding="utf-8", newline="") as file,
        ):
            file.write(f"{len(by_word)} {self.latent_dim}\n")
            for word, row in by_word.items():
                file.write(f"{word}{row_format % tuple(row.tolist())}\n")

    def knows(self, words: Texts) -> np.ndarray:
        """Return whether the model has learned each of the words."""
        return self.find(words) != UNKNOWN_ID

    def find(self, words: Texts) -> np.ndarray:
        """Return the id of each word that it has learned, and the unknown id for any other text."""
        ids = self._single_ids(tf.constant(as_texts(words, "words"), tf.string)).numpy()
        return np.where(np.isin(ids, self.known_ids()), ids, UNKNOWN_ID)

    def require_known(self, words: Texts) -> np.ndarray:
        words = as_texts(words, "words")
        ids = self.find(words)
        if (ids == UNKNOWN_ID).any():
            word, known = (
                words[ids.argmin()],
                [self.tokenizer.vocabulary[x] for x in self.known_ids()],
            )
            near = difflib.get_close_matches(word[:100], known[:_SUGGESTED_AMONG], 1)
            hint = f"; is it {near[0]!r}?" if near else ""
            raise InputError(f"the model does not know the word {word!r}{hint}")
        return ids

    def serve_posterior(self, text: tf.Tensor) -> dict[str, tf.Tensor]:
        return self.serve_words(text, self.parameters_in_context)

    def serve_words(self, text: tf.Tensor, parameters: Callable) -> dict[str, tf.Tensor]:
        """Map strings [batch] to an export's `loc` and `scale` [batch, longest, latent]."""
        words = split_words(text)
        ids = words.with_values(self.word_ids(words.values)).to_tensor()
        # One column more, since a layer may not take sentences of no length.
        loc, scale = self._padded(parameters, words, tf.pad(ids, [[0, 0], [0, 1]]))
        return {"loc": loc[:, :-1], "scale": scale[:, :-1], "length": words.row_lengths()}

    # Op by op, the tokenizer would compile its patterns again for every sentence.

    @functools.cached_property
    def _single_ids(self) -> Callable:
        def single_ids(words: tf.Tensor) -> tf.Tensor:
            tokens = self.tokenizer.encode_tensor(words, approximate=True)
            first = tokens.to_tensor(UNKNOWN_ID, shape=[None, 1])[:, 0]
            return tf.where(tf.equal(tokens.row_lengths(), 1), first, UNKNOWN_ID)

        return compiled(single_ids, TEXTS)

    @functools.cached_property
    def _describe_words(self) -> Callable:
        return compiled(lambda words: self.word_ids(words)[:, None], TEXTS)

    def _encode_sentences(self, sentences: list[str]) -> Words:
        return Words.encode(sentences, self._describe_words)

    def _use_at(self, sentence: str, position: int) -> Use:
        (sentence,) = as_texts([sentence], "sentence")
        words = self._encode_sentences([sentence])
        _check_positions([position], words.lengths - 2)
        return Use(sentence.split(), _ids_of(words, np.arange(1))[0], int(position))

    def _padded(self, parameters: Callable, words: tf.RaggedTensor, ids: tf.Tensor) -> Parameters:
        """Return `parameters(ids)`, with a standard normal on padding and a scale per dimension."""
        spelled = words.to_tensor(shape=tf.shape(ids, tf.int64))
        loc, scale = self.with_spellings(spelled, ids, parameters(ids))
        present = (ids > PADDING_ID)[..., None]
        return tf.where(present, loc, 0.0), tf.where(present, scale, tf.ones_like(loc))


def _ids_of(words: Words, rows: np.ndarray) -> np.ndarray:
    """Return the padded ids of these sentences, without their markers."""
    ids = words.features[words.padded(rows)[:, 1:-1], 0]
    return np.where(ids < MARKERS, PADDING_ID, ids)


def _check_positions(positions: list[Any], lengths: np.ndarray) -> np.ndarray:
    if len(positions) != len(lengths):
        counts = f"{len(positions)} for {len(lengths)}"
        raise InputError(f"give one position for each sentence, not {counts}")
    for number, (position, length) in enumerate(zip(positions, lengths, strict=True)):
        if not isinstance(position, numbers.Integral):
            raise InputError(f"a position must be a whole number, not {position!r}")
        if not 0 <= int(position) < length:
            raise InputError(
                f"position {position!r} is outside sentence {number}, which has {length} words; "
                "positions count from 0"
            )
    return np.array(positions, np.int64)
