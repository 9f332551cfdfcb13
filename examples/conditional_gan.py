"""Cure a chatbot of its dull reply, against a discriminator that reads prompt and reply."""

import argparse

import tfseqgen as tsg
import keras

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--source", help="prompts, one a line (default: generated small talk)")
parser.add_argument("--target", help="their replies")
parser.add_argument("--minutes", type=float, default=0.5, help="for training, and again for tuning")
parser.add_argument("--out", default="outputs/adversarial.keras")
parser.add_argument("--plot", default="outputs/curves.png")
parser.add_argument("--real", action="store_true", help="fetch and use ViGGO's dialogue acts")
arguments = parser.parse_args()
if (arguments.source is None) != (arguments.target is None):
    parser.error("give --source and --target together")
keras.utils.set_random_seed(0)

if arguments.source:
    corpus = tsg.text.read_parallel(arguments.source, arguments.target)
elif arguments.real:
    corpus = [tsg.text.read_column(tsg.datasets.viggo_csv(), name) for name in ("mr", "ref")]
else:
    corpus = tsg.datasets.small_talk()
(prompts, replies), held_out = tsg.text.hold_out(*corpus)
model = tsg.models.for_corpus(prompts, replies)
model.compile()
model.fit(prompts, replies, minutes=arguments.minutes)
models = {"likelihood": model.frozen_copy(), "adversarial": model}

# At the default temperature of 0.5, the discriminator sees the likeliest replies, the dull ones.
discriminator = tsg.models.Discriminator.from_generator(model)
adversary = tsg.objectives.Adversarial(discriminator, warm_up=20)
trainer = tsg.Trainer(model, [adversary])  # With likelihood beside it, at a weight of 0.3.
trainer.compile()
trainer.fit(prompts, replies, minutes=arguments.minutes)
model.save(arguments.out)

result = tsg.evaluation.compare_models(models, *held_out)
print(result, *result.examples["Outputs"], sep="\n\n")
curves = tsg.evaluation.quality_diversity(
    models, held_out[1], prompts=held_out[0], temperatures=(0.4, 0.7, 1.0, 1.3), count=300
)
tsg.plots.plot_curves(curves, arguments.plot)
print(f"{curves}\nDrew {arguments.plot}.")
