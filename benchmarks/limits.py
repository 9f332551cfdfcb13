"""Inputs at and past each stated limit, in whole commands under a cap on memory and time."""

import gzip
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

import harness
from PIL import Image

GIGABYTES, SECONDS = 8, 300
TRANSLATOR = Path(__file__).parents[1] / "saved_models" / "translator.keras"
LINE_BYTES, GENERATOR_WORDS, SKIP_GRAM_WORDS = 16 * 2**20, 250_000, 1_000_000
BRIEFLY = "--minutes 0.01 --out a.keras"
CASES = {
    "a line of 16 MB, to generate": f"generate {TRANSLATOR} --input long",
    "the same, to train": "train --target long --epochs 1 --out a.keras",
    "the same, to align": "align --source long --target long",
    "a line of 1 GB, gzipped": "train --target endless.gz --out a.keras",
    "250,000 words, to train": f"train --target words --max-size 250000 {BRIEFLY}",
    "more words": "train --target many --max-size 300000 --out a.keras",
    "a million words, to embed": f"embed many --min-count 1 --max-size 1000000 {BRIEFLY}",
    "images of 85 million pixels": "images large --extractor net.keras --save-statistics a.npz",
    "an image of 400 million": "images huge --extractor net.keras --save-statistics a.npz",
}
NETWORK = """import keras
layers = [keras.Input((64, 64, 3)), keras.layers.GlobalAveragePooling2D()]
keras.Sequential(layers).save("net.keras")
"""


def write_inputs() -> None:
    Path("long").write_text("a b\n" + "é b, " * (LINE_BYTES // 6 - 1) + "\n", encoding="utf-8")
    Path("endless.gz").write_bytes(gzip.compress(b"a" * 2**24) * 64)
    for name, count in (("words", GENERATOR_WORDS), ("many", SKIP_GRAM_WORDS)):
        with Path(name).open("w", encoding="utf-8") as stream:
            for first in range(0, count * 11 // 10, 10):
                print(*(f"w{number}" for number in range(first, first + 10)), file=stream)
    for name, side, mode in (("large", 9200, "RGB"), ("huge", 20_000, "1")):
        Path(name).mkdir(exist_ok=True)
        for number in range(2):
            Image.new(mode, (side, side), number).save(f"{name}/{number}.png", compress_level=1)
    subprocess.run([sys.executable, "-c", NETWORK], check=True, capture_output=True)


def cap() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (GIGABYTES * 2**30,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS,) * 2)


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("cases", nargs="*", type=int, default=range(len(CASES)), help="by number")
    arguments = parser.parse_args()
    (folder := arguments.work / "limits").mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    if not Path("net.keras").exists():
        write_inputs()
    for name, words in (list(CASES.items())[number] for number in arguments.cases):
        command, start = [sys.executable, "-m", "tfseqgen", *words.split()], time.perf_counter()
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, text=True, preexec_fn=cap, **pipes) as process:
            last = ["", *process.stderr.read().splitlines()][-1]
            _, status, usage = os.wait4(process.pid, 0)
        cost = f"{time.perf_counter() - start:.0f} s, {usage.ru_maxrss // 1024} MB"
        print(f"{name}: status {os.waitstatus_to_exitcode(status)}, {cost}; {last}", flush=True)


if __name__ == "__main__":
    main()
