"""What commands spend outside their work, beside a bare import of TensorFlow."""

import statistics
import sys

import harness


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--minutes", type=float, default=0.25)
    parser.add_argument("--rounds", type=int, default=5, help="of `generate`")
    arguments = parser.parse_args()
    folder, work = arguments.data / "multi30k", arguments.work
    work.mkdir(parents=True, exist_ok=True)
    line = work / "line.txt"
    line.write_text("Where is the station?\n", encoding="utf-8")
    imports, answers = [], []
    for _ in range(arguments.rounds):
        imports.append(harness.measure(sys.executable, "-c", "import tensorflow").seconds)
        answers.append(
            harness.tfseqgen("generate", "builtin://translator", "--input", line).seconds
        )
    bare, answer = statistics.median(imports), statistics.median(answers)
    print(f"import tensorflow: {bare:.1f} s; one line: {answer:.1f} s, {answer - bare:.1f} s more")

    data = ["--source", folder / "train.en", "--target", folder / "train.fr"]
    start, tuned = work / "start-up.keras", work / "start-up-tuned.keras"
    commands = {
        "train": ["--out", start],
        "tune": [start, "--reward", "chrf", "--out", tuned],
    }
    for name, flags in commands.items():
        run = harness.tfseqgen(name, *flags, *data, "--minutes", arguments.minutes)
        print(f"{name}: {run.seconds - 60 * arguments.minutes:.1f} s outside --minutes")


if __name__ == "__main__":
    main()
