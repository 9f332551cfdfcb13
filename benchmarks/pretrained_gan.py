"""distilgpt2 on COCO captions: against a discriminator, or as many more minutes of likelihood.

Further arguments go to `tune`.
"""

from pathlib import Path

import harness
import numpy as np
import scipy.stats

import tfseqgen as tsg

MODEL = "hf://distilbert/distilgpt2"
LONGEST_CAPTION = 32
TEMPERATURE = 0.9
SWEPT = (0.6, 0.7, 0.8, 0.9, 1.0)


def report(paths: dict[str, Path], real: list[str], count: int, draws: int) -> None:
    """The adversarial model's lead over the likelihood curve, at its own Self-BLEU."""
    models = {name: tsg.models.load(path) for name, path in paths.items()}

    def places(name: str, temperatures: tuple[float, ...], seed: int) -> np.ndarray:
        settings = {"temperatures": temperatures, "count": count, "seed": seed}
        curves = tsg.evaluation.quality_diversity({name: models[name]}, real, **settings)
        return np.array([(x.self_bleu.value, x.quality.value) for x in curves.points[name]])

    leads = []
    for seed in range(draws):
        ((self_bleu, quality),) = places("adversarial", (TEMPERATURE,), seed)
        curve = places("likelihood", SWEPT, seed)
        rival = np.interp(self_bleu, *curve[curve[:, 0].argsort()].T, np.nan, np.nan)
        print(f"Self-BLEU {self_bleu:.3f}: BLEU-4 {quality:.3f} against {rival:.3f}", flush=True)
        leads.append(quality - rival)
    low, high = scipy.stats.ttest_1samp(leads, 0).confidence_interval()
    print(f"lead over {draws} draws of samples: {np.mean(leads):+.3f} [{low:+.3f}, {high:+.3f}]")
    for name, model in models.items():
        sampler = tsg.samplers.Random(temperature=TEMPERATURE, seed=0)
        print(name, *model.generate([""] * 8, sampler=sampler), sep="\n    ")


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--start-minutes", type=float, default=10)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--part", choices=["valid", "test"], default="test", help="to score")
    parser.add_argument("--count", type=int, default=300, help="samples a point")
    parser.add_argument("--draws", type=int, default=4)
    systems = ("adversarial", "likelihood")
    parser.add_argument("--train", nargs="*", choices=systems, default=systems, help="afresh")
    arguments, for_tune = parser.parse_known_args()
    folder, work = arguments.data / "coco", arguments.work / "captions"
    work.mkdir(parents=True, exist_ok=True)
    texts, start = ("--target", folder / "train.txt"), work / "start.keras"
    if not start.exists():
        limits = ("--max-length", LONGEST_CAPTION, "--minutes", arguments.start_minutes)
        print(harness.tfseqgen("train", "--from", MODEL, *texts, *limits, "--out", start).output)
    paths = {name: work / f"{name}.keras" for name in systems}
    commands = {
        "adversarial": ("tune", start, "--adversarial", *for_tune),
        "likelihood": ("train", "--from", start),
    }
    for name in arguments.train:
        limits = ("--minutes", arguments.minutes, "--out", paths[name])
        print(harness.tfseqgen(*commands[name], *texts, *limits).output, flush=True)

    if arguments.part == "test":
        real = tsg.text.read_lines(folder / "test.txt")
    else:
        _, (real,) = tsg.text.hold_out(tsg.text.read_lines(folder / "train.txt"))
    report(paths, list(real), arguments.count, arguments.draws)


if __name__ == "__main__":
    main()
