"""Test scores before and after `tfseqgen tune`, on a model that translation.py has trained."""

import json

import harness


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--corpus", default="multi30k", choices=["multi30k", "tatoeba"])
    parser.add_argument("--reward", default="bleu")
    parser.add_argument("--minutes", type=float, default=2)
    arguments = parser.parse_args()
    folder, work = arguments.data / arguments.corpus, arguments.work
    models = {"before": work / f"{arguments.corpus}-en-fr.keras", "after": work / "tuned.keras"}

    tuning = harness.tfseqgen(
        *("tune", models["before"], "--reward", arguments.reward, "--minutes", arguments.minutes),
        *(
            "--source",
            folder / "train.en",
            "--target",
            folder / "train.fr",
            "--out",
            models["after"],
        ),
        *("--valid-source", folder / "valid.en", "--valid-target", folder / "valid.fr"),
    )
    print(f"{tuning.output}peak memory {tuning.peak_megabytes} MB")
    for name, model in models.items():
        outputs = harness.tfseqgen("generate", model, "--input", folder / "test.en").output
        (work / f"{name}.txt").write_text(outputs, encoding="utf-8")
    scoring = harness.tfseqgen(
        *("score", *(work / f"{name}.txt" for name in models), "--references", folder / "test.fr"),
        *("--tokenize", "none" if arguments.corpus == "multi30k" else "13a", "--json"),
    )
    for name, scores in zip(models, json.loads(scoring.output)["systems"].values(), strict=True):
        print(f"{name}, greedy test BLEU: {scores['bleu']}")


if __name__ == "__main__":
    main()
