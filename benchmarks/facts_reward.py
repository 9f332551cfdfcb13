"""Three signals that hold t5-small to its facts on ViGGO, against as many minutes of likelihood.

The signals are a written reward, reconstruction and a discriminator. All start from the model that
`viggo.py --systems tfseqgen` leaves. Further arguments go to `tune`.
"""

from pathlib import Path

import gains
import harness
import numpy as np
import viggo_data

import tfseqgen as tsg

SIGNALS = {
    "reward": ("--reward", f"{viggo_data.__file__}:facts_kept"),
    "reconstruction": ("--reward", "reconstruction"),
    "discriminator": ("--adversarial",),
}
LEARNED = ("reconstruction", "discriminator")


def report(data: Path, part: str, outputs: dict[str, list[str]], baseline: str) -> None:
    references = viggo_data.read_references(data, part)
    known = viggo_data.known_facts(viggo_data.read_pairs(data, "train")[0])
    counts = {}
    for name, texts in outputs.items():
        facts = np.array([*map(viggo_data.count_missed, references, texts)])
        others = np.array([*map(viggo_data.count_other_missed, references, texts)])
        counts[name] = {"facts": facts, "other facts": others, "both kinds": facts + others}
        pairs = zip(references, texts, strict=True)
        invented = sum(viggo_data.count_invented(*pair, known) for pair in pairs)
        print(
            f"{name}: {viggo_data.scores(texts, references)}, "
            f"{np.divide(*others.sum(axis=0)):.1%} of other facts, {invented} invented, "
            f"{np.mean([len(text.split()) for text in texts]):.1f} words"
        )
    if baseline not in outputs:
        return
    lowercased = {source: [x.lower() for x in texts] for source, texts in references.items()}
    for name in [x for x in outputs if x not in (baseline, "start")]:
        for kind, missed in counts[name].items():
            print(f"  {name}, {kind} missed:", gains.gain(missed, counts[baseline][kind]))
        result = tsg.evaluation.compare_texts(
            {x: [text.lower() for text in outputs[x]] for x in (baseline, name)},
            references=viggo_data.reference_sets(lowercased),
            metrics="bleu",
        )
        print(f"  {name}, BLEU tested against {baseline}'s:", result.systems[name]["bleu"])


def written(model: Path, name: str, sources: list[str], sampler) -> list[str]:
    return gains.kept_outputs(model, name, lambda x: x.generate(sources, sampler=sampler))


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--part", choices=["valid", "test"], default="test", help="to score")
    systems = ("likelihood", *SIGNALS)
    parser.add_argument("--train", nargs="*", choices=systems, default=systems, help="afresh")
    searches = ("greedy", "beam", "choosing")
    parser.add_argument("--searches", nargs="*", choices=searches, default=searches)
    arguments, for_tune = parser.parse_known_args()
    work, part = arguments.work / "viggo", arguments.part
    start = work / "tfseqgen.keras"
    paths = {"start": start, **{name: work / f"{name}.keras" for name in systems}}
    for name in arguments.train:
        command = ("train", "--from", start)
        if name in SIGNALS:
            kept = ("--reward-out", work / f"{name}-judge.keras") if name in LEARNED else ()
            command = ("tune", start, *SIGNALS[name], *kept, *for_tune)
        texts = ("--source", work / "sources", "--target", work / "targets")
        run = harness.tfseqgen(
            *command, *texts, "--minutes", arguments.minutes, "--out", paths[name]
        )
        print(f"{run.output}{run.seconds:.0f} s, {run.peak_megabytes} MB", flush=True)

    sources = list(viggo_data.read_references(arguments.data, part))
    paths = {name: path for name, path in paths.items() if path.exists()}
    beam = tsg.samplers.Beam(4)
    for search, sampler in (("greedy", None), ("beam", beam)):
        if search in arguments.searches:
            print(f"\n{part}, {search}:")
            outputs = {x: written(paths[x], f"{part}-{search}", sources, sampler) for x in paths}
            report(arguments.data, part, outputs, "likelihood")
    if "choosing" in arguments.searches:
        print(f"\n{part}, choosing among the start's outputs:")
        model, outputs = (
            tsg.models.load(start),
            {"beam": written(start, f"{part}-beam", sources, beam)},
        )
        for name in LEARNED:
            if (path := work / f"{name}-judge.keras").exists():
                judge = tsg.models.load(path)
                drawing = tsg.samplers.Random(
                    temperature=tsg.samplers.BestOf.usual_temperature(judge), seed=0
                )
                for title, n, sampler in (("best of 8", 8, drawing), ("beam ranked", 4, beam)):
                    best = tsg.samplers.BestOf(n, judge, sampler=sampler)
                    outputs[f"{title} by {name}"] = model.generate(sources, sampler=best)
        report(arguments.data, part, outputs, "beam")


if __name__ == "__main__":
    main()
