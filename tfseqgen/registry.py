"""Tells Keras the names of our saved classes, without importing them.

After `import tfseqgen`, `keras.saving.load_model` must find each class that a file names. Its
module is imported only then, and its own decorator puts the class in place of the stand-in.
"""

import contextlib
import dataclasses
import importlib
import sys
from collections.abc import Iterator
from typing import Any

# By the module that offers them. A released name never changes: stored files hold it.
SAVED_CLASSES = {
    "tfseqgen": ["Trainer"],
    "tfseqgen.generation.heads.checkpoint": ["CheckpointHead"],
    "tfseqgen.generation.heads.copying": ["CopyingHead"],
    "tfseqgen.generation.heads.softmax": ["SoftmaxHead"],
    "tfseqgen.generation.preprocessors.checkpoint": ["CheckpointPreprocessor"],
    "tfseqgen.generation.preprocessors.copying": ["CopyingPreprocessor"],
    "tfseqgen.generation.preprocessors.pass_through": ["PassThroughPreprocessor"],
    "tfseqgen.generation.preprocessors.plain_texts": ["PlainTextPreprocessor"],
    "tfseqgen.generation.preprocessors.preprocessor": ["Preprocessor"],
    "tfseqgen.layers": [
        "ComplementarySumSampling",
        "RecurrentBackbone",
        "RecurrentDecoder",
        "RecurrentEncoder",
        "TokenEmbedding",
        "TransformerBackbone",
        "TransformerDecoder",
        "TransformerEncoder",
        "WordEmbedding",
    ],
    "tfseqgen.metrics": ["FrechetInceptionDistance", "InceptionScore", "KernelInceptionDistance"],
    "tfseqgen.migrations.configs": ["PretrainedGenerator"],
    "tfseqgen.models": [
        "BayesianSkipGram",
        "Discriminator",
        "EmbedAlign",
        "EncoderAligner",
        "Generator",
        "LanguageModel",
        "RewardModel",
        "Seq2Seq",
        "TextClassifier",
        "TextEncoder",
        "WordAligner",
    ],
    "tfseqgen.objectives": [
        "Adversarial",
        "BackTranslation",
        "Denoising",
        "DirectPreference",
        "EncoderAdversary",
        "GRPO",
        "MaximumLikelihood",
        "PPO",
        "Reconstruction",
        "Reinforce",
    ],
    "tfseqgen.optimizers": ["Muon", "SparseAdam"],
    "tfseqgen.optimizers.fused_adam": ["FusedAdam"],
    "tfseqgen.pretrained.encoder_backbone": ["EncoderBackbone"],
    "tfseqgen.pretrained.generator_backbone": ["GeneratorBackbone"],
    "tfseqgen.pretrained.tokenizer": ["PretrainedTokenizer"],
    "tfseqgen.rewards": [
        "Bleu",
        "Chrf",
        "Classifier",
        "Fluency",
        "Length",
        "Person",
        "Rouge",
        "Similarity",
        "WeightedSum",
    ],
    "tfseqgen.tokenizers.word_tokenizer": ["WholeWordTokenizer"],
    "tfseqgen.text": [
        "CharacterTokenizer",
        "PassThroughTokenizer",
        "SubwordTokenizer",
        "WordTokenizer",
    ],
}


@dataclasses.dataclass(frozen=True)
class _StandIn:
    namespace: str
    name: str

    def from_config(self, config: dict[str, Any]) -> Any:
        return getattr(importlib.import_module(self.namespace), self.name).from_config(config)


@contextlib.contextmanager
def registering() -> Iterator[None]:
    """Register the stand-ins once Keras has been imported inside this."""
    yield
    registered = sys.modules["keras"].saving.get_custom_objects()
    for namespace, names in SAVED_CLASSES.items():
        for name in names:
            registered.setdefault(f"tfseqgen>{name}", _StandIn(namespace, name))
