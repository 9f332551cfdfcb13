"""`tfseqgen align` against eflomal on the Hansards, whole process against whole process.

Both train on the text of the test pairs, the trial pairs and a random sample of the others.
"""

import sys

import harness
import numpy as np

import tfseqgen as tsg


def main() -> None:
    parser = harness.parser(__doc__ + "Further flags go to `tfseqgen align`.", peers=True)
    parser.add_argument("--pairs", type=int, nargs="+", default=[1000, 10_000, 231_164])
    parser.add_argument("--part", choices=["test", "trial"], default="test", help="to score")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--alone", action="store_true", help="leave eflomal out")
    arguments, flags = parser.parse_known_args()
    folder, work = arguments.data / "hansards", arguments.work
    work.mkdir(parents=True, exist_ok=True)
    gold = tsg.alignment.read_gold(folder / f"{arguments.part}.naacl")
    parts = ["test", "trial"] if arguments.part == "test" else ["trial", "test"]
    files = {language: work / f"hansards.{language}" for language in ("en", "fr")}
    bare = harness.measure(sys.executable, "-c", "import tensorflow")
    print(f"Importing TensorFlow takes {bare.seconds:.1f} s")
    for count in arguments.pairs:
        for language, path in files.items():
            lines = [
                x for part in parts for x in tsg.text.read_lines(folder / f"{part}.{language}")
            ]
            others = tsg.text.read_lines(folder / f"train.{language}.gz")
            rows = np.sort(np.random.RandomState(0).permutation(len(others))[:count])
            lines += [others[row] for row in rows]
            path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        sides = ["--source", files["en"], "--target", files["fr"]]
        runs = {"tfseqgen": harness.tfseqgen("align", *sides, "--seed", arguments.seed, *flags)}
        (work / "hansards.links").write_text(runs["tfseqgen"].output, encoding="utf-8")
        links = {"tfseqgen": tsg.alignment.read_links(work / "hansards.links")[: len(gold)]}
        if not arguments.alone:
            paths = [work / "eflomal.forward", work / "eflomal.reverse"]
            script = harness.PEERS / "align_eflomal.py"
            runs["eflomal"] = harness.measure(arguments.peers, script, *files.values(), *paths)
            forward, reverse = (tsg.alignment.read_links(path)[: len(gold)] for path in paths)
            both = [*map(set.intersection, forward, reverse)]
            links |= {"eflomal forward": forward, "eflomal reverse": reverse, "eflomal both": both}
        print(f"{count} training pairs")
        for name, scores in tsg.evaluation.compare_alignments(links, gold).systems.items():
            rest = ", ".join(f"{x} {scores[x].value:.1f}" for x in ("precision", "recall"))
            print(f"  {name}: AER {scores['aer']}, {rest}")
        for name, run in runs.items():
            ratio = runs["tfseqgen"].seconds / run.seconds
            print(f"  {name}: {run.seconds:.0f} s, {run.peak_megabytes} MB; ratio {ratio:.2f}")


if __name__ == "__main__":
    main()
