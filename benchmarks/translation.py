"""Test BLEU and peak memory of `tfseqgen train` with default settings."""

import harness
import sacrebleu


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--corpus", default="multi30k", choices=["multi30k", "tatoeba"])
    parser.add_argument("--target", default="fr", help="the language to translate English into")
    parser.add_argument("--minutes", type=float, default=15)
    arguments = parser.parse_args()
    folder, target = arguments.data / arguments.corpus, arguments.target
    model = arguments.work / f"{arguments.corpus}-en-{target}.keras"

    training = harness.tfseqgen(
        *("train", "--source", folder / "train.en", "--target", folder / f"train.{target}"),
        *("--valid-source", folder / "valid.en", "--valid-target", folder / f"valid.{target}"),
        *("--minutes", arguments.minutes, "--out", model),
    )
    print(training.output, end="")
    print(f"whole process: {training.seconds:.0f} s, peak memory {training.peak_megabytes} MB")
    bleu = sacrebleu.BLEU(tokenize="none" if arguments.corpus == "multi30k" else "13a", force=True)
    references = (folder / f"test.{target}").read_text(encoding="utf-8").splitlines()
    for name, search in (("greedy", []), ("beam 4", ["--beam", 4])):
        run = harness.tfseqgen("generate", model, "--input", folder / "test.en", *search)
        score = bleu.corpus_score(run.output.splitlines(), [references])
        print(f"{name}: {score}; peak memory {run.peak_megabytes} MB")


if __name__ == "__main__":
    main()
