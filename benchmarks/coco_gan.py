"""Quality-diversity curves on COCO captions: likelihood, then adversarial tuning, and SeqGAN."""

import harness
import numpy as np

import tfseqgen as tsg


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--minutes", type=float, default=2, help="of tuning")
    arguments = parser.parse_args()
    folder, work = arguments.data / "coco", arguments.work
    paths = {"likelihood": work / "coco.keras", "adversarial": work / "coco-tuned.keras"}
    texts = ["--target", folder / "train.txt"]
    if not paths["likelihood"].exists():
        harness.tfseqgen("train", *texts, "--epochs", 8, "--out", paths["likelihood"])
    goal = ["--adversarial", "--minutes", arguments.minutes, "--out", paths["adversarial"]]
    print(harness.tfseqgen("tune", paths["likelihood"], *texts, *goal).output)

    systems = {name: tsg.models.load(path) for name, path in paths.items()}
    published = {"SeqGAN": "seqgan", "LeakGAN": "leakgan", "MLE": "mle"}
    for name, stem in published.items():
        systems[f"Texygen's {name}"] = tsg.text.read_lines(folder / "published" / f"{stem}.txt")
    curves = tsg.evaluation.quality_diversity(
        systems,
        tsg.text.read_lines(folder / "test.txt"),
        temperatures=(0.7, 0.8, 0.9, 1.0, 1.1),
        count=len(systems["Texygen's SeqGAN"]),
    )
    print(curves)
    tsg.plots.plot_curves(curves, work / "coco-curves.png")
    (seqgan,) = curves.points["Texygen's SeqGAN"]
    for name in paths:
        places = sorted((x.self_bleu.value, x.quality.value) for x in curves.points[name])
        quality = np.interp(seqgan.self_bleu.value, *zip(*places, strict=True), np.nan, np.nan)
        print(f"{name}, as diverse as SeqGAN: {quality:.3f} against {seqgan.quality.value:.3f}")


if __name__ == "__main__":
    main()
