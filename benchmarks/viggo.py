"""Facts to text on ViGGO: t5-small with default settings, beside Transformers and from scratch."""

import json

import harness
import viggo_data

MODEL = "google-t5/t5-small"
SYSTEMS = ("tfseqgen", "transformers", "scratch")


def main() -> None:
    parser = harness.parser(__doc__, peers=True)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=SYSTEMS)
    parser.add_argument("--part", choices=["valid", "test"], default="test", help="to score")
    arguments = parser.parse_args()
    work = arguments.work / "viggo"
    work.mkdir(parents=True, exist_ok=True)
    sources, targets = viggo_data.read_pairs(arguments.data, "train")
    references = viggo_data.read_references(arguments.data, arguments.part)
    for name, lines in (("sources", sources), ("targets", targets), ("inputs", references)):
        (work / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")

    for system in arguments.systems:
        if system == "transformers":
            script = "transformers_finetuning.py"
            outputs = harness.peer(arguments.peers, script, MODEL, work, arguments.minutes)
        else:
            model = work / f"{system}.keras"
            start = ("--from", f"hf://{MODEL}") if system == "tfseqgen" else ("--copy",)
            training = harness.tfseqgen(
                *("train", *start, "--source", work / "sources", "--target", work / "targets"),
                *("--minutes", arguments.minutes, "--out", model),
            )
            print(f"{training.output}{training.seconds:.0f} s, {training.peak_megabytes} MB")
            written = harness.tfseqgen("generate", model, "--input", work / "inputs", "--json")
            outputs = [json.loads(line)["text"] for line in written.output.splitlines()]
        (work / f"{system}.out").write_text("\n".join(outputs), encoding="utf-8")
        print(f"{system}: {viggo_data.scores(outputs, references)}", flush=True)


if __name__ == "__main__":
    main()
