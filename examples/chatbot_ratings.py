"""Tune a chatbot by ratings: your own, or simulated ones from a rater who likes questions."""

import argparse

import tfseqgen as tsg
import keras

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--source", help="prompts, one a line (default: generated small talk)")
parser.add_argument("--target", help="their replies")
parser.add_argument("--rate", metavar="RATINGS.jsonl", help="rate the replies yourself, into this")
parser.add_argument("--minutes", type=float, default=0.3, help="for training, and again for tuning")
parser.add_argument("--out", default="outputs/rated.keras")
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
before = model.frozen_copy()

if arguments.rate:
    ratings = tsg.ratings.rate(model, prompts, arguments.rate)
else:
    samples = model.generate(prompts[:1000], sampler=tsg.samplers.Random())
    ratings = [
        tsg.ratings.Scored(prompt, reply, score=5 if reply.endswith("?") else 1)
        for prompt, reply in zip(prompts, samples, strict=False)
    ]
reward_model = tsg.models.RewardModel.from_generator(model)
reward_model.compile()
reward_model.fit(ratings)
print(f"The reward model's agreement is {reward_model.held_out_agreement}.")

trainer = tsg.Trainer(model, [tsg.objectives.Reinforce(reward_model, kl_target=1)])
trainer.compile()
trainer.fit(prompts, minutes=arguments.minutes)
model.save(arguments.out)

result = tsg.evaluation.compare_models(
    {"before": before, "after": model}, *held_out, reward=reward_model
)
print(result, *result.examples["Outputs"], sep="\n\n")
