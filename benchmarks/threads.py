"""Time of a whole command with one thread an op, against two. Its words follow, without --out."""

import os
import statistics

import harness


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--rounds", type=int, default=4)
    arguments, words = parser.parse_known_args()
    ratios = []
    for number in range(arguments.rounds):
        seconds = {}
        for threads in "21" if number % 2 else "12":  # So that a drift in speed favours neither.
            os.environ["TF_NUM_INTRAOP_THREADS"] = threads
            out = arguments.work / "threads.keras"
            seconds[threads] = harness.tfseqgen(*words, "--out", out).seconds
        ratios.append(seconds["2"] / seconds["1"])
        print(f"one thread {seconds['1']:.1f} s, two {seconds['2']:.1f} s", flush=True)
    low, middle, high = min(ratios), statistics.median(ratios), max(ratios)
    print(f"one thread is {middle:.2f} times as fast ({low:.2f} to {high:.2f})")


if __name__ == "__main__":
    main()
