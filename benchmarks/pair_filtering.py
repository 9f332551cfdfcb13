"""How well `align --scores` finds the tenth of Multi30k's pairs whose targets were swapped."""

import harness
import numpy as np
import scipy.stats

import tfseqgen as tsg


def roc_area(scores, is_swapped):
    ranks = scipy.stats.mannwhitneyu(scores[~is_swapped], scores[is_swapped]).statistic
    return ranks / is_swapped.sum() / (~is_swapped).sum()


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--languages", nargs="+", default=["fr", "de"])
    arguments = parser.parse_args()
    folder, work = arguments.data / "multi30k", arguments.work
    work.mkdir(parents=True, exist_ok=True)
    for language in arguments.languages:
        sources, targets = tsg.text.read_parallel(folder / "train.en", folder / f"train.{language}")
        swapped = np.random.default_rng(0).permutation(len(sources))[: len(sources) // 10]
        rows = np.arange(len(sources))
        rows[swapped] = np.roll(swapped, 1)
        targets = [targets[row] for row in rows]
        (work / "noisy").write_text("".join(f"{line}\n" for line in targets), encoding="utf-8")
        sides = ["--source", folder / "train.en", "--target", work / "noisy"]
        harness.tfseqgen("align", *sides, "--scores", work / "scores")
        lengths = np.log([[len(text.split()) for text in side] for side in (sources, targets)])
        control = -np.abs(lengths[0] - lengths[1])
        is_swapped = rows != np.arange(len(rows))
        scores = np.loadtxt(work / "scores")
        print(f"{language}: ROC area {roc_area(scores, is_swapped):.4f}", end="; ")
        print(f"by lengths alone {roc_area(control, is_swapped):.4f}")
        print(f"  under 0: {np.mean(scores[is_swapped] < 0):.1%} of the swapped", end=", ")
        print(f"and {np.mean(scores[~is_swapped] < 0):.1%} of the others")


if __name__ == "__main__":
    main()
