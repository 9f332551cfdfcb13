"""The one class of text generators: a preprocessor, a backbone and a head."""

import copy
from typing import Any, Self

import keras
import numpy as np

from tfseqgen.data.batching import Batches
from tfseqgen.data.conversations import Conversations
from tfseqgen.data.examples import DomainPairs, Examples, Pairs
from tfseqgen.data.learned_sources import LearnedSources
from tfseqgen.engine.stored_model import deserialize_parts
from tfseqgen.generation.generate_function import GenerateFunctions
from tfseqgen.generation.heads.head import Head
from tfseqgen.generation.likelihood_training import LikelihoodTraining, learned_ids
from tfseqgen.generation.preprocessors.preprocessor import Preprocessor
from tfseqgen.generation.text_interface import TextInterface
from tfseqgen.networks.backbone import Backbone
from tfseqgen.pretrained import peft
from tfseqgen.storage import PathLike


@keras.saving.register_keras_serializable(package="tfseqgen")
class Generator(TextInterface, LikelihoodTraining):
    """P(output | input), as a product over the output's tokens and its end token.

    An output that fills `max_length` ends there for certain, so the probabilities of all outputs
    sum to one. `Seq2Seq`, `LanguageModel`, `for_corpus` and `from_pretrained` each make one.

    Attributes:
        preprocessor: turns texts into ids, and back.
        backbone: the network from ids to hidden states.
        head: gives the distribution of the next token.
        learned_sources: which sources it has been trained on, so that it is never judged on them.
    """

    format_version = 3

    def __init__(
        self,
        preprocessor: Preprocessor,
        backbone: Backbone,
        head: Head,
        *,
        is_trained: bool = False,
        corpus: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(preprocessor, backbone, head, **kwargs)
        backbone.is_trained |= is_trained
        self.corpus = corpus
        self.learned_sources = LearnedSources()
        backbone.build_weights()
        self.forget_graphs()
        self.built = True

    @property
    def output_bias(self) -> keras.Variable:
        """What a model from scratch adds to the logit of each token."""
        return self.head.output_bias

    def log_prob(self, sources: Any, targets: Any = None, *, to: str | None = None) -> np.ndarray:
        """Return log P(target | source) for each pair, the end token included.

        A language model, or a pretrained decoder-only one, also takes plain texts alone. A model
        with a chat template takes conversations, and scores the assistant's turns.

        Args:
            to: the targets' domain, by default the last of a model that has `domains`.
        """
        examples = self.preprocessor.with_targets(self.read_examples(sources, targets))
        domain = self.domain_index(to)
        if to is not None and isinstance(examples, Pairs):
            domains = np.full(len(examples), domain)
            examples = DomainPairs(examples.sources, examples.targets, domains)
        return self.log_prob_and_tokens(examples)[0]

    def log_prob_and_tokens(self, examples: Examples) -> tuple[np.ndarray, np.ndarray]:
        """Return each example's `log_prob`, and the number of tokens that it is the sum over."""
        examples = self.preprocessor.with_targets(examples)
        totals, counts = np.zeros(len(examples)), np.zeros(len(examples), np.int64)
        if len(examples):
            reader: Any = self._reader_of_whole(examples)
            if isinstance(examples, Conversations):  # Each may take several rows.
                columns, owners = reader.encode_conversations(examples)
            else:
                columns, owners = reader.encode_examples(examples), np.arange(len(examples))
            batches = Batches(columns, batch_tokens=self.default_batch_tokens)
            for rows in batches.plan():
                batch = batches.take(rows)
                scored = learned_ids(batch)
                np.add.at(
                    totals, owners[rows], self._score(batch).numpy().sum(axis=1, dtype=np.float64)
                )
                np.add.at(counts, owners[rows], np.count_nonzero(scored, axis=1))
        return totals, counts

    def copy(self) -> Self:
        """Return an independent model with the same weights. It is not compiled."""
        return self._with_parts(copy.copy(self.preprocessor), self.backbone.copy(), self.name)

    def frozen_copy(self) -> Self:
        """Return the model as it is now, which further training leaves alone.

        With LoRA it shares the frozen weights, and so costs only the adapters.
        """
        frozen = self._with_parts(self.preprocessor, self.backbone.snapshot(), "reference")
        frozen.trainable = False
        return frozen

    def save_adapters(self, folder: PathLike) -> None:
        """Write a pretrained model's LoRA adapters, and any tokens it gained, in PEFT's format."""
        peft.save_adapters(self, folder)

    def load_adapters(self, folder: PathLike) -> None:
        """Replace the LoRA adapters by those that `save_adapters` or PEFT wrote."""
        self._take_tokenizer(peft.edited_tokenizer(self.backbone, folder), folder)
        peft.load_adapters(self.backbone, folder)

    def forget_optimizer_state(self, learning_rate: float | None = None) -> None:
        self.compile(learning_rate=learning_rate)
        # The rate tells what was used. A later `fit` chooses its own, which suits a trained model.
        self._default_rate = (self._peak_rate(), None)

    def forget_graphs(self) -> None:
        super().forget_graphs()
        self._generate_functions = GenerateFunctions(self)

    def get_config(self) -> dict[str, Any]:
        parts = {"preprocessor": self.preprocessor, "backbone": self.backbone, "head": self.head}
        return {
            **super().get_config(),
            **{name: keras.saving.serialize_keras_object(part) for name, part in parts.items()},
            "is_trained": self.backbone.is_trained,
            "corpus": self.corpus,
            "learned_sources": self.learned_sources.to_dict(),
        }

    @classmethod
    def _from_current_config(cls, config: dict[str, Any]) -> Self:
        learned = config.pop("learned_sources", None)  # A checkpoint's config leaves it out.
        model = cls._of_parts(**deserialize_parts(config))
        if learned is not None:
            model.learned_sources = LearnedSources.from_dict(learned)
        return model

    def inherit_history(self, other: Self) -> None:
        super().inherit_history(other)
        self.learned_sources = other.learned_sources

    @classmethod
    def _of_parts(cls, *parts: Any, **settings: Any) -> Self:
        """Make one of this class, past a subclass's constructor, which only chooses the parts."""
        model = cls.__new__(cls)
        Generator.__init__(model, *parts, **settings)
        return model

    def _with_parts(self, preprocessor: Preprocessor, backbone: Backbone, name: str) -> Self:
        head = type(self.head).from_config(self.head.get_config())
        head.set_weights(self.head.get_weights())
        model = self._of_parts(preprocessor, backbone, head, corpus=self.corpus, name=name)
        model.inherit_history(self)
        return model
