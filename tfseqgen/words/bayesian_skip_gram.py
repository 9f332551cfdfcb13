from typing import Any, NamedTuple, Self, Unpack

import keras
import numpy as np
import scipy.ndimage
import tensorflow as tf

from tfseqgen import optimizers
from tfseqgen.data.batching import Batch
from tfseqgen.data.examples import PlainTexts
from tfseqgen.data.ids import PADDING_ID, UNKNOWN_ID
from tfseqgen.data.streams import TextFiles
from tfseqgen.data.texts import Texts, as_texts, check_same_count
from tfseqgen.engine import replicas
from tfseqgen.engine.export import TEXTS, export_functions
from tfseqgen.engine.logs import mean_log
from tfseqgen.engine.text_model import BatchLoss, FitOptions, TextModel
from tfseqgen.errors import InputError, require_choice, require_count, require_positive
from tfseqgen.networks.gaussian_head import Parameters
from tfseqgen.networks.gaussian_words import GaussianWords, Use, distributions, gaussian
from tfseqgen.networks.precision import full_precision
from tfseqgen.networks.windows import window_mask
from tfseqgen.ops.remembered import Remembered
from tfseqgen.storage import PathLike
from tfseqgen.tokenizers.tokenizer import Tokenizer, check_tokenizer
from tfseqgen.tokenizers.word_tokenizer import learn_whole_words
from tfseqgen.words.batch_parts import Part, in_two
from tfseqgen.words.context_decoders import (
    ContextDecoder,
    GaussianDecoder,
    HingeDecoder,
    SoftmaxDecoder,
)
from tfseqgen.words.gaussian_embedding import (
    GaussianEmbedding,
    GaussianTable,
    Latents,
    WordsAt,
    WordsInContext,
)
from tfseqgen.words.id_stream import IdStream, SkipGramBatches, keep_probabilities
from tfseqgen.words.options import (
    DECODERS,
    EPOCHS,
    LATENT_DIM,
    MAX_SIZE,
    MIN_COUNT,
    SUBSAMPLING,
    VARIANCES,
    WINDOW_RADIUS,
)
from tfseqgen.words.senses import Senses, find_senses
from tfseqgen.words.spelling import SpelledPriors
from tfseqgen.words.substitutes import substitute_scores
from tfseqgen.words.word_embedding import WordEmbedding
from tfseqgen.words.word_order import OFFSETS, REACH, WordOrder, words_beside
from tfseqgen.words.word_space import WordSpace

_LENGTH_WEIGHT = 5.0  # Against the log of a count.
_WORDS_OF_LIKE_COUNT = 500
_WORDS_THAT_SHOW_A_CHANGE = 256
_STEPS = 2000
_MOST_EPOCHS = 30
_SMALLEST_BATCH = 500
_STEPS_A_WORD = 4
_PUBLISHED: dict[str, Any] = {
    "decoder": "hinge",
    "tied": True,
    "kl_weight": 1.0,
    "taper": False,
    "posterior_share": 1.0,
    "word_order": False,
    "spelling": False,
}


class ElboTerms(NamedTuple):
    """The terms of each word's ELBO, in nats: the sum of `reconstruction`, less `kl`.

    With `word_order`, a column for each place beside the word follows those of its window.
    """

    reconstruction: tf.Tensor  # E_q[log P(c | z)] for each neighbour c, [words, 2 * radius]
    kl: tf.Tensor  # KL(q || the word's prior), [words]


