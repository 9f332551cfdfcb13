"""Learn words as Gaussians from running text, with the Bayesian skip-gram."""

import argparse

from tfseqgen import storage, text
from tfseqgen.cli import arguments as kinds
from tfseqgen.cli.job import Job, add_job_arguments
from tfseqgen.engine.paths import check_export_path, check_model_path
from tfseqgen.text.reading import read_words
from tfseqgen.words.bayesian_skip_gram import DECODERS, BayesianSkipGram
from tfseqgen.words.gaussian_embedding import VARIANCES

_OF_THE_MODEL = ("min_count", "max_size", "latent_dim", "window_radius", "variance", "decoder")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("corpus", nargs="+", metavar="CORPUS", help="text files, plain or .gz")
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
    add_job_arguments(parser, default_limit="3 epochs, or more over a small corpus")


def run(arguments: argparse.Namespace) -> None:
    kinds.check_outputs(
        arguments,
        ("corpus", "stop_words"),
        out=check_model_path,
        vectors=storage.check_writable,
        export=check_export_path,
    )
    settings = kinds.given(arguments, *_OF_THE_MODEL, "lowercase", "subsampling")
    if arguments.stop_words:
        settings["stop_words"] = read_words(arguments.stop_words)
    corpus = text.TextFiles(*arguments.corpus)
    job = Job(arguments, ("corpus", "stop_words"), outputs=["vectors"])
    model = BayesianSkipGram.for_corpus(corpus, **settings)
    model.compile()
    with job.training():
        limits = kinds.given(arguments, "minutes", "epochs")
        logs = model.fit(corpus, callbacks=job.callbacks, **limits).history
        saved = kinds.save(arguments, model)
        if arguments.vectors:
            model.save_vectors(arguments.vectors)
            saved += f" The vectors are in {arguments.vectors}."
        result = {
            "model": arguments.out,
            "vectors": arguments.vectors,
            "export": arguments.export,
            "corpus_words": int(model.counts.numpy().sum()),
            "known_words": len(model.known_ids()),
            "epochs": len(logs["loss"]),
            "interrupted": job.interrupted,
            **{name: values[-1] for name, values in logs.items()},
        }
        learned = (
            f"Learned {result['known_words']} words from {result['corpus_words']} words of text."
        )
        kinds.print_result(arguments, result, f"{learned} {saved}")
    job.finish()
