"""A reward for the facts kept on ViGGO, against as many more minutes of likelihood.

Both start from the model that `viggo.py --systems tfseqgen` leaves. Further arguments go to `tune`.
"""

from pathlib import Path

import gains
import harness
import numpy as np
import viggo_data

import tfseqgen as tsg


def report(data: Path, part: str, outputs: dict[str, list[str]]) -> None:
    references = viggo_data.read_references(data, part)
    known = viggo_data.known_facts(viggo_data.read_pairs(data, "train")[0])
    missed, invented = {}, {}
    for name, texts in outputs.items():
        pairs = list(zip(references, texts, strict=True))
        missed[name] = [viggo_data.count_missed(*pair) for pair in pairs]
        invented[name] = [viggo_data.count_invented(*pair, known) for pair in pairs]
        words = np.mean([len(text.split()) for text in texts])
        found = f"{sum(invented[name])} invented, {words:.1f} words"
        print(f"{part}, {name}: {viggo_data.scores(texts, references)}, {found}")
    if not {"reward", "likelihood"} <= outputs.keys():
        return
    print("share of facts missed:", gains.gain(missed["reward"], missed["likelihood"]))
    print("invented in an output:", gains.gain(invented["reward"], invented["likelihood"]))
    lowercased = {source: [x.lower() for x in texts] for source, texts in references.items()}
    result = tsg.evaluation.compare_texts(
        {name: [text.lower() for text in outputs[name]] for name in ("likelihood", "reward")},
        references=viggo_data.reference_sets(lowercased),
    )
    print("the reward's BLEU, tested against likelihood's:", result.systems["reward"]["bleu"])


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--part", choices=["valid", "test"], default="test", help="to score")
    systems = ("reward", "likelihood")
    parser.add_argument("--train", nargs="*", choices=systems, default=systems, help="afresh")
    arguments, for_tune = parser.parse_known_args()
    work = arguments.work / "viggo"
    paths = {name: work / f"{name}.keras" for name in systems}
    start = paths["start"] = work / "tfseqgen.keras"
    commands = {
        "reward": ("tune", start, "--reward", f"{viggo_data.__file__}:facts_kept", *for_tune),
        "likelihood": ("train", "--from", start),
    }
    for name in arguments.train:
        texts = ("--source", work / "sources", "--target", work / "targets")
        limits = ("--minutes", arguments.minutes, "--out", paths[name])
        print(harness.tfseqgen(*commands[name], *texts, *limits).output, flush=True)

    sources = list(viggo_data.read_references(arguments.data, arguments.part))
    outputs = {}
    for name, path in paths.items():
        if path.exists():
            outputs[name] = tsg.models.load(path).generate(sources)
            text = "\n".join(outputs[name])
            (work / f"{name}-{arguments.part}.out").write_text(text, encoding="utf-8")
    report(arguments.data, arguments.part, outputs)


if __name__ == "__main__":
    main()
