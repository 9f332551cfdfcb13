"""Models that own their tokenizers: they take text, give text, and save as one piece."""

from tfseqgen.alignment.embed_align import EmbedAlign
from tfseqgen.alignment.encoder_aligner import EncoderAligner
from tfseqgen.alignment.word_aligner import WordAligner
from tfseqgen.engine.loading import load
from tfseqgen.generation.exported import ExportedGenerator
from tfseqgen.generation.for_corpus import for_corpus, grow_vocabulary
from tfseqgen.generation.from_pretrained import from_pretrained
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.language_model import LanguageModel
from tfseqgen.generation.outputs import Generation
from tfseqgen.generation.scorers.discriminator import Discriminator
from tfseqgen.generation.scorers.reconstructor import Reconstructor
from tfseqgen.generation.scorers.reward_model import RewardModel
from tfseqgen.generation.seq2seq import Seq2Seq
from tfseqgen.pretrained.text_encoder import TextEncoder
from tfseqgen.scoring.text_classifier import TextClassifier
from tfseqgen.words.bayesian_skip_gram import BayesianSkipGram

__all__ = [
    "BayesianSkipGram",
    "Discriminator",
    "EmbedAlign",
    "EncoderAligner",
    "ExportedGenerator",
    "Generation",
    "Generator",
    "LanguageModel",
    "Reconstructor",
    "RewardModel",
    "Seq2Seq",
    "TextClassifier",
    "TextEncoder",
    "WordAligner",
    "for_corpus",
    "from_pretrained",
    "grow_vocabulary",
    "load",
]
