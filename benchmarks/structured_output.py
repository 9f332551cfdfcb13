"""An extractor for SNIPS: `tfseqgen train` with its defaults, scored with the schema and without.

`--validity` instead checks every finished output of some models against the schema.
"""

import json
import time
import warnings

import harness
import jsonschema

import tfseqgen as tsg

VALIDATED = 1000
SAMPLERS = {
    "greedy": tsg.samplers.Greedy(),
    "beam": tsg.samplers.Beam(4),
    "sampled": tsg.samplers.Random(seed=0),
}


def train_and_score(arguments, flags) -> None:
    folder, out = arguments.data / "snips", arguments.work / f"{arguments.name}.keras"
    if arguments.minutes:
        flags += ["--data", folder / "train.jsonl", "--valid-data", folder / "valid.jsonl"]
        run = harness.tfseqgen("train", *flags, "--minutes", arguments.minutes, "--out", out)
        print(
            f"{run.output}{run.seconds / 60:.1f} minutes in all; {out.stat().st_size / 1e6:.1f} MB"
        )
    model, pairs = tsg.models.load(out), tsg.text.read_table(folder / f"{arguments.part}.jsonl")
    sources, schema = list(pairs.sources), folder / "schema.json"
    ways, seconds = {"free": False, "under the schema": schema}, {}
    outputs = {}
    for name, given in [*ways.items()] * 4:  # The first round builds the graphs.
        start = time.perf_counter()
        outputs[name] = model.generate(sources, schema=given)
        seconds.setdefault(name, []).append(time.perf_counter() - start)
    metrics = ["json_f1", "json_exact", "json_valid"]
    options = {"references": list(pairs.targets), "metrics": metrics, "schema": schema}
    result = tsg.evaluation.compare_texts(outputs, **options)
    for name, (first, *later) in seconds.items():
        scores = ", ".join(f"{x} {100 * result.systems[name][x].value:.1f}" for x in metrics)
        print(f"{name}: {scores}; {min(later):.2f} s, and {first:.1f} s the first time")
    lines = map("{}\t{}\t{}\n".format, sources, outputs["under the schema"], pairs.targets)
    (arguments.work / f"{arguments.name}.tsv").write_text("".join(lines), "utf-8")


def check_validity(arguments) -> None:
    folder = arguments.data / "snips"
    schema = json.loads((folder / "schema.json").read_text("utf-8"))
    validator = jsonschema.Draft202012Validator(schema)
    parts = [tsg.text.read_table(folder / f"{part}.jsonl") for part in ("test", "valid")]
    sources = [*parts[0].sources, *parts[1].sources][: arguments.inputs]
    for name in arguments.validity:
        if name.endswith(".keras"):
            model = tsg.models.load(name)
        else:  # Untrained, but with the tokens that JSON needs.
            model = tsg.models.from_pretrained(name, max_length=arguments.max_length)
            model.adapt(parts[1], verbose=0)
        for way, sampler in SAMPLERS.items():
            limit = min(arguments.max_length, model.max_length)
            results = model.generate_scored(
                sources, schema=schema, sampler=sampler, max_length=limit
            )
            texts = [x.text for (x,) in results if x.finish_reason == "stop"]
            valid = sum(validator.is_valid(json.loads(text)) for text in texts)
            print(f"{name}, {way}: {len(texts)} of {len(sources)} finish, and {valid} are valid")


def main() -> None:
    parser = harness.parser(__doc__ + "Further flags go to `tfseqgen train`.")
    parser.add_argument("--minutes", type=float, default=10, help="0 scores the last model again")
    parser.add_argument("--name", default="snips", help="of the model's file")
    parser.add_argument("--part", choices=["test", "valid"], default="test", help="to score")
    parser.add_argument("--validity", nargs="+", metavar="MODEL")
    parser.add_argument("--inputs", type=int, default=VALIDATED)
    parser.add_argument("--max-length", type=int, default=128)
    arguments, flags = parser.parse_known_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore", tsg.errors.LostTextWarning)
    if arguments.validity:
        check_validity(arguments)
    else:
        train_and_score(arguments, flags)


if __name__ == "__main__":
    main()
