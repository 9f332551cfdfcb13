"""Times one job of `tuning_speed.py`, with what would slow TRL down on a CPU turned off."""

import json
import sys
import tempfile
import time
from pathlib import Path

import datasets
import peft
import transformers
import transformers_common as common
import trl
from praise import praise


class Clock(transformers.TrainerCallback):
    def on_step_end(self, *arguments, **settings):
        ends.append(time.time())


job = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
ends = []
tokenizer, model = common.load(job["model"])
folder = tempfile.TemporaryDirectory()
settings = {
    "output_dir": folder.name,
    "use_cpu": True,
    "bf16": False,
    "gradient_checkpointing": False,
    "disable_dropout": True,
    "optim": "adamw_torch_fused",
    "learning_rate": job["learning_rate"],
    "lr_scheduler_type": "constant",
    "max_grad_norm": 0,
    "max_steps": len(job["data"]) // job["rows"],
    "logging_steps": 1,
    "save_strategy": "no",
    "report_to": "none",
    "disable_tqdm": True,
}
shared = {
    "train_dataset": datasets.Dataset.from_list(job["data"]),
    "processing_class": tokenizer,
    "callbacks": [Clock()],
}
if job["lora"]:
    shared["peft_config"] = peft.LoraConfig(
        r=job["lora"], lora_alpha=2 * job["lora"], target_modules="all-linear"
    )
if job["task"] == "grpo":
    config = trl.GRPOConfig(
        per_device_train_batch_size=job["rows"] * job["group"],
        num_generations=job["group"],
        max_completion_length=job["max_length"],
        beta=job["kl_weight"],
        loss_type="dr_grpo",
        scale_rewards="none",
        shuffle_dataset=False,
        **settings,
    )
    trainer, log = trl.GRPOTrainer(model, praise, args=config, **shared), "reward"
else:
    config = trl.DPOConfig(per_device_train_batch_size=job["rows"], beta=job["beta"], **settings)
    trainer, log = trl.DPOTrainer(model, args=config, **shared), "loss"
trainer.train()
logs = [step[log] for step in trainer.state.log_history if log in step]
print(json.dumps({"ends": ends, "logs": logs}))
