"""Training and generation speed, beside another checkout of tfseqgen, in turns.

git worktree add ../release beb8302
python benchmarks/against_release.py ../release
"""

import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import harness

T5 = "hf://google-t5/t5-small"
WARM_UP_STEPS = 3


def seconds_to_train(model, sources, targets, steps: int) -> float:
    """Return the time of so many steps, after those that build the graph."""
    import keras

    ends = []
    clock = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda batch, logs: ends.append(time.perf_counter())
    )
    keras.utils.set_random_seed(0)  # The same batches for both.
    model.compile()
    model.fit(sources, targets, steps_per_epoch=WARM_UP_STEPS + steps, callbacks=[clock], verbose=0)
    return ends[-1] - ends[WARM_UP_STEPS - 1]


def fastest(function: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(1 + runs):  # The first builds the graph.
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times[1:])


def time_one_kind(kind: str, data: Path) -> dict[str, float]:
    import tfseqgen as tsg

    folder = data / "multi30k"
    sources, targets = tsg.text.read_parallel(folder / "train.en", folder / "train.fr")
    if kind == "scratch":
        writer = tsg.models.load("builtin://translator")
        inputs = tsg.text.read_lines(data / "tatoeba" / "test.en")[:1000]
        learner, steps, runs = tsg.models.for_corpus(sources, targets, tokens="word"), 200, 3
    else:
        writer = learner = tsg.models.from_pretrained(T5, max_length=64)
        sources = [f"translate English to French: {text}" for text in sources[:2000]]
        inputs, targets, steps, runs = sources[:64], targets[:2000], 12, 2
    seconds = {
        name: fastest(lambda sampler=sampler: writer.generate(inputs, sampler=sampler), runs)
        for name, sampler in (("greedy", tsg.samplers.Greedy()), ("beam 4", tsg.samplers.Beam(4)))
    }
    return {**seconds, "training": seconds_to_train(learner, sources, targets, steps)}


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("release", type=Path, help="the other checkout")
    parser.add_argument("--kinds", nargs="+", default=["scratch", "t5-small"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--worker", action="store_true", help="time the checkout that is imported")
    arguments = parser.parse_args()
    if arguments.worker:
        print(json.dumps(time_one_kind(arguments.kinds[0], arguments.data)))
        return

    checkouts = {"release": arguments.release.resolve(), "this": Path(__file__).parents[1]}
    for kind in arguments.kinds:
        # As the commands run on two cores.
        os.environ["TF_NUM_INTRAOP_THREADS"] = "1" if kind == "scratch" else "0"
        rounds: dict[str, list[dict[str, float]]] = {name: [] for name in checkouts}
        for _ in range(arguments.rounds):
            for name, checkout in checkouts.items():
                os.environ["PYTHONPATH"] = str(checkout)
                flags = "--worker", "--data", arguments.data, "--kinds", kind
                worker = harness.measure(sys.executable, __file__, checkout, *flags)
                rounds[name].append(json.loads(worker.output))
        for job in rounds["this"][0]:
            theirs, ours = ([times[job] for times in rounds[name]] for name in checkouts)
            ratios = [their / our for their, our in zip(theirs, ours, strict=True)]
            print(
                f"{kind}, {job}: {statistics.median(ratios):.2f} times the release's speed "
                f"({min(ratios):.2f} to {max(ratios):.2f}; {statistics.median(ours):.2f} s)"
            )


if __name__ == "__main__":
    main()
