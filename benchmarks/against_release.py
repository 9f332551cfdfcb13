"""Training and generation speed, beside another checkout of tfseqgen.

    git worktree add ../release beb8302
    python benchmarks/against_release.py ../release

Each checkout runs in a process of its own. They take short turns, since a machine's speed drifts.
"""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import harness

T5 = "hf://google-t5/t5-small"
JOBS = ("greedy", "beam 4", "training")


def timed_jobs(kind: str, data: Path) -> dict[str, Callable[[], float]]:
    """Return functions that each do one turn's work, and give the seconds that it took."""
    import keras

    import tfseqgen as tsg

    folder = data / "multi30k"
    sources, targets = tsg.text.read_parallel(folder / "train.en", folder / "train.fr")
    if kind == "scratch":
        writer = tsg.models.load("builtin://translator")
        learner = tsg.models.for_corpus(sources, targets, tokens="word")
        inputs, pairs = tsg.text.read_lines(data / "tatoeba" / "test.en")[:1000], 2000
    else:
        writer, learner = (tsg.models.from_pretrained(T5, max_length=64) for _ in range(2))
        sources = [f"translate English to French: {text}" for text in sources]
        inputs, pairs = sources[:32], 80
    learner.compile()

    def generate(sampler: tsg.samplers.Sampler) -> float:
        start = time.perf_counter()
        writer.generate(inputs, sampler=sampler)
        return time.perf_counter() - start

    def train() -> float:
        times = []
        clock = keras.callbacks.LambdaCallback(
            on_epoch_begin=lambda epoch, logs: times.append(time.perf_counter()),
            on_epoch_end=lambda epoch, logs: times.append(time.perf_counter()),
        )
        learner.fit(sources[:pairs], targets[:pairs], callbacks=[clock], verbose=0)
        return times[1] - times[0]

    jobs = (lambda: generate(tsg.samplers.Greedy()), lambda: generate(tsg.samplers.Beam(4)), train)
    return dict(zip(JOBS, jobs, strict=True))


def start_worker(checkout: Path, kind: str, data: Path) -> subprocess.Popen:
    environment = {
        **os.environ,
        "PYTHONPATH": str(checkout.resolve()),
        "TF_NUM_INTRAOP_THREADS": "1" if kind == "scratch" else "0",  # As the commands have it.
    }
    command = [sys.executable, __file__, checkout, "--worker", "--data", data, "--kinds", kind]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen(map(str, command), env=environment, text=True, **pipes)


def take_turn(worker: subprocess.Popen, job: str) -> float:
    print(job, file=worker.stdin, flush=True)
    return float(worker.stdout.readline())


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("release", type=Path, help="the other checkout")
    parser.add_argument("--kinds", nargs="+", default=["scratch", "t5-small"])
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--worker", action="store_true", help="time the checkout that is imported")
    arguments = parser.parse_args()
    if arguments.worker:
        jobs = timed_jobs(arguments.kinds[0], arguments.data)
        for line in sys.stdin:
            print(jobs[line.strip()](), flush=True)
        return

    for kind in arguments.kinds:
        with (
            start_worker(arguments.release, kind, arguments.data) as release,
            start_worker(Path(__file__).parents[1], kind, arguments.data) as this,
        ):
            for job in JOBS:
                turns = [
                    (take_turn(release, job), take_turn(this, job))
                    for _ in range(1 + arguments.rounds)
                ][1:]  # The first builds the graph.
                ratios = [theirs / ours for theirs, ours in turns]
                print(
                    f"{kind}, {job}: {statistics.median(ratios):.2f} times the release's speed "
                    f"({min(ratios):.2f} to {max(ratios):.2f})",
                    flush=True,
                )


if __name__ == "__main__":
    main()
