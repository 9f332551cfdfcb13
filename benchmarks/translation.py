"""BLEU, chrF and peak memory of `tfseqgen train` with default settings, or further flags."""

import harness
import sacrebleu


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--corpus", default="multi30k", choices=["multi30k", "tatoeba"])
    parser.add_argument("--target", default="fr", help="the language to translate English into")
    parser.add_argument("--tokens", choices=["word", "subword", "pass-through"])
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--epochs", type=int, help="instead of the minutes")
    arguments, settings = parser.parse_known_args()
    folder, target = arguments.data / arguments.corpus, arguments.target
    model = arguments.work / f"{arguments.corpus}-en-{target}-{arguments.tokens or 'default'}.keras"
    limit = ("--epochs", arguments.epochs) if arguments.epochs else ("--minutes", arguments.minutes)

    if arguments.tokens:
        settings += ["--tokens", arguments.tokens]

    training = harness.tfseqgen(
        *("train", "--source", folder / "train.en", "--target", folder / f"train.{target}"),
        *("--valid-source", folder / "valid.en", "--valid-target", folder / f"valid.{target}"),
        *(*limit, "--out", model, *settings),
    )
    print(training.output, end="")
    print(f"whole process: {training.seconds:.0f} s, peak memory {training.peak_megabytes} MB")
    import tfseqgen as tsg  # Only now: a child's peak memory starts from its parent's.

    bleu = sacrebleu.BLEU(tokenize="none" if arguments.corpus == "multi30k" else "13a", force=True)
    translator = tsg.models.load(model)
    for part in ("valid", "test"):
        sources, references = tsg.text.read_parallel(
            folder / f"{part}.en", folder / f"{part}.{target}"
        )
        for sampler in (tsg.samplers.Greedy(), tsg.samplers.Beam(4)):
            outputs = translator.generate(sources, sampler=sampler)
            scores = (x.corpus_score(outputs, [references]) for x in (bleu, sacrebleu.CHRF()))
            print(part, type(sampler).__name__, *(x.format(score_only=True) for x in scores))


if __name__ == "__main__":
    main()
