"""GRPO and DPO beside TRL: the same model, batches, lengths, updates and rate, in float32.

Each side runs in a process of its own. The first step is not timed.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import harness
import numpy as np
from peers.praise import praise

MODEL = "distilbert/distilgpt2"
WINDOW = 6  # Of steps: one step's reward is mostly noise.
SETTINGS = {
    "grpo": {"rows": 8, "group": 4, "max_length": 20, "kl_weight": 0.01, "learning_rate": 3e-5},
    "dpo": {"rows": 16, "beta": 0.1, "learning_rate": 3e-5},
}


def run_ours(job: dict[str, Any]) -> None:
    import keras

    import tfseqgen as tsg

    keras.utils.set_random_seed(0)
    model = tsg.models.from_pretrained(f"hf://{job['model']}", lora_rank=job["lora"], chat=False)
    if job["task"] == "grpo":
        settings = {name: job[name] for name in ("max_length", "kl_weight")}
        reward = tsg.rewards.from_trl(praise)
        objective = tsg.objectives.GRPO(reward, num_samples=job["group"], **settings)
        examples, log = [row["prompt"] for row in job["data"]], "reward"
    else:
        objective = tsg.objectives.DirectPreference(beta=job["beta"])
        examples, log = job["data"], "loss"
    trainer = tsg.Trainer(model, [objective], likelihood_weight=0)  # As TRL has it.
    trainer.compile(learning_rate=job["learning_rate"])
    ends, logs = [], []
    for start in range(0, len(examples), job["rows"]):
        batch = examples[start : start + job["rows"]]
        logs.append(trainer.train_on_batch(batch, return_dict=True)[log])
        ends.append(time.time())
    print(json.dumps({"ends": ends, "logs": logs}))


def make_rows(data: Path, task: str, count: int) -> list[dict[str, str]]:
    negative, positive = (
        (data / "yelp" / f"dev.{name}").read_text(encoding="utf-8").splitlines()[:count]
        for name in ("neg", "pos")
    )
    if task == "grpo":
        return [{"prompt": " ".join(review.split()[:3])} for review in positive]
    return [
        {"prompt": "A review of a restaurant:", "chosen": f" {chosen}", "rejected": f" {rejected}"}
        for chosen, rejected in zip(positive, negative, strict=True)
    ]


def seconds_to(goal: float, run: dict[str, list[float]]) -> float:
    """Until the mean reward of a window of steps first reaches the goal, or infinity."""
    ends = range(WINDOW, len(run["logs"]) + 1)
    steps = next((x for x in ends if np.mean(run["logs"][x - WINDOW : x]) >= goal), np.inf)
    return steps * np.diff(run["ends"]).mean()


def main() -> None:
    parser = harness.parser(__doc__, peers=True)
    parser.add_argument("--tasks", nargs="+", choices=SETTINGS, default=SETTINGS)
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--lora", type=int, metavar="RANK")
    arguments = parser.parse_args()
    path = arguments.work / "tuning-job.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    commands = {
        "tfseqgen": (sys.executable, __file__, "--ours", path),
        "TRL": (arguments.peers, harness.PEERS / "trl_speed.py", path),
    }
    for task in arguments.tasks:
        job: dict[str, Any] = {"model": MODEL, "task": task, "lora": arguments.lora}
        job |= SETTINGS[task]
        job["data"] = make_rows(arguments.data, task, job["rows"] * arguments.steps)
        path.write_text(json.dumps(job), encoding="utf-8")
        rates, runs = {}, {}
        for name, command in commands.items():
            finished = harness.measure(*command)
            found = runs[name] = json.loads(finished.output.splitlines()[-1])
            rates[name] = job["rows"] * job.get("group", 1) / np.diff(found["ends"]).mean()
            thirds = [f"{third.mean():.3f}" for third in np.array_split(found["logs"], 3)]
            print(
                f"{task}, {name}: {rates[name]:.2f} samples or pairs a second, "
                f"{finished.peak_megabytes} MB; reward or loss by thirds {', '.join(thirds)}"
            )
        print(f"{task}: {rates['tfseqgen'] / rates['TRL']:.2f} times as fast", flush=True)
        if task == "grpo":
            goal = np.mean(runs["TRL"]["logs"][-WINDOW:])
            for name, run in runs.items():
                print(f"{name} reaches a reward of {goal:.3f} in {seconds_to(goal, run):.0f} s")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--ours"]:
        run_ours(json.loads(Path(sys.argv[2]).read_text(encoding="utf-8")))
    else:
        main()
