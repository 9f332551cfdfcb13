"""A chatbot tuned against a discriminator, beside as many more minutes of likelihood.

The chatbot is trained on DailyDialog if it is missing. Further arguments go to `tune`.
"""

import itertools
from pathlib import Path

import gains
import harness
import numpy as np
from matching_judge import MatchingJudge

import tfseqgen as tsg
from tfseqgen.scoring.language_model_scorer import LanguageModelScorer

# By the kind of chatbot: how it is trained, and the usual minutes of that and of tuning.
STARTS = {
    "scratch": (("--max-length", 40, "--max-size", 6000), 6, 1.5),
    "t5": (("--from", "hf://google-t5/t5-small"), 8, 14),
}
SIGNALS = {
    "discriminator": ("--adversarial",),
    "critic": ("--adversarial", "--gan-loss", "wasserstein", "--estimator", "softmax"),
}
PROMPTS, DRAWS = 2000, 1000
LONGEST_REPLY = 60  # Tokens.


def word_pairs(text: str) -> list[tuple[str, str]]:
    return list(itertools.pairwise(text.split()))


def more_pairs(ours: list[str], theirs: list[str]) -> str:
    """The ratio of distinct word pairs, with a 95% interval from random halves of the prompts.

    A bootstrap would repeat prompts, which adds no pairs. Halves vary about as much as it should.
    """
    sides = [[*map(word_pairs, texts)] for texts in (ours, theirs)]

    def ratio(rows: np.ndarray) -> float:
        first, second = (len({x for row in rows for x in side[row]}) for side in sides)
        return first / second

    generator, count = np.random.default_rng(0), len(ours)
    halves = np.array([ratio(generator.permutation(count)[: count // 2]) for _ in range(DRAWS)])
    whole = ratio(np.arange(count))
    low, high = whole + np.percentile(halves - halves.mean(), [2.5, 97.5])
    return f"{whole - 1:+.0%} [{low - 1:+.0%}, {high - 1:+.0%}]"


def detokenized(text: str) -> str:
    for clitic in (" n't", " '", " .", " ,", " ?", " !"):
        text = text.replace(clitic, clitic[1:])
    return text


def replies_of(model: Path, part: str, prompts: list[str]) -> list[str]:
    def write(chatbot) -> list[str]:
        limit = min(LONGEST_REPLY, chatbot.max_length)
        return chatbot.generate(prompts, sampler=tsg.samplers.Greedy(), max_length=limit)

    return gains.kept_outputs(model, part, write)


def report(prompts: list[str], outputs: dict[str, list[str]], judge: MatchingJudge) -> None:
    gpt2 = LanguageModelScorer("hf://openai-community/gpt2")
    wins, surprisals = {}, {}
    for name, replies in outputs.items():
        wins[name] = judge.wins(prompts, replies)
        surprisals[name] = np.array(gpt2.log_probs([*map(detokenized, replies[::4])])) * [-1, 1]
        pairs = [*map(word_pairs, replies)]
        print(
            f"{name}: {len({x for row in pairs for x in row})} distinct word pairs, "
            f"distinct-2 {tsg.metrics.distinct_n(replies):.3f}, "
            f"{len(set(replies)) / len(replies):.0%} distinct replies, "
            f"{np.mean([len(set(x)) < len(x) for x in pairs]):.0%} repeat a pair, "
            f"{np.mean([len(x.split()) for x in replies]):.1f} words, "
            f"match {wins[name].mean():.3f}, "
            f"{np.divide(*surprisals[name].sum(axis=0)):.2f} nats a token under gpt2"
        )
    for name in [x for x in SIGNALS if x in outputs and "likelihood" in outputs]:
        print(f"{name}, against likelihood:")
        print("  distinct word pairs:", more_pairs(outputs[name], outputs["likelihood"]))
        print("  match:", gains.gain(wins[name], wins["likelihood"]))
        print("  nats a token:", gains.gain(surprisals[name], surprisals["likelihood"]))


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("chatbot", choices=STARTS)
    parser.add_argument("--minutes", type=float, help="of tuning")
    parser.add_argument("--part", choices=["valid", "test"], default="test", help="to score")
    systems = ("likelihood", *SIGNALS)
    parser.add_argument("--train", nargs="*", choices=systems, default=systems[:2], help="afresh")
    arguments, for_tune = parser.parse_known_args()
    folder, work = arguments.data / "dialog", arguments.work / f"chatbot-{arguments.chatbot}"
    settings, start_minutes, minutes = STARTS[arguments.chatbot]
    paths = {name: work / f"{name}.keras" for name in ("start", *systems)}
    files = ["--source", folder / "train.src", "--target", folder / "train.tgt"]
    if not paths["start"].exists():
        work.mkdir(parents=True, exist_ok=True)
        harness.tfseqgen(
            "train", *files, *settings, "--minutes", start_minutes, "--out", paths["start"]
        )
    for name in arguments.train:
        command = ("train", "--from", paths["start"])
        if name in SIGNALS:
            command = ("tune", paths["start"], *SIGNALS[name], *for_tune)
        run = harness.tfseqgen(
            *command, *files, "--minutes", arguments.minutes or minutes, "--out", paths[name]
        )
        print(f"{run.output}{run.seconds:.0f} s, {run.peak_megabytes} MB", flush=True)

    def read(part: str) -> tuple[list[str], list[str]]:
        return tsg.text.read_parallel(folder / f"{part}.src", folder / f"{part}.tgt")

    prompts, real = tsg.text.hold_out(*read(arguments.part), count=PROMPTS)[1]
    outputs = {
        x: replies_of(path, arguments.part, prompts) for x, path in paths.items() if path.exists()
    }
    report(prompts, {**outputs, "real replies": real}, MatchingJudge(*read("train")))


if __name__ == "__main__":
    main()
