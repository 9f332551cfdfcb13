"""AER with a multilingual encoder, beside that encoder alone and our aligner alone.

Each trains on the text of the test, the validation and the training pairs.
"""

import harness
import keras
import numpy as np
import scipy.special

import tfseqgen as tsg

ALONE_THRESHOLD = 1e-3  # awesome-align's.


def xlwa(data, language, part):
    parts = sorted(["test", "dev", "train"], key=lambda name: name != part)
    files = [tsg.text.read_lines(data / "xlwa" / f"{language}.{name}.tsv") for name in parts]
    sources, targets, links = zip(*(x.split("\t") for lines in files for x in lines), strict=True)
    sure = [
        {tuple(map(int, x.split("-"))) for x in each.split()} for each in links[: len(files[0])]
    ]
    return list(sources), list(targets), [tsg.alignment.GoldLinks(x, x) for x in sure]


def hansards(data, count, part):
    folder, parts = data / "hansards", ["test", "trial"][:: 1 if part == "test" else -1]
    sides = []
    for language in ("en", "fr"):
        others = tsg.text.read_lines(folder / f"train.{language}.gz")
        rows = np.sort(np.random.RandomState(0).permutation(len(others))[:count])
        lines = [x for name in parts for x in tsg.text.read_lines(folder / f"{name}.{language}")]
        sides.append(lines + [others[row] for row in rows])
    return *sides, tsg.alignment.read_gold(folder / f"{parts[0]}.naacl")


def encoder_alone(model, sources, targets):
    """awesome-align with no fine-tuning: two words are linked if any of their tokens are."""
    sides = (model._word_states([text.split() for text in side]) for side in (sources, targets))
    for source, target in zip(*sides, strict=True):
        logits = source.tokens @ target.tokens.T
        both = np.minimum(scipy.special.softmax(logits, 0), scipy.special.softmax(logits, 1))
        words = [np.repeat(np.arange(len(x.counts)), x.counts) for x in (source, target)]
        yield {(words[0][i], words[1][j]) for i, j in np.argwhere(both > ALONE_THRESHOLD)}


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("sets", nargs="*", default=["da", "hu", "ru", "hansards"])
    parser.add_argument("--encoder", default="hf://google-bert/bert-base-multilingual-cased")
    parser.add_argument("--layer", type=int)
    parser.add_argument("--pairs", type=int, default=10_000, help="of the Hansards")
    parser.add_argument("--part", choices=["test", "dev"], default="test", help="to score")
    arguments = parser.parse_args()
    for name in arguments.sets:
        if name == "hansards":
            sources, targets, gold = hansards(arguments.data, arguments.pairs, arguments.part)
        else:
            sources, targets, gold = xlwa(arguments.data, name, arguments.part)
        scored = sources[: len(gold)], targets[: len(gold)]
        keras.utils.set_random_seed(0)
        model = tsg.models.EncoderAligner.for_corpus(
            sources, targets, encoder=arguments.encoder, layer=arguments.layer
        )
        model.compile()
        links = {"untrained": model.align(*scored)}
        model.fit(sources, targets, verbose=0)
        links = {"with the encoder": model.align(*scored), **links}
        links["the encoder alone"] = list(encoder_alone(model, *scored))
        plain = tsg.models.WordAligner.for_corpus(sources, targets)
        plain.compile()
        plain.fit(sources, targets, verbose=0)
        links["our aligner alone"] = plain.align(*scored)
        print(f"{name}, {len(sources)} pairs")
        for system, scores in tsg.evaluation.compare_alignments(links, gold).systems.items():
            print(f"  {system}: AER {scores['aer']}", flush=True)


if __name__ == "__main__":
    main()
