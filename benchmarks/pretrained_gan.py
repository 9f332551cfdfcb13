"""distilgpt2 on COCO captions: three uses of a discriminator, against as much more likelihood.

`copy` and `encoder` tune it against a copy of itself and against MiniLM. `best-of` leaves it as it
is, fits MiniLM to tell its samples from real captions, and keeps the best of four.
Further arguments go to `tune`.
"""

import time
from pathlib import Path

import harness
import keras
import numpy as np
import scipy.stats

import tfseqgen as tsg

MODEL = "hf://distilbert/distilgpt2"
ENCODER = "hf://sentence-transformers/all-MiniLM-L6-v2"
SYSTEMS = ("likelihood", "copy", "encoder", "best-of")
LONGEST_CAPTION = 32
TEMPERATURE = 0.9
SWEPT = (0.7, 0.85, 1.0)


def fit_discriminator(start: Path, real: list[str], minutes: float, out: Path) -> None:
    """Half of the time draws the samples."""
    keras.utils.set_random_seed(0)
    model, samples, halfway = tsg.models.load(start), [], time.time() + 30 * minutes
    while time.time() < halfway:
        samples += model.generate([""] * 256, sampler=tsg.samplers.Random(seed=len(samples) + 1))
    shuffled = np.random.default_rng(0).permutation(real).tolist()
    choices = [tsg.ratings.Choice("", *pair) for pair in zip(shuffled, samples, strict=False)]
    discriminator = tsg.models.Discriminator.from_pretrained(ENCODER, conditional=False)
    discriminator.compile()
    discriminator.fit(choices, epochs=2, minutes=minutes / 2, batch_size=32)
    discriminator.save(out)
    print(f"The discriminator saw {len(choices)} samples.", flush=True)


def draw(work: Path, system: str, temperature: float, count: int) -> list[str]:
    """They are kept in a file, for the other part of the data and for the next run."""
    path = work / f"{system}-{temperature}-{count}.txt"
    if not path.exists():
        model = tsg.models.load(work / f"{system}.keras")
        sampler = tsg.samplers.Random(temperature=temperature, seed=0)
        if system == "best-of":
            discriminator, model = model, tsg.models.load(work / "start.keras")
            sampler = tsg.samplers.BestOf(
                4, lambda samples: discriminator.score(samples.outputs), sampler=sampler
            )
        texts = model.generate([""] * count, sampler=sampler)
        path.write_text("".join(" ".join(x.split()) + "\n" for x in texts), encoding="utf-8")
    return path.read_text(encoding="utf-8").splitlines()


def places(texts: list[str], real: list[str], draws: int) -> np.ndarray:
    """Self-BLEU and BLEU-4 in each of several equal parts of the texts, [draws, 2]."""
    parts = {str(part): texts[part::draws] for part in range(draws)}
    curves = tsg.evaluation.quality_diversity(parts, real, count=len(texts) // draws)
    return np.array([(x.self_bleu.value, x.quality.value) for (x,) in curves.points.values()])


def report(work: Path, real: list[str], count: int, draws: int) -> None:
    """Each system's lead over the line through likelihood's points, at its own Self-BLEU."""

    def measure(system: str, temperature: float) -> np.ndarray:
        texts = draw(work, system, temperature, count * draws)
        found = places(texts, real, draws)
        self_bleu, quality = found.mean(axis=0)
        print(f"{system} at {temperature}: Self-BLEU {self_bleu:.3f}, BLEU-4 {quality:.3f}")
        print("", *texts[:6], sep="\n    ", flush=True)
        return found

    curves = np.stack([measure("likelihood", temperature) for temperature in SWEPT], axis=1)
    lines = [np.polynomial.Polynomial.fit(*curve.T, deg=1) for curve in curves]
    for system in SYSTEMS[1:]:
        if (work / f"{system}.keras").exists():
            found = zip(measure(system, TEMPERATURE), lines, strict=True)
            leads = [quality - line(self_bleu) for (self_bleu, quality), line in found]
            low, high = scipy.stats.ttest_1samp(leads, 0).confidence_interval()
            print(f"{system} leads by {np.mean(leads):+.3f} [{low:+.3f}, {high:+.3f}]", flush=True)


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--start-minutes", type=float, default=6)
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--part", choices=["valid", "test"], default="test", help="to score")
    parser.add_argument("--count", type=int, default=200, help="samples a draw")
    parser.add_argument("--draws", type=int, default=6)
    parser.add_argument("--train", nargs="*", choices=SYSTEMS, default=SYSTEMS, help="afresh")
    arguments, for_tune = parser.parse_known_args()
    folder, work = arguments.data / "coco", arguments.work / "captions"
    work.mkdir(parents=True, exist_ok=True)
    (training,), (real,) = tsg.text.hold_out(tsg.text.read_lines(folder / "train.txt"))
    texts, start = ("--target", folder / "train.txt"), work / "start.keras"
    if not start.exists():
        limits = ("--max-length", LONGEST_CAPTION, "--minutes", arguments.start_minutes)
        print(harness.tfseqgen("train", "--from", MODEL, *texts, *limits, "--out", start).output)
    commands = {
        "likelihood": ("train", "--from", start),
        "copy": ("tune", start, "--adversarial", *for_tune),
        "encoder": ("tune", start, "--adversarial", "--encoder", ENCODER, *for_tune),
    }
    for system in arguments.train:
        out = work / f"{system}.keras"
        for stale in work.glob(f"{system}-*.txt"):
            stale.unlink()
        if system == "best-of":
            fit_discriminator(start, list(training), arguments.minutes, out)
        else:
            limits = ("--minutes", arguments.minutes, "--out", out)
            print(harness.tfseqgen(*commands[system], *texts, *limits).output, flush=True)

    if arguments.part == "test":
        real = tsg.text.read_lines(folder / "test.txt")
    report(work, list(real), arguments.count, arguments.draws)


if __name__ == "__main__":
    main()
