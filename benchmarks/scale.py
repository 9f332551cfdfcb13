"""Time and peak memory of whole commands, for one pass over a corpus and over ten times as much.

The larger corpus is ten copies of the smaller, so both have the same words. `unpaired` has no
passes, and trains for a minute on either. Further flags go to the command.
"""

import gzip
import itertools
from pathlib import Path

import harness

TRANSLATOR = Path(__file__).parents[1] / "saved_models" / "translator.keras"
PAIRS = "--source {0} --target {1} --epochs 1 --out {out}"
COMMANDS = {
    "train": (PAIRS, "multi30k/train.en", "multi30k/train.fr"),
    "align": (PAIRS, "hansards/train.en.gz", "hansards/train.fr.gz"),
    "embed": ("{0} --min-count {min_count} --epochs 1 --out {out}", "mono/news.txt.gz"),
    "unpaired": ("style {0} {1} --minutes 1 --out {out}", "yelp/train.neg", "yelp/train.pos"),
    "generate": ("{model} --input {0}", "tatoeba/train.en"),
}


def copies(source: Path, lines: int | None, count: int, path: Path) -> Path:
    with path.open("wb") as copy:
        for _ in range(count):
            with (gzip.open if source.suffix == ".gz" else open)(source, "rb") as stream:
                copy.writelines(itertools.islice(stream, lines))
    return path


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("command", choices=COMMANDS)
    parser.add_argument("--lines", type=int, help="of the smaller corpus (default: all)")
    arguments, settings = parser.parse_known_args()
    command, work, runs = arguments.command, arguments.work, []
    work.mkdir(parents=True, exist_ok=True)
    template, *names = COMMANDS[command]
    for count in (1, 10):
        files = [
            copies(arguments.data / name, arguments.lines, count, work / f"scale.{side}")
            for side, name in enumerate(names)
        ]
        values = {"out": work / "scale.keras", "min_count": 5 * count, "model": TRANSLATOR}
        flags = [word.format(*files, **values) for word in template.split()]
        runs.append(harness.tfseqgen(command, *flags, *settings))
        print(f"{count} times: {runs[-1].seconds:.0f} s, {runs[-1].peak_megabytes} MB", flush=True)
    small, large = runs
    time, memory = large.seconds / small.seconds, large.peak_megabytes / small.peak_megabytes
    print(f"ratios: time {time:.1f}, memory {memory:.2f}")


if __name__ == "__main__":
    main()
