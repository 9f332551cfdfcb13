"""The model that `train` makes for a corpus, and the pairs that it adds for that model."""

import itertools

from tfseqgen.data.lines import Lines
from tfseqgen.data.streams import as_stream
from tfseqgen.generation.for_corpus import for_corpus
from tfseqgen.generation.generator import Generator
from tfseqgen.recipes.corpus import Sides
from tfseqgen.recipes.job import Job
from tfseqgen.recipes.training.settings import NEW_MODEL_SETTINGS, TrainSettings
from tfseqgen.tokenizers.known_words import is_prose, sample_pairs
from tfseqgen.tokenizers.pass_through_tokenizer import PassThroughTokenizer
from tfseqgen.tokenizers.slot_examples import slot_examples
from tfseqgen.tokenizers.word_tokenizer import looks_tokenised

_FEWEST_PAIRS = 500  # With fewer, a model cannot learn to spell.
_SMALLEST_VOCABULARY = 1000  # Bytes and single characters would fill a smaller one.


def new_model(training: Sides, options: TrainSettings, job: Job) -> Generator:
    settings = options.given(*NEW_MODEL_SETTINGS, "max_length", "dropout")
    if options.tokens is None:
        is_raw = _suits_pass_through(training, options)
        settings["tokens"] = "pass-through" if is_raw else "word"
    return job.new_model(for_corpus, *training, **settings)


def with_slot_examples(model: Generator, training: Sides, seed: int) -> Sides:
    tokenizer = model.source_tokenizer
    if len(training) == 1 or not isinstance(tokenizer, PassThroughTokenizer):
        return training
    made = slot_examples(*training, is_translation=tokenizer.translates, seed=seed)
    return tuple(
        Lines(itertools.chain(texts, (pair[side] for pair in made)))
        for side, texts in enumerate(training)
    )


def _suits_pass_through(training: Sides, options: TrainSettings) -> bool:
    """Pairs of raw prose, unless a setting asks for something else."""
    if len(training) == 1 or options.copy or options.decoder_only:
        return False
    if len(training[0]) < _FEWEST_PAIRS:
        return False
    if options.max_size is not None and options.max_size < _SMALLEST_VOCABULARY:
        return False
    if any(looks_tokenised(as_stream(texts)) for texts in training):
        return False
    return is_prose(sample_pairs(*training))
