"""Score one or several systems' outputs, with intervals, paired tests and controls."""

import argparse
from typing import Any

from tfseqgen import text
from tfseqgen.cli import arguments as kinds
from tfseqgen.errors import InputError
from tfseqgen.scoring.bleu import BLEU_TOKENIZERS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("outputs", nargs="+", metavar="OUTPUTS", help="each is tested against the first")
    add("--references", nargs="+", action="extend", default=[], metavar="FILE", help="line by line")
    add("--sources", metavar="FILE", help="the inputs, line by line")
    add("--real", metavar="FILE", help="human texts that are not paired with the outputs")
    add("--language-model", metavar="MODEL.keras", help="for perplexity")
    judge = parser.add_mutually_exclusive_group()
    judge.add_argument("--classifier", metavar="MODEL.keras", help="a saved TextClassifier")
    judge.add_argument("--classes", nargs="+", metavar="NAME=FILE", help="train one on these")
    add("--label", metavar="NAME", help="the class that the outputs should have")
    add("--tokenize", choices=BLEU_TOKENIZERS, help="sacreBLEU's; none if the text is tokenised")
    add("--report", metavar="FILE.html")
    add("--seed", type=kinds.seed, default=0)


def run(arguments: argparse.Namespace) -> None:
    if len(set(arguments.outputs)) < len(arguments.outputs):
        raise InputError("the same file of outputs is given twice")

    from tfseqgen.results.report import check_report_path, write_report
    from tfseqgen.scoring.texts import compare_texts
    from tfseqgen.text.reading import read_aligned

    if arguments.report is not None:
        check_report_path(arguments.report)
    paired = arguments.references + ([arguments.sources] if arguments.sources else [])
    paths = arguments.outputs + paired
    lines = read_aligned(paths, text.read_lines) if paired else [*map(text.read_lines, paths)]
    files = dict(zip(paths, lines, strict=True))
    result = compare_texts(
        {path: files[path] for path in arguments.outputs},
        references=[files[path] for path in arguments.references] or None,
        sources=files.get(arguments.sources),
        real=arguments.real and text.read_lines(arguments.real),
        language_model=_load(arguments.language_model),
        classifier=_classifier(arguments),
        labels=arguments.label,
        tokenize=arguments.tokenize,
        seed=arguments.seed,
    )
    kinds.print_result(arguments, result.to_dict(), str(result))
    if arguments.report is not None:
        write_report(result, arguments.report)


def _load(path: str | None) -> Any:
    if path is None:
        return None

    from tfseqgen.engine.loading import load

    return load(path)


def _classifier(arguments: argparse.Namespace) -> Any:
    if arguments.classes is None:
        return _load(arguments.classifier)
    corpora: dict[str, list[str]] = {}
    for spec in arguments.classes:
        name, _, path = spec.partition("=")
        if not (name and path):
            raise InputError(f"--classes {spec}: write it as NAME=FILE")
        corpora.setdefault(name, []).extend(text.read_lines(path))
    if arguments.label not in (None, *corpora):
        raise InputError(f"--label {arguments.label}: not one of {', '.join(corpora)}")

    import keras

    from tfseqgen.scoring.text_classifier import TextClassifier

    keras.utils.set_random_seed(arguments.seed)
    return TextClassifier.from_corpora(corpora)
