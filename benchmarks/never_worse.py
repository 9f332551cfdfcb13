"""What a run with no flags does to a model that knows its task already, and to one that does not.

The translator gets 10 to 1,000 Tatoeba pairs: ones that it has never seen, or with `--seen` ones
that it has learned. t5-small gets the same, and then 100 SNIPS requests to answer in a new format.
"""

import json
import warnings
from pathlib import Path

import harness
import numpy as np
import sacrebleu

import tfseqgen as tsg
from tfseqgen.results.resampling import Resampler
from tfseqgen.scoring.model_verdict import verdict_on_models
from tfseqgen.scoring.overlap import sentence_chrf

T5 = "hf://google-t5/t5-small"
T5_PREFIX = "translate English to French: "
METHODS = ("likelihood", "chrf", "dpo", "t5", "format", "verdicts")


def read_pairs(data: Path, part: str) -> list[list[str]]:
    paths = [data / "tatoeba" / f"{part}.{side}" for side in ("en", "fr")]
    return [path.read_text(encoding="utf-8").splitlines() for path in paths]


def preferences(model, sources: list[str], targets: list[str]) -> list:
    """Prefer each reference to the model's greedy output or, if that is right, to a sample."""
    greedy = model.generate(sources)
    sampled = model.generate(sources, sampler=tsg.samplers.Random(seed=1))
    rejected = [x if x != y else z for x, y, z in zip(greedy, targets, sampled, strict=True)]
    choices = map(tsg.ratings.Choice, sources, targets, rejected)
    return [choice for choice in choices if choice.chosen != choice.rejected]


def own_task(method: str, sizes: list[int], pairs: list[list[str]], test: list[list[str]]) -> None:
    name, prefix = (T5, T5_PREFIX) if method == "t5" else ("builtin://translator", "")

    def bleu(model) -> float:
        outputs = model.generate([prefix + x for x in test[0]], sampler=tsg.samplers.Greedy())
        return sacrebleu.corpus_bleu(outputs, test[1:]).score

    start = tsg.models.from_pretrained(name) if method == "t5" else tsg.models.load(name)
    print(f"{method}, the start: BLEU {bleu(start):.1f}", flush=True)
    for size in sizes:
        sources, targets = [prefix + x for x in pairs[0][:size]], pairs[1][:size]
        if method == "chrf":
            result = tsg.recipes.tune(name, sources, targets, reward="chrf", verbose=0)
        elif method == "dpo":
            choices = preferences(start, sources, targets)
            result = tsg.recipes.tune(name, sources, ratings=choices, dpo=True, verbose=0)
        else:
            result = tsg.recipes.train(sources, targets, start_from=name, verbose=0)
        kept = f"epoch {result.kept_epoch} of {len(result.history['loss'])}"
        print(
            f"{method}, {size}: BLEU {bleu(result.model):.1f}, {kept}. {result.verdict}", flush=True
        )


def new_format(data: Path) -> None:
    """Teach t5-small to answer a request with JSON, which its tokenizer cannot even spell."""

    def read(part: str, count: int) -> tuple[list[str], list[str]]:
        table = tsg.text.read_table(data / "snips" / f"{part}.jsonl")
        step = len(table) // count
        return list(table.sources[::step][:count]), list(table.targets[::step][:count])

    def fields(text: str) -> dict:
        try:
            value = json.loads(text)
        except json.JSONDecodeError:
            return {}
        return value if isinstance(value, dict) else {}

    result = tsg.recipes.train(*read("train", 100), start_from=T5, verbose=0)
    sources, targets = read("test", 200)
    outputs = result.model.generate(sources)
    parsed = [(fields(x), fields(y)) for x, y in zip(outputs, targets, strict=True)]
    shaped = sum("intent" in ours for ours, _ in parsed)
    intents = sum(ours.get("intent") == theirs["intent"] for ours, theirs in parsed)
    print(f"format: of {len(parsed)}, {shaped} are JSON with an intent, {intents} the right one")
    print(f"chrF {sacrebleu.corpus_chrf(outputs, [targets]).score:.1f}. {result.verdict}")
    print(*outputs[::40], sep="\n")


def null_verdicts(sources: list[str], targets: list[str]) -> None:
    """Judge runs that change nothing: the start and each epoch are other samples of one model."""
    model, references = tsg.models.load("builtin://translator"), [[x] for x in targets]
    samples = (model.generate(sources, sampler=tsg.samplers.Random(seed=x)) for x in range(11))
    scores = np.array([sentence_chrf(outputs, references) for outputs in samples])

    def is_better(run: np.ndarray, choosing: slice, testing: slice) -> bool:
        best = run[:, choosing].mean(axis=1).argmax()
        estimates = {
            name: {"sampled_reward": Resampler().mean(run[epoch, testing])}
            for name, epoch in (("before", 0), ("after", best))
        }
        count = len(run[0, testing])
        return verdict_on_models(estimates, "sampled_reward", count, "lines").outcome == "better"

    rng = np.random.default_rng(0)
    for lines in (20, 60, 250):
        runs = [
            rng.permuted(scores[:, rng.permutation(len(sources))[:lines]], axis=0)
            for _ in range(200)
        ]
        halved = sum(is_better(run, np.s_[::2], np.s_[1::2]) for run in runs)
        whole = sum(is_better(run, np.s_[:], np.s_[:]) for run in runs)
        print(f"verdicts, {lines} held-out lines: better in {halved} of 200; {whole} if not halved")


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--sizes", nargs="+", type=int, default=[10, 30, 100, 1000])
    parser.add_argument("--seen", action="store_true", help="pairs that the translator has learned")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", tsg.InputWarning)
    pairs = read_pairs(arguments.data, "train" if arguments.seen else "valid")
    for method in arguments.methods:
        if method == "format":
            new_format(arguments.data)
        elif method == "verdicts":
            null_verdicts(*pairs)
        else:
            own_task(method, arguments.sizes, pairs, read_pairs(arguments.data, "test"))


if __name__ == "__main__":
    main()
