"""Score one or several systems' outputs, with confidence intervals, p-values and baselines."""

import argparse
from typing import Any

from tfseqgen import text
from tfseqgen.cli import arguments as kinds
from tfseqgen.cli.corpus_files import TABLES, add_column_arguments, given_columns
from tfseqgen.errors import InputError
from tfseqgen.scoring.bleu import BLEU_TOKENIZERS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("outputs", nargs="+", metavar="OUTPUTS", help="each is tested against the first")
    add("--references", nargs="+", action="extend", default=[], metavar="FILE", help="line by line")
    add("--sources", metavar="FILE", help="the inputs, line by line")
    add("--data", metavar="TABLE", help=f"in place of those two: {TABLES}")
    add_column_arguments(parser)
    kinds.add_column(parser, "each OUTPUTS")
    add("--real", metavar="FILE", help="human texts that are not paired with the outputs")
    pretrained = "hf://OWNER/NAME or a Transformers folder"
    help_ = f"for BERTScore, similarity, Fréchet distance, density and coverage: {pretrained}"
    add("--encoder", metavar="MODEL", help=help_)
    add(
        "--layer", type=int, metavar="N", help="the encoder's, for BERTScore (default: the paper's)"
    )
    help_ = f"for perplexity and MAUVE: a .keras file, {pretrained}"
    add("--language-model", metavar="MODEL", help=help_)
    judge = parser.add_mutually_exclusive_group()
    judge.add_argument("--classifier", metavar="MODEL.keras", help="a saved TextClassifier")
    judge.add_argument("--classes", nargs="+", metavar="NAME=FILE", help="train one on these")
    add("--label", metavar="NAME", help="the class that the outputs should have")
    add("--tokenize", choices=BLEU_TOKENIZERS, help="sacreBLEU's; none if the text is tokenised")
    add("--stem", action="store_true", help="ROUGE applies Porter's stemmer, as most papers do")
    add("--split-sentences", action="store_true", help="within each line, for ROUGE-Lsum")
    add("--report", metavar="FILE.html")
    add("--seed", type=kinds.seed, default=0)


def run(arguments: argparse.Namespace) -> None:
    if len(set(arguments.outputs)) < len(arguments.outputs):
        raise InputError("the same file of outputs is given twice")
    if arguments.data and (arguments.references or arguments.sources):
        raise InputError("--data holds the sources and the references: give it or those, not both")

    from tfseqgen.results.report import check_report_path, write_report
    from tfseqgen.scoring.texts import compare_texts

    if arguments.report is not None:
        check_report_path(arguments.report)
    result = compare_texts(
        **(_from_table(arguments) if arguments.data else _from_files(arguments)),
        real=arguments.real and text.read_lines(arguments.real),
        language_model=arguments.language_model,
        encoder=arguments.encoder,
        layer=arguments.layer,
        stem=arguments.stem,
        split_sentences=arguments.split_sentences,
        classifier=_classifier(arguments),
        labels=arguments.label,
        tokenize=arguments.tokenize,
        seed=arguments.seed,
    )
    kinds.print_result(arguments, result.to_dict(), str(result))
    if arguments.report is not None:
        write_report(result, arguments.report)


def _from_files(arguments: argparse.Namespace) -> dict[str, Any]:
    from tfseqgen.data.reading import read_aligned

    def read(path: Any) -> list[str]:
        is_output = path in arguments.outputs
        return _read_outputs(path, arguments.column) if is_output else text.read_lines(path)

    given_columns(arguments)
    paired = arguments.references + ([arguments.sources] if arguments.sources else [])
    paths = arguments.outputs + paired
    files = dict(zip(paths, read_aligned(paths, read) if paired else map(read, paths), strict=True))
    return {
        "outputs": {path: files[path] for path in arguments.outputs},
        "references": [files[path] for path in arguments.references] or None,
        "sources": files.get(arguments.sources),
    }


def _from_table(arguments: argparse.Namespace) -> dict[str, Any]:
    from tfseqgen.data.tables.examples import read_pair_columns

    sources, targets = read_pair_columns(arguments.data, **given_columns(arguments))
    outputs = {path: _read_outputs(path, arguments.column) for path in arguments.outputs}
    return {"outputs": outputs, "sources": sources, "references": targets}


def _read_outputs(path: str, column: str | None) -> list[str]:
    from tfseqgen.data.tables.examples import column_or_lines
    from tfseqgen.data.tables.formulas import unescape_formula

    outputs = column_or_lines(path, column)
    return list(outputs if column is None else map(unescape_formula, outputs))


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
