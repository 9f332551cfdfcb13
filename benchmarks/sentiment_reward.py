"""distilgpt2 learns to go on in praise from the first words of Yelp reviews, by a classifier.

Likelihood on the positive reviews gets the same time. Further arguments go to `tune`.
"""

import itertools
from pathlib import Path

import gains
import harness
import keras
import numpy as np

import tfseqgen as tsg

MODEL = "hf://distilbert/distilgpt2"
REWARD = "hf://distilbert/distilbert-base-uncased-finetuned-sst-2-english:POSITIVE"
FLUENCY_JUDGE = "hf://openai-community/gpt2"
TOKENS = 20
PROMPT_WORDS = 3


def read_reviews(data: Path, part: str) -> dict[str, list[str]]:
    return {x: tsg.text.read_lines(data / "yelp" / f"{part}.{x}") for x in ("neg", "pos")}


def prompt_of(review: str) -> str:
    return " ".join(review.split()[:PROMPT_WORDS])


def prompts(data: Path, part: str, count: int) -> list[str]:
    """Half of them from negative reviews."""
    reviews = read_reviews(data, part).values()
    return [prompt_of(x) for pair in zip(*reviews, strict=False) for x in pair][:count]


def train(data: Path, work: Path, system: str, minutes: float, for_tune: list[str]) -> None:
    praise = [x for x in read_reviews(data, "train")["pos"] if len(x.split()) > PROMPT_WORDS]
    files = {
        "prompts": prompts(data, "train", 20_000),
        "openings": [prompt_of(review) for review in praise],
        "endings": [review.removeprefix(prompt_of(review)) for review in praise],
    }
    for name, lines in files.items():
        (work / name).write_text("\n".join(lines), encoding="utf-8")
    commands = {
        "reward": (
            *("tune", MODEL, "--source", work / "prompts", "--reward", REWARD),
            *("--max-length", TOKENS, *for_tune),
        ),
        "likelihood": (
            *("train", "--from", MODEL),
            *("--source", work / "openings", "--target", work / "endings"),
        ),
    }
    limits = ("--minutes", minutes, "--out", work / f"{system}.keras")
    print(harness.tfseqgen(*commands[system], *limits).output, flush=True)


def distinct_2(texts: list[str]) -> float:
    words = [text.lower().split() for text in texts]
    pairs = [pair for each in words for pair in itertools.pairwise(each)]
    return len(set(pairs)) / len(pairs)


class Judges:
    """None of them takes part in the training."""

    def __init__(self, data: Path) -> None:
        keras.utils.set_random_seed(0)
        self.classifier = tsg.models.TextClassifier.from_corpora(read_reviews(data, "train"))
        self.language_model = tsg.models.from_pretrained(FLUENCY_JUDGE)

    def are_positive(self, texts: list[str]) -> list[bool]:
        return [label == "pos" for label in self.classifier.classify(texts)]

    def surprisals(self, inputs: list[str], outputs: list[str]) -> np.ndarray:
        """Each output's nats and tokens, with no end token, since most outputs are cut short."""
        model, statistics = self.language_model, []
        sources, targets = (
            model.preprocessor.encode_sources(inputs),
            model.preprocessor.encode_targets(outputs, inputs),
        )
        for rows in np.array_split(np.arange(len(inputs)), -(-len(inputs) // 50)):
            ids = targets.padded(rows)
            log_probs = model.token_log_probs(sources.padded(rows), ids).numpy()
            is_scored = (ids != tsg.text.PADDING_ID) & (ids != tsg.text.END_ID)
            statistics += zip(-(log_probs * is_scored).sum(1), is_scored.sum(1), strict=True)
        return np.array(statistics)


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--part", choices=["dev", "test"], default="test", help="to score")
    parser.add_argument("--prompts", type=int, default=1000, help="to score")
    systems = ("reward", "likelihood")
    parser.add_argument("--train", nargs="*", choices=systems, default=systems, help="afresh")
    arguments, for_tune = parser.parse_known_args()
    work = arguments.work / "sentiment"
    work.mkdir(parents=True, exist_ok=True)
    for system in arguments.train:
        train(arguments.data, work, system, arguments.minutes, for_tune)

    inputs = prompts(arguments.data, arguments.part, arguments.prompts)
    judges, start = Judges(arguments.data), {}
    for system in ["start"] + [x for x in systems if (work / f"{x}.keras").exists()]:
        if system == "start":
            model = tsg.models.from_pretrained(MODEL)
        else:
            model = tsg.models.load(work / f"{system}.keras")
        outputs = model.generate(inputs, sampler=tsg.samplers.Random(seed=0), max_length=TOKENS)
        texts = [prompt + output for prompt, output in zip(inputs, outputs, strict=True)]
        found = {"positive": judges.are_positive(texts), "nats": judges.surprisals(inputs, outputs)}
        start = start or found
        words = np.mean([len(output.split()) for output in outputs])
        print(f"{system}: distinct-2 {distinct_2(outputs):.3f}, {words:.1f} words")
        print("  positive:", gains.gain(found["positive"], start["positive"]))
        perplexity = gains.gain(found["nats"], start["nats"], lambda x: np.exp(x[0] / x[1]))
        print("  perplexity:", perplexity, *map(repr, texts[:8]), sep="\n    ", flush=True)


if __name__ == "__main__":
    main()