@keras.saving.register_keras_serializable(package="tfseqgen")
class BayesianSkipGram(GaussianWords, TextModel):
    """Words as Gaussians (Bražinskas, Havrylov and Titov, 2018).

    A word has a prior over z, which generates the words around it. Each use of the word has a
    posterior, which reads those words. `fit` takes texts, or `text.TextFiles`, which it streams.

    A word's vector is its prior's location, plus 0.7 times each of its vector as a context word and
    the location that its spelling predicts. That prediction is a ridge regression from character 2-
    to 5-grams, fitted on first use. A substitute scores 7 times its cosine with the posterior, plus
    each log-likelihood that it gives a neighbour, over that neighbour's distance.

    Args:
        width: of the encoder.
        window_radius: the neighbours on each side.
        variance: "spherical", with one scale for a word, or "diagonal".
        decoder: "gaussian", with the log-sum-exp estimate; "softmax", in full; "css", a softmax by
            complementary sum sampling; or "hinge", the authors' loss, which is no ELBO.
        num_samples: words drawn for the normaliser of "gaussian" or "css".
        margin: of "hinge". None gives the plain Jensen form.
        tied: whether "gaussian" and "hinge" score a context word by its prior, as the authors do,
            and not by a second Gaussian.
        kl_weight: of the KL in the loss. At 1 a posterior hardly differs from its prior.
        taper: whether a neighbour's weight in the loss falls with its distance, as in word2vec.
        posterior_share: of the words in a training step, those that are scored by the ELBO. The
            others predict their neighbours from their prior's location. With this and `kl_weight`
            at 1, and no `taper`, the loss is the negative ELBO.
        word_order: whether z also generates the two words on each side, each in its own place.
        spelling: whether a word's characters count. They give an unknown word its prior.
        subsampling: in training, words with over this share of the text are thinned out.
        stop_words: are read as the unknown token.
    """

    format_version = 3
    default_batch_tokens = 4000

    @full_precision
    def __init__(
        self,
        tokenizer: Tokenizer,
        *,
        latent_dim: int = LATENT_DIM,
        width: int = 32,
        window_radius: int = WINDOW_RADIUS,
        variance: str = VARIANCES[0],
        decoder: str = DECODERS[0],
        num_samples: int = 128,
        margin: float | None = 5.0,
        tied: bool = False,
        kl_weight: float = 0.45,
        taper: bool = True,
        posterior_share: float = 0.25,
        word_order: bool = True,
        spelling: bool = True,
        subsampling: float | None = SUBSAMPLING,
        stop_words: Texts = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.tokenizer = check_tokenizer(tokenizer)
        self.latent_dim = latent_dim
        self.width = width
        self.window_radius = window_radius
        self.variance = variance
        self.decoder = require_choice("decoder", decoder, DECODERS)
        self.tied = tied
        self.num_samples = require_count("num_samples", num_samples)
        self.margin = None if margin is None else require_positive("margin", margin, or_zero=True)
        self.kl_weight = require_positive("kl_weight", kl_weight)
        self.taper = taper
        if require_positive("posterior_share", posterior_share) > 1:
            raise InputError(f"posterior_share must be at most 1, not {posterior_share!r}")
        self.posterior_share = posterior_share
        self.word_order = word_order
        self.spelling = spelling
        self.subsampling = subsampling and require_positive("subsampling", subsampling)
        self.stop_words = tuple(as_texts(stop_words, "stop_words"))
        self._read_as = tf.constant(tokenizer.ids_without(self.stop_words))
        size = tokenizer.vocabulary_size
        self.words = GaussianEmbedding(
            size, latent_dim, width, window_radius, variance, tied=tied, word_order=word_order
        )
        self.contexts = self._make_decoder(size)
        self.order = WordOrder(size, latent_dim) if word_order else None
        rising = np.arange(1, window_radius + 1, dtype=np.float32) / window_radius
        tapered = np.concatenate([rising, rising[::-1]])
        if word_order:
            tapered = np.concatenate([tapered, 1 / np.abs(OFFSETS)], dtype=np.float32)
        self._window_weights = tapered if taper else np.ones_like(tapered)
        self.counts = self.add_weight(
            name="counts", shape=(size,), dtype="int64", initializer="zeros", trainable=False
        )
        self._space: Remembered[WordSpace] = Remembered()
        self._reconstruction_tracker = mean_log("reconstruction", higher_is_better=True)
        self._kl_tracker = mean_log("kl", higher_is_better=False)
        self._elbo_tracker = None if decoder == "hinge" else mean_log("elbo", higher_is_better=True)
        distributions()  # Imported now, and not in the middle of a trace.
        self.built = True

    @classmethod
    def for_corpus(
        cls,
        texts: Texts | TextFiles,
        *,
        min_count: int = MIN_COUNT,
        max_size: int = MAX_SIZE,
        lowercase: bool = False,
        published: bool = False,
        **settings: Any,
    ) -> Self:
        """Make an untrained model of the commonest words that occur `min_count` times or more.

        With `published`, the `settings` that you leave out are those of the paper.
        """
        tokenizer = learn_whole_words(
            texts, min_count=min_count, max_size=max_size, lowercase=lowercase
        )
        return cls(tokenizer, **(_PUBLISHED | settings if published else settings))

    def fit(
        self, x: Any = None, y: Any = None, **settings: Unpack[FitOptions]
    ) -> keras.callbacks.History:
        """Train on running text, with the arguments of any model's `fit`.

        By default it makes five passes, or more and in smaller batches if the corpus is small.
        """
        if settings.get("validation_split"):
            raise InputError("running text is not split: pass validation_data")
        stream = self.read_examples(x, y)
        words = stream.counts @ keep_probabilities(stream.counts, self.subsampling)
        # Many steps over few words only add noise to their vectors.
        steps = min(_STEPS, _STEPS_A_WORD * int(np.count_nonzero(stream.counts)))
        size = int(np.clip(words / steps, _SMALLEST_BATCH, self.default_batch_tokens))
        if settings.get("batch_tokens") is None:
            settings["batch_tokens"] = size
        if settings.get("epochs") is None and settings.get("minutes") is None:
            epochs = steps * size / words
            settings["epochs"] = int(np.clip(epochs, EPOCHS, _MOST_EPOCHS))
        return super().fit(stream, **settings)

    def prior(self, words: Texts) -> Any:
        """Return the TFP distribution of each word, with batch shape [words].

        A word that it has not learned gets a wide one, where its characters predict.
        """
        return gaussian(*self.parameters_of_words(words))

    def senses(self, word: str, texts: Texts | TextFiles, *, count: int | None = None) -> Senses:
        """Cluster the posteriors of a word's uses in the texts, and describe each cluster.

        A sense needs 5 different lines, and `count` may be 20 at most. Its neighbours are among the
        300 common words nearest to the word, ranked by their cosines with the word and with the
        direction in which the sense departs from its usual use.

        Args:
            count: of the senses. By default it is as many as have neighbours of their own, up to 6.
        """
        return find_senses(self, word, texts, count)

    def entailment(self, narrow: Texts, broad: Texts) -> np.ndarray:
        """Return -KL(prior || prior) for each pair: higher if the first lies within the second."""
        narrow, broad = as_texts(narrow, "narrow"), as_texts(broad, "broad")
        check_same_count(**{"narrow words": narrow, "broad words": broad})
        return -self.prior(narrow).kl_divergence(self.prior(broad)).numpy()

    def breadth(self, words: Texts) -> np.ndarray:
        """Return how general each word is: high if common, with a short location for its count.

        It is the word's log count, less 5 times how much longer its location is, in logs, than
        those of words of like count.
        """
        known = self.known_ids()
        log_lengths = np.log(np.linalg.norm(self.parameters_alone(tf.constant(known))[0], axis=1))
        excess = log_lengths - scipy.ndimage.uniform_filter1d(log_lengths, _WORDS_OF_LIKE_COUNT)
        breadths = np.log(self.counts.numpy()[known]) - _LENGTH_WEIGHT * excess
        return breadths[np.searchsorted(known, self.require_known(words))]

    def embedding_layer(
        self, *, in_context: bool = False, trainable: bool = False
    ) -> WordEmbedding:
        """Copy the embeddings to a Keras layer: the priors' locations, or the posteriors'."""
        spelling = self._spelling()
        layer = WordEmbedding(
            self.tokenizer,
            latent_dim=self.latent_dim,
            width=self.width,
            window_radius=self.window_radius,
            variance=self.variance,
            tied=self.tied,
            word_order=self.word_order,
            stop_words=self.stop_words,
            ngrams=0 if spelling is None else spelling.ngrams,
            in_context=in_context,
            trainable=trainable,
        )
        layer.words.set_weights(self.words.get_weights())
        if spelling is not None:
            layer.spelling.set_weights(spelling.get_weights())
        return layer

    def export(self, filepath: PathLike) -> None:
        """Write a SavedModel that needs only TensorFlow.

        Its `serving_default(text=)` takes strings [batch], and gives the posteriors' `loc` and
        `scale` [batch, longest, latent_dim] and each text's `length`. `prior(text=)` is alike.
        """
        functions = {"serving_default": self.serve_posterior, "prior": self._serve_prior}
        signatures = {name: (function, [TEXTS]) for name, function in functions.items()}
        spelling = self._spelling()
        further = [] if spelling is None else spelling.weights
        export_functions(self, [self.tokenizer], signatures, filepath, weights=further)

    def elbo_terms(
        self,
        ids: tf.Tensor,
        lines: tf.Tensor,
        beside: tf.Tensor | None = None,
        *,
        training: bool = False,
    ) -> ElboTerms:
        """Return the ELBO's terms for ids [words], whose lines are numbered in `lines`.

        If the ids are subsampled, `beside` has those that stood right beside each in the text.
        """
        beside = words_beside(ids[None], lines[None])[0] if beside is None else beside
        in_context = self.words.in_context(ids[None], lines[None], beside[None])
        words = WordsInContext(*(tf.squeeze(values, 0) for values in in_context))
        return ElboTerms(self._reconstruction(words, ids, lines, beside, training), words.kl())

    def batch_loss(self, batch: Batch, *, training: bool) -> BatchLoss:
        share = self.posterior_share if training else 1.0
        first, second = in_two(batch, 0.5 if share == 1 else share)
        of_second = self._elbo_losses if share == 1 else self._losses_alone
        losses = tf.concat([self._elbo_losses(first, training), of_second(second, training)], 0)
        words = tf.size(losses, tf.int32)  # Subsampling may have left none.
        mean = tf.math.divide_no_nan(tf.reduce_sum(losses), tf.cast(words, losses.dtype))
        return BatchLoss(mean, words)

    def read_examples(self, x: Any, y: Any = None) -> IdStream:
        if y is not None:
            raise InputError("a skip-gram learns from one sequence of texts, with no targets")
        if isinstance(x, PlainTexts):
            x = x.texts
        if not isinstance(x, IdStream):
            x = IdStream(x, self.word_ids, self.tokenizer.vocabulary_size)
        if not x.counts[UNKNOWN_ID + 1 :].any():
            raise InputError("the texts hold no word of the vocabulary, other than stop words")
        if not x.has_neighbours:
            raise InputError("no line has two words: a skip-gram needs running text")
        return x

    def make_batches(
        self, examples: Any, batch_tokens: int, batch_size: int | None, *, training: bool
    ) -> SkipGramBatches:
        if batch_size is not None:
            raise InputError("a skip-gram's batches go by words: pass batch_tokens")
        counts = self.counts.numpy()
        if training:
            counts = counts + examples.counts
        if not counts.any():
            raise InputError("call fit() first: the decoder needs the words' counts")
        keep = keep_probabilities(counts, self.subsampling)
        self.counts.assign(counts)
        self.contexts.set_unigram(counts * keep / (counts @ keep))
        if self.order is None:
            return SkipGramBatches(examples, keep, batch_tokens)
        self.order.set_unigram(counts / counts.sum())
        return SkipGramBatches(examples, keep, batch_tokens, OFFSETS.tolist())

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        return optimizers.SparseAdam(0.01, beta_1=0.0)

    def word_ids(self, words: tf.Tensor) -> tf.Tensor:
        return tf.gather(self._read_as, self.tokenizer.encode_words(words))

    def known_ids(self) -> np.ndarray:
        return np.flatnonzero(self._is_learned())

    def parameters_alone(self, ids: tf.Tensor) -> Parameters:
        return self.words.priors(ids)

    def parameters_in_context(self, ids: tf.Tensor) -> Parameters:
        return self.words(ids, ids > PADDING_ID)[1]

    def parameters_of_words(self, words: Texts) -> Parameters:
        words = as_texts(words, "words")
        if not (self.spelling or self.knows(words).all()):
            raise InputError(
                f"the model does not know the word {words[self.knows(words).argmin()]!r}, and with "
                "no spelling, or as published, it has no prior for an unseen one"
            )
        if not (self.spelling and self.known_ids().size):
            return super().parameters_of_words(words)
        for word in words:
            if len(word.split()) != 1:
                raise InputError(f"a prior is for one word, and not for {word!r:.60}")
        ids = tf.constant(self.find(words))
        return self.with_spellings(tf.constant(words, tf.string), ids, self.parameters_alone(ids))

    def with_spellings(self, words: tf.Tensor, ids: tf.Tensor, given: Parameters) -> Parameters:
        if tf.executing_eagerly() and np.all(self._is_learned()[ids] | (ids == PADDING_ID)):
            return given  # This spares most queries the regression.
        with tf.init_scope():
            spelling = self._spelling()
        if spelling is None:
            return given
        return spelling.moved(self.tokenizer, words, ids, self.parameters_alone(ids), given)

    def vectors_at(self, ids: np.ndarray, locs: np.ndarray) -> np.ndarray:
        return self._word_space().vectors_at(ids, locs)

    def substitute_scores(self, use: Use, candidates: np.ndarray) -> Any:
        """Score candidates by how near they lie to the posterior, and predict the neighbours."""
        return substitute_scores(self, use.within(max(self.window_radius, REACH)), candidates)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "latent_dim": self.latent_dim,
            "width": self.width,
            "window_radius": self.window_radius,
            "variance": self.variance,
            "tied": self.tied,
            "decoder": self.decoder,
            "num_samples": self.num_samples,
            "margin": self.margin,
            "kl_weight": self.kl_weight,
            "taper": self.taper,
            "posterior_share": self.posterior_share,
            "word_order": self.word_order,
            "spelling": self.spelling,
            "subsampling": self.subsampling,
            "tokenizer": keras.saving.serialize_keras_object(self.tokenizer),
            "stop_words": list(self.stop_words),
        }

    def _is_learned(self) -> np.ndarray:
        counts = self.counts.numpy()
        return (counts > 0) & (np.arange(len(counts)) > UNKNOWN_ID)

    def _spelling(self) -> SpelledPriors | None:
        return self._word_space().spelling if self.spelling and self.known_ids().size else None

    def _word_space(self) -> WordSpace:
        ids = self.known_ids()
        if not ids.size:
            raise InputError("the model has learned no word yet: call fit() first")

        # Every step of training moves some of the commonest words.
        common = self.words.priors.locs(ids[:_WORDS_THAT_SHOW_A_CHANGE]).numpy()
        return self._space.get(
            common.tobytes() + self.counts.numpy().tobytes(), lambda: WordSpace(self)
        )

    def _elbo_losses(self, part: Part, training: bool) -> tf.Tensor:
        """Return each word's loss by the ELBO, and log its terms."""
        terms = self.elbo_terms(part.ids, part.lines, part.beside, training=training)
        log_p_c, kl = (values[: part.words] for values in terms)
        reconstruction = tf.reduce_sum(log_p_c, axis=1)
        self._reconstruction_tracker.update_state(reconstruction)
        self._kl_tracker.update_state(kl)
        if self._elbo_tracker is not None:
            self._elbo_tracker.update_state(reconstruction - kl)
        return self.kl_weight * kl - tf.reduce_sum(log_p_c * self._window_weights, axis=1)

    def _losses_alone(self, part: Part, training: bool) -> tf.Tensor:
        """Return each word's loss in predicting its neighbours from its prior's location."""
        words = self.words.alone(part.ids)
        log_p_c = self._reconstruction(words, part.ids, part.lines, part.beside, training)
        return -tf.reduce_sum(log_p_c * self._window_weights, axis=1)[: part.words]

    def _reconstruction(
        self, words: Latents, ids: tf.Tensor, lines: tf.Tensor, beside: tf.Tensor, training: bool
    ) -> tf.Tensor:
        """Return log P(c | z) for each word's window, and then for the places beside it."""
        in_window = window_mask(lines[None], self.window_radius)[0]
        if self.order is None:
            return self.contexts.reconstruction(words, ids, training) * in_window
        z = words.sample(replicas.next_seed(self.order.seeds))
        if self.decoder != "hinge":  # That one takes the expectation itself.
            words = WordsAt(z)
        of_window = self.contexts.reconstruction(words, ids, training) * in_window
        return tf.concat([of_window, self.order.log_probs(z, beside, training=training)], axis=1)

    def _make_decoder(self, size: int) -> ContextDecoder:
        if self.decoder in ("softmax", "css"):
            samples = self.num_samples if self.decoder == "css" else None
            return SoftmaxDecoder(size, self.latent_dim, self.window_radius, samples)
        table = self.words.priors
        if not self.tied:
            table = GaussianTable(
                size, self.latent_dim, spherical=self.variance == "spherical", scores=True
            )
        if self.decoder == "hinge":
            return HingeDecoder(table, self.window_radius, self.margin)
        return GaussianDecoder(table, self.window_radius, self.num_samples)

    def _serve_prior(self, text: tf.Tensor) -> dict[str, tf.Tensor]:
        return self.serve_words(text, self.parameters_alone)
