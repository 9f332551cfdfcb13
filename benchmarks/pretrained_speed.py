"""Fine-tuning and generation beside Transformers with PEFT: speed, peak memory and start-up.

Each side runs the same batches in a process of its own, in float32. The warm-up is timed apart from
the rest: one batch in training, and two in generation, where the second call builds the graph.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import harness
import viggo_data

MODELS = {"t5": "google-t5/t5-small", "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct"}
# The task, the LoRA rank, the rows of a batch and the batches.
JOBS = {
    "full": ("train", None, 8, 7),
    "lora": ("train", 8, 8, 7),
    "generate-1": ("generate", None, 1, 10),
    "generate-32": ("generate", None, 32, 4),
}
WARM_UP_BATCHES = {"train": 1, "generate": 2}
MAX_LENGTH = 32


def run_ours(job: dict[str, Any]) -> None:
    import tfseqgen as tsg

    model = tsg.models.from_pretrained(f"hf://{job['model']}", lora_rank=job["lora"], chat=False)
    model.compile()
    ends, outputs, tokens = [], [], []
    for sources, targets in job["batches"]:
        if job["task"] == "train":
            model.train_on_batch(sources, targets)
        else:
            outputs.append(model.generate(sources, max_length=job["max_length"]))
        ends.append(time.time())
    for index, (sources, targets) in enumerate(job["batches"]):
        texts = outputs[index] if outputs else sources + targets
        tokens.append(int(model.target_tokenizer.lengths(texts).sum()))
    print(json.dumps({"ends": ends, "outputs": outputs, "tokens": tokens}))


def make_batches(data: Path, task: str, model: str, rows: int, count: int) -> list:
    if task == "train":
        sources, targets = viggo_data.read_pairs(data, "train")
    else:
        lines = (data / "multi30k" / "valid.en").read_text(encoding="utf-8").splitlines()
        form = "translate English to German: {}" if model == "t5" else "Go on with the story: {}"
        sources = targets = [form.format(line) for line in lines]
    pairs = sorted(zip(sources, targets, strict=True), key=lambda pair: len(pair[0]))
    starts = [len(pairs) * (index + 1) // (count + 1) for index in range(count)]
    return [list(zip(*pairs[start : start + rows], strict=True)) for start in starts]


def timed(*command: Any, warm_up: int) -> dict[str, Any]:
    start = time.time()
    finished = harness.measure(*command)
    found = json.loads(finished.output.splitlines()[-1])
    warm = found["ends"][warm_up - 1]
    return {
        **found,
        "warm_up": warm - start,
        "seconds": found["ends"][-1] - warm,
        "megabytes": finished.peak_megabytes,
    }


def main() -> None:
    parser = harness.parser(__doc__, peers=True)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    arguments = parser.parse_args()
    path = arguments.work / "pretrained-job.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    for model in arguments.models:
        for name in arguments.jobs:
            task, lora, rows, count = JOBS[name]
            job = {"model": MODELS[model], "task": task, "lora": lora, "max_length": MAX_LENGTH}
            job["batches"] = make_batches(arguments.data, task, model, rows, count)
            path.write_text(json.dumps(job), encoding="utf-8")
            warm_up = WARM_UP_BATCHES[task]
            peer = harness.PEERS / "transformers_speed.py"
            ours = timed(sys.executable, __file__, "--ours", path, warm_up=warm_up)
            theirs = timed(arguments.peers, peer, path, warm_up=warm_up)
            tokens = sum(ours["tokens"][warm_up:])
            print(
                f"{model} {name}: {theirs['seconds'] / ours['seconds']:.2f} times as fast "
                f"({tokens / ours['seconds']:.0f} and {tokens / theirs['seconds']:.0f} tokens/s), "
                f"{ours['megabytes']} and {theirs['megabytes']} MB, "
                f"warm after {ours['warm_up']:.0f} and {theirs['warm_up']:.0f} s"
                + ("" if ours["outputs"] == theirs["outputs"] else "; THE OUTPUTS DIFFER"),
                flush=True,
            )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--ours"]:
        run_ours(json.loads(Path(sys.argv[2]).read_text(encoding="utf-8")))
    else:
        main()
