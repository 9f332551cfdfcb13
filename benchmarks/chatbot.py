"""A chatbot tuned by simulated ratings, and judged on test prompts.

The ratings come from a rule that the learner is not told. The chatbot is trained if it is missing.
"""

import json
import random
from pathlib import Path

import harness
import numpy as np
from matching_judge import MatchingJudge

import tfseqgen as tsg

TASTES = {
    "asks": lambda words: words[-1:] == ["?"],
    "polite": lambda words: bool({"please", "thank", "thanks", "sorry"} & set(words)),
    "brief": lambda words: 4 <= len(words) <= 7,
}
RATINGS, TEST_PROMPTS = 1500, 2000


def simulate(model, prompts, likes, flipped, pairs, seed):
    """Scores of 1 or 0, or choices between a liked and a disliked reply."""
    generator = random.Random(seed)
    prompts = generator.sample(prompts, 8 * RATINGS if pairs else RATINGS)
    replies = model.generate(prompts, sampler=tsg.samplers.Random(seed=seed))
    others = (
        model.generate(prompts, sampler=tsg.samplers.Random(seed=seed + 1)) if pairs else replies
    )
    for prompt, reply, other in zip(prompts, replies, others, strict=True):
        is_liked = likes(reply.split()) != (generator.random() < flipped)
        if not pairs:
            yield {"prompt": prompt, "completion": reply, "score": int(is_liked)}
        elif likes(reply.split()) != likes(other.split()):
            chosen, rejected = (reply, other) if is_liked else (other, reply)
            yield {"prompt": prompt, "chosen": chosen, "rejected": rejected}


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("goal", choices=TASTES)
    parser.add_argument("--flipped", type=float, default=0, help="the share of wrong ratings")
    parser.add_argument("--dpo", action="store_true", help="from choices, for its own few epochs")
    parser.add_argument("--minutes", type=float, default=2)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    folder, work = arguments.data / "dialog", arguments.work
    paths = {"before": work / "chatbot.keras", "after": work / "chatbot-tuned.keras"}
    files = ["--source", folder / "train.src", "--target", folder / "train.tgt"]
    if not paths["before"].exists():
        sizes = ["--max-length", 40, "--max-size", 6000]
        harness.tfseqgen("train", *files, *sizes, "--minutes", 6, "--out", paths["before"])
    models = {"before": tsg.models.load(paths["before"])}
    training = tsg.text.read_parallel(folder / "train.src", folder / "train.tgt")

    goal = ["--dpo"] if arguments.dpo else ["--minutes", arguments.minutes]
    likes = TASTES[arguments.goal]
    settings = (likes, arguments.flipped, arguments.dpo, arguments.seed)
    ratings = list(simulate(models["before"], training[0], *settings))[:RATINGS]
    path = Path(work, "simulated.jsonl")
    path.write_text("".join(f"{json.dumps(each)}\n" for each in ratings), encoding="utf-8")
    goal += ["--ratings", path]
    tuning = harness.tfseqgen(
        "tune", paths["before"], *files, *goal, "--seed", arguments.seed, "--out", paths["after"]
    )
    print(f"{tuning.output}{tuning.seconds:.0f} s in all, {tuning.peak_megabytes} MB")
    models["after"] = tsg.models.load(paths["after"])

    test = tsg.text.read_parallel(folder / "test.src", folder / "test.tgt")
    prompts, real = tsg.text.hold_out(*test, count=TEST_PROMPTS)[1]
    judge = MatchingJudge(*training)
    sampler = tsg.samplers.Random(seed=arguments.seed)
    outputs = {name: model.generate(prompts, sampler=sampler) for name, model in models.items()}
    for name, replies in {**outputs, "real replies": real}.items():
        wins = judge.wins(prompts, replies)
        liked = f"liked {np.mean([likes(x.split()) for x in replies]):.1%}, "
        print(
            f"{name}: {liked}distinct {len(set(replies)) / len(replies):.1%}, "
            f"distinct-2 {tsg.metrics.distinct_n(replies):.4f}, "
            f"match {wins.mean():.3f} ± {1.96 * wins.std() / len(wins) ** 0.5:.3f}"
        )


if __name__ == "__main__":
    main()
