"""A metric as the reward for headlines, against as many more minutes of likelihood.

Further arguments go to `tune`.
"""

import itertools

import gains
import harness
import numpy as np

import tfseqgen as tsg

MEANING_JUDGE = "hf://sentence-transformers/all-MiniLM-L6-v2"


def repeats_a_word_pair(samples: tsg.rewards.Samples) -> list[bool]:
    words = [text.split() for text in samples.outputs]
    pairs = [list(itertools.pairwise(each)) for each in words]
    return [len(set(each)) < len(each) for each in pairs]


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--reward", default="rouge")
    parser.add_argument("--start-minutes", type=float, default=5)
    parser.add_argument("--minutes", type=float, default=2)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--part", choices=["valid", "test"], default="test", help="to score")
    systems = ("reward", "likelihood")
    parser.add_argument("--train", nargs="*", choices=systems, default=systems, help="afresh")
    arguments, for_tune = parser.parse_known_args()
    folder, work = arguments.data / "summarization", arguments.work / "headlines"
    work.mkdir(parents=True, exist_ok=True)
    texts = ("--source", folder / "train.src", "--target", folder / "train.tgt")
    start = work / "start.keras"
    if not start.exists():
        limits = ("--minutes", arguments.start_minutes, "--out", start)
        print(harness.tfseqgen("train", *texts, "--copy", *limits).output, flush=True)

    if arguments.part == "test":
        sources, references = tsg.text.read_parallel(folder / "test.src", folder / "test.tgt")
    else:
        _, (sources, references) = tsg.text.hold_out(*tsg.text.read_parallel(*texts[1::2]))
    commands = {
        "reward": ("tune", start, "--reward", arguments.reward, *for_tune),
        "likelihood": ("train", "--from", start),
    }
    outputs = {"start": [tsg.models.load(start).generate(sources)], "reward": [], "likelihood": []}
    for seed in range(arguments.seeds):
        for name, command in commands.items():
            path = work / f"{name}-{seed}.keras"
            limits = ("--minutes", arguments.minutes, "--seed", seed, "--out", path)
            if name in arguments.train:
                harness.tfseqgen(*command, *texts, *limits)
            outputs[name].append(tsg.models.load(path).generate(sources))

    measures = {
        "ROUGE-L": tsg.rewards.Rouge(),
        "ROUGE-2": tsg.rewards.Rouge(variant="2"),
        "chrF": tsg.rewards.Chrf(),
        "likeness of meaning": tsg.rewards.Similarity(MEANING_JUDGE),
        "repeats a word pair": repeats_a_word_pair,
        "words": lambda samples: [len(text.split()) for text in samples.outputs],
    }
    for title, measure in measures.items():
        scores = {
            name: [measure(tsg.rewards.Samples(outputs=x, references=references)) for x in runs]
            for name, runs in outputs.items()
        }
        by_seed = {name: np.mean(runs, axis=1).round(4).tolist() for name, runs in scores.items()}
        lead = gains.gain(np.mean(scores["reward"], axis=0), np.mean(scores["likelihood"], axis=0))
        print(f"{title}: {lead}; by seed {by_seed}")
    for row in range(0, len(sources), len(sources) // 6):
        print(f"\n{'reference':>10}: {references[row]}")
        for name, runs in outputs.items():
            print(f"{name:>10}: {runs[0][row]}")


if __name__ == "__main__":
    main()
