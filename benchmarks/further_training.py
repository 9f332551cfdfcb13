"""A Tatoeba model trained further on 2,000 Multi30k pairs, beside itself and a new model."""

import html
import itertools

import harness
import sacrebleu

PAIRS = 2000


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--model", default="builtin://translator")
    parser.add_argument("--minutes", type=float, help="by default, as the command has it")
    parser.add_argument("--no-scratch", action="store_true", help="leave the new model out")
    arguments = parser.parse_args()
    new, old, work = arguments.data / "multi30k", arguments.data / "tatoeba", arguments.work
    work.mkdir(parents=True, exist_ok=True)
    for side in ("en", "fr"):
        with (new / f"train.{side}").open("rb") as lines:
            (work / f"few.{side}").write_bytes(b"".join(itertools.islice(lines, PAIRS)))

    train = ["train", "--source", work / "few.en", "--target", work / "few.fr"]
    train += ["--minutes", arguments.minutes] if arguments.minutes else []
    further = ["--from", arguments.model]
    further += ["--old-source", old / "valid.en", "--old-target", old / "valid.fr"]
    models = {"start": arguments.model}
    runs = {"further": further} if arguments.no_scratch else {"further": further, "scratch": []}
    for name, flags in runs.items():
        models[name] = work / f"{name}.keras"
        print(harness.tfseqgen(*train, *flags, "--out", models[name]).output, end="")

    references = (new / "test.fr").read_text(encoding="utf-8").splitlines()
    for name, model in models.items():
        run = harness.tfseqgen("generate", model, "--input", new / "test.en", "--beam", 4)
        # Lowercased and tokenised anew, so that the starting model's raw text loses nothing.
        bleu = sacrebleu.BLEU(lowercase=True, tokenize="intl", force=True)
        texts = [[html.unescape(x) for x in side] for side in (run.output.splitlines(), references)]
        print(f"{name}: BLEU {bleu.corpus_score(texts[0], texts[1:]).score:.1f}")


if __name__ == "__main__":
    main()
