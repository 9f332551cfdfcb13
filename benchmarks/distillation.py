"""`tfseqgen distill` with t5-small as the teacher, from English into French on Tatoeba.

`--inputs 2000` shows the choice of a pretrained student. `--labelling` times the teacher alone,
beside Transformers in float32.
"""

import json
import time

import harness

import tfseqgen as tsg
from tfseqgen.teaching.opening import open_teacher

TEACHER = "google-t5/t5-small"
PROMPT = "translate English to French: {text}"
TIMED_INPUTS = 1000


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


def main() -> None:
    parser = harness.parser(__doc__ + "Further flags go to `tfseqgen distill`.", peers=True)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--inputs", type=int, help="label only so many")
    parser.add_argument("--part", choices=["test", "valid"], default="test", help="to score")
    parser.add_argument("--labelling", action="store_true")
    arguments, flags = parser.parse_known_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    if arguments.labelling:
        return labelling_speed(arguments)
    folder, inputs = arguments.data / "tatoeba", arguments.work / "unlabelled.en"
    lines = list(dict.fromkeys(tsg.text.read_lines(folder / "all.en.gz")))[: arguments.inputs]
    inputs.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    flags += ["--source", inputs, "--prompt", PROMPT, "--minutes", arguments.minutes]
    flags += ["--valid-source", folder / f"{arguments.part}.en"]
    flags += ["--valid-target", folder / f"{arguments.part}.fr"]
    out = arguments.work / f"student-of-{len(lines)}.keras"
    run = harness.tfseqgen("distill", f"hf://{TEACHER}", *flags, "--out", out)
    print(f"{run.output}{run.seconds / 60:.1f} minutes in all, and {run.peak_megabytes} MB")


if __name__ == "__main__":
    main()
