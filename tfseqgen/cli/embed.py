"""Learn Gaussian word embeddings from running text, with the Bayesian skip-gram."""

import argparse
from typing import Any

from tfseqgen.cli import arguments as kinds
from tfseqgen.engine.paths import check_export_path, check_model_path
from tfseqgen.recipes.outputs import check_outputs
from tfseqgen.recipes.settings import JobSettings
from tfseqgen.storage import check_writable
from tfseqgen.words.options import DECODERS, VARIANCES

_OF_THE_MODEL = ("min_count", "max_size", "latent_dim", "window_radius", "variance", "decoder")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("corpus", nargs="+", metavar="CORPUS", help="text files, plain or .gz")
    kinds.add_column(parser, "each file")
    add("--out", required=True, metavar="MODEL.keras", help="where to save the model")
    add("--vectors", metavar="FILE", help="also write the locations in word2vec's text format")
    add("--export", metavar="DIR", help="also write a SavedModel")
    add("--lowercase", action="store_true")
    add("--min-count", type=kinds.count, metavar="N", help="rarer words are unknown (5)")
    add("--max-size", type=kinds.count, metavar="N", help="of the vocabulary (200000)")
    add("--stop-words", metavar="FILE", help="words to read as unknown, one a line")
    add("--latent-dim", type=kinds.count, metavar="N", help="default: 100")
    add("--window-radius", type=kinds.count, metavar="N", help="default: 5")
    add("--variance", choices=VARIANCES, help=f"default: {VARIANCES[0]}")
    add("--decoder", choices=DECODERS, help=f"default: {DECODERS[0]}")
    add("--subsampling", type=kinds.non_negative, metavar="SHARE", help="0 for none (0.0001)")
    add("--epochs", type=kinds.count, help="a limit in passes over the text")
    kinds.add_settings(parser, JobSettings)
    parser.epilog = "With no limit, it stops after 5 epochs, or more over a small corpus."


def run(arguments: argparse.Namespace) -> None:
    given = kinds.all_given(arguments)
    inputs = kinds.given(arguments, "corpus", "stop_words")
    check_outputs(
        given, inputs, out=check_model_path, vectors=check_writable, export=check_export_path
    )

    from tfseqgen.data.reading import read_words
    from tfseqgen.recipes.job import Job
    from tfseqgen.words.bayesian_skip_gram import BayesianSkipGram

    settings = kinds.given(arguments, *_OF_THE_MODEL, "lowercase", "subsampling")
    if arguments.stop_words:
        settings["stop_words"] = read_words(arguments.stop_words)
    corpus = _read(arguments.corpus, arguments.column)
    job = Job(given, inputs, outputs=["vectors"])
    if job.adopts("whole words"):
        model = BayesianSkipGram.for_corpus(corpus, **settings)
    else:
        model = _older_model(corpus, **settings)
    model.compile()
    with job.training():
        limits = kinds.given(arguments, "minutes", "epochs")
        logs = model.fit(corpus, callbacks=job.callbacks, **limits).history
        saved = job.save(model)
        vectors = arguments.vectors and job.destination(arguments.vectors)
        if vectors:
            model.save_vectors(vectors)
    result = {
        "model": saved.model,
        "vectors": vectors,
        "export": saved.export,
        "corpus_words": int(model.counts.numpy().sum()),
        "known_words": len(model.known_ids()),
        "epochs": len(logs["loss"]),
        "interrupted": job.interrupted,
        **{name: values[-1] for name, values in logs.items()},
    }
    summary = f"Learned {result['known_words']} words from {result['corpus_words']} words of text."
    summary += f" {saved.message}"
    if vectors:
        summary += f" The vectors are in {vectors}."
    kinds.print_result(arguments, result, summary)
    job.exit_if_interrupted()
    job.finish()


def _older_model(
    corpus: Any, min_count: int = 5, max_size: int = 200_000, lowercase: bool = False, **rest: Any
) -> Any:
    """The model of a checkpoint from before words were kept whole."""
    from tfseqgen.tokenizers.word_tokenizer import WordTokenizer
    from tfseqgen.words.bayesian_skip_gram import BayesianSkipGram

    tokenizer = WordTokenizer.from_texts(
        corpus, min_count=min_count, max_size=max_size, lowercase=lowercase
    )
    model = BayesianSkipGram(tokenizer, **rest)
    model.fewest_epochs, model.halves_batches = 3, False
    return model


def _read(paths: list[str], column: str | None) -> Any:
    from tfseqgen.data.lines import Lines
    from tfseqgen.data.streams import TextFiles
    from tfseqgen.data.tables.examples import read_column
    from tfseqgen.data.tables.opening import warn_if_table

    if column is not None:
        return Lines(text for path in paths for text in read_column(path, column))
    for path in paths:
        warn_if_table(path, "name its column with --column")
    return TextFiles(*paths)
