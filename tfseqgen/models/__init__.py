"""Models that own their tokenizers: they take text, give text, and save as one piece."""

from tfseqgen.models.bayesian_skip_gram import BayesianSkipGram
from tfseqgen.models.discriminator import Discriminator
from tfseqgen.models.embed_align import EmbedAlign
from tfseqgen.models.for_corpus import for_corpus
from tfseqgen.models.generation import Generation
from tfseqgen.models.generator import Generator
from tfseqgen.models.language_model import LanguageModel
from tfseqgen.models.loading import load
from tfseqgen.models.reward_model import RewardModel
from tfseqgen.models.seq2seq import Seq2Seq
from tfseqgen.models.text_classifier import TextClassifier
from tfseqgen.models.word_aligner import WordAligner

__all__ = [
    "BayesianSkipGram",
    "Discriminator",
    "EmbedAlign",
    "Generation",
    "Generator",
    "LanguageModel",
    "RewardModel",
    "Seq2Seq",
    "TextClassifier",
    "WordAligner",
    "for_corpus",
    "load",
]
