"""The published EmbedAlign on the Hansards: each encoder's AER, held-out ELBO and GAP."""

import time

import harness
import keras

import tfseqgen as tsg


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--encoders", nargs="+", default=["embedding", "mean", "window", "bilstm"])
    parser.add_argument("--part", choices=["test", "trial"], default="test", help="to score")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--pairs", type=int, help="train on only so many")
    arguments = parser.parse_args()
    folder, part = arguments.data / "hansards", arguments.part
    corpus = tsg.text.read_parallel(folder / "train.en.gz", folder / "train.fr.gz")
    training, held_out = tsg.text.hold_out(*corpus)
    pairs = tsg.text.read_parallel(folder / f"{part}.en", folder / f"{part}.fr")
    training = [side[: arguments.pairs] + more for side, more in zip(training, pairs, strict=True)]
    gold = tsg.alignment.read_gold(folder / f"{part}.naacl")
    items = tsg.datasets.substitutions(part, folder=arguments.data)
    options = {"max_size": 30_000, "min_count": 2, "lowercase": True}
    tokenizers = [tsg.text.WordTokenizer.from_texts(side, **options) for side in training]
    for encoder in arguments.encoders:
        keras.utils.set_random_seed(0)
        model = tsg.models.EmbedAlign(*tokenizers, encoder=encoder)
        model.compile()
        start = time.perf_counter()
        model.fit(*training, epochs=arguments.epochs, verbose=0)
        seconds = time.perf_counter() - start
        aer = tsg.evaluation.compare_alignments(model.align(*pairs), gold)["aer"]
        terms = {x: round(y, 1) for x, y in model.evaluate(*held_out, return_dict=True).items()}
        print(f"{encoder}: {seconds:.0f} s, AER {aer}, held out {terms}")
        print(tsg.evaluation.lexical_substitution(model, items), flush=True)


if __name__ == "__main__":
    main()
