"""`tfseqgen distill` with t5-small as the teacher, from English into French on Tatoeba.

`--inputs 2000` shows the choice of a pretrained student. `--labelling` times the teacher alone,
beside Transformers in float32. `--viggo` has a fine-tuned flan-t5-base teach t5-small.
"""

import json
import time

import harness
import numpy as np
import sacrebleu
import viggo_data

import tfseqgen as tsg
from tfseqgen.teaching.opening import open_teacher
from tfseqgen.teaching.options import SMALL_STUDENT

TEACHER = "google-t5/t5-small"
PROMPT = "translate English to French: {text}"
TIMED_INPUTS = 1000
VIGGO_PAIRS = 500


def labelling_speed(arguments) -> None:
    lines = tsg.text.read_lines(arguments.data / "tatoeba" / "valid.en")[:TIMED_INPUTS]
    prompts, teacher = [PROMPT.replace("{text}", x) for x in lines], open_teacher(f"hf://{TEACHER}")
    start = time.perf_counter()
    for first in range(0, len(prompts), teacher.batch_size):
        list(teacher.write(prompts[first : first + teacher.batch_size], 1, 0))
    ours = len(prompts) / (time.perf_counter() - start)
    (job := arguments.work / "labelling.json").write_text(json.dumps([TEACHER, prompts]), "utf-8")
    theirs = harness.peer(arguments.peers, "transformers_labelling.py", job)
    print(f"Inputs a second: {ours:.0f}, and Transformers {theirs:.0f}; {ours / theirs:.1f} times")


def viggo(arguments) -> None:
    """The student has 500 real pairs, and the other training sources with no targets."""
    sources, targets = viggo_data.read_pairs(arguments.data, "train")
    references = viggo_data.read_references(arguments.data, arguments.part)
    rows = np.random.default_rng(0).permutation(len(sources))[:VIGGO_PAIRS]
    pairs = [{"source": sources[row], "target": targets[row]} for row in rows]
    table = arguments.work / "viggo-pairs.jsonl"
    table.write_text("".join(f"{json.dumps(pair)}\n" for pair in pairs), encoding="utf-8")

    def report(name: str, model) -> None:
        print(f"{name}: {viggo_data.scores(model.generate([*references]), references)}", flush=True)

    file, share = arguments.work / "viggo-teacher.keras", arguments.minutes / 30
    if not file.exists():
        start = "hf://google/flan-t5-base"
        tsg.recipes.train(sources, targets, start_from=start, minutes=12 * share, out=file)
    report("The teacher, in int8", open_teacher(file).writer)
    options = {"start_from": f"hf://{TEACHER}", "verbose": 0}
    report("500 pairs alone", tsg.recipes.train(data=table, minutes=5 * share, **options).model)
    labels = arguments.work / "viggo-labels.jsonl"
    options |= {"pairs": table, "labels": labels, "minutes": 9 * share}
    result = tsg.recipes.distill(file, sources, **options)
    report(f"With {result.labelled} labels", student := result.model)
    teacher = tsg.models.load(file)
    student.read_as(teacher)
    trainer = tsg.Trainer(student, [tsg.objectives.Distillation(teacher)])
    trainer.compile()
    labelled = [json.loads(line) for line in tsg.text.read_lines(labels)]
    pairs += [{"source": x["source"], "target": x["labels"][0]["text"]} for x in labelled]
    trainer.fit(tsg.text.read_table(pairs), minutes=4 * share, verbose=0)
    report("And then the KL", student)


def score_the_start(source_file, reference_file) -> None:
    """Score the pretrained student before it has learned, with the teacher's prompt and without."""
    sources, references = tsg.text.read_parallel(source_file, reference_file)
    start = open_teacher(SMALL_STUDENT).writer
    for prompt in ("{text}", PROMPT):
        outputs = start.generate([prompt.replace("{text}", x) for x in sources], max_length=64)
        print(f"The start, as {prompt!r}: {sacrebleu.corpus_bleu(outputs, [references]).score:.1f}")


def main() -> None:
    parser = harness.parser(__doc__ + "Further flags go to `tfseqgen distill`.", peers=True)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--inputs", type=int, help="label only so many")
    parser.add_argument("--part", choices=["test", "valid"], default="test", help="to score")
    parser.add_argument("--labelling", action="store_true")
    parser.add_argument("--viggo", action="store_true")
    arguments, flags = parser.parse_known_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    if arguments.labelling:
        return labelling_speed(arguments)
    if arguments.viggo:
        return viggo(arguments)
    folder, inputs = arguments.data / "tatoeba", arguments.work / "unlabelled.en"
    lines = list(dict.fromkeys(tsg.text.read_lines(folder / "all.en.gz")))[: arguments.inputs]
    inputs.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    flags += ["--source", inputs, "--prompt", PROMPT, "--minutes", arguments.minutes]
    flags += ["--valid-source", folder / f"{arguments.part}.en"]
    flags += ["--valid-target", folder / f"{arguments.part}.fr"]
    out = arguments.work / f"student-of-{len(lines)}.keras"
    run = harness.tfseqgen("distill", f"hf://{TEACHER}", *flags, "--out", out)
    print(f"{run.output}{run.seconds / 60:.1f} minutes in all, and {run.peak_megabytes} MB")
    if arguments.inputs:
        score_the_start(folder / f"{arguments.part}.en", folder / f"{arguments.part}.fr")


if __name__ == "__main__":
    main()
